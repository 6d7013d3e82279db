"""Forged ECG, and the cues to it in what is left of each beat beside the typical one.

A forger can vary a beat's height, place and width, and add steady noise. A heart also varies the
shape of each wave, in step with breathing, and a body's noise comes and goes.
"""

from functools import cache

import numpy as np

from biochord.arrays import Array, mean_of, variance_of
from biochord.errors import UnusableError
from biochord.modalities import troubles as change
from biochord.modalities.ecg.beats import CYCLE, T_SHARE, Beats, find_beats
from biochord.modalities.ecg.traces import RATE, filter_stretches, sample_at
from biochord.modalities.forgers import Forger, random_phases
from biochord.signals import Signal

_INSIDE = np.exp(-0.5 * (CYCLE / 18) ** 4)  # Near 1 inside the QRS complex, and 0 outside.
_OUTSIDE = 1 - _INSIDE
# Five ways to change a beat, as weights on the mean one or on its slope: the QRS complex's height,
# place and width, the other waves' height, and T's place.
_OF_SLOPE = [0, 1, 1, 0, 1]
_CHANGES = np.array([_INSIDE, _INSIDE, _INSIDE * CYCLE, _OUTSIDE, _OUTSIDE * (CYCLE > 0)])
_LINE = np.array([np.ones(len(CYCLE)), CYCLE / 100])
_RIDGE = 1e-12 * np.eye(len(_CHANGES) + len(_LINE))

# The share of an interval that lies before the R peak.
_BEFORE = 0.35
# The most by which intervals and heights vary, as shares. A lazy forger varies nothing.
_MOST_JITTER, _MOST_SWELL = 0.07, 0.08
_NOISE_SHARES = (0.01, 0.3)  # The range of added noise, in the signal's standard deviations.


def beat_cues(every: Beats, good: Beats, *, own_span: bool = True) -> Array:
    """A vector of fixed length, from the first lead of all beats and of the typical ones.

    With `own_span`, a fast heart's cycles stop short of the neighbouring beats. Those come a
    little earlier or later each time, which would drown what is left of the beat itself.
    """
    interval = every.interval * RATE if own_span else np.inf
    first, stop = CYCLE.searchsorted([-_BEFORE * interval, T_SHARE * interval]).tolist()
    span, (parts, is_qrs) = slice(first, stop), _parts(first, stop)
    cycles = every.cut(every.trace.wide[:1], CYCLE[span])[0, every.whole].astype(np.float64)
    kept = np.searchsorted(every.times[every.whole], good.times)
    mean = mean_of(cycles[kept], 0)
    size = mean.max() - mean.min()
    apart, mean = (cycles - mean) / size, mean / size

    shapes = np.array([mean, np.convolve(mean, [0.5, 0, -0.5], "same")])
    patterns = np.concatenate([shapes[_OF_SLOPE] * _CHANGES[:, span], _LINE[:, span]])
    inverse = np.linalg.inv(patterns @ patterns.T + _RIDGE)
    changes = apart @ patterns.T @ inverse
    left = apart - changes @ patterns

    level, noise = _noise(np.concatenate([left, mean[None]]), kept, parts)
    variation = _variation(changes[:, :5].T, kept, inverse.diagonal()[:5] * level)
    in_qrs = left[kept, :-2][:, is_qrs]
    products = in_qrs.T @ in_qrs
    # Near 1 if the QRS complexes differ in one way only.
    one_way = np.vdot(products, products) / (products.trace() ** 2 + 1e-60)
    counts = [1 - len(kept) / len(cycles), *_log(np.array([len(cycles), one_way]))]
    return np.concatenate([noise, variation, _rhythm(every), counts])


@cache
def _parts(first: int, stop: int) -> tuple[Array, Array]:
    """For the second difference of that span of a cycle: weights that average parts, and the QRS.

    The parts are all away from the QRS complex, P, QRS and T.
    """
    at = CYCLE[first : stop - 2]
    is_qrs = (at >= -12) & (at < 12)
    parts = np.array([(at < -20) | (at >= 20), at < -20, is_qrs, (at >= 40) & (at < 90)]).T
    return parts / parts.sum(axis=0), is_qrs


def _noise(rows: Array, kept: Array, weights: Array) -> tuple[float, Array]:
    """Its level away from the QRS complex, each wave's excess over that, and how unsteady it is.

    The rows are what is left of each beat, and then the mean beat. They, their slopes and their
    bends show slow, middle and fast noise.
    """
    slopes = rows[:, 1:] - rows[:, :-1]
    power = np.array([rows[:, :-2], slopes[:, :-1], slopes[:, 1:] - slopes[:, :-1]]) ** 2
    parts = power @ weights
    usual = mean_of(parts[:, kept], 1) + 1e-30
    levels, logs = usual[:, 0], _log(parts[:, :-1] / usual[:, None])
    spikiness = mean_of((power**2 @ weights[:, 0])[:, kept], 1) / levels**2
    ratios = [levels / [1, *levels[:-1]], *(usual[:, 1:].T / levels), parts[:, -1, 0] / levels]
    sizes = _log(np.concatenate([*ratios, spikiness, variance_of(logs[..., 0])]))
    return levels[0], np.concatenate([sizes, _correlations(logs[..., 1], logs[..., 3])])


