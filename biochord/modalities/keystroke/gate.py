"""Tells a person at a physical keyboard from scripts, pastes and input methods."""

import numpy as np

from biochord.arrays import Array
from biochord.errors import UnusableError
from biochord.signals import Keystrokes

_COMPOSED = {"Process", "Unidentified"}
_LEAST_RELEASED = 0.8
_LONGEST_HOLD = 5.0
# The fastest typists hold a key for about 50 ms, and press one every 60 ms.
_LEAST_HOLD = 0.01
_LEAST_GAP = 0.025
_LEAST_VARIATION = 0.04
# Fewer holds than this can be equal by chance on a coarse clock.
_TELLING_HOLDS = 12


def hold_times(typing: Keystrokes) -> Array:
    """Seconds that each key was down; NaN if its release was lost or is impossible."""
    holds = typing.release - typing.press
    return np.where((holds >= 0) & (holds < _LONGEST_HOLD), holds, np.nan)


def check_typing(typing: Keystrokes, least: int) -> float:
    """The share of presses that have a release. Raises `UnusableError` for junk."""
    if _COMPOSED.intersection(typing.keys or ()):
        raise UnusableError(
            "An input method or on-screen keyboard hid the timing; use a physical keyboard."
        )
    if len(typing) < least:
        raise UnusableError(f"Too little was typed; type at least {least} keys and do not paste.")
    if not np.isfinite(typing.press).all():
        raise UnusableError("Some key presses have no time; type again.")
    holds = hold_times(typing)
    holds = holds[np.isfinite(holds)]
    if len(holds) < _LEAST_RELEASED * len(typing):
        raise UnusableError(
            "Too many keys have no release; record key-up events too, with times in seconds."
        )
    # Without the longest gap, so that one pause does not make a script look human.
    gaps = np.sort(np.diff(typing.press))[:-1]
    if np.median(holds) < _LEAST_HOLD or np.median(gaps) < _LEAST_GAP:
        raise UnusableError("The keys came faster than anyone types; type by hand, do not paste.")
    same_holds = len(holds) >= _TELLING_HOLDS and np.ptp(holds) < 1e-3
    if same_holds or gaps.std() < _LEAST_VARIATION * gaps.mean():
        raise UnusableError("The rhythm is as regular as a machine's; type by hand.")
    return len(holds) / len(typing)
