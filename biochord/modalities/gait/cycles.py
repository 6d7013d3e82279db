"""Finds walking and its gait cycles. Nothing here depends on how the sensor is turned."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.interpolate import CubicSpline
from scipy.signal import find_peaks

from biochord.arrays import Array, unit_length
from biochord.errors import UnusableError
from biochord.features.filters import bandpass
from biochord.features.peaks import refine_peaks

POINTS = 64
"""Samples in one gait cycle, whatever its duration."""

_STRIDE_SECONDS = (0.75, 1.8)
_RHYTHM_BAND = (0.4, 6.0)
# Root mean square of the acceleration about its mean, in g.
_WALKING_FORCE = (0.03, 1.5)
_NEAR_BEST = 0.05
_PACE_TOLERANCE = 0.2
_LEAST_STRIDES = 2
_LEAST_LIKENESS = 0.5
_LEAST_REGULARITY = 0.65
# Noise repeats by chance now and then, so strides that fill little of the time must agree better.
_LEAST_REGULARITY_IF_BRIEF = 0.8
_MOST_REFERENCES = 10
_SHAKE_SECONDS = 0.3
_MOST_SHAKE = 0.6
_MOST_IN_ONE_TONE = 0.95
_IRREGULAR = "The movement does not repeat as a walk does; walk steadily for 5 s or more."
_SHAKEN = "The sensor is shaken or swung, not carried on a walk; walk at your usual pace."


class Strides(NamedTuple):
    """Gait cycles of two steps each, all starting at the same point of the movement.

    Attributes:
        starts: In seconds.
        durations: In seconds.
        cycles: Strides x channels x `POINTS`.
        regularity: The median correlation of a stride with the next, at most 1.
    """

    starts: Array
    durations: Array
    cycles: Array
    regularity: float


def find_strides(motion: Array, rate: float) -> Strides:
    """Cut a walk into gait cycles, leaving out pauses and stumbles.

    The autocorrelation gives the stride's length. The stretch of that length which recurs best
    is the reference, and a cycle starts wherever the movement matches it.

    Args:
        motion: Three axes of acceleration in g, then optionally three of rotation, x samples.
        rate: Samples per second.

    Raises:
        UnusableError: The sensor is at rest or shaken, or its movement does not repeat.

    Examples:
        >>> phase = 2 * np.pi * np.arange(500) / 55
        >>> walk = 0.3 * np.array([np.sin(phase), np.sin(3 * phase), np.cos(2 * phase)])
        >>> float(np.median(find_strides(walk, 50).durations).round(2))
        1.1
    """
    _check_force(motion[:3], rate)
    rhythm = bandpass(motion, rate, _RHYTHM_BAND, order=2)
    rhythm = unit_length(rhythm.reshape(len(motion) // 3, -1)).reshape(motion.shape)
    period = _stride_period(rhythm, rate)
    marks = _recurrences(rhythm, period)
    starts, lengths = marks[:-1], np.diff(marks)
    steady = np.abs(lengths / period - 1) < _PACE_TOLERANCE
    if steady.sum() < _LEAST_STRIDES:
        raise UnusableError(_IRREGULAR)

    starts, lengths = starts[steady], lengths[steady]
    places = starts[:, None] + lengths[:, None] * np.arange(POINTS) / POINTS
    spline = CubicSpline(np.arange(motion.shape[1]), np.vstack([motion, rhythm]), axis=1)
    cycles, smooth = np.split(spline(places).swapaxes(0, 1), 2, axis=1)
    shapes = unit_length(smooth.reshape(len(starts), -1))
    regularity = float(np.median((shapes[1:] * shapes[:-1]).sum(axis=1)))
    brief = lengths.sum() < 0.4 * motion.shape[1]
    if regularity < (_LEAST_REGULARITY_IF_BRIEF if brief else _LEAST_REGULARITY):
        raise UnusableError(_IRREGULAR)
    tones = (np.abs(fft.rfft(cycles[:, :3].mean(axis=0))[:, 1:]) ** 2).sum(axis=0)
    if tones.max() > _MOST_IN_ONE_TONE * tones.sum():
        raise UnusableError(_SHAKEN)
    return Strides(starts / rate, lengths / rate, cycles, regularity)


def step_times(strides: Strides) -> Array:
    """Seconds of the two steps in each stride: the crests of the acceleration's second harmonic."""
    force = np.linalg.norm(strides.cycles[:, :3], axis=1).mean(axis=0)
    first = -np.angle(fft.rfft(force)[2]) / (4 * np.pi) % 0.5
    return np.ravel(strides.starts[:, None] + np.outer(strides.durations, [first, first + 0.5]))


def _check_force(acceleration: Array, rate: float) -> None:
    moving = acceleration - acceleration.mean(axis=1, keepdims=True)
    if np.abs(moving).max() > 100 * _WALKING_FORCE[1]:
        raise UnusableError("The acceleration is beyond any walk; check the sensor and unit=.")
    force = np.sqrt(moving.var(axis=1).sum())
    if force < _WALKING_FORCE[0]:
        raise UnusableError("The sensor is at rest; carry it while you walk.")
    quick = _autocorrelation(moving)[: round(_SHAKE_SECONDS * rate) + 2]
    if force > _WALKING_FORCE[1] or len(find_peaks(quick, height=_MOST_SHAKE)[0]):
        raise UnusableError(_SHAKEN)


def _autocorrelation(vectors: Array) -> Array:
    length = vectors.shape[1]
    power = np.abs(fft.rfft(vectors, 2 * length)) ** 2
    products: Array = fft.irfft(power.sum(axis=0))[:length]
    return products / float(products[0])


def _stride_period(rhythm: Array, rate: float) -> int:
    shortest, longest = (round(seconds * rate) for seconds in _STRIDE_SECONDS)
    correlation = _autocorrelation(rhythm)[: longest + 2]
    lags = find_peaks(correlation)[0]
    lags = lags[lags >= shortest]
    if not len(lags):
        raise UnusableError(_IRREGULAR)
    # Two quick strides can look a little more alike than one does.
    return int(lags[correlation[lags] >= correlation[lags].max() - _NEAR_BEST][0])


def _recurrences(rhythm: Array, period: int) -> Array:
    """Where the best reference stride recurs, in fractional samples, and where the last ends."""
    stretches = sliding_window_view(rhythm, period, axis=1)
    sizes = np.sqrt(np.einsum("cst,cst->s", stretches, stretches)) + 1e-12
    count = min(rhythm.shape[1] // period, _MOST_REFERENCES)
    best, marks = 0.0, np.empty(0)
    for start in np.linspace(1, len(sizes) - 2, count).astype(int):
        likeness = np.einsum("cst,ct->s", stretches, stretches[:, start]) / (sizes * sizes[start])
        peaks = find_peaks(likeness, height=_LEAST_LIKENESS, distance=0.7 * period)[0]
        if likeness[peaks].sum() > best:
            best, marks = likeness[peaks].sum(), refine_peaks(likeness, peaks)
    return np.append(marks, marks[-1:] + period)
