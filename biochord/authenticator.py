"""The authenticator: `fit` once on background people, then `enroll`, `verify` and `identify`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from biochord.arrays import Array
from biochord.datasets.cohort import Cohort, as_cohort
from biochord.decision import Decision, Evidence, Identification, Outcome
from biochord.errors import InputError, NotFittedError, UnknownPersonError, UnusableError
from biochord.fusion.decider import Decider
from biochord.fusion.joint import JointModality
from biochord.fusion.strategies import Strategy, make_decider, make_strategy
from biochord.fusion.threshold import check_support
from biochord.fusion.trials import Trials
from biochord.io import as_sample
from biochord.modalities.plugins import ModalitySpec, by_label
from biochord.pipeline.extraction import extract
from biochord.pipeline.gallery import Gallery, Templates
from biochord.pipeline.marking import marks_of, used
from biochord.pipeline.observer import Observer, Windows, pool, why_unusable
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import fit_matchers, make_templates, mean_quality, score_probes
from biochord.pipeline.splits import cross_fitting, score_splits
from biochord.signals import Sample
from biochord.state import Component

JOINT = "fused"
"""The label under which signal or feature fusion is scored beside its members."""


class Authenticator(Component):
    """Decides whether a sample comes from the person claimed, at a chosen false accept rate.

    It keeps no count of failures and writes nothing. For a login, put it in a `Store`.

    Args:
        modalities: Names or `Modality` objects, in a list or in a mapping from labels.
        far: How often a stranger may get in, as a fraction. 1% needs 11 background people,
            0.1% needs 33, and 0.01% needs 101.
        fusion: A name such as "weighted-sum" or "feature", or an object from `biochord.fusion`.
        window: Cuts continuous sensors into stretches of this many seconds. A longer sample is
            decided on the mean of its windows' scores, and a shorter one is unusable.
        min_modalities: How many modalities are enough; all by default.

    Examples:
        >>> people = bc.datasets.simulated(13, ["ecg"])
        >>> *background, newcomer = people.people
        >>> auth = Authenticator(["ecg"], far=0.01).fit(people.subset(background))
        >>> first, later = people.samples(newcomer)
        >>> auth.enroll(newcomer, first)
        >>> auth.verify(newcomer, later).outcome
        'accept'
    """

    def __init__(
        self,
        modalities: ModalitySpec,
        *,
        far: float,
        fusion: Strategy = "weighted-sum",
        window: float | None = None,
        min_modalities: int | None = None,
    ) -> None:
        self.modalities = modalities
        self.far = far
        self.fusion = fusion
        self.window = window
        self.min_modalities = min_modalities
        self._gallery = Gallery()

    def plan(self) -> tuple[Observer, Decider]:
        """The unfitted parts that these settings describe."""
        modalities, strategy = by_label(self.modalities), make_strategy(self.fusion)
        joints = {JOINT: strategy} if isinstance(strategy, JointModality) else {}
        decider = make_decider(strategy, len(modalities), self.far, self.min_modalities)
        return Observer(modalities, joints, self.window), decider

    def fit(
        self,
        people: Cohort,
        *,
        n_jobs: int | None = None,
        cache: str | PathLike[str] | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Learn the matchers, the fusion and the threshold. Earlier enrolments are dropped.

        Fusion and threshold come from scores of people whom the matchers had not seen.

        Args:
            people: The background: people like the users, recorded with a like sensor.
            n_jobs: Workers, as in joblib. The result does not depend on it.
            cache: A folder in which to keep features between runs.
            progress: Whether to show a bar; by default only in a terminal.
        """
        observer, decider = self.plan()
        check_support(self.far, len(as_cohort(people).people))
        runner = Runner.of(n_jobs, cache, progress)
        observer, observed = extract(observer, people, runner)
        parts = score_splits(observer, observed, cross_fitting(people.people, self.far), runner)
        decider.fit(Trials.join(parts), observer.labels)
        self.matchers_ = fit_matchers(observer.modalities_, observed)
        self.observer_, self.decider_ = observer, decider
        self._gallery = Gallery()
        return self

    @property
    def templates(self) -> Gallery:
        """The enrolled people's templates, as a mapping from their ids."""
        return self._gallery

    @property
    def sources(self) -> list[str]:
        """The sensors that a complete sample holds."""
        return self._sources(self._observer.labels)

    def enroll(self, person: str, *samples: Any) -> None:
        """Make a person's templates from one or more samples, replacing any they had.

        Nothing is retrained, so nobody else's scores change.

        Raises:
            UnusableError: A required modality has no usable recording. Nothing is changed.
        """
        name, given = person_id(person), plain_samples(samples)
        windows = self.observe(given)
        templates = self.make_templates(windows)
        marks = marks_of(self.observer_, used(self.observer_, given, windows))
        self._gallery[name], self._gallery.marks[name] = templates, marks

    def verify(self, person: str, *samples: Any) -> Decision:
        """Decide the claim that a sample comes from this person."""
        self._observer.check()
        if person_id(person) not in self._gallery:
            raise UnknownPersonError(f"Nobody is enrolled as {person!r}.")
        return self.decide([self._gallery[person_id(person)]], self.observe(*samples))

    def identify(self, *samples: Any) -> Identification:
        """Rank everyone enrolled by their fused score against a sample."""
        windows = self.observe(*samples)
        if not self._gallery:
            raise UnknownPersonError("Nobody is enrolled yet.")
        scores = np.full((len(self.matchers_), len(self._gallery)), np.nan)
        for row, (label, matcher) in zip(scores, self.matchers_.items(), strict=True):
            who, templates = self._gallery.stack(label)
            row[who] = score_probes(matcher, templates, [windows], label)[0]
        fused = self.decider_.rank(scores.T, self._quality(windows))
        order = np.argsort(-fused)
        if np.isnan(fused[order[0]]):
            reasons = {label: why_unusable(windows, label) for label in self.matchers_}
            return Identification(pd.Series(dtype=float), _sentences(reasons) or _NO_SCORE)
        return Identification(pd.Series(fused[order], self._gallery.ids(order), copy=False))

    def observe(self, *samples: Any) -> Windows:
        """Gate samples and take their features: the first step of `enroll` and `verify`."""
        observer = self._observer
        return pool([observer.observe(sample) for sample in plain_samples(samples)])

    def make_templates(self, windows: Windows) -> Templates:
        """A person's templates from what `observe` gave, without keeping them."""
        templates, reasons = make_templates(self.matchers_, windows)
        if len(templates) < (self.min_modalities or len(self.matchers_)) or JOINT in reasons:
            raise UnusableError(f"Cannot enrol. {_sentences(reasons)}")
        return templates

    def decide(self, enrolments: Sequence[Templates], windows: Windows) -> Decision:
        """Decide on what `observe` gave, by the mean score against one person's enrolments."""
        labels = self._observer.labels
        scores = np.full((1, len(labels)), np.nan)
        reasons = {}
        for column, (label, matcher) in enumerate(self.matchers_.items()):
            own = [templates[label] for templates in enrolments if label in templates]
            if own:
                scores[0, column] = score_probes(matcher, own, [windows], label).mean()
            if np.isnan(scores[0, column]):
                reasons[label] = (
                    (why_unusable(windows, label) or _NO_SCORE) if own else _NO_TEMPLATE
                )

        quality = self._quality(windows)
        verdict = self.decider_.decide(scores, quality)
        score, asked = float(verdict.scores[0]), verdict.consulted[0]
        weights = self.decider_.rule_.influence(scores, quality)[0] * asked * np.isfinite(score)
        shown = len(self._observer.modalities)
        shares = weights / (weights[:shown].sum() or 1)
        columns = np.array([scores[0], self.decider_.modality_thresholds_, quality[0], shares])
        evidence = {
            label: Evidence(*columns[:, column].tolist(), reasons.get(label, ""))  # type: ignore[call-arg]
            for column, label in enumerate(labels[:shown])
        }
        if np.isnan(score):
            wanted = {k: why for k, why in reasons.items() if asked[labels.index(k)]} or reasons
            needs = self._sources(label for label in wanted if label != JOINT or len(wanted) == 1)
            why = _sentences(wanted)
            return Decision(Outcome.UNUSABLE, why, score, verdict.threshold, score, evidence, needs)
        outcome, why = _ACCEPTED if verdict.accepted[0] else _REJECTED
        llr = float(self.decider_.llr(scores, quality)[0])
        return Decision(outcome, why, score, verdict.threshold, llr, evidence)

    @property
    def _observer(self) -> Observer:
        if not hasattr(self, "observer_"):
            raise NotFittedError("Call fit with background people first.")
        return self.observer_

    def _quality(self, windows: Windows) -> Array:
        return np.array([[mean_quality(windows, label) for label in self.matchers_]])

    def _sources(self, labels: Iterable[str]) -> list[str]:
        modalities = self._observer.modalities_
        return list(dict.fromkeys(s for label in labels for s in modalities[label].sources))


_ACCEPTED = (Outcome.ACCEPT, "The sample matches.")
_REJECTED = (Outcome.REJECT, "The sample does not match.")
_NO_SCORE = "The recording cannot be compared with the enrolment; record it as you did then."
_NO_TEMPLATE = "This sensor was not enrolled; use another, or enrol again with it."


def person_id(person: object) -> str:
    """A person's id as text. Whole numbers are taken as their digits."""
    if not isinstance(person, str | int | np.integer) or person == "":
        raise InputError(f"A person's id must be text, got {type(person).__name__} {person!r:.40}.")
    return str(person)


def plain_samples(given: Sequence[Any]) -> list[Sample]:
    """Samples as plain mappings, from any mix of samples, lists of them, and MNE's objects."""
    flat = [s for one in given for s in (one if isinstance(one, list | tuple) else [one])]
    return [sample for one in flat for sample in as_sample(one)]


def _sentences(reasons: Mapping[str, str]) -> str:
    """The members' reasons. A joint modality's would only repeat them."""
    own = {label: why for label, why in reasons.items() if why and label != JOINT}
    return " ".join(f"{label}: {why}" for label, why in own.items()) or reasons.get(JOINT, "")
