"""Tells a modality's forgeries from real recordings, by their cues."""

from collections.abc import Container, Sequence
from typing import NamedTuple, Self

import numpy as np

from biochord.arrays import Array, mean_of
from biochord.component import Component
from biochord.errors import PluginError
from biochord.matching.rows import evenly
from biochord.modalities.base import Features
from biochord.pipeline.cohort.extraction import Extracted, guarded
from biochord.pipeline.front_end import RANDOM, UNTROUBLED, FrontEnd, usable

ALARMS = 0.01
"""The share of clean windows that may be flagged. The other checks need the rest of 3%."""

_FOLDS = 3
_MOST_CLEAN, _MOST_TROUBLED, _LEAST_PEOPLE = 600, 500, 6
_CLEAN, _TROUBLED, _FORGED = range(3)
# The total weight of clean, troubled and forged windows in the fit, however many there are.
_SHARES = np.array([0.45, 0.05, 0.5])
# Standard deviations at which a cue is clipped, so that one outlier cannot decide.
_REACH = 4.0
# The machine's C, and its gamma times the number of cues. Neither matters within a factor of two.
_COST, _SHARPNESS = 3.0, 0.7
# Real windows score about -1 and forgeries 1. A threshold below the middle would flag new people.
_LEAST_THRESHOLD = 0.0
# A probe may look this much more forged than the person's own enrolment does.
_ENROLMENT_MARGIN = 0.5
# A detector is kept only if it catches this share of some forger's windows.
_LEAST_CAUGHT = 0.5


class Example(NamedTuple):
    """A window's cues, with whose it is, and the name of its forger or trouble if it has one."""

    cues: Array
    person: str
    forger: str = ""
    trouble: str = UNTROUBLED


class ForgeryDetector(Component):
    """A support vector machine with a Gaussian kernel, whose threshold spares real people.

    Args:
        alarms: The share of clean windows that it may flag.

    Attributes:
        threshold_: The score above which a probe is a forgery.
        missed_: By forger, the share of its windows that passed, on people held out.
        alarms_: The share of their clean windows that did not.
    """

    def __init__(self, alarms: float = ALARMS) -> None:
        self.alarms = alarms

    def fit(self, examples: Sequence[Example]) -> Self:
        """Learn from real, troubled and forged windows; set the threshold on people held out."""
        cues = np.array([example.cues for example in examples], np.float32)
        people, forgers, troubles = np.array([example[1:] for example in examples]).T
        forged, held_out = forgers != "", np.empty(len(cues))
        kinds = np.where(forged, _FORGED, np.where(troubles == UNTROUBLED, _CLEAN, _TROUBLED))
        # Victims first, so that every fold has some.
        dealt = list(dict.fromkeys([*people[forged], *people]))
        for held in (np.isin(people, dealt[fold::_FOLDS]) for fold in range(_FOLDS)):
            held_out[held] = self._learn(cues[~held], kinds[~held])._score(cues[held])
        clean = _beyond_own(held_out[kinds == _CLEAN], people[kinds == _CLEAN])
        # This rank is the one that a new window exceeds as often as asked.
        needed = np.quantile(clean, 1 - self.alarms, method="weibull")
        self.threshold_ = max(float(needed), _LEAST_THRESHOLD)
        self.alarms_ = float((clean > self.threshold_).mean())
        self.missed_ = {
            name: float((held_out[forgers == name] <= self.threshold_).mean())
            for name in dict.fromkeys(forgers[forged].tolist())
        }
        return self._learn(cues, kinds)

    def score(self, windows: Sequence[Features]) -> float:
        """How like forgeries a sample's windows are, on average. NaN unless all have their cues."""
        if not windows or any(window.cues.shape != self.centre_.shape for window in windows):
            return np.nan
        return float(mean_of(self._score(np.array([window.cues for window in windows]))))

    def enrolled(self, windows: Sequence[Features]) -> float:
        """The score of an enrolment, so rough that it cannot tell who gave it."""
        return float(np.maximum(np.round(4 * self.score(windows)) / 4, -1))

    def detect(self, probes: Sequence[Sequence[Features]], enrolled: Sequence[float]) -> Array:
        """Probes x references: whether each is a forgery. One that has no score is taken for one.

        Some people and sensors always look a little forged, so the threshold rises for a reference
        whose own enrolment does.
        """
        scores = np.array([self.score(probe) if probe else -np.inf for probe in probes])
        thresholds = np.fmax(self.threshold_, np.add(enrolled, _ENROLMENT_MARGIN))
        return ~np.asarray(scores[:, None] <= thresholds)

    def summary(self) -> str:
        """What it missed and whom it turned away, on people held out."""
        missed = [f"{name} {share:.0%}" for name, share in self.missed_.items()]
        return f"flags {self.alarms_:.1%} of real windows; misses {', '.join(missed)}"

    def _learn(self, cues: Array, kinds: Array) -> Self:
        from sklearn.svm import SVC

        self.centre_, self.spread_ = cues.mean(axis=0), cues.std(axis=0) + np.float32(1e-6)
        rows = self._standardised(cues)
        weights = _SHARES[kinds] * len(kinds) / np.bincount(kinds)[kinds]
        machine = SVC(C=_COST, kernel="precomputed")
        machine.fit(_kernel(rows, rows), kinds == _FORGED, weights)
        self.vectors_, self.weights_ = rows[machine.support_], machine.dual_coef_[0]
        self.bias_ = float(machine.intercept_[0])
        return self

    def _score(self, cues: Array) -> Array:
        scores: Array = _kernel(self._standardised(cues), self.vectors_) @ self.weights_
        return scores + self.bias_

    def _standardised(self, cues: Array) -> Array:
        rows: Array = ((cues - self.centre_) / self.spread_).clip(-_REACH, _REACH)
        return rows


