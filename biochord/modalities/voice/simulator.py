"""Made-up speech: vowels from a source-filter model, with pauses between them."""

import numpy as np

from biochord.signals import Signal

_RATE = 16000
_SYLLABLES = 8
_SYLLABLE_SECONDS = 0.22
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
    """About two seconds of vowels, with the person's pitch, vocal tract and spectral tilt."""
    from scipy.signal import lfilter

    pitch = np.exp(person.uniform(np.log(90), np.log(240)) + session.normal(0, 0.04))
    tract = person.uniform(0.9, 1.2) * np.exp(person.normal(0, 0.05, 4) + session.normal(0, 0.01))
    tilt = person.uniform(0.7, 0.95) + session.normal(0, 0.01)
    length = int(_SYLLABLE_SECONDS * _RATE)
    parts = []
    for vowel in session.permutation(np.resize(_VOWELS, (_SYLLABLES, 4))):
        contour = pitch * np.exp(np.linspace(*session.normal(0, 0.07, 2), length))
        pulses = np.diff(np.floor(np.cumsum(contour) / _RATE), prepend=0)
        formants = vowel * tract * np.exp(session.normal(0, 0.02, 4))
        poles = np.exp((-np.pi * _BANDWIDTHS + 2j * np.pi * formants) / _RATE)
        sound = lfilter([1, -1], np.poly([tilt, *poles, *poles.conj()]).real, pulses)
        parts += [sound / sound.std() * np.hanning(length) ** 0.5, np.zeros(length // 4)]
    speech = np.concatenate(parts)
    return Signal(0.05 * speech + session.normal(0, 2e-4, len(speech)), rate=_RATE)
