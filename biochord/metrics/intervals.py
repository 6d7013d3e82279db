"""95% intervals and paired tests that resample people, since one person's trials go together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.metrics.equal_error import eer
from biochord.metrics.inputs import as_scores
from biochord.metrics.resampling import Replicates


class Interval(NamedTuple):
    """A 95% confidence interval."""

    low: float
    high: float


class PairedTest(NamedTuple):
    """The first system's EER minus the second's, its interval, and the two-sided p value."""

    difference: float
    interval: Interval
    p: float


def zero_error_bound(independent_trials: int) -> float:
    """The rate that no errors in n trials rule out with 95% confidence: 1 - 0.05^(1/n), or ~3/n.

    Examples:
        >>> round(zero_error_bound(300), 4)
        0.0099
    """
    if independent_trials < 1:
        raise InputError(f"A bound needs at least one trial, got {independent_trials}.")
    return float(1 - 0.05 ** (1 / independent_trials))


def rate_interval(
    errors: ArrayLike, claimed: ArrayLike, actual: ArrayLike, *, draws: int = 1000, seed: int = 0
) -> Interval:
    """The interval of a FAR or FRR, given for each of its trials whether it was an error.

    Resampling cannot show a kind of person who is not in the data. So the interval reaches at
    least the `zero_error_bound` for the number of people (FRR) or of pairs of people (FAR).

    Examples:
        >>> people = np.repeat(np.arange(100), 5)
        >>> np.round(rate_interval(np.zeros(500, dtype=bool), people, people), 3)
        array([0.  , 0.03])
    """
    wrong = as_scores(errors, "trial") != 0
    resampled = Replicates(claimed, actual, len(wrong), draws, seed)
    low, high = _percentiles(resampled.shares(wrong))
    unseen = zero_error_bound(resampled.own_people + resampled.pairs)
    return Interval(min(low, 1 - unseen), max(high, unseen))


def eer_interval(
    scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, *, draws: int = 1000, seed: int = 0
) -> Interval:
    """The interval of the pooled EER. Trials where `claimed` equals `actual` are genuine.

    Like `rate_interval`, it reaches at least the `zero_error_bound` for the number of people.
    """
    values = as_scores(scores, "trial")
    resampled = Replicates(claimed, actual, len(values), draws, seed)
    low, high = _percentiles(resampled.eers(values))
    return Interval(low, max(high, zero_error_bound(resampled.own_people)))


def paired_eer_test(
    scores_a: ArrayLike,
    scores_b: ArrayLike,
    claimed: ArrayLike,
    actual: ArrayLike,
    *,
    draws: int = 1000,
    seed: int = 0,
) -> PairedTest:
    """Test whether two systems' EERs on the same trials differ, resampling both alike.

    The difference is negative when the first is better. `p` is twice the share of replicates on
    the rarer side of zero, ties included, and so never below `2 / (draws + 1)`.
    """
    first, second = as_scores(scores_a, "first"), as_scores(scores_b, "second")
    if len(first) != len(second):
        raise InputError(f"Paired scores need the same trials, got {len(first)} and {len(second)}.")
    resampled = Replicates(claimed, actual, len(first), draws, seed)
    differences = (resampled.eers(first) - resampled.eers(second)).round(12)
    rarer = min(np.sum(differences <= 0), np.sum(differences >= 0))
    eer_a, eer_b = (eer(s[resampled.genuine], s[~resampled.genuine]) for s in (first, second))
    p = min(1.0, float(2 * (rarer + 1) / (len(differences) + 1)))
    return PairedTest(eer_a - eer_b, _percentiles(differences), p)


def _percentiles(replicates: Array) -> Interval:
    if not len(replicates):
        raise InputError("No replicate held the trials needed; raise `draws`.")
    return Interval(*np.quantile(replicates, [0.025, 0.975]).tolist())
