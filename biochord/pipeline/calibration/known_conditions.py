"""The conditions under which one modality's scores were calibrated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.matching.rows import evenly
from biochord.modalities.base import Features, Modality
from biochord.modalities.hooks import vectors_of
from biochord.pipeline.calibration.novelty import Novelty, known_mean, stacked, usual_blocks
from biochord.pipeline.front_end import UNTROUBLED

TAIL = 2.3
"""Conditions are compared by their strangers' scores this many deviations above the mean."""

_FOLDS = 3
_MOST_FITTED, _MOST_MEASURED = 240, 1500
_LEAST_WINDOWS, _LEAST_TRIALS = 8, 20
# Measures that move together would be counted as independent evidence for a condition.
_REDUNDANCY = 3.0
_CLEAN_ODDS = 4.0
_QUANTILES = np.linspace(0, 1, 101)
_RARE, _RARE_Z = 0.99, 2.33
# Fewer people show too little of what is usual, and any newcomer would look strange.
_ENOUGH_PEOPLE = 16
_COARSE_STEPS = 2.5


class Window(NamedTuple):
    """A background window, with whose it is and under which conditions it was made.

    For a troubled copy, `original` is the window that it was made from.
    """

    features: Features
    original: Features
    person: str
    sensor: str
    trouble: str


class Placing(NamedTuple):
    """Where samples stand among the known conditions, with a row for each sample.

    Attributes:
        chances: The probability of each known condition.
        strangeness: Two columns: how unlike the likeliest one its features are, and how unlike
            its recording is. Of the background's windows, half are below 0 and 95% below 1.645.
        deviations: Its measures less that condition's, in standard deviations; 0 if unknown.
        foreign: Whether its features have another shape than the background's.
    """

    chances: Array
    strangeness: Array
    deviations: Array
    foreign: Array


