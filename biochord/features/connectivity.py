"""Phase coupling between channels, from band-limited analytic signals.

`data` is (..., channels, samples) with no gaps, `rate` is in samples per second, and `band` in Hz.
"""

import numpy as np
from scipy import fft

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.features.filters import Band, check_band

# Phases change faster than the band-limited signal that they come from.
_OVERSAMPLING = 2


def analytic(data: Array, rate: float, band: Band) -> Array:
    """The analytic signal in a band, shifted down to 0 Hz and sampled at about twice its width.

    The shift is the same for all channels, so amplitudes and phase differences are those of
    a band-pass filter followed by the Hilbert transform, at a fraction of the cost.

    Returns:
        (..., channels, fewer samples), complex64.
    """
    length = data.shape[-1]
    low, high = check_band(band, rate)
    first, last = np.searchsorted(fft.rfftfreq(length, 1 / rate), (low, high))
    if first == last:
        raise InputError(f"{length / rate:g} s is too short to resolve {low:g} to {high:g} Hz.")
    # The FFT takes a window as periodic, so a step between its ends would leak into every band.
    level = np.subtract(data, data[..., :1], out=np.empty(data.shape, np.float32))
    level -= level[..., -1:] * np.linspace(0, 1, length, dtype=np.float32)
    bins = fft.rfft(level)[..., first:last]
    count = fft.next_fast_len(int(_OVERSAMPLING * (last - first)))
    shifted: Array = fft.ifft(bins * np.float32(2 / length), count, norm="forward")
    return shifted


def plv(data: Array, rate: float, band: Band) -> Array:
    """Phase-locking value |mean exp(i (phase_j - phase_k))| (Lachaux et al. 1999).

    Returns:
        (..., channels, channels), from 0 to 1. A flat channel locks to nothing.

    Examples:
        >>> phase = 2 * np.pi * np.arange(2000) / 200
        >>> waves = np.sin([10 * phase, 10 * phase + 1, 11 * phase])
        >>> plv(waves, 200, (8, 13))[0].round(2)
        array([1., 1., 0.], dtype=float32)
    """
    locking: Array = np.abs(mean_products(phasors(analytic(data, rate, band))))
    return np.minimum(locking, 1, out=locking)


def pli(data: Array, rate: float, band: Band) -> Array:
    """Phase lag index |mean sign sin(phase_j - phase_k)| (Stam, Nolte and Daffertshofer 2007).

    It ignores coupling without a lag, which one source seen by two electrodes gives.
    The result is as for `plv`.
    """
    waves = analytic(data, rate, band)
    real, imaginary = np.ascontiguousarray(waves.real), np.ascontiguousarray(waves.imag)
    rows = [
        np.sign(imaginary[..., [j], :] * real - real[..., [j], :] * imaginary).mean(axis=-1)
        for j in range(waves.shape[-2])
    ]
    index: Array = np.abs(np.stack(rows, axis=-2))
    return index


def phasors(waves: Array) -> Array:
    """Complex values scaled to modulus 1. Zeros stay zero."""
    return waves * (1 / np.maximum(np.abs(waves), np.finfo(np.float32).tiny))


def mean_products(waves: Array) -> Array:
    """mean(z_j conj(z_k)) over time: (..., channels, samples) to (..., channels, channels)."""
    products: Array = waves @ waves.conj().mT / np.float32(waves.shape[-1])
    return products


def pairs(matrices: Array) -> Array:
    """The entries above the diagonal: (..., n, n) to (..., n (n - 1) / 2)."""
    rows, columns = np.triu_indices(matrices.shape[-1], 1)
    return matrices[..., rows, columns]
