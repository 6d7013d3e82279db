"""What a format is given (a `Source`), what it finds (`Stream`s), and the table of formats."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Self

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, PluginError, ReadError
from biochord.io import limits
from biochord.io.labels import Channel
from biochord.io.text import decode, read_text
from biochord.registry import Registry
from biochord.signals import Event, Sample

# Bytes at the start of a file by which its format is recognised.
_HEAD_BYTES = 16384
# What to do about formats that are not read, by their first bytes.
_ADVICE = {
    (b"PK\3\4", b"\x1f\x8b", b"\xd0\xcf"): "it is an archive or a workbook. Unpack it, or save it "
    "as .xlsx or CSV.",
    (b"\x89HDF",): "it is an HDF5 file. If OpenSignals wrote it, read the .txt file that "
    "OpenSignals saves beside it. From other programs, export EDF or CSV.",
    (b"ALIVE\0",): "it is a Kardia .atc file. Export its leads to CSV with AliveCor's ATCpy, and "
    "give rate= (300 as a rule) and unit=a.u.",
}


@dataclass(frozen=True)
class Source:
    """A local file with the options given to `read`. Most formats need only `path`."""

    path: Path
    modality: str | None = None
    rate: float | None = None
    unit: str | None = None
    channels: tuple[str, ...] | None = None
    start: float | None = None
    stop: float | None = None
    apart: bool = False
    """Whether parts that could be joined, such as typed sentences, are wanted one by one."""
    sheet: str | None = field(default=None, repr=False)
    """The text of a worksheet, which stands for the file's while a workbook is read."""

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise InputError(f"rate must be a positive number of Hz, got {self.rate}.")
        if self.start is not None and not 0 <= self.start < math.inf:
            raise InputError(f"start must be 0 or more seconds, got {self.start}.")
        if self.stop is not None and not self.stop > (self.start or 0):
            raise InputError(f"stop must be after start, got {self.start or 0} to {self.stop}.")

    @cached_property
    def magic(self) -> bytes:
        """The file's first bytes."""
        if self.sheet is not None:
            return self.sheet[:_HEAD_BYTES].encode()
        with self.path.open("rb") as file:
            return file.read(_HEAD_BYTES)

    @cached_property
    def head(self) -> str:
        """The file's first lines in lower case, to recognise a text format by."""
        return decode(self.magic).lower().replace("\r\n", "\n").replace("\r", "\n")

    def check_magic(self, starts: bytes | tuple[bytes, ...], kind: str) -> None:
        """Refuse a file that has none of these first bytes. `kind` is such as "an XDF"."""
        if not self.magic.startswith(starts):
            raise ReadError(f"it does not begin as {kind} file does. Is its ending right?")

    def text(self, limit: int = limits.MAX_WHOLE_BYTES) -> str:
        """The whole of a text file of up to `limit` bytes, with `\\n` ending each line."""
        return read_text(self.path, limit) if self.sheet is None else self.sheet


def beside(header: Path, name: str) -> Path:
    """The file that a header names. Headers may be uploads, so it must be in their own folder."""
    if PureWindowsPath(name).name != name or name in ("", ".."):
        raise ReadError(f"it points to {name!r}, which is not in its own folder.")
    return header.with_name(name)


@dataclass(frozen=True, eq=False)
class Stream:
    """Channels that were sampled together, and are fetched only when wanted.

    Attributes:
        channels: What each row is.
        rate: Samples per second; None if the file does not say.
        length: Samples per channel.
        fetch: Gives (rows, first sample, end sample) as channels x samples, with the events,
            timed from the stream's first sample.
        start: Seconds from the start of the file's earliest stream.
        part: The worksheet or variable that holds it, in a file that may have several.
    """

    channels: Sequence[Channel]
    rate: float | None
    length: int
    fetch: Callable[[list[int], int, int], tuple[Array, Sequence[Event]]]
    start: float = 0.0
    part: str = ""

    @classmethod
    def of(
        cls,
        data: Array,
        channels: Sequence[Channel],
        rate: float | None,
        events: Sequence[Event] = (),
        start: float = 0.0,
    ) -> Self:
        """A stream of channels x samples that are already at hand."""
        return cls(channels, rate, data.shape[1], lambda r, a, b: (data[r, a:b], events), start)


