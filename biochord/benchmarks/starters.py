"""The starters on sensors that they never saw, with each person enrolled alone."""

from pathlib import Path

import pandas as pd

from biochord.benchmarks.base import FAR, Figure, Result
from biochord.datasets.cohort import Cohort
from biochord.datasets.pairing import chimeric
from biochord.evaluation.folds import Fold, decide
from biochord.evaluation.protocol import enrol_and_compare
from biochord.evaluation.report import Report
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.cohort.splits import Split, returning_people
from biochord.pipeline.runner import Runner
from biochord.starters import starter

MOST_FAR = 0.03
CASES = {
    "heartprint": ({"ecg": "heartprint"}, 0.25),
    "eegmat": ({"ecg": "eegmat"}, 0.25),
    "bidmc": ({"ecg": "bidmc"}, 0.25),
    "librispeech": ({"voice": "librispeech"}, 0.25),
    "aalto-more": ({"keystroke": "aalto-more"}, 0.5),
    "typing and voice": ({"keystroke": "aalto-more", "voice": "librispeech"}, 0.15),
}
"""Each case's data set by modality, and the highest FRR allowed."""

# The last of a set's people. The first hundred typists were looked at in choosing the method.
_MOST_PEOPLE = 150


def run(data: Path) -> Result:
    """Every case's FAR and FRR. An unusable attempt counts as a rejection."""
    figures, tables = [], []
    for name, (sets, most_frr) in CASES.items():
        trials = enrolled_alone(data, sets)
        genuine, accepted = trials["claimed"] == trials["actual"], trials["accepted"]
        figures += [
            Figure(f"{name} FAR", accepted[~genuine].mean(), most=MOST_FAR),
            Figure(f"{name} FRR", 1 - accepted[genuine].mean(), most=most_frr),
        ]
        tables.append(trials.assign(case=name))
    return Result(figures, pd.concat(tables, ignore_index=True))


def enrolled_alone(data: Path, sets: dict[str, str], most: int = _MOST_PEOPLE) -> pd.DataFrame:
    """Decisions on every later sample against every first session, with nobody else enrolled."""
    cohorts = [Cohort.from_manifest(data / name / "manifest.csv") for name in sets.values()]
    cohorts = [cohort.subset(returning_people(cohort)[-most:]) for cohort in cohorts]
    people, auth = chimeric(cohorts) if cohorts[1:] else cohorts[0], starter(list(sets), far=FAR)
    samples = extract_with(auth.front_end_, people, Runner())
    trials = enrol_and_compare(auth.model_, samples, Split([], people.people), alone=True)
    decided = decide(auth.calibration_, [Fold(None, trials)], list(sets))
    return Report(decided, list(sets), settings={}).scores
