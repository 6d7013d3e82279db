"""Running an evaluation: neither the users nor the impostors were seen in `fit`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from biochord.authenticator import Authenticator, as_authenticator
from biochord.datasets.cohort import Cohort, as_cohort
from biochord.errors import InputError
from biochord.evaluation.attacks import attack_probes, try_attacks
from biochord.evaluation.folds import Fold, decide, trial_table
from biochord.evaluation.report import Report
from biochord.evaluation.splitting import Protocol
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.trials import Trials
from biochord.matching.tokens import repeatable_tokens
from biochord.modalities.plugins import ModalitySpec, by_label
from biochord.pipeline.cohort.extraction import Extracted, extract, extract_with, refuse_copies
from biochord.pipeline.cohort.splits import Probe, Split, Tested, deal_folds
from biochord.pipeline.front_end import FrontEnd
from biochord.pipeline.gallery import Gallery
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner


def evaluate(
    auth: Authenticator,
    people: Cohort,
    *,
    protocol: Protocol | None = None,
    background: Cohort | None = None,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Report:
    """Measure an authenticator's settings on people whom it never saw. It is left unchanged.

    By default, people with two or more sessions are sorted by id and dealt into three folds. Each
    is tested with everyone else as background. A person's first session enrols, and every later
    sample (or window of one) is a probe against everyone in the fold. Each trial is decided as
    `verify` would, with the whole fold enrolled. Each of the cohort's forgeries is tried against
    its victim in the same way, and is measured apart. The other options are those of `fit`.

    Args:
        auth: Gives the settings.
        people: The cohort.
        protocol: Other folds, another enrolment, or smaller galleries.
        background: Other people to fit on, once. All of `people` are then one fold.

    Returns:
        The report, with a trial for each probe and each person in its fold.

    Examples:
        >>> people = bc.datasets.simulated(18, ["ecg"])
        >>> evaluate(bc.Authenticator(["ecg"], far=0.01), people).scores.shape
        (108, 9)
    """
    front_end, calibration = as_authenticator(auth).plan()
    runner = Runner.of(n_jobs, cache, progress)
    return Study(front_end, auth, people, background, runner, protocol).report(auth, calibration)


def raw_scores(
    modalities: ModalitySpec,
    people: Cohort,
    *,
    window: float | None = None,
    troubles: bool = True,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The trials of `evaluate` with each modality's score, but no fusion, check or decision.

    That is enough for an EER, and needs three matcher fits instead of about forty.
    """
    splits, runner = deal_folds(people), Runner.of(n_jobs, cache, progress)
    planned = FrontEnd(by_label(modalities), {}, window, troubles, forgeries=False)
    front_end, extracted = extract(planned, people, runner, [split.train for split in splits])

    @repeatable_tokens()
    def score(split: Split) -> Trials:
        model = Model(front_end)
        model.learn_matchers([s for s in extracted if s.person in set(split.train)])
        return enrol_and_compare(model, extracted, split)

    tests = runner.map(score, splits, "Scoring", threads=True)
    fold = np.repeat(np.arange(len(tests)), [len(test.scores) for test in tests])
    return trial_table(Trials.join(tests), fold, front_end.labels)


