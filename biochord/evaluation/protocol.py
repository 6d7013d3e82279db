"""Running an evaluation: neither the users nor the impostors were seen in `fit`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import compress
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
from biochord.fusion.trials import Trials
from biochord.matching.tokens import repeatable_tokens
from biochord.metrics import AttackCosts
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
    refit: bool | None = None,
    costs: AttackCosts | None = None,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Report:
    """Measure an authenticator on people whom it never saw. It is left unchanged.

    By default, people with two or more sessions are sorted by id and dealt into three folds. Each
    is tested with everyone else as background. A person's first session enrols, and every later
    sample (or window of one) is a probe against everyone in the fold. Each trial is decided as
    `verify` would, with the whole fold enrolled. Each of the cohort's forgeries is tried against
    its victim in the same way, and is measured apart. The other options are those of `fit`.

    Args:
        auth: Gives the settings, or with `refit=False` the fitted model.
        people: The cohort.
        protocol: Other folds, another enrolment, or smaller galleries.
        background: Other people to fit on, once. All of `people` are then one fold.
        refit: False tests a fitted model as it is, with all of `people` as one fold, and refuses
            recordings that it was fitted on. That is the default for a starter or a combined model.
        costs: The priors and costs of the a-DCF, if there are forgeries.

    Returns:
        The report, with a trial for each probe and each person in its fold.

    Examples:
        >>> people = bc.datasets.simulated(18, ["ecg"])
        >>> evaluate(bc.Authenticator(["ecg"], far=0.01), people).scores.shape
        (108, 10)
    """
    front_end, runner = as_authenticator(auth).plan()[0], Runner.of(n_jobs, cache, progress)
    study = Study(front_end, auth, people, background, runner, protocol or Protocol(), refit)
    return replace(study.report(), costs=costs)


def tested_as_is(auth: Authenticator, background: Cohort | None, refit: bool | None = None) -> bool:
    """Whether an evaluation takes the fitted model, instead of fitting its settings anew."""
    if refit is None:
        return background is None and auth.pretrained
    if not refit and background is not None:
        raise InputError("A model that is tested as it is takes no background.")
    return not refit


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


@dataclass(eq=False)
class Study:
    """A cohort's features and splits, on which any of a front end's modalities can be scored.

    Between reports, `auth` and `protocol` may change in ways that need no new features or models.

    Attributes:
        front_end: Given unconfigured, and then configured on the background or else the cohort.
        refit: As for `evaluate`. `as_is` is the outcome: whether the fitted model is tested.
        extracted: The samples of the cohort.
    """

    front_end: FrontEnd
    auth: Authenticator
    people: Cohort
    background: Cohort | None
    runner: Runner
    protocol: Protocol = field(default_factory=Protocol)
    refit: bool | None = None

    def __post_init__(self) -> None:
        auth, people, taught = self.auth, as_cohort(self.people), self.background or self.people
        if not isinstance(self.protocol, Protocol):
            raise InputError(
                f"Expected a Protocol, such as Protocol(folds=5); got {self.protocol!r}."
            )
        self.as_is = tested_as_is(auth, self.background, self.refit)
        self.splits = self.protocol.splits(
            people, None if self.as_is else auth.far, self.background
        )
        self._galleries()  # Fails before the long work.
        self._models: dict[tuple[str, ...], tuple[Model, Trials]] = {}
        self.caveats = list(dict.fromkeys([*people.caveats, *taught.caveats]))
        if self.as_is:
            self.front_end = auth.front_end_
            self.extracted = extract_with(self.front_end, people, self.runner)
            self.caveats += _unseen(auth.model_, self.extracted)
            return
        backgrounds = [split.train for split in self.splits]
        self.front_end, self._taught = extract(self.front_end, taught, self.runner, backgrounds)
        self.extracted = self._taught
        if self.background is not None:
            self.extracted = extract_with(self.front_end, people, self.runner)
            # Two cohorts may well use the same ids, so it is the recordings that show a leak.
            others = [replace(s, person=f"{s.person} of the background") for s in self._taught]
            refuse_copies(self.extracted + others)

    @cached_property
    def attacks(self) -> list[Probe]:
        """The probes of the forgeries of everyone who is tested."""
        tested = self.people.subset(person for split in self.splits for person in split.test)
        return attack_probes(self.front_end, tested, self.runner)

    def fitted(self, split: Split, labels: Sequence[str]) -> tuple[Model, Trials]:
        """The model of a split's background, as `fit` makes it, with its cross-fitted trials."""
        if self.as_is:
            if self.auth.trials_ is None:
                raise InputError("This model holds no trials to calibrate on. Fit it again.")
            return self.auth.model_, self.auth.trials_.showing(self.auth.far)
        if (key := (*labels, *split.train)) not in self._models:
            model, train = Model(self.front_end), set(split.train)
            samples = [sample for sample in self._taught if sample.person in train]
            self._models[key] = model, model.learn(samples, self.auth.far, self.runner, labels)
        return self._models[key]

    def report(self) -> Report:
        """Decide all trials."""
        labels = self.front_end.labels
        calibration = self.auth.calibration_ if self.as_is else self.auth.plan()[1]
        decided = decide(calibration, self.folds(labels), labels)
        own = list(self.front_end.modalities)
        return Report(decided, own, settings=self.settings, **self.described())

    def described(self) -> dict[str, Any]:
        """What a `Report` says of the samples: caveats, the unusable ones, and further columns."""
        arranged = self.protocol.arrange(self.extracted, self.front_end)
        people = sorted({person for split in self.splits for person in split.test})
        probes = Tested.of(self.front_end, arranged, Split([], people)).probes
        enrolling = {sample.person: sample for sample in reversed(arranged)}
        columns = _columns([*(probe.sample for probe in probes), *enrolling.values()])
        attacks = _columns([probe.sample for probe in self.attacks])
        return {
            "caveats": self.caveats + self._untried(),
            "unusable": unusable_table(self.extracted, list(self.front_end.modalities)),
            "probes": _by_probe(columns[: len(probes)], probes),
            "attack_probes": _by_probe(attacks, self.attacks),
            "enrolments": columns[len(probes) :].set_axis(list(enrolling)).sort_index(),
        }

    def _untried(self) -> list[str]:
        """A caveat, if there are forgeries of people who are enrolled in no fold."""
        attacks = self.people.attacks
        enrolled = {person for parts in self._galleries() for part in parts for person in part.test}
        victims = [entry.person for entry in attacks if entry.person not in enrolled]
        return [
            f"{len(victims):,} of {len(attacks):,} forgeries were not tried, since their victims, "
            f"such as {victim}, are not tested. That takes two sessions of real samples."
            for victim in victims[:1]
        ]

    def folds(self, labels: Sequence[str]) -> list[Fold]:
        """Each split's trials for these modalities."""
        arranged = self.protocol.arrange(self.extracted, self.front_end)
        galleries, attacks = self._galleries(), self.attacks

        def test(model: Model, background: Trials | None, parts: list[Split]) -> Fold:
            tests, tried = [], []
            for part in parts:
                tested, gallery = enrol(model, arranged, part)
                tests.append(compare_all(model, tested, gallery, gallery))
                tried += try_attacks(model, gallery, attacks)
            return Fold(background, Trials.join(tests), Trials.join(tried) if tried else None)

        if self.as_is:
            with repeatable_tokens():
                return [test(self.auth.model_, None, parts) for parts in galleries]
        every = [*self._taught, *self.extracted]
        enrolment = [v for name, v in self.protocol.get_params().items() if "enrol_" in name]
        content = [(s.person, s.session, s.name, s.sensor, s.fingerprint) for s in every]
        copied = [len(sample.troubled) for sample in every]
        key = [self.front_end, list(labels), self.auth.far, content, copied, enrolment]
        key += [(p.sample.person, p.person, p.name, p.sample.fingerprint) for p in attacks]
        known = all(sample.fingerprint for sample in [*every, *(p.sample for p in attacks)])

        @repeatable_tokens()
        def score(parts: list[Split]) -> list[Any]:
            return [_packed(t) for t in test(*self.fitted(parts[0], labels), parts) if t]

        # The workers and the progress bar serve the cross-fitting within each fold.
        quiet = replace(self.runner, n_jobs=1, progress=False)
        scored = quiet.map(
            score, galleries, "Folds", key=lambda g: [key, *map(tuple, g)] if known else None
        )
        return [Fold(*map(_unpacked, packed)) for packed in scored]

    @property
    def settings(self) -> dict[str, Any]:
        """What is evaluated, for a report."""
        auth, model = self.auth, "tested as it is" if self.as_is else "fitted anew on other people"
        return {
            "modalities": {label: repr(one) for label, one in by_label(auth.modalities).items()},
            "fusion": str(auth.fusion),
            "far": auth.far,
            "window": auth.window,
            "min_modalities": auth.min_modalities,
            "protocol": repr(self.protocol),
            "model": model,
            "people": len(self.people.people),
        } | ({"background": len(self.background.people)} if self.background else {})

    def _galleries(self) -> list[list[Split]]:
        return [self.protocol.galleries(s, self.people, self.front_end.window) for s in self.splits]


