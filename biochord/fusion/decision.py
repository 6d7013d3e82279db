"""Decision level: each modality votes, at a threshold set so that the vote meets the FAR."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.fusion.normalisation import given_weights, separation_weights
from biochord.fusion.rule import Decisions, WeightedRule

_ROUNDING = 1e-9


class Majority(WeightedRule):
    """Accepts when more than half of the modalities present do. A tie rejects.

    All votes share one threshold on the normalised scores. `fuse` gives the highest threshold
    at which the vote would still pass, which is what the FAR is set on. A decision reports the
    share of the vote.
    """

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        self.weights_ = np.full(scores.shape[1], 1 / scores.shape[1])

    def needed(self) -> float:
        """The least share of the vote that accepts."""
        return 0.5 + _ROUNDING

    def ballots(self, scores: Array) -> Array:
        """Each modality's share of each trial's vote."""
        weights = np.isfinite(scores) * self.weights_
        shares: Array = weights / np.maximum(weights.sum(axis=1, keepdims=True), _ROUNDING)
        return shares

    def combine(self, scores: Array, quality: Array) -> Array:
        best_first = np.argsort(-scores, axis=1)
        gathered = np.take_along_axis(self.ballots(scores), best_first, axis=1).cumsum(axis=1)
        passing = gathered.round(12) >= self.needed()
        ranked = np.take_along_axis(scores, best_first, axis=1)
        deciding: Array = np.fmax.reduce(np.where(passing, ranked, np.nan), axis=1)
        return deciding

    def decide(self, scores: Array, quality: Array, cut: float) -> Decisions:
        shares = (self.ballots(scores) * (self.normalised(scores) >= cut)).sum(axis=1).round(12)
        plain = super().decide(scores, quality, cut)
        reported = np.where(np.isnan(plain.scores), np.nan, shares)
        return plain._replace(scores=reported, threshold=self.needed())

    def influence(self, scores: Array, quality: Array) -> Array:
        return self.ballots(scores)


@dataclass(eq=False, repr=False)
class WeightedVote(Majority):
    """Accepts when the modalities that do hold more than half of the weight.

    Args:
        weights: One for each modality, in order; learned by default.
    """

    weights: Sequence[float] | None = None

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        if self.weights is None:
            self.weights_ = separation_weights(scores, genuine, people)
        else:
            self.weights_ = given_weights(self.weights, scores.shape[1])


class And(Majority):
    """Accepts when every modality present does."""

    def needed(self) -> float:
        return 1.0


class Or(Majority):
    """Accepts when any modality does."""

    def needed(self) -> float:
        return round(1 / len(self.weights_), 12)


@dataclass(eq=False, repr=False)
class KOfN(Majority):
    """Accepts when at least `k` modalities do. A missing one casts no vote."""

    k: int

    def learn(self, scores: Array, genuine: Array, people: int) -> None:
        if self.k not in range(1, scores.shape[1] + 1):
            raise InputError(f"k must be from 1 to {scores.shape[1]}, got {self.k!r}.")
        super().learn(scores, genuine, people)

    def needed(self) -> float:
        return round(self.k / len(self.weights_), 12)

    def ballots(self, scores: Array) -> Array:
        return np.isfinite(scores) * self.weights_
