"""Made-up typing, of one shared phrase or of random words."""

import string

import numpy as np

from biochord.arrays import Array
from biochord.signals import Keystrokes

_KEYS = [f"Key{letter}" for letter in string.ascii_uppercase] + ["Space"]
_PHRASE = "open sesame up"
_WORDS = "the quick brown fox jumps over a lazy dog and then runs home with my old hat"
_FREE_WORDS = 60


def simulate_typing(
    person: np.random.Generator, session: np.random.Generator, *, free: bool = False
) -> Keystrokes:
    """Log-normal times around the person's own pace and habit for each key."""
    text = " ".join(session.choice(_WORDS.split(), _FREE_WORDS)) if free else _PHRASE
    keys = [(string.ascii_lowercase + " ").index(letter) for letter in text]

    def times(typical: float, spread: float) -> Array:
        lasting = person.normal(0, 1) + person.normal(0, 0.3 if free else 0.8, len(_KEYS))[keys]
        passing = session.normal(0, 0.3) + session.normal(0, 0.65, len(keys))
        return typical * np.exp(spread * (lasting + passing))

    press = np.cumsum(times(0.19, 0.3))
    return Keystrokes(press, press + times(0.09, 0.2), [_KEYS[key] for key in keys])
