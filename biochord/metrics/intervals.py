"""95% intervals and paired tests that resample people, since one person's trials go together.

Each replicate draws the people with replacement. A genuine trial then counts as often as its
person was drawn, and an impostor trial by the product for its two people (Poh and Bengio 2007).
Trials are tallied by person or pair once, so that all replicates cost one matrix product.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.metrics.curves import crossing, eer
from biochord.metrics.inputs import as_scores, as_trials, both_classes, finite

_DRAWS = 1000  # Replicates of a bootstrap.
_HALVES = 10_000  # Of a permutation test, which puts a p of 0.05 within 0.005.
_MAX_GROUPS = 1000  # More people than this are drawn in groups.
_MAX_EXACT_PAIRS = 2500  # More pairs of people than this are weighted to first order.
_LEVELS = 200  # Genuine scores at which a replicate's ROC is taken.


class Interval(NamedTuple):
    """A 95% confidence interval."""

    low: float
    high: float


class PairedTest(NamedTuple):
    """The first system's error rate minus the second's, its interval, and the two-sided p value."""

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


def rate_interval(errors: ArrayLike, claimed: ArrayLike, actual: ArrayLike) -> Interval:
    """The interval of a FAR or FRR, given for each of its trials whether it was an error.

    Resampling cannot show a kind of person who is not in the data. So the interval reaches at
    least the `zero_error_bound` for the number of people (FRR) or of pairs of people (FAR).

    Examples:
        >>> people = np.repeat(np.arange(100), 5)
        >>> np.round(rate_interval(np.zeros(500, dtype=bool), people, people), 3)
        array([0.  , 0.03])
    """
    resampled = Replicates(errors, claimed, actual)
    low, high = _percentiles(resampled.error_rates())
    unseen = zero_error_bound(resampled.own_people + resampled.pairs)
    return Interval(min(low, 1 - unseen), max(high, unseen))


def eer_interval(scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike) -> Interval:
    """The interval of the pooled EER. Trials where `claimed` equals `actual` are genuine.

    Like `rate_interval`, it reaches at least the `zero_error_bound` for the number of people.
    """
    resampled = Replicates(scores, claimed, actual)
    low, high = _percentiles(resampled.eers())
    return Interval(low, max(high, zero_error_bound(resampled.own_people)))


def paired_eer_test(
    scores_a: ArrayLike, scores_b: ArrayLike, claimed: ArrayLike, actual: ArrayLike
) -> PairedTest:
    """Test whether two systems' EERs on the same trials differ, resampling both alike.

    The difference is negative when the first is better. `p` is twice the share of replicates on
    the rarer side of zero, ties included, and so never below 0.002.
    """
    first, second = as_scores(scores_a, "first"), as_scores(scores_b, "second")
    if len(first) != len(second):
        raise InputError(f"Paired scores need the same trials, got {len(first)} and {len(second)}.")
    systems = [(first, claimed, actual), (second, claimed, actual)]
    return paired_eer_tests(systems)[0]


def paired_eer_tests(systems: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]]) -> list[PairedTest]:
    """`paired_eer_test` for each pair of systems, in the order of `itertools.combinations`.

    Each system is (scores, claimed, actual). Their trials may differ, as with two lengths of
    window, since it is the people who are paired.
    """
    found = [(drawn.eers(), eer(*drawn.classes())) for drawn in _drawn_alike(systems)]
    return [_tested(a - b, first - second) for (first, a), (second, b) in combinations(found, 2)]


def paired_frr_tests(systems: Sequence[tuple[ArrayLike, ArrayLike]]) -> list[PairedTest]:
    """Test whether each pair of systems' FRRs differ, in the order of `itertools.combinations`.

    Each system is (rejected, person), with an entry for each genuine trial. This is the
    permutation test that swaps the two systems within people, which holds its level with few
    people too. The interval inverts it: that of the difference in random halves of the people.

    Examples:
        >>> people = np.arange(20)
        >>> (test,) = paired_frr_tests([(people < 4, people), (people < 0, people)])
        >>> test.difference, round(test.p, 1)  # Four people all one way: 2 / 2**4.
        (0.2, 0.1)
    """
    halved = _drawn_alike([(rejected, person, person) for rejected, person in systems], halves=True)
    found = [(drawn.error_rates(), float(np.mean(drawn.values != 0))) for drawn in halved]
    # An empty half swaps nobody, which is a tie.
    return [
        _tested(a - b, np.nan_to_num(first - second))
        for (first, a), (second, b) in combinations(found, 2)
    ]


def gap_interval(
    errors: ArrayLike, first: ArrayLike, second: ArrayLike, claimed: ArrayLike, actual: ArrayLike
) -> Interval:
    """The interval of the error rate among the `first` trials minus that among the `second`.

    Both are masks. The groups may share people, as two tasks do. As in `rate_interval`, a group
    in which no error was seen may still have a rate up to its `zero_error_bound`.
    """
    resampled = Replicates(errors, claimed, actual)
    masks = [np.asarray(mask, dtype=bool) for mask in (first, second)]
    low, high = _percentiles(resampled.error_rates(masks[0]) - resampled.error_rates(masks[1]))
    wrong, ids = resampled.values, (np.asarray(claimed), np.asarray(actual))
    unseen = [
        0.0 if wrong[m].any() else rate_interval(wrong[m], ids[0][m], ids[1][m]).high for m in masks
    ]
    return Interval(low - unseen[1], high + unseen[0])


def det_band(
    scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, far: ArrayLike
) -> tuple[Array, Array]:
    """At each of these FARs, the low and the high end of the interval of `frr_at_far`.

    The band holds point by point, not for the whole curve at once. Like `rate_interval`, it
    reaches at least the `zero_error_bound` for the number of people.
    """
    resampled = Replicates(scores, claimed, actual)
    fars, frrs = resampled.curves()
    least = (np.where(fars > most + 1e-12, 1, frrs).min(axis=1) for most in np.ravel(far))
    low, high = np.transpose([_percentiles(replicates) for replicates in least])
    return low, np.maximum(high, zero_error_bound(resampled.own_people))


def _drawn_alike(
    systems: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]], halves: bool = False
) -> Iterator["Replicates"]:
    """Each system's trials, with the same draws of people for all."""
    everyone = reduce(np.union1d, (as_trials(*system)[1] for system in systems))
    return (Replicates(*system, everyone, halves) for system in systems)


