"""Forgeries made from recordings that the system never saw, tried against their victims."""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, MOST_TURNED_AWAY, Figure, Result
from biochord.benchmarks.manifests import MANIFESTS
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.entries import ATTACK, FORGER
from biochord.errors import UnusableError
from biochord.evaluation.attacks import kinds_of
from biochord.evaluation.folds import trial_table
from biochord.evaluation.protocol import Study
from biochord.matching.rows import evenly
from biochord.modalities.forgers import Forger
from biochord.pipeline.cohort.extraction import load
from biochord.pipeline.forgery_detector import ForgeryDetector, examples_of
from biochord.pipeline.front_end import usable
from biochord.pipeline.runner import Runner

MOST_ACCEPTED = 0.1
"""The share of each learned kind of forgery that may get in."""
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

_STOLEN_SAMPLES = 3  # Of each victim.


def run(data: Path) -> Result:
    """Every case of `measure`."""
    found = [measure(data, name, sensor) for name, sensor in CASES]
    figures = [figure for result in found for figure in result.figures]
    return Result(figures, pd.concat([result.scores for result in found]))


def measure(
    data: Path, name: str, sensor: str, unknown: Sequence[Forger] = (), cache: Path | None = None
) -> Result:
    """What gets in of each declared and `unknown` kind, and of each when it is left out of `fit`.

    The folds are those of `evaluate`, so the detector never saw a victim.
    """
    auth = Authenticator([sensor], far=FAR, window=MANIFESTS[name].window)
    front_end, _ = auth.plan()
    known = front_end.modalities[sensor].forgers()
    people = MANIFESTS[name].people(data)
    people = people.with_attacks(forged(people, sensor, [*known, *unknown]))
    study = Study(front_end, auth, people, None, Runner.of(None, cache, False))
    decided = study.report().decided
    case, attacks, figures = f"{name} {sensor}", decided.attacks or decided, []

    def add(label: str, events: ArrayLike, most: float | None = None) -> None:
        figures.append(Figure(f"{case}: {label}", float(np.mean(np.asarray(events))), most=most))

    add("owners turned away", decided.turned_away(), MOST_TURNED_AWAY)
    add("owners accepted", decided.accepted[decided.trials.genuine])
    for forger in (*known, *unknown):
        rows, learned = kinds_of(attacks.trials) == forger.name, forger in known
        add(f"{forger.name} accepted", attacks.accepted[rows], MOST_ACCEPTED if learned else None)
        add("  with no check", attacks.unchecked()[rows])
        if learned:
            add("  undetected if not learned", list(_passing_unlearned(study, sensor, forger)))
    scores = trial_table(attacks.trials, attacks.fold, ["score"])
    return Result(figures, scores.assign(accepted=attacks.accepted.astype(int), case=case))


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
