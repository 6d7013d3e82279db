"""Made-up typing, and the troubles that real key timings meet."""

import string
from functools import partial

import numpy as np

from biochord.arrays import Array
from biochord.modalities.troubles import Trouble
from biochord.signals import Keystrokes

_KEYS = [f"Key{letter}" for letter in string.ascii_uppercase] + ["Space"]
# Some keys take everyone longer.
_REACH = np.sin(np.arange(len(_KEYS)) ** 2)
_PHRASE = "open sesame up"
_COMMON_LETTERS = "  etaoinshrdlu"
_FREE_KEYS = 300

SIMULATED_KEYS = {"Space", *(f"Key{letter}" for letter in (_PHRASE + _COMMON_LETTERS).upper())}


def simulate_typing(
    person: np.random.Generator, session: np.random.Generator, *, free: bool = False
) -> Keystrokes:
    """Log-normal times around the person's own pace and habit for each key."""
    text = "".join(session.choice(list(_COMMON_LETTERS), _FREE_KEYS)) if free else _PHRASE
    keys = [(string.ascii_lowercase + " ").index(letter) for letter in text]

    def times(typical: float, spread: float) -> Array:
        lasting = person.normal(0, 1) + person.normal(0, 0.3 if free else 0.9, len(_KEYS))[keys]
        passing = session.normal(0, 0.3) + session.normal(0, 0.65, len(keys))
        return typical * np.exp(spread * (_REACH[keys] + lasting + passing))

    press = np.cumsum(times(0.19, 0.3))
    return Keystrokes(press, press + times(0.09, 0.2), [_KEYS[key] for key in keys])


def _clock(ticks: list[float], typing: Keystrokes, rng: np.random.Generator) -> Keystrokes:
    """Rounds the times to one of these ticks, in seconds."""
    tick = rng.choice(ticks)
    times = np.floor(np.array([typing.press, typing.release]) / tick + rng.random()) * tick
    return Keystrokes(times[0], times[1], typing.keys)


def _remote_desktop(typing: Keystrokes, rng: np.random.Generator) -> Keystrokes:
    holds = rng.uniform(0.015, 0.018, len(typing))
    return Keystrokes(typing.press, typing.press + holds, typing.keys)


def _auto_typer(typing: Keystrokes, rng: np.random.Generator) -> Keystrokes:
    gaps, holds = rng.uniform(0, 0.0156, (2, len(typing))) + np.array([[0.05], [0.025]])
    return Keystrokes(gaps.cumsum(), gaps.cumsum() + holds, typing.keys)


TROUBLES = (
    # The timers of Windows and of Firefox, each with and without rounding to milliseconds.
    Trouble("a 16 ms clock", partial(_clock, [1 / 64, 0.016, 1 / 60, 0.017])),
    Trouble("a 100 ms clock", partial(_clock, [0.1]), "fault"),
    Trouble("holds of 15 to 18 ms", _remote_desktop, "fault"),
    Trouble("an auto-typer", _auto_typer, "junk"),
)
