"""Made-up speech from a source-filter model, and the troubles that real speech meets."""

import io
from functools import partial

import numpy as np
import scipy
from numpy.random import Generator

from biochord.arrays import Array
from biochord.modalities import troubles as change
from biochord.modalities.troubles import Change, Trouble
from biochord.modalities.voice.speech import RATE, mono
from biochord.signals import Signal

_SYLLABLES = 10
_SYLLABLE_SECONDS = 0.2
# The first four formants of five vowels in Hz, about those of an adult man.
_VOWELS = np.array(
    [
        [730, 1090, 2440, 3500],
        [270, 2290, 3010, 3700],
        [300, 870, 2240, 3400],
        [530, 1840, 2480, 3600],
        [570, 840, 2410, 3450],
    ]
)
_BANDWIDTHS = np.array([90, 110, 160, 220])


def simulate_speech(person: Generator, session: Generator, seconds: float) -> Signal:
    """Syllables with the person's pitch, vocal tract and sibilant: 3 s, whatever `seconds` is."""
    pitch = np.exp(person.uniform(np.log(90), np.log(240)) + session.normal(0, 0.05))
    accent = person.normal(0, 0.05, _VOWELS.shape) + session.normal(0, 0.022, 4)
    vowels = _VOWELS * person.uniform(0.95, 1.15) * np.exp(accent)
    sibilant = person.uniform(4800, 6200) + session.normal(0, 150)
    length = int(_SYLLABLE_SECONDS * RATE)
    parts = []
    for vowel in session.permutation(np.resize(vowels, (_SYLLABLES, 4))):
        first, last = session.normal(0, 0.07, 2)
        contour = pitch * np.exp(np.linspace(first, last, length))
        pulses = np.diff(np.floor(np.cumsum(contour) / RATE), prepend=0)
        formants = vowel * np.exp(session.normal(0, 0.02, 4))
        hiss = _resonate(session.normal(size=length // 4), np.array([sibilant]), np.array([900]))
        parts += [0.1 * hiss, _resonate(pulses, formants, _BANDWIDTHS), np.zeros(length // 4)]
    speech = np.concatenate(parts)
    return Signal(0.05 * speech + session.normal(0, 2e-4, len(speech)), rate=RATE, unit="a.u.")


def _resonate(source: Array, formants: Array, bandwidths: Array) -> Array:
    poles = np.exp((-np.pi * bandwidths + 2j * np.pi * formants) / RATE)
    sound: Array = scipy.signal.lfilter(
        [1, -1], np.poly([0.85, *poles, *poles.conj()]).real, source
    )
    shaped: Array = sound / sound.std() * np.hanning(len(sound)) ** 0.5
    return shaped


def _mp3(signal: Signal, rng: Generator) -> Signal:
    import soundfile

    sound, file = mono(signal), io.BytesIO()
    soundfile.write(file, 0.7 * sound / (np.abs(sound).max() or 1), RATE, format="MP3")
    return Signal(soundfile.read(io.BytesIO(file.getvalue()))[0], RATE, signal.unit)


def _noise_gate(signal: Signal, rng: Generator) -> Signal:
    sound, frame = change.centred(signal.data), round(0.02 * signal.rate)
    starts = np.arange(0, sound.shape[1], frame)
    levels = np.sqrt(np.add.reduceat(sound.mean(axis=0) ** 2, starts))
    return signal.replace(data=sound * (levels >= levels.mean() / 2).repeat(frame)[: len(sound.T)])


def echo(seconds: float, strength: float) -> Change:
    """A room that rings this long (to -60 dB), with an echo of this share of the direct sound."""

    def apply(signal: Signal, rng: Generator) -> Signal:
        delays = np.arange(round(seconds * signal.rate)) / signal.rate
        room = rng.normal(size=len(delays)) * 10 ** (-3 * delays / seconds) * (delays > 0.005)
        room = room / np.linalg.norm(room) * strength + (delays == 0)
        rung = scipy.signal.fftconvolve(change.centred(signal.data), room[None], axes=1)
        return signal.replace(data=rung[:, : signal.data.shape[1]])

    return apply


def _beside(other: Change, decibels: float, signal: Signal, rng: Generator) -> Signal:
    """Adds another sound, this far below the speech."""
    sound = other(signal, rng).data
    size = change.share(10 ** (-decibels / 20))(signal) / (sound.std() or 1)
    return signal.replace(data=signal.data + size * sound)


def _chatter(signal: Signal, rng: Generator) -> Signal:
    """Other talkers: this one backwards, from eight starts, each with another vocal tract."""
    sound = change.centred(signal.data).mean(axis=0)[::-1]
    places = np.arange(len(sound))
    talkers = [
        np.interp((places * pace + rng.integers(len(sound))) % len(sound), places, sound)
        for pace in np.geomspace(0.8, 1.25, 8)
    ]
    return Signal(np.sum(talkers, axis=0), signal.rate, signal.unit)


def _music(signal: Signal, rng: Generator) -> Signal:
    """Three voices of plucked notes, four to the second."""
    beat, since = np.divmod(change.times(signal), 0.25)
    notes = rng.choice([0, 2, 4, 7, 9, 12, 14, 16], (3, int(beat[-1]) + 1))[:, beat.astype(int)]
    angles = 2 * np.pi * since * np.array([[110], [220], [440]]) * 2 ** (notes / 12)
    tones = sum(np.sin(k * angles).sum(axis=0) / k for k in range(1, 5)) * np.exp(-10 * since)
    return Signal(0.05 * tones + rng.normal(0, 1e-4, len(beat)), signal.rate, signal.unit)


TROUBLES = (
    Trouble("MP3", _mp3),
    Trouble("low-pass at 7 kHz", change.low_pass(7000, 8)),
    Trouble("a noise gate", _noise_gate),
    Trouble("hiss at 25 dB", change.noise(change.share(0.056))),
    Trouble("rumble at 15 dB", change.noise(change.share(0.18), slope=1)),
    Trouble("echo", echo(0.4, 0.7)),
    Trouble("other talkers at 20 dB", partial(_beside, _chatter, 20)),
    Trouble("lightly clipped", change.clipped(0.5)),
    Trouble("a telephone", change.together(change.low_pass(3600, 32), change.high_pass(200))),
    Trouble("heavily clipped", change.clipped(0.1), "fault"),
    Trouble("other talkers at 15 dB", partial(_beside, _chatter, 15), "fault"),
    Trouble("music at 5 dB", partial(_beside, _music, 5), "fault"),
    Trouble("music alone", _music, "junk"),
)
