"""What a system learns from its background, and the comparisons that it makes with that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.decision import Cause, Refusal
from biochord.fusion.normalisation import by_class
from biochord.fusion.threshold import check_support
from biochord.fusion.trials import Assessment, Trials
from biochord.matching.base import Matcher
from biochord.matching.encoders import sharing_encoders
from biochord.matching.tokens import repeatable_tokens
from biochord.modalities.hooks import least_enrolment, sensors_of
from biochord.pipeline.assessment import Claim, Fitted, assess
from biochord.pipeline.calibration.known_conditions import KnownConditions, Window
from biochord.pipeline.calibration.sensors import find_sensors
from biochord.pipeline.cohort.extraction import Extracted, troubled_people
from biochord.pipeline.cohort.leaks import Fingerprints
from biochord.pipeline.cohort.splits import Split, Tested, cross_fitting
from biochord.pipeline.cross_fitting import cross_fit
from biochord.pipeline.forgery_detector import ForgeryDetector, learn_detectors
from biochord.pipeline.front_end import FrontEnd, Windows, amount_of, usable, usable_values
from biochord.pipeline.gallery import Peers, Reference
from biochord.pipeline.pooling import Pooling
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import (
    fit_matchers,
    make_matchers,
    make_templates,
    protects,
    self_scores,
)

_BY_LABEL = ("matchers_", "conditions_", "detectors_", "undetected_", "pooling_", "enrolled_with_")


class Model(Component):
    """A front end with the matchers and the known conditions that a background taught.

    It does not depend on the fusion rule, and serves any FAR that its trials can show.

    Args:
        front_end: A configured one.

    Attributes:
        matchers_: By label.
        conditions_: By label. A model of format 1 has none.
        detectors_: By label, what tells forgeries from real recordings.
        undetected_: By label, why a modality that has forgers has no detector.
        best_: What most enrolments score against themselves, (modalities,).
        pooling_: By label, what lets several windows be one probe. Earlier releases had none.
        enrolled_with_: By label, the amount that nine in ten background people enrolled with.
        fingerprints_: Of each background's recordings; None where an earlier release kept none.
        pretrained_: Whether it is a starter or was combined, so that no `fit` would give it again.
    """

    conditions_: Mapping[str, KnownConditions] = {}
    detectors_: Mapping[str, ForgeryDetector] = {}
    undetected_: Mapping[str, str] = {}
    pooling_: Mapping[str, Pooling] = {}
    enrolled_with_: Mapping[str, float] = {}
    fingerprints_: Sequence[Fingerprints | None] = (None,)
    pretrained_ = False

    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end

    def learn(
        self,
        background: Sequence[Extracted],
        far: float,
        runner: Runner,
        labels: Sequence[str] | None = None,
    ) -> Trials:
        """Fit on the background.

        Args:
            background: Its samples, from this front end.
            far: Says how many trials are needed.
            runner: How to run it.
            labels: The modalities to fit; all of the front end's by default.

        Returns:
            Trials of people whom the matchers had not seen, to calibrate a rule on.
        """
        front_end, people = self.front_end, list(dict.fromkeys(s.person for s in background))
        background, ordinary = _with_own_copies(background), front_end.ordinary
        unfitted = make_matchers({k: front_end.modalities_[k] for k in labels or front_end.labels})
        sensors = {label: find_sensors(background, label) for label in unfitted}
        with sharing_encoders(unfitted) as learning:
            teachers = people[1::2] if learning else []
            others = [person for person in people if person not in set(teachers)]
            if teachers:
                check_support(far, len(others), "background people besides the encoder's half")
                fit_matchers(unfitted, [s for s in background if s.person in teachers], ordinary)
            splits = [s._replace(train=s.train + teachers) for s in cross_fitting(others, far)]
            self.matchers_: dict[str, Matcher] = fit_matchers(unfitted, background, ordinary)
            trials, impostors, own, self.best_, self.pooling_ = cross_fit(
                front_end, unfitted, background, sensors, splits, runner
            )

        self.conditions_ = {
            label: KnownConditions().fit(
                front_end.modalities_[label],
                Window.all_in(background, sensors[label], label),
                genuine,
                impostors[label],
                own[label],
            )
            # Without both kinds of trial there is no threshold, as calibration will report.
            for label, (genuine, impostor) in zip(
                unfitted, by_class(trials.scores, trials.genuine), strict=True
            )
            if len(genuine) and len(impostor)
        }
        self.detectors_, self.undetected_ = learn_detectors(front_end, background, self.conditions_)
        enrolments = Tested.of(front_end, background, Split([], people)).enrolments.values()
        self.enrolled_with_ = {
            label: float(np.quantile([amount_of(own, label) for own in enrolments], 0.1))
            for label in unfitted
        }
        self.fingerprints_ = [Fingerprints.of([sample.marks for sample in background])]
        return trials

    def unite(self, parts: Sequence["Model"]) -> Self:
        """Instead of `learn`: take all that these have learned, each about its own modalities."""
        for name in _BY_LABEL:
            setattr(self, name, {k: v for part in parts for k, v in getattr(part, name).items()})
        self.best_ = np.concatenate([part.best_ for part in parts])
        self.fingerprints_ = [one for part in parts for one in part.fingerprints_]
        self.pretrained_ = True
        return self

    def learn_matchers(self, background: Sequence[Extracted]) -> None:
        """Fit the matchers alone, which is enough to score but not to decide."""
        unfitted, ordinary = make_matchers(self.front_end.modalities_), self.front_end.ordinary
        self.matchers_ = fit_matchers(unfitted, _with_own_copies(background), ordinary)

    def reference(self, windows: Windows) -> tuple[Reference, dict[str, Refusal]]:
        """One person's reference, and by label the reason for each template that it lacks."""
        templates, reasons = make_templates(self.matchers_, windows)
        for label in [*templates]:
            if refusal := self._too_little(label, amount_of(windows, label)):
                del templates[label]
                reasons[label] = refusal
        reference = Reference(templates, {}, {})
        for label, known in self.conditions_.items():
            if label in templates:
                matcher, (measures,) = self.matchers_[label], self.measure(label, [windows])
                reference.conditions[label] = (
                    known.coarse(measures) if protects(matcher) else measures
                )
                with repeatable_tokens():
                    own = self_scores(matcher, usable_values(windows, label))
                reference.self_match[label] = known.self_match(own)
                if label in self.detectors_:
                    found = self.detectors_[label].enrolled(usable(windows, label))
                    reference.forgery_scores[label] = found
        return reference, reasons

    def _too_little(self, label: str, given: float) -> Refusal | None:
        """A background that enrols with little, as on a short phrase, lowers the need."""
        usual = self.enrolled_with_.get(label, 0 if self.fitted(label).simulated else math.inf)
        needed = min(least_enrolment(self.front_end.modalities_[label]), usual / 2)
        if not 0 < given < needed:
            return None
        return Refusal(
            f"Only {given:.2g} s of the recording count, and enrolling takes {needed:.2g} s; "
            f"record at least {math.ceil(needed - given)} s more.",
            Cause.TOO_LITTLE,
        )

    def has_seen(self, samples: Sequence[Extracted]) -> list[bool] | None:
        """Whether each sample was in the background; None if the model cannot tell."""
        seen = [any(f and f.hold(sample.marks) for f in self.fingerprints_) for sample in samples]
        return seen if any(seen) or all(self.fingerprints_) else None

    def compare(
        self,
        claims: Sequence[Claim],
        probes: Sequence[Windows],
        peers: Peers | None = None,
        *,
        scored: bool = True,
    ) -> Assessment:
        """`assess` every probe against every reference claimed, in all modalities."""
        return assess([*map(self.fitted, self.matchers_)], claims, probes, peers, scored=scored)

    def fitted(self, label: str) -> Fitted:
        """All that was learned about one modality."""
        return Fitted(
            label,
            self.front_end.modalities_[label],
            self.matchers_[label],
            self.conditions_.get(label),
            self.detectors_.get(label),
            self.pooling_.get(label),
            self.front_end.part(label).simulated_,
            guarded=bool(self.detectors_),
        )

    def forgery_checks(self) -> dict[str, str]:
        """By modality, "on" with what got through on people held out, or "off" with the reason."""
        checks = {}
        for label, modality in self.front_end.modalities_.items():
            if label in self.detectors_:
                checks[label] = f"on: {self.detectors_[label].summary()}"
            elif label in self.front_end.modalities:
                declared = any(sensor.forgers() for sensor in sensors_of(modality))
                otherwise = (
                    "the model has no detector; fit again" if declared else "it declares no forgers"
                )
                checks[label] = f"off: {self.undetected_.get(label, otherwise)}"
        return checks

    def machine_made(self, probe: Windows, label: str) -> bool:
        """Whether a gate has shown this probe to be a forgery, if the model looks for any."""
        return self.fitted(label).machine_made(probe)

    def measure(self, label: str, samples: Sequence[Windows]) -> Array:
        """Samples x measures of the conditions under which they were recorded."""
        modality = self.front_end.modalities_[label]
        return self.conditions_[label].measure(modality, [usable(s, label) for s in samples])


def _with_own_copies(background: Sequence[Extracted]) -> list[Extracted]:
    """Without the copies that were made for another fold's sake."""
    copied = set(troubled_people({sample.person for sample in background}))
    return [s if s.person in copied else replace(s, troubled=[], forged=[]) for s in background]
