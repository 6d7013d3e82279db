"""What a system learns from its background, and the comparisons that it makes with that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.fusion.normalisation import by_class
from biochord.fusion.threshold import check_support
from biochord.fusion.trials import FORGED, Trials
from biochord.matching.base import Matcher
from biochord.matching.encoders import sharing_encoders
from biochord.matching.tokens import repeatable_tokens
from biochord.modalities.forgers import MACHINE_MADE
from biochord.modalities.hooks import sensors_of
from biochord.pipeline.calibration.batch import MOST_PEERS, Batch
from biochord.pipeline.calibration.checks import run_checks
from biochord.pipeline.calibration.known_conditions import KnownConditions, Placing, Window
from biochord.pipeline.calibration.novelty import stacked
from biochord.pipeline.calibration.sensors import find_sensors
from biochord.pipeline.cohort.extraction import Extracted, troubled_people
from biochord.pipeline.cohort.splits import cross_fitting
from biochord.pipeline.cross_fitting import cross_fit
from biochord.pipeline.forgery_detector import ForgeryDetector, learn_detectors
from biochord.pipeline.front_end import (
    UNTROUBLED,
    FrontEnd,
    Windows,
    usable,
    usable_values,
    why_unusable,
)
from biochord.pipeline.gallery import (
    Gallery,
    Peers,
    Reference,
    Templates,
    as_reference,
    conditions_of,
)
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import (
    fit_matchers,
    make_matchers,
    make_templates,
    mean_quality,
    protects,
    score_probes,
    self_scores,
)


class Comparisons(NamedTuple):
    """Probes against the references claimed, with a last axis for the modalities.

    Attributes:
        scores: Probes x references x modalities, NaN where there is none.
        quality: Probes x modalities, NaN where a probe is unusable.
        enrolled: References x modalities: whether there is a template.
        penalty: What the checks take off each score; infinite where it is unusable.
        reasons: Why they do.
    """

    scores: Array
    quality: Array
    enrolled: Array
    penalty: Array
    reasons: Array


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
    """

    conditions_: Mapping[str, KnownConditions] = {}
    detectors_: Mapping[str, ForgeryDetector] = {}
    undetected_: Mapping[str, str] = {}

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
        background = _with_own_copies(background)
        unfitted = make_matchers({k: front_end.modalities_[k] for k in labels or front_end.labels})
        sensors = {label: find_sensors(background, label) for label in unfitted}
        with sharing_encoders(unfitted) as learning:
            teachers = people[1::2] if learning else []
            others = [person for person in people if person not in set(teachers)]
            if teachers:
                check_support(far, len(others), "background people besides the encoder's half")
                fit_matchers(
                    unfitted, [s for s in background if s.person in teachers], front_end.ordinary
                )
            splits = [s._replace(train=s.train + teachers) for s in cross_fitting(others, far)]
            self.matchers_: dict[str, Matcher] = fit_matchers(
                unfitted, background, front_end.ordinary
            )
            trials, impostors, own, best = cross_fit(
                front_end, unfitted, background, sensors, splits, runner
            )

        self.conditions_ = {
            label: KnownConditions().fit(
                front_end.modalities_[label],
                background_windows(background, sensors[label], label),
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
        self.best_ = best
        return trials

    def learn_matchers(self, background: Sequence[Extracted]) -> None:
        """Fit the matchers alone, which is enough to score but not to decide."""
        unfitted = make_matchers(self.front_end.modalities_)
        self.matchers_ = fit_matchers(
            unfitted, _with_own_copies(background), self.front_end.ordinary
        )

    def reference(self, windows: Windows) -> tuple[Reference, dict[str, str]]:
        """One person's reference, and by label the reason for each template that it lacks."""
        templates, reasons = make_templates(self.matchers_, windows)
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

    def compare(
        self,
        claims: Sequence[tuple[str, Templates]],
        probes: Sequence[Windows],
        peers: Peers | None = None,
    ) -> Comparisons:
        """Score every probe against every reference claimed, and run the checks.

        Args:
            claims: Each reference with the name that its person has among the peers.
            probes: What the front end made of each sample.
            peers: Everyone enrolled.
        """
        labels = list(self.matchers_)
        scores = np.full((len(probes), len(claims), len(labels)), np.nan)
        penalty, reasons = np.zeros(scores.shape, np.float32), np.full(scores.shape, "", object)
        enrolled = np.array([[label in own for label in labels] for _, own in claims], dtype=bool)
        quality = np.array([[mean_quality(probe, label) for label in labels] for probe in probes])
        for i, label in enumerate(labels):
            having = [claim for claim in claims if label in claim[1]]
            if having and not np.isnan(quality[:, i]).all():
                found = self._compare(label, having, probes, Gallery() if peers is None else peers)
                for whole, part in zip((scores, penalty, reasons), found, strict=True):
                    whole[:, enrolled[:, i], i] = part
            if made := [row for row, probe in enumerate(probes) if self.machine_made(probe, label)]:
                # The gate left nothing to score, and such a try must count all the same.
                tried = np.array(made)[:, None], np.flatnonzero(enrolled[:, i]), i
                quality[made, i] = 1
                scores[tried], penalty[tried] = self.conditions_[label].strangers_[0], FORGED
        return Comparisons(scores, quality, enrolled, penalty, reasons)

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
        return bool(self.detectors_) and MACHINE_MADE in why_unusable(probe, label)

    def unforged(self, label: str, reference: Templates, probe: Windows) -> Windows:
        """The probe without windows that look forged, if others are left.

        Someone else's real signal can hide them in the mean, so they must not add to a match.
        """
        if label not in self.detectors_ or len(windows := usable(probe, label)) < 2:
            return probe
        enrolled = as_reference(reference).forgery_scores.get(label, np.nan)
        real = ~self.detectors_[label].detect([[one] for one in windows], [enrolled])[:, 0]
        return probe if real.all() or not real.any() else {label: [*compress(windows, real)]}

    def check(
        self, label: str, references: Sequence[Templates], probes: Sequence[Windows]
    ) -> tuple[Array, Array]:
        """Probes x references of penalties and reasons, where no score can be had, as with keys."""
        shape = (len(probes), len(references))
        if label not in self.conditions_:
            return np.zeros(shape), np.full(shape, "")
        nobody = [np.empty(0, int)] * len(references)
        return self._check(label, np.full(shape, np.inf), nobody, references, probes)

    def _check(
        self,
        label: str,
        scores: Array,
        peers: list[Array],
        references: Sequence[Templates],
        probes: Sequence[Windows],
        crowd: int = 0,
    ) -> tuple[Array, Array]:
        known = self.conditions_[label]
        kept = stacked([conditions_of(r).get(label) for r in references], known.centres_.shape[1])
        both, count = known.place(np.vstack([self.measure(label, probes), kept])), len(probes)
        placings = Placing(*(p[:count] for p in both)), Placing(*(p[count:] for p in both))
        claimed = [as_reference(own) for own in references[: len(peers)]]
        own = np.array([one.self_match.get(label, (0, 0)) for one in claimed])
        forged: Array | bool = False
        if detector := self.detectors_.get(label):
            enrolled = [one.forgery_scores.get(label, np.nan) for one in claimed]
            forged = detector.detect([usable(probe, label) for probe in probes], enrolled)
        simulated = self.front_end.simulated_
        return run_checks(Batch(known, scores, peers, *placings, own, simulated, crowd, forged))

    def _compare(
        self,
        label: str,
        claims: Sequence[tuple[str, Templates]],
        probes: Sequence[Windows],
        peers: Peers,
    ) -> tuple[Array, Array | float, Array | str]:
        references, known = [own for _, own in claims], self.conditions_.get(label)
        columns, chosen = {id(own): column for column, own in enumerate(references)}, []
        for claim in claims if known else ():
            nearest = self._nearest(label, *claim, peers)
            for other in nearest:
                if columns.setdefault(id(other), len(references)) == len(references):
                    references.append(other)
            chosen.append(np.array([columns[id(other)] for other in nearest], dtype=int))
        # Apart, so that not even the rounding of a claim's score depends on who else is enrolled.
        matcher, templates = self.matchers_[label], [own[label] for own in references]
        parts = templates[: len(claims)], templates[len(claims) :]
        scores = np.hstack([score_probes(matcher, part, probes, label) for part in parts])
        if known is None:
            return scores, 0.0, ""
        crowd = len(peers.roster.people.get(label, ()))
        penalty, why = self._check(label, scores, chosen, references, probes, crowd)
        scores = scores[:, : len(claims)]
        for row, probe in enumerate(probes if label in self.detectors_ else ()):
            for column, (_, own) in enumerate(claims if len(probe.get(label, ())) > 1 else ()):
                if (rest := self.unforged(label, own, probe)) is not probe:
                    alone = score_probes(matcher, [own[label]], [rest], label).item()
                    if (added := scores[row, column] - alone) > penalty[row, column]:
                        penalty[row, column], why[row, column] = added, ""
        return scores, np.where(np.isnan(scores), 0, penalty), why

    def _nearest(self, label: str, name: str, own: Templates, peers: Peers) -> list[Templates]:
        """The other people's references whose conditions are most like this one's."""
        measures, roster = conditions_of(own).get(label), peers.roster
        if measures is None or label not in roster.people:
            return []
        distances = self.conditions_[label].distances(measures, roster.measures[label])
        order = np.argsort(distances, kind="stable")[: MOST_PEERS + 1]
        names = [other for i in order if (other := roster.people[label][i]) != name]
        return [other for other in peers.fetch(names[:MOST_PEERS]) if label in other]

    def measure(self, label: str, samples: Sequence[Windows]) -> Array:
        """Samples x measures of the conditions under which they were recorded."""
        modality = self.front_end.modalities_[label]
        return self.conditions_[label].measure(modality, [usable(s, label) for s in samples])


def _with_own_copies(background: Sequence[Extracted]) -> list[Extracted]:
    """Without the copies that were made for another fold's sake."""
    copied = set(troubled_people({sample.person for sample in background}))
    return [s if s.person in copied else replace(s, troubled=[], forged=[]) for s in background]


def background_windows(
    background: Sequence[Extracted], sensors: Sequence[str], label: str
) -> list[Window]:
    """The usable windows and their troubled copies, with each sample's sensor."""
    found = []
    for sample, sensor in zip(background, sensors, strict=True):
        found += [
            Window(one, one, sample.person, sensor, UNTROUBLED)
            for one in usable(sample.windows, label)
        ]
        for end in sample.troubled:
            for original in usable(end[UNTROUBLED], label)[:1]:
                copies = ((name, one) for name in end if name for one in usable(end[name], label))
                found += [
                    Window(one, original, sample.person, sensor, name) for name, one in copies
                ]
    return found
