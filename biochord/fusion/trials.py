"""Trials: who claimed to be whom, and how each modality scored it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from biochord.arrays import Array


@dataclass(frozen=True)
class Trials:
    """Parallel arrays with a row per trial.

    Attributes:
        claimed: The id of the person claimed.
        actual: The id of the person who gave the probe.
        probe: The probe's name.
        scores: Trials x modalities, NaN where there is no score.
        quality: Trials x modalities: the probe's quality, NaN where it was unusable.
        enrolled: Trials x modalities: whether the person claimed has a template.
    """

    claimed: Array
    actual: Array
    probe: Array
    scores: Array
    quality: Array
    enrolled: Array

    @cached_property
    def genuine(self) -> Array:
        """Whether each trial's claim is true."""
        return np.asarray(self.claimed == self.actual, dtype=bool)

    def support(self) -> tuple[int, int]:
        """How many people, and ordered pairs of different people, have a score here."""
        scored = np.isfinite(self.scores).any(axis=1)
        number, people = pd.factorize(np.concatenate([self.claimed[scored], self.actual[scored]]))
        claimed, actual = np.split(number, 2)
        return len(people), len(pd.unique((claimed * len(people) + actual)[claimed != actual]))

    def rows(self, which: Array) -> "Trials":
        """Only these trials."""
        return Trials(*(getattr(self, field.name)[which] for field in fields(self)))

    def columns(self, which: Sequence[int]) -> "Trials":
        """Only these modalities."""
        return replace(
            self,
            scores=self.scores[:, which],
            quality=self.quality[:, which],
            enrolled=self.enrolled[:, which],
        )

    def beside(self, other: "Trials") -> "Trials":
        """These trials with the columns of the same trials under other modalities added."""
        return replace(
            self,
            scores=np.hstack([self.scores, other.scores]),
            quality=np.hstack([self.quality, other.quality]),
            enrolled=np.hstack([self.enrolled, other.enrolled]),
        )

    @classmethod
    def join(cls, parts: Sequence["Trials"]) -> "Trials":
        """All the trials of several sets."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))
