"""How much a reader takes on. Anything larger is refused before memory is set aside for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from biochord.errors import ReadError
from biochord.signals import MAX_CHANNELS

# Bytes of a file that can only be read whole, of a header in its own file, and of a typing log.
MAX_WHOLE_BYTES, MAX_HEADER_BYTES, MAX_KEY_BYTES = 1_000_000_000, 10_000_000, 100_000_000
MAX_KEY_CELLS = 3_000_000
# Values that a small file may stand for without holding them, as gaps or as silence.
MAX_FILLER_VALUES = 10_000_000
# Characters of a channel's label that are kept.
MAX_LABEL = 100
# Channels x samples of one signal: 2 GB, or 24 hours of 11 channels at 250 Hz.
MAX_VALUES = 250_000_000
# A compressed file may unpack to this many times its size, or to this many bytes if that is more.
# Real recordings pack to a half or a tenth; only padding packs further.
MAX_PACKING, MAX_UNPACKED_BYTES = 40, 100_000_000
# Bytes of memory for a marker or a key press while it is read.
EVENT_BYTES = 400
# Bytes of memory for a value, which has up to four copies on its way into a signal; and for each
# byte of a header that is parsed.
_BYTES_PER_VALUE, _HEADER_COPIES = 32, 60


@dataclass
class _Budget:
    size: float
    left: float


_BUDGET: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def memory_budget(size: float) -> Iterator[None]:
    """Let all the reading within this block, in this thread or task, share `size` bytes.

    The samples that are read count until the block ends, and a file's decoding counts while it
    lasts. A file that would not fit raises `ReadError` before the memory is taken.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder, memory_budget(1_000_000):
        ...     np.save(f"{folder}/lead.npy", np.zeros(5000))
        ...     bc.read(f"{folder}/lead.npy", "ecg", rate=250, unit="mV")
        {'ecg': Signal(1 x 20 s at 250 Hz, unit mV: ch1)}
    """
    token = _BUDGET.set(_Budget(size, size))
    try:
        yield
    finally:
        _BUDGET.reset(token)


def check_memory(size: float) -> None:
    """Refuse to take this many bytes, if the budget lacks them."""
    if (budget := _BUDGET.get()) and not size <= budget.left:
        raise ReadError(
            f"reading it would pass the limit of {budget.size / 1e6:,.0f} MB of memory for all "
            "files together. Give shorter or fewer recordings."
        )


def spend_memory(size: float) -> None:
    """Like `check_memory`, for bytes that stay in use."""
    check_memory(size)
    if budget := _BUDGET.get():
        budget.left -= size


@contextmanager
def decoding() -> Iterator[None]:
    """What is spent within this block is given back at its end."""
    budget = _BUDGET.get() or _Budget(0, 0)
    left = budget.left
    try:
        yield
    finally:
        budget.left = left


def check_unpacked(size: float, held: int) -> None:
    """Refuse a file of `held` bytes that unpacks to `size`, if that is out of proportion."""
    if size > (limit := max(MAX_UNPACKED_BYTES, MAX_PACKING * held)):
        raise ReadError(
            f"its {held / 1e6:,.1f} MB unpack to more than {limit / 1e6:,.0f} MB, which is the "
            "limit for a file of that size. Save it without compression."
        )
    check_memory(size)


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise ReadError(
            f"it holds {size / 1e6:,.0f} MB, and the limit for its kind is {limit / 1e6:,.0f} MB."
        )


def check_header(path: Path) -> None:
    check_bytes(size := path.stat().st_size, MAX_HEADER_BYTES)
    check_memory(_HEADER_COPIES * size)


def check_channels(count: int) -> None:
    if not 0 < count <= MAX_CHANNELS:
        raise ReadError(f"it declares {count:,} channels; 1 to {MAX_CHANNELS:,} can be read.")


def check_values(count: float) -> None:
    if not count <= MAX_VALUES:
        raise ReadError(
            f"that would be {count:,.0f} values, and the limit is {MAX_VALUES:,}. "
            "Read less with start=, stop= or channels=."
        )
    check_memory(_BYTES_PER_VALUE * count)


def check_complete(held: int, declared: int, part: str = "it") -> None:
    if held < declared:
        raise ReadError(
            f"{part} is truncated: the header declares {declared:,} bytes, but there are {held:,}. "
            "Copy or export it again."
        )