class KnownConditions(Component):
    """Each of the background's sensors, clean and under each ordinary trouble.

    A window's measures are the `Novelty` of each block of its features, and then those of
    `measure_conditions`. Every condition has a centre and a spread in them.

    Attributes:
        names_: The sensor and the trouble of each condition.
        centres_: Conditions x measures, and `spreads_` the same.
        raises_: How much higher strangers score under each condition than in all clean trials.
        strangers_: The percentiles of clean impostor scores; `spread_` is their deviation.
        gap_: The median genuine score less the median impostor score.
        own_: The median and the deviation of `self_scores`, (2, 2).
        trust_: From 0 to 1, how far there were enough people to call anything strange.
        unseen_: Only in a starter: how much higher strangers may score on a sensor it never saw.
    """

    unseen_: float | None = None

    def fit(
        self,
        modality: Modality,
        windows: Sequence[Window],
        genuine: Array,
        impostor: Mapping[tuple[str, str | None], Array],
        own: Array,
    ) -> Self:
        """Learn from the background.

        Args:
            modality: Gives the blocks of the features.
            windows: Clean ones and troubled copies.
            genuine: Cross-fitted scores of clean trials.
            impostor: Cross-fitted scores by sensor, with None for the clean trials; and by no
                sensor and trouble, for pairs of copies.
            own: People x 2, the `self_scores` of held-out enrolments.
        """
        clean = evenly([w for w in windows if w.trouble == UNTROUBLED], _MOST_MEASURED)
        windows = [*clean, *(w for w in windows if w.trouble != UNTROUBLED)]
        measures = self._fit_novelty(modality, windows, len(clean))
        counts = Counter((w.sensor, w.trouble) for w in windows)
        self.names_ = [name for name in counts if name[1] == UNTROUBLED]
        self.names_ += [
            (sensor, trouble)
            for (sensor, trouble), count in counts.items()
            if trouble and count >= _LEAST_WINDOWS and (sensor, UNTROUBLED) in counts
        ]
        rows = {
            name: measures[[(w.sensor, w.trouble) == name for w in windows]] for name in self.names_
        }
        moments = np.array([_moments(own) for own in rows.values()])
        self.centres_ = moments[:, 0].astype(np.float32)
        # A few copies can show too little spread, so none has less than its sensor's clean windows.
        floors = moments[[self.names_.index((sensor, UNTROUBLED)) for sensor, _ in self.names_], 1]
        self.spreads_ = np.hypot(np.maximum(moments[:, 1], floors), 1).astype(np.float32)
        deviations = self._deviations(measures)[1][: len(clean)]
        self.reach_ = np.maximum(np.quantile([-deviations, deviations], _RARE, axis=1) / _RARE_Z, 1)
        self.usual_, self.unit_ = np.zeros(2), np.ones(2)
        middle, high = np.quantile(self.place(measures[: len(clean)]).strangeness, [0.5, 0.95], 0)
        self.usual_, self.unit_ = middle, np.maximum((high - middle) / 1.645, 0.7)
        self.trust_ = min(len({window.person for window in clean}) / _ENOUGH_PEOPLE, 1.0)
        self._fit_scores(genuine, impostor)
        self.own_ = np.full((2, 2), np.nan)
        for column, scores in enumerate(own.T):
            if len(scores := scores[np.isfinite(scores)]) >= _LEAST_WINDOWS:
                self.own_[:, column] = np.median(scores), max(scores.std(), self.spread_ / 2)
        return self

    def measure(self, modality: Modality, samples: Sequence[Sequence[Features]]) -> Array:
        """Samples x measures: the mean over each sample's windows, and NaN where none has one."""
        windows = [window for sample in samples for window in sample]
        novel = self.novelty_.measure([vectors_of(modality, window.values) for window in windows])
        each = np.hstack(
            [novel, stacked([window.conditions for window in windows], self.recorded_)]
        )
        if all(len(sample) == 1 for sample in samples):
            return each.astype(np.float32)
        parts = np.split(each, np.cumsum([len(sample) for sample in samples])[:-1])
        return np.array([known_mean(part) for part in parts], np.float32)

    def place(self, measures: Array) -> Placing:
        """Compare samples x measures with every known condition."""
        chances, deviations = self._deviations(measures)
        # A measure with a long tail among clean windows counts for less on that side.
        deviations = deviations / np.where(deviations < 0, *self.reach_)
        # Features that are more usual than usual are no sign of trouble.
        logs = 2 * len(self.novelty_.lengths)
        deviations[:, :logs] = deviations[:, :logs].clip(0)
        parts = np.hsplit(np.abs(deviations), [deviations.shape[1] - self.recorded_])
        worst = np.array([part.max(axis=1, initial=0) for part in parts]).T
        foreign = (
            np.isnan(measures[:, :logs]).all(axis=1)
            & (logs > 0)
            & np.isfinite(measures).any(axis=1)
        )
        return Placing(chances, (worst - self.usual_) / self.unit_, deviations, np.asarray(foreign))

    def self_match(self, own: Array) -> Array:
        """How many deviations an enrolment's `self_scores` lie above the usual, to a quarter."""
        above: Array = (4 * np.nan_to_num((own - self.own_[0]) / self.own_[1]).clip(0, 50)).round()
        return above / 4

    def coarse(self, measures: Array) -> Array:
        """One sample's measures without what is usual in them, which could tell who gave it."""
        (chances,), (deviations,) = self._deviations(measures[None])
        row = chances.argmax()
        kept = np.where(np.abs(deviations) > _COARSE_STEPS, deviations.round(), 0)
        rounded: Array = self.centres_[row] + self.spreads_[row] * kept.astype(np.float32)
        return rounded

    def distances(self, measures: Array, others: Array) -> Array:
        """How unlike one sample's conditions each of the others' are."""
        steps = (others - measures) / self.spreads_[0]
        steps[np.isnan(steps)] = 0
        distances: Array = np.einsum("ij,ij->i", steps, steps)
        return distances

    def _deviations(self, measures: Array) -> tuple[Array, Array]:
        """The chance of each condition, and the measures in deviations from the likeliest."""
        every = (measures[:, None] - self.centres_) / self.spreads_
        every[np.isnan(every)] = 0
        # Student's t with four degrees of freedom, so that one odd measure does not decide.
        costs = 2.5 * np.log1p(every**2 / 4).sum(axis=2)
        costs += np.isfinite(measures) @ np.log(self.spreads_).T
        odds = np.log([1 if trouble else _CLEAN_ODDS for _, trouble in self.names_])
        logs = odds - costs / _REDUNDANCY
        chances = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        return chances, every[np.arange(len(every)), chances.argmax(axis=1)]

    def _fit_novelty(self, modality: Modality, windows: Sequence[Window], clean: int) -> Array:
        """Gives each window's measures, by models that did not see its person."""
        blocks = [vectors_of(modality, window.features.values) for window in windows]
        originals = {
            i: vectors_of(modality, w.original.values) for i, w in enumerate(windows) if i >= clean
        }
        fold = np.unique([window.person for window in windows], return_inverse=True)[1] % _FOLDS
        lengths = usual_blocks(blocks[:clean])
        troubles = dict.fromkeys(window.trouble for window in windows[clean:])

        def without(held: int | None) -> Novelty:
            pairs = [
                (windows[i].trouble, blocks[i], one)
                for i, one in originals.items()
                if fold[i] != held
            ]
            return Novelty(lengths).fit(
                [blocks[i] for i in evenly(range(clean), _MOST_FITTED) if fold[i] != held],
                [[pair[1:] for pair in pairs if pair[0] == trouble] for trouble in troubles],
            )

        self.novelty_ = without(None)
        novel = np.empty((len(windows), self.novelty_.measure(blocks[:1]).shape[1]))
        for held in set(fold.tolist()):
            novel[fold == held] = without(held).measure(
                [blocks[i] for i in np.flatnonzero(fold == held)]
            )
        recorded = [window.features.conditions for window in windows]
        self.recorded_ = Counter(map(len, recorded[:clean])).most_common(1)[0][0]
        return np.hstack([novel, stacked(recorded, self.recorded_)])

    def _fit_scores(self, genuine: Array, impostor: Mapping[tuple[str, str | None], Array]) -> None:
        every = np.concatenate([own for (_, trouble), own in impostor.items() if trouble is None])
        self.strangers_ = np.quantile(every, _QUANTILES)
        self.spread_ = float(every.std())
        self.gap_ = max(float(np.median(genuine) - np.median(every)), TAIL * self.spread_)

        def above(scores: Array | None, usual: Array | None) -> float:
            if scores is None or usual is None or min(len(scores), len(usual)) < _LEAST_TRIALS:
                return 0.0
            return float(scores.mean() - usual.mean() + TAIL * (scores.std() - usual.std()))

        originals = impostor.get(("", UNTROUBLED))
        self.raises_ = np.array(
            [
                above(impostor.get((sensor, None)), every)
                + above(impostor.get(("", trouble)), originals)
                for sensor, trouble in self.names_
            ]
        ).clip(0)


def _moments(rows: Array) -> tuple[Array, Array]:
    """Each column's mean and deviation, in which the farthest twentieth counts as no farther."""
    centre = known_mean(rows)
    offsets = np.nan_to_num(rows - centre)
    reach = np.quantile(np.abs(offsets), 0.95, axis=0)
    centre = centre + known_mean(np.clip(rows - centre, -reach, reach))
    return centre, np.nan_to_num(np.sqrt(known_mean(np.clip(rows - centre, -reach, reach) ** 2)))
