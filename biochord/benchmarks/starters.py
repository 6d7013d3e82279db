"""The starters on sensors that they never saw, with each person enrolled alone."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from biochord.benchmarks.base import FAR, Figure, Result, eer
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.pairing import chimeric
from biochord.evaluation.folds import Fold, decide
from biochord.evaluation.protocol import enrol_and_compare
from biochord.evaluation.report import Report
from biochord.modalities.voice.troubles import TROUBLES
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.cohort.splits import Split, returning_people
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
    "heartprint": Case({"ecg": "heartprint"}, 0.25),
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


def run(data: Path) -> Result:
    """Every case's error rates. An unusable attempt counts as a rejection."""
    figures, tables = [], []
    for name, case in CASES.items():
        trials = enrolled_alone(data, case)
        genuine, accepted = trials["claimed"] == trials["actual"], trials["accepted"]
        figures += [
            Figure(f"{name} FAR", accepted[~genuine].mean(), most=case.most_far),
            Figure(f"{name} FRR", 1 - accepted[genuine].mean(), most=case.most_frr),
            Figure(f"{name} EER", eer(trials), most=case.most_eer),
        ]
        tables.append(trials.assign(case=name))
    return Result(figures, pd.concat(tables, ignore_index=True))


def enrolled_alone(data: Path, case: Case, most: int = _MOST_PEOPLE) -> pd.DataFrame:
    """Decisions on every later sample against every first session, with nobody else enrolled."""
    sets = case.sets
    cohorts = [Cohort.from_manifest(data / name / "manifest.csv") for name in sets.values()]
    cohorts = [cohort.subset(returning_people(cohort)[-most:]) for cohort in cohorts]
    people = chimeric(cohorts) if cohorts[1:] else cohorts[0]
    if case.trouble:
        people = Cohort(replace(e, load=partial(_troubled, e, case.trouble)) for e in people)
    auth = starter(list(sets), far=FAR, encoder=case.encoder)
    samples = extract_with(auth.front_end_, people, Runner())
    trials = enrol_and_compare(auth.model_, samples, Split([], people.people), alone=True)
    decided = decide(auth.calibration_, [Fold(None, trials)], list(sets))
    return Report(decided, list(sets), settings={}).scores


def _troubled(entry: Entry, name: str) -> Sample:
    """One seed for all, so that everyone shares the trouble, such as the very same room."""
    (trouble,) = (trouble for trouble in TROUBLES if trouble.name == name)
    return {"voice": trouble.apply(entry.load()["voice"], np.random.default_rng(0))}
