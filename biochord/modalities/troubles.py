"""What happens to recordings in everyday use: declared troubles, and random degradations.

A declared trouble teaches a matcher to look past that one trouble. A degradation is drawn anew for
every copy, so that it looks past the whole family. Amplitude modulation, quantisation, dropouts and
dispersion are left out on purpose, to measure how the system does on what it never learned.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import fft

from biochord.arrays import Array, mean_of
from biochord.signals import Signal
from biochord.units import conversion_factor, quantity

Change: TypeAlias = Callable[[Any, np.random.Generator], Any]
"""From a recording and a source of chance to a new, troubled recording."""

SignalChange: TypeAlias = Callable[[Signal, np.random.Generator], Signal]
Size: TypeAlias = Callable[[Signal], "Array | float"]

Family = Callable[..., Signal]
"""From `(signal, rng, highest)` to a degraded copy. The features see nothing above `highest` Hz."""


@dataclass(frozen=True)
class Trouble:
    """One thing that can happen to many people's recordings alike.

    Attributes:
        name: For tables and plots.
        apply: Gives a troubled copy, and leaves the recording as it is.
        kind: The owner should get in despite "ordinary" trouble, so `fit` learns from it. Under a
            "fault", strangers stay out and the sample may be unusable. "junk" holds no person.

    Examples:
        >>> louder = Trouble("twice the gain", gain(2))
        >>> louder.apply(Signal([1.0, 2.0], rate=1), np.random.default_rng(0)).data
        array([[2., 4.]])
    """

    name: str
    apply: Change
    kind: Literal["ordinary", "fault", "junk"] = "ordinary"


def signal_troubles() -> list[Trouble]:
    """What any sampled signal may meet, in sizes relative to its own spread and rate."""
    return [
        Trouble("white noise at 10%", noise(share(0.1))),
        Trouble("1/f noise at 30%", noise(share(0.3), slope=1)),
        Trouble("low-pass at half the band", lambda s, rng: low_pass(s.rate / 4)(s, rng)),
        Trouble("high-pass", lambda s, rng: high_pass(s.rate / 100)(s, rng)),
        Trouble("gain of 1.5", gain(1.5)),
        Trouble("white noise at 50%", noise(share(0.5)), "fault"),
        Trouble("clipped", clipped(0.3), "fault"),
        Trouble("hum", lambda s, rng: hum(s.rate / 7.3, share(0.5))(s, rng), "fault"),
        Trouble("1/f noise alone", alone(noise(share(1), slope=1)), "junk"),
    ]


def share(factor: float) -> Size:
    """A size as a multiple of each channel's standard deviation."""
    return lambda signal: factor * centred(signal.data).std(axis=1, keepdims=True)


def volts(size: float, unit: str, otherwise: float) -> Size:
    """A size in a unit of voltage; for a signal without one, that `share` of its spread."""

    def of(signal: Signal) -> "Array | float":
        if quantity(signal.unit) != "voltage":
            return float(np.median(share(otherwise)(signal)))
        return size * conversion_factor(unit, str(signal.unit))

    return of


def gain(factor: float | Sequence[float]) -> SignalChange:
    """Multiplies the channels, by the factors in turn if there are several."""
    return lambda s, rng: s.replace(data=s.data * np.resize(factor, (len(s.data), 1)))


