"""From files and their read options to a cohort's entries, for manifests and public sets alike."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from biochord import io
from biochord.datasets.entries import ATTACK, Entry, joint_entry
from biochord.errors import InputError, ReadError
from biochord.io.bids import channel_table
from biochord.io.reading import local_file, naming
from biochord.signals import Sample

T = TypeVar("T")
# Bytes from the middle of two files that are compared before the whole files are.
_MIDDLE_BYTES = 4096
# The endings of the data files that stand beside a header.
_DATA_SUFFIXES = {".hea": (".dat", ".mat"), ".vhdr": (".eeg",), ".set": (".fdt",)}


@dataclass(frozen=True)
class Recording:
    """One file, or a stretch of one. `person`, `session`, `sensor` and `extra` are as in `Entry`.

    Attributes:
        folder: An absolute folder, so that reading does not depend on the working directory.
        file: The path from there, as messages show it.
        options: Keyword arguments of `biochord.read`.
        attempt: Recordings of one person and session that share this are one sample.
        row: Its row in a manifest, or 0 if it came from none.
    """

    person: str
    session: str
    folder: Path
    file: str
    options: Mapping[str, Any] = field(default_factory=dict)
    attempt: str = ""
    row: int = 0
    sensor: str = ""
    extra: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def path(self) -> Path:
        return self.folder / self.file

    @property
    def attack(self) -> str:
        """The kind of forgery that it is; empty for a real recording."""
        return self.extra.get(ATTACK, "")

    @property
    def stretch(self) -> tuple[float, float]:
        """Its start and stop within the file, in seconds."""
        return self.options.get("start", 0.0), self.options.get("stop", math.inf)

    def entry(self) -> Entry:
        """The recording as a sample of its own."""
        where = self.person, self.session, self.file
        return Entry(*where, self._load, self._fingerprint, self.sensor, self.extra)

    def _load(self) -> Sample:
        try:
            return io.read(self.path, **self.options)
        except InputError as error:
            if not self.row:
                raise
            raise ReadError(f"Manifest row {self.row}: {error}") from error

    def _fingerprint(self) -> str:
        with naming(self.path):
            digests = [*map(_sha256, io.companions(self.path))]
        return repr((self.path.suffix, sorted(self.options.items()), digests))


def to_entries(recordings: Iterable[Recording]) -> list[Entry]:
    """One entry for each sample. Nothing is read until an entry is loaded."""
    advice = "Name a modality in each row, or give the rows different attempts."
    return [
        joint_entry(own[0].person, own[0].session, _name(own), [r.entry() for r in own], advice)
        for own in group_samples(recordings)
    ]


def group_samples(recordings: Iterable[Recording]) -> list[list[Recording]]:
    """Join the recordings of a person and session that share an attempt or a file.

    One forged modality makes the whole sample a forgery. But forgeries that repeat a modality of
    their attempt or file were made from it, so each kind of them is a sample of its own.
    """
    listed = list(recordings)
    together = defaultdict(list)
    for recording in listed:
        for shared in {recording.attempt, recording.path} - {""}:
            together[recording.person, recording.session, shared].append(recording)
    apart = {id(one) for parts in together.values() if repeats_modality(parts) for one in parts}
    by_kind = _grouped(listed, lambda one: one.attack.casefold() if id(one) in apart else "")
    return [sample for own in by_kind for sample in _joined(own)]


def _joined(listed: Sequence[Recording]) -> list[list[Recording]]:
    # What each recording shares with the others of its sample, by the recording's `id`.
    shared: dict[int, Hashable] = {}
    for parts in _grouped(listed, lambda one: (one.person, one.session, one.path)):
        whole = min({part.attempt for part in parts} - {""}, default=parts[0].path)
        # Stretches of one file that give the same modality can only be separate samples.
        is_cut_up = repeats_modality(parts)
        for one in parts:
            # In a file of many typed samples, a number in `channels` picks one.
            picked = [name for name in one.options.get("channels", ()) if name.isdigit()]
            stretch = one.path, one.stretch, *picked
            shared[id(one)] = one.attempt or (stretch if is_cut_up else whole)
    return _grouped(listed, lambda one: (one.person, one.session, shared[id(one)]))


def repeats_modality(parts: Sequence[Recording]) -> bool:
    """Whether two of these are sure to give the same modality."""
    return len({part.options.get("modality", part.path) for part in parts}) < len(parts)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _name(parts: Sequence[Recording]) -> str:
    files = " + ".join(dict.fromkeys(part.file for part in parts))
    rows = [str(part.row) for part in parts if part.row]
    return f"{files} (row{'s' * (len(rows) > 1)} {' + '.join(rows)})" if rows else files


def data_file(recording: Recording) -> Path:
    """The file with the samples, found without opening any. A copy may have its own header."""
    with naming(recording.path):
        path = local_file(recording.path)
    beside = (path.with_suffix(suffix) for suffix in _DATA_SUFFIXES.get(path.suffix.lower(), ()))
    return next((file for file in beside if file.is_file()), path)


def find_copies(
    recordings: Mapping[Path, list[Recording]], most_opened: float = math.inf
) -> Iterator[tuple[Recording, Recording]]:
    """Pairs of the same data under two people or two sessions.

    Only files that agree in size are opened, and only those that agree in a few bytes are read.

    Args:
        recordings: By their `data_file`.
        most_opened: Where more files than this have one size, only links to one file are found.
    """

    def content(path: Path) -> str:
        with naming(own := recordings[path][0].path):
            files = (file for file in io.companions(own) if file != channel_table(own))
            return _sha256(max(files, key=lambda file: file.stat().st_size))

    stats = {path: path.stat() for path in recordings}
    for alike in _grouped(recordings, lambda path: stats[path].st_size):
        if 1 < len(alike) <= most_opened:
            groups = [same for some in _grouped(alike, _middle) for same in _grouped(some, content)]
        else:
            groups = _grouped(alike, lambda path: (stats[path].st_dev, stats[path].st_ino or path))
        for same in groups:
            yield from _clashes([part for path in same for part in recordings[path]])


def _grouped(items: Collection[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items that share each key. That of a lone item, which may open a file, is not taken."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item) if len(items) > 1 else None].append(item)
    return list(groups.values())


def _middle(path: Path) -> int:
    with naming(path), path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return hash(file.read(_MIDDLE_BYTES))


def _clashes(same_data: list[Recording]) -> Iterator[tuple[Recording, Recording]]:
    # For each sitting and choice of channels, the stretch that goes on for longest.
    running: dict[tuple[tuple[str, str], frozenset[str]], Recording] = {}
    for one in sorted(same_data, key=lambda part: part.stretch[0]):
        running = {key: old for key, old in running.items() if old.stretch[1] > one.stretch[0]}
        named = frozenset(map(str.casefold, one.options.get("channels", ())))
        key = (one.person, one.session), named
        for (sitting, channels), earlier in running.items():
            # One file may hold several recordings side by side, each on channels of its own.
            if sitting != key[0] and (channels & named or not (channels and named)):
                yield earlier, one
                break
        else:
            running[key] = max(running.get(key, one), one, key=lambda part: part.stretch[1])