def _tested(difference: float, replicates: Array) -> PairedTest:
    differences = finite(replicates).round(12)
    rarer = min(np.sum(differences <= 0), np.sum(differences >= 0))
    p = min(1.0, float(2 * (rarer + 1) / (len(differences) + 1)))
    return PairedTest(difference, _percentiles(differences), p)


def _percentiles(replicates: Array) -> Interval:
    if not len(held := finite(replicates)):
        raise InputError("There are too few people for an interval.")
    return Interval(*np.quantile(held, [0.025, 0.975]).tolist())


class Replicates:
    """The same trials under many resamplings of their people.

    Other trials get the same resamplings if they have the same `everyone`: sorted ids
    among which are all of their people. A replicate that lacks the trials for a figure gives NaN.
    With `halves`, each person is instead in or out by the toss of a coin.

    Attributes:
        values: Each trial's score, or whether it was an error.
        genuine: Whether each trial is genuine.
        own_people: How many people have a genuine trial.
        pairs: How many pairs of people have an impostor trial, in either direction.
    """

    def __init__(
        self,
        values: ArrayLike,
        claimed: ArrayLike,
        actual: ArrayLike,
        everyone: Array | None = None,
        halves: bool = False,
    ) -> None:
        import pandas as pd

        self.values, people, target, source = as_trials(values, claimed, actual)
        if everyone is not None:
            place = everyone.searchsorted(people)
            people, target, source = everyone, place[target], place[source]
        self.genuine: Array = target == source
        own, others = source[self.genuine], (target[~self.genuine], source[~self.genuine])
        self._pair, met = pd.factorize(np.minimum(*others) * len(people) + np.maximum(*others))
        self.own_people, self.pairs = int(np.count_nonzero(np.bincount(own))), len(met)

        rng, draws = np.random.default_rng(0), _HALVES if halves else _DRAWS
        groups = min(len(people), _MAX_GROUPS)
        group = rng.permutation(len(people)) % groups
        self._own = group[own]
        self._members = group[met // len(people)], group[met % len(people)]
        if halves:
            self._counts = rng.integers(2, size=(draws, groups)).astype(float)
        else:
            drawn = rng.integers(groups, size=(draws, groups))
            self._counts = _tally(np.arange(draws).repeat(groups), drawn.ravel(), (draws, groups))

    def error_rates(self, among: Array | bool = True) -> Array:
        """The share of these trials that were errors, in each replicate."""
        counts = sum(self._histograms(np.where(among, self.values != 0, 2), 3), start=np.zeros(3))
        without, having, _ = np.maximum(counts, 0).T
        shares: Array = having / np.where(without + having > 0, without + having, np.nan)
        return shares

    def classes(self) -> tuple[Array, Array]:
        """The genuine and the impostor scores."""
        return both_classes(self.values[self.genuine], self.values[~self.genuine])

    def eers(self) -> Array:
        """The EER of each replicate."""
        return crossing(*self.curves())

    def curves(self) -> tuple[Array, Array]:
        """FAR and FRR as replicates x rising thresholds."""
        scores, thresholds = self.values, _thresholds(finite(self.classes()[0]))
        passed = np.zeros(len(scores), dtype=np.intp)
        high = np.isfinite(scores) & (scores >= thresholds[0])
        passed[high] = np.searchsorted(thresholds, scores[high], side="right")
        # Column 0 counts all trials, and column k those that threshold k - 1 accepts.
        genuine, impostor = (
            counts[:, ::-1].cumsum(axis=1)[:, ::-1]
            for counts in self._histograms(passed, len(thresholds) + 1)
        )
        held = (genuine[:, :1] > 0) & (impostor[:, :1] > 0)
        accepted, far = (c[:, 1:] / np.where(held, c[:, :1], np.nan) for c in (genuine, impostor))
        return far.clip(0, 1), 1 - accepted

    def _histograms(self, bins: Array, size: int) -> tuple[Array, Array]:
        """The weight of the genuine and of the impostor trials in each bin, as draws x size."""
        groups, others = self._counts.shape[1], bins[~self.genuine]
        genuine = self._counts @ _tally(self._own, bins[self.genuine], (groups, size))
        if self.pairs <= _MAX_EXACT_PAIRS:
            first, second = (self._counts[:, member] for member in self._members)
            return genuine, (first * second) @ _tally(self._pair, others, (self.pairs, size))
        # With many people, the product a b of two counts is as good as its tangent a + b - 1.
        met = sum(_tally(member[self._pair], others, (groups, size)) for member in self._members)
        return genuine, (self._counts - 0.5) @ met


def _tally(rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
    cells = np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)


def _thresholds(genuine: Array) -> Array:
    """At and just above genuine scores, where the ROC turns; densest among the low ones."""
    turns = np.unique(genuine) if len(genuine) else np.zeros(1)
    if len(turns) > _LEVELS:
        turns = np.quantile(genuine, np.linspace(0, 1, _LEVELS) ** 2, method="lower")
    return np.union1d(turns, np.nextafter(turns, np.inf))