def filtered(response: Callable[[Array], Array]) -> SignalChange:
    """Multiplies the spectrum by a function of the frequency in Hz. Gaps and offsets stay."""

    def apply(signal: Signal, rng: np.random.Generator) -> Signal:
        waves, count = centred(signal.data), signal.data.shape[1]
        length = fft.next_fast_len(count + count // 8, real=True)
        spectrum = fft.rfft(np.pad(waves, [(0, 0), (0, length - count)], "symmetric"))
        shaped = fft.irfft(spectrum * response(fft.rfftfreq(length, 1 / signal.rate)), length)
        return signal.replace(data=signal.data - waves + shaped[:, :count])

    return apply


def low_pass(hertz: float, order: int = 4) -> SignalChange:
    """A Butterworth filter, run forwards and backwards."""

    def apply(signal: Signal, rng: np.random.Generator) -> Signal:
        def warped(f: "Array | float") -> Any:
            return np.tan(np.pi * np.minimum(f / signal.rate, 0.4999))

        return filtered(lambda f: 1 / (1 + (warped(f) / warped(hertz)) ** (2 * order)))(signal, rng)

    return apply


def high_pass(hertz: float) -> SignalChange:
    """A first-order filter with its phase shift, as in an amplifier."""
    return filtered(lambda f: 1j * f / (hertz + 1j * f))


def noise(size: Size, *, slope: float = 0.0, common: bool = False) -> SignalChange:
    """Adds noise whose power falls as 1 / f^slope; with `common`, the same to every channel."""

    def apply(signal: Signal, rng: np.random.Generator) -> Signal:
        channels, count = signal.data.shape
        waves = rng.standard_normal((1 if common else channels, count))
        if slope:
            # Flat below 0.5 Hz, so that the size does not depend on the recording's length.
            shape = np.maximum(fft.rfftfreq(count, 1 / signal.rate), 0.5) ** (-slope / 2)
            waves = fft.irfft(fft.rfft(waves) * shape, count)
        return signal.replace(data=signal.data + size(signal) * waves / waves.std())

    return apply


def hum(hertz: float, size: Size) -> SignalChange:
    """Adds a tone of this amplitude."""

    def apply(signal: Signal, rng: np.random.Generator) -> Signal:
        tone = np.sin(2 * np.pi * (hertz * times(signal) + rng.random()))
        return signal.replace(data=signal.data + size(signal) * tone)

    return apply


def clipped(level: float) -> SignalChange:
    """Cuts each channel off at this share of its usual peaks."""

    def apply(signal: Signal, rng: np.random.Generator) -> Signal:
        waves = centred(signal.data)
        limit = level * np.quantile(np.abs(waves), 0.999, axis=1, keepdims=True)
        return signal.replace(data=signal.data - waves + np.clip(waves, -limit, limit))

    return apply


def alone(addition: Change) -> SignalChange:
    """What another change adds, without the person."""
    return lambda s, rng: s.replace(data=np.nan_to_num(addition(s, rng).data - s.data))


def together(*changes: Change) -> Change:
    """One change after another."""

    def apply(recording: Any, rng: np.random.Generator) -> Any:
        for change in changes:
            recording = change(recording, rng)
        return recording

    return apply


def centred(data: Array) -> Array:
    """Channels x samples less each channel's mean, with 0 in the gaps."""
    known = np.isfinite(data)
    if not known.all():
        means = data.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
        data = np.where(known, data, means[:, None])
    waves: Array = data - mean_of(data, 1)[:, None]
    return waves


def times(signal: Signal) -> Array:
    """Each sample's seconds from the first."""
    return np.arange(signal.data.shape[1]) / signal.rate


def families(signal: Signal, end: int) -> dict[str, Family]:
    """Those to draw from for a person's first (`end` 0) or last (-1) window, by name.

    Each channel can go wrong by itself, so those families need more draws, and get both ends.
    """
    drawn = [_echoes, _saturation] if end else [_filter, _noise_or_tone, _rate_error]
    if len(signal.data) > 1:
        drawn += [_channel_gains, _channel_delays, *([_channel_crosstalk] if end else [])]
    return {family.__name__.strip("_"): family for family in drawn}


def _filter(signal: Signal, rng: Generator, highest: float) -> Signal:
    """A resonance, a notch or a shelf of up to 12 dB, with or without its phase shift."""
    hertz, gain = _between(rng, highest / 16, highest), _between(rng, 1 / 4, 4)
    sharpness, zero_phase = _between(rng, 0.5, 8), rng.random() < 0.5

    def response(frequencies: Array) -> Array:
        s = 1j * frequencies / hertz
        peak = (s * s + gain * s / sharpness + 1) / (s * s + s / sharpness + 1)
        chosen: Array = peak if sharpness > 1 else (1 + gain * s) / (1 + s) / gain**0.5
        return np.abs(chosen) if zero_phase else chosen

    return filtered(response)(signal, rng)


def _noise_or_tone(signal: Signal, rng: Generator, highest: float) -> Signal:
    """Either, at 5 to 30% of the signal's spread."""
    size = share(_between(rng, 0.05, 0.3))
    tone = hum(_between(rng, highest / 16, highest), size)
    hiss = noise(size, slope=rng.uniform(0, 2), common=rng.random() < 0.5)
    return (tone if rng.random() < 0.5 else hiss)(signal, rng)


def _echoes(signal: Signal, rng: Generator, highest: float) -> Signal:
    """Three of up to half the strength, within 0.2 s or 300 of the shortest periods."""
    longest = max(min(300 / highest, 0.2), 2 / highest)
    delays = [_between(rng, 1 / highest, longest) for _ in range(3)]
    sizes = rng.uniform(-0.5, 0.5, 3)
    room = filtered(lambda f: 1 + sizes @ np.exp(-2j * np.pi * np.outer(delays, f)))
    return room(signal, rng)


def _saturation(signal: Signal, rng: Generator, highest: float) -> Signal:
    """An amplifier that flattens peaks beyond 2 to 8 deviations, more on one side."""
    waves, bias = centred(signal.data), rng.uniform(-0.5, 0.5)
    limit = _between(rng, 2, 8) * _spreads(waves)
    return _with_waves(signal, limit * (np.tanh(waves / limit + bias) - np.tanh(bias)))


def _rate_error(signal: Signal, rng: Generator, highest: float) -> Signal:
    """A clock that is up to 5% off. More would make another person of a voice or a heartbeat."""
    from scipy.interpolate import CubicSpline

    places = np.arange(count := signal.data.shape[1])
    # Read backwards past the end, so that the window keeps its length.
    read = count - 1 - np.abs(count - 1 - places * rng.uniform(0.95, 1.05))
    return _with_waves(signal, CubicSpline(places, centred(signal.data), axis=1)(read))


def _channel_gains(signal: Signal, rng: Generator, highest: float) -> Signal:
    """Most channels a few decibels off, and some far more."""
    gains = np.exp(rng.laplace(0, 0.4, (len(signal.data), 1)))
    return _with_waves(signal, centred(signal.data) * gains)


def _channel_delays(signal: Signal, rng: Generator, highest: float) -> Signal:
    """Channels that are out of step by about a quarter of the shortest period."""
    delays = rng.laplace(0, 0.25 / highest, (len(signal.data), 1))
    return filtered(lambda f: np.exp(-2j * np.pi * delays * f))(signal, rng)


def _channel_crosstalk(signal: Signal, rng: Generator, highest: float) -> Signal:
    """Every channel takes in 30% of a random mix of the others."""
    waves, count = centred(signal.data), len(signal.data)
    mixing = np.eye(count) + rng.normal(0, 0.3 / count**0.5, (count, count))
    spreads = _spreads(waves)
    return _with_waves(signal, spreads * (mixing @ (waves / spreads)))


def _between(rng: Generator, low: float, high: float) -> float:
    """Drawn evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _spreads(waves: Array) -> Array:
    spreads: Array = waves.std(axis=1, keepdims=True) + np.finfo(float).tiny
    return spreads


def _with_waves(signal: Signal, waves: Array) -> Signal:
    """The signal's offsets and gaps, with other waves."""
    return signal.replace(data=signal.data - centred(signal.data) + waves)
