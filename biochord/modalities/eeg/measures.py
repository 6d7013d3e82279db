"""The published systems' extractors, from `Signal` to one row, for `EEG(features=...)`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.linalg import subspace_angles
from scipy.signal import hilbert
from scipy.stats import entropy

from biochord.arrays import Array
from biochord.component import Component, Count
from biochord.errors import InputError
from biochord.features.autoregression import burg, vieira_morf
from biochord.features.connectivity import mean_products, pairs, phasors, pli, plv
from biochord.features.filters import Band, check_band
from biochord.features.spectra import band_power, log_power, welch
from biochord.signals import Signal

DELTA, THETA, ALPHA, BETA, GAMMA = (1, 4), (4, 8), (8, 13), (13, 30), (30, 45)
HIGH_BETA = (20, 30)


class RowExtractor(Component, ABC):
    """Called on a `Signal`, it returns what `measure` finds as float32, (1, features)."""

    @abstractmethod
    def measure(self, data: Array, rate: float) -> Array:
        """Features of any shape, from channels x samples."""

    def __call__(self, signal: Signal) -> Array:
        self.check_ranges()
        return self.measure(signal.data, signal.rate).astype(np.float32).reshape(1, -1)


class AR(RowExtractor):
    """Each channel's autoregressive coefficients by Burg's method: channels x order."""

    def __init__(self, order: Count = 6) -> None:
        self.order = order

    def measure(self, data: Array, rate: float) -> Array:
        return burg(_centred(data), self.order)[0]


class MVAR(RowExtractor):
    """The order x channels x channels coefficients of one model of all channels, by Vieira-Morf.

    Args:
        order: How many samples back the model looks.
        centre: Remove each channel's mean. Turn it off to keep a baseline correction.
    """

    def __init__(self, order: Count = 6, *, centre: bool = True) -> None:
        self.order = order
        self.centre = centre

    def measure(self, data: Array, rate: float) -> Array:
        return vieira_morf(_centred(data) if self.centre else data, self.order)[0]


class BurgSpectrum(RowExtractor):
    """Each channel's log autoregressive spectrum at every Hz of a band; otherwise as `MVAR`.

    That is the one-sided density 2 var(e) / (rate |1 - sum a_k exp(-2 pi i k f / rate)|²).
    """

    def __init__(self, order: Count = 6, band: Band = (1, 45), *, centre: bool = True) -> None:
        self.order = order
        self.band = band
        self.centre = centre

    def measure(self, data: Array, rate: float) -> Array:
        low, high = check_band(self.band, rate)
        frequencies = np.arange(low, min(high, rate / 2) + 0.5)
        coefficients, variance = burg(_centred(data) if self.centre else data, self.order)
        delays = np.exp(-2j * np.pi * np.outer(np.arange(1, self.order + 1), frequencies) / rate)
        return log_power(2 * variance[..., None] / rate / np.abs(1 - coefficients @ delays) ** 2)


class BandPower(RowExtractor):
    """Each channel's log power in each band: channels x bands."""

    def __init__(self, bands: Sequence[Band] = (DELTA, THETA, ALPHA, BETA, GAMMA)) -> None:
        self.bands = bands

    def measure(self, data: Array, rate: float) -> Array:
        return log_power(band_power(data, rate, self.bands))


class AlphaFrequency(RowExtractor):
    """Each channel's individual alpha frequency in Hz: sum(f P(f)) / sum(P(f)) in the band.

    Unlike the highest bin, it moves smoothly when there are two peaks or none (Klimesch 1999).
    """

    def __init__(self, band: Band = (7, 13)) -> None:
        self.band = band

    def measure(self, data: Array, rate: float) -> Array:
        low, high = check_band(self.band, rate)
        frequencies, density = welch(data, rate, seconds=2)
        inside = (frequencies >= low) & (frequencies <= high)
        power = density[..., inside]
        with np.errstate(invalid="ignore"):
            return np.asarray(power @ frequencies[inside] / power.sum(-1))


class WaveletPackets(RowExtractor):
    """Each channel's log power in the 2^level wavelet packets, for any wavelet of PyWavelets.

    Packet k covers about k to k + 1 times rate / 2^(level + 1) Hz.
    """

    def __init__(self, wavelet: str = "db4", level: Count = 4) -> None:
        self.wavelet = wavelet
        self.level = level

    def measure(self, data: Array, rate: float) -> Array:
        import pywt

        wavelet, level, length = self.wavelet, self.level, data.shape[-1]
        if wavelet not in pywt.wavelist(kind="discrete"):
            raise InputError(f"wavelet must be a discrete one, such as db4; got {wavelet!r}.")
        if 2**level > length:
            raise InputError(f"level must be from 1 to log2({length} samples), got {level!r}.")
        tree = pywt.WaveletPacket(_centred(data), wavelet, "periodization", maxlevel=level, axis=-1)
        energies = [np.vecdot(node.data, node.data) for node in tree.get_level(level, "freq")]
        return log_power(np.stack(energies, axis=-1) / length)


