"""Trials: who claimed to be whom, and how each modality scored it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.decision import Cause
from biochord.errors import InputError

MOST_KEPT = 100_000
"""Impostor trials that a model keeps: ten errors at a FAR of 1 in 10,000."""

_BY_MODALITY = ("scores", "quality", "enrolled", "penalty", "cause")


class Assessed:
    """Scores with the amount taken off each and its cause. The last axis is the modalities.

    Attributes:
        scores: NaN where there is none.
        quality: The probe's, NaN where it failed its gate.
        penalty: How much of each score may be due to something other than the person.
        cause: A `Cause.code`, or 0 for none. `FORGERY` rejects the trial, and `UNUSABLE` voids the
            score. Neither has a penalty.
    """

    scores: Array
    quality: Array
    penalty: Array
    cause: Array

    @property
    def forged(self) -> Array:
        """Where the probe was taken for a forgery."""
        return np.asarray(self.cause == Cause.FORGERY.code)

    @property
    def unusable(self) -> Array:
        """Where the probe passed its gate, but cannot be compared with the reference."""
        return np.asarray(self.cause == Cause.UNUSABLE.code)

    @property
    def net(self) -> Array:
        """The scores less their penalties; NaN where one is forged or unusable."""
        return np.where(self.forged | self.unusable, np.nan, self.scores - self.penalty)


@dataclass(frozen=True)
class Assessment(Assessed):
    """Probes x references x modalities, as `pipeline.assessment.assess` gives them.

    Attributes:
        quality: Probes x modalities.
        enrolled: References x modalities: whether there is a template.
        advice: For the claimant, where the conditions cost something.
        trimmed: By probe, reference and modality, the probe without the windows that look forged,
            where only some do.
    """

    scores: Array
    quality: Array
    penalty: Array
    cause: Array
    enrolled: Array = field(default_factory=lambda: np.ones((), bool))
    advice: Array = field(default_factory=lambda: np.array("", object))
    trimmed: dict[tuple[int, int, int], Any] = field(default_factory=dict)

    @classmethod
    def unchecked(cls, scores: Array, quality: Array, enrolled: Array) -> "Assessment":
        """Scores that nothing is taken off."""
        shape = scores.shape
        return cls(
            scores, quality, np.zeros(shape, np.float32), np.zeros(shape, np.uint8), enrolled
        )

    def over_references(self) -> "Assessment":
        """Probes x modalities: the mean over one person's references, with the gravest cause."""
        if len(self.enrolled) == 1 and not self.cause.any():
            scores, penalty, cause = self.scores[:, 0], self.penalty[:, 0], self.cause[:, 0]
            return Assessment(
                scores, self.quality, penalty, cause, self.enrolled[0], self.advice[:, 0]
            )
        counts = self.enrolled.sum(axis=0)
        total = np.where(self.enrolled, self.scores, 0).sum(axis=1)
        gravest = np.lexsort([-self.penalty, ~self.forged, ~self.unusable], axis=1)[:, :1]
        cause, advice = (np.take_along_axis(a, gravest, 1)[:, 0] for a in (self.cause, self.advice))
        void = (self.forged | self.unusable).any(axis=1)
        penalty = np.where(void, 0, self.penalty.sum(axis=1) / np.maximum(counts, 1))
        scores = total / np.where(counts, counts, np.nan)
        return Assessment(scores, self.quality, penalty, cause, counts > 0, advice)


