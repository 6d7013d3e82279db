"""95% intervals and paired tests that resample people, since one person's trials go together.

Each replicate draws the people with replacement. A genuine trial then counts as often as its
person was drawn, and an impostor trial by the product for its two people (Poh and Bengio 2007).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.metrics.equal_error import crossing, eer
from biochord.metrics.inputs import as_scores, both_classes, number_people

_BATCH_CELLS = 200_000  # Replicates x trials held at once.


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

    Example:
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

    Example:
        >>> people = np.repeat(np.arange(100), 5)
        >>> np.round(rate_interval(np.zeros(500, dtype=bool), people, people), 3)
        array([0.  , 0.03])
    """
    wrong = as_scores(errors, "trial") != 0
    resampled = _Resampled(claimed, actual, len(wrong), draws, seed)
    trials = resampled.total(np.ones_like(wrong))
    drawn = trials > 0
    low, high = _percentiles(resampled.total(wrong)[drawn] / trials[drawn])
    pairs = np.unique(resampled.claimed * len(resampled.counts) + resampled.actual)
    unseen = zero_error_bound(len(pairs))
    return Interval(min(low, 1 - unseen), max(high, unseen))


def eer_interval(
    scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, *, draws: int = 1000, seed: int = 0
) -> Interval:
    """The interval of the pooled EER. Trials where `claimed` equals `actual` are genuine.

    Like `rate_interval`, it reaches at least the `zero_error_bound` for the number of people.
    """
    values = as_scores(scores, "trial")
    resampled = _Resampled(claimed, actual, len(values), draws, seed)
    low, high = _percentiles(resampled.eers(values))
    people = np.unique(resampled.actual[resampled.genuine])
    return Interval(low, max(high, zero_error_bound(len(people))))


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
    resampled = _Resampled(claimed, actual, len(first), draws, seed)
    differences = (resampled.eers(first) - resampled.eers(second)).round(12)
    rarer = min(np.sum(differences <= 0), np.sum(differences >= 0))
    eer_a, eer_b = (eer(s[resampled.genuine], s[~resampled.genuine]) for s in (first, second))
    p = min(1.0, float(2 * (rarer + 1) / (len(differences) + 1)))
    return PairedTest(eer_a - eer_b, _percentiles(differences), p)


class _Resampled:
    """Bootstrap replicates of a list of trials; `counts` is people x replicates."""

    def __init__(
        self, claimed: ArrayLike, actual: ArrayLike, trials: int, draws: int, seed: int
    ) -> None:
        people, self.claimed, self.actual = number_people(claimed, actual, trials)
        self.genuine = self.claimed == self.actual
        chances = np.full(len(people), 1 / len(people))
        self.counts = np.random.default_rng(seed).multinomial(len(people), chances, draws).T.copy()

    def total(self, among: Array) -> Array:
        """How many of these trials each replicate holds."""
        from scipy.sparse import csr_array

        people, pairs = len(self.counts), among & ~self.genuine
        own = np.bincount(self.actual[among & self.genuine], minlength=people)
        met = csr_array(
            (np.ones(pairs.sum()), (self.claimed[pairs], self.actual[pairs])), (people, people)
        )
        totals: Array = own @ self.counts + np.sum(self.counts * (met @ self.counts), axis=0)
        return totals

    def eers(self, scores: Array) -> Array:
        """The EER of each replicate that holds both kinds of trial."""
        both_classes(scores[self.genuine], scores[~self.genuine])
        genuine, impostor = self.total(self.genuine), self.total(~self.genuine)
        scored = np.flatnonzero(np.isfinite(scores))
        best_first = scored[np.argsort(-scores[scored])]
        ends = np.flatnonzero(np.diff(scores[best_first], append=-np.inf)) + 1
        pending = np.flatnonzero((genuine > 0) & (impostor > 0))
        eers = np.full(len(genuine), np.nan)
        # Most impostors score far below the crossing: go only as deep as each replicate needs.
        depth = int(self.genuine.sum())
        while len(pending):
            depth *= 2
            cuts = np.r_[0, ends[: np.searchsorted(ends, depth) + 1]]
            top = best_first[: cuts[-1]]
            for batch in np.array_split(pending, len(pending) * len(top) // _BATCH_CELLS + 1):
                true_accepts, false_accepts = self._accepts(top, cuts[::-1], batch)
                far = false_accepts / impostor[batch, None]
                frr = 1 - true_accepts / genuine[batch, None]
                done = (far[:, 0] >= frr[:, 0]) | (len(top) == len(best_first))
                eers[batch[done]] = crossing(far, frr)[done]
            pending = pending[np.isnan(eers[pending])]
        found: Array = eers[~np.isnan(eers)]
        return found

    def _accepts(self, trials: Array, cuts: Array, replicates: Array) -> tuple[Array, Array]:
        """The genuine and impostor weight among the first `cuts` trials, as replicates x cuts."""
        counts, genuine = self.counts[:, replicates].T, self.genuine[trials]
        own, others = trials[genuine], trials[~genuine]
        genuine_cuts = np.r_[0, np.cumsum(genuine)][cuts]
        pair_weights = counts[:, self.claimed[others]] * counts[:, self.actual[others]]
        return (
            _running_total(counts[:, self.actual[own]])[:, genuine_cuts],
            _running_total(pair_weights)[:, cuts - genuine_cuts],
        )


def _running_total(weights: Array) -> Array:
    return np.pad(weights, ((0, 0), (1, 0))).cumsum(axis=1)


def _percentiles(replicates: Array) -> Interval:
    if not len(replicates):
        raise InputError("No replicate held the trials needed; raise `draws`.")
    return Interval(*np.quantile(replicates, [0.025, 0.975]).tolist())