class Entropy(RowExtractor):
    """How irregular each channel is.

    Args:
        kind: "spectral" (of the Welch spectrum) or "permutation" (of the order of three samples),
            both from 0 to 1, or "sample" (m = 2, r = 0.2 SD). The last two are NeuroKit's.
    """

    def __init__(self, kind: Literal["spectral", "permutation", "sample"] = "spectral") -> None:
        self.kind = kind

    def measure(self, data: Array, rate: float) -> Array:
        if self.kind == "spectral":
            density = welch(data, rate)[1]
            return np.asarray(entropy(density, axis=-1, base=density.shape[-1]))
        import neurokit2

        methods = {"permutation": neurokit2.entropy_permutation, "sample": neurokit2.entropy_sample}
        return np.array([methods[self.kind](channel)[0] for channel in data])


class PLI(RowExtractor):
    """The phase lag index of each pair of channels in each band."""

    def __init__(self, bands: Sequence[Band] = (HIGH_BETA, GAMMA)) -> None:
        self.bands = bands

    def measure(self, data: Array, rate: float) -> Array:
        return np.array([pairs(pli(data, rate, band)) for band in self.bands])


class PhaseCoupling(RowExtractor):
    """The "plv" or "pli" of each pair of channels that are already filtered, by Hilbert transform.

    This is the textbook way. `PLV` and `PLI` cut their bands out of the spectrum, which is faster.
    """

    def __init__(self, method: Literal["plv", "pli"] = "plv") -> None:
        self.method = method

    def measure(self, data: Array, rate: float) -> Array:
        if len(data) < 2:
            raise InputError(f"PhaseCoupling needs two or more channels, got {len(data)}.")
        waves = phasors(hilbert(data.astype(np.float32)))
        if self.method == "plv":
            return pairs(np.abs(mean_products(waves)))
        cos, sin = waves.real.copy(), waves.imag.copy()
        lags = (sin[j] * cos[j + 1 :] - cos[j] * sin[j + 1 :] for j in range(len(data) - 1))
        return np.concatenate([np.abs(np.sign(lag).mean(axis=1)) for lag in lags])


class NodeDegree(RowExtractor):
    """Each channel's weighted degree in each band: the sum of its PLV with the other channels."""

    def __init__(self, bands: Sequence[Band] = (THETA, ALPHA, BETA, GAMMA)) -> None:
        self.bands = bands

    def measure(self, data: Array, rate: float) -> Array:
        links = 1 - np.eye(len(data))
        return np.array([(plv(data, rate, band) * links).sum(axis=1) for band in self.bands])


class Covariance(RowExtractor):
    """The channels' covariance matrix over its trace, for `biochord.matching.CSP`."""

    def measure(self, data: Array, rate: float) -> Array:
        centred = _centred(data)
        products: Array = centred @ centred.T / np.vdot(centred, centred)
        return products


class SteadyState(RowExtractor):
    """The canonical correlation of the channels with each stimulus frequency and its harmonics.

    That is the highest correlation of any mix of the channels with any sum of those sines and
    cosines: the CCA detector of steady-state responses (Lin et al. 2006).
    """

    def __init__(self, frequencies: Sequence[float], harmonics: Count = 2) -> None:
        self.frequencies = frequencies
        self.harmonics = harmonics

    def measure(self, data: Array, rate: float) -> Array:
        return np.array([self._correlation(data, rate, hertz) for hertz in self.frequencies])

    def _correlation(self, data: Array, rate: float, hertz: float) -> float:
        if not 0 < hertz < rate / 2:
            raise InputError(f"A stimulus must lie between 0 and {rate / 2:g} Hz, got {hertz:g}.")
        multiples = hertz * np.arange(1, self.harmonics + 1)
        times = np.arange(data.shape[1]) / rate
        phases = 2 * np.pi * np.outer(times, multiples[multiples < rate / 2])
        waves = np.hstack([np.sin(phases), np.cos(phases)])
        return float(np.cos(subspace_angles(_centred(data).T, waves - waves.mean(axis=0)).min()))


class Waveform(RowExtractor):
    """The signal itself: all channels at the first instant, then at the second, and so on.

    Args:
        slices: Give the means of this many equal stretches instead of every sample.
    """

    def __init__(self, slices: Count | None = None) -> None:
        self.slices = slices

    def measure(self, data: Array, rate: float) -> Array:
        if self.slices is None:
            return data.T
        if self.slices > data.shape[1]:
            raise InputError(f"slices must be from 1 to {data.shape[1]}, got {self.slices!r}.")
        return np.array([part.mean(axis=1) for part in np.array_split(data, self.slices, axis=1)])


def _centred(data: Array) -> Array:
    centred: Array = data - data.mean(axis=-1, keepdims=True)
    return centred
