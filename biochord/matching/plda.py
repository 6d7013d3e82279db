"""Probabilistic linear discriminant analysis with heavy tails."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.linalg import eigh

from biochord.arrays import Array, mean_of, unit_length
from biochord.component import NonNegative, Positive, Share
from biochord.errors import InputError
from biochord.matching.base import Ids, Samples, Template, VectorMatcher, as_rows, mean_vectors
from biochord.matching.rows import evenly, feature_scale, join_probes
from biochord.matching.whitening import principal_axes

_MOST_DIMENSIONS, _MOST_SAMPLES_FOR_ROWS = 256, 500  # These bound the time of a fit.
# This share of the scatter of rows within a sample is added to the covariance of a person's
# samples, to cover changes that the background never showed.
_ROW_SHARE = 0.1
# A few people span few directions, so each direction gets this / people^2 of the mean variance.
_UNSEEN_SHARE = 6.0
_HALF_WEIGHT = 0.7  # The between-person variance b at which an axis counts half in the distance.
_DISTANCE_FLOOR, _RARITY_FLOOR, _LEAST_RATIO = 0.05, 0.03, 1e-4  # These keep the logarithms finite.
_ROUNDS = 4  # Of weighing rows by their distance, and estimating the mean again.
_JOINT_FREEDOM, _AXIS_FREEDOM = 30.0, 4.0  # Student's degrees of freedom, for the two scores.
_CLIP = 4.0  # In standard deviations, so that two recordings with one fault do not match by it.


@dataclass(eq=False, repr=False, kw_only=True)
class PLDA(VectorMatcher):
    """Scores how near two samples are, given how rare each is among people.

    This is the two-covariance model (Ioffe 2006) with Student's t for the Gaussians (Kenny 2010).
    Features are mapped to axes on which one person varies by 1, and people by b. Both covariances
    are widened for what a small background cannot show. More than 256 features are first reduced
    by PCA. `embed` gives the mapped features; their cosine is less accurate than the score.

    With `score="distance"`, a sample counts by its mean row. For a probe x and a template y,

        score = -log(0.05 + D(x - y)) + 0.45 log(0.03 + R(x)) + 0.45 log(0.03 + R(y))

    where D is the mean of the squares with weights b / (b + 0.7), and R the same with each square
    divided by 1 + b. That is the logarithm of one dot product, and its scale is alike between fits.

    The other scores count rows. A row at squared distance q from the person weighs
    2 / (1 + q / median q). With n the sum of the weights, a sample is a weighted mean of variance
    v = 1 / n + `drift`. So one row, or an odd one, gives a score near 0. With k = b / (b + v_y),

        score = log t(x; k y, (1 - k) b + v_x) - log t(x; 0, b + v_x)

    Args:
        shrinkage: The share of the mean within-person variance added in every direction.
        standardize: Scale each feature to unit spread first. Turn it off for waveforms.
        score: "distance" suits many rows a sample, such as heartbeats. "joint" takes one t over
            all axes, for rows that go wrong as a whole, such as blinks. "axes" takes one t for
            each axis, for features that go wrong one at a time, such as a typist's.
        between_shrinkage: The share of each b that is replaced by their mean.
        drift: The variance that more rows do not average away, as a share of one row's.
        between_share: The share of the covariance between people that is added to a person's
            own. No b exceeds its inverse by much, so no axis is trusted without limit.
        rarity: The weight of the terms in R. Use 0 for features that another sensor shifts for
            everyone, which would make all its users rare, and so alike.

    Attributes:
        mean_: The mean person, (features,).
        axes_: The map, (features, axes).
        between_: b, (axes,).
        limits_: Where rows count: the range to which they are clipped, (2, features).
        usual_: Where rows count: the median of q.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(20, 8)), 3, axis=0)
        >>> samples = list(people + 0.1 * rng.normal(size=people.shape))
        >>> matcher = PLDA().fit(samples[6:], [str(i // 3) for i in range(54)])
        >>> matcher.compare([matcher.enroll(samples[:2])], samples[2:4]).ravel() > -2
        array([ True, False])
    """

    shrinkage: Positive = 0.02
    standardize: bool = True
    score: Literal["distance", "joint", "axes"] = "distance"
    between_shrinkage: Share = 0.0
    drift: NonNegative = 0.0
    between_share: NonNegative = 0.015
    rarity: Share = 0.45

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        names, owner = np.unique(list(people), return_inverse=True)
        if len(names) < 2:
            raise InputError(f"PLDA needs at least 2 background people, got {len(names)}.")
        rows, counts = join_probes(samples) if self._counts_rows else (mean_vectors(samples), 1)
        rows, owner = rows.astype(np.float64), owner.repeat(counts)
        middle, spread = rows.mean(axis=0), feature_scale(rows)
        if self._counts_rows:
            self.limits_ = middle + np.outer([-_CLIP, _CLIP], spread)
            rows = rows.clip(*self.limits_)
        scale = spread if self.standardize else np.ones(len(spread))
        basis = _basis((rows - middle) / scale) / scale[:, None]
        points = (rows - middle) @ basis

        weights, repeated = np.ones(len(rows)), np.bincount(owner)[owner] > 1
        lone = not repeated.any()
        for _ in range(_ROUNDS if self._counts_rows else 1):
            centres = _centres(points, owner, weights)
            between, residuals = np.atleast_2d(np.cov(centres.T)), points - centres[owner]
            if not self._counts_rows:
                within = _scatter(residuals, len(rows) - len(names))
                within = self._widened(within + _ROW_SHARE * _row_scatter(samples, basis), between)
                break
            if lone:
                # With one row from each person, the spread between people is all there is.
                residuals, repeated = points, np.ones_like(repeated)
            within = _scatter(residuals * np.sqrt(weights)[:, None], weights[repeated].sum())
            within = self._widened(within, between)
            distances = np.vecdot(residuals @ np.linalg.inv(within), residuals)
            self.usual_ = float(np.median(distances[repeated])) or 1.0
            weights = self._weights(distances)

        variances, axes = eigh(between, within)
        lent = (self.between_shrinkage + _UNSEEN_SHARE / len(names) ** 2) * variances.mean()
        variances = (1 - self.between_shrinkage) * variances.clip(0) + lent + 1e-9
        trust = distance_scales(variances) ** 2
        kept = trust >= 1e-3 * trust.max()
        self.mean_ = _centres(rows, owner, weights).mean(axis=0)
        self.axes_, self.between_ = (basis @ axes[:, kept]).astype(np.float32), variances[kept]
        vars(self).pop("_per_axis", None)
        return self

    def embed(self, samples: Samples) -> Array:
        if not self._counts_rows:
            return unit_length(self._project(samples))
        means = np.array([self._summary(as_rows(sample))[:-1] for sample in samples])
        return unit_length(means * np.sqrt(self.between_ / (self.between_ + 1))).astype(np.float32)

    def enroll(self, samples: Samples) -> Template:
        """One float32 vector: the terms of the dot product, or else the mean and its variance."""
        if self._counts_rows:
            return self._summary(join_probes(samples)[0]).astype(np.float32)
        centre = self._project(samples).mean(axis=0)
        terms = np.append(centre, [centre @ centre + _DISTANCE_FLOOR, 1])
        return (terms / self._rarity(centre)).astype(np.float32)

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        if self._counts_rows:
            return self._likelihood_ratios(np.asarray(templates), probes)
        points = self._project(probes)
        terms = np.ones((points.shape[1] + 2, len(points)), points.dtype)
        terms[:-2], terms[-1] = -2 * points.T, np.vecdot(points, points)
        ratios = np.asarray(templates) @ (terms / self._rarity(points))
        # Rounding can take the distance between two huge, equal vectors below zero.
        scores: Array = -np.log(np.maximum(ratios, _LEAST_RATIO)).T
        return scores

    @property
    def _counts_rows(self) -> bool:
        return self.score != "distance"

    @cached_property
    def _per_axis(self) -> Array:
        """The `distance_scales`, and what each axis weighs in the rarity."""
        return np.array([distance_scales(self.between_), 1 / (1 + self.between_)], np.float32)

    def _widened(self, within: Array, between: Array) -> Array:
        within = within + self.between_share * between
        ridge = self.shrinkage * within.diagonal().mean() or 1
        return np.asarray(within + ridge * np.eye(len(within)))

    def _project(self, samples: Samples) -> Array:
        centred = (mean_vectors(samples) - self.mean_).astype(np.float32)
        points: Array = centred @ self.axes_ * self._per_axis[0]
        return points

    def _rarity(self, points: Array) -> Array:
        rarity: Array = (points**2 @ self._per_axis[1] + _RARITY_FLOOR) ** self.rarity
        return rarity

    def _weights(self, distances: Array) -> Array:
        return 2 / (1 + distances / self.usual_)

    def _summary(self, rows: Array) -> Array:
        """The weighted mean on the axes, and last its variance."""
        points = (rows.clip(*self.limits_) - self.mean_) @ self.axes_
        person = np.zeros(points.shape[1])
        for _ in range(_ROUNDS):
            weights = self._weights(((points - person) ** 2).sum(axis=1))
            count = weights.sum()
            person = weights @ points * self.between_ / (count * self.between_ + 1)
        return np.append(weights @ points / count, 1 / count + self.drift)

    def _likelihood_ratios(self, templates: Array, probes: Samples) -> Array:
        trust = self.between_ / (self.between_ + templates[:, -1:])
        expected, doubt = trust * templates[:, :-1], self.between_ * (1 - trust)
        scores = np.empty((len(probes), len(templates)))
        for row, probe in enumerate(probes):
            mean, variance = np.split(self._summary(as_rows(probe)), [-1])
            own = self._log_density(mean - expected, doubt + variance)
            scores[row] = own - self._log_density(mean, self.between_ + variance)
        return scores

    def _log_density(self, offsets: Array, variances: Array) -> Array:
        """Of Student's t with a diagonal scale, up to a constant."""
        squares = offsets**2 / variances
        if self.score == "joint":
            tail = (_JOINT_FREEDOM + offsets.shape[-1]) * np.log1p(squares.sum(-1) / _JOINT_FREEDOM)
        else:
            tail = (_AXIS_FREEDOM + 1) * np.log1p(squares / _AXIS_FREEDOM).sum(axis=-1)
        density: Array = -0.5 * (np.log(variances).sum(axis=-1) + tail)
        return density


def distance_scales(between: Array) -> Array:
    """The factor for each axis that makes a squared length the weighted mean of the squares."""
    trust = between / (between + _HALF_WEIGHT)
    scales: Array = np.sqrt(trust / trust.sum())
    return scales


def _basis(centred: Array) -> Array:
    """Features x dimensions: the features themselves, or their first principal axes."""
    if centred.shape[1] <= _MOST_DIMENSIONS:
        return np.eye(centred.shape[1])
    return principal_axes(centred.astype(np.float32))[1][:_MOST_DIMENSIONS].T


def _centres(rows: Array, owner: Array, weights: Array) -> Array:
    """Each person's weighted mean row, as people x dimensions."""
    order, counts = np.argsort(owner, kind="stable"), np.bincount(owner)
    sums = np.add.reduceat(rows[order] * weights[order, None], counts.cumsum() - counts)
    return np.asarray(sums / np.bincount(owner, weights)[:, None])


def _scatter(residuals: Array, freedom: float) -> Array:
    return (residuals.T @ residuals).astype(np.float64) / max(freedom, 1)


def _row_scatter(samples: Samples, basis: Array) -> Array:
    """The covariance of rows about their sample's mean, with every sample weighing the same."""
    blocks = [as_rows(sample) for sample in evenly(samples, _MOST_SAMPLES_FOR_ROWS)]
    residuals = np.concatenate([(rows - mean_of(rows, 0)) / len(rows) ** 0.5 for rows in blocks])
    if len(basis) > _MOST_DIMENSIONS:
        return _scatter(residuals @ basis.astype(np.float32), len(blocks))
    # The basis only scales the features, which is quicker done to their covariance.
    scales = basis.diagonal()
    return np.asarray(_scatter(residuals, len(blocks)) * np.outer(scales, scales))
