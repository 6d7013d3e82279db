"""Finds material that stands in two sessions, in a time that grows with the cohort alone.

Each recording is marked at places that its content picks, such as its steepest slopes. A copy
picks the same places however it was cut, so copies are found by sorting all marks together.

`fit` and `evaluate` refuse the same material under two people or in two sessions, and name both
samples. That covers equal rows of features, crops that share about a second of samples, typing on
another clock, and a signal that was saved again at another gain, precision or rate (about 5 s of
it, or 1 s of speech). A copy that was heavily filtered or coded, or that lacks the channels
compared (the first, and the first by name), can get through.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from biochord.arrays import Array
from biochord.component import Component
from biochord.matching.base import Values, arrays_in
from biochord.pipeline.replay import merge, sketch_kinds
from biochord.pipeline.replay.sketches import SKETCHES, summits
from biochord.signals import Keystrokes, Signal

Marks: TypeAlias = dict[str, Array]
"""By kind, a row per mark."""

_EXACT, _TYPING = "exact", "typing"
_RUN_SAMPLES, _RUN_SECONDS = 64, 0.1
_RUN_KEYS, _FEWEST_KEYS = 10, 8
# Both ends of an interval may have been rounded to a millisecond.
_KEY_SLACK = 0.00101
# A row needs this many different numbers, or this many fractions, not to recur by chance.
_TELLING, _TELLING_FRACTIONS = 12, 3
_BRIEF_SECONDS = 5.0
# A mark's nearest few reach past the repeats of it within its own session.
_NEIGHBOURS = 4
# Marks of each kind that a model keeps of one sample. A crop is known if it holds any of them.
_KEPT_MARKS = 8


@dataclass(eq=False, repr=False)
class Fingerprints(Component):
    """Salted hashes of a few marks of each background sample, so that it is never tested on.

    They tell only whether a recording that someone already has was in the background.

    Args:
        salt: Makes the hashes of two models unrelated.
        hashes: Sorted, 64 bits each.
    """

    salt: bytes
    hashes: Array

    @classmethod
    def of(cls, samples: Sequence[Marks]) -> "Fingerprints":
        """The salt comes from all marks together, so that fitting twice gives the same model."""
        salt = hashlib.sha256(b"".join(m.tobytes() for own in samples for m in own.values()))
        made = cls(salt.digest(), np.empty(0, np.uint64))
        kept = [np.sort(made._hashed(m))[:_KEPT_MARKS] for own in samples for m in own.values()]
        return made.set_params(hashes=np.unique(np.concatenate([made.hashes, *kept])))

    def hold(self, marks: Marks) -> bool:
        """Whether any of a sample's marks was kept."""
        return any(np.isin(self._hashed(rows), self.hashes).any() for rows in marks.values())

    def _hashed(self, rows: Array) -> Array:
        # Times of typing count to the millisecond.
        rows = np.rint(1000 * rows).astype("<i4") if rows.dtype.kind == "f" else rows
        digests = (hashlib.sha256(self.salt + row.tobytes()).digest()[:8] for row in rows)
        return np.frombuffer(b"".join(digests), "<u8")


