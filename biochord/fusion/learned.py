"""Score level: rules that learn a log-likelihood ratio, against strangers or forgeries too."""

from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from biochord.arrays import Array
from biochord.component import Range, clone
from biochord.errors import InputError
from biochord.fusion.normalisation import (
    SHRINKAGE,
    Calibration,
    Normaliser,
    balanced_weights,
    by_class,
    fit_logistic,
    thinned,
)
from biochord.fusion.rule import Rule, WeightedRule, as_matrix
from biochord.fusion.score import WeightedSum
from biochord.matching.base import seeded
from biochord.metrics import looks_like_distances

_GRID_POINTS = 256


@dataclass(eq=False, repr=False, kw_only=True)
class Logistic(WeightedRule):
    """Logistic regression with positive weights, pulled towards the plain sum.

    Args:
        shrinkage: The pull towards equal weights; it fades with the number of people.
            0 is a free fit, which overfits a few dozen people.
    """

    shrinkage: float = SHRINKAGE

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        self.neutral_ = Normaliser("llr").fit(scores, genuine).centre_
        pull = self.shrinkage / people
        self.weights_, self.offset_ = fit_logistic(self.filled(scores), genuine, pull=pull)

    def combine(self, scores: Array, quality: Array) -> Array:
        ratios: Array = self.filled(scores) @ self.weights_ + self.offset_
        return ratios

    def filled(self, scores: Array) -> Array:
        """The scores, with each missing one at the value that is evidence for neither side."""
        return np.where(np.isnan(scores), self.neutral_, scores)


class LikelihoodRatio(Rule):
    """The sum of the modalities' log ratios of genuine to impostor density.

    The densities are kernel estimates (Dass, Nandakumar and Jain 2005). Each ratio is made to
    rise with the score, so that no very bad match passes as a rare kind of genuine one.
    """

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        self.curves_ = [_ratio_curve(*kinds, people) for kinds in by_class(scores, genuine)]

    def combine(self, scores: Array, quality: Array) -> Array:
        ratios = [np.interp(s, *curve) for s, curve in zip(scores.T, self.curves_, strict=True)]
        total: Array = np.nansum(ratios, axis=0)
        return total


@dataclass(eq=False, repr=False)
class Stacking(Logistic):
    """Boosted trees that correct a `Logistic` fit, and never fall when a score rises.

    Args:
        classifier: Any scikit-learn classifier, to learn the fusion instead. The trees then
            copy its answers, which makes it monotone and lets a store hold it without pickle.
        trees: How many trees.
        depth: How deep each may be.
        shrinkage: As for `Logistic`.
    """

    flexible = True

    classifier: Any = None
    _: KW_ONLY
    trees: int = 30
    depth: int = 2

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        import xgboost

        kept = thinned(genuine)
        scores, genuine = scores[kept], genuine[kept]
        super().learn(scores, genuine, people)
        filled = self.filled(scores)
        examples = xgboost.DMatrix(
            filled,
            label=genuine if self.classifier is None else self._answers(filled, genuine),
            # A person, not a trial, is the unit of evidence that the penalties weigh against.
            weight=2 * people * balanced_weights(genuine),
            base_margin=super().combine(scores, scores),
            nthread=1,
        )
        settings = {
            "objective": "reg:logistic",
            "monotone_constraints": (1,) * scores.shape[1],
            "max_depth": self.depth,
            "learning_rate": 0.1,
            "min_child_weight": 0.1,
            "nthread": 1,
        }
        self.booster_ = bytes(xgboost.train(settings, examples, self.trees).save_raw("json"))

    def combine(self, scores: Array, quality: Array) -> Array:
        margins = _load_booster(self.booster_).inplace_predict(
            self.filled(scores), predict_type="margin", base_margin=super().combine(scores, quality)
        )
        return np.asarray(margins, dtype=float)

    def _answers(self, scores: Array, genuine: Array) -> Array:
        """The classifier's probability of a true claim, after training on even classes."""
        mated, others = np.flatnonzero(genuine), np.flatnonzero(~genuine)
        even = np.concatenate([np.resize(mated, max(len(mated), len(others))), others])
        model = seeded(self.classifier).fit(scores[even], genuine[even].astype(int))
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(scores)[:, 1])
        return np.asarray(expit(model.decision_function(scores)))


@lru_cache(maxsize=16)
def _load_booster(model: bytes) -> Any:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(model))


