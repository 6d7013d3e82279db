"""Recognising a recording that was presented before, from marks instead of the recording.

For each second of a signal, the store keeps the signs of up to three band-passed channels at 128
points. For a signal that beats, such as an ECG, it also keeps the relative intervals of runs of
nine beats, and for typing the relative times of runs of ten keys, without the keys. A probe is
searched for these marks at every offset, and up to four of its channels are searched again with a
change of speed of up to 5% and a filter undone. One marked stretch in one modality rejects the
whole sample, whatever its gain, offset, polarity, channel order, rate or file format. A plug-in's
recording of another type is known only by its hash.

These are the shortest copies that are always searched:

- EEG, ECG, EOG, gait: 5 s; 2 s if the window is under 5 s and the copy is neither filtered nor
  stretched.
- Voice: 0.75 s.
- Typing: 11 keys, or the whole text if it is shorter.
- Signature: all but its ends. Its one mark is the pen's pace in 48 steps, without the shape.

Marks belong to the id that was claimed. Those of an enrolment, and of logins that it adapted to,
last as long as it does. Others last for 30 days, and are wiped by later writes to the store. An id
keeps the newest 32,768 accepted marks of each kind, which is 9 hours of one ECG lead or 3 hours of
EEG, and 2,048 rejected ones apart from those. An unusable sample leaves none, so it can be sent
again with what it lacked.

After `revoke` or `enroll --overwrite` the marks stay, and those of the old enrolment last for 30
days more. Only `erase` wipes them.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from biochord.arrays import Array, unit_length
from biochord.features.strokes import is_trace
from biochord.pipeline.front_end import FrontEnd, Windows, usable
from biochord.pipeline.replay.sketches import SKETCHES
from biochord.pipeline.replay.timing import beat_marks, has_beats_of, has_pace_of, pen_marks
from biochord.signals import Keystrokes, Sample, Signal

ReplayMarks: TypeAlias = dict[tuple[str, str], Array]
"""A row per mark, by sensor and by kind of mark."""

_Kind = TypeVar("_Kind")
_TYPING, _EXACT, _RATE, _BEATS, _PEN = "typing", "exact", "rate", "beats", "pen"
_FEWEST_KEYS, _MOST_KEYS = 4, 10
# Longer runs of keys can be told apart with more slack: 3.15 ms at ten keys.
_SECONDS_PER_KEY = 0.00045
_SOUND_RATE, _FAST_RATE = 4000, 100
_BRIEF_SECONDS = 5.0


def mark(source: str, recording: Any, shortest: float | None, since: float = 0.0) -> ReplayMarks:
    """A recording's marks.

    Args:
        source: Its sensor.
        recording: A `Signal`, `Keystrokes`, or anything else, which is known by its hash.
        shortest: The seconds of a continuous sensor that suffice for a decision; else None.
        since: The seconds at its start that were marked already.
    """
    found: dict[str, Array] = {}
    if shortest is None and is_trace(recording):
        found = {_PEN: pen_marks(recording)}
    elif isinstance(recording, Signal):
        found = {k: SKETCHES[k].marks(recording, since) for k in sketch_kinds(recording, shortest)}
        if "fast" in found:
            found[_BEATS] = beat_marks(recording, since)
    elif isinstance(recording, Keystrokes) and len(recording) >= _FEWEST_KEYS:
        keys = min(len(recording), _MOST_KEYS)
        found = {f"{_TYPING} {keys}": _runs(recording, keys, step=2)}
    found = {kind: rows for kind, rows in found.items() if len(rows)} or {_EXACT: _hash(recording)}
    if isinstance(recording, Signal) and not since:
        found[_RATE] = np.array([[recording.rate]])
    return {(source, kind): rows for kind, rows in found.items()}


def is_replay(marks: ReplayMarks, recordings: Iterable[tuple[str, Any]]) -> bool:
    """Whether any part of any of these recordings, given with their sensors, was marked."""
    return any(
        _matches(kind, rows, reading, as_given=reading is recording)
        for source, recording in recordings
        for reading in _readings(recording, marks.get((source, _RATE), np.empty(0)))
        for (marked, kind), rows in marks.items()
        if marked == source and kind != _RATE and len(rows)
    )


def merge(parts: Iterable[Mapping[_Kind, Array]]) -> dict[_Kind, Array]:
    """Several recordings' marks together."""
    grouped: dict[_Kind, list[Array]] = {}
    for part in parts:
        for key, rows in part.items():
            grouped.setdefault(key, []).append(rows)
    return {key: np.concatenate(rows) for key, rows in grouped.items()}


