"""Troubles: what happens to recordings in everyday use, and the ones that any signal can have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import fft

from biochord.arrays import Array, mean_of
from biochord.signals import Signal
from biochord.units import conversion_factor, quantity

Change: TypeAlias = Callable[[Any, np.random.Generator], Any]
"""From a recording and a source of chance to a new, troubled recording."""

SignalChange: TypeAlias = Callable[[Signal, np.random.Generator], Signal]
Size: TypeAlias = Callable[[Signal], "Array | float"]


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
