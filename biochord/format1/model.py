"""A model of format 1, which knows no conditions, with the one check that it can make."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from biochord.arrays import Array
from biochord.decision import Cause
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.trials import Assessment
from biochord.pipeline.calibration.terms import LIKE_EVERYONE
from biochord.pipeline.front_end import Windows
from biochord.pipeline.gallery import Peers, Templates
from biochord.pipeline.model import Model

# Other enrolled people whose median score is taken, and the most who are compared at all.
_ANY_OTHERS, _MOST_OTHERS = 12, 48
# So many of them above the threshold raise it.
_RIVALS = 5
_DOUBLINGS = 8


class Model1(Model):
    """Raises the threshold for a probe that matches other enrolled people too well.

    Attributes:
        calibration_: The rule, on whose fused scores it works.
        stranger_: The median fused score of impostors.
    """

    calibration_: CalibratedRule
    stranger_: float

    def compare(
        self,
        claims: Sequence[tuple[str, Templates]],
        probes: Sequence[Windows],
        peers: Peers | None = None,
        *,
        scored: bool = True,
    ) -> Assessment:
        """As for `Model`, but all of the claims are one person's."""
        compared = super().compare(claims, probes, scored=scored)
        means = compared.over_references().scores
        decided = self.calibration_.decide(means, compared.quality)
        if peers is None or not decided.accepted.any():
            return compared
        others = [("", one) for one in peers.fetch(peers.any_others(claims[0][0], _MOST_OTHERS))]
        rivals = super().compare(others, probes).scores if others else means[:, None][:, :0]
        for row in np.flatnonzero(decided.accepted):
            claim = np.where(decided.consulted[row], means[row], np.nan)[None]
            if rise := self._rise(claim, rivals[row], compared.quality[[row]]):
                penalty = self._penalty(claim, compared.quality[[row]], rise)
                compared.penalty[row] = penalty * compared.enrolled
                compared.cause[row] = Cause.CONDITIONS.code * compared.enrolled
                compared.advice[row] = LIKE_EVERYONE
        return compared

    def _rise(self, claim: Array, others: Array, quality: Array) -> float:
        """On the fused scale: by the middle one of a dozen people, or by the best few of many."""
        like_claim = np.where(np.isnan(claim), np.nan, others)
        copies = np.isclose(like_claim, claim, rtol=1e-3, equal_nan=True).all(axis=1)
        fused = np.where(copies, np.nan, self.calibration_.rank(like_claim, quality))
        few, many = (np.sort(s[np.isfinite(s)]) for s in (fused[:_ANY_OTHERS], fused))
        if len(few) < 2:
            return 0.0
        # The way from a typical stranger to the threshold is the one scale that all rules share.
        rule = self.calibration_
        deviation = float((rule.cut_ - self.stranger_) / ndtri(1 - min(rule.far, 0.1)))
        excess, chance = few[(len(few) - 1) // 2] - self.stranger_, deviation / math.sqrt(len(few))
        rise = excess + chance if excess > 1.1 * chance + deviation / 4 else 0.0
        # So many people above the threshold are no accident: they share a sensor or a trouble.
        if len(many) > _ANY_OTHERS and many[-_RIVALS] >= rule.cut_:
            rise = max(rise, many[-_RIVALS] - self.stranger_)
        return float(rise)

    def _penalty(self, claim: Array, quality: Array, rise: float) -> Array:
        """What to take off each modality's score for the fused one to fall by so much."""
        rule, steps = self.calibration_.rule_, self.calibration_.rule_.normaliser_.scale_
        (fused,) = rule.fuse(claim, quality)
        penalty: Array = steps * rise / ((fused - rule.fuse(claim - steps, quality)[0]) or rise)
        # That is exact for sums and votes. A curved rule may need more.
        for _ in range(_DOUBLINGS):
            if rule.fuse(claim - np.abs(penalty), quality)[0] > fused - 0.999 * rise:
                penalty = 2 * penalty
        return np.abs(penalty)
