"""Matchers by distance: to the enrolled mean, or to the nearest enrolled rows."""

from collections.abc import Sequence
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from biochord.arrays import Array
from biochord.component import Count
from biochord.errors import UnusableError
from biochord.matching.base import Ids, Matcher, Samples, Template, mean_vectors
from biochord.matching.rows import join_probes, mean_per_probe, stack_rows
from biochord.matching.whitening import WhitenedCosine

Metric: TypeAlias = Literal["euclidean", "manhattan", "mahalanobis", "cosine"]

_SCIPY_NAMES = {
    "euclidean": "euclidean",
    "manhattan": "cityblock",
    "mahalanobis": "euclidean",
    "cosine": "cosine",
}
_MOST_ROWS = 500  # In a template of `NearestNeighbours`.
# A share of the median deviation, so a feature that was steady at enrolment cannot decide alone.
_LEAST_DEVIATION = 0.01


class _MetricMatcher(Matcher):
    """Mahalanobis is Euclidean after whitening by the background's within-person covariance."""

    metric: Metric

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        if self.metric == "mahalanobis":
            self.whitener_ = WhitenedCosine().fit(samples, people)
        return self

    def _place(self, rows: Array) -> Array:
        return self.whitener_.whiten(rows) if self.metric == "mahalanobis" else rows


class Distance(_MetricMatcher):
    """Minus the distance d from a probe's mean row to the enrolled mean.

    Args:
        metric: "euclidean", "manhattan", "cosine", or "mahalanobis" (up to a common factor) by
            the background's shrunk within-person covariance. Only that one uses the background.
        scaled: Divide each feature by the enrolment's own mean absolute deviation. With
            "manhattan" this is the scaled Manhattan detector of Killourhy and Maxion (2009).
        reciprocal: Score 1 / (1 + d), which lies between 0 and 1, instead of -d.

    Attributes:
        whitener_: For "mahalanobis", the fitted `WhitenedCosine`.

    Examples:
        >>> matcher = Distance("euclidean", reciprocal=True)
        >>> matcher.compare([matcher.enroll([np.zeros(2)])], [np.array([0.0, 3.0])])
        array([[0.25]])
    """

    def __init__(
        self, metric: Metric = "euclidean", *, scaled: bool = False, reciprocal: bool = False
    ) -> None:
        self.metric = metric
        self.scaled = scaled
        self.reciprocal = reciprocal

    def enroll(self, samples: Samples) -> Template:
        rows = self._place(join_probes(samples)[0])
        centre = rows.mean(axis=0)
        if not self.scaled:
            return centre
        if (rows == rows[0]).all():
            raise UnusableError("A scaled distance needs two or more different samples to enrol.")
        deviation = np.abs(rows - centre).mean(axis=0)
        least = _LEAST_DEVIATION * np.median(deviation[np.ptp(rows, axis=0) > 0])
        return np.array([centre, np.maximum(deviation, least)])

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        vectors, name = self._place(mean_vectors(probes)), _SCIPY_NAMES[self.metric]
        if self.scaled:
            distances: Array = np.hstack(
                [cdist(vectors / scale, [centre / scale], name) for centre, scale in templates]
            )
        else:
            distances = cdist(vectors, np.asarray(templates), name)
        return 1 / (1 + distances) if self.reciprocal else -distances


class NearestNeighbours(_MetricMatcher):
    """Minus the mean distance from each probe row to its k nearest enrolled rows.

    Args:
        k: How many neighbours; all of them if fewer are enrolled. A template keeps 500 rows.
        metric: As for `Distance`.

    Examples:
        >>> matcher = NearestNeighbours(2)
        >>> template = matcher.enroll([np.array([[0.0], [2.0], [50.0]])])
        >>> matcher.compare([template], [np.array([3.0])])
        array([[-2.]])
    """

    def __init__(self, k: Count = 3, *, metric: Metric = "euclidean") -> None:
        self.k = k
        self.metric = metric

    def enroll(self, samples: Samples) -> Template:
        return self._place(stack_rows(samples, _MOST_ROWS))

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        rows, counts = join_probes(probes)
        rows, name = self._place(rows), _SCIPY_NAMES[self.metric]
        nearest = (np.sort(cdist(rows, template, name))[:, : self.k] for template in templates)
        return -mean_per_probe(np.column_stack([near.mean(axis=1) for near in nearest]), counts)
