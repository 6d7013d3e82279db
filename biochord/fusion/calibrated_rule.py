"""A rule with the threshold that meets a FAR, whichever modalities an impostor leaves out."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self, TypeAlias

import numpy as np

from biochord.arrays import Array
from biochord.component import Component, clone
from biochord.errors import InputError
from biochord.fusion.joint import JointModality
from biochord.fusion.normalisation import Calibration, by_class
from biochord.fusion.rule import Decisions, Rule, as_matrix
from biochord.fusion.score import Sequential, WeightedSum
from biochord.fusion.threshold import check_support, safe_threshold
from biochord.fusion.trials import Assessed, Trials
from biochord.metrics import DistanceWarning, looks_like_distances
from biochord.registry import FUSIONS

MAX_OPTIONAL_MODALITIES = 10
_RULE_FOLDS = 3
# A threshold that accepts a smaller share of the background's genuine trials may be out of reach.
_FEW_OWNERS = 0.1
# A penalty of this share of the way from a stranger's score to an owner's puts a modality in doubt.
_DOUBTFUL_SHARE = 0.1


class CalibratedRule(Component):
    """Decides trials by a rule, at a FAR.

    Args:
        rule: How to fuse the scores.
        far: The share of impostor trials that may be accepted.
        min_modalities: How many must have a score; all by default. The threshold is then set
            against an impostor who knows, in each trial, which allowed subset scores best.

    Attributes:
        rule_: The fitted rule, and `cut_` the threshold on its `fuse`.
        modality_thresholds_: What each modality alone would need, (modalities,).
        reached_: The share of the background's genuine trials that met it.
        llr_line_: From a fused score to a log-likelihood ratio.
    """

    veto_: Array | None = None
    reached_ = 1.0

    def __init__(self, rule: Rule, *, far: float, min_modalities: int | None = None) -> None:
        self.rule = rule
        self.far = far
        self.min_modalities = min_modalities

    def fit(self, trials: Trials, labels: Sequence[str]) -> Self:
        """Learn from trials of people whom the matchers never saw; `labels` name the columns."""
        self.required_ = self.required(len(labels))
        people, _ = support = trials.support()
        self.modality_thresholds_ = np.array(
            [self._own_threshold(trials.columns([i]), label) for i, label in enumerate(labels)]
        )
        self.rule_: Rule = clone(self.rule)
        if isinstance(self.rule_, Sequential):
            self.rule_.least = max(self.rule_.least, self.required_)
        self.rule_.fit(trials.scores, trials.genuine, people)

        attempts = self._attempts(self.rule_, trials)
        if np.isnan(attempts).all():
            raise InputError(
                f"No background trial has scores from {self.required_} of {', '.join(labels)} "
                "at once. In a manifest, rows that belong to one sample need the same path, or "
                "the same value in an `attempt` column."
            )
        self.cut_ = self._cut(attempts, support)
        if self.rule.flexible:
            self.cut_ = max(self.cut_, self._cut(self._out_of_fold(trials, people), support))
        fused = self.rule_.fuse(trials.scores, trials.quality)
        self.llr_line_ = Calibration().fit(fused[trials.genuine], fused[~trials.genuine])
        self.reached_ = float((fused[trials.genuine] >= self.cut_).mean())
        if self.rule.vetoes and len(labels) > 1:
            self.veto_ = self._fit_veto(trials)
        return self

    def required(self, count: int) -> int:
        """How many of `count` modalities a trial needs."""
        if self.min_modalities is None:
            return 1 if self.rule.stops_early else count
        if self.min_modalities not in range(1, count + 1):
            raise InputError(
                f"min_modalities must be from 1 to {count}, got {self.min_modalities!r}."
            )
        if self.min_modalities < count > MAX_OPTIONAL_MODALITIES:
            raise InputError(
                f"min_modalities works for up to {MAX_OPTIONAL_MODALITIES} modalities."
            )
        return int(self.min_modalities)

    def decide(self, scores: Array, quality: Array) -> Decisions:
        """Decide trials x modalities of scores as they are. With too few, the fused one is NaN."""
        decisions = self.rule_.decide(as_matrix(scores), quality, self.cut_)
        return decisions._replace(scores=self._if_enough(scores, decisions.scores))

    def decide_assessed(self, trials: Assessed) -> Decisions:
        """The one way from an assessment to an answer. A forged modality rejects its trial.

        Returns:
            The fused scores as they are, with thresholds that the penalties have raised.
        """
        plain = self.decide(trials.scores, trials.quality)
        if not trials.penalty.any() and not trials.cause.any():
            return plain
        strict, forged = self.decide(self._strict(trials), trials.quality), trials.forged
        raised = plain.threshold + np.maximum(plain.scores - strict.scores, 0)
        # Rounding must not change the answer of a vote, whose score can equal its threshold.
        refused = np.maximum(raised, np.nextafter(plain.scores, np.inf))
        passed = plain.accepted & strict.accepted & ~forged.any(axis=1)
        threshold = np.where(passed, np.minimum(raised, plain.scores), refused)
        return Decisions(plain.scores, threshold, plain.consulted | strict.consulted)

    def check_reach(self, best: Array) -> None:
        """Refuse a threshold that few owners meet, and not even an enrolment's `best` scores."""
        decided = self.decide(best[None], np.ones((1, len(best))))
        if decided.scores[0] < decided.threshold and self.reached_ < _FEW_OWNERS:
            raise InputError(
                f"Hardly anybody could be accepted: a FAR of {self.far:g} takes a threshold of "
                f"{decided.threshold:.3g}, and an enrolment scores {decided.scores[0]:.3g} "
                "against itself. Add background people, raise the FAR, or use another matcher."
            )

    def rank(self, scores: Array, quality: Array) -> Array:
        """Fused scores without the ties of a vote, to rank people by. NaN with too few scores."""
        return self._if_enough(scores, self.rule_.fuse(scores, quality))

    def llr(self, scores: Array, quality: Array) -> Array:
        """The calibrated natural-log likelihood ratio of each trial."""
        return self.llr_line_.llr(self.rule_.fuse(scores, quality))

    def llr_assessed(self, trials: Assessed) -> Array:
        """`llr`, after any penalty. However well a forgery matches, it speaks against the claim."""
        llr = self.llr(trials.scores, trials.quality)
        if trials.penalty.any() or trials.cause.any():
            llr = np.minimum(llr, self.llr(self._strict(trials), trials.quality))
        return np.where(trials.forged.any(axis=1), np.minimum(llr, np.log(self.far)), llr)

    def doubts(self, penalty: Array) -> Array:
        """Where a penalty is so large that the other modalities may outvote the score."""
        if self.veto_ is None:
            return np.zeros(np.shape(penalty), bool)
        stranger, _, owner = self.veto_
        return np.asarray(penalty > _DOUBTFUL_SHARE * (owner - stranger))

    def _if_enough(self, scores: Array, fused: Array) -> Array:
        return np.where(np.isfinite(scores).sum(axis=1) >= self.required_, fused, np.nan)

    def _strict(self, trials: Assessed) -> Array:
        """The scores less their penalties, and with no gain from one that is outvoted."""
        strict = as_matrix(np.where(trials.unusable, np.nan, trials.scores - trials.penalty))
        if self.veto_ is None:
            return strict
        (stranger, undecided, _), doubted = self.veto_, self.doubts(trials.penalty)
        disputed = (~doubted & (strict < undecided)).any(axis=1, keepdims=True)
        return np.where(doubted & disputed, np.minimum(strict, stranger), strict)

    def _fit_veto(self, trials: Trials) -> Array:
        """By modality: the usual stranger's score, that of even odds, and the usual owner's."""
        return np.array(
            [
                [np.median(others), Calibration().fit(mated, others).neutral_, np.median(mated)]
                for mated, others in by_class(trials.scores, trials.genuine)
            ]
        ).T

    def _own_threshold(self, trials: Trials, label: str) -> float:
        people, pairs = trials.support()
        check_support(self.far, people, f"background people with usable {label}")
        ((mated, others),) = by_class(trials.scores, trials.genuine)
        if not len(mated) or not len(others):
            raise InputError(
                f"The background needs two usable {label} samples or windows from one person. "
                "Add a session, or set a window shorter than the recordings."
            )
        if looks_like_distances(mated, others):
            message = f"{label} scores genuine trials lower than impostors. Are they distances?"
            warnings.warn(message, DistanceWarning, stacklevel=2)
        return safe_threshold(others, self.far, people, pairs)

    def _cut(self, attempts: Array, support: tuple[int, int]) -> float:
        # A subset on its own can be the easier one, if it is seldom usable in the background.
        choices = [np.fmax.reduce(attempts), *attempts] if len(attempts) > 1 else attempts
        return max(safe_threshold(s, self.far, *support) for s in choices if not np.isnan(s).all())

    def _attempts(self, rule: Rule, trials: Trials) -> Array:
        """Subsets x impostor trials: the fused score from each allowed set of modalities."""
        offered, quality = trials.scores[~trials.genuine], trials.quality[~trials.genuine]
        columns = range(offered.shape[1])
        sizes = [len(columns)] if rule.stops_early else range(self.required_, len(columns) + 1)
        attempts = []
        for kept in (kept for size in sizes for kept in combinations(columns, size)):
            scores = np.where(np.isin(columns, kept), offered, np.nan)
            attempts.append(self._if_enough(scores, rule.fuse(scores, quality)))
        return np.array(attempts)

    def _out_of_fold(self, trials: Trials, people: int) -> Array:
        """`_attempts`, each by a rule that was fitted without that impostor's probes."""
        fold = np.unique(trials.actual, return_inverse=True)[1] % _RULE_FOLDS
        attempts = []
        for held_out in fold == np.arange(_RULE_FOLDS)[:, None]:
            rule = clone(self.rule).fit(trials.scores[~held_out], trials.genuine[~held_out], people)
            attempts.append(self._attempts(rule, trials.rows(held_out)))
        return np.hstack(attempts)


