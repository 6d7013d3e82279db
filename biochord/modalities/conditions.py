"""Measures of how a recording was made, rather than of who is in it.

Each is in steps that are too small to matter, such as one decibel, so that a background whose
recordings happen to be alike does not make a trifle look strange.
"""

import math
from functools import lru_cache
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from biochord.arrays import Array, mean_of
from biochord.modalities.troubles import centred
from biochord.signals import Keystrokes, Signal

_BINS = 64
_HALF_OCTAVES = np.array([2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 55, _BINS])
_BAND_WIDTHS = np.diff(_HALF_OCTAVES)
_OCTAVES = np.array([4, 8, 16, 32])
_MOST_CHANNELS, _MOST_FRAMES = 32, 256
_LEAST_BINS = 20
_DECIBEL = np.log(10) / 10
# Power this far below the mean is rounding noise in one file format or another.
_FLOOR = 1e-6


def measure_conditions(recording: object, highest: float) -> Array:
    """A float32 vector, equally long for all recordings of a kind; empty for an unknown kind.

    Args:
        recording: A `Signal` in the channels and unit that its modality reads, or `Keystrokes`.
        highest: The Hz up to which a signal's spectrum counts.
    """
    if isinstance(recording, Signal):
        return np.array(_of_signal(recording, highest), np.float32)
    return np.array(_of_typing(recording) if isinstance(recording, Keystrokes) else [], np.float32)


def _of_signal(signal: Signal, highest: float) -> list[float]:
    waves = centred(signal.data[:: -(len(signal.data) // -_MOST_CHANNELS)])
    sizes = np.sqrt(np.vecdot(waves, waves) / waves.shape[1])
    if not (sizes > 0).all():
        waves, sizes = waves[sizes > 0], sizes[sizes > 0]
    waves = (waves / sizes[:, None]).astype(np.float32)
    if not len(waves) or waves.shape[1] < 4:
        return []
    power = _spectrogram(waves, max(round(signal.rate * _BINS / highest), 4))
    spectra = mean_of(power, 1)
    levels = mean_of(spectra[:, 2:], 1)[:, None] + 1e-20
    spectrum = mean_of(np.log(spectra / levels + _FLOOR), 0) / _DECIBEL
    bands = np.add.reduceat(spectrum, _HALF_OCTAVES[:-1]) / _BAND_WIDTHS
    peaks = spectrum[2:-2] - (spectrum[:-4] + spectrum[4:]) / 2
    loudness = np.sort(mean_of(np.log(mean_of(power[..., 2:], 2) / levels + _FLOOR), 0))
    gains = np.log(levels[:, 0]) + 2 * np.log(sizes)
    ends = 0.995 * np.array([waves.min(axis=1), waves.max(axis=1)])[..., None]
    railed = np.count_nonzero((waves <= ends[0]) | (waves >= ends[1])) / waves.size
    squares = waves * waves
    return [
        *(bands[1:] - bands[:-1]),
        *np.maximum.reduceat(peaks, _OCTAVES - 2),
        *np.minimum.reduceat(peaks, _OCTAVES - 2),
        (loudness[-1 - len(loudness) // 10] - loudness[len(loudness) // 10]) / _DECIBEL,
        median(gains.tolist()) / _DECIBEL,
        gains.std() / _DECIBEL if len(gains) > 1 else 0.0,
        math.log(np.vdot(squares, squares) / waves.size) / 0.1,
        math.log(0.003 + railed) / 0.2,
        math.log2(signal.rate) * 16,
        math.log2(signal.duration) * 2,
        *_coupling(waves),
    ]


def _spectrogram(waves: Array, size: int) -> Array:
    """Channels x frames x bins, with zeros above the Nyquist frequency."""
    length = min(size, waves.shape[1])
    hop = max(length // 2, waves.shape[1] // _MOST_FRAMES)
    frames = sliding_window_view(waves, length, axis=1)[:, ::hop]
    tapered = (frames - mean_of(frames, 2)[..., None]) * _taper(length, size)
    spectra = fft.rfft(tapered, size)[..., :_BINS]
    power = np.zeros((*spectra.shape[:2], _BINS), np.float32)
    power[..., : spectra.shape[2]] = np.abs(spectra) ** 2
    return power


@lru_cache(maxsize=8)
def _taper(length: int, size: int) -> Array:
    return (np.hanning(length) / math.sqrt(size * length)).astype(np.float32)


def _coupling(waves: Array) -> list[float]:
    """What channels have in common, as from a reference, and how near one is to a mix of others."""
    if len(waves) < 2:
        return [0.0, 0.0, 0.0]
    slopes = waves[:, 1:] - waves[:, :-1]
    products = slopes @ slopes.T
    sizes = np.sqrt(products.diagonal()) + 1e-20
    alike = products / sizes / sizes[:, None]
    pairs = alike[~np.eye(len(waves), dtype=bool)]
    least = max(np.linalg.eigvalsh(alike)[0], 0)
    return [pairs.mean() / 0.05, np.log(1.002 - pairs.max()) / 0.2, np.log(least + 0.002) / 0.2]


def _of_typing(typing: Keystrokes) -> list[float]:
    """The size and the spread of holds and gaps, and how coarse the clock is."""
    holds, gaps = typing.release - typing.press, np.diff(typing.press)
    holds, gaps = holds[holds >= 0], gaps[gaps >= 0]
    if len(holds) < 2 or len(gaps) < 2:
        return []
    times = np.sort(np.concatenate([holds, gaps]))
    return [
        *(np.log(np.median(each) + 0.01) / 0.1 for each in (holds, gaps)),
        *(np.log(np.log(each + 0.01).std() + 0.02) / 0.1 for each in (holds, gaps)),
        (np.diff(times) < 0.0015).mean() / 0.05,
        # Browsers count whole milliseconds, and most other loggers do not.
        max(np.cos(2000 * np.pi * times).mean(), 0.5) * 8,
    ]


def has_white_floor(signal: Signal, low: float, high: float, least: float) -> bool:
    """Whether the first channel has white noise between two frequencies, as a simulator adds.

    Its deviation, if it filled a band of twice `high`, must be `least` or more.
    """
    wave = centred(signal.data[:1])[0]
    power = np.abs(fft.rfft(wave * np.hanning(len(wave)))) ** 2 / len(wave) / 0.375
    hertz = fft.rfftfreq(len(wave), 1 / signal.rate)
    band = power[(low <= hertz) & (hertz <= high)]
    if len(band) < 2 * _LEAST_BINS:
        return False
    # The median passes over hum, and is ln 2 of the mean.
    lower, upper = (np.median(half) / np.log(2) for half in np.array_split(band, 2))
    flat = abs(np.log((lower + 1e-300) / (upper + 1e-300))) < 0.1 + 14 / len(band) ** 0.5
    return bool(flat and upper * 4 * high / signal.rate > least**2)
