"""Folds of trials, the decisions on them, and the error rates of those decisions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.component import clone
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.trials import Trials


class Fold(NamedTuple):
    """Trials to test, and cross-fitted trials of other people to learn the decision from.

    `attacks` are any forgeries of the test's people. Their `actual` names the kind. A fold
    without a `background` is decided by a rule that is fitted already.
    """

    background: Trials | None
    test: Trials
    attacks: Trials | None = None

    def columns(self, which: Sequence[int]) -> "Fold":
        """Only these modalities."""
        return Fold._make(trials and trials.columns(which) for trials in self)

    def beside(self, other: "Fold") -> "Fold":
        """With the columns of the same trials under other modalities added."""
        return Fold._make(a and b and a.beside(b) for a, b in zip(self, other, strict=True))


class Outcomes(NamedTuple):
    """What one modality, or the fusion, made of each trial.

    Attributes:
        scores: The matcher's, before any check.
        net: The score as it was decided on, less the fold's threshold. NaN for a probe that was
            forged or unusable.
    """

    scores: Array
    net: Array

    @property
    def accepted(self) -> Array:
        return np.asarray(self.net >= 0)


class Decided(NamedTuple):
    """All folds' test trials with their decisions, and each fold's fitted calibrated rule.

    `attacks` holds the same for any attack trials, which are thus in no other figure.
    """

    trials: Trials
    fold: Array
    fused: Array
    net: Array
    alone_net: Array
    consulted: Array
    calibrations: list[CalibratedRule]
    attacks: "Decided | None" = None

    @property
    def accepted(self) -> Array:
        return self.outcomes().accepted

    def outcomes(self, column: int | None = None) -> Outcomes:
        """Of the modality in this column, or else of the fusion."""
        if column is None:
            return Outcomes(self.fused, self.net)
        return Outcomes(self.trials.scores[:, column], self.alone_net[:, column])

    def unchecked(self) -> Array:
        """Whether each trial would have been accepted without the checks."""
        accepted, trials = np.zeros(len(self.fold), bool), self.trials
        for fold in np.unique(self.fold):
            rows, calibration = self.fold == fold, self.calibrations[fold]
            accepted[rows] = calibration.decide(trials.scores[rows], trials.quality[rows]).accepted
        return accepted

    def turned_away(self) -> float:
        """The share of genuine trials that only the checks kept from being accepted."""
        return float((self.unchecked() & ~self.accepted)[self.trials.genuine].mean())


def decide(calibration: CalibratedRule, folds: Sequence[Fold], labels: Sequence[str]) -> Decided:
    """Calibrate a clone on each fold's background, and decide that fold's test trials."""
    calibrations = [
        clone(calibration).fit(known, labels) if known else calibration for known, *_ in folds
    ]
    decided = _decide(calibrations, {i: fold.test for i, fold in enumerate(folds)})
    attacks = {i: fold.attacks for i, fold in enumerate(folds) if fold.attacks is not None}
    return decided._replace(attacks=_decide(calibrations, attacks)) if attacks else decided


def _decide(calibrations: list[CalibratedRule], tests: Mapping[int, Trials]) -> Decided:
    decisions = [calibrations[i].decide_assessed(t) for i, t in tests.items()]
    alone = [t.net - calibrations[i].modality_thresholds_ for i, t in tests.items()]
    trials = Trials.join(list(tests.values()))
    net = np.concatenate([one.scores - one.threshold for one in decisions])
    return Decided(
        trials=trials,
        fold=np.repeat(list(tests), [len(test.scores) for test in tests.values()]),
        fused=np.concatenate([one.scores for one in decisions]),
        net=np.where(np.isfinite(net) & ~trials.forged.any(axis=1), net, np.nan),
        alone_net=np.concatenate(alone),
        consulted=np.concatenate([one.consulted.sum(axis=1) for one in decisions]),
        calibrations=calibrations,
    )


def trial_table(trials: Trials, fold: Array, labels: Sequence[str]) -> pd.DataFrame:
    """The first columns of `scores.csv`: who and what was compared, and each modality's score."""
    ids = {"fold": fold, "claimed": trials.claimed, "actual": trials.actual, "probe": trials.probe}
    return pd.DataFrame(ids | dict(zip(labels, trials.scores.T, strict=False)))


class ErrorRates:
    """Measures any number of systems on the same trials."""

    def __init__(self, trials: Trials) -> None:
        self.genuine = trials.genuine
        # Numbers in place of ids: the intervals look people up many times.
        ids = pd.factorize(np.concatenate([trials.claimed, trials.actual]))[0]
        self.claimed, self.actual = np.split(ids, 2)

    def at_threshold(self, accepted: Array) -> dict[str, float]:
        """FAR and FRR over all trials, each with its 95% interval over people."""
        row: dict[str, float] = {}
        for name, kind in (("far", ~self.genuine), ("frr", self.genuine)):
            if len(wrong := (accepted != self.genuine)[kind]):
                low, high = metrics.rate_interval(wrong, self.claimed[kind], self.actual[kind])
                row |= {name: float(wrong.mean()), f"{name}_low": low, f"{name}_high": high}
        return row

    def equal_error(self, scores: Array) -> dict[str, float]:
        """The pooled EER, with its 95% interval over people."""
        low, high = metrics.eer_interval(scores, self.claimed, self.actual)
        eer = metrics.eer(scores[self.genuine], scores[~self.genuine])
        return {"eer": eer, "eer_low": low, "eer_high": high}
