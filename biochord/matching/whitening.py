"""The default matcher: whiten by the background's within-person covariance, then cosine."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.matching.base import Values, VectorMatcher, as_rows, mean_vectors

# Bounds the Gram matrix, and so the time and memory of `fit`, however large the background.
_MAX_RANK = 1500
_LEAST_SHRINKAGE = 0.02


class WhitenedCosine(VectorMatcher):
    """Cosine after damping the directions in which one person's features vary.

    With S the within-person covariance in d dimensions and a the shrinkage, features are centred
    and multiplied by ((1 - a) S + a trace(S) / d I)^(-1/2). With fewer rows than dimensions this
    is done in low rank, without a d x d matrix. After Hatch, Kajarekar and Stolcke (2006).

    Args:
        shrinkage: a, above 0 and at most 1. None estimates it (Chen et al. 2010, OAS).
        standardize: Scale each feature to unit spread first. Turn it off for waveforms.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(20, 8)), 3, axis=0)
        >>> samples = list(people + 0.1 * rng.normal(size=people.shape))
        >>> matcher = WhitenedCosine().fit(samples, [str(i // 3) for i in range(60)])
        >>> matcher.compare([matcher.enroll(samples[:2])], samples[2:4]).ravel() > 0.9
        array([ True, False])
    """

    def __init__(self, *, shrinkage: float | None = None, standardize: bool = True) -> None:
        self.shrinkage = shrinkage
        self.standardize = standardize

    def fit(
        self,
        samples: Sequence[Values],
        people: Sequence[str],
        sessions: Sequence[str] | None = None,
    ) -> Self:
        blocks = [as_rows(sample) for sample in samples]
        rows = np.concatenate(blocks, dtype=np.float64)
        owner = np.repeat(np.unique(people, return_inverse=True)[1], [len(b) for b in blocks])
        centres = np.array([rows[owner == i].mean(axis=0) for i in range(owner.max() + 1)])
        self.mean_ = centres.mean(axis=0)
        spread = rows.std(axis=0) if self.standardize else np.full(rows.shape[1], rows.std())
        # A feature that never varied is left out, rather than blown up by rounding noise.
        self.scale_ = np.where(spread > 1e-9 * np.abs(self.mean_), spread, np.inf)
        residuals = ((rows - centres[owner]) / self.scale_).astype(np.float32)

        variances, self.axes_ = principal_axes(residuals)
        dimensions = rows.shape[1]
        shrinkage = self.shrinkage or _oas_shrinkage(variances, len(rows), dimensions)
        floor = shrinkage * variances.sum() / dimensions
        self.damping_ = (1 - np.sqrt(floor / ((1 - shrinkage) * variances + floor))).astype("f4")
        return self

    def whiten(self, vectors: Array) -> Array:
        """Centre and whiten vectors (samples x dimensions), up to one common factor."""
        scaled = ((vectors - self.mean_) / self.scale_).astype(np.float32)
        white: Array = scaled - (scaled @ self.axes_.T * self.damping_) @ self.axes_
        return white

    def embed(self, samples: Sequence[Values]) -> Array:
        return unit_length(self.whiten(mean_vectors(samples)))


def principal_axes(rows: Array) -> tuple[Array, Array]:
    """Variances (rank) and float32 axes (rank x dimensions) of centred rows, largest first."""
    wide = rows.shape[1] > min(len(rows), _MAX_RANK)
    if wide:
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MAX_RANK)).astype(int)]
    gram = rows @ rows.T if wide else rows.T @ rows
    energies, vectors = np.linalg.eigh(gram.astype(np.float64))
    kept = np.flatnonzero(energies > 1e-6 * max(energies[-1], 1e-12))[::-1]
    axes = vectors[:, kept].T.astype(np.float32)
    return energies[kept] / len(rows), unit_length(axes @ rows) if wide else axes


def _oas_shrinkage(variances: Array, count: int, dimensions: int) -> float:
    total, power = variances.sum(), (variances**2).sum()
    excess = (count + 1) * (power - total**2 / dimensions)
    return float(np.clip((power + total**2) / excess, _LEAST_SHRINKAGE, 1)) if excess > 0 else 1.0
