"""The conditions under which one modality's scores were calibrated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.matching.rows import evenly
from biochord.modalities.base import Features, Modality
from biochord.modalities.hooks import vectors_of
from biochord.pipeline.calibration import constants
from biochord.pipeline.calibration.novelty import Novelty, known_mean, stacked, usual_blocks
from biochord.pipeline.cohort.extraction import Extracted
from biochord.pipeline.cohort.splits import FOLDS
from biochord.pipeline.front_end import RANDOM, UNTROUBLED, usable

RARE = NormalDist().cdf(-constants.TAIL)
"""The probability that goes with `TAIL`: one in a hundred."""

# The most clean windows that teach the novelty model, and that are measured. They bound the time.
_MOST_FITTED, _MOST_MEASURED = 240, 1500
_LEAST_TRIALS = constants.LEAST_PEOPLE * (constants.LEAST_PEOPLE - 1)
_PERCENTILES = np.linspace(0, 1, 101)
# Self-match is stored in steps of this many deviations, too rough to tell who enrolled.
_SELF_MATCH_STEP = 0.25


class Window(NamedTuple):
    """A background window, with whose it is and under which conditions it was made.

    For a troubled copy, `original` is the window that it was made from.
    """

    features: Features
    original: Features
    person: str
    sensor: str
    trouble: str

    @classmethod
    def all_in(
        cls, background: Sequence[Extracted], sensors: Sequence[str], label: str
    ) -> list[Self]:
        """Usable windows and their copies under declared troubles, with each sample's sensor."""
        found = []
        for sample, sensor in zip(background, sensors, strict=True):
            found += [
                cls(one, one, sample.person, sensor, UNTROUBLED)
                for one in usable(sample.windows, label)
            ]
            for end in sample.troubled:
                for original in usable(end[UNTROUBLED], label)[:1]:
                    found += [
                        cls(one, original, sample.person, sensor, name)
                        for name, copy in end.items()
                        if name != UNTROUBLED and not name.startswith(RANDOM)
                        for one in usable(copy, label)
                    ]
        return found


class Placing(NamedTuple):
    """Where samples stand among the known conditions, with a row for each sample.

    Attributes:
        chances: The probability of each known condition.
        deviations: Its measures less the likeliest condition's, in standard deviations; 0 if
            unknown.
    """

    chances: Array
    deviations: Array

    def rows(self, which: list[int] | slice) -> "Placing":
        """Only these samples."""
        return Placing(self.chances[which], self.deviations[which])


