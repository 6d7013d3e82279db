"""The quality gate: what is no heartbeat never becomes features.

A window is unusable for these reasons:

- **Too short, or too few beats.** It takes at least 4 s of signal and 4 whole beats.
- **Only noise.** In every lead, QRS complexes must correlate with the others' mean by 0.77. If
  whole beats agree poorly, the QRS must also be steep and the rhythm steady.
- **Not the shape of an ECG.** Slow waves, and calibration square waves.
- **Bare pulses.** No P or T wave beside the QRS complex, or a box with sheer edges: calibration
  pulses and ticks.
- **As alike as a machine's.** Intervals vary by under 1 ms, and neither they nor the beats' sizes
  vary more than the noise explains: a patient simulator, or a looped beat. Where the model
  detects forgeries, a claim with this is rejected as one.
- **An impossible pulse.** Outside 30 to 200 beats a minute, often from a wrong `rate`.
- **Beats in less than half of it.** Lost contact.
- **A lead is missing, or upside down among the others.** The lead is named. Swapped arm electrodes
  cause the second.

A usable window's quality is the median correlation of a beat with the mean of the others.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from biochord.arrays import Array, mean_of, unit_length, variance_of
from biochord.decision import Cause
from biochord.errors import UnusableError
from biochord.modalities.ecg.beats import CYCLE, Beats, above_chord, typical
from biochord.modalities.ecg.traces import RATE, Trace
from biochord.modalities.forgers import MACHINE_MADE
from biochord.signals import Signal

LEAST_RATE = 60.0
LEAST_SECONDS = 4.0
LEAST_BEATS = 4

_NEEDED = f"at least {LEAST_SECONDS:g} s with {LEAST_BEATS} whole beats are needed; 10 s is better"
_CONTACT = "Check that the electrodes touch the skin, keep still, and record again."
_PERSON = "Switch off any test signal or simulator, and record a person for 10 s or more."
_SLOWEST, _FASTEST = 30, 200  # Beats a minute.
_LEAST_COVERAGE = 0.5  # The share of the recording that beats must fill.
_LEAST_QRS_LIKENESS = 0.77  # Correlation with the mean of the other complexes.
# Clean cycles correlate by the first plus the second over their count: a few agree by chance.
_CLEAN_LIKENESS, _CHANCE_LIKENESS = 0.8, 0.45
# Others pass with this `_steepness`, if intervals differ by at most this share of the median.
_STEEP, _UNSTEADY = 6.5, 0.15
_LEAST_STEEPNESS = 2.5  # A slow wave has less `_steepness`.
_SHEER, _LARGEST_STEP = 18.0, 0.45  # A square wave has more `_steepness`, and a larger `_step`.
_CLEARLY_UP = 1.5  # In the units of `Beats.directions`.
_NEAR_ANCHOR = np.abs(CYCLE[1:]) < 15

_QRS, _AROUND_QRS = slice(30, 70), slice(20, 80)
# In seconds: what a paced heart's intervals still vary by, and the error of timing a clean beat.
_STEADIEST, _TIMING_ERROR = 1e-3, 2e-4
_SIZE_ERROR = 0.002  # The error of measuring a clean beat's size, as a share.
# Timing and size must vary by these multiples of what noise explains, to show a living heart.
_CHANCE_TIMING, _CHANCE_SIZE = 1.6, 2.2
# Blocks of 20 ms, which cancel mains and its filter's ringing, from -280 to 440 ms.
_BLOCKS = np.arange(-70, 110).reshape(-1, 5)
_BLOCK_TIMES = _BLOCKS.mean(axis=1) / RATE
# The least RMS of a P or T wave, in QRS heights: in general, and beside a QRS whose correlation
# with its mirror image exceeds the third number, as a pulse generator's does.
_LEAST_WAVE, _LEAST_WAVE_IF_SYMMETRIC, _SYMMETRIC = 0.003, 0.008, 0.995


def check_rate_and_length(signal: Signal) -> None:
    """Refuse, before any work, a signal too slow or too short to hold enough beats."""
    if signal.rate < LEAST_RATE:
        raise UnusableError(
            f"The ECG has {signal.rate:g} samples a second, and at least {LEAST_RATE:g} are "
            "needed. Check the rate given, or record at a higher one."
        )
    if signal.duration + 1 / signal.rate < LEAST_SECONDS:
        raise UnusableError(
            f"The ECG lasts {signal.duration:.1f} s, but {_NEEDED}.", Cause.TOO_LITTLE
        )


def unbroken_seconds(traces: Sequence[Trace]) -> float:
    """How much signal lies between the gaps; unusable if that is too little."""
    seconds = sum(trace.span.stop - trace.span.start for trace in traces) / RATE
    if seconds < LEAST_SECONDS - 0.1:
        raise UnusableError(
            f"Only {seconds:.1f} s of the ECG are free of gaps and flat stretches, but {_NEEDED}. "
            "Check the connection of every lead."
        )
    return seconds


def good_beats(beats: Beats | None, seconds: float, leads: Sequence[str]) -> tuple[Beats, float]:
    """The whole, typical beats and their quality from 0 to 1, or an `UnusableError`.

    The quality is the median correlation of a beat with the mean of the others, in the worst lead.
    """
    count = 0 if beats is None else int(beats.whole.sum())
    if beats is None or count < LEAST_BEATS or not len(beats.intervals):
        raise UnusableError(f"Found {count} heartbeats in the ECG, but {_NEEDED}. {_CONTACT}")
    whole = beats.only(beats.whole)
    cycles = whole.cut(whole.trace.plain)
    kept = typical(cycles)
    good, cycles = whole.only(kept), cycles[:, kept]
    interval = beats.interval
    likeness, mean = _likeness(cycles), mean_of(cycles[0], 0)
    steepness = _steepness(mean)

    sharp = good.cut(good.trace.sharp)
    noisy = _likeness(sharp) < _LEAST_QRS_LIKENESS
    if likeness[0] < _CLEAN_LIKENESS + _CHANCE_LIKENESS / kept.sum():
        noisy[0] |= steepness < _STEEP or np.median(abs(beats.intervals / interval - 1)) > _UNSTEADY
    if noisy.any():
        where = f"lead {leads[int(noisy.argmax())]}" if len(leads) > 1 else "the ECG"
        raise UnusableError(f"No repeating heartbeat shows in {where}, only noise. {_CONTACT}")
    if steepness < _LEAST_STEEPNESS or (steepness > _SHEER and _step(mean) > _LARGEST_STEP):
        raise UnusableError(f"The signal repeats, but not with the shape of an ECG. {_CONTACT}")
    if not _SLOWEST <= 60 / interval <= _FASTEST:
        raise UnusableError(
            f"The ECG shows {60 / interval:.0f} beats a minute, outside {_SLOWEST} to {_FASTEST}. "
            f"Check the sampling rate given. {_CONTACT}"
        )
    if (len(beats.anchors) + 1) * interval < _LEAST_COVERAGE * seconds:
        raise UnusableError(f"Heartbeats show in less than half of the ECG. {_CONTACT}")
    if is_box(mean) or not has_waves(good, mean):
        raise UnusableError(f"The ECG is bare pulses, with no P or T wave. {_PERSON}")
    # A beat cut off by an end of the recording is timed badly, but a few intervals agree by chance.
    first, last = np.flatnonzero(beats.whole)[[0, -1]]
    inner = beats.intervals[first:last]
    if is_clockwork(sharp[0], inner if len(inner) > LEAST_BEATS else beats.intervals):
        raise UnusableError(MACHINE_MADE)
    return good, float(likeness.min())


def usual_directions(found: Sequence[Beats]) -> Array:
    """For each lead, 1 or -1 if it points that way in nearly everyone, and otherwise 0."""
    low, high = np.quantile([beats.sign * beats.directions for beats in found], [0.1, 0.9], axis=0)
    usual: Array = (low > 0).astype(int) - (high < 0)
    return usual


def check_wiring(beats: Beats, usual: Array, leads: Sequence[str]) -> None:
    """Refuse leads of which only some are reversed, as swapped arm electrodes leave them."""
    agreement = beats.directions * usual
    if agreement.min() < -_CLEARLY_UP and agreement.max() > _CLEARLY_UP:
        raise UnusableError(
            f"Lead {leads[int(agreement.argmin())]} is upside down compared with lead "
            f"{leads[int(agreement.argmax())]}. Swap the reversed electrodes and record again."
        )


def _likeness(cycles: Array) -> Array:
    shapes = unit_length(cycles)
    others = unit_length(shapes.sum(axis=1, keepdims=True) - shapes)
    correlations = np.sort(np.vecdot(shapes, others), axis=1)
    return correlations[:, correlations.shape[1] // 2]


def _steepness(cycle: Array) -> float:
    """The steepest slope near the anchor, over the usual slope of the whole cycle."""
    slopes = np.abs(cycle[1:] - cycle[:-1])
    return float(slopes[_NEAR_ANCHOR].max() * len(slopes) / (slopes.sum() or 1))


def _step(cycle: Array) -> float:
    """How far from its old level the trace stays after the QRS complex, in QRS heights.

    A heartbeat returns to it. A calibration square wave does not.
    """
    around = cycle[np.abs(CYCLE) <= 25]
    return float(abs(around[-1] - around[0]) / (np.ptp(around) or 1))


def is_clockwork(sharp: Array, intervals: Array) -> bool:
    """Whether the beats vary no more in timing and size than the noise between them explains.

    Args:
        sharp: Beats x `CYCLE`, from the band that they were aligned in.
        intervals: The seconds between all beats.
    """
    if len(intervals) < 2 or (spread := _deviation(intervals)) > _STEADIEST:
        return False
    mean = sharp.mean(axis=0)
    shape, slope = mean[_QRS], np.gradient(mean)[_QRS]
    noise = sliding_window_view((sharp - mean)[:, _QRS.stop :], len(shape), axis=1)

    def error(pattern: Array) -> float:
        return float(np.sqrt((noise @ pattern).var(axis=0, ddof=1).mean()) / (pattern @ pattern))

    # An interval has the errors of two beats.
    timing = spread / np.hypot(2**0.5 * error(slope) / RATE, _TIMING_ERROR)
    sizes = sharp[:, _QRS] @ shape / (shape @ shape)
    size = _deviation(sizes) / np.hypot(error(shape), _SIZE_ERROR)
    return bool(timing < _CHANCE_TIMING and size < _CHANCE_SIZE)


def _deviation(values: Array) -> float:
    return math.sqrt(variance_of(values) * len(values) / (len(values) - 1))


def has_waves(beats: Beats, mean: Array) -> bool:
    """Whether a P or a T wave goes with the QRS complex, in the first lead.

    Args:
        beats: Whole, typical beats.
        mean: Their mean over `CYCLE`.
    """
    blocks = beats.cut(beats.trace.plain[:1], _BLOCKS.ravel())[0] / (mean.max() - mean.min())
    blocks = mean_of(blocks.reshape(len(blocks), *_BLOCKS.shape), 2)
    qrs = above_chord(mean[_AROUND_QRS])
    symmetric = np.abs(np.convolve(qrs, qrs)).max() > _SYMMETRIC * (qrs @ qrs)
    least = _LEAST_WAVE_IF_SYMMETRIC if symmetric else _LEAST_WAVE
    # Each stretch stays clear of the neighbouring beat.
    t_wave = (0.1, max(beats.interval - 0.1, 0.22))
    p_wave = (-max(beats.interval - 0.12, 0.18), -0.072)
    for start, stop in (t_wave, p_wave):
        inside = blocks[:, (start < _BLOCK_TIMES) & (stop > _BLOCK_TIMES)]
        waves = inside @ _unbending(inside.shape[1])
        power = mean_of(mean_of(waves, 0) ** 2)
        if power > (2 * least) ** 2:
            return True
        hidden = power < 2 * waves.var(axis=0, ddof=1).mean() / len(waves)
        if power > least**2 and not hidden:
            return True
    return False


@cache
def _unbending(blocks: int) -> Array:
    """Removes a parabola, which the high-pass filter bends into the line beside any pulse."""
    bends = np.linalg.qr(np.vander(np.arange(blocks), 3))[0]
    unbending: Array = np.eye(blocks) - bends @ bends.T
    return unbending


def is_box(mean: Array) -> bool:
    """Whether the beat is two sheer edges with a level top between them, as a long pulse is."""
    slopes = mean[1:] - mean[:-1]
    first, last = sorted([int(slopes.argmax()), int(slopes.argmin())])
    top = np.abs(slopes[first + 7 : last - 6])
    edge = min(slopes.max(), -slopes.min())
    # A bundle branch block is as wide, but its edges take over 20 ms.
    return bool(len(top) > 3 and edge > 0.2 * np.ptp(mean) and top.mean() < 0.12 * edge)
