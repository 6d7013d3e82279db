"""Random degradations of a signal, from which a matcher learns what is no part of a person.

A declared trouble teaches a matcher to look past that one trouble. These are drawn anew for every
copy, so that it looks past their whole family. Amplitude modulation, quantisation, dropouts and
dispersion are left out on purpose, to measure how the system does on what it never learned.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from biochord.arrays import Array
from biochord.modalities.troubles import centred, filtered, hum, noise, share
from biochord.signals import Signal

Family = Callable[..., Signal]
"""From `(signal, rng, highest)` to a degraded copy. The features see nothing above `highest` Hz."""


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