Strategy: TypeAlias = str | Rule | JointModality


@dataclass(eq=False, repr=False, kw_only=True)
class LastScore(Rule):
    """The last column as it is: a joint modality's beside its members, or a lone modality's."""

    normalise: str = "none"

    def combine(self, scores: Array, quality: Array) -> Array:
        return scores[:, -1]

    def influence(self, scores: Array, quality: Array) -> Array:
        return np.ones_like(scores)


def make_strategy(strategy: Strategy) -> Rule | JointModality:
    """A fresh, unfitted rule or joint modality."""
    made = FUSIONS.get(strategy)() if isinstance(strategy, str) else clone(strategy)
    if not isinstance(made, Rule | JointModality):
        raise InputError(
            f"fusion must be a Rule or one of {', '.join(FUSIONS.names())}, got {strategy!r}."
        )
    return made


def plan_calibration(
    strategy: Rule | JointModality, count: int, far: float, min_modalities: int | None
) -> CalibratedRule:
    """The unfitted calibration for `count` modalities. A joint one adds a last score column."""
    if isinstance(strategy, Rule):
        rule = LastScore() if count == 1 and isinstance(strategy, WeightedSum) else strategy
        calibration = CalibratedRule(rule, far=far, min_modalities=min_modalities)
        calibration.required(count)
        return calibration
    if min_modalities not in (None, count):
        raise InputError(
            f"{strategy.name} fusion needs every modality, so it takes no min_modalities."
        )
    return CalibratedRule(LastScore(), far=far)
