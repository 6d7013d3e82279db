"""How much a reader takes on. Anything larger is refused before the work is done.

Every limit holds for a whole file, however many sheets, variables or streams it has. What a small
file may unpack to is limited too, so that time and memory stay in proportion to its size.
"""

import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO
from xml.parsers import expat

from biochord.errors import ReadError
from biochord.signals import MAX_CHANNELS

# Bytes of a file that can only be read whole, of a header in its own file, and of a typing log.
MAX_WHOLE_BYTES, MAX_HEADER_BYTES, MAX_KEY_BYTES = 1_000_000_000, 10_000_000, 100_000_000
MAX_KEY_CELLS = 3_000_000
# Members of an archive or variables of a file; channels of all its recordings; and its events.
MAX_PARTS, MAX_ALL_CHANNELS, MAX_EVENTS = 2000, 4096, 500_000
# Streams of a file, or sampling rates among its channels.
MAX_STREAMS = 64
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
# Bytes of XML that are checked at a time. A single tag or comment may be twice as long.
_XML_PIECE = 65_536


@dataclass
class _Budget:
    size: float
    left: float


_BUDGET: ContextVar[_Budget | None] = ContextVar("budget", default=None)
_TOTALS: ContextVar[Counter[str]] = ContextVar("totals")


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
    """The reading of one file. Its totals start at 0, and its memory is given back after."""
    budget = _BUDGET.get() or _Budget(0, 0)
    left, token = budget.left, _TOTALS.set(Counter())
    try:
        yield
    finally:
        budget.left = left
        _TOTALS.reset(token)


def total(what: str, count: float) -> int:
    """Add to the count of such things in the file that is being read, and give the sum so far."""
    totals = _TOTALS.get(Counter[str]())
    totals[what] += int(count)
    return totals[what]


def check_count(count: float, most: float, what: str) -> None:
    if count > most:
        raise ReadError(f"it has more than {most:,.0f} {what}, which is the limit for this file.")


def check_events(count: float) -> None:
    check_count(count, MAX_EVENTS, "events")
    check_memory(EVENT_BYTES * count)


def check_padding(count: float, held: float) -> None:
    """Refuse to make `count` values of far fewer, by filling short rows or by raising a rate."""
    most = max(1_000_000, 10 * total("before padding", held))
    check_count(total("padded", count), most, "values once its rows or rates are made equal")


def check_parts(count: int, held: int, what: str, least: int = MAX_PARTS) -> None:
    """Refuse more epochs, arrays or tags than a file of `held` bytes can hold with any content."""
    check_count(count, max(least, held // 50), what)


def check_archive(path: Path, limit: int) -> int:
    """The bytes that a zip file unpacks to, if those and its members are within the limits."""
    check_bytes(held := path.stat().st_size, limit)
    # Each member's entry starts with these bytes. Listing a million of them would take seconds.
    with path.open("rb") as file:
        listed = sum(piece.count(b"PK\1\2") for piece in iter(partial(file.read, 2**20), b""))
    check_count(listed, MAX_PARTS, "variables or parts")
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    # Python unpacks bzip2 and LZMA whole, whatever size the archive declares.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ReadError("it is packed in a way that Excel and NumPy do not use. Save it again.")
    check_bytes(size := sum(member.file_size for member in members), limit)
    check_unpacked(size, held)
    return size


def checked_xml(file: IO[bytes]) -> Iterator[bytes]:
    """The file in pieces. XML is refused if it could expand, or would take quadratic time."""

    def refuse(*_: object) -> None:
        raise ReadError("its XML has a DTD, which could expand past any limit. Save it again.")

    parser, fed = expat.ParserCreate(), 0
    parser.StartDoctypeDeclHandler = refuse
    for piece in iter(partial(file.read, _XML_PIECE), b""):
        yield piece
        # The parser that reads the file afterwards stops at the same fault.
        with suppress(expat.ExpatError):
            parser.Parse(piece)
            fed += len(piece)
            check_count(fed - parser.CurrentByteIndex, 2 * _XML_PIECE, "bytes in one XML tag")


def check_unpacked(size: float, held: int) -> None:
    """Refuse a file of `held` bytes that unpacks to `size`, if that is out of proportion."""
    if size > (limit := max(MAX_UNPACKED_BYTES, MAX_PACKING * held)):
        raise ReadError(
            f"its {held / 1e6:,.1f} MB unpack to more than {limit / 1e6:,.0f} MB, which is the "
            "limit for a file of that size. Save it without compression."
        )
    check_memory(size)


def check_bytes(size: int, limit: int) -> None:
    check_count(size / 1e6, limit / 1e6, "MB")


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
