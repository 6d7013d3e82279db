"""How much each modality counts. All weights sum to 1."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.fusion.calibration import fit_logistic
from biochord.fusion.normalisation import Normaliser, by_class
from biochord.metrics import auc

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
