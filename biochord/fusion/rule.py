"""The contract of score-level and decision-level rules."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.component import Component
from biochord.errors import InputError, NotFittedError
from biochord.fusion.normalisation import Normaliser, by_class


class Decisions(NamedTuple):
    """A rule's answer to many trials. One is accepted if its score reaches the threshold.

    Attributes:
        scores: The fused score of each trial; NaN where more evidence is needed.
        threshold: On the scale of `scores`, for all trials or for each. It is NaN where a check
            left too little to decide on.
        consulted: Trials x modalities: whether the rule asked for that modality.
    """

    scores: Array
    threshold: Array | float
    consulted: Array

    @property
    def accepted(self) -> Array:
        """Whether each trial is accepted. NaN never is."""
        return np.isfinite(self.scores) & (self.scores >= self.threshold)


@dataclass(eq=False, repr=False, kw_only=True)
class Rule(Component, ABC):
    """Turns trials x modalities scores, with NaN for "missing", into one score per trial.

    A new rule writes `combine`, and `learn` if it has something to learn. Both get normalised
    scores. Thresholds, missing modalities and storage then work as for any other rule.

    Args:
        normalise: A method of `Normaliser`. Every rule but `SpoofAware` takes it.
    """

    flexible: ClassVar[bool] = False
    """Whether it can overfit so much that its threshold must come from out-of-fold scores."""
    stops_early: ClassVar[bool] = False
    """Whether it may decide on its first modalities alone."""
    vetoes: ClassVar[bool] = False
    """Whether a doubted modality may not make up for a healthy one that disagrees."""

    normalise: str = "z"

    def fit(self, scores: ArrayLike, genuine: ArrayLike, people: int | None = None) -> Self:
        """Learn from trials of people whom the matchers never saw.

        Args:
            scores: Trials x modalities, as an array or a DataFrame.
            genuine: Whether each trial's claim is true.
            people: How many people gave the trials, which says how far to trust them.
                By default, one for each genuine trial.
        """
        values, mated = as_matrix(scores), np.asarray(genuine, dtype=bool)
        if mated.shape != values.shape[:1]:
            raise InputError(f"Got {len(values)} trials, but labels of shape {mated.shape}.")
        for column, kinds in enumerate(by_class(values, mated), 1):
            if not all(map(len, kinds)):
                raise InputError(f"Score column {column} needs both genuine and impostor scores.")
        self.normaliser_ = Normaliser(self.normalise).fit(values, mated)
        self.learn(self.normaliser_.transform(values), mated, people or int(mated.sum()))
        return self

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        """Set learned attributes, whose names end in `_`."""

    @abstractmethod
    def combine(self, scores: Array, quality: Array) -> Array:
        """One score per trial, which a better match never lowers. Every row has a score."""

    def fuse(self, scores: ArrayLike, quality: ArrayLike | None = None) -> Array:
        """The fused score of each trial; NaN where no modality has a score."""
        values = self.normalised(scores)
        clean = np.full(values.shape, 1.0 if quality is None else quality)
        scored = ~np.isnan(values).all(axis=1)
        if scored.all():
            return self.combine(values, clean)
        fused = np.full(len(values), np.nan)
        if scored.any():
            fused[scored] = self.combine(values[scored], clean[scored])
        return fused

    def decide(self, scores: Array, quality: Array, cut: float) -> Decisions:
        """Accept the trials whose `fuse` score reaches `cut`, and report them."""
        return Decisions(self.fuse(scores, quality), cut, np.ones(scores.shape, bool))

    def influence(self, scores: Array, quality: Array) -> Array:
        """Each modality's weight in each trial, on any scale."""
        return np.isfinite(scores).astype(float)

    def normalised(self, scores: ArrayLike) -> Array:
        """Scores on the scale that `combine` gets."""
        if not hasattr(self, "normaliser_"):
            raise NotFittedError(f"Call fit on this {type(self).__name__} first.")
        values, expected = as_matrix(scores), len(self.normaliser_.centre_)
        if values.shape[1] != expected:
            raise InputError(f"Fitted on {expected} modalities, but got {values.shape[1]}.")
        return self.normaliser_.transform(values)


class WeightedRule(Rule):
    """A rule that learns a weight for each modality."""

    weights_: Array

    def influence(self, scores: Array, quality: Array) -> Array:
        return super().influence(scores, quality) * self.weights_


def as_matrix(scores: ArrayLike) -> Array:
    """Scores as trials x modalities floats. An infinite score counts as missing."""
    try:
        values = np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Scores must be numbers: {error}") from error
    if values.ndim != 2:
        raise InputError(f"Scores must be trials x modalities, got shape {values.shape}.")
    return np.where(np.isinf(values), np.nan, values)