class KnownConditions(Component):
    """Each of the background's sensors, clean and under each declared trouble.

    A window's measures are the `Novelty` of each block of its features, and then those of
    `measure_conditions`. Every condition has a centre and a spread in them.

    Attributes:
        names_: The sensor and the trouble of each condition.
        centres_: Conditions x measures, and `spreads_` the same.
        reach_: How much longer than normal each measure's lower and upper tail is, (2, measures).
        usual_: The median of `extremes` among held-out clean windows, and `unit_` their spread.
        raises_: How much higher strangers score under each condition than in all clean trials.
        strangers_: The percentiles of clean impostor scores; `spread_` is their deviation.
        gap_: The median genuine score less the median impostor score: d-prime, as a score.
        own_: The median and the deviation of `self_scores`, (2, 2).
        trust_: From 0 to 1, how far there were enough people to call anything novel.
        onset_: The novelty score above which the threshold rises, where there is a cohort.
        unseen_: Only in a starter: how much higher strangers may score on a sensor it never saw.
    """

    unseen_: float | None = None
    onset_ = constants.NOVELTY_ONSET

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
        # A trouble whose shift could not be measured stays unknown, so that novelty covers it.
        measured = {name[1] for name, scores in impostor.items() if len(scores) >= _LEAST_TRIALS}
        self.names_ += [
            (sensor, trouble)
            for (sensor, trouble), count in counts.items()
            if trouble in measured - {UNTROUBLED}
            and count >= constants.LEAST_PEOPLE
            and (sensor, UNTROUBLED) in counts
        ]
        rows = {
            name: measures[[(w.sensor, w.trouble) == name for w in windows]] for name in self.names_
        }
        moments = np.array([_moments(own) for own in rows.values()])
        self.centres_ = moments[:, 0].astype(np.float32)
        # A few copies can show too little spread, so none has less than its sensor's clean windows.
        floors = moments[[self.names_.index((sensor, UNTROUBLED)) for sensor, _ in self.names_], 1]
        self.spreads_ = np.hypot(np.maximum(moments[:, 1], floors), 1).astype(np.float32)
        deviations = self._deviations(measures[: len(clean)])[1]
        self.reach_ = np.maximum(
            np.quantile([-deviations, deviations], 1 - RARE, axis=1) / constants.TAIL, 1
        )
        self.usual_, self.unit_ = np.zeros(2), np.full(2, constants.LEAST_UNIT)
        deviations = self.place(measures[: len(clean)]).deviations
        self.widen(self.extremes(deviations))
        self.trust_ = min(len({window.person for window in clean}) / constants.ENOUGH_PEOPLE, 1.0)
        self._fit_scores(genuine, impostor)
        self.own_ = np.full((2, 2), np.nan)
        for column, scores in enumerate(own.T):
            if len(scores := scores[np.isfinite(scores)]) >= constants.LEAST_PEOPLE:
                spread = max(scores.std(), constants.LEAST_UNIT * self.spread_)
                self.own_[:, column] = np.median(scores), spread
        self_match = np.resize(self.self_match(own), (len(deviations), 2))
        self.onset_ = self._lowest_onset(self.novelty(deviations, self_match), genuine)
        return self

    def widen(self, extremes: Array) -> None:
        """Let these `extremes` of clean windows, which the model never saw, count as usual."""
        middle, high = np.quantile(extremes, [0.5, 1 - RARE], axis=0)
        self.usual_ = np.maximum(self.usual_, middle)
        self.unit_ = np.maximum(self.unit_, (high - middle) / constants.TAIL)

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
        deviations[:, : self.distance_measures] = deviations[:, : self.distance_measures].clip(0)
        return Placing(chances, deviations)

    def extremes(self, deviations: Array) -> Array:
        """Samples x 2: the largest deviation of the features, and that of the recording."""
        sizes, first = np.abs(deviations), deviations.shape[1] - self.recorded_
        return np.array(
            [one.max(axis=1, initial=0) for one in (sizes[:, :first], sizes[:, first:])]
        ).T

    def feature_novelty(self, deviations: Array) -> Array:
        """For each sample, how far its features lie from the background's, or along a trouble."""
        distance = deviations[:, : self.distance_measures].max(axis=1, initial=0)
        along = self.extremes(deviations)[:, 0] - self.usual_[0]
        novelty: Array = np.maximum(distance, along) / self.unit_[0] * self.trust_
        return novelty

    def novelty(self, deviations: Array, self_match: Array) -> Array:
        """The novelty score of each sample: of its features, its recording and the self-match.

        A recording can be very unusual in a way that the features never see, so that part alone
        never passes the onset.
        """
        recording = (self.extremes(deviations)[:, 1] - self.usual_[1]) / self.unit_[1]
        rest: Array = recording.clip(0, constants.NOVELTY_ONSET) + self_match.sum(axis=-1)
        return self.feature_novelty(deviations) + rest * self.trust_

    def novelty_shift(self, novelty: Array, onset: Array | float) -> Array:
        """What unknown conditions may add. An offset that two recordings share adds its square."""
        shift: Array = (novelty**2 - onset**2).clip(0) / constants.NOVELTY_SCALE**2 * self.spread_
        return shift

    @property
    def impostor_tail(self) -> float:
        """The score that one clean impostor trial in a hundred passes."""
        return float(self.strangers_[99])

    def impostor_quantile(self, shares: Array) -> Array:
        """The scores below which these shares of clean impostor scores lie."""
        scores: Array = np.interp(shares, _PERCENTILES, self.strangers_)
        return scores

    def self_match(self, own: Array) -> Array:
        """How many deviations an enrolment's `self_scores` lie above the usual."""
        above = np.nan_to_num((own - self.own_[0]) / self.own_[1]).clip(0)
        rounded: Array = (above / _SELF_MATCH_STEP).round() * _SELF_MATCH_STEP
        return rounded

    def coarse(self, measures: Array) -> Array:
        """One sample's measures without what is usual in them, which could tell who gave it."""
        (chances,), (deviations,) = self._deviations(measures[None])
        row = chances.argmax()
        kept = np.where(np.abs(deviations) > constants.TAIL, deviations.round(), 0)
        rounded: Array = self.centres_[row] + self.spreads_[row] * kept.astype(np.float32)
        return rounded

    def distances(self, measures: Array, others: Array) -> Array:
        """How unlike one sample's conditions each of the others' are."""
        steps = (others - measures) / self.spreads_[0]
        steps[np.isnan(steps)] = 0
        distances: Array = np.einsum("ij,ij->i", steps, steps)
        return distances

    @property
    def distance_measures(self) -> int:
        """How many of the first measures are distances of the features from the background's."""
        return 2 * len(self.novelty_.lengths)

    def _deviations(self, measures: Array) -> tuple[Array, Array]:
        """The chance of each condition, and the measures in deviations from the likeliest."""
        every = (measures[:, None] - self.centres_) / self.spreads_
        every[np.isnan(every)] = 0
        # A Cauchy likelihood, so that one odd measure does not decide.
        logs = -np.log1p(every**2).sum(axis=2) - np.isfinite(measures) @ np.log(self.spreads_).T
        # Beforehand, a clean recording is about as likely as all troubles together.
        logs += np.log([1 if trouble else len(self.names_) for _, trouble in self.names_])
        chances = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        return chances, every[np.arange(len(every)), chances.argmax(axis=1)]

    def _lowest_onset(self, novelty: Array, genuine: Array) -> float:
        """The lowest at which clean windows' novelty would seldom turn a matching owner away."""
        leads = np.sort(genuine - self.impostor_tail)
        leads = leads[leads > 0]
        for onset in np.linspace(constants.LONE_ONSET, constants.NOVELTY_ONSET):
            lost = np.searchsorted(leads, self.novelty_shift(novelty, onset)).mean()
            if lost < RARE * len(leads):
                break
        return float(onset)

    def _fit_novelty(self, modality: Modality, windows: Sequence[Window], clean: int) -> Array:
        """Gives each window's measures, by models that did not see its person."""
        blocks = [vectors_of(modality, window.features.values) for window in windows]
        originals = {
            i: vectors_of(modality, w.original.values) for i, w in enumerate(windows) if i >= clean
        }
        fold = np.unique([window.person for window in windows], return_inverse=True)[1] % FOLDS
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
        self.strangers_ = np.quantile(every, _PERCENTILES)
        self.spread_ = float(every.std())
        self.gap_ = max(float(np.median(genuine) - np.median(every)), constants.TAIL * self.spread_)

        def above(scores: Array | None, usual: Array | None) -> float:
            """How much higher the tail of these scores is than that of the usual ones."""
            if scores is None or usual is None or min(len(scores), len(usual)) < _LEAST_TRIALS:
                return 0.0
            return float(
                scores.mean() - usual.mean() + constants.TAIL * (scores.std() - usual.std())
            )

        originals = impostor.get(("", UNTROUBLED))
        self.raises_ = np.array(
            [
                above(impostor.get((sensor, None)), every)
                + above(impostor.get(("", trouble)), originals)
                for sensor, trouble in self.names_
            ]
        ).clip(0)


def _moments(rows: Array) -> tuple[Array, Array]:
    """Each column's mean and deviation, winsorised so that one odd person does not set them."""
    centre = known_mean(rows)
    offsets = np.nan_to_num(rows - centre)
    reach = np.quantile(np.abs(offsets), 1 - 1 / constants.ENOUGH_PEOPLE, axis=0)
    centre = centre + known_mean(np.clip(rows - centre, -reach, reach))
    return centre, np.nan_to_num(np.sqrt(known_mean(np.clip(rows - centre, -reach, reach) ** 2)))
