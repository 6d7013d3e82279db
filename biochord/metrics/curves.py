"""Error rates of genuine and impostor scores: the curves, the EER, and single points on them."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.metrics.inputs import as_scores, both_classes, check_fraction, finite, passed

# Chance gives 0.5, so only scores that point the wrong way get this far above it.
_REVERSED_EER = 0.65
# Scores of each kind in the random subset that first locates the EER of a long list.
_PILOT_SIZE = 20_000


class Roc(NamedTuple):
    """The operating points in order of rising threshold, so `far` falls and `frr` rises."""

    far: Array
    frr: Array
    thresholds: Array


def roc(genuine: ArrayLike, impostor: ArrayLike) -> Roc:
    """FAR and FRR at each distinct score, and at a last threshold that rejects everything.

    Plot `1 - frr` against `far` for a ROC.

    Examples:
        >>> curve = roc([2, 3], [1, 2])
        >>> curve.far.tolist(), curve.frr.tolist()
        ([1.0, 0.5, 0.0, 0.0], [0.0, 0.0, 0.5, 1.0])
    """
    mated, others = both_classes(genuine, impostor)
    thresholds, true_accepts, false_accepts = _count_accepts(finite(mated), finite(others))
    return Roc(false_accepts / len(others), (len(mated) - true_accepts) / len(mated), thresholds)


def det(genuine: ArrayLike, impostor: ArrayLike) -> tuple[Array, Array]:
    """The DET curve (Martin et al. 1997): FAR and FRR as standard normal deviates.

    Normally distributed scores give a straight line. Points with a rate of 0 or 1 lie at
    infinity and are left out.
    """
    from scipy.special import ndtri

    deviates = ndtri(roc(genuine, impostor)[:2])
    far, frr = deviates[:, np.isfinite(deviates).all(axis=0)]
    return far, frr


def auc(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The area under the ROC: the chance that a genuine score beats an impostor's.

    A tie counts half. A trial without a score ranks below all others.
    """
    far, frr, _ = roc(genuine, impostor)
    return float(np.trapezoid(np.r_[1, 1 - frr][::-1], np.r_[1, far][::-1]))


def _count_accepts(genuine: Array, impostor: Array) -> tuple[Array, Array, Array]:
    """Rising thresholds, and how many finite genuine and impostor scores each accepts."""
    distinct = np.unique(np.concatenate([genuine, impostor]))
    thresholds = np.append(distinct, just_above(distinct[-1]) if len(distinct) else 0.0)
    true_accepts, false_accepts = (
        len(scores) - np.searchsorted(np.sort(scores), thresholds) for scores in (genuine, impostor)
    )
    return thresholds, true_accepts, false_accepts


def just_above(score: float) -> float:
    """A threshold that rejects `score`, also after rounding to single precision."""
    return float(score + max(abs(score) * 1e-6, 1e-30))


def between(rejected: float, accepted: float) -> float:
    """The threshold halfway between two scores; the upper one if no float lies between."""
    middle = rejected / 2 + accepted / 2
    return float(middle if middle > rejected else accepted)


class DistanceWarning(UserWarning):
    """Genuine trials score lower than impostors: distances were taken for similarities."""


def eer(genuine: ArrayLike, impostor: ArrayLike, *, compared_only: bool = False) -> float:
    """The rate at which the linearly interpolated ROC crosses FAR = FRR, with ties kept together.

    If so many genuine trials lack a score that FRR is above FAR at every threshold, this is
    their share. Gives a `DistanceWarning` if the scores point the wrong way.
    `compared_only` leaves out the trials without a score, for the point where FMR = FNMR.

    Examples:
        >>> eer([0.9, 0.8, 0.7, 0.3], [0.1, 0.2, 0.4, 0.5])
        0.25
    """
    mated, others = both_classes(genuine, impostor, compared_only=compared_only)
    rate = _equal_error(mated, others)
    if rate > _REVERSED_EER and looks_like_distances(mated, others):
        warnings.warn(
            f"The EER is {rate:.0%}: genuine trials score lower than impostors. If these scores "
            "are distances, negate them, since higher must mean more alike.",
            DistanceWarning,
            stacklevel=2,
        )
    return rate


def eer_threshold(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The threshold at which FAR and FRR are closest, halfway between two neighbouring scores."""
    far, frr, thresholds = roc(genuine, impostor)
    best = np.lexsort([far + frr, np.abs(far - frr).round(12)])[0]
    return between(thresholds[max(best - 1, 0)], thresholds[best])


def looks_like_distances(genuine: ArrayLike, impostor: ArrayLike) -> bool:
    """Whether the compared trials do clearly worse than chance, with an EER above 65%."""
    mated, others = map(finite, both_classes(genuine, impostor))
    return bool(len(mated) and len(others) and _equal_error(mated, others) > _REVERSED_EER)


def crossing(far: Array, frr: Array) -> Array:
    """Where each curve along the last axis, in order of rising threshold, meets FAR = FRR."""
    after = np.argmax(frr >= far, axis=-1, keepdims=True)
    before = np.maximum(after - 1, 0)
    far0, frr0, far1, frr1 = (
        np.take_along_axis(curve, at, axis=-1) for at in (before, after) for curve in (far, frr)
    )
    span = (far0 - frr0) + (frr1 - far1)
    rate: Array = frr1 - (frr1 - frr0) * (frr1 - far1) / np.where(span > 0, span, 1)
    return rate[..., 0]


def _equal_error(genuine: Array, impostor: Array) -> float:
    if len(genuine) + len(impostor) > 5 * _PILOT_SIZE:
        # Sorting is the cost, so sort only near the crossing, and the rest if it was not there.
        far, frr = _curve_within(genuine, impostor, *_bracket(genuine, impostor))
        if far[0] >= frr[0] and far[-1] <= frr[-1]:
            return float(crossing(far, frr))
    return float(crossing(*roc(genuine, impostor)[:2]))


def _bracket(genuine: Array, impostor: Array) -> tuple[float, float]:
    """Two thresholds on either side of the crossing, as a random subset of the scores has it."""
    rng = np.random.default_rng(0)
    far, frr, thresholds = roc(rng.choice(genuine, _PILOT_SIZE), rng.choice(impostor, _PILOT_SIZE))
    five_sigma = 5 * np.sqrt((2 * crossing(far, frr) + 5 / _PILOT_SIZE) / _PILOT_SIZE)
    first, last = np.searchsorted(frr - far, [-five_sigma, five_sigma])
    return thresholds[max(first - 1, 0)], thresholds[min(last, len(thresholds) - 1)]


def _curve_within(genuine: Array, impostor: Array, low: float, high: float) -> tuple[Array, Array]:
    """The exact FAR and FRR at the thresholds from `low` to just above `high`."""
    inside, above = [], []
    for scores in (genuine, impostor):
        higher = scores > high
        inside.append(scores[(scores >= low) ^ higher])
        above.append(np.count_nonzero(higher) - np.count_nonzero(scores == np.inf))
    _, true_accepts, false_accepts = _count_accepts(*inside)
    false_rejects = len(genuine) - true_accepts - above[0]
    return (false_accepts + above[1]) / len(impostor), false_rejects / len(genuine)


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
    mated, others = both_classes(genuine, impostor)
    accepted, matched = (int(passed(scores, threshold).sum()) for scores in (mated, others))
    own, rivals = len(finite(mated)), len(finite(others))
    far, frr = matched / len(others), (len(mated) - accepted) / len(mated)
    fmr, fnmr = matched / (rivals or math.nan), (own - accepted) / (own or math.nan)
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
