"""Score level: the fixed rules, the weighted sum that is the default, and its sequential form."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.fusion.normalisation import given_weights, sum_weights
from biochord.fusion.rule import Decisions, Rule, WeightedRule

_LEAST_QUALITY = 0.05
_LEAST_PROBABILITY = 1e-12


class Sum(Rule):
    """`WeightedSum` with equal weights."""

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        self.centre_ = np.nanmean(scores[~genuine], axis=0)

    def combine(self, scores: Array, quality: Array) -> Array:
        weights = self.influence(scores, quality)  # A missing score has weight 0.
        total = np.einsum("ij,ij->i", np.where(weights > 0, scores - self.centre_, 0), weights)
        return np.asarray(total / np.sqrt(np.einsum("ij,ij->i", weights, weights)))


@dataclass(eq=False, repr=False)
class WeightedSum(Sum, WeightedRule):
    """sum(w (s - m)) / sqrt(sum(w²)) over the modalities present, with m the impostors' mean.

    Dividing so gives impostors the same spread whichever modalities are there (Stouffer's
    method). With the default normaliser, the result reads as standard deviations above them.

    Args:
        weights: One for each modality, in order. By default they are learned, and shrunk
            towards equal when there are few people.
        by_quality: Also multiply each weight by the quality of that sample.

    Examples:
        >>> scores = [[-1, -10], [1, 10], [4, 30]]
        >>> rule = WeightedSum([3, 4]).fit(scores, genuine=[False, False, True])
        >>> rule.fuse([[4, 30], [4, np.nan]])
        array([4.8, 4. ])
    """

    vetoes = True

    weights: Sequence[float] | None = None
    _: KW_ONLY
    by_quality: bool = False

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        if self.weights is None:
            self.weights_ = sum_weights(scores, genuine, people)
        else:
            self.weights_ = given_weights(self.weights, scores.shape[1])
        super().learn(scores, genuine, people)

    def influence(self, scores: Array, quality: Array) -> Array:
        weights = super().influence(scores, quality)
        return weights * np.fmax(quality, _LEAST_QUALITY) if self.by_quality else weights


@dataclass(eq=False, repr=False, kw_only=True)
class Product(Rule):
    """The log of the product of scores from 0 to 1. A missing one counts as a half.

    Args:
        normalise: "probability", "min-max" or "tanh".
    """

    normalise: str = "probability"

    def combine(self, scores: Array, quality: Array) -> Array:
        factors = np.maximum(np.nan_to_num(scores, nan=0.5), _LEAST_PROBABILITY)
        logs: Array = np.log(factors).sum(axis=1)
        return logs


class Min(Rule):
    """The worst normalised score."""

    def combine(self, scores: Array, quality: Array) -> Array:
        worst: Array = np.nanmin(scores, axis=1)
        return worst

    def influence(self, scores: Array, quality: Array) -> Array:
        chosen: Array = self.normalised(scores) == self.fuse(scores)[:, None]
        return chosen.astype(float)


class Max(Min):
    """The best normalised score."""

    def combine(self, scores: Array, quality: Array) -> Array:
        best: Array = np.nanmax(scores, axis=1)
        return best


@dataclass(eq=False, repr=False, kw_only=True)
class Sequential(WeightedRule):
    """Takes the modalities in the order given, and stops at the first clear answer.

    After each one, the weighted sum so far is measured in impostor standard deviations. The FAR
    is set on all the chances to be accepted together. After Wald's sequential test (1945).

    Args:
        caution: How many standard deviations more it takes to be accepted before the last step.
        miss: The share of genuine people whom an early step may reject without asking on.
        least: How many modalities it takes before any answer. `min_modalities` raises it.
    """

    stops_early = True

    caution: float = 0.5
    miss: float = 0.005
    least: int = 1

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        if self.least not in range(1, scores.shape[1] + 1):
            raise InputError(f"least must be from 1 to {scores.shape[1]}, got {self.least!r}.")
        self.weights_ = sum_weights(scores, genuine, people)
        sums = np.cumsum(scores * self.weights_, axis=1)[~genuine]
        self.centre_ = np.nanmean(sums, axis=0)
        self.spread_ = np.maximum(np.nanstd(sums, axis=0), self.weights_[0] / 10)
        # A few people do not show the worst genuine scores, so stay a deviation below them.
        self.give_up_ = np.nanquantile(self._steps(scores[genuine]), self.miss, axis=0) - 1

    def combine(self, scores: Array, quality: Array) -> Array:
        steps = self._steps(scores)
        steps[:, : self.least - 1] = np.nan
        hopeless = steps < self.give_up_
        reached = hopeless.cumsum(axis=1) == hopeless
        best: Array = np.fmax.reduce(np.where(reached, steps, np.nan), axis=1)
        return best

    def decide(self, scores: Array, quality: Array, cut: float) -> Decisions:
        steps = self._steps(self.normalised(scores))
        clear = (steps >= cut) | (steps < self.give_up_)
        stops = np.isnan(steps) | (clear & (np.arange(steps.shape[1]) >= self.least - 1))
        stops[:, -1] = True
        last = stops.argmax(axis=1)
        consulted = np.arange(steps.shape[1]) <= last[:, None]
        return Decisions(steps[np.arange(len(steps)), last], cut, consulted)

    def _steps(self, scores: Array) -> Array:
        """The evidence after each modality; NaN from the first missing one on."""
        steps: Array = (np.cumsum(scores * self.weights_, axis=1) - self.centre_) / self.spread_
        steps[:, :-1] -= self.caution
        return steps
