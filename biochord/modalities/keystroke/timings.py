"""From key events to times: by position for a fixed text, by key pair for free text."""

import zlib

import numpy as np

from biochord.arrays import Array
from biochord.modalities.keystroke.gate import hold_times
from biochord.signals import Keystrokes

KEY_NUMBERS = 1 << 15
"""Keys are numbered from 1 to below this, so that float32 holds the numbers exactly."""

_MODIFIERS = ("Shift", "CapsLock", "Control", "Alt", "Meta")
_LONGEST_GAP = 5.0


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
    return np.concatenate(
        [
            quantiles[:, 1:].ravel(),
            np.log(0.01 + np.minimum(np.abs(deviations[:, 1:]), 0.8).mean(axis=0)),
            correlations[0, 1:],
            correlations[1, 2:],
        ],
        dtype=np.float32,
    )
