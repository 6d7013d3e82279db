"""Forgers, which make a new recording from a stolen one, and the cues that give them away.

For the cues, a linear model predicts each sample from the past of all channels. In a surrogate or
autoregressive signal, what it leaves is featureless. In a living one it is spiky and skewed, and
comes in bursts. Most cues are in standard errors of featureless noise, compressed by arsinh.
"""

from dataclasses import dataclass
from functools import reduce
from statistics import fmean, median

import numpy as np
from scipy import fft
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.special import chdtri

from biochord.arrays import Array, mean_of, true_runs, variance_of
from biochord.decision import Cause, Refusal
from biochord.modalities.troubles import Change, centred
from biochord.signals import Signal

MACHINE_MADE = Refusal(
    "The signal repeats as exactly as a machine's. Switch off any test signal or simulator, and "
    "record a person.",
    Cause.FORGERY,
)
"""A gate's reason for what can only be made up. A claim with it counts as a forgery."""

_ADJUSTING_ROUNDS = 4
_MEMORY_SECONDS, _SETTLING_SECONDS = 0.1, 2.0
_LEAST_ROWS_A_WEIGHT = 5

# Fast, middle and slow activity: at about this rate, and at these fractions of it.
_RATE, _SLOWER = 250, (1, 2, 8)
# More channels or samples only add time.
_MOST_CHANNELS, _MOST_SAMPLES = 20, 8000
_MOST_ORDER, _ROWS_A_WEIGHT, _LEAST_SAMPLES = 8, 10, 24
_LEAST_HELD = 9  # Equal samples in a row that mark a dropout.
_RIDGE = 1e-6
# In samples: the ranges of lag over which bursts are measured.
_LAG_EDGES = np.array([1, 3, 9, 25, 65])
_PARTS = (2, 5, 20)  # Numbers of blocks into which a window is cut, to measure change over time.
_BLOCK_LAGS = ([1], [2, 3], [4, 5, 6, 7])


@dataclass(frozen=True)
class Forger:
    """One kind of forgery, which `fit` learns to tell from real recordings.

    Attributes:
        name: For tables.
        apply: From a person's recording and a random generator to a forgery of it.

    Examples:
        >>> stolen = Signal(np.random.default_rng(0).normal(size=500), rate=100)
        >>> forged = Forger("random phases", random_phases).apply(stolen, np.random.default_rng(1))
        >>> bool(np.isclose(forged.data.std(), stolen.data.std()))
        True
    """

    name: str
    apply: Change


def signal_forgers() -> list[Forger]:
    """Those that copy the spectra of any signal's channels, and the coupling between them."""
    return [
        Forger("random phases", random_phases),
        Forger("amplitude-adjusted surrogate", amplitude_adjusted),
        Forger("autoregressive", autoregressive),
        Forger("disguised surrogate", disguised),
    ]


def random_phases(signal: Signal, rng: np.random.Generator) -> Signal:
    """Turns each frequency by a random angle, the same in all channels (Prichard and Theiler)."""
    spectrum = fft.rfft(centred(signal.data))
    turns = np.exp(2j * np.pi * rng.random(spectrum.shape[1]))
    turns[-1] = 1
    return signal.replace(data=fft.irfft(spectrum * turns, signal.data.shape[1]))


def amplitude_adjusted(signal: Signal, rng: np.random.Generator) -> Signal:
    """Random phases with each channel's own values too (Schreiber and Schmitz's iteration)."""
    waves = centred(signal.data)
    spectrum, values, made = fft.rfft(waves), np.sort(waves), random_phases(signal, rng).data
    for _ in range(_ADJUSTING_ROUNDS):
        np.put_along_axis(waves, made.argsort(), values, axis=1)
        turns = np.angle((fft.rfft(waves) * spectrum.conj()).sum(axis=0))
        made = fft.irfft(spectrum * np.exp(1j * turns), waves.shape[1])
    return signal.replace(data=waves if rng.random() < 0.5 else made)


