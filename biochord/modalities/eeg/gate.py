"""The quality gate of EEG: which channels hold a signal, and in which seconds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from biochord.arrays import Array, true_runs, unit_length
from biochord.errors import UnusableError
from biochord.features.spectra import segment_spectra, segments
from biochord.signals import Signal

TOP_HZ = 45
"""Nothing from here up is used, which keeps out both 50 and 60 Hz mains."""
LEAST_SECONDS = 0.5

_BRIDGED_SECONDS = 0.02
_STUCK_SECONDS = 0.1
_RAILED_SHARE = 0.15
_SAMPLES_AT_ONCE = 200_000
# What single precision can square.
_LARGEST, _LEAST_POWER = 1e12, 1e-30
# Ratios of power: to the other channels, and to what the system was fitted on.
_LOUD, _FAINT, _OUT_OF_SCALE = 100.0, 1e-4, 1e4
_PURE_TONE = 1e-5
_COLOUR_EDGES = np.array([1, 3, 7, 13, 22, 38])
_CHANCE = 1e-3
# Or else a long recording would prove that a filter's slight ripple is colour.
_MOST_FREEDOM = 12
_ENOUGH_FREEDOM = 7
_NEIGHBOURS = 0.6
_COPY, _ALL_ALIKE = 0.99999, 0.995


@dataclass(frozen=True)
class Screened:
    """One window of EEG that has passed the gate.

    Attributes:
        signal: The window, with tiny gaps bridged.
        spectra: Complex, segments x channels x whole Hz from 0 to below `TOP_HZ`.
        power: Segments x channels, from 4 Hz up, which leaves out blinks and drift.
        good: Segments x channels; what may be used.
        faults: For each kind of fault, which channels are left out for it.
    """

    signal: Signal
    spectra: Array
    power: Array
    good: Array
    faults: dict[str, Array]

    @property
    def quality(self) -> float:
        """The share of channel-seconds that are good, with less credit for bursts.

        A second with over four times its channel's median power counts in inverse proportion.
        """
        power = _power(self.spectra[..., 1:]).sum(axis=-1)
        calm = np.minimum(4 * np.median(power, axis=0) / power, 1)
        return float((calm * self.good).mean())


def screen(signal: Signal, level: float | None = None) -> Screened:
    """Find what is good in a window, or raise `UnusableError` if too little is.

    At least half of the channels must remain, and a third of all channel-seconds.

    Args:
        signal: One window.
        level: The `usual_level` of this system's recordings, to notice a wrong unit or gain.
    """
    if signal.rate < 2 * TOP_HZ:
        raise UnusableError(
            f"The EEG has {signal.rate:g} samples per second; record at {2 * TOP_HZ} or more."
        )
    if signal.data.shape[1] + 1 < LEAST_SECONDS * signal.rate:
        raise UnusableError(
            f"The EEG lasts {signal.duration:.2f} s; record at least {LEAST_SECONDS:g} s."
        )
    signal = _bridged(signal)
    spectra, broken, railed, tone = _measure(signal)
    power = _power(spectra[..., 4:]).sum(axis=-1)
    good = np.ones_like(broken)
    faults: dict[str, Array] = {}

    def leave_out(fault: str, bad: Array) -> None:
        had = good.any(axis=0)
        good[np.broadcast_to(bad, good.shape)] = False
        good[:, good.mean(axis=0) < 0.25] = False
        faults[fault] = had & ~good.any(axis=0)

    leave_out("flat or missing", broken)
    leave_out("only hum", tone)
    leave_out("railed", railed)
    if good.any():
        usual = _lower_median(np.median(power, axis=0)[good.any(axis=0)])
        if level and not 1 / _OUT_OF_SCALE < usual / level < _OUT_OF_SCALE:
            raise UnusableError(
                f"The EEG is {(usual / level) ** 0.5:.2g} times as large as the system's usual "
                "recordings; check the electrodes and the unit."
            )
        if good.any(axis=0).sum() > 2:
            leave_out("far too faint", power < _FAINT * usual)
        leave_out("far too large", power > _LOUD * max(usual, level or 0))
        alike = _likeness(spectra, good)
        leave_out("a copy of another", _copies(alike, good.any(axis=0)))
        leave_out("only noise", _noise(spectra, good, alike, min(signal.duration, 1)))
    if good.any(axis=0).mean() < 0.5 or good.mean() < 1 / 3:
        found = describe(faults, signal.channels) or "most of it is gaps or artefacts"
        raise UnusableError(f"Too little of the EEG is usable ({found}); check the electrodes.")
    return Screened(signal, spectra, power, good, faults)


def usual_level(window: Screened) -> float:
    """The typical power from 4 Hz up."""
    return float(np.median(window.power[window.good]))


def describe(faults: dict[str, Array], channels: list[str]) -> str:
    """Such as "railed: TP9; only noise: AF7, AF8"."""
    named = {fault: [channels[i] for i in np.flatnonzero(bad)] for fault, bad in faults.items()}
    return "; ".join(
        f"{fault}: {', '.join(names[:8])}{f' and {len(names) - 8} more' * (len(names) > 8)}"
        for fault, names in named.items()
        if names
    )


def _bridged(signal: Signal) -> Signal:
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


def _measure(signal: Signal) -> tuple[Array, Array, Array, Array]:
    """Spectra, and which segments are broken, railed or a pure tone; a few channels at a time."""
    count = max(1, _SAMPLES_AT_ONCE // signal.data.shape[1])
    starts = range(0, len(signal.data), count)
    parts = [_measure_rows(signal.data[i : i + count], signal.rate) for i in starts]
    spectra, broken, railed, tone = (
        np.ascontiguousarray(np.concatenate(kind).swapaxes(0, 1))
        for kind in zip(*parts, strict=True)
    )
    return spectra, broken, railed, tone


def _measure_rows(data: Array, rate: float) -> tuple[Array, Array, Array, Array]:
    lost = np.isnan(data)
    lowest, highest = np.fmin.reduce(data, 1)[:, None], np.fmax.reduce(data, 1)[:, None]
    railed = segments((data == lowest) | (data == highest), rate).mean(axis=-1) > _RAILED_SHARE

    run = round(_STUCK_SECONDS * rate)
    changes = np.cumsum(data != np.roll(data, 1, axis=1), axis=1, dtype=np.int32)
    stuck = np.zeros_like(lost)
    stuck[:, run // 2 : run // 2 - run] = changes[:, run:] == changes[:, :-run]
    broken = segments(lost | stuck, rate).any(axis=-1)

    # An amplifier's offset would use up the digits of single precision.
    centred = np.where(lost, 0, data - lowest).astype(np.float32)
    bins = segment_spectra(centred, rate)[1]
    power = _power(bins[..., 1:])
    # A tone's own skirt covers at most a dozen bins, so the next one shows what else there is.
    floor = np.partition(power[..., : TOP_HZ - 1], -14)[..., -14]
    return bins[..., :TOP_HZ].copy(), broken, railed, floor < _PURE_TONE * power.max(axis=-1)


def _likeness(spectra: Array, good: Array) -> Array:
    """|correlation| between channels once all frequencies count alike; 0 on the diagonal."""
    kept = spectra[..., 2:] * good[..., None]
    kept *= 1 / np.sqrt(_power(kept).sum(axis=1, keepdims=True))
    rows = unit_length(kept.swapaxes(0, 1).reshape(good.shape[1], -1).view(np.float32))
    alike: Array = np.abs(rows @ rows.T)
    np.fill_diagonal(alike, 0)
    return alike


def _copies(alike: Array, live: Array) -> Array:
    """Both of two equal channels, since there is no telling which is real; or all, if shorted."""
    among = alike[np.ix_(live, live)][~np.eye(live.sum(), dtype=bool)]
    copies: Array = live if live.sum() > 2 and among.min() > _ALL_ALIKE else alike.max(1) > _COPY
    return copies


def _noise(spectra: Array, good: Array, alike: Array, seconds: float) -> Array:
    """Channels with a white spectrum and no tie to the others; all, if together they are white.

    Muscle can make a real channel white, but then its neighbours pick it up too. In a short
    window from a sparse headset one channel cannot be told from noise, and stays.
    """
    live = good.any(axis=0)
    if not live.any():
        return live
    density = (_power(spectra) * good[..., None]).sum(axis=0) + _LEAST_POWER
    bands = np.add.reduceat(density, _COLOUR_EDGES, axis=1)[:, :-1] / np.diff(_COLOUR_EDGES)
    # The Hann taper leaves about one degree of freedom for each Hz in each second of segment.
    freedom = np.clip(good.sum(axis=0), 1, _MOST_FREEDOM) * seconds
    closest = alike.max(axis=1)
    lonely = closest < 4 / np.sqrt(freedom * (TOP_HZ - 2))
    long = freedom.max() >= _ENOUGH_FREEDOM
    pooled = np.exp(np.log(bands[live]).mean(axis=0))
    white = _is_white(bands, freedom)
    mostly = white[live].mean() > 0.5 and _is_white(pooled, min(freedom[live].sum(), _MOST_FREEDOM))
    if mostly and (long or lonely.all()):
        return live
    dense = np.median(closest[live]) > _NEIGHBOURS
    noise: Array = (long or dense) & lonely & white
    return noise


def _is_white(bands: Array, freedom: Array | float) -> Array:
    """Bartlett's test that the bands between `_COLOUR_EDGES` all have one density."""
    widths = np.diff(_COLOUR_EDGES)
    uneven = np.log((bands @ widths / widths.sum())[..., None] / bands) @ widths
    white: Array = uneven * freedom < chdtri(len(widths) - 1, _CHANCE)
    return white


def _power(bins: Array) -> Array:
    power: Array = np.abs(bins) ** 2 + _LEAST_POWER
    return power


def _lower_median(values: Array) -> float:
    return float(np.quantile(values, 0.5, method="lower"))
