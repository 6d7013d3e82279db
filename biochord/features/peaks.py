"""The place of a peak between samples."""

import numpy as np

from biochord.arrays import Array


def refine_peaks(wave: Array, peaks: Array) -> Array:
    """Fractional indices of local maxima, by a parabola through each and its two neighbours.

    Examples:
        >>> refine_peaks(-((np.arange(5) - 2.25) ** 2), np.array([2]))
        array([2.25])
    """
    before, top, after = wave[peaks - 1], wave[peaks], wave[peaks + 1]
    bend = before - 2 * top + after
    places: Array = peaks + 0.5 * (before - after) / np.where(bend < 0, bend, -np.inf)
    return places
