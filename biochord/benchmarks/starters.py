"""The starters on sensors that they never saw, with each person enrolled alone."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, MOST_FAR, Figure, Result, eer
from biochord.combining import combine
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.simulation import chimeric
from biochord.evaluation import evaluate
from biochord.evaluation.folds import Fold, decide
from biochord.evaluation.protocol import compare_all, enrol, enrol_and_compare
from biochord.evaluation.report import Report
from biochord.modalities.voice.simulation import TROUBLES
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.cohort.splits import Probe, Split, returning_people
from biochord.pipeline.front_end import pool
from biochord.pipeline.runner import Runner
from biochord.signals import Sample
from biochord.starters import starter


class Case(NamedTuple):
    """Data sets by modality, the bounds on their figures, and a voice's encoder and trouble."""

    sets: dict[str, str]
    most_frr: float | None
    most_far: float = 0.03
    most_eer: float | None = None
    encoder: str | None = None
    trouble: str | None = None


_READERS, _ACTORS = {"voice": "librispeech"}, {"voice": "ravdess"}
CASES = {
    "heartprint": Case({"ecg": "heartprint"}, 0.12),
    "wearables": Case({"ecg": "wearables"}, 0.4, 3 / 64),
    "eegmat": Case({"ecg": "eegmat"}, 0.25),
    "bidmc": Case({"ecg": "bidmc"}, 0.25),
    "librispeech": Case(_READERS, 0.3),
    "ravdess": Case(_ACTORS, None, 0.02),
    "aalto-more": Case({"keystroke": "aalto-more"}, 0.5),
    "typing and voice": Case({"keystroke": "aalto-more"} | _READERS, 0.15),
    "librispeech, CAM++": Case(_READERS, 0.08, 0.015, 0.013, "cam++"),
    "ravdess, CAM++": Case(_ACTORS, 0.08, 0.015, encoder="cam++"),
    **{
        f"ravdess, CAM++, {trouble}": Case(_ACTORS, None, encoder="cam++", trouble=trouble)
        for trouble in ("MP3", "a telephone", "a noise gate", "echo")
    },
}

# The last of a set's people. The first hundred typists were looked at in choosing the method.
_MOST_PEOPLE = 150
# Each set's starter, its highest FAR, and the highest FRR of three samples and of a whole try.
_TRIES = {
    "aalto-more": ("keystroke", 0.015, 0.15, 0.07),
    "heartprint": ("ecg", MOST_FAR, None, None),
    "librispeech": ("voice", MOST_FAR, None, None),
}
_POOLED = 3  # Samples in a pooled probe.
_EEG_BACKGROUND = 20  # People who teach the EEG half of the combined model.


def run(data: Path) -> Result:
    """Every case's error rates. An unusable attempt counts as a rejection."""
    figures, tables = [], []
    for name, case in CASES.items():
        trials = enrolled_alone(data, case)
        figures += _rates(name, trials, case.most_far, case.most_frr)
        figures.append(Figure(f"{name} matcher's EER", eer(trials), most=case.most_eer))
        tables.append(trials.assign(case=name))
    return Result(figures, pd.concat(tables, ignore_index=True))


def enrolled_alone(data: Path, case: Case, most: int = _MOST_PEOPLE) -> pd.DataFrame:
    """Decisions on every later sample against every first session, with nobody else enrolled."""
    sets = case.sets
    cohorts = [_last_people(data, name, most) for name in sets.values()]
    people = chimeric(cohorts) if cohorts[1:] else cohorts[0]
    if case.trouble:
        people = Cohort(replace(e, load=partial(_troubled, e, case.trouble)) for e in people)
    auth = starter(list(sets), far=FAR, encoder=case.encoder)
    # After MP3, two actors who say the same sentence can look like copies of one recording.
    samples = extract_with(auth.front_end_, people, Runner(), distinct=not case.trouble)
    trials = enrol_and_compare(auth.model_, samples, Split([], people.people), alone=True)
    decided = decide(auth.calibration_, [Fold(None, trials)], list(sets))
    scores = Report(decided, list(sets), settings={}).scores
    sensor = {entry.person: entry.sensor for entry in people}
    # Strangers on another device are too easy to refuse.
    return scores[scores["claimed"].map(sensor) == scores["actual"].map(sensor)]


def run_tries(data: Path) -> Result:
    """What an owner meets: several samples as one probe, and a whole try in pieces.

    Someone with too few samples gives those that they have, and their last one ends the try.
    """
    figures, tables = [], []
    for name, (sensor, most_far, *most_frr) in _TRIES.items():
        tried = _tries(starter(sensor, far=FAR), _last_people(data, name))
        for (kind, trials), most in zip(tried.items(), most_frr, strict=True):
            figures += _rates(f"{name}, {kind}:", trials, most_far, most)
            tables.append(trials.assign(case=f"{name}, {kind}"))
    return Result(figures, pd.concat(tables, ignore_index=True))


def run_combined(data: Path) -> Result:
    """The ECG starter with an EEG model of some of `eegmat`'s people, tested on the others."""
    people = Cohort.from_manifest(data / "eegmat/manifest.csv")
    taught, tested = people.people[:_EEG_BACKGROUND], people.people[_EEG_BACKGROUND:]
    eeg = Authenticator(["eeg"], far=FAR, window=10).fit(people.subset(taught))
    scores = evaluate(combine(starter("ecg", far=FAR), eeg, far=FAR), people.subset(tested)).scores
    return Result(_rates("combined", scores, MOST_FAR, 0.1), scores)


def _tries(auth: Authenticator, people: Cohort) -> dict[str, pd.DataFrame]:
    """The trials of the pooled probe, and of the whole try."""
    samples = extract_with(auth.front_end_, people, Runner())
    tested, gallery = enrol(auth.model_, samples, Split([], people.people))
    later = {p: [one for one in tested.probes if one.person == p] for p in tested.enrolments}
    accepted, last = [], auth.most_pieces
    for piece in range(1, last + 1):
        probes = [
            Probe(p, p, pool([one.windows for one in own[:piece]]), own[0].sample)
            for p, own in later.items()
        ]
        trials = compare_all(auth.model_, tested._replace(probes=probes), gallery, None)
        if piece == _POOLED:
            pooled = auth.calibration_.decide_assessed(trials).accepted
        trials.scores[:] -= auth.margins(piece)
        accepted.append(auth.calibration_.decide_assessed(trials).accepted)
    ids = pd.DataFrame({"claimed": trials.claimed, "actual": trials.actual})
    return {
        "three samples": ids.assign(accepted=pooled),
        "a whole try": ids.assign(accepted=np.any(accepted, axis=0)),
    }


def _rates(name: str, trials: pd.DataFrame, far: float, frr: float | None) -> list[Figure]:
    genuine, accepted = trials["claimed"] == trials["actual"], trials["accepted"]
    return [
        Figure(f"{name} FAR", accepted[~genuine].mean(), most=far),
        Figure(f"{name} FRR", 1 - accepted[genuine].mean(), most=frr),
    ]


def _troubled(entry: Entry, name: str) -> Sample:
    """One seed for all, so that everyone shares the trouble, such as the very same room."""
    (trouble,) = (trouble for trouble in TROUBLES if trouble.name == name)
    return {"voice": trouble.apply(entry.load()["voice"], np.random.default_rng(0))}


def _last_people(data: Path, name: str, most: int = _MOST_PEOPLE) -> Cohort:
    people = Cohort.from_manifest(data / name / "manifest.csv")
    return people.subset(returning_people(people)[-most:])
