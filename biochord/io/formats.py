"""The table of file formats, which plug-ins extend."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from biochord.errors import PluginError, ReadError
from biochord.io.source import Source
from biochord.io.streams import Stream
from biochord.registry import Registry
from biochord.signals import Sample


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


_BUILT_IN = {
    "edf": "edf:EDF",
    "wfdb": "physionet:WFDB",
    "audio": "audio:AUDIO",
    "core-motion": "phones:CORE_MOTION",
    "muse": "headsets:MUSE",
    "table": "tables:TABLE",
}
FORMATS = Registry(
    "format", "biochord.formats", {name: f"biochord.io.{at}" for name, at in _BUILT_IN.items()}
)


def register_format(name: str, entry: Format) -> None:
    """Teach `read` a format. A package does the same by the entry point `biochord.formats`."""
    if not isinstance(entry, Format):
        raise PluginError(f"The format {name!r} must be a Format, got {type(entry).__name__}.")
    FORMATS.register(name, entry)


def identify(source: Source) -> tuple[str, Format]:
    """The file's format: by its ending, else by its content, else a plain table."""
    entries = dict(_entries())
    for name, entry in entries.items():
        if source.path.name.lower().endswith(entry.suffixes):
            return name, entry
    for name, entry in entries.items():
        if entry.recognises(source):
            return name, entry
    if "\0" in source.head:
        endings = " ".join(suffix for entry in entries.values() for suffix in entry.suffixes)
        raise ReadError(f"it is neither text nor in a known format ({endings}).")
    return "table", entries["table"]


def _entries() -> Iterator[tuple[str, Format]]:
    """Plug-ins come first, as they know their own files best."""
    for name in sorted(FORMATS.names(), key=lambda name: name in _BUILT_IN):
        try:
            entry = FORMATS.get(name)
            if not isinstance(entry, Format):
                raise PluginError(f"The format plug-in {name!r} is no biochord.io.Format.")
        except PluginError as error:
            warnings.warn(str(error), stacklevel=1)
        else:
            yield name, entry
