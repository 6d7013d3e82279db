"""A likelihood ratio for samples that hold anything from one blink to dozens."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.linalg import eigh

from biochord.arrays import Array, unit_length
from biochord.errors import InputError
from biochord.matching.base import Template, Values, VectorMatcher, as_rows
from biochord.matching.rows import feature_scale

_ROUNDS = 4
_FREEDOM = 30.0
# Features are clipped at this many deviations, so two recordings with one fault do not match by it.
_REACH = 4.0


class RowPLDA(VectorMatcher):
    """Two-covariance PLDA (Ioffe 2006) that counts a sample's rows and discounts odd ones.

    On axes where one person's rows have unit variance and people's means have variances b, a
    sample is the weighted mean of its rows. A row at squared distance q from the person weighs
    2 / (1 + q / median q). With n the sum of the weights, the mean has variance 1 / n + `drift`.
    The score is the log ratio of the probe's density given the template to its density among
    all people, both as Student's t. So one blink, or an odd one, gives a score near 0.

    `embed` gives the mean at unit length; that cosine is less accurate than the score.

    Args:
        shrinkage: The share of the within-person covariance replaced by its mean variance.
        between_shrinkage: The same between people, since a few people span few directions.
        drift: The variance that more rows do not average away, as a share of one row's.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(20, 1, 8)), 2, axis=0)
        >>> samples = list(people + 0.5 * rng.normal(size=(40, 5, 8)))
        >>> matcher = RowPLDA().fit(samples[4:], [str(i // 2) for i in range(36)])
        >>> matcher.compare([matcher.enroll(samples[:1])], samples[1:3]).ravel() > 0
        array([ True, False])
    """

    def __init__(
        self, *, shrinkage: float = 0.03, between_shrinkage: float = 0.5, drift: float = 0.25
    ) -> None:
        self.shrinkage = shrinkage
        self.between_shrinkage = between_shrinkage
        self.drift = drift

    def fit(
        self,
        samples: Sequence[Values],
        people: Sequence[str],
        sessions: Sequence[str] | None = None,
    ) -> Self:
        if not (0 < self.shrinkage <= 1 and 0 <= self.between_shrinkage <= 1 and self.drift >= 0):
            raise InputError(f"Shrinkages must lie in (0, 1] and drift be 0 or more, got {self}.")
        blocks = [as_rows(sample) for sample in samples]
        rows = np.concatenate(blocks, dtype=np.float64)
        names, owner = np.unique(np.repeat(people, [len(b) for b in blocks]), return_inverse=True)
        if not 2 <= len(names) < len(rows):
            raise InputError(
                "The background needs two or more people, and some with several blinks; "
                f"got {len(rows)} from {len(names)}."
            )
        self.centre_, self.scale_ = rows.mean(axis=0), feature_scale(rows)
        rows = self._standard(rows)

        weights = np.ones(len(rows))
        repeated = np.bincount(owner)[owner] > 1
        for _ in range(_ROUNDS):
            means = np.zeros((len(names), rows.shape[1]))
            np.add.at(means, owner, rows * (weights / np.bincount(owner, weights)[owner])[:, None])
            residuals = rows - means[owner]
            scatter = (residuals.T * weights) @ residuals / weights[repeated].sum()
            variances, axes = np.linalg.eigh(_shrunk(scatter, self.shrinkage))
            whitener = axes / np.sqrt(variances)
            distances = ((residuals @ whitener) ** 2).sum(axis=1)
            self.usual_ = float(np.median(distances[repeated])) or 1.0
            weights = self._weights(distances)

        self.mean_ = means.mean(axis=0)
        white = (means - self.mean_) @ whitener
        self.between_, axes = eigh(_shrunk(white.T @ white / len(names), self.between_shrinkage))
        self.axes_ = whitener @ axes
        return self

    def embed(self, samples: Sequence[Values]) -> Array:
        means = np.array([self._summary(as_rows(sample))[:-1] for sample in samples])
        return unit_length(means * np.sqrt(self.between_ / (self.between_ + 1))).astype(np.float32)

    def enroll(self, samples: Sequence[Values]) -> Template:
        """The weighted mean and then its variance, as one float32 vector."""
        return self._summary(np.concatenate([as_rows(s) for s in samples])).astype(np.float32)

    def compare(self, templates: Sequence[Template], probes: Sequence[Values]) -> Array:
        stacked = np.asarray(templates)
        trust = self.between_ / (self.between_ + stacked[:, -1:])
        expected, doubt = trust * stacked[:, :-1], self.between_ * (1 - trust)
        scores = np.empty((len(probes), len(stacked)))
        for row, probe in enumerate(probes):
            mean, variance = np.split(self._summary(as_rows(probe)), [-1])
            own = _log_density(mean - expected, doubt + variance)
            scores[row] = own - _log_density(mean, self.between_ + variance)
        return scores

    def _standard(self, rows: Array) -> Array:
        standard: Array = np.clip((rows - self.centre_) / self.scale_, -_REACH, _REACH)
        return standard

    def _weights(self, distances: Array) -> Array:
        return 2 / (1 + distances / self.usual_)

    def _summary(self, rows: Array) -> Array:
        points = (self._standard(rows) - self.mean_) @ self.axes_
        person = np.zeros(points.shape[1])
        for _ in range(_ROUNDS):
            weights = self._weights(((points - person) ** 2).sum(axis=1))
            count = weights.sum()
            person = weights @ points * self.between_ / (count * self.between_ + 1)
        return np.append(weights @ points / count, 1 / count + self.drift)


def _shrunk(covariance: Array, share: float) -> Array:
    level = covariance.diagonal().mean() or 1.0
    shrunk: Array = (1 - share) * covariance + share * level * np.eye(len(covariance))
    return shrunk


def _log_density(offsets: Array, variances: Array) -> Array:
    """Of a multivariate Student's t with a diagonal scale, up to a constant."""
    distance = (offsets**2 / variances).sum(axis=-1)
    tail = (_FREEDOM + offsets.shape[-1]) * np.log1p(distance / _FREEDOM)
    density: Array = -0.5 * (np.log(variances).sum(axis=-1) + tail)
    return density
