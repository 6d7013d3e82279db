"""Who is held out when, and which of a person's samples enrol."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biochord.datasets.cohort import Cohort, as_cohort
from biochord.errors import InputError
from biochord.fusion.threshold import check_support
from biochord.fusion.trials import Assessment, Trials
from biochord.matching.rows import evenly
from biochord.pipeline.cohort.extraction import Extracted
from biochord.pipeline.front_end import FrontEnd, Windows, pool

FOLDS = 3
_MOST_ROUNDS = 4
# Pairs of people expected above the threshold, beyond which another round adds little.
_ENOUGH_ERRORS = 30
# The most probes of one background person, so that nobody outweighs the others.
CALIBRATION_PROBES = 12


class Split(NamedTuple):
    """Whom to fit on, whom to compare, and the most probes to take from one person."""

    train: list[str]
    test: list[str]
    most_probes: int | None = None


class Probe(NamedTuple):
    """A sample or one window of it, and whether it had to enrol its person too."""

    person: str
    name: str
    windows: Windows
    sample: Extracted
    enrolled: bool = False


class Tested(NamedTuple):
    """A split's test people: the windows that enrol each of them, and all their probes."""

    enrolments: dict[str, Windows]
    probes: list[Probe]

    @classmethod
    def of(cls, front_end: FrontEnd, extracted: Sequence[Extracted], split: Split) -> "Tested":
        """The first session enrols. With no other, its first half does."""
        samples: dict[str, list[Extracted]] = {person: [] for person in split.test}
        for sample in extracted:
            samples.get(sample.person, []).append(sample)
        tested = cls({}, [])
        for person, own in samples.items():
            tested.enrolments[person], later = _enrolment_and_probes(front_end, own)
            tested.probes.extend(evenly(later, split.most_probes or len(later)))
        return tested

    def trials(self, found: Assessment) -> Trials:
        """Every probe against every person."""
        people = np.array(list(self.enrolments), dtype=object)
        columns = zip(*((p.person, p.name, p.enrolled) for p in self.probes), strict=True)
        actual, names, was_enrolled = (np.array(column, dtype=object) for column in columns)
        probe, target = np.divmod(np.arange(len(actual) * len(people)), len(people))
        trials = Trials(
            claimed=people[target],
            actual=actual[probe],
            probe=names[probe],
            scores=found.scores.reshape(len(probe), -1),
            quality=found.quality[probe],
            enrolled=found.enrolled[target],
            penalty=found.penalty.reshape(len(probe), -1),
            cause=found.cause.reshape(len(probe), -1),
        )
        # A person's only sample can test the others' templates, but not the one made from it.
        return trials.rows(~(trials.genuine & was_enrolled.astype(bool)[probe]))


def returning_people(people: Cohort) -> list[str]:
    """Those with two or more sessions, who can be tested."""
    sessions = Counter(person for person, _ in {(e.person, e.session) for e in as_cohort(people)})
    return [person for person in people.people if sessions[person] > 1]


def deal_folds(people: Cohort, far: float | None = None, count: int = FOLDS) -> list[Split]:
    """Folds dealt in turn. Refuses a cohort whose folds leave too small a background for `far`."""
    tested, everyone = returning_people(people), people.people
    if len(tested) < 2 * count:
        raise InputError(
            f"An evaluation needs at least {2 * count} people with two or more sessions; "
            f"got {len(tested)}."
        )
    folds = [tested[fold::count] for fold in range(count)]
    if far is not None:
        share = "third" if count == FOLDS else "part"
        described = f"background people besides the {share} of the cohort that each fold tests"
        check_support(far, len(everyone) - len(folds[0]), described)
    return [Split(sorted(set(everyone).difference(fold)), fold) for fold in folds]


def cross_fitting(people: Sequence[str], far: float) -> list[Split]:
    """Splits that hold out each third of the background in turn, in several rounds.

    The rounds are the four parallel classes of the affine plane of order 3, so together they put
    every pair of people in a held-out fold. A large background needs fewer of them.
    """
    count = len(people)
    rounds = math.ceil(_ENOUGH_ERRORS * FOLDS / (far * count * (count - 1)))
    row, column = np.arange(count) // FOLDS, np.arange(count)
    lines = [column, column + row, column + 2 * row, row][: min(rounds, _MOST_ROUNDS)]
    ids = np.array(people, dtype=object)
    held_out = [line % FOLDS == fold for line in lines for fold in range(FOLDS)]
    return [
        Split(ids[~held].tolist(), ids[held].tolist(), CALIBRATION_PROBES)
        for held in held_out
        if held.sum() > 1
    ]


def _enrolment_and_probes(front_end: FrontEnd, own: list[Extracted]) -> tuple[Windows, list[Probe]]:
    first = [sample for sample in own if sample.session == own[0].session]
    if len(first) < len(own):
        later = [sample for sample in own if sample.session != own[0].session]
        return pool([sample.windows for sample in first]), probes_of(front_end, later)
    probes = probes_of(front_end, own)
    if len(probes) == 1:
        return probes[0].windows, [probes[0]._replace(enrolled=True)]
    half = len(probes) // 2
    return pool([probe.windows for probe in probes[:half]]), probes[half:]


def probes_of(front_end: FrontEnd, samples: list[Extracted]) -> list[Probe]:
    """The probes of these samples, numbered where one gives several."""
    probes = []
    for sample in samples:
        parts = front_end.probes(sample.windows)
        for number, part in enumerate(parts, 1):
            name = f"{sample.name} #{number}" if len(parts) > 1 else sample.name
            probes.append(Probe(sample.person, name, part, sample))
    return probes
