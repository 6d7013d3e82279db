"""Zero-phase filters along the last axis of an array."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np
import scipy

from biochord.arrays import Array
from biochord.errors import InputError

Band: TypeAlias = tuple[float, float]
"""The lower and upper edge of a frequency band, in Hz."""


def bandpass(data: Array, rate: float, band: Band, *, order: int = 4) -> Array:
    """Butterworth filter, run forwards and backwards so that no wave moves in time.

    Args:
        data: Any shape, with time last and no gaps.
        rate: Samples per second.
        band: The edges in Hz. A lower edge of 0 gives a low-pass, and an upper edge at or
            above half the rate a high-pass.
        order: Of one pass.

    Examples:
        >>> time = np.arange(2000) / 200
        >>> wanted = np.sin(2 * np.pi * 10 * time)
        >>> filtered = bandpass(wanted + 100 + np.sin(2 * np.pi * 80 * time), 200, (1, 40))
        >>> bool(np.abs(filtered - wanted)[500:-500].max() < 0.01)
        True
    """
    low, high = check_band(band, rate)
    if low == 0 and high >= rate / 2:
        return data
    return _both_ways(data, _butterworth(rate, low, high, order))


def notch(data: Array, rate: float, frequency: float, *, quality: float = 30.0) -> Array:
    """Remove one frequency, such as mains hum, over a width of `frequency / quality` Hz.

    A frequency at or above half the rate cannot be in the data, which is then returned as it is.
    """
    if frequency >= rate / 2:
        return data
    polynomials = scipy.signal.iirnotch(frequency, quality, fs=rate)
    return _both_ways(data, scipy.signal.tf2sos(*polynomials))


def check_band(band: Band, rate: float) -> Band:
    """The band's edges, if they are in order and some of it lies below half the rate."""
    low, high = band
    if not 0 <= low < min(high, rate / 2):
        raise InputError(
            f"A band needs 0 <= low < high, with low under half the rate ({rate / 2:g} Hz); "
            f"got {low:g} to {high:g} Hz."
        )
    return low, high


@lru_cache(maxsize=128)
def _butterworth(rate: float, low: float, high: float, order: int) -> Array:
    kind = "lowpass" if low == 0 else "highpass" if high >= rate / 2 else "bandpass"
    edges = {"lowpass": high, "highpass": low, "bandpass": (low, high)}[kind]
    return np.asarray(scipy.signal.butter(order, edges, kind, fs=rate, output="sos"))


def _both_ways(data: Array, sections: Array) -> Array:
    pad = min(3 * (2 * len(sections) + 1), data.shape[-1] - 1)
    return np.asarray(scipy.signal.sosfiltfilt(sections, np.asarray(data, float), padlen=pad))
