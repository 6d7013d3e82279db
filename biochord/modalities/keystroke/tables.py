"""Tables of how much each key and each pair of keys lengthens or shortens the times."""

from typing import TypeAlias

import numpy as np

from biochord.arrays import Array
from biochord.modalities.keystroke.timings import KEY_NUMBERS

Table: TypeAlias = tuple[Array, Array]
"""Sorted codes of first keys, second keys and pairs, and each one's effect on the times."""

_ROUNDS = 3
# What was typed only once tells little about the person, and most about the text.
_LEAST_SEEN = 2


def key_codes(pairs: Array) -> Array:
    """For rows of `times_by_pair`, the codes of the first key, second key and pair (3 x rows)."""
    first, second = pairs[:, :2].astype(np.int32).T
    return np.array([first * KEY_NUMBERS, second, first * KEY_NUMBERS + second])


def fit_table(codes: Array, times: Array, shrinkage: float) -> Table:
    """Fit times = level + first key + second key + pair by ridge backfitting.

    Each effect is shrunk as if `shrinkage` more presses had shown none, so a rare pair falls back
    on its keys, and a rare key on the level. Student-t weights keep hesitations from counting.
    """
    known, index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    effects = np.zeros((len(known), times.shape[1]))
    for column, effect in zip(times.T, effects.T, strict=True):
        residuals, weights = column - np.median(column), np.ones(len(column))
        for _ in range(_ROUNDS):
            for rows in index.reshape(codes.shape):
                partial = residuals + effect[rows]
                total = np.bincount(rows, weights * partial)
                effect[rows] = (total / (np.bincount(rows, weights) + shrinkage))[rows]
                residuals = partial - effect[rows]
            spread = 1.48 * np.median(np.abs(residuals)) + 0.01
            weights = 5 / (4 + (residuals / spread) ** 2)
            residuals -= np.average(residuals, weights=weights)
    kept = counts >= _LEAST_SEEN
    return known[kept], effects[kept].astype(np.float32)


def look_up(table: Table, codes: Array) -> Array:
    """The summed effects for each row (rows x times). Unknown keys and pairs have none."""
    known, effects = table
    places = np.minimum(np.searchsorted(known, codes), len(known) - 1)
    summed: Array = (effects[places] * (known[places] == codes)[..., None]).sum(axis=0)
    return summed
