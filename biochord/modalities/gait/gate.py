"""Finds the gait cycles of a walk, however the sensor is turned, and refuses what is no walk.

The gate finds a window unusable for these reasons:

- **Too short.** Under 3 s without a gap. Use 5 s or more.
- **At rest.** Acceleration varies by under 0.03 g RMS.
- **Shaken or swung.** Over 1.5 g RMS, a movement that repeats within 0.3 s, or 95% of the power in
  one harmonic.
- **No walk.** Under two strides, or successive strides that correlate under 0.65 (0.8 if they fill
  under 40% of the time).
- **A piston or a pendulum.** The mean stride keeps to a line or a plane: under 0.3% of its power
  lies along the third axis, or under 2% along the second.
- **A machine's rhythm.** Strides vary far less in duration than a steady walker's 0.9%, or by under
  14% in shape (6% if the background is simulated, or the model is of format 1).

Quality is the strides' correlation times the share of the window spent walking.
"""

from collections.abc import Sequence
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
from biochord.modalities.forgers import too_even

POINTS = 64
"""Samples in one gait cycle, whatever its duration."""

_STRIDE_SECONDS = (0.75, 1.8)
_RHYTHM_BAND = (0.4, 6.0)
# Root mean square of the acceleration about its mean, in g.
_WALKING_FORCE = (0.03, 1.5)
_NEAR_BEST = 0.05  # The shortest lag within this of the best autocorrelation is the stride.
_PACE_TOLERANCE = 0.2  # The share by which a stride may differ from the usual one.
_LEAST_STRIDES = 2
_LEAST_LIKENESS = 0.5
_LEAST_REGULARITY = 0.65
# Noise repeats by chance now and then, so strides that fill little of the time must agree better.
_LEAST_REGULARITY_IF_BRIEF = 0.8
_MOST_REFERENCES = 10
_SHAKE_SECONDS = 0.3
_MOST_SHAKE = 0.6  # Autocorrelation within `_SHAKE_SECONDS` that only shaking reaches.
_MOST_IN_ONE_TONE = 0.95  # Share of the power in one harmonic.
_IRREGULAR = "The movement does not repeat as a walk does; walk steadily for 5 s or more."
_SHAKEN = "The sensor is shaken or swung, not carried on a walk; walk at your usual pace."

LEAST_VARIATION = 0.06
"""How much the strides of any walk differ in shape, a simulated one too."""

# The usual `_variation` of simulated and of real walks, and the least that is allowed with each.
_USUAL_VARIATIONS, _LEAST_VARIATIONS = (0.19, 0.28), (LEAST_VARIATION, 0.14)
# The coefficient of variation of a steady walker's strides, and how often they may be refused.
_PACE_VARIATION, _CHANCE = 0.009, 1e-3
# Shares of the mean stride's acceleration along its weakest and its middle axis.
_LEAST_SHARES = np.array([0.003, 0.02])
_HARMONICS = slice(1, 9)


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


def check_walker(walks: Sequence[Strides], least: float) -> None:
    """Raise `UnusableError` unless the longest walk uses all three axes, and its strides differ.

    Args:
        walks: The unbroken stretches of one recording.
        least: The `least_variation` of this system.
    """
    walk = max(walks, key=lambda strides: len(strides.starts))
    mean = _harmonics(walk).mean(axis=0)
    sizes = np.linalg.eigvalsh((mean @ mean.conj().T).real)
    flat = (sizes[:2] < _LEAST_SHARES * sizes.sum()).any()
    # The last stride's end is assumed, not found.
    clockwork = too_even(walk.durations[:-1], _PACE_VARIATION, _CHANCE)
    if flat or clockwork or _variation(walk) < least:
        raise UnusableError(
            "The movement is a machine's, not a person's; carry the sensor while you walk."
        )


def least_variation(walks: Sequence[Strides]) -> float:
    """How much strides must differ in shape, in a system fitted on such walks."""
    usual = np.median([_variation(walk) for walk in walks] or [0])
    return float(np.interp(usual, _USUAL_VARIATIONS, _LEAST_VARIATIONS))


def _variation(walk: Strides) -> float:
    """How far the strides' accelerations lie from their mean, as a share of it."""
    harmonics = _harmonics(walk)
    spread = np.sqrt(harmonics.var(axis=0, ddof=1).sum())
    return float(spread / np.linalg.norm(harmonics.mean(axis=0)))


def _harmonics(walk: Strides) -> Array:
    harmonics: Array = fft.rfft(walk.cycles[:, :3])[..., _HARMONICS]
    return harmonics
