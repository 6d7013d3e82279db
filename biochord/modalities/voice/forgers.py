"""Vocoders that forge speech, as many synthesisers do, and the cues that give them away.

The cues describe the residual: the pulses that remain once the vocal tract is filtered out. Vocal
folds give pulses that are sharp but never quite alike. A vocoder that guesses the phases smears
them, and one that plays its own pulses makes them too perfect.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from biochord.arrays import Array, unit_length
from biochord.modalities.forgers import Forger
from biochord.modalities.voice.speech import HOP, RATE, Speech, mono, triangles
from biochord.signals import Signal

# The vocoders rebuild at most this much speech, from frames of which this many overlap.
_LONGEST_SECONDS, _OVERLAP = 6, 4
_GRIFFIN_LIM_ROUNDS, _MOMENTUM = 24, 0.99
# A frame's correlation with its next pitch period, from which it counts as voiced.
_VOICED, _CLEARLY_VOICED = 0.45, 0.6

# Cues are taken at 8 kHz, which every telephone and codec keeps, in frames of 32 ms every 10 ms.
_CUE_FRAME, _CUE_HOP, _CUE_FFT, _LPC_ORDER = 256, 80, 512, 12
_CUE_TAPER = np.hanning(_CUE_FRAME).astype(np.float32)
_TURNS = np.exp(2j * np.pi * np.arange(_CUE_FFT) / _CUE_FFT).astype(np.complex64)
_MOST_FRAMES = 300
# In bins of 15.6 Hz: low, middle, high, and all of them.
_BANDS = (slice(4, 48), slice(48, 128), slice(128, 220), slice(4, 220))
# The samples of a frame's envelope that its taper leaves strong enough.
_INSIDE = slice(8, 120)
_FRAMES_APART = 3


def _griffin_lim(signal: Signal, rng: np.random.Generator) -> Signal:
    """Finds phases for the magnitudes of short spectra, or of their mel bands (with momentum)."""
    sound, size = _sound(signal), int(rng.choice([400, 512, 640, 800, 1024]))
    sizes = np.abs(_spectra(sound, size))
    if rng.random() < 0.3:
        mels = np.log1p(np.linspace(0, RATE / 2, sizes.shape[1]) / 700)
        bands = triangles(81 * mels / mels[-1], np.arange(1, 81), 1)
        sizes = (sizes @ bands @ np.linalg.pinv(bands.T, 1e-3).T).clip(0).astype(np.float32)
    spectra = (sizes * np.exp(2j * np.pi * rng.random(sizes.shape))).astype(np.complex64)
    before = np.zeros_like(spectra)
    for _ in range(_GRIFFIN_LIM_ROUNDS):
        rebuilt = _spectra(_joined(spectra, len(sound)), size)
        ahead, before = rebuilt - _MOMENTUM / (1 + _MOMENTUM) * before, rebuilt
        spectra = ahead * (sizes / (np.abs(ahead) + 1e-20))
    return Signal(_joined(spectra, len(sound)), RATE, signal.unit)


def _linear_prediction(signal: Signal, rng: np.random.Generator) -> Signal:
    """Pulses at the talker's pitch, with noise above some frequency, through all-pole filters."""
    sound, size = _sound(signal), _OVERLAP * HOP
    periods, voiced = _pitch_track(sound)
    cycles = np.cumsum(1 / np.interp(np.arange(len(sound)) / HOP, np.arange(len(periods)), periods))
    onsets = np.interp(np.arange(1, cycles[-1]), cycles, np.arange(len(sound)))
    pulses, whole = np.zeros(len(sound) + 16, np.float32), rng.random() < 0.5
    near = onsets.astype(int)[:, None] + np.arange(-7, 9)
    shapes = np.sinc(near - (onsets.round() if whole else onsets)[:, None]) * np.hanning(18)[1:-1]
    pulses[near] = shapes * np.sqrt(periods[onsets.astype(int) // HOP])[:, None]

    hertz = fft.rfftfreq(size, 1 / RATE)
    breath = (hertz / rng.choice([rng.uniform(2500, 7000), 1e5])).clip(0.03, 1) ** 2
    share = np.where(voiced[:, None], breath, 1)
    noise = _spectra(rng.normal(size=len(sound)).astype(np.float32), size)
    source = _spectra(pulses[: len(sound)], size) * np.sqrt(1 - share**2) + noise * share
    tilt = 1 - rng.choice([0, 0.97]) * np.exp(-2j * np.pi * hertz / RATE)
    inverse, left = predictors(np.abs(_spectra(sound, size) * tilt) ** 2, int(rng.integers(14, 33)))
    tracts = np.sqrt(left / (0.375 * size))[:, None] / fft.rfft(inverse, size) / tilt
    # Not every vocoder gives its pulses the phases of a vocal tract.
    tracts = np.abs(tracts) if rng.random() < 0.35 else tracts
    return Signal(_joined(source * tracts, len(sound)), RATE, signal.unit)


def predictors(power: Array, order: int) -> tuple[Array, Array]:
    """From frames x bins of power: each frame's inverse filter, and the power that it leaves."""
    lags = fft.irfft(power)[:, : order + 1].astype(np.float64)
    lags[:, 0] = lags[:, 0] * (1 + 1e-5) + 1e-20
    places = np.arange(order)
    weights = np.linalg.solve(lags[:, abs(places[:, None] - places)], lags[:, 1:, None])[..., 0]
    inverse = np.hstack([np.ones((len(lags), 1)), -weights])
    return inverse, (inverse * lags).sum(axis=1)


def _pitch_track(sound: Array) -> tuple[Array, Array]:
    """Each frame's period in samples, smoothed over five frames, and whether it is voiced."""
    frames = sliding_window_view(np.pad(sound, 384), 768)[::HOP]
    spectra = fft.rfft(frames * np.hanning(768), 2 * 768)
    periods, voicing = _periods(spectra, slice(6, 200), np.arange(40, 267), 1.5)
    return np.median(sliding_window_view(np.pad(periods, 2, "edge"), 5), 1), voicing > _VOICED


def _periods(spectra: Array, band: slice, lags: Array, boost: float) -> tuple[Array, Array]:
    """The lag at which each frame's band best repeats, and its correlation there.

    The window's taper lowers the correlation at long lags, which are multiplied by up to `boost`.
    """
    sizes = np.abs(spectra) ** 1.5
    sizes[:, : band.start] = sizes[:, band.stop :] = 0
    correlation = fft.irfft(sizes)
    alike = correlation[:, lags] / (correlation[:, :1] + 1e-20) * np.linspace(1, boost, len(lags))
    return lags[alike.argmax(axis=1)], alike.max(axis=1)


def _sound(signal: Signal) -> Array:
    return mono(signal.crop(0, _LONGEST_SECONDS)).astype(np.float32)


def _taper(size: int) -> Array:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def _spectra(sound: Array, size: int) -> Array:
    frames = sliding_window_view(np.pad(sound, size // 2), size)[:: size // _OVERLAP]
    spectra: Array = fft.rfft(frames * _taper(size))
    return spectra


def _joined(spectra: Array, count: int) -> Array:
    """The sound whose `_spectra` are nearest to these."""
    frames = fft.irfft(spectra)
    size = frames.shape[1]
    parts = (frames * _taper(size)).reshape(len(frames), _OVERLAP, -1)
    sound = np.zeros((len(frames) + _OVERLAP - 1, parts.shape[2]), frames.dtype)
    for part in range(_OVERLAP):
        sound[part : part + len(frames)] += parts[:, part]
    # The squares of four overlapping tapers add up to 1.5.
    return sound.ravel()[size // 2 :][:count] / 1.5


FORGERS = (Forger("Griffin-Lim", _griffin_lim), Forger("an LPC vocoder", _linear_prediction))


def speech_cues(speech: Speech) -> Array:
    """A vector of fixed length, from the loud voiced frames."""
    half = fft.next_fast_len(len(speech.audio) // 2, real=True)
    narrow = fft.irfft(fft.rfft(speech.audio, 2 * half)[: half // 2 + 1], half)
    narrow = (narrow[1:] - 0.9 * narrow[:-1])[: len(speech.audio) // 2]
    frames = sliding_window_view(narrow / narrow.std(), _CUE_FRAME + _LPC_ORDER)[::_CUE_HOP]
    low = np.log(speech.power[: len(frames), 3:32].sum(axis=1) + 1e-9)
    rows = np.flatnonzero(low > np.quantile(low, 0.95) - 4)
    rows = np.sort(rows[np.argsort(-low[rows])[:_MOST_FRAMES]])

    spectra = fft.rfft(frames[rows, _LPC_ORDER:] * _CUE_TAPER, _CUE_FFT)
    periods, voicing = _periods(spectra, slice(4, 100), np.arange(18, 134), 1.9)
    voiced = voicing >= min(np.median(voicing), _CLEARLY_VOICED)
    spectra, periods, rows = spectra[voiced], periods[voiced], rows[voiced]
    filters = predictors(np.abs(spectra) ** 2, _LPC_ORDER)[0][:, ::-1].astype(np.float32)
    history = sliding_window_view(frames[rows], _LPC_ORDER + 1, 1)
    source = fft.rfft(np.einsum("fti,fi->ft", history, filters) * np.sqrt(_CUE_TAPER), _CUE_FFT)

    waves = [_analytic(source, band) for band in _BANDS]
    cues = [np.log(np.median(periods)), voicing.mean()]
    for band, wave in zip(_BANDS, waves, strict=True):
        cues += [*_sharpness(wave), _repetition(source, band, periods)]
    cues += [*_pulse_phases(waves[0], rows), *_pulse_phases(waves[-1], rows), *_timing(waves)]
    for band in (slice(12, 64), slice(64, 220)):
        decays = _skew(np.diff(np.abs(_analytic(spectra, band))))
        cues += [decays.mean(), decays.std()]
    levels = np.log(np.einsum("ft,ft->f", frames, frames) / _CUE_FRAME + 1e-6)
    steps = np.abs(np.quantile(levels[4:] - levels[:-4], [0.03, 0.97]))
    # How clean the recording is tells the detector how sharp a pulse can still be.
    return np.array([*cues, *np.log(steps + 0.01), min(speech.contrast, 45)])


def _analytic(spectra: Array, band: slice) -> Array:
    """The band as a complex wave of unit power, whose size is its envelope."""
    kept = np.zeros((len(spectra), _CUE_FFT // 2), np.complex64)
    kept[:, band] = spectra[:, band]
    wave = fft.ifft(kept)[:, _INSIDE]
    scaled: Array = wave / (np.sqrt((np.abs(wave) ** 2).mean(axis=1, keepdims=True)) + 1e-12)
    return scaled


def _sharpness(wave: Array) -> list[float]:
    kurtosis = np.log(np.square(np.abs(wave) ** 2).mean(axis=1) + 1e-9)
    return [*np.quantile(kurtosis, [0.5, 0.85]), kurtosis.std()]


def _repetition(source: Array, band: slice, periods: Array) -> float:
    power = np.abs(source[:, band]) ** 2
    turns = _TURNS[np.outer(periods, np.arange(band.start, band.stop)) % _CUE_FFT]
    return float(np.median(np.abs((power * turns).sum(axis=1)) / (power.sum(axis=1) + 1e-12)))


def _pulse_phases(wave: Array, rows: Array) -> list[float]:
    """The phase at which the wave peaks: how marked, which, and how steady over the frames."""
    peaks = (wave * np.abs(wave) ** 2).mean(axis=1)
    mean, size = peaks.mean(), np.abs(peaks).mean() + 1e-9
    followed = np.isin(rows + _FRAMES_APART, rows)
    turns = peaks[followed] * peaks[np.searchsorted(rows, rows[followed] + _FRAMES_APART)].conj()
    # Nothing here depends on which way up the microphone is wired.
    return [
        *(np.log(size), abs(mean) / size, abs(mean.real), abs(mean.imag)),
        abs((peaks * peaks).mean()) / ((np.abs(peaks) ** 2).mean() + 1e-9),
        mean.real * mean.imag / size**2,
        turns.real.sum() / (np.abs(turns).sum() + 1e-9),
    ]


def _timing(waves: list[Array]) -> list[float]:
    """Whether the bands pulse together, which one leads, and whether pulses rise or fall faster."""
    taper = np.sqrt(_CUE_TAPER[::2][_INSIDE])
    low, middle, high, whole = (
        unit_length(np.abs(w) - np.abs(w).mean(axis=1, keepdims=True) * taper / taper.mean())
        for w in waves
    )
    pairs = [(low, middle), (middle, high), (low, high)]
    together = [np.median((a * b).sum(axis=1)) for a, b in pairs]
    leads = [(a[:, 2:] * b[:, :-2] - a[:, :-2] * b[:, 2:]).sum(axis=1).mean() for a, b in pairs[:2]]
    return [*together, *leads, _skew(np.diff(whole)).mean()]


def _skew(rows: Array) -> Array:
    skew: Array = (rows * rows * rows).mean(axis=1) / ((rows * rows).mean(axis=1) + 1e-12) ** 1.5
    return skew
