"""Error rates under presentation attacks: those of ISO/IEC 30107-3, SASV-EER and a-DCF.

An attack is a forgery of the person claimed, and so a third kind of trial. A detector's scores
are higher for bona fide samples, as a matcher's are for the right person.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.errors import InputError
from biochord.metrics import inputs
from biochord.metrics.curves import crossing, roc
from biochord.metrics.inputs import as_scores, both_classes, checked_threshold, finite, number_ids


class AttackRates(NamedTuple):
    """The share of attacks that passed.

    Attributes:
        worst: Of the most successful kind. An attacker would choose it, so ISO reports this.
        pooled: Of all attacks together.
        by_kind: Of each kind, in order of name.
    """

    worst: float
    pooled: float
    by_kind: dict[str, float]


@dataclass(frozen=True)
class AttackCosts:
    """The priors and costs of the a-DCF, by default those of its authors (Shim et al. 2024).

    Attributes:
        impostor_prior: The share of attempts in use that strangers make with samples of their own.
        attack_prior: The share that are forgeries. All other attempts are genuine.
        miss_cost: Of rejecting a genuine attempt.
        false_accept_cost: Of accepting a stranger.
        attack_cost: Of accepting a forgery.
    """

    impostor_prior: float = 0.05
    attack_prior: float = 0.05
    miss_cost: float = 1.0
    false_accept_cost: float = 10.0
    attack_cost: float = 20.0

    def __post_init__(self) -> None:
        miss, *accepts = self.weights
        in_range = all(0 <= value < math.inf for value in vars(self).values())
        if not (in_range and miss > 0 and sum(accepts) > 0):
            raise InputError(
                "The priors must be fractions whose sum lies between 0 and 1, and the costs must "
                f"be positive; got {self}."
            )

    @property
    def weights(self) -> tuple[float, float, float]:
        """Cost times prior, for FRR, FAR and IAPAR."""
        return (
            self.miss_cost * (1 - self.impostor_prior - self.attack_prior),
            self.false_accept_cost * self.impostor_prior,
            self.attack_cost * self.attack_prior,
        )


def apcer(attack: ArrayLike, threshold: float, kinds: ArrayLike | None = None) -> AttackRates:
    """The attack presentation classification error rate: forgeries that a detector passes.

    Args:
        attack: The detector's scores of forgeries. NaN never passes.
        threshold: Scores at or above it are taken for bona fide.
        kinds: The kind (PAI species) of each forgery. By default all are one kind.

    Examples:
        >>> apcer([0.9, 0.1, 0.2, 0.3], 0.5, ["print", "print", "mask", "mask"])
        AttackRates(worst=0.5, pooled=0.25, by_kind={'mask': 0.0, 'print': 0.5})
    """
    passed = inputs.passed(as_scores(attack, "attack"), threshold)
    kinds = ["attack"] * len(passed) if kinds is None else kinds
    names, kind = number_ids(kinds, len(passed), "kind")
    shares = np.bincount(kind, passed) / np.bincount(kind)
    by_kind = dict(sorted(zip(names.tolist(), shares.tolist(), strict=True)))
    return AttackRates(float(shares.max()), float(passed.mean()), by_kind)


def bpcer(bona_fide: ArrayLike, threshold: float) -> float:
    """The bona fide presentation classification error rate: real samples that a detector stops.

    Examples:
        >>> bpcer([0.9, 0.5, 0.4, 0.8], 0.5)
        0.25
    """
    return float(np.mean(~inputs.passed(as_scores(bona_fide, "bona fide"), threshold)))


def iapar(attack: ArrayLike, threshold: float, kinds: ArrayLike | None = None) -> AttackRates:
    """The impostor attack presentation accept rate: forgeries accepted as their victim.

    It is `apcer` for the whole system's scores and threshold. Its earlier name is IAPMR.
    """
    return apcer(attack, threshold, kinds)


def sasv_eer(genuine: ArrayLike, impostor: ArrayLike, attack: ArrayLike) -> float:
    """The EER of genuine trials against impostors and attacks together (Jung et al. 2022).

    It depends on how many trials there are of each, so compare it only on the same trials.

    Examples:
        >>> sasv_eer([0.9, 0.8, 0.7, 0.3], impostor=[0.1, 0.2], attack=[0.4, 0.5])
        0.25
    """
    return spoof_eer(genuine, np.r_[as_scores(impostor, "impostor"), as_scores(attack, "attack")])


def spoof_eer(genuine: ArrayLike, attack: ArrayLike) -> float:
    """The EER of genuine trials against attacks alone (SPF-EER).

    Forgeries can outscore their victims, so unlike `eer` it takes no high rate for distances.
    """
    return float(crossing(*roc(genuine, as_scores(attack, "attack"))[:2]))


def a_dcf(
    genuine: ArrayLike,
    impostor: ArrayLike,
    attack: ArrayLike,
    threshold: float | None = None,
    *,
    costs: AttackCosts | None = None,
) -> float:
    """The architecture-agnostic detection cost (Shim et al. 2024): FRR, FAR and IAPAR, weighted.

    It is divided by the cost of the better fixed decision, so 1 is no better than rejecting (or
    accepting) everyone.

    Args:
        attack: Scores of forgeries against their victims.
        threshold: By default the best one in hindsight, which gives the min a-DCF.
        costs: The weights.

    Examples:
        >>> round(a_dcf([2, 4], impostor=[0, 1], attack=[1, 3]), 3)
        0.5
    """
    classes = (*both_classes(genuine, impostor), as_scores(attack, "attack"))
    # The cost only falls as the threshold rises to the next genuine score.
    at = np.r_[finite(classes[0]), np.inf] if threshold is None else checked_threshold(threshold)
    accepted, far, attacked = (
        (len(scored := np.sort(finite(scores))) - np.searchsorted(scored, at)) / len(scores)
        for scores in classes
    )
    miss, stranger, forgery = (costs or AttackCosts()).weights
    cost = miss * (1 - accepted) + stranger * far + forgery * attacked
    return float(np.min(cost) / min(miss, stranger + forgery))
