"""From key events to times, refusing scripts, pastes and input methods.

This input is unusable:

- **Pasted or injected text.** Too few presses, a median hold under 10 ms, or a median gap under 25
  ms.
- **A script.** Gaps that vary by under 4%, or times that vary by no more than a system timer's
  jitter.
- **A script or a remote desktop, from 10 keys.** Holds that vary by under 1.5 ms, or holds and gaps
  that together vary by under 18.5% (25% from 40 keys).
- **Random delays, from 26 keys.** Times that vary by under 45%, have no long upper tail, and do not
  depend on the key.
- **Random delays, in an enrolment of 3 or more entries of a fixed text.** Times that vary by under
  70%, and share no rhythm between the entries.
- **An input method or a phone's keyboard.** Any key is `Process` or `Unidentified` (key code 229).
- **Missing key-up events.** More than a fifth of the presses have no release.
- **A correction in a fixed text.** Backspace or Delete.
"""

import zlib

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.decision import Cause
from biochord.errors import UnusableError
from biochord.signals import Keystrokes

_COMPOSED = {"Process", "Unidentified"}
_LEAST_RELEASED = 0.8
_LONGEST_HOLD = 5.0  # Seconds.
# The fastest typists hold a key for about 50 ms, and press one every 60 ms.
_LEAST_HOLD = 0.01
_LEAST_GAP = 0.025
_LEAST_VARIATION = 0.04
# Fewer holds than this can be equal by chance on a coarse clock.
_TELLING_HOLDS = 12
# One tick of a system timer, in seconds. Its jitter has under half that standard deviation.
_TICK = 0.015
# From this many keys, a person's holds have this standard deviation in seconds, and their gaps this
# coefficient of variation.
_TELLING_KEYS, _LEAST_HOLD_SPREAD, _LEAST_GAP_SPREAD = 10, 0.0015, 0.07
# The least `_unevenness` of a password and of a sentence, with their numbers of keys.
_KEYS, _LEAST_UNEVENNESS = (15, 40), (0.185, 0.25)
# Below this `_unevenness`, a text and a set of entries must pass a further test for scripts.
_CLEARLY_UNEVEN, _ERRATIC = 0.45, 0.7
_SENTENCE_KEYS, _LEAST_SKEW, _LEAST_KEY_EFFECT = 25, 0.6, 2.5
# By number of entries, the least rank correlation between their rhythms.
_REPETITIONS, _LEAST_AGREEMENT = (3, 5, 8), (0.11, 0.17, 0.2)
_MACHINE = "The rhythm is as regular as a machine's; type by hand."

KEY_NUMBERS = 1 << 15
"""Keys are numbered from 1 to below this, so that float32 holds the numbers exactly."""

