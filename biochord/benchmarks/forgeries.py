"""Forgeries made from recordings that the system never saw, tried against their victims."""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from biochord.authenticator import Authenticator
from biochord.benchmarks.base import Figure, Result
from biochord.benchmarks.manifests import FAR, MANIFESTS, MOST_TURNED_AWAY
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.entries import ATTACK, FORGER
from biochord.errors import UnusableError
from biochord.evaluation.attacks import kinds_of
from biochord.evaluation.folds import decide, trial_table
from biochord.evaluation.protocol import Study
from biochord.matching.rows import evenly
from biochord.modalities.forgers import Forger
from biochord.pipeline.cohort.extraction import load
from biochord.pipeline.forgery_detector import ForgeryDetector, examples_of
from biochord.pipeline.front_end import usable
from biochord.pipeline.runner import Runner

MOST_ACCEPTED = 0.1
CASES = (
    ("eegmat", "eeg"),
    ("eegmmidb", "eeg"),
    ("muse", "eeg"),
    ("eegmat", "ecg"),
    ("ecg-id", "ecg"),
    ("heartprint", "ecg"),
    ("librispeech", "voice"),
)
"""Each one's manifest benchmark and modality."""

_STOLEN_SAMPLES = 3
_TURNED_AWAY = "owners turned away"
# These miss their bound, as docs/forgeries.md says, and may at least get no worse.
_MISSES = {
    ("eegmat", _TURNED_AWAY): 0.05,
    ("eegmat", "amplitude-adjusted surrogate"): 0.25,
    ("eegmat", "disguised surrogate"): 0.25,
    ("eegmat", "synthesised beats"): 0.17,
    ("eegmmidb", "amplitude-adjusted surrogate"): 0.17,
}


def run(data: Path) -> Result:
    """Every case of `measure`."""
    found = {f"{name} {sensor}": measure(data, name, sensor) for name, sensor in CASES}
    return Result(
        [replace(f, label=f"{k:<18}{f.label:<38}") for k in found for f in found[k].figures],
        pd.concat([one.scores.assign(case=case) for case, one in found.items()]),
    )


def measure(data: Path, name: str, sensor: str, unknown: Sequence[Forger] = ()) -> Result:
    """What gets in of each declared and `unknown` kind, and of each when it is left out of `fit`.

    The folds are those of `evaluate`, so the detector never saw a victim.
    """
    auth = Authenticator([sensor], far=FAR, window=MANIFESTS[name].window)
    front_end, calibration = auth.plan()
    known = front_end.modalities[sensor].forgers()
    people = MANIFESTS[name].people(data)
    people = people.with_attacks(forged(people, sensor, [*known, *unknown]))
    study = Study(front_end, auth, people, None, Runner())
    decided = decide(calibration, study.folds([sensor]), [sensor])
    most = _MISSES.get((name, _TURNED_AWAY), MOST_TURNED_AWAY)
    figures = [Figure(_TURNED_AWAY, decided.turned_away(), allowed=(0, most))]
    figures.append(Figure("owners accepted", decided.accepted[decided.trials.genuine].mean()))
    attacks = decided.attacks or decided
    kinds = kinds_of(attacks.trials)
    for forger in (*known, *unknown):
        rows = kinds == forger.name
        most = _MISSES.get((name, forger.name), MOST_ACCEPTED) if forger in known else 1
        figures += [
            Figure(f"{forger.name} accepted", attacks.accepted[rows].mean(), allowed=(0, most)),
            Figure("  with no check", attacks.unchecked()[rows].mean()),
        ]
        if forger in known:
            passed = np.mean(list(_passing_unlearned(study, sensor, forger)))
            figures.append(Figure("  undetected if not learned", float(passed)))
    scores = trial_table(attacks.trials, attacks.fold, ["score"])
    return Result(figures, scores.assign(accepted=attacks.accepted.astype(int)))


def forged(people: Cohort, sensor: str, forgers: Sequence[Forger]) -> Cohort:
    """Each forger's copy of a few samples from everyone's later sessions."""
    made = []
    for person in people.people:
        own = people.subset([person]).entries
        for entry in evenly([e for e in own if e.session != own[0].session], _STOLEN_SAMPLES):
            stolen = load(entry)[0].get(sensor)
            for forger in forgers if stolen else ():
                name = f"{entry.name} as {forger.name}"
                with contextlib.suppress(UnusableError):
                    copy = forger.apply(stolen, np.random.default_rng(zlib.crc32(name.encode())))
                    sample = {sensor: copy}.copy
                    made.append(Entry(person, "", name, sample, extra={ATTACK: forger.name}))
    return Cohort(made)


def _passing_unlearned(study: Study, sensor: str, forger: Forger) -> Iterator[bool]:
    """For each usable forgery of this kind, whether a detector of the other kinds passes it."""
    for split in study.splits:
        examples = examples_of([s for s in study.extracted if s.person in split.train], sensor)
        others = [one for one in examples if one.forger != forger.name]
        detector = ForgeryDetector().fit(others)
        for probe in study.attacks:
            tried = probe.person == FORGER + forger.name and probe.sample.person in split.test
            if tried and (windows := usable(probe.windows, sensor)):
                yield detector.score(windows) <= detector.threshold_
