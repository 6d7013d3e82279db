"""The default matcher: whiten by the background's within-person covariance, then cosine."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.linalg import eigh

from biochord.arrays import Array, unit_length
from biochord.component import Count, Range
from biochord.errors import InputError
from biochord.matching.base import Ids, Samples, VectorMatcher, as_rows, mean_vectors
from biochord.matching.rows import evenly, labelled_rows

# Bounds the Gram matrix, and so the time and memory of `fit`, however large the background.
_MAX_RANK = 1500
_LEAST_SHRINKAGE = 0.02  # Of the estimate, so that no direction is amplified without limit.


@dataclass(eq=False, repr=False, kw_only=True)
class WhitenedCosine(VectorMatcher):
    """Cosine after damping the directions in which one person's features vary.

    With S the within-person covariance in d dimensions and a the shrinkage, features are centred
    and multiplied by ((1 - a) S + a trace(S) / d I)^(-1/2). With fewer rows than dimensions this
    is done in low rank, without a d x d matrix. After Hatch, Kajarekar and Stolcke (2006).

    Args:
        shrinkage: a, above 0 and at most 1. None estimates it (Chen et al. 2010, OAS).
        standardize: Scale each feature to unit spread first. Turn it off for waveforms.
        rank: The most axes of S to keep, for a smaller model. The others count as the next one.

    Attributes:
        mean_: The mean person, (features,).
        scale_: Each feature's divisor, (features,); infinite for one that never varied.
        axes_: The principal axes of S, (rank, features).
        damping_: The share of a vector that is taken off along each axis, (rank,).

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(20, 8)), 3, axis=0)
        >>> samples = list(people + 0.1 * rng.normal(size=people.shape))
        >>> matcher = WhitenedCosine().fit(samples, [str(i // 3) for i in range(60)])
        >>> matcher.compare([matcher.enroll(samples[:2])], samples[2:4]).ravel() > 0.9
        array([ True, False])
    """

    shrinkage: Annotated[float, Range(0, 1, above=True)] | None = None
    standardize: bool = True
    rank: Count | None = None

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        if len(lengths := {as_rows(sample).shape[1] for sample in samples}) > 1:
            raise InputError(
                f"These features have {min(lengths)} to {max(lengths)} values. WhitenedCosine, "
                "protected templates and keys need a fixed length, so pool them to one."
            )
        rows, owner = labelled_rows(samples, people)
        # Subtracting one row removes any large offset, so float32 features lose no precision.
        offset = rows[0].astype(np.result_type(rows, np.float32))
        residuals = rows - offset
        centres, counts = remove_group_means(residuals, owner)
        self.mean_ = offset + centres.mean(axis=0, dtype=np.float64)
        between = centres - counts @ centres / len(rows)
        squares = np.einsum("ij,ij->j", residuals, residuals, dtype=np.float64)
        variance = (squares + counts @ between**2) / len(rows)
        if not self.standardize:
            level = offset + counts @ centres / len(rows)
            variance = np.full_like(variance, variance.mean() + level.var())
        # A feature that never varied is left out, rather than blown up by rounding noise.
        spread = np.sqrt(variance)
        self.scale_ = np.where(spread > 1e-9 * np.abs(self.mean_), spread, np.inf)
        residuals = _scaled(residuals, self.scale_)

        variances, self.axes_ = principal_axes(residuals)
        dimensions = rows.shape[1]
        shrinkage = self.shrinkage or oas_shrinkage(variances, len(rows), dimensions)
        floor = shrinkage * variances.sum() / dimensions
        if self.rank and self.rank < len(variances):
            floor += (1 - shrinkage) * variances[self.rank]
            variances = variances[: self.rank] - variances[self.rank]
            self.axes_ = self.axes_[: self.rank]
        self.damping_ = (1 - np.sqrt(floor / ((1 - shrinkage) * variances + floor))).astype("f4")
        return self

    def whiten(self, vectors: Array) -> Array:
        """Centre and whiten vectors (samples x dimensions), up to one common factor."""
        centred = vectors - self.mean_.astype(np.result_type(vectors, np.float32))
        scaled = _scaled(centred, self.scale_)
        white: Array = scaled - (scaled @ self.axes_.T * self.damping_) @ self.axes_
        return white

    def embed(self, samples: Samples) -> Array:
        return unit_length(self.whiten(mean_vectors(samples)))


def remove_group_means(rows: Array, groups: Array) -> tuple[Array, Array]:
    """Subtract from each row its group's mean, in place. Gives the means and the groups' sizes.

    `groups` holds a number for each row, and uses every one from 0 up.
    """
    counts = np.bincount(groups)
    means = np.empty((len(counts), rows.shape[1]), rows.dtype)
    for group, members in enumerate(np.split(np.argsort(groups), counts.cumsum()[:-1])):
        own = rows[members]
        means[group] = own.mean(axis=0)
        rows[members] = own - means[group]
    return means, counts


def _scaled(rows: Array, scale: Array) -> Array:
    return np.asarray(rows / scale.astype(rows.dtype), np.float32)


def principal_axes(rows: Array) -> tuple[Array, Array]:
    """Variances (rank) and float32 axes (rank x dimensions) of centred rows, largest first."""
    wide = rows.shape[1] > min(len(rows), _MAX_RANK)
    if wide:
        rows = rows[evenly(range(len(rows)), _MAX_RANK)]
    gram = rows @ rows.T if wide else rows.T @ rows
    # Single precision is twice as fast, and enough where the covariance has to be shrunk anyway.
    energies, vectors = eigh(gram.astype(np.float32) if wide else gram.astype(float), driver="evd")
    kept = np.flatnonzero(energies > 1e-6 * max(energies[-1], 1e-12))[::-1]
    axes = vectors[:, kept].T.astype(np.float32)
    return energies[kept].astype(float) / len(rows), unit_length(axes @ rows) if wide else axes


def oas_shrinkage(variances: Array, count: int, dimensions: int) -> float:
    """Chen et al.'s (2010) shrinkage for a covariance of `count` rows and these variances."""
    total, power = variances.sum(), (variances**2).sum()
    excess = (count + 1) * (power - total**2 / dimensions)
    return float(np.clip((power + total**2) / excess, _LEAST_SHRINKAGE, 1)) if excess > 0 else 1.0
