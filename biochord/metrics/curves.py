"""Error rates over all thresholds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.metrics.inputs import both_classes, finite


class Roc(NamedTuple):
    """The operating points in order of rising threshold, so `far` falls and `frr` rises."""

    far: Array
    frr: Array
    thresholds: Array


def roc(genuine: ArrayLike, impostor: ArrayLike, *, compared_only: bool = False) -> Roc:
    """FAR and FRR at each distinct score, and at a last threshold that rejects everything.

    Plot `1 - frr` against `far` for a ROC.

    Args:
        genuine: Scores of trials by the person claimed. NaN is rejected at every threshold.
        impostor: Scores of trials by someone else.
        compared_only: Leave out trials without a score, which gives FMR and FNMR.

    Examples:
        >>> curve = roc([2, 3], [1, 2])
        >>> curve.far.tolist(), curve.frr.tolist()
        ([1.0, 0.5, 0.0, 0.0], [0.0, 0.0, 0.5, 1.0])
    """
    mated, others = both_classes(genuine, impostor, compared_only=compared_only)
    thresholds, true_accepts, false_accepts = count_accepts(finite(mated), finite(others))
    return Roc(false_accepts / len(others), (len(mated) - true_accepts) / len(mated), thresholds)


def det(
    genuine: ArrayLike, impostor: ArrayLike, *, compared_only: bool = False
) -> tuple[Array, Array]:
    """The DET curve (Martin et al. 1997): FAR and FRR as standard normal deviates.

    Normally distributed scores give a straight line. Points with a rate of 0 or 1 lie at
    infinity and are left out.
    """
    from scipy.special import ndtri

    deviates = ndtri(roc(genuine, impostor, compared_only=compared_only)[:2])
    far, frr = deviates[:, np.isfinite(deviates).all(axis=0)]
    return far, frr


def auc(genuine: ArrayLike, impostor: ArrayLike, *, compared_only: bool = False) -> float:
    """The area under the ROC: the chance that a genuine score beats an impostor's.

    A tie counts half. A trial without a score ranks below all others, unless `compared_only`.
    """
    far, frr, _ = roc(genuine, impostor, compared_only=compared_only)
    return float(np.trapezoid(np.r_[1, 1 - frr][::-1], np.r_[1, far][::-1]))


def count_accepts(genuine: Array, impostor: Array) -> tuple[Array, Array, Array]:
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
