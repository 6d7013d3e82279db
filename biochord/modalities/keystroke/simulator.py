"""Made-up typing of one shared phrase."""

import numpy as np

from biochord.signals import Keystrokes

_KEYS = [f"Key{letter}" for letter in "OPENSESAMENOW"] + ["Enter"]


def simulate_typing(person: np.random.Generator, session: np.random.Generator) -> Keystrokes:
    """One entry of the phrase, with log-normal times around the person's own rhythm."""

    def times(typical: float, spread: float) -> np.ndarray:
        lasting = person.normal(0, spread) + person.normal(0, spread, len(_KEYS))
        passing = session.normal(0, 0.15 * spread) + session.normal(0, 0.5 * spread, len(_KEYS))
        return typical * np.exp(lasting + passing)

    press = np.cumsum(times(0.19, 0.3))
    return Keystrokes(press, press + times(0.09, 0.2), _KEYS)
