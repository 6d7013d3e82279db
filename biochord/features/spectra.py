"""Power spectra and band power along the last axis of an array."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from biochord.arrays import Array, mean_of
from biochord.errors import InputError
from biochord.features.filters import Band, check_band

_LEAST_POWER = 1e-30


def segments(data: Array, rate: float, *, seconds: float = 1.0) -> Array:
    """A view of half-overlapping segments, (..., segments, samples). Short data is one segment."""
    length = min(round(seconds * rate), data.shape[-1])
    if length < 2:
        raise InputError(f"A spectrum needs at least 2 samples in a segment, got {length}.")
    return sliding_window_view(data, length, axis=-1)[..., :: length - length // 2, :]


def segment_spectra(data: Array, rate: float, *, seconds: float = 1.0) -> tuple[Array, Array]:
    """Fourier coefficients of the Hann-tapered `segments`, each without its mean.

    Data shorter than one segment is padded, so the frequencies depend on `seconds` alone.

    Returns:
        Frequencies in Hz, and complex (..., segments, frequencies), scaled so that the squared
        modulus is the one-sided power density in unit² / Hz, whatever the rate.
    """
    size, pieces = round(seconds * rate), segments(data, rate, seconds=seconds)
    taper = np.hanning(pieces.shape[-1] + 1)[:-1].astype(np.result_type(data, np.float32))
    taper /= np.sqrt(rate * (taper**2).sum())
    bins = fft.rfft((pieces - mean_of(pieces, -1)[..., None]) * taper, size)
    bins[..., 1 : (size + 1) // 2] *= 2**0.5
    return fft.rfftfreq(size, 1 / rate), bins


def periodograms(data: Array, rate: float, *, seconds: float = 1.0) -> tuple[Array, Array]:
    """Frequencies, and the power density of the `segment_spectra` in unit² / Hz."""
    frequencies, bins = segment_spectra(data, rate, seconds=seconds)
    return frequencies, bins.real**2 + bins.imag**2


def welch(data: Array, rate: float, *, seconds: float = 1.0) -> tuple[Array, Array]:
    """Frequencies, and the mean of the `periodograms` as (..., frequencies) (Welch 1967)."""
    frequencies, density = periodograms(data, rate, seconds=seconds)
    return frequencies, density.mean(axis=-2)


def log_spectrum(data: Array, rate: float, band: Band, *, seconds: float = 1.0) -> Array:
    """Natural log of the Welch density at every 1 / `seconds` Hz in a band, both edges included.

    Examples:
        >>> alpha = np.sin(2 * np.pi * 10 * np.arange(1280) / 128)
        >>> int(log_spectrum(alpha, 128, (0, 45)).argmax())
        10
    """
    low, high = check_band(band, rate)
    frequencies, density = welch(data, rate, seconds=seconds)
    return log_power(density[..., (frequencies >= low) & (frequencies <= high)])


def band_power(data: Array, rate: float, bands: Iterable[Band], *, seconds: float = 1.0) -> Array:
    """Power in unit² from each band's lower edge up to its upper one, as (..., bands).

    Examples:
        >>> alpha = 2 * np.sin(2 * np.pi * 10 * np.arange(1280) / 128)
        >>> band_power(alpha, 128, [(4, 8), (8, 13)]).round(3)
        array([0., 2.])
    """
    frequencies, density = welch(data, rate, seconds=seconds)
    edges = np.searchsorted(frequencies, [check_band(band, rate) for band in bands])
    sums: Array = np.stack(
        [density[..., first:last].sum(axis=-1) for first, last in edges], axis=-1
    )
    return sums * float(frequencies[1])


def log_power(power: Array) -> Array:
    """Natural log that stays finite where there is no power."""
    return np.log(np.maximum(power, _LEAST_POWER))