def _beyond_own(scores: Array, people: Array) -> Array:
    """Clean windows' scores, but -1 for those that their person's other windows would excuse."""
    _, person, counts = np.unique(people, return_inverse=True, return_counts=True)
    others = (np.bincount(person, scores)[person] - scores) / np.maximum(counts[person] - 1, 1)
    excused = (counts[person] > 1) & (scores <= others + _ENROLMENT_MARGIN)
    return np.where(excused, -1, scores)


def _kernel(rows: Array, others: Array) -> Array:
    distances = np.vecdot(rows, rows)[:, None] + np.vecdot(others, others)
    kernel: Array = np.exp((2 * rows @ others.T - distances) / rows.shape[1] * _SHARPNESS)
    return kernel


def examples_of(background: Sequence[Extracted], label: str) -> list[Example]:
    """A background's clean windows, their troubled copies and their forgeries, for one label."""
    clean, troubled, forged = [], [], []
    for sample in background:
        clean += [Example(one.cues, sample.person) for one in usable(sample.windows, label)]
        troubled += [
            Example(one.cues, sample.person, "", name)
            for name, copy in sample.copies
            if name != UNTROUBLED and not name.startswith(RANDOM)
            for one in usable(copy, label)
        ]
        made = (pair for end in sample.forged for pair in end.get(label, ()))
        forged += [Example(cues, sample.person, name) for name, cues in made]
    some = np.random.default_rng(0).permutation(len(troubled))[:_MOST_TROUBLED]
    every = [*evenly(clean, _MOST_CLEAN), *(troubled[i] for i in some), *forged]
    return [example for example in every if example.cues.size and np.isfinite(example.cues).all()]


def learn_detectors(
    front_end: FrontEnd, background: Sequence[Extracted], labels: Container[str]
) -> tuple[dict[str, ForgeryDetector], dict[str, str]]:
    """By label, a detector for each modality that has forgers, or else the reason why not."""
    wanted = [label for label in guarded(front_end) if label in labels]
    # Any one detector can turn an owner away, so they share the allowance.
    found = {k: _learn(front_end, background, k, ALARMS / len(wanted)) for k in wanted}
    return (
        {label: one for label, one in found.items() if isinstance(one, ForgeryDetector)},
        {label: one for label, one in found.items() if isinstance(one, str)},
    )


def _learn(
    front_end: FrontEnd, background: Sequence[Extracted], label: str, alarms: float
) -> ForgeryDetector | str:
    if not front_end.forgeries:
        return "it was fitted with forgeries=False"
    if front_end.simulated_:
        return "simulated people cannot be told from forgeries"
    cued = [one.cues.size > 0 for sample in background for one in usable(sample.windows, label)]
    if np.mean(cued) < 1 - alarms:
        return "the modality's `cues` refuses windows that its `extract` takes"
    examples = examples_of(background, label)
    if len({example.cues.size for example in examples}) > 1:
        raise PluginError(f"The {label} modality must give equally many cues for every window.")
    if len({example.person for example in examples if example.forger}) < _LEAST_PEOPLE:
        return "too few background people could be forged"
    detector = ForgeryDetector(alarms).fit(examples)
    if min(detector.missed_.values()) > 1 - _LEAST_CAUGHT:
        return f"the background cannot be told from its forgeries (it {detector.summary()})"
    return detector
