"""Finds the speech in a recording, and refuses silence, hiss, hum, tones and music.

These sounds are unusable:

- **Silence, hiss, hum, a steady tone.** Under 0.2 s rises 6 dB above the noise.
- **Bursts of noise, clicks, a whisper.** Under 0.2 s has a pitch between 60 and 500 Hz.
- **Beeps, dialling, a siren.** Nearly all the power lies in one or two peaks.
- **A buzzer.** The timbre does not change.
- **Music.** The pitch is held, and does not glide.
- **An engine, a siren or an instrument with vibrato.** The first six harmonics keep their
  proportions, where formants would change them.
- **Birdsong.** Under a tenth of the power lies below 1 kHz.
- **Resonant noise.** The spectrum has no even ripple of harmonics.
- **Too short.** Under 0.7 s of speech.
- **Stereo in opposite phase.** The mix is silent; pick one channel with `channels=`.

A sample's quality is its level above the noise, and reaches 1 at 35 dB.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from biochord.arrays import Array
from biochord.decision import Cause
from biochord.errors import UnusableError
from biochord.modalities.troubles import centred
from biochord.signals import Signal

# All speech is resampled to this many Hz, and cut into frames of 25 ms every 10 ms.
RATE, FRAME, HOP = 16000, 400, 160
FREQUENCIES = np.fft.rfftfreq(512, 1 / RATE)

_LEAST_RATE, _LONGEST_SECONDS = 7000, 600
_LEAST_FRAMES, _LEAST_VOICED_FRAMES = 70, 20
# Frames this near a loud one may be speech too, such as its quiet consonants.
_HANGOVER_FRAMES = 15
# In bins of `FREQUENCIES`: about 0.1 to 3.4 kHz, and 2 to 3.4 kHz.
_SPEECH_BAND, _MIDDLE_BAND = slice(3, 108), slice(64, 108)
_TOP_WIDTH_HZ = 250

# Pitch needs a finer spectrum: a window of 48 ms, and bins of 15.6 Hz.
_PITCH_FRAME, _PITCH_FFT = 768, 1024
# In those bins: 60 Hz, 1 kHz, 1.25 kHz and 3.1 kHz; and 330 Hz, a harmonic with its valley.
_LOWEST, _FIRST_FORMANT, _GLIDE_TOP, _TOP, _NEARBY = 4, 64, 80, 200, 21
# In samples, the periods of a pitch from 500 down to 60 Hz.
_PERIODS = slice(32, 270)
_LEAST_TIMBRE_CHANGE_DB = 3.5
_LEAST_LOW_SHARE = 0.1
# The least cepstral peak, for a span of 1 s and of 2.5 s: a short span may lack a clear vowel.
_SPAN_FRAMES, _LEAST_CEPSTRAL_PEAK = (100, 250), (0.2, 0.29)
# The pitch's relative change in 20 ms: under 0.001 in held notes, over 0.003 in monotonous speech.
_LEAST_GLIDE, _LEAST_GLIDE_FRAMES = 0.002, 10
# The least change in the harmonics' proportions, for 0.4 s and for 1 s of voiced speech.
_VOICED_FRAMES, _LEAST_RESHAPING_DB = (40, 100), (0.5, 1.0)
_TOO_SHORT = "Less than a second of speech was heard; speak for a few seconds."
_NO_SPEECH = "No speech was heard; check the microphone, and speak for a few seconds."


class Speech(NamedTuple):
    """A recording at 16 kHz, in frames of 25 ms every 10 ms.

    Attributes:
        audio: Mono float32 samples, at the level recorded, but within -1 to 1.
        power: Frames x `FREQUENCIES`, with a mean of 1 over the speech.
        spoken: Whether each frame is speech.
        contrast: How far the loud frames lie above the noise, in dB.
        pitches: In Hz, of the loud frames that have one.
    """

    audio: Array
    power: Array
    spoken: Array
    contrast: float
    pitches: Array

    @property
    def around(self) -> Array:
        """Whether each frame is speech or a short pause in it, and no long silence."""
        near: Array = maximum_filter1d(self.spoken, 2 * _HANGOVER_FRAMES + 1)
        return near


def find_speech(recording: Signal) -> Speech:
    """Mix to mono, and mark the frames in or near speech that rise above the noise.

    Raises `UnusableError` unless there is a second or so that swells and fades, has a gliding
    pitch, and changes its timbre.

    Examples:
        >>> hum = Signal(np.sin(np.arange(48000) / 50), rate=16000)
        >>> find_speech(hum)  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        biochord.errors.UnusableError: No speech was heard; ...
    """
    audio = _checked_audio(recording)
    frames = sliding_window_view(audio, FRAME)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    power = np.abs(rfft(frames * np.hanning(FRAME).astype(np.float32), 512)) ** 2
    level = 10 * np.log10(power[:, FREQUENCIES > 90].sum(axis=1) + 1e-20)
    # Not the very loudest frames, which may be a knock.
    peak = np.sort(level)[-_LEAST_VOICED_FRAMES]
    noise = np.percentile(level[level > peak - 90], 3)
    loud = level > max(peak - 30, noise + 6)
    near = np.convolve(loud, np.ones(2 * _HANGOVER_FRAMES + 1), "same") > 0
    spoken = near & (level > max(peak - 55, noise + 3))
    if loud.sum() < _LEAST_VOICED_FRAMES:
        raise UnusableError(_NO_SPEECH)
    pitches = _voice_pitches(audio, power, loud)
    if spoken.sum() < _LEAST_FRAMES:
        raise UnusableError(_TOO_SHORT, Cause.TOO_LITTLE)
    return Speech(audio, power / power[spoken].mean(), spoken, float(peak - noise), pitches)


def reaches(speech: Speech, hertz: float) -> bool:
    """Whether the speech is still there just below a frequency, at whatever rate it was saved."""
    power = speech.power[speech.spoken]
    top = (hertz - _TOP_WIDTH_HZ <= FREQUENCIES) & (hertz >= FREQUENCIES)
    quiet, loud = np.percentile(power[:, top].mean(axis=1), [2, 98])
    middle = np.percentile(power[:, _MIDDLE_BAND].mean(axis=1), 98)
    # What a filter or a codec leaves up there is steady noise, or 45 dB or more below the speech.
    return bool(loud > 8 * quiet and loud > 10**-4.4 * middle)


def mono(recording: Signal) -> Array:
    """The mean of the channels at `RATE`, with no offset and with 0 in the gaps."""
    mixed = Signal(centred(recording.data).mean(axis=0), recording.rate)
    samples: Array = mixed.resample(RATE).data[0]
    return samples


def triangles(places: Array, centres: Array, spacing: float) -> Array:
    """Overlapping triangular filters, as places x centres, on any scale of frequency."""
    weights: Array = np.maximum(1 - np.abs(places[:, None] - centres) / spacing, 0)
    return weights


def _checked_audio(recording: Signal) -> Array:
    if recording.rate < _LEAST_RATE:
        raise UnusableError(f"{recording.rate:g} Hz is too low for speech; record at 16000 Hz.")
    if recording.duration > _LONGEST_SECONDS:
        raise UnusableError(f"A voice sample may last {_LONGEST_SECONDS} s; cut it with stop=.")
    parts = Signal(recording.data.mean(axis=0), recording.rate).unbroken(bridge=0.001)
    if sum(part.duration for part in parts) * RATE < _LEAST_FRAMES * HOP:
        raise UnusableError(_TOO_SHORT, Cause.TOO_LITTLE)
    mixed = np.concatenate([part.data[0] for part in parts])
    swing = np.ptp(recording.data[np.isfinite(recording.data)])
    if np.ptp(mixed) <= 1e-3 * swing:
        raise UnusableError("The channels are silent or cancel out; pick one with channels=.")
    mixed -= mixed.mean()
    audio = Signal(mixed / max(np.abs(mixed).max(), 1), recording.rate).resample(RATE)
    samples: Array = audio.data[0].astype(np.float32)
    return samples


def _voice_pitches(audio: Array, power: Array, loud: Array) -> Array:
    """The pitches that the loud frames have, or `UnusableError` unless they are a talker's."""
    padded = np.pad(audio, (_PITCH_FRAME - FRAME) // 2)
    frames = sliding_window_view(padded, _PITCH_FRAME)[::HOP][loud]
    magnitudes = np.abs(rfft(frames * np.hanning(_PITCH_FRAME).astype(np.float32), _PITCH_FFT))
    pitches = _pitches(magnitudes)
    pitched = pitches > 0
    voiced = power[loud][pitched, _SPEECH_BAND]
    if len(voiced) < _LEAST_VOICED_FRAMES:
        raise UnusableError(_NO_SPEECH)
    shares = voiced / voiced.sum(axis=1, keepdims=True)
    # One or two tones fill no more than twelve bins.
    beyond_peaks = np.median(np.sort(shares, axis=1)[:, :-12].sum(axis=1))
    timbre = 10 * np.log10(shares.reshape(len(shares), -1, 15).sum(axis=2) + 1e-4)
    change = np.ptp(np.percentile(timbre, [20, 80], axis=0), axis=0).mean()
    if not (beyond_peaks > 0.002 and change > _LEAST_TIMBRE_CHANGE_DB):
        raise UnusableError(_NO_SPEECH)
    if not _is_talking(magnitudes[pitched], np.flatnonzero(loud)[pitched]):
        raise UnusableError(
            "No speech was heard, only music or some other sound; "
            "speak for a few seconds, somewhere quiet."
        )
    return pitches[pitched]


def _pitches(magnitudes: Array) -> Array:
    """The rate from 60 to 500 Hz at which each frame repeats, or 0."""
    # Magnitudes from 60 to 2000 Hz, not powers, so that many harmonics count and not one rumble.
    spectrum = magnitudes.copy()
    spectrum[:, :4] = spectrum[:, 128:] = 0
    correlation = irfft(spectrum)
    # The window's taper lowers the peaks of long periods.
    peaks = (correlation[:, _PERIODS] * np.linspace(1, 1.7, 238)).max(axis=1)
    periods = _PERIODS.start + correlation[:, _PERIODS].argmax(axis=1)
    return np.where(peaks > 0.42 * correlation[:, 0], RATE / periods, 0)


def _is_talking(magnitudes: Array, frames: Array) -> bool:
    """Whether there are low harmonics, whose pitch glides and whose proportions change.

    Args:
        magnitudes: Frames that have a pitch x bins, through a window of 48 ms.
        frames: The number of each frame, at 10 ms a frame.
    """
    power = magnitudes[:, _LOWEST:] ** 2
    low = np.quantile(power[:, : _FIRST_FORMANT - _LOWEST].sum(axis=1) / power.sum(axis=1), 0.75)
    magnitudes = magnitudes[:, :_TOP] / magnitudes.max(axis=1, keepdims=True)
    levels = np.log(magnitudes + 0.003)
    ripple = levels - uniform_filter1d(levels, _NEARBY, axis=1)
    ripple[:, :_LOWEST] = 0
    # Harmonics ripple the spectrum evenly, and resonant noise does not.
    cepstra = irfft(ripple, _PITCH_FFT)[:, _PERIODS] * (_PITCH_FFT / _TOP)
    lasting = uniform_filter1d(maximum_filter1d(cepstra, 3, axis=1), 3, axis=0).max(axis=1)
    least_peak = np.interp(np.ptp(frames), _SPAN_FRAMES, _LEAST_CEPSTRAL_PEAK)
    least_reshaping = np.interp(len(frames), _VOICED_FRAMES, _LEAST_RESHAPING_DB)
    harmonic = low > _LEAST_LOW_SHARE and np.sort(lasting)[-5] > least_peak
    gliding = harmonic and _glides(magnitudes, frames)
    return bool(gliding and _reshaping(levels, cepstra) > least_reshaping)


def _glides(magnitudes: Array, frames: Array) -> bool:
    """Whether the harmonics usually move in 20 ms, by the stretch that best explains the change."""
    pairs = np.flatnonzero(frames[2:] - frames[:-2] == 2)
    if len(pairs) < _LEAST_GLIDE_FRAMES:
        return True
    flat = (magnitudes / (uniform_filter1d(magnitudes, _NEARBY, axis=1) + 0.02))[:, :_GLIDE_TOP]
    before, after = flat[pairs], flat[pairs + 2]
    slopes = np.gradient(before + after, axis=1) / 2 * np.arange(_GLIDE_TOP)
    stretches = ((after - before) * slopes).sum(axis=1) / (slopes**2).sum(axis=1)
    return bool(np.median(np.abs(stretches)) > _LEAST_GLIDE)


def _reshaping(levels: Array, cepstra: Array) -> float:
    """How many dB the first harmonics' proportions change by, as formants move over them."""
    strength = cepstra.max(axis=1)
    clear = strength >= np.median(strength)
    pitches = _PITCH_FFT / (_PERIODS.start + cepstra[clear].argmax(axis=1))
    places = np.round(np.outer(pitches, np.arange(1, 7))).astype(int)
    heights = np.take_along_axis(maximum_filter1d(levels[clear], 5, axis=1), places, axis=1)
    heights -= heights.mean(axis=1, keepdims=True)
    changes = np.sqrt(((heights - np.median(heights, axis=0)) ** 2).mean(axis=1))
    return float(20 / np.log(10) * np.quantile(changes, 0.75))