class Study:
    """A cohort's features and splits, on which any of a front end's modalities can be scored.

    With `keep`, each split's model is kept for the next `report`.

    Attributes:
        front_end: Configured on the background, or else on the cohort.
        extracted: The samples of the cohort.
    """

    def __init__(
        self,
        front_end: FrontEnd,
        auth: Authenticator,
        people: Cohort,
        background: Cohort | None,
        runner: Runner,
        protocol: Protocol | None = None,
        *,
        keep: bool = False,
    ) -> None:
        self._far, self._runner, taught = auth.far, runner, background or people
        self._people, self._protocol = as_cohort(people), protocol or Protocol()
        if not isinstance(self._protocol, Protocol):
            raise InputError(f"Expected a Protocol, such as Protocol(folds=5); got {protocol!r}.")
        self.splits = self._protocol.splits(people, auth.far, background)
        for split in self.splits:
            self._protocol.galleries(split, people, front_end.window)  # Fails before the long work.
        self._counts = {"people": len(people.people)}
        if background is not None:
            self._counts["background"] = len(background.people)
        self.settings = self._settings(auth, self._protocol)
        self._keep, self._models = keep, dict[tuple[str, ...], tuple[Model, Trials]]()
        backgrounds = [split.train for split in self.splits]
        self.front_end, self.extracted = extract(front_end, taught, runner, backgrounds)
        self.caveats = list(dict.fromkeys([*people.caveats, *taught.caveats]))
        self._tested = self.extracted
        if background is not None:
            self._tested = extract_with(self.front_end, people, runner)
            # Two cohorts may well use the same ids, so it is the recordings that show a leak.
            others = [replace(s, person=f"{s.person} of the background") for s in self.extracted]
            refuse_copies(self._tested + others)
        self._taught, self.extracted = self.extracted, self._tested

    @cached_property
    def attacks(self) -> list[Probe]:
        """The probes of the forgeries of everyone who is tested."""
        tested = self._people.subset(person for split in self.splits for person in split.test)
        return attack_probes(self.front_end, tested, self._runner)

    def fitted(self, split: Split, labels: Sequence[str]) -> tuple[Model, Trials]:
        """The model of a split's background, as `fit` makes it, with its cross-fitted trials."""
        model, train = Model(self.front_end), set(split.train)
        samples = [sample for sample in self._taught if sample.person in train]
        return model, model.learn(samples, self._far, self._runner, labels)

    def report(
        self, auth: Authenticator, calibration: CalibratedRule, protocol: Protocol | None = None
    ) -> Report:
        """Decide all trials. Another protocol may change the enrolment and the galleries."""
        protocol, labels = protocol or self._protocol, self.front_end.labels
        folds = self.folds(labels, protocol)
        decided = decide(calibration, folds, labels)
        settings = self._settings(auth, protocol)
        own = list(self.front_end.modalities)
        return Report(decided, own, settings=settings, **self.described(protocol))

    def described(self, protocol: Protocol | None = None) -> dict[str, Any]:
        """What a `Report` says of the samples: caveats, the unusable ones, and further columns."""
        protocol = protocol or self._protocol
        arranged = protocol.arrange(self._tested, self.front_end)
        people = sorted({person for split in self.splits for person in split.test})
        probes = Tested.of(self.front_end, arranged, Split([], people)).probes
        enrolling = {sample.person: sample for sample in reversed(arranged)}
        columns = _columns([*(probe.sample for probe in probes), *enrolling.values()])
        attacks = _columns([probe.sample for probe in self.attacks])
        return {
            "caveats": self.caveats + self._untried(protocol),
            "unusable": unusable_table(self._tested, list(self.front_end.modalities)),
            "probes": _by_probe(columns[: len(probes)], probes),
            "attack_probes": _by_probe(attacks, self.attacks),
            "enrolments": columns[len(probes) :].set_axis(list(enrolling)).sort_index(),
        }

    def _untried(self, protocol: Protocol) -> list[str]:
        """A caveat, if there are forgeries of people who are enrolled in no fold."""
        if not (attacks := self._people.attacks):
            return []
        galleries = (
            protocol.galleries(s, self._people, self.front_end.window) for s in self.splits
        )
        enrolled = {person for parts in galleries for part in parts for person in part.test}
        victims = [entry.person for entry in attacks if entry.person not in enrolled]
        return [
            f"{len(victims):,} of {len(attacks):,} forgeries were not tried, since their victims, "
            f"such as {victim}, are not tested. That takes two sessions of real samples."
            for victim in victims[:1]
        ]

    def folds(self, labels: Sequence[str], protocol: Protocol | None = None) -> list[Fold]:
        """Each split's trials for these modalities."""
        protocol, window = protocol or self._protocol, self.front_end.window
        arranged = protocol.arrange(self._tested, self.front_end)
        enrolment = [value for name, value in protocol.get_params().items() if "enrol_" in name]
        galleries = [protocol.galleries(split, self._people, window) for split in self.splits]
        every = [*self._taught, *self._tested]
        content = [(s.person, s.session, s.name, s.sensor, s.fingerprint) for s in every]
        copied = [len(sample.troubled) for sample in every]
        key = [self.front_end, list(labels), self._far, content, copied, enrolment]
        attacks = self.attacks
        key += [(p.sample.person, p.person, p.name, p.sample.fingerprint) for p in attacks]
        known = all(sample.fingerprint for sample in [*every, *(p.sample for p in attacks)])

        @repeatable_tokens()
        def score(parts: list[Split]) -> list[Any]:
            train = tuple(parts[0].train)
            model, background = self._models.get(train) or self.fitted(parts[0], labels)
            if self._keep:
                self._models[train] = model, background
            tests, tried = [], []
            for part in parts:
                tested, gallery = _enrol(model, arranged, part)
                tests.append(_compare(model, tested, gallery, gallery))
                tried += try_attacks(model, gallery, attacks)
            return [_packed(Trials.join(some)) for some in ([background], tests, tried) if some]

        # The workers and the progress bar serve the cross-fitting within each fold.
        scored = replace(self._runner, n_jobs=1, progress=False).map(
            score,
            galleries,
            "Folds",
            key=lambda parts: [key, *map(tuple, parts)] if known else None,
        )
        return [Fold(*map(_unpacked, packed)) for packed in scored]

    def _settings(self, auth: Authenticator, protocol: Protocol) -> dict[str, Any]:
        return {
            "modalities": {label: repr(one) for label, one in by_label(auth.modalities).items()},
            "fusion": str(auth.fusion),
            "far": auth.far,
            "window": auth.window,
            "min_modalities": auth.min_modalities,
            "protocol": repr(protocol),
        } | self._counts