def recording_marks(recording: Any) -> Marks:
    """The marks of a signal or of typing. Any other recording has only its `feature_marks`."""
    if isinstance(recording, Signal):
        data, names = recording.data, [name.casefold() for name in recording.channels]
        # A copy may have its channels renamed, or else in another order.
        channels = data[list({0, names.index(min(names))})]
        reach = max(_RUN_SAMPLES // 2, round(_RUN_SECONDS * recording.rate))
        runs = [run for channel in channels for run in _runs(channel, reach)]
        marks = {_EXACT: _hashes([data, *runs])}
        kinds = sketch_kinds(recording, None)
        for kind in kinds if recording.duration < _BRIEF_SECONDS else kinds[:1]:
            found = [SKETCHES[kind].anchored(channel, recording.rate) for channel in channels]
            marks[kind] = np.concatenate(found).view("<u4")
        return marks
    if isinstance(recording, Keystrokes):
        marks = {_EXACT: _hashes([np.array([recording.press, recording.release])])}
        if (keys := min(len(recording), _RUN_KEYS)) >= _FEWEST_KEYS:
            marks[f"{_TYPING} {keys}"] = _typed(recording, keys)
        return marks
    return {}


def feature_marks(values: Values) -> Marks:
    """A mark for each row of features, or for all blocks together, in single precision."""
    whole = np.concatenate(arrays_in(values), axis=None) if isinstance(values, Mapping) else values
    rows = np.atleast_2d(whole)
    return {_EXACT: _hashes([row for row in rows.astype(np.float32) if _tells(row)])}


def find_copy(marks: Sequence[Marks], sessions: Array) -> tuple[int, int] | None:
    """The first two samples that share a mark but not their session's number, if there are any."""
    copies: list[tuple[int, int]] = []
    for kind, rows in merge(marks).items():
        sample = np.repeat(np.arange(len(marks)), [len(own.get(kind, ())) for own in marks])
        for pairs in _alike(kind, rows, sessions[sample]):
            first, second = np.sort(sample[pairs], axis=1).T
            apart = sessions[first] != sessions[second]
            copies += zip(first[apart].tolist(), second[apart].tolist(), strict=True)
    return min(copies, default=None)


def _alike(kind: str, rows: Array, sessions: Array) -> Iterator[Array]:
    """Pairs x 2 of the rows that are one mark."""
    if kind.startswith(_TYPING):
        _, near = KDTree(rows).query(rows, _NEIGHBOURS, p=np.inf, distance_upper_bound=_KEY_SLACK)
        found = near < len(rows)
        yield np.column_stack([found.nonzero()[0], near[found]])
        return
    # Half of what a replay may differ in, since every mark here meets every other.
    errors = 0 if kind == _EXACT else SKETCHES[kind].errors // 2
    for word in rows.T[: errors + 1]:
        order = np.lexsort([sessions, word])
        for step in range(1, _NEIGHBOURS + 1):
            pairs = np.column_stack([order[:-step], order[step:]])
            pairs = pairs[word[pairs[:, 0]] == word[pairs[:, 1]]]
            yield pairs[np.bitwise_count(rows[pairs[:, 0]] ^ rows[pairs[:, 1]]).sum(1) <= errors]


def _runs(channel: Array, reach: int) -> Array:
    """Short runs of the samples themselves, which show an overlap too brief for a sketch."""
    starts = summits(np.nan_to_num(np.abs(np.diff(channel))), reach)
    starts = starts[starts + _RUN_SAMPLES <= len(channel)]
    runs = channel[starts[:, None] + np.arange(_RUN_SAMPLES)].astype(np.float32)
    return runs[_distinct(runs) > _RUN_SAMPLES // 2]


def _typed(typed: Keystrokes, keys: int) -> Array:
    """The holds and intervals of runs of keys, which no clock's zero changes."""
    holds = sliding_window_view(typed.release - typed.press, keys)
    runs = np.hstack([holds, sliding_window_view(np.diff(typed.press), keys - 1)])
    runs = runs[np.isfinite(runs).all(axis=1)]
    if len(runs) > _RUN_KEYS:
        # Of a long text, the runs whose longest pause is one of the middle three.
        runs = runs[np.abs(runs[:, keys:].argmax(axis=1) - (keys - 2) / 2) <= 1]
    # A coarse clock gives few different times, and those do recur.
    varied: Array = runs[_distinct(np.round(runs / (4 * _KEY_SLACK))) >= _TELLING]
    return varied.astype(np.float32)


def _distinct(rows: Array) -> Array:
    counts: Array = 1 + (np.diff(np.sort(rows, axis=1), axis=1) > 0).sum(axis=1)
    return counts


def _tells(row: Array) -> bool:
    numbers = np.unique(row)
    return len(numbers) >= _TELLING or len(numbers[numbers % 1 > 0]) >= _TELLING_FRACTIONS


def _hashes(arrays: Sequence[Array]) -> Array:
    digests = b"".join(hashlib.sha256(array.tobytes()).digest()[:16] for array in arrays)
    return np.frombuffer(digests, "<u4").reshape(-1, 4)
