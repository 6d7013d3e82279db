"""What the EEG gate looks for: faults of single channels, and signs of a brain in the rest."""

import numpy as np
from scipy.special import chdtri

from biochord.arrays import Array, true_runs, unit_length
from biochord.errors import UnusableError
from biochord.features.spectra import segment_spectra, segments
from biochord.signals import Signal

TOP_HZ = 45
"""Nothing from here up is used, which keeps out both 50 and 60 Hz mains."""

_BRIDGED_SECONDS = 0.02
_STUCK_SECONDS = 0.1
_RAILED_SHARE = 0.15
_SAMPLES_AT_ONCE = 200_000  # Bounds the memory.
_LARGEST, _LEAST_POWER = 1e12, 1e-30  # Values whose squares fit single precision.
# Noise floor over peak power, below which a segment is only a tone: under `TOP_HZ`, and anywhere.
_PURE_TONE, _PURE_HUM = 1e-5, 5e-7
# EEG has at least twice the power density in the slow band as in the fast; hum and noise do not.
_SLOW_HZ, _FAST_HZ, _BRAIN_SLOPE = slice(2, 8), slice(14, 40), 2
_COLOUR_EDGES = np.array([1, 3, 7, 13, 22, 38])  # In Hz: the bands that white noise fills evenly.
# The p-value of the test for an uneven spectrum, and the slope that is as rare in white noise.
_CHANCE, _CHANCE_SLOPE = 1e-3, 1.5
# Caps the degrees of freedom per Hz, or a long recording would make a filter's ripple significant.
_MOST_FREEDOM = 12
_ENOUGH_FREEDOM = 7  # Degrees of freedom per Hz from which one channel can be judged.
# A channel's highest correlation with another: below the first it is unrelated, and the second is
# usual on a dense cap.
_STRANGERS, _NEIGHBOURS = 0.45, 0.6
_CAP_CHANNELS = 8
_COPY, _ALL_ALIKE = 0.99999, 0.995  # Correlations of two equal channels, and of all when shorted.

_ADVICE = "put the headset on, and check the electrodes."
# More channels only add time.
_MOST_CHANNELS = 20
_HEADBAND_CHANNELS = 4
# The segments of 4, 8 and 25 seconds. Fewer channels must be watched for longer.
_SHORT, _LONG, _VERY_LONG = 7, 15, 49
_LEAST_CAP_SEGMENTS = 32
_MOST_SEGMENTS = 40  # Caps the evidence, or a tiny effect would be significant in a long recording.
# Levels of a sign of life, in multiples of what steady noise reaches one time in ten.
_CLEAR, _BEYOND_DOUBT = 1.25, 1.8
# The largest correlation among a few unrelated channels, in one segment.
_CHANCE_TIE = 0.45
_BAND_EDGES = np.array([1, 4, 8, 13, 20, 30, TOP_HZ])
_WIDTHS = np.diff(_BAND_EDGES)
_BINS_AS_ONE = 1.94  # Neighbouring bins per independent value, under a Hann taper.
_SLOPE_HZ = np.arange(2, 36)
_SLOPES = np.linalg.qr(np.vander(np.log(_SLOPE_HZ), 3))[0]
_RHYTHM_HZ = slice(4, 22)
_ALPHA_TOP_HZ = 14


def bridged(signal: Signal) -> Signal:
    """Interpolate each channel's tiny gaps; longer ones stay NaN."""
    lost = ~(np.abs(signal.data) < _LARGEST)
    if not lost.any():
        return signal
    data = np.where(lost, np.nan, signal.data)
    for row in np.flatnonzero(lost.any(axis=1) & ~lost.all(axis=1)):
        known = np.flatnonzero(~lost[row])
        filled = np.interp(np.arange(data.shape[1]), known, data[row, known])
        for first, last in true_runs(lost[row]):
            if last - first <= max(1, _BRIDGED_SECONDS * signal.rate):
                data[row, first:last] = filled[first:last]
    return signal.replace(data=data)