_MODIFIERS = ("Shift", "CapsLock", "Control", "Alt", "Meta")
_LONGEST_GAP = 5.0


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
        raise UnusableError(
            f"Too little was typed; type at least {least} keys and do not paste.", Cause.TOO_LITTLE
        )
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
    jitter = holds.std() < 0.45 * _TICK and gaps[3 * len(gaps) // 4] - gaps[0] < _TICK
    if same_holds or jitter or gaps.std() < _LEAST_VARIATION * gaps.mean():
        raise UnusableError(_MACHINE)
    if len(typing) >= _TELLING_KEYS:
        _check_variation(typing)
    return len(holds) / len(typing)


def check_repetitions(times: Array) -> None:
    """Refuse entries of one text that share no rhythm, as a script's random delays do not.

    Args:
        times: Entries x seconds: n holds, then n - 1 down-down and n - 1 up-down times.
    """
    count, keys = len(times), (times.shape[1] + 2) // 3
    if count < _REPETITIONS[0] or keys < _TELLING_KEYS:
        return
    holds, gaps = times[:, :keys], times[:, keys : 2 * keys - 1]
    agreement = (_agreement(holds) + _agreement(gaps)) / 2
    least = np.interp(count, _REPETITIONS, _LEAST_AGREEMENT)
    if agreement < least and _unevenness(holds, gaps) < _ERRATIC:
        raise UnusableError(
            "The entries share no rhythm, as if a program made them; type the same text by hand."
        )


def _check_variation(typing: Keystrokes) -> None:
    holds, gaps = hold_times(typing), np.diff(typing.press)
    released = np.isfinite(holds)
    holds = holds[released]
    if holds.std() < _LEAST_HOLD_SPREAD:
        raise UnusableError(
            "Every key was down for the same time; type by hand, and not through a remote desktop."
        )
    unevenness = _unevenness(holds, gaps)
    even = unevenness < np.interp(len(gaps) + 1, _KEYS, _LEAST_UNEVENNESS)
    if even or gaps.std() < _LEAST_GAP_SPREAD * gaps.mean():
        raise UnusableError(_MACHINE)
    # People hesitate, so their times have a long upper tail.
    skew = sum(((times - times.mean()) ** 3).mean() / times.std() ** 3 for times in (holds, gaps))
    if len(gaps) >= _SENTENCE_KEYS and unevenness < _CLEARLY_UNEVEN and skew < _LEAST_SKEW:
        keys = np.array(typing.keys or [""] * len(typing))[released]
        if not _depends_on_key(holds, keys):
            raise UnusableError(_MACHINE)


def _depends_on_key(times: Array, keys: Array) -> bool:
    """Whether some keys are held longer than others, by an analysis of variance."""
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = (np.bincount(which, times) / counts)[which]
    between = means.var() / max(len(counts) - 1, 1)
    within = (times - means).var() / max(len(times) - len(counts), 1)
    return bool(between > _LEAST_KEY_EFFECT * within)


def _unevenness(holds: Array, gaps: Array) -> float:
    """The root of the summed squares of their coefficients of variation within an entry."""
    return float(np.sqrt(sum((t.var(-1) / t.mean(-1) ** 2).mean() for t in (holds, gaps))))


def _agreement(rows: Array) -> float:
    """The mean rank correlation between two rows."""
    ranks = unit_length(np.sign(rows[..., None] - rows[:, None]).sum(axis=-1))
    count = len(rows)
    return float(((ranks.sum(axis=0) ** 2).sum() - (ranks**2).sum()) / (count * (count - 1)))


def without_modifiers(typing: Keystrokes) -> Keystrokes:
    """Drop Shift and its like, since one text can be typed with more or fewer of them."""
    if typing.keys is None:
        return typing
    kept = [i for i, key in enumerate(typing.keys) if not key.startswith(_MODIFIERS)]
    return Keystrokes(typing.press[kept], typing.release[kept], [typing.keys[i] for i in kept])


def times_by_position(typing: Keystrokes) -> Array:
    """The n hold, n - 1 down-down and n - 1 up-down times of n presses, in seconds.

    A key with no release, such as the Enter that sent a form, counts as held for the median time.

    Examples:
        >>> times_by_position(Keystrokes(press=[0.0, 0.25], release=[0.1, 0.3]))
        array([0.1 , 0.05, 0.25, 0.15], dtype=float32)
    """
    holds, gaps = hold_times(typing), np.diff(typing.press)
    holds = np.where(np.isnan(holds), np.nanmedian(holds), holds)
    return np.concatenate([holds, gaps, gaps - holds[:-1]], dtype=np.float32)


def times_by_pair(typing: Keystrokes) -> Array:
    """A row for each two keys in a row: their numbers, then four compressed times.

    The times are the two holds, down-down and up-down. Rows are sorted by key, not in the order
    typed. Pairs with a lost release or a long pause are left out.
    """
    keys = np.array([1 + zlib.crc32(key.encode()) % (KEY_NUMBERS - 1) for key in typing.keys or ()])
    holds, gaps = hold_times(typing), np.diff(typing.press)
    seconds = np.column_stack([holds[:-1], holds[1:], gaps, gaps - holds[:-1]])
    rows = np.column_stack([keys[:-1], keys[1:], np.arcsinh(seconds / [0.025, 0.025, 0.05, 0.1])])
    rows = rows[np.isfinite(rows).all(axis=1) & (gaps < _LONGEST_GAP)]
    ordered: Array = rows[np.lexsort(rows.T[::-1])].astype(np.float32)
    return ordered


def typing_style(times: Array) -> Array:
    """Quantiles, spreads and correlations of the four times of pairs, whatever the keys."""
    # One sort by hand is many times faster than np.quantile on so few rows.
    places = np.array([0.1, 0.25, 0.5, 0.75, 0.9]) * (len(times) - 1)
    ranked, below = np.sort(times, axis=0), places.astype(int)
    quantiles = ranked[below] + (places - below)[:, None] * (ranked[below + 1] - ranked[below])
    deviations = times - quantiles[2]
    bounded = np.tanh(deviations / [0.2, 0.2, 0.35, 0.35])
    bounded -= bounded.mean(axis=0)
    bounded /= np.sqrt((bounded**2).sum(axis=0) + 1e-6)
    correlations = (bounded.T @ bounded)[:2]
    spreads = np.log(0.01 + np.minimum(np.abs(deviations[:, 1:]), 0.8).mean(axis=0))
    parts = [quantiles[:, 1:].ravel(), spreads, correlations[0, 1:], correlations[1, 2:]]
    return np.concatenate(parts, dtype=np.float32)
