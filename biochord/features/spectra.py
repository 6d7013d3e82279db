"""How power is spread over frequencies, along the last axis of an array."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.features.filters import Band, check_band

_LEAST_POWER = 1e-30


def segments(data: Array, rate: float, *, seconds: float = 1.0) -> Array:
    """A view of half-overlapping segments, (..., segments, samples). Short data is one segment."""
    length = min(round(seconds * rate), data.shape[-1])
    if length < 2:
        raise InputError(f"A spectrum needs at least 2 samples in a segment, got {length}.")
    view: Array = sliding_window_view(data, length, axis=-1)[..., :: length - length // 2, :]
    return view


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
    bins = fft.rfft((pieces - pieces.mean(axis=-1, keepdims=True)) * taper, size)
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
    logarithm: Array = np.log(np.maximum(power, _LEAST_POWER))
    return logarithm


def alpha_frequency(data: Array, rate: float, band: Band = (7, 13)) -> Array:
    """The individual alpha frequency, as the centre of gravity sum(f P(f)) / sum(P(f)) in a band.

    Unlike the highest bin, it moves smoothly when there are two peaks or none (Klimesch 1999).

    Returns:
        Hz, as (...) for data of (..., samples). NaN for a flat channel.

    Examples:
        >>> wave = np.sin(2 * np.pi * 10.3 * np.arange(1280) / 128)
        >>> float(alpha_frequency(wave, 128).round(1))
        10.3
    """
    low, high = check_band(band, rate)
    frequencies, density = welch(data, rate, seconds=2)
    inside = (frequencies >= low) & (frequencies <= high)
    with np.errstate(invalid="ignore"):
        centre: Array = density[..., inside] @ frequencies[inside] / density[..., inside].sum(-1)
    return centre


def packet_energies(data: Array, wavelet: str = "db4", level: int = 4) -> Array:
    """The mean power in each wavelet packet of one level, lowest frequencies first.

    Packet k covers about k to k + 1 times rate / 2^(level + 1) Hz. For an orthogonal wavelet the
    powers add up to the signal's.

    Returns:
        (..., 2^level) for data of (..., samples).

    Examples:
        >>> wave = np.sin(2 * np.pi * 10 * np.arange(1280) / 128)
        >>> int(packet_energies(wave).argmax())  # 8 to 12 Hz
        2
    """
    import pywt

    if wavelet not in pywt.wavelist(kind="discrete"):
        raise InputError(f"wavelet must be a discrete one of PyWavelets (db4...), got {wavelet!r}.")
    if not 2 <= 2**level <= data.shape[-1]:
        raise InputError(f"level must be from 1 to log2({data.shape[-1]} samples), got {level!r}.")
    tree = pywt.WaveletPacket(data, wavelet, "periodization", maxlevel=level, axis=-1)
    energies = [np.vecdot(node.data, node.data) for node in tree.get_level(level, "freq")]
    powers: Array = np.stack(energies, axis=-1) / data.shape[-1]
    return powers


def canonical_correlation(data: Array, rate: float, frequency: float, harmonics: int = 2) -> float:
    """The largest correlation between any mix of the channels and any wave at a frequency.

    The waves are sums of sines and cosines at the frequency and its harmonics below half the rate.
    This is the CCA detector of steady-state responses (Lin et al. 2006).

    Args:
        data: Channels x samples, with no gaps.
        rate: Samples per second.
        frequency: Of the stimulus, in Hz.
        harmonics: How many multiples to use, counting the frequency itself.

    Examples:
        >>> noise = np.random.default_rng(0).normal(size=512)
        >>> data = np.array([noise + np.sin(2 * np.pi * 15 * np.arange(512) / 128), noise])
        >>> round(canonical_correlation(data, 128, 15), 3)
        1.0
    """
    from scipy.linalg import subspace_angles

    multiples = frequency * np.arange(1, harmonics + 1)
    multiples = multiples[(multiples > 0) & (multiples < rate / 2)]
    if not len(multiples):
        raise InputError(
            f"A steady-state response needs a harmonic between 0 and {rate / 2:g} Hz; "
            f"got {harmonics} of {frequency:g} Hz."
        )
    phases = 2 * np.pi * np.outer(np.arange(data.shape[1]) / rate, multiples)
    waves = np.hstack([np.sin(phases), np.cos(phases)])
    angles = subspace_angles(data.T - data.mean(axis=1), waves - waves.mean(axis=0))
    return float(np.cos(angles.min()))