def measure(signal: Signal, *, prewhiten: bool = False) -> tuple[Array, ...]:
    """Spectra, and which segments are broken, railed, a pure tone, or drowned in hum.

    An electrode's drift leaks into all low bins. To `prewhiten` stops that: the spectra are taken
    of the steps between samples, and then divided by the gain of such steps.
    """
    count = max(1, _SAMPLES_AT_ONCE // signal.data.shape[1])
    starts = range(0, len(signal.data), count)
    parts = [_measure_rows(signal.data[i : i + count], signal.rate, prewhiten) for i in starts]
    joined = (np.concatenate(kind) for kind in zip(*parts, strict=True))
    return tuple(np.ascontiguousarray(kind.swapaxes(0, 1)) for kind in joined)


def _measure_rows(data: Array, rate: float, prewhiten: bool) -> tuple[Array, ...]:
    lost = np.isnan(data)
    lowest, highest = np.fmin.reduce(data, 1)[:, None], np.fmax.reduce(data, 1)[:, None]
    railed = segments((data == lowest) | (data == highest), rate).mean(axis=-1) > _RAILED_SHARE

    run = round(_STUCK_SECONDS * rate)
    changes = np.cumsum(data != np.roll(data, 1, axis=1), axis=1, dtype=np.int32)
    stuck = np.zeros_like(lost)
    stuck[:, run // 2 : run // 2 - run] = changes[:, run:] == changes[:, :-run]
    broken = segments(lost | stuck, rate).max(axis=-1)

    if prewhiten:
        steps = np.diff(data, prepend=np.nan)
        hertz, bins = segment_spectra(np.nan_to_num(steps).astype(np.float32), rate)
        bins[..., 1:] /= 1 - np.exp(-2j * np.pi * hertz[1:] / rate)
    else:
        # An amplifier's offset would use up the digits of single precision.
        bins = segment_spectra(np.where(lost, 0, data - lowest).astype(np.float32), rate)[1]
    power = density(bins[..., 1:])
    # A tone's own skirt covers at most a dozen bins, so the next one shows what else there is.
    floor = np.partition(power[..., : TOP_HZ - 1], -14)[..., -14]
    tone = floor < _PURE_TONE * power[..., : TOP_HZ - 1].max(-1)
    return bins[..., :TOP_HZ].copy(), broken, railed, tone, floor < _PURE_HUM * power.max(-1)


def slopes_like_eeg(spectra: Array, among: Array) -> Array:
    """For each channel, whether the spectrum of these segments falls with frequency."""
    slow, fast = (np.log(density(spectra[..., hz])).mean(axis=-1) for hz in (_SLOW_HZ, _FAST_HZ))
    falls: Array = ((slow - fast - np.log(_BRAIN_SLOPE)) * among).sum(axis=0) > 0
    return falls


def likeness(spectra: Array, good: Array) -> Array:
    """|correlation| between channels once all frequencies count alike; 0 on the diagonal."""
    kept = spectra[..., 2:] * good[..., None]
    kept *= 1 / np.sqrt(density(kept).sum(axis=1, keepdims=True))
    rows = unit_length(kept.swapaxes(0, 1).reshape(good.shape[1], -1).view(np.float32))
    alike: Array = np.abs(rows @ rows.T)
    np.fill_diagonal(alike, 0)
    return alike


def copies(alike: Array, live: Array) -> Array:
    """Both of two equal channels, since there is no telling which is real; or all, if shorted."""
    among = alike[np.ix_(live, live)][~np.eye(live.sum(), dtype=bool)]
    return live if live.sum() > 2 and among.min() > _ALL_ALIKE else alike.max(1) > _COPY


def noise(spectra: Array, good: Array, alike: Array, seconds: float) -> Array:
    """Channels with a white spectrum and no tie to the others; all, if together they are white.

    Muscle can make a real channel white, but then its neighbours pick it up too. In a short
    window from a sparse headset one channel cannot be told from noise, and stays. On a dense cap,
    a channel with no tie to any other is loose, whatever its spectrum.
    """
    live: Array = good.max(axis=0)
    if not live.any():
        return live
    total = (density(spectra) * good[..., None]).sum(axis=0) + _LEAST_POWER
    bands = np.add.reduceat(total, _COLOUR_EDGES, axis=1)[:, :-1] / np.diff(_COLOUR_EDGES)
    # The Hann taper leaves about one degree of freedom for each Hz in each second of segment.
    freedom = np.clip(good.sum(axis=0), 1, _MOST_FREEDOM) * seconds
    closest = alike.max(axis=1)
    chance = 4 / np.sqrt(freedom * (TOP_HZ - 2))
    lonely = closest < np.minimum(chance, _STRANGERS)
    long = freedom.max() >= _ENOUGH_FREEDOM
    pooled = np.exp(np.log(bands[live]).mean(axis=0))
    white = _is_white(bands, freedom)
    mostly = white[live].mean() > 0.5 and _is_white(pooled, min(freedom[live].sum(), _MOST_FREEDOM))
    if mostly and (long or (closest < chance).all()):
        return live
    dense = np.median(closest[live]) > max(_NEIGHBOURS, chance.min())
    loose = long and dense and live.sum() >= _CAP_CHANNELS
    noise: Array = (long or dense) & lonely & (white | loose)
    return noise


def _is_white(bands: Array, freedom: Array | float) -> Array:
    """Whether the bands between `_COLOUR_EDGES` have one density, as far as one can tell.

    Bartlett's test sees any unevenness. A test of the slope alone needs less signal.
    """
    widths = np.diff(_COLOUR_EDGES)
    uneven = np.log((bands @ widths / widths.sum())[..., None] / bands) @ widths
    slope = np.log(np.average(bands[..., :3], axis=-1, weights=widths[:3]) / bands[..., -1])
    even = uneven * freedom < chdtri(len(widths) - 1, _CHANCE)
    white: Array = even & (slope * np.sqrt(freedom) < _CHANCE_SLOPE)
    return white


def density(bins: Array) -> Array:
    """The power of Fourier coefficients, never quite zero."""
    power: Array = np.abs(bins) ** 2 + _LEAST_POWER
    return power


class LifelessError(UnusableError):
    """The channels work, but no brain drives them."""


def check_life(spectra: Array, good: Array) -> None:
    """Raise `UnusableError` if a window is long enough to show a brain, and shows none.

    Args:
        spectra: Complex, segments x channels x whole Hz from 0 to below `TOP_HZ`.
        good: Segments x channels; what may be used.
    """
    live = np.flatnonzero(good.any(axis=0))
    rows = live[np.linspace(0, len(live) - 1, min(len(live), _MOST_CHANNELS)).astype(int)]
    good = good[:, rows]
    if len(good) < 2:
        return
    spectra = spectra[:, rows] * good[..., None]
    # A unit size keeps products within single precision.
    spectra /= np.abs(spectra).max()
    power = density(spectra)
    # Channels x Hz: the power that keeps its size and phase from second to second, and all of it.
    steady = np.abs((spectra[2:] * spectra[:-2].conj()).sum(axis=0))
    total = (power[2:] + power[:-2]).sum(axis=0) / 2 + power.min()
    repeating = np.median(steady[:, 2:].sum(axis=1) / total[:, 2:].sum(axis=1))
    if repeating > min(0.985, 0.5 + 1.5 / len(good) ** 0.5) or _sweeps(power):
        raise LifelessError(f"The EEG is a tone or a test signal, not a brain; {_ADVICE}")
    # A steady tone must not pass for a rhythm, nor what was left out for waxing and waning.
    tones = steady > (0.1 + 2.5 / len(good) ** 0.5) * total
    power *= np.where(tones, np.maximum(1 - steady / total, 1e-4), 1)
    usual = power.sum(axis=0) / good.sum(axis=0, dtype=np.float32)[:, None]
    power = np.where(good[..., None], power, usual)
    if not (_on_a_scalp(spectra, power, good) and _active(spectra, power)):
        raise LifelessError(f"The EEG is only noise, with no sign of a brain; {_ADVICE}")


def _on_a_scalp(spectra: Array, power: Array, good: Array) -> bool:
    """Whether a cap's channels show several sources, and a headband's hang together or differ."""
    count, channels = good.shape
    if channels >= _CAP_CHANNELS:
        # A brain's sources stand out more with time, and chance does not.
        return good.size < _LEAST_CAP_SEGMENTS or _sources(spectra) > min(0.9 + count / 25, 1.5)
    if channels == 1 or count < _SHORT:
        return True
    tie = likeness(spectra, good).max() * min(count, _MOST_SEGMENTS) ** 0.5 / _CHANCE_TIE
    if tie > _CLEAR or _colours(power) > _BEYOND_DOUBT:
        return True
    # Bursts can hide the tie for some seconds, but a headband that is knocked has them too.
    return bool(count < _LONG and _bursts(power) > _BEYOND_DOUBT)


def _active(spectra: Array, power: Array) -> bool:
    """Whether there is more than steady noise of one smooth spectrum, if there is time to tell."""
    count, channels = power.shape[:2]
    if count < (_LONG if channels >= _HEADBAND_CHANNELS else _VERY_LONG):
        return True
    if _bursts(power) + _rhythm(power) > (2 if channels >= _HEADBAND_CHANNELS else 1.8):
        return True
    if channels >= _CAP_CHANNELS:
        return _colours(power) > 0.9
    if channels >= _HEADBAND_CHANNELS and _sources(spectra) > _CLEAR:
        return True
    return channels > 1 and _colours(power) > _CLEAR


def _sweeps(power: Array) -> bool:
    """Whether it is often one wandering tone, faster than the alpha rhythm."""
    power = power[..., 2:]
    peaks = power.argmax(axis=-1)
    fast = peaks + 2 > _ALPHA_TOP_HZ
    least = (0.15 + 1 / len(power)) * fast.size
    power, peaks = power[fast], peaks[fast]
    near = np.abs(np.arange(power.shape[-1]) - peaks[..., None]) <= 3
    tones = (power * near).sum(axis=-1) > 0.8 * power.sum(axis=-1)
    return bool(tones.sum() > least and np.ptp(peaks[tones]) > 4)


def _sources(spectra: Array) -> float:
    """The strongest pattern across the channels, after one that all of them may share."""
    waves, channels = spectra[:: -(-len(spectra) // (2 * _MOST_SEGMENTS)), :, 1:], spectra.shape[1]
    # Every frequency counts alike, and then every segment.
    apart = density(waves - waves.mean(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
    by_frequency = apart.sum(axis=0)
    waves = waves * (by_frequency * (apart / by_frequency).sum(axis=2, keepdims=True)) ** -0.5
    rows = waves.swapaxes(0, 1).reshape(channels, -1).view(np.float32)
    rows = unit_length(rows.astype(np.float64))
    shared = rows @ rows.T + 1e-6 * np.eye(channels)
    # One-factor analysis: `own` is each channel's share of variance outside the factor.
    own = 1 / np.diag(np.linalg.inv(shared))
    for _ in range(2):
        sizes, axes = np.linalg.eigh(shared / np.sqrt(np.outer(own, own)))
        factor = axes[:, -1] * np.sqrt(own * max(sizes[-1] - 1, 0))
        rest = shared - np.outer(factor, factor)
        own = np.diag(rest)
    second = np.linalg.eigvalsh(rest / np.sqrt(np.outer(own, own)))[-1]
    # The edge of the Marchenko-Pastur law.
    chance = (1 + np.sqrt(channels / (waves.shape[2] * min(len(waves), _MOST_SEGMENTS)))) ** 2
    return float((second - 1) / (chance - 1))


def _bursts(power: Array) -> float:
    """How much the liveliest band of any channel waxes and wanes."""
    bands = np.add.reduceat(power / power.mean(axis=0), _BAND_EDGES[:-1], axis=2) / _WIDTHS
    variances = bands.var(axis=0, ddof=1) * (_WIDTHS + 0.5) / _BINS_AS_ONE
    return float(variances.max() / (1 + (3.5 + np.log(power.shape[1])) / len(power) ** 0.5))


def _rhythm(power: Array) -> float:
    """How far a peak such as alpha rises above the smooth slope of any channel's spectrum."""
    levels = np.log(power.mean(axis=0)[:, _SLOPE_HZ])
    levels -= levels @ _SLOPES @ _SLOPES.T
    peaks = (levels[:, :-2] + levels[:, 1:-1] + levels[:, 2:])[:, _RHYTHM_HZ] / 3
    return float(peaks.max() / (0.1 + 2.1 / len(power) ** 0.5))


def _colours(power: Array) -> float:
    """How much the shape of the spectrum differs between channels."""
    levels = np.log(np.add.reduceat(power.sum(axis=0), _BAND_EDGES[:-1], axis=1))
    levels -= levels.mean(axis=0)
    levels -= levels.mean(axis=1, keepdims=True)
    spread = (levels**2 @ _WIDTHS).sum() / ((len(levels) - 1) * (len(_WIDTHS) - 1))
    return float(spread / (0.05 + 2.5 / len(power)))
