"""Probabilistic linear discriminant analysis with heavy tails."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.linalg import eigh

from biochord.arrays import Array, unit_length
from biochord.errors import InputError
from biochord.matching.base import Template, Values, VectorMatcher, as_rows, mean_vectors
from biochord.matching.rows import evenly, feature_scale
from biochord.matching.whitening import principal_axes

_MOST_DIMENSIONS = 256
_MOST_SAMPLES_FOR_ROWS = 500
# What is added to the covariance of a person's samples: shares of the scatter of rows within a
# sample, and of the covariance between people. Both cover changes that a cohort never showed.
_ROW_SHARE = 0.1
_BETWEEN_SHARE = 0.015
# A few people span few directions, so each direction gets this / people^2 of the mean variance.
_UNSEEN_SHARE = 6.0
_HALF_TRUST = 0.7
_DISTANCE_FLOOR = 0.05
_RARITY_FLOOR = 0.03
_RARITY_WEIGHT = 0.45
_LEAST_RATIO = 1e-4


class PLDA(VectorMatcher):
    """Scores how near two samples are, given how rare each is among people.

    Features are mapped to axes on which the within-person covariance is the identity and the
    between-person covariance is diagonal, with variances b. For a probe x and a template y,

        score = -log(0.05 + D(x - y)) + 0.45 log(0.03 + R(x)) + 0.45 log(0.03 + R(y))

    where D is the mean of the squares with weights b / (b + 0.7), and R the same with each square
    divided by 1 + b. This has the form of the two-covariance likelihood ratio (Ioffe 2006) with
    Student's t for the Gaussians (Kenny 2010). The logarithms keep one unusual day from ruining
    a score, and keep its scale alike between fits.

    Both covariances are widened for what a small background cannot show. A sample counts by its
    mean row. More than 256 features are first reduced by PCA.
    `embed` gives the mapped features at unit length; their cosine is less accurate than the score.

    Args:
        shrinkage: The share of the mean within-person variance added in every direction.
        standardize: Scale each feature to unit spread first. Turn it off for waveforms.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(20, 8)), 3, axis=0)
        >>> samples = list(people + 0.1 * rng.normal(size=people.shape))
        >>> matcher = PLDA().fit(samples[6:], [str(i // 3) for i in range(54)])
        >>> matcher.compare([matcher.enroll(samples[:2])], samples[2:4]).ravel() > -2
        array([ True, False])
    """

    def __init__(self, *, shrinkage: float = 0.02, standardize: bool = True) -> None:
        self.shrinkage = shrinkage
        self.standardize = standardize

    def fit(
        self,
        samples: Sequence[Values],
        people: Sequence[str],
        sessions: Sequence[str] | None = None,
    ) -> Self:
        if not self.shrinkage > 0:
            raise InputError(f"shrinkage must be above 0, got {self.shrinkage!r}.")
        _, owner, counts = np.unique(people, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise InputError(f"PLDA needs at least 2 background people, got {len(counts)}.")
        means = mean_vectors(samples).astype(np.float64)
        centres = np.zeros((len(counts), means.shape[1]))
        np.add.at(centres, owner, means / counts[owner, None])
        self.mean_ = centres.mean(axis=0)
        scale = feature_scale(means) if self.standardize else np.ones(means.shape[1])
        basis = _basis((means - self.mean_) / scale) / scale[:, None]

        between = _scatter((centres - self.mean_) @ basis, len(counts) - 1)
        within = _scatter((means - centres[owner]) @ basis, len(means) - len(counts))
        within += _ROW_SHARE * _row_scatter(samples, basis) + _BETWEEN_SHARE * between
        within += np.eye(len(within)) * (self.shrinkage * within.diagonal().mean() or 1)
        variances, axes = eigh(between, within)
        variances = variances.clip(0) + _UNSEEN_SHARE * variances.mean() / len(counts) ** 2 + 1e-9

        trust = variances / (variances + _HALF_TRUST)
        kept = trust >= 1e-3 * trust.max()
        self.axes_ = (basis @ (axes * np.sqrt(trust / trust.sum()))[:, kept]).astype(np.float32)
        self.commonness_ = (1 / (1 + variances[kept])).astype(np.float32)
        return self

    def embed(self, samples: Sequence[Values]) -> Array:
        return unit_length(self._project(samples))

    def enroll(self, samples: Sequence[Values]) -> Template:
        """One float32 vector, laid out so that a score is the logarithm of one dot product."""
        centre = self._project(samples).mean(axis=0)
        terms = np.append(centre, [centre @ centre + _DISTANCE_FLOOR, 1])
        return (terms / self._rarity(centre)).astype(np.float32)

    def compare(self, templates: Sequence[Template], probes: Sequence[Values]) -> Array:
        points = self._project(probes)
        squares = (points**2).sum(axis=1, keepdims=True)
        terms = np.hstack([-2 * points, np.ones_like(squares), squares])
        ratios = np.asarray(templates) @ (terms / self._rarity(points)[:, None]).T
        # Rounding can take the distance between two huge, equal vectors below zero.
        scores: Array = -np.log(np.maximum(ratios, _LEAST_RATIO)).T
        return scores

    def _project(self, samples: Sequence[Values]) -> Array:
        points: Array = (mean_vectors(samples) - self.mean_).astype(np.float32) @ self.axes_
        return points

    def _rarity(self, points: Array) -> Array:
        rarity: Array = (points**2 @ self.commonness_ + _RARITY_FLOOR) ** _RARITY_WEIGHT
        return rarity


def _basis(centred: Array) -> Array:
    """Features x dimensions: the features themselves, or their first principal axes."""
    if centred.shape[1] <= _MOST_DIMENSIONS:
        return np.eye(centred.shape[1])
    return principal_axes(centred.astype(np.float32))[1][:_MOST_DIMENSIONS].T


def _scatter(residuals: Array, freedom: int) -> Array:
    return (residuals.T @ residuals).astype(np.float64) / max(freedom, 1)


def _row_scatter(samples: Sequence[Values], basis: Array) -> Array:
    """The covariance of rows about their sample's mean, with every sample weighing the same."""
    blocks = [as_rows(sample) for sample in evenly(samples, _MOST_SAMPLES_FOR_ROWS)]
    residuals = [(rows - rows.mean(axis=0)) / len(rows) ** 0.5 for rows in blocks]
    return _scatter(np.concatenate(residuals) @ basis.astype(np.float32), len(blocks))
