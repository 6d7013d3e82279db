"""Array types and the few array helpers that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit_length(vectors: Array) -> Array:
    """Scale along the last axis to length 1. A vector of zeros stays zero."""
    floats = np.asarray(vectors, np.promote_types(vectors.dtype, np.float32))
    norms = np.sqrt(np.vecdot(floats, floats).real)[..., None]
    scaled: Array = floats / np.where(norms > 0, norms, 1)
    return scaled


def mean_of(values: Array, axis: int | None = None) -> Any:
    """`values.mean(axis)` of floats, in half the time on the small arrays of one decision."""
    return np.add.reduce(values, axis) / (values.size if axis is None else values.shape[axis])


def variance_of(values: Array) -> Any:
    """`values.var(axis=-1)` of floats, in a third of the time on such arrays."""
    offsets = values - mean_of(values, -1)[..., None]
    return np.vecdot(offsets, offsets) / values.shape[-1]


def median_rows(rows: Array) -> Array:
    """The median over the last axis but one; for a few rows, sorting beats `np.median`."""
    ordered, count = np.sort(rows, axis=-2), rows.shape[-2]
    middle: Array = (ordered[..., count // 2, :] + ordered[..., (count - 1) // 2, :]) / 2
    return middle


def true_runs(mask: Array) -> list[tuple[int, int]]:
    """The (start, stop) index pairs of each unbroken run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def varies(data: Array) -> bool:
    """Whether any row holds two different values, NaN aside."""
    return bool(data.size and (np.fmax.reduce(data, axis=1) > np.fmin.reduce(data, axis=1)).any())