def _unseen(model: Model, extracted: Sequence[Extracted]) -> list[str]:
    """Refuse recordings that the model was fitted on. Gives a caveat if it cannot tell."""
    if (seen := model.has_seen(extracted)) is None:
        return [
            "This model is too old to know its background's recordings. If these are among them, "
            "the figures are too good."
        ]
    if known := list(compress(extracted, seen)):
        raise InputError(
            f"The model was fitted on {len(known):,} of these {len(extracted):,} recordings, such "
            f"as {known[0].name} (person {known[0].person}), so its figures would be too good. "
            "Test it on other people, or fit its settings anew with refit=True."
        )
    return []


def enrol_and_compare(
    model: Model, extracted: Sequence[Extracted], split: Split, *, alone: bool = False
) -> Trials:
    """Compare each probe with each test person, who are enrolled together or each `alone`."""
    tested, gallery = enrol(model, extracted, split)
    return compare_all(model, tested, gallery, None if alone else gallery)


def enrol(model: Model, extracted: Sequence[Extracted], split: Split) -> tuple[Tested, Gallery]:
    """A split's test people, and their references."""
    tested = Tested.of(model.front_end, extracted, split)
    return tested, Gallery({p: model.reference(own)[0] for p, own in tested.enrolments.items()})


def compare_all(model: Model, tested: Tested, gallery: Gallery, peers: Gallery | None) -> Trials:
    """Each probe against each reference of the gallery, with `peers` enrolled beside it."""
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
