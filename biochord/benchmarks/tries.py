"""What an owner meets on a starter: several samples as one probe, and a whole try in pieces."""

from pathlib import Path

import numpy as np
import pandas as pd

from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, MOST_FAR, Figure, Result
from biochord.combining import combine
from biochord.datasets.cohort import Cohort
from biochord.evaluation import evaluate
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.cohort.splits import Probe, Split, Tested, returning_people
from biochord.pipeline.front_end import pool
from biochord.pipeline.runner import Runner
from biochord.starters import starter

# Each set's starter, its highest FAR, and the highest FRR of three samples and of a whole try.
_CASES = {
    "aalto-more": ("keystroke", 0.015, 0.15, 0.07),
    "heartprint": ("ecg", MOST_FAR, None, None),
    "librispeech": ("voice", MOST_FAR, None, None),
}
# The last of a set's people. The other typists were looked at in choosing the method.
_MOST_PEOPLE = 150
_POOLED = 3
_EEG_BACKGROUND = 20


def run(data: Path, names: tuple[str, ...] = tuple(_CASES)) -> Result:
    """Each person is enrolled alone on their first session, and everyone tries with later samples.

    Someone with too few samples gives those that they have, and their last one ends the try.
    """
    figures, tables = [], []
    for name in names:
        sensor, most_far, *most_frr = _CASES[name]
        people = Cohort.from_manifest(data / name / "manifest.csv")
        people = people.subset(returning_people(people)[-_MOST_PEOPLE:])
        tried = _tries(starter(sensor, far=FAR), people)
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
    tested = Tested.of(auth.front_end_, samples, Split([], people.people))
    claims = [(person, auth.model_.reference(own)[0]) for person, own in tested.enrolments.items()]
    later = {p: [one for one in tested.probes if one.person == p] for p in tested.enrolments}
    accepted, last = [], auth.most_pieces
    for piece in range(1, last + 1):
        probes = [
            Probe(p, p, pool([one.windows for one in own[:piece]]), own[0].sample)
            for p, own in later.items()
        ]
        found = auth.model_.compare(claims, [probe.windows for probe in probes])
        trials = tested._replace(probes=probes).trials(found)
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