def enrol_and_compare(
    model: Model, extracted: Sequence[Extracted], split: Split, *, alone: bool = False
) -> Trials:
    """Compare each probe with each test person, who are enrolled together or each `alone`."""
    tested, gallery = _enrol(model, extracted, split)
    return _compare(model, tested, gallery, None if alone else gallery)


def _enrol(model: Model, extracted: Sequence[Extracted], split: Split) -> tuple[Tested, Gallery]:
    tested = Tested.of(model.front_end, extracted, split)
    return tested, Gallery({p: model.reference(own)[0] for p, own in tested.enrolments.items()})


def _compare(model: Model, tested: Tested, gallery: Gallery, peers: Gallery | None) -> Trials:
    compared = model.compare(list(gallery.items()), [p.windows for p in tested.probes], peers)
    return tested.trials(compared)


def _columns(samples: Sequence[Extracted]) -> pd.DataFrame:
    rows = [
        {"session": one.session, **({"sensor": one.sensor} if one.sensor else {}), **one.extra}
        for one in samples
    ]
    return pd.DataFrame(rows).fillna("")


def _by_probe(columns: pd.DataFrame, probes: Sequence[Probe]) -> pd.DataFrame:
    index = pd.MultiIndex.from_tuples([probe[:2] for probe in probes], names=["actual", "probe"])
    return columns.set_axis(index)[~index.duplicated()]


def _packed(trials: Trials) -> list[Any]:
    """As the cache can hold them, with the texts as numbers into a list."""
    columns = [getattr(trials, field.name) for field in fields(trials)]
    coded = [pd.factorize(column) for column in columns[:3]]
    return [[(codes, list(names)) for codes, names in coded], columns[3:]]


def _unpacked(packed: list[Any]) -> Trials:
    return Trials(*(np.array(names, dtype=object)[codes] for codes, names in packed[0]), *packed[1])


def unusable_table(extracted: Sequence[Extracted], labels: Sequence[str]) -> pd.DataFrame:
    """A row for each sample, modality and reason that made windows unusable."""
    rows = [
        (sample.person, sample.name, label, count, len(sample.windows[label]), reason)
        for sample in extracted
        for label in labels
        for reason, count in Counter(
            seen for seen in sample.windows.get(label, []) if isinstance(seen, str)
        ).items()
    ]
    return pd.DataFrame(rows, columns=["person", "sample", "modality", "windows", "of", "reason"])
