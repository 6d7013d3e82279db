"""Error rates at one threshold, the threshold for a FAR, and detection costs."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.errors import InputError
from biochord.metrics.curves import between, just_above, roc
from biochord.metrics.inputs import (
    as_scores,
    both_classes,
    check_fraction,
    checked_threshold,
    finite,
)


class Rates(NamedTuple):
    """The error rates at one threshold.

    Attributes:
        far: The share of all impostor trials that was accepted.
        frr: The share of all genuine trials that was not, with or without a score.
        fmr: The FAR among the trials with a score, and `fnmr` the FRR. NaN if none has one.
        hter: The half total error rate, (FAR + FRR) / 2.
        genuine: The number of genuine trials, and `impostor` of the others.
    """

    far: float
    frr: float
    fmr: float
    fnmr: float
    hter: float
    genuine: int
    impostor: int


def rates(genuine: ArrayLike, impostor: ArrayLike, threshold: float) -> Rates:
    """Count the errors when scores at or above `threshold` are accepted.

    Examples:
        >>> result = rates([0.9, 0.8, 0.2, np.nan], [0.1, 0.6], threshold=0.5)
        >>> result.far, result.frr, round(result.fnmr, 3)
        (0.5, 0.5, 0.333)
    """
    checked_threshold(threshold)
    mated, others = both_classes(genuine, impostor)
    own, rivals = finite(mated), finite(others)
    missed, matched = int(np.sum(own < threshold)), int(np.sum(rivals >= threshold))
    far, frr = matched / len(others), (missed + len(mated) - len(own)) / len(mated)
    fmr, fnmr = matched / (len(rivals) or math.nan), missed / (len(own) or math.nan)
    return Rates(far, frr, fmr, fnmr, (far + frr) / 2, len(mated), len(others))


def threshold_at_far(impostor: ArrayLike, far: float, genuine: ArrayLike | None = None) -> float:
    """A finite threshold that accepts as many of these impostor trials as `far` allows, or fewer.

    Tied scores are rejected together if accepting them would pass `far`. Given genuine scores,
    the threshold rises as far as it can without rejecting one more of them, to the middle of
    that gap. It describes these scores: new people need a margin on top.

    Examples:
        >>> threshold_at_far([1, 2, 3, 4], far=0.25)
        3.5
        >>> threshold_at_far([1, 2, 3, 4], far=0.25, genuine=[8, 9])
        6.0
    """
    check_fraction(far, "far")
    trials = as_scores(impostor, "impostor")
    others = finite(trials)
    mated = np.empty(0) if genuine is None else finite(as_scores(genuine, "genuine"))
    if not len(others) + len(mated):
        raise InputError("No trial has a score, so there is nothing to set a threshold by.")
    # The small term undoes rounding: 0.29 * 100 is 28.999...
    to_reject = len(others) - math.floor(far * len(trials) + 1e-9)
    floor = np.partition(others, to_reject - 1)[to_reject - 1] if to_reject > 0 else -np.inf
    candidates = mated[mated > floor] if np.any(mated > floor) else others[others > floor]
    if not len(candidates):
        return just_above(floor)
    accepted = candidates.min()
    rejected = np.concatenate([others[others < accepted], mated[mated < accepted]])
    return between(rejected.max(), accepted) if len(rejected) else float(accepted)


def frr_at_far(genuine: ArrayLike, impostor: ArrayLike, far: float) -> float:
    """The lowest FRR of any threshold whose FAR on these scores is at most `far`."""
    check_fraction(far, "far")
    mated, others = both_classes(genuine, impostor)
    if not np.isfinite(mated).any():
        return 1.0
    return rates(mated, others, threshold_at_far(others, far, mated)).frr


def min_dcf(
    genuine: ArrayLike,
    impostor: ArrayLike,
    *,
    prior: float = 0.01,
    miss_cost: float = 1.0,
    false_accept_cost: float = 1.0,
) -> float:
    """The least of `miss_cost * prior * FRR + false_accept_cost * (1 - prior) * FAR`.

    As in NIST's speaker evaluations, it is divided by the cost of the better fixed decision,
    so 1 is no better than rejecting (or accepting) everyone. `prior` is the share of genuine
    attempts expected in use.
    """
    miss, false_accept = miss_cost * prior, false_accept_cost * (1 - prior)
    if not (0 < prior < 1 and miss > 0 and false_accept > 0):
        raise InputError("prior must lie between 0 and 1, and both costs must be positive.")
    far, frr, _ = roc(genuine, impostor)
    return float(np.min(miss * frr + false_accept * far) / min(miss, false_accept))


def cllr(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The cost in bits of natural-log likelihood ratios (Brümmer and du Preez 2006).

    `(mean(log2(1 + exp(-genuine))) + mean(log2(1 + exp(impostor)))) / 2`: 0 is perfect, and
    1 is what no information costs. A trial without a score has a log ratio of 0.
    """
    mated, others = (np.where(np.isnan(s), 0, s) for s in both_classes(genuine, impostor))
    nats = np.logaddexp(0, -mated).mean() + np.logaddexp(0, others).mean()
    return float(nats / (2 * np.log(2)))