def trigger_events(codes: Array, times: Array) -> list[Event]:
    """An event wherever a trigger channel takes a new value other than 0."""
    codes = np.nan_to_num(codes)
    changes = np.flatnonzero((np.diff(codes, prepend=0) != 0) & (codes != 0))
    limits.check_events(len(changes))
    return [Event(float(times[i]), f"{codes[i]:.10g}") for i in changes]


def rows_by_count(counts: Sequence[int]) -> dict[int, list[int]]:
    """The rows that share each number of samples per record, and so a rate; except for 0."""
    limits.check_count(len(set(counts)), limits.MAX_STREAMS, "sampling rates")
    distinct = dict.fromkeys(filter(None, counts))
    return {n: [row for row, own in enumerate(counts) if own == n] for n in distinct}


@dataclass(frozen=True)
class Format:
    """How to recognise and read one kind of file.

    Attributes:
        read: Gives the file's sample, or a list of samples if it holds several. `biochord.read`
            then applies the options. Raise `ReadError` with the cause; the path is added.
        suffixes: Endings, in lower case, that only this format has.
        recognises: Says from `source.head` or `source.magic` whether a file is of this format.
        companions: Every file that reading depends on, if there are several.
    """

    read: Callable[[Source], Sample | Sequence[Sample] | Sequence[Stream]]
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Source], object] = lambda source: False
    companions: Callable[[Path], list[Path]] = lambda path: [path]


# Each module's formats, in the order in which they are asked whether they recognise a file.
_MODULES = {
    "edf": "edf",
    "physionet": "wfdb",
    "audio": "media audio",
    "mne_files": "brainvision fif eeglab gdf",
    "xdf": "xdf",
    "arrays": "npy npz mat",
    "workbooks": "workbook",
    "devices": "openbci emotiv muse brainflow br8 opensignals apple-watch polar core-motion",
    "traces": "trace",
    "typing_logs": "key-events key-table",
    "tables": "table",
}
_BUILT_IN = {
    name: f"biochord.io.{module}:{name.upper().replace('-', '_')}"
    for module, names in _MODULES.items()
    for name in names.split()
}
FORMATS = Registry("format", "biochord.formats", _BUILT_IN)


def register_format(name: str, entry: Format) -> None:
    """Teach `read` a format. A package does the same by the entry point `biochord.formats`."""
    FORMATS.register(name, _checked(name, entry))


def identify(source: Source) -> Format:
    """The file's format: by its ending, else by its content, else a plain table."""
    if source.magic.startswith(b"\0\5\x16\7"):
        raise ReadError("it is macOS's note about a file. Read the one without ._ in its name.")
    entries = {}
    for name in FORMATS.names():
        try:
            entries[name] = _checked(name, FORMATS.get(name))
        except PluginError as error:
            warnings.warn(str(error), stacklevel=1)
    own = [name for name in entries if name in _BUILT_IN]
    # Plug-ins come first, as they know their own files best.
    for names in ([name for name in entries if name not in own], own):
        for name in names:
            if source.sheet is None and source.path.name.lower().endswith(entries[name].suffixes):
                return entries[name]
        for name in names:
            if entries[name].recognises(source):
                return entries[name]
    for starts, advice in _ADVICE.items():
        if source.magic.startswith(starts):
            raise ReadError(advice)
    if "\0" in source.head:
        endings = " ".join(suffix for entry in entries.values() for suffix in entry.suffixes)
        raise ReadError(f"it is not text, nor in a known format ({endings}).")
    return entries["table"]


def _checked(name: str, entry: object) -> Format:
    if not isinstance(entry, Format):
        raise PluginError(f"The format {name!r} must be a Format, got {type(entry).__name__}.")
    return entry
