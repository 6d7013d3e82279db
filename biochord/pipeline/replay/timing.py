"""Replay marks made of timing: the spacing of heartbeats, and the pace of a pen.

A denoiser takes out the small waves that a sketch relies on, but it cannot move an ECG's beats.
Their intervals are known to a fraction of a millisecond, and a heart does not repeat eight of them.

An owner's next signature has the same shape, but never the same pace from moment to moment. A copy
keeps the pace when it is moved, scaled, turned, mirrored, resampled, sped up or trimmed. The pace
does not show what was written.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from biochord.arrays import Array, median_rows, unit_length
from biochord.features.peaks import refine_peaks, spaced_peaks
from biochord.features.strokes import RATE, joined_up
from biochord.pipeline.replay.sketches import analytic_bands, some_channels
from biochord.signals import Signal

_INTERVALS = 8
_LOW, _HIGH, _GRID = 5, 30, 250
_SMOOTHING, _LEAST_GAP, _EDGE = 0.012, 0.28, 0.15
# Bounds on the spread of a run's intervals, as shares of their mean. A steadier run, as from a
# pacemaker, recurs in every recording and is not marked. A larger spread gets no more tolerance,
# since skipped and early beats recur too.
_LEAST_SPREAD, _MOST_SPREAD = 0.004, 0.04
# The tolerance of a match, as a share of that spread, and the number of marks beyond which it
# shrinks.
_SLACK, _AMONG = 0.06, 100


def beat_marks(signal: Signal, since: float = 0.0) -> Array:
    """Marks as n x 8 intervals, of the runs of beats that end over `since` seconds in."""
    runs, ends = _runs(signal)
    marks: Array = runs[(ends > since - _EDGE) & (_spread(runs) >= _LEAST_SPREAD)]
    return marks.astype(np.float32)


def has_beats_of(marks: Array, signal: Signal) -> bool:
    """Whether some run of the signal's beats was marked, at whatever speed."""
    if not len(runs := _runs(signal)[0]):
        return False
    # A chance match grows with the seventh power of the slack, so this keeps it as rare in a
    # long history as in a short one.
    slack = _SLACK * min(1, _AMONG / len(marks)) ** (1 / (_INTERVALS - 1)) * np.sqrt(_INTERVALS)
    apart, _ = KDTree(runs).query(marks, distance_upper_bound=slack * _MOST_SPREAD)
    near = np.isfinite(apart)
    return bool(near.any() and (apart[near] <= slack * _spread(marks[near])).any())


def _runs(signal: Signal) -> tuple[Array, Array]:
    """Each run's intervals over their mean, and the time of its last beat."""
    if len(times := _beat_times(signal)) <= _INTERVALS:
        return np.empty((0, _INTERVALS)), np.empty(0)
    intervals = sliding_window_view(np.diff(times), _INTERVALS)
    return intervals / intervals.mean(axis=1, keepdims=True), times[_INTERVALS:]


def _spread(runs: Array) -> Array:
    """How far the intervals stray from a steady rhythm, or one in twos or threes."""
    steady = median_rows(np.abs(runs.T - median_rows(runs.T)))
    repeating = [median_rows(np.abs(runs[:, n:] - runs[:, :-n]).T) for n in (2, 3)]
    spread: Array = np.minimum(1.48 * np.min([steady, *repeating], axis=0), _MOST_SPREAD)
    return spread


def _beat_times(signal: Signal) -> Array:
    if signal.duration < _INTERVALS * _LEAST_GAP:
        return np.empty(0)
    waves = [analytic_bands(one, signal.rate, _LOW, _HIGH, _GRID) for one in some_channels(signal)]
    energy = np.sum(np.abs(np.concatenate(waves), dtype=float) ** 2, axis=0)
    energy = gaussian_filter1d(energy, _SMOOTHING * _GRID)
    # A beat stands far above the rest of the signal.
    usual, high = np.quantile(energy, [0.5, 0.98])
    peaks = spaced_peaks(energy, max(high / 4, 8 * usual), _LEAST_GAP * _GRID)
    peaks = peaks[(peaks > _EDGE * _GRID) & (peaks < len(energy) - _EDGE * _GRID)]
    return refine_peaks(energy, peaks) / _GRID


_STEPS = 48
# A mark leaves out this share at each end, so that a copy may have lost it.
_MARGIN = 0.15
_LEAST_POINTS = 30
# Ends tried in a probe: so many at first, and then more finely around the best.
_COARSE, _FINE = 41, 9
# The largest distance between a mark and its copy, as unit vectors.
_MOST_APART = 0.17


def pen_marks(trace: Signal) -> Array:
    """One row for the middle of the trace; none if it is too short."""
    line = _line(trace)
    if line is None:
        return np.empty((0, _STEPS), np.float32)
    return _paces(line, np.array([_MARGIN]), np.array([1 - _MARGIN])).astype(np.float32)


def has_pace_of(marks: Array, trace: Signal) -> bool:
    """Whether a stretch of the trace was marked."""
    if (line := _line(trace)) is None:
        return False
    start, stop, reach, best = _MARGIN, 1 - _MARGIN, _MARGIN, -1.0
    for count in (_COARSE, _FINE):
        offsets = np.linspace(-reach, reach, count)
        starts, stops = (grid.ravel() for grid in np.meshgrid(start + offsets, stop + offsets))
        alike = (_paces(line, starts, stops) @ marks.T).max(axis=1)
        at = alike.argmax()
        start, stop, reach, best = starts[at], stops[at], 2 * reach / (count - 1), alike[at]
    return bool(np.sqrt(max(2 - 2 * best, 0)) <= _MOST_APART)


def _line(trace: Signal) -> Array | None:
    line = joined_up(trace)[0]
    if line.shape[1] < _LEAST_POINTS:
        return None
    # Without the detail that noise or a slower device would change.
    smooth: Array = gaussian_filter1d(line - line[:, :1], 0.015 * RATE, mode="nearest")
    return smooth / (np.abs(smooth).max() or 1)


def _paces(line: Array, starts: Array, stops: Array) -> Array:
    """Stretches x steps: how far the pen goes in each, once the steps are whitened."""
    at, known = np.linspace(starts, stops, _STEPS + 1, axis=1), np.linspace(0, 1, line.shape[1])
    steps = np.diff(np.stack([np.interp(at, known, row) for row in line], axis=1))
    spread = steps @ steps.transpose(0, 2, 1) + 1e-12 * np.eye(2)
    lengths = np.sqrt(np.abs((np.linalg.solve(spread, steps) * steps).sum(axis=1)))
    return unit_length(lengths - lengths.mean(axis=1, keepdims=True))