def _variation(changes: Array, kept: Array, chance: Array) -> Array:
    """How much the waves change, alone and beside what noise explains, and what goes together."""
    own = changes[:, kept]
    variances, apart = variance_of(own), variance_of(own[:1] - own[3:4]) / chance[3]
    heights = changes[[0, 3]]
    lasting = _correlations(heights[:, 1:], heights[:, :-1])
    together = _correlations(own[[0, 2, 0]], own[[3, 4, 2]])
    sizes = _log(np.concatenate([variances, variances / chance, apart]))
    return np.concatenate([sizes, lasting, together[:2], np.abs(together[2:])])


def _rhythm(beats: Beats) -> Array:
    intervals = beats.intervals / beats.interval
    before = np.concatenate([intervals[-1:], intervals[:-1]])
    usual_step = np.sort((intervals - before) ** 2)[len(intervals) // 2]
    sizes = np.log(np.array([variance_of(intervals), usual_step]) + 1e-6)
    return np.array([*sizes, _correlations(intervals, before)])


def _correlations(first: Array, second: Array) -> Array:
    both = np.array([first, second])
    both -= mean_of(both, -1)[..., None]
    sizes = np.sqrt(np.vecdot(both, both))
    found: Array = np.vecdot(*both) / (sizes[0] * sizes[1] + 1e-30)
    return found


def _log(values: Array) -> Array:
    return np.log(values + 1e-9)


def _looped(signal: Signal, rng: np.random.Generator) -> Signal:
    beats = _stolen_beats(signal)
    return _played(signal, beats[:, rng.integers(beats.shape[1])], beats, rng)


def _synthesised(signal: Signal, rng: np.random.Generator) -> Signal:
    """The typical beat, smoothed as a fitted model of its waves would be."""
    beats = _stolen_beats(signal)
    typical = Signal(np.median(beats, axis=1), signal.rate)
    smooth = change.low_pass(min(rng.uniform(35, 120), 0.45 * signal.rate))(typical, rng).data
    return _played(signal, smooth, beats, rng)


def _stolen_beats(signal: Signal) -> Array:
    """Leads x beats x samples that begin and end at 0."""
    found = find_beats(filter_stretches(signal))
    if found is None or len(found.intervals) < 2:
        raise UnusableError("The ECG has too few beats to forge.")
    length = round(found.interval * signal.rate)
    starts = (found.times[1:-1] - _BEFORE * found.interval) * signal.rate
    beats = sample_at(change.centred(signal.data), starts[:, None] + np.arange(length))
    return beats - np.linspace(beats[..., 0], beats[..., -1], length, axis=-1)


def _made_up_noise(beats: Array, like: Signal, rng: np.random.Generator) -> Array:
    """Noise with the spectrum of what differs between the stolen beats, or white or 1/f noise."""
    if rng.random() < 0.4:
        rest = (beats - np.median(beats, axis=1, keepdims=True)).reshape(len(beats), -1)
        rest = np.pad(rest, [(0, 0), (0, like.data.shape[1])], "wrap")[:, : like.data.shape[1]]
        return random_phases(like.replace(data=rest), rng).data * rng.uniform(0.2, 1)
    size = change.share(np.exp(rng.uniform(*np.log(_NOISE_SHARES))))
    hiss = change.noise(size, slope=rng.choice([0, 0, rng.uniform(0, 2)]))
    return change.alone(hiss)(like, rng).data


def _played(signal: Signal, beat: Array, stolen: Array, rng: np.random.Generator) -> Signal:
    """Leads x samples of one beat, over and over, as long as the signal."""
    length, count = beat.shape[1], signal.data.shape[1]
    numbers = np.arange(2 * count // length + 4)

    def varying(most: float) -> Array:
        breath = np.sin(2 * np.pi * (numbers / rng.uniform(3, 6) + rng.random())) * 2**0.5
        share = rng.choice([0, rng.random()])
        mixed = share**0.5 * breath + (1 - share) ** 0.5 * rng.normal(size=len(numbers))
        return np.array(1 + most * rng.choice([0, rng.random(), rng.random()]) * mixed)

    intervals = length * varying(_MOST_JITTER)
    intervals = intervals.round() if rng.random() < 0.5 else intervals
    starts = np.cumsum(intervals) - intervals[0] - rng.integers(length)
    which = np.searchsorted(starts, np.arange(count), "right") - 1
    since = np.arange(count) - starts[which]
    # Either the whole beat is stretched to its interval, or only the pause after it.
    places = since * length / np.diff(starts)[which] if rng.random() < 0.4 else since
    waves = sample_at(np.pad(beat, [(0, 0), (1, 2)]), places.clip(0, length - 1) + 1)
    made = signal.replace(data=waves * varying(_MOST_SWELL)[which])
    wander = change.hum(rng.uniform(0.1, 0.5), change.share(rng.choice([0, rng.random()])))
    return wander(made.replace(data=made.data + _made_up_noise(stolen, made, rng)), rng)


FORGERS = (Forger("a looped beat", _looped), Forger("synthesised beats", _synthesised))
