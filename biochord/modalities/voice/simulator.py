"""Made-up speech: hisses and vowels from a source-filter model, with pauses between them."""

import numpy as np

from biochord.arrays import Array
from biochord.modalities.voice.speech import RATE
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


def simulate_speech(person: np.random.Generator, session: np.random.Generator) -> Signal:
    """About three seconds of syllables, with the person's pitch, vocal tract and sibilant."""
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
    from scipy.signal import lfilter

    poles = np.exp((-np.pi * bandwidths + 2j * np.pi * formants) / RATE)
    sound: Array = lfilter([1, -1], np.poly([0.85, *poles, *poles.conj()]).real, source)
    shaped: Array = sound / sound.std() * np.hanning(len(sound)) ** 0.5
    return shaped