def _ratio_curve(genuine: Array, impostor: Array, people: int) -> Array:
    """Scores on a grid, and the log-likelihood ratio at each."""
    from scipy.ndimage import gaussian_filter1d
    from sklearn.isotonic import isotonic_regression

    edges = np.histogram_bin_edges(np.concatenate([genuine, impostor]), _GRID_POINTS)
    grid = (edges[:-1] + edges[1:]) / 2

    def density(scores: Array, independent: int) -> Array:
        width = max(scores.std() * independent**-0.2 / (edges[1] - edges[0]), 0.5)
        smooth = gaussian_filter1d(np.histogram(scores, edges)[0] / len(scores), width)
        # Room for one case of a kind that was not seen bounds the ratio by the evidence.
        floored: Array = smooth + 1 / (independent * _GRID_POINTS)
        return floored

    mated, others = density(genuine, people), density(impostor, people**2)
    rising = isotonic_regression(np.log(mated / others), sample_weight=mated + others)
    # A slight slope keeps the order of scores where the curve is flat.
    return np.array([grid, rising + np.linspace(-0.5, 0.5, _GRID_POINTS)])


@dataclass(eq=False, repr=False)
class SpoofAware(Rule):
    """-ln((1 - r) exp(-m) + r exp(-f)): the log-likelihood ratio of an owner against all others.

    The last column is the forgery (countermeasure) score, which is higher for real samples. `m` is
    the other columns' log-likelihood ratio against strangers, and `f` the last one's against
    forgeries. The lower of the two prevails, so a perfect match cannot make up for being forged,
    as it can in a sum. A trial that lacks either has no score.

    Args:
        rule: Fuses the match scores, if there are several. `WeightedSum` by default.
        attack_share: `r`, the forgeries' share of the risk. The default follows from the costs
            and priors of the a-DCF.
        calibrated: The last column is `f` already, so `fit` needs no attacks.

    Attributes:
        rule_: The fitted rule, and `match_line_` the way from its score to `m`.

    Examples:
        >>> scores = [[9, 5], [8, 6], [1, 5], [2, 6], [9, -5], [8, -6]]
        >>> rule = SpoofAware().fit(scores, [1, 1, 0, 0, 0, 0], attack=[0, 0, 0, 0, 1, 1])
        >>> (rule.fuse([[9, 5], [1, 5], [99, -5]]) > 0).tolist()
        [True, False, False]
    """

    rule: Rule | None = None
    _: KW_ONLY
    attack_share: Annotated[float, Range(0, 1, above=True)] = 2 / 3
    calibrated: bool = False
    normalise: str = field(default="none", init=False)

    @property
    def flexible(self) -> bool:  # type: ignore[override]
        """As the rule for the match scores is."""
        return self.rule is not None and self.rule.flexible

    def fit(
        self,
        scores: ArrayLike,
        genuine: ArrayLike,
        people: int | None = None,
        *,
        attack: ArrayLike | None = None,
    ) -> Self:
        """As for any rule. `attack` says whether each trial is a forgery."""
        values, mated = as_matrix(scores), np.asarray(genuine, dtype=bool)
        forged = np.zeros(len(values), bool) if attack is None else np.asarray(attack, dtype=bool)
        if values.shape[1] < 2 or not mated.shape == forged.shape == values.shape[:1]:
            raise InputError(
                "Give match scores with a forgery score as the last column, and labels for each "
                f"trial; got the shapes {values.shape}, {mated.shape} and {forged.shape}."
            )
        super().fit(values[~forged], mated[~forged], people)
        if not self.calibrated:
            line = forgery_line(values[mated & ~forged, -1], values[forged, -1])
            self.normaliser_.centre_[-1] = line.neutral_
            self.normaliser_.scale_[-1] = 1 / line.slope_
        return self

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        self.rule_: Rule = clone(self.rule or WeightedSum()).fit(scores[:, :-1], genuine, people)
        fused = self.rule_.fuse(scores[:, :-1])
        self.match_line_ = Calibration().fit(fused[genuine], fused[~genuine])

    def combine(self, scores: Array, quality: Array) -> Array:
        match = self.match_line_.llr(self.rule_.fuse(scores[:, :-1], quality[:, :-1]))
        with np.errstate(invalid="ignore", divide="ignore"):
            stranger, forgery = np.log([1 - self.attack_share, self.attack_share])
            fused: Array = -np.logaddexp(stranger - match, forgery - scores[:, -1])
        return fused


def forgery_line(genuine: Array, attack: Array, name: str = "The forgery score") -> Calibration:
    """From a detector's score to the log-likelihood ratio of an owner against a forgery."""
    if not (np.isfinite(genuine).any() and np.isfinite(attack).any()):
        raise InputError(f"{name} needs both genuine and attack trials to be fitted on.")
    if looks_like_distances(genuine, attack):
        raise InputError(
            f"{name} is higher for attacks than for real samples. Negate it, or declare it as "
            "distances."
        )
    return Calibration().fit(genuine, attack)
