"""How much a reader takes on. Anything larger is refused before memory is set aside for it."""

from biochord.errors import ReadError
from biochord.signals import MAX_CHANNELS

MAX_WHOLE_BYTES = 1_000_000_000
"""The size of a file that can only be read whole: text, XDF, EEGLAB."""
MAX_HEADER_BYTES = 10_000_000
MAX_KEY_BYTES = 100_000_000
MAX_KEY_CELLS = 10_000_000
MAX_UNBACKED = 10_000_000
"""Values that a file may declare out of proportion to its size, as gaps or as silence."""
MAX_LABEL = 100
MAX_VALUES = 250_000_000
"""Channels x samples of one signal: 2 GB, or 24 hours of 11 channels at 250 Hz."""


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise ReadError(
            f"it holds {size / 1e6:,.0f} MB, and the limit for its kind is {limit / 1e6:,.0f} MB."
        )


def check_channels(count: int) -> None:
    if not 0 < count <= MAX_CHANNELS:
        raise ReadError(f"it declares {count:,} channels; 1 to {MAX_CHANNELS:,} can be read.")


def check_values(count: float) -> None:
    if not count <= MAX_VALUES:
        raise ReadError(
            f"that would be {count:,.0f} values, and the limit is {MAX_VALUES:,}. "
            "Read less with start=, stop= or channels=."
        )


def check_complete(held: int, declared: int, part: str = "it") -> None:
    if held < declared:
        raise ReadError(
            f"{part} is truncated: the header declares {declared:,} bytes, but there are {held:,}. "
            "Copy or export it again."
        )