def without(marks: ReplayMarks, own: ReplayMarks) -> ReplayMarks:
    """The marks that are not among `own`."""
    return {
        key: rows[~np.isin(_whole(rows), _whole(own[key]))] if key in own else rows
        for key, rows in marks.items()
    }


def sketch_kinds(signal: Signal, shortest: float | None) -> list[str]:
    """The names of the sketches that suit a signal; `shortest` is as for `mark`."""
    if shortest is None and signal.rate >= _SOUND_RATE:
        return ["sound"]
    # Movement is marked in the band that it keeps when a copy is sampled slowly.
    kind = "slow" if signal.rate < _FAST_RATE or signal.unit in ("g", "m/s^2") else "fast"
    return [kind] if (shortest or 0) >= _BRIEF_SECONDS else [kind, f"{kind}, brief"]


def _readings(recording: Any, rates: Array) -> list[Any]:
    """The recording, and its samples at a few marked rates, in case its own is a lie."""
    if not isinstance(recording, Signal):
        return [recording]
    latest = list(dict.fromkeys(rates.ravel()[::-1].tolist()))[:2]
    tried = dict.fromkeys([*latest, *rates.ravel()[:1].tolist()])
    near = [rate for rate in tried if 1e-4 < abs(rate / recording.rate - 1) < 0.3]
    return [recording, *(recording.replace(rate=rate) for rate in near)]


def _matches(kind: str, marks: Array, recording: Any, as_given: bool) -> bool:
    if kind == _EXACT:
        return bool((marks == _hash(recording)).all(axis=1).any())
    if kind in SKETCHES:
        return isinstance(recording, Signal) and SKETCHES[kind].finds(marks, recording, as_given)
    if kind == _PEN:
        return is_trace(recording) and has_pace_of(marks, recording)
    if kind == _BEATS:
        return isinstance(recording, Signal) and as_given and has_beats_of(marks, recording)
    keys = marks.shape[1] // 2
    if not isinstance(recording, Keystrokes) or not len(runs := _runs(recording, keys, step=1)):
        return False
    # Between unit vectors, so neither the clock's zero nor its speed matters.
    apart, _ = KDTree(unit_length(runs)).query(unit_length(marks), distance_upper_bound=0.05)
    seconds = apart * np.maximum(marks.std(axis=1), 1e-6)
    return bool(seconds.min() <= _SECONDS_PER_KEY * (keys + 1 - _FEWEST_KEYS))


def _runs(typed: Keystrokes, keys: int, step: int) -> Array:
    """The centred press and release times of runs of so many keys. No key is named."""
    known = np.isfinite(typed.press)
    press, release = typed.press[known], typed.release[known]
    if len(press) < keys:
        return np.empty((0, 2 * keys), np.float32)
    times = np.column_stack([press, np.where(np.isfinite(release), release, press)])
    runs = sliding_window_view(times, keys, axis=0).reshape(-1, 2 * keys)
    runs = runs[np.unique([*range(len(runs) - 1, 0, -step), 0])]
    centred: Array = np.clip(runs - runs.mean(axis=1, keepdims=True), -1e6, 1e6)
    return centred.astype(np.float32)


def _hash(recording: Any) -> Array:
    content = np.ascontiguousarray(recording.data) if isinstance(recording, Signal) else recording
    return np.frombuffer(bytes.fromhex(joblib.hash(content, "sha1")), np.uint8)[None]


def _whole(rows: Array) -> Array:
    """Each row as one value."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def used(front_end: FrontEnd, samples: Sequence[Sample], windows: Windows) -> list[tuple[str, Any]]:
    """The recordings, with their sensors, of the modalities that passed their gates."""
    sources = front_end.sources(label for label in windows if usable(windows, label))
    recordings = (pair for sample in samples for pair in sample.items())
    return [(source, one) for source, one in recordings if source in sources and one is not None]


def marks_of(
    front_end: FrontEnd, recordings: Iterable[tuple[str, Any]], since: Mapping[str, float] = {}
) -> ReplayMarks:
    """Marks that any stretch of these recordings which is long enough to be scored will hit."""
    shortest = {
        s: front_end.window or front_end.shortest_.get(s) for s in front_end.continuous_sources
    }
    return merge(mark(s, one, shortest.get(s), since.get(s, 0.0)) for s, one in recordings)
