"""Bringing scores to one scale, and weighing each modality on it. All weights sum to 1."""

from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from biochord.arrays import Array
from biochord.component import Component
from biochord.errors import InputError
from biochord.metrics import auc
from biochord.metrics.inputs import both_classes

_MOST_IMPOSTORS = 50_000
_MAD_TO_SIGMA = 1.4826  # The standard deviation of normal scores, in median absolute deviations.


class Calibration(Component):
    """Maps a score to ln(p(score | genuine) / p(score | impostor)) by a rising straight line.

    It is a logistic regression that weighs both kinds of trial equally (Brümmer and du Preez
    2006). Between unit normals at 0 and 2, the true ratio is 2 s - 2:

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> line = Calibration().fit(rng.normal(2, 1, 50_000), rng.normal(0, 1, 50_000))
        >>> line.llr([0.0, 2.0]).round(1)
        array([-2.,  2.])
    """

    def fit(self, genuine: ArrayLike, impostor: ArrayLike) -> Self:
        """Learn from the scores of people whom the matcher never saw."""
        mated, others = both_classes(genuine, impostor, compared_only=True)
        scores = np.concatenate([mated, others])
        is_mated = np.arange(len(scores)) < len(mated)
        (slope,), offset = fit_logistic(scores[:, None], is_mated)
        self.slope_, self.neutral_ = float(slope), float(-offset / slope)
        return self

    def llr(self, scores: ArrayLike) -> Array:
        """Natural-log likelihood ratios: 0 is no evidence either way."""
        ratios: Array = self.slope_ * (np.asarray(scores, dtype=float) - self.neutral_)
        return ratios


def fit_logistic(scores: Array, genuine: Array, *, pull: float = 0.0) -> tuple[Array, float]:
    """Positive weights and an offset that turn trials x modalities into log-likelihood ratios.

    `pull` is the penalty on weights that differ from their mean, relative to that mean.
    """
    kept = thinned(genuine)
    scores, genuine = scores[kept], genuine[kept]
    # Scores of any size and offset then start equally near the answer.
    centre, spread = scores.mean(axis=0), scores.std(axis=0).mean() or 1.0
    scores, weights = (scores - centre) / spread, balanced_weights(genuine)
    # Targets just short of 0 and 1 keep the slope finite when the classes separate (Platt 1999).
    doubt = 1 / (genuine.sum() + 2)
    targets = np.where(genuine, 1 - doubt, min(doubt, 1 / ((~genuine).sum() + 2)))

    def cost(line: Array) -> tuple[float, Array]:
        slopes, logits = line[:-1], scores @ line[:-1] + line[-1]
        errors = weights * (expit(logits) - targets)
        uneven = slopes / slopes.mean() - 1
        loss = weights @ (np.logaddexp(0, logits) - targets * logits) + pull * (uneven @ uneven)
        push = 2 * pull * (uneven - (uneven @ (uneven + 1)) / len(slopes)) / slopes.mean()
        return float(loss), np.append(errors @ scores + push, errors.sum())

    count = scores.shape[1]
    bounds = [(1e-6, None)] * count + [(None, None)]
    line = scipy.optimize.minimize(cost, np.append(np.ones(count), 0), jac=True, bounds=bounds).x
    return line[:-1] / spread, float(line[-1] - centre @ line[:-1] / spread)


def thinned(genuine: Array) -> Array:
    """Which trials to learn from: the genuine ones, and enough impostors, picked at random."""
    share = _MOST_IMPOSTORS / (~genuine).sum()
    kept: Array = genuine | (np.random.default_rng(0).random(len(genuine)) < share)
    return kept


def balanced_weights(genuine: Array) -> Array:
    """Trial weights that sum to a half for each kind of trial."""
    weights: Array = np.where(genuine, 0.5 / genuine.sum(), 0.5 / (~genuine).sum())
    return weights


class Normaliser(Component):
    """Rescales each column of a trials x modalities array. NaN stays NaN.

    Args:
        method: "z" or "median-mad" (of the impostor scores), "min-max" (of all scores), "tanh"
            (of the genuine scores; Jain, Nandakumar and Ross 2005), "llr" (calibrated
            log-likelihood ratios), "probability" (that of a true claim, at even odds) or "none".

    Examples:
        >>> scores, genuine = np.array([[10.0], [20.0], [50.0]]), np.array([False, False, True])
        >>> Normaliser("min-max").fit(scores, genuine).transform(scores).ravel()
        array([0.  , 0.25, 1.  ])
    """

    ranges = {"method": ("none", "z", "min-max", "median-mad", "tanh", "llr", "probability")}

    def __init__(self, method: str = "z") -> None:
        self.method = method

    def fit(self, scores: Array, genuine: Array) -> Self:
        """Learn each column's centre and scale."""
        lines = []
        for mated, others in by_class(scores, genuine):
            centre, scale = self._centre_and_scale(mated, others)
            lines.append((centre, scale or np.concatenate([mated, others]).std() or 1.0))
        self.centre_, self.scale_ = np.array(lines).T
        return self

    def transform(self, scores: Array) -> Array:
        """The scores on the common scale."""
        scaled: Array = (scores - self.centre_) / self.scale_
        return expit(scaled) if self.method in ("tanh", "probability") else scaled

    def _centre_and_scale(self, genuine: Array, impostor: Array) -> tuple[float, float]:
        match self.method:
            case "z":
                return impostor.mean(), impostor.std()
            case "min-max":
                scores = np.concatenate([genuine, impostor])
                return scores.min(), np.ptp(scores)
            case "median-mad":
                median = float(np.median(impostor))
                return median, _MAD_TO_SIGMA * float(np.median(np.abs(impostor - median)))
            case "tanh":
                # (tanh(0.01 z) + 1) / 2 is the logistic function of 0.02 z.
                return genuine.mean(), 50 * genuine.std()
            case "llr" | "probability":
                line = Calibration().fit(genuine, impostor)
                return line.neutral_, 1 / line.slope_
        return 0.0, 1.0


def by_class(scores: Array, genuine: Array) -> list[tuple[Array, Array]]:
    """Each column's finite genuine and impostor scores."""
    return [(s[genuine & np.isfinite(s)], s[~genuine & np.isfinite(s)]) for s in scores.T]


SHRINKAGE = 2.0
"""The pull of learned weights towards where they start, for one person. It fades with more."""


def given_weights(given: ArrayLike, count: int) -> Array:
    """The user's weights, checked."""
    weights = np.asarray(given)
    numbers = weights.shape == (count,) and weights.dtype.kind in "iuf"
    if not numbers or not 0 < weights.min() <= weights.max() < np.inf:
        raise InputError(f"Give {count} positive weights, as a list in order; got {given!r}.")
    return _shares(weights)


def separation_weights(scores: Array, genuine: Array, people: int) -> Array:
    """By the probit of each modality's AUC, after adding one person at chance.

    Few people cannot show which of two good modalities is better, and get nearly equal weights.
    """
    areas = np.array([auc(*kinds) for kinds in by_class(scores, genuine)])
    return _shares(np.maximum(ndtri((people * areas + 0.5) / (people + 1)), 0.01))


def sum_weights(scores: Array, genuine: Array, people: int) -> Array:
    """`separation_weights`, moved by logistic regression as far as this many people justify."""
    start = separation_weights(scores, genuine, people)
    filled = np.where(np.isnan(scores), Normaliser("llr").fit(scores, genuine).centre_, scores)
    return _shares(start * fit_logistic(filled * start, genuine, pull=SHRINKAGE / people)[0])


def _shares(weights: Array) -> Array:
    shares: Array = weights / weights.sum()
    return shares