def autoregressive(signal: Signal, rng: np.random.Generator) -> Signal:
    """Each channel's autoregressive model, driven by its own errors in a shared random order."""
    from scipy.linalg import solve_toeplitz
    from scipy.signal import lfilter

    waves, count = centred(signal.data), signal.data.shape[1]
    order = max(min(round(_MEMORY_SECONDS * signal.rate), count // _LEAST_ROWS_A_WEIGHT), 1)
    lags = fft.irfft(np.abs(fft.rfft(waves * np.hanning(count), 2 * count)) ** 2)[:, : order + 1]
    lags[:, 0] = lags[:, 0] * (1 + 1e-9) + 1e-300
    drawn = rng.integers(order, count, count + round(_SETTLING_SECONDS * signal.rate))
    made: list[Array] = []
    for wave, own in zip(waves, lags, strict=True):
        weights = np.r_[1, -solve_toeplitz(own[:-1], own[1:])]
        made.append(lfilter([1], weights, lfilter(weights, 1, wave)[drawn])[-count:])
    return signal.replace(data=np.array(made))


def disguised(signal: Signal, rng: np.random.Generator) -> Signal:
    """Random phases with a false sign of life: a slowly changing gain, a splice, or some spikes."""
    waves = random_phases(signal, rng).data
    (channels, count), kind = waves.shape, rng.integers(3)
    if kind == 0:
        turns = np.exp(rng.uniform(-2.3, 1)) * np.arange(count) / signal.rate + rng.random()
        return signal.replace(data=waves * (1 + rng.uniform(0.1, 0.5) * np.sin(2 * np.pi * turns)))
    if kind == 1:
        first, middle, last = np.hsplit(waves, np.sort(rng.integers(count, size=2)))
        return signal.replace(data=np.hstack([middle, first, last]))
    spikes = np.zeros_like(waves)
    for place in rng.integers(count, size=rng.integers(1, 4)):
        spikes[rng.integers(channels) if rng.random() < 0.6 else ..., place] = rng.uniform(1, 8)
    return signal.replace(data=waves + spikes * waves.std(axis=1, keepdims=True))


def too_even(values: Array, usual: float, chance: float) -> bool:
    """Whether positive values, such as intervals, vary too little to be a person's.

    Args:
        values: Fewer than three are never too even.
        usual: Their standard deviation over their mean, in a steady person.
        chance: How often that person's values are too even by chance.

    Examples:
        >>> import numpy as np
        >>> strides = np.array([1.0, 1.001, 0.999])
        >>> too_even(strides, 0.01, 1e-3), too_even(np.tile(strides, 3), 0.01, 1e-3)
        (False, True)
    """
    freedom = len(values) - 1
    if freedom < 2:
        return False
    least = usual**2 * chdtri(freedom, 1 - chance) / freedom
    return bool(values.var(ddof=1) < least * values.mean() ** 2)


def signal_cues(signal: Signal) -> Array:
    """A vector whose length is the same for all signals."""
    waves = _unbroken(signal.data[:: -(-len(signal.data) // _MOST_CHANNELS)])
    cues = []
    for times in _SLOWER:
        step = times * max(round(signal.rate / _RATE), 1)
        step = max(min(step, waves.shape[1] // _LEAST_SAMPLES), 1)
        count = min(waves.shape[1] // step, _MOST_SAMPLES)
        slower = _standardised(reduce(np.add, (waves[:, i::step][:, :count] for i in range(step))))
        errors = _innovations(slower)
        levels = slower.astype(np.float32)
        slopes = _standardised(np.diff(levels))
        cues += [*_shape(errors), *_bursts(errors), *_bursts(slopes), *_lasting_patterns(errors)]
        cues += [*_liveliest_sources(errors), *_nonlinearity(errors, levels, slopes)]
    return np.array(cues)


def _unbroken(data: Array) -> Array:
    """The longest stretch with no gap or dropout, whose edges would pass for life."""
    moving = np.abs(np.diff(data)) > 0
    live = moving.mean(axis=1) > 0.5
    broken = np.asarray(~np.isfinite(data[live, 1:]).all(axis=0))
    # A coarse converter repeats a value too, but not for so long.
    still = ~moving[live]
    if (still[:, 2:] & still[:, 1:-1] & still[:, :-2]).any():
        held = minimum_filter1d(still, _LEAST_HELD, axis=1).any(axis=0)
        broken |= maximum_filter1d(held, _LEAST_HELD + 2)
    start, stop = max(true_runs(~broken) or [(0, 0)], key=lambda run: run[1] - run[0])
    if not broken.any() or stop - start < _LEAST_SAMPLES:
        return centred(data)
    return centred(data[:, start + 1 : stop] * live[:, None])


def _standardised(waves: Array) -> Array:
    waves = waves - mean_of(waves, 1)[:, None]
    spreads = np.sqrt(np.vecdot(waves, waves)[:, None] / waves.shape[1])
    scaled: Array = waves / (spreads + np.finfo(waves.dtype).tiny)
    return scaled


def _innovations(waves: Array) -> Array:
    """The errors of a vector autoregression, made uncorrelated and of unit variance."""
    channels, count = waves.shape
    order = min(max(count // channels // _ROWS_A_WEIGHT, 1), _MOST_ORDER)
    products = _lagged_products(waves, order) / (count - order)
    products += _RIDGE * np.eye(len(products))
    now, past = slice(channels), slice(channels, None)
    factor = cho_factor(products[past, past], lower=True, check_finite=False)
    weights = cho_solve(factor, products[past, now], check_finite=False).T
    sizes, axes = np.linalg.eigh(products[now, now] - weights @ products[past, now])
    filters = (axes / np.sqrt(sizes)) @ axes.T @ np.hstack([np.eye(channels), -weights])
    errors = np.zeros((channels, count - order))
    for lag, part in enumerate(filters.reshape(channels, -1, channels).swapaxes(0, 1)):
        errors += part @ waves[:, order - lag : count - lag]
    return errors.astype(np.float32)


def _lagged_products(waves: Array, order: int) -> Array:
    """The sums of products of all channels at all lags, over the samples that have a full past.

    With zeros beyond both ends, they depend only on the difference of the lags, which is quick. The
    samples that reach into those zeros are then taken off.
    """
    count, lags = waves.shape[1], np.arange(order + 1)
    ahead = np.array([waves[:, lag:] @ waves[:, : count - lag].T for lag in lags])
    both = np.concatenate([ahead[:0:-1].swapaxes(1, 2), ahead])
    products = both[lags - lags[:, None] + order].swapaxes(1, 2)
    places = np.concatenate([lags[:-1], count + lags[:-1]]) - lags[:, None]
    edges = waves[:, places % count] * ((places >= 0) & (places < count))
    edges = edges.swapaxes(0, 1).reshape(-1, 2 * order)
    inner: Array = products.reshape(len(edges), -1) - edges @ edges.T
    return inner


def _shape(errors: Array) -> list[float]:
    """Kurtosis and skew, of single channels and of all together."""
    (channels, count), squares = errors.shape, errors * errors
    power = mean_of(squares, 0)
    kurtosis = np.vecdot(squares, squares) / count / (mean_of(squares, 1) ** 2 + 1e-20) - 3
    kurtosis *= np.sqrt(count / 24)
    joint = (variance_of(power) * channels / 2 - 1) * np.sqrt(count / 2) / 3
    each = kurtosis.tolist()
    spiky = [joint, fmean(each) * channels**0.5 / 2, max(each) / 2, median(each)]
    skew = mean_of(np.vecdot(squares, errors) ** 2) / count / 6
    joint_skew = ((errors @ (power - 1)) ** 2).sum() * channels / (2 * count * (channels + 2))
    return [*np.arcsinh(spiky), np.log(skew + 0.3), np.log(joint_skew + 0.3)]


def _bursts(waves: Array) -> Array:
    """How long a large size lasts: in all channels together, in the mean one and in the most."""
    sizes = np.concatenate([np.sqrt(mean_of(waves * waves, 0))[None], np.abs(waves)])
    sizes -= mean_of(sizes, 1)[:, None]
    count, last = sizes.shape[1], int(_LAG_EDGES[-1])
    padded = fft.next_fast_len(count + last, real=True)
    lags = fft.irfft(np.abs(fft.rfft(sizes, padded)) ** 2, padded)[:, :last]
    lasting = np.add.reduceat(lags / (lags[:, :1] + 1e-20), _LAG_EDGES[:-1], axis=1)
    lasting *= np.sqrt(count / np.diff(_LAG_EDGES)) / 2
    each = lasting[1:]
    cues = [lasting[0], mean_of(each, 0) * len(each) ** 0.5, each.max(axis=0)]
    return np.arcsinh(np.ravel(cues))


def _liveliest_sources(errors: Array) -> Array:
    """Among all mixtures of the channels, how spiky they can be, and how unlike over time."""
    channels, count = errors.shape
    power = (errors * errors).sum(axis=0)
    spiky = np.linalg.eigvalsh((errors * power) @ errors.T) / count / (channels + 2)
    cues = [spiky[-1], spiky[0], variance_of(spiky)]
    for parts in _PARTS:
        rows = _patterns(errors, max(count // parts, 1)).reshape(-1, channels)
        unsteady = np.linalg.eigvalsh(rows.T @ rows) / count / (channels + 1)
        cues += [unsteady[-1], mean_of(unsteady)]
    return np.log(np.abs(cues) + 1e-6)


def _nonlinearity(errors: Array, levels: Array, slopes: Array) -> list[float]:
    """Whether errors depend on the level, which a linear model rules out, and slopes on sign."""
    count, squares = errors.shape[1], errors * errors
    now, before = levels[:, -count:], levels[:, -count - 1 : -1]
    power, level = mean_of(squares, 0), mean_of(now * now, 0)
    power, size, swing = _standardised(np.array([power, np.sqrt(power), np.sqrt(level)]))
    sums = [now @ power, squares @ before.T, errors @ (before * before).T]
    sums.append(np.vecdot(slopes * slopes, slopes))
    ties = [np.log(np.vdot(one, one) / one.size / count + 0.2) for one in sums]
    return [*ties, np.arcsinh(size @ swing / count**0.5 / 2)]


def _patterns(waves: Array, width: int) -> Array:
    """Blocks x channels x channels: each block's sums of products, less the mean block's."""
    whole = waves[:, : waves.shape[1] // width * width]
    blocks = whole.reshape(len(waves), -1, width).swapaxes(0, 1)
    # With a copy, numpy takes its general product, which is the faster one for small blocks.
    products = blocks @ blocks.mT.copy()
    apart: Array = products - mean_of(products, 0)
    return apart


def _lasting_patterns(errors: Array) -> Array:
    """Whether the pattern across channels of one short block comes again in the next ones."""
    channels, count = errors.shape
    directions = errors / np.sqrt(mean_of(errors * errors, 0) + 1e-20)
    blocks = _patterns(directions, 16 if count > 500 else min(8, count))
    # Round the end, so that every lag exists. Removing the mean took 1 / blocks off each.
    total, pairs = np.vdot(blocks, blocks) + 1e-20, channels * (channels + 1) / 2
    number, twice = len(blocks), np.concatenate([blocks, blocks])
    alike = [
        sum(np.vdot(blocks, twice[lag % number :][:number]) / total + 1 / number for lag in lags)
        * np.sqrt(number * pairs / len(lags))
        for lags in _BLOCK_LAGS
    ]
    cues: Array = np.arcsinh(np.array(alike) / 2)
    return cues