@dataclass(frozen=True)
class Trials(Assessed):
    """Parallel arrays with a row per trial.

    Attributes:
        claimed: The id of the person claimed.
        actual: The id of the person who gave the probe.
        probe: The probe's name.
        scores: Trials x modalities, NaN where there is no score.
        quality: Trials x modalities: the probe's quality, NaN where it was unusable.
        enrolled: Trials x modalities: whether the person claimed has a template.
        penalty: Trials x modalities, and `cause` the same.
    """

    claimed: Array
    actual: Array
    probe: Array
    scores: Array
    quality: Array
    enrolled: Array
    penalty: Array = field(default_factory=lambda: np.zeros(()))
    cause: Array = field(default_factory=lambda: np.zeros((), np.uint8))

    def __post_init__(self) -> None:
        for name in ("penalty", "cause"):
            object.__setattr__(self, name, np.broadcast_to(getattr(self, name), self.scores.shape))

    @cached_property
    def genuine(self) -> Array:
        """Whether each trial's claim is true."""
        return np.asarray(self.claimed == self.actual, dtype=bool)

    def support(self) -> tuple[int, int]:
        """How many people, and ordered pairs of different people, have a score here."""
        import pandas as pd

        scored = np.isfinite(self.scores).any(axis=1)
        number, people = pd.factorize(np.concatenate([self.claimed[scored], self.actual[scored]]))
        claimed, actual = np.split(number, 2)
        return len(people), len(pd.unique((claimed * len(people) + actual)[claimed != actual]))

    def rows(self, which: Array) -> "Trials":
        """Only these trials."""
        return Trials(*(getattr(self, f.name)[which] for f in fields(self)))

    def columns(self, which: Sequence[int]) -> "Trials":
        """Only these modalities."""
        return replace(self, **{name: getattr(self, name)[:, which] for name in _BY_MODALITY})

    def beside(self, other: "Trials") -> "Trials":
        """These trials with the columns of the same trials under other modalities added."""
        both = {name: [getattr(self, name), getattr(other, name)] for name in _BY_MODALITY}
        return replace(self, **{name: np.hstack(parts) for name, parts in both.items()})

    @classmethod
    def join(cls, parts: Sequence["Trials"]) -> "Trials":
        """All the trials of several sets."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(eq=False, repr=False)
class KeptTrials(Component):
    """What a model keeps of its background's trials, to be calibrated again. It names nobody.

    Args:
        people: Trials x 2: numbers for the person claimed and for the one who gave the probe.
        scores: Trials x modalities, and `quality` the same.
        lowest_far: The lowest FAR that these trials can show.
    """

    people: Array
    scores: Array
    quality: Array
    lowest_far: float

    @classmethod
    def of(cls, trials: Trials, far: float, most: int = MOST_KEPT) -> "KeptTrials":
        """Up to `most` impostor trials and a tenth as many genuine ones, of a fit for this FAR."""
        scored = trials.rows(np.flatnonzero(np.isfinite(trials.scores).any(axis=1)))
        ids, numbers = np.unique(np.r_[scored.claimed, scored.actual], return_inverse=True)
        people = numbers.reshape(2, -1).T
        pair = people @ [len(ids), 1]
        mated, others = np.flatnonzero(scored.genuine), np.flatnonzero(~scored.genuine)
        mated, some = mated[_in_turns(pair[mated])], others[_in_turns(pair[others])[:most]]
        rows = np.sort(np.r_[mated[: most // 10], some])
        pairs = [len(set(pair[some][has])) for has in np.isfinite(scored.scores[some]).T]
        # With every pair kept, the FAR of the fit itself stays as well founded as it was.
        whole = len(set(pair[some])) == len(set(pair[others]))
        return cls(
            people[rows].astype(np.min_scalar_type(len(ids))),
            scored.scores[rows],
            scored.quality[rows].astype(np.float32),
            min(1 / max(min(pairs), 1), far if whole else 1),
        )

    def showing(self, far: float) -> Trials:
        """The trials, if they hold enough pairs of people for this FAR."""
        if far < self.lowest_far:
            raise InputError(
                f"This model's trials can show a FAR down to {self.lowest_far:.2g}, not {far:g}. "
                "Fit again for that FAR; for a store, use `biochord refit`."
            )
        claimed, actual = self.people.T
        quality, enrolled = self.quality.astype(float), np.ones(self.scores.shape, bool)
        return Trials(claimed, actual, np.arange(len(actual)), self.scores, quality, enrolled)


def _in_turns(pair: Array) -> Array:
    """An order of trials in which every pair of people has one before any has two."""
    shuffled = np.random.default_rng(0).permutation(len(pair))
    grouped = shuffled[np.argsort(pair[shuffled], kind="stable")]
    turn = np.empty(len(pair), int)
    turn[grouped] = np.arange(len(pair)) - np.searchsorted(pair[grouped], pair[grouped])
    return shuffled[np.argsort(turn[shuffled], kind="stable")]
