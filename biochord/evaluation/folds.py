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

    `attacks` are any forgeries of the test's people. Their `actual` names the kind.
    """

    background: Trials
    test: Trials
    attacks: Trials | None = None

    def columns(self, which: Sequence[int]) -> "Fold":
        """Only these modalities."""
        attacks = self.attacks and self.attacks.columns(which)
        return Fold(self.background.columns(which), self.test.columns(which), attacks)

    def beside(self, other: "Fold") -> "Fold":
        """With the columns of the same trials under other modalities added."""
        attacks = self.attacks and other.attacks and self.attacks.beside(other.attacks)
        return Fold(self.background.beside(other.background), self.test.beside(other.test), attacks)


class Decided(NamedTuple):
    """All folds' test trials with their decisions, and each fold's fitted calibrated rule.

    `attacks` holds the same for any attack trials, which are thus in no other figure.
    """

    trials: Trials
    fold: Array
    fused: Array
    accepted: Array
    alone_accepted: Array
    unusable: Array
    consulted: Array
    calibrations: list[CalibratedRule]
    attacks: "Decided | None" = None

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
    calibrations = [clone(calibration).fit(fold.background, labels) for fold in folds]
    decided = _decide(calibrations, {i: fold.test for i, fold in enumerate(folds)})
    attacks = {i: fold.attacks for i, fold in enumerate(folds) if fold.attacks is not None}
    return decided._replace(attacks=_decide(calibrations, attacks)) if attacks else decided


def _decide(calibrations: list[CalibratedRule], tests: Mapping[int, Trials]) -> Decided:
    decisions = [calibrations[i].decide_assessed(t) for i, t in tests.items()]
    alone = [t.net >= calibrations[i].modality_thresholds_ for i, t in tests.items()]
    return Decided(
        trials=Trials.join(list(tests.values())),
        fold=np.repeat(list(tests), [len(test.scores) for test in tests.values()]),
        fused=np.concatenate([one.scores for one in decisions]),
        accepted=np.concatenate([one.accepted for one in decisions]),
        alone_accepted=np.concatenate(alone),
        unusable=np.concatenate([np.isnan(one.scores + one.threshold) for one in decisions]),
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
        for name, kind, wrong in (
            ("far", ~self.genuine, accepted),
            ("frr", self.genuine, ~accepted),
        ):
            if not kind.any():
                continue
            low, high = metrics.rate_interval(wrong[kind], self.claimed[kind], self.actual[kind])
            row |= {name: float(wrong[kind].mean()), f"{name}_low": low, f"{name}_high": high}
        return row

    def equal_error(self, scores: Array) -> dict[str, float]:
        """The pooled EER, with its 95% interval over people."""
        low, high = metrics.eer_interval(scores, self.claimed, self.actual)
        eer = metrics.eer(scores[self.genuine], scores[~self.genuine])
        return {"eer": eer, "eer_low": low, "eer_high": high}

    def all_rates(self, scores: Array, accepted: Array, far: float) -> dict[str, float]:
        """Every figure of a report that follows from scores and decisions."""
        mated, others = scores[self.genuine], scores[~self.genuine]
        decisions = np.where(np.isnan(scores), np.nan, accepted)
        counts = metrics.rates(decisions[self.genuine], decisions[~self.genuine], 0.5)
        return (
            self.at_threshold(accepted)
            | self.equal_error(scores)
            | {
                "fmr": counts.fmr,
                "fnmr": counts.fnmr,
                "hter": counts.hter,
                "auc": metrics.auc(mated, others),
                "frr_at_far": metrics.frr_at_far(mated, others, far),
                "min_dcf": metrics.min_dcf(mated, others),
                "genuine": counts.genuine,
                "impostor": counts.impostor,
            }
        )
