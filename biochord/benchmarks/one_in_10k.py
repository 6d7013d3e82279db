"""A FAR of 1 in 10,000, from typing and a hand-held ECG of 500 chimeric people."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from biochord.authenticator import Authenticator
from biochord.benchmarks.base import Figure, Result
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.entries import fingerprint_of
from biochord.datasets.simulation import chimeric
from biochord.evaluation import evaluate
from biochord.signals import Keystrokes, Sample

FAR = 0.0001
_PEOPLE = 500
_MOST_FRR = 0.05
# Seconds between two sentences, so that no pair of keys spans them.
_PAUSE = 10.0


def run(data: Path) -> Result:
    """Fit on every third person, and test the other 333 against each other."""
    everyone = people(data)
    background = everyone.people[::3]
    report = evaluate(
        Authenticator(["keystroke", "ecg"], far=FAR),
        everyone.subset(set(everyone.people).difference(background)),
        background=everyone.subset(background),
    )
    trials, fused = report.decided.trials, report.table.loc["fused"]
    unchecked = report.decided.unchecked()
    accepted = report.decided.accepted[~trials.genuine].sum()
    figures = [
        Figure.count("chimeric people, from one sitting", fused["genuine"]),
        Figure.count("impostor trials", fused["impostor"]),
        Figure.count("false accepts", accepted, FAR * fused["impostor"]),
        Figure.rate("FRR at a FAR of 0.01% asked", fused, "frr", most=_MOST_FRR),
        Figure("FRR without the checks", 1 - unchecked[trials.genuine].mean()),
        Figure.count("false accepts without the checks", unchecked[~trials.genuine].sum()),
        Figure("failure to acquire", fused["fta"]),
        Figure("failure to enrol", fused["fte"]),
        *(
            Figure(f"{name}: least FRR at that FAR", rate)
            for name, rate in report.table["frr_at_far"].items()
        ),
    ]
    return Result(figures, report.scores)


def people(data: Path) -> Cohort:
    """Ten sentences and 12 s of ECG to enrol; five more sentences and the next 12 s as a probe."""
    typists = Cohort.from_manifest(data / "aalto-more" / "manifest.csv")
    hearts = Cohort.from_manifest(data / "cinc2017" / "manifest.csv")
    entries = []
    for _, typed in groupby(typists, lambda entry: entry.person):
        own = list(typed)
        later = [entry for entry in own if entry.session != own[0].session]
        probe = replace(
            later[0], load=partial(_in_one_go, later), fingerprint=partial(fingerprint_of, later)
        )
        entries += [*own[: -len(later)], probe]
    return chimeric([Cohort(entries), hearts.subset(hearts.people[:_PEOPLE])])


def _in_one_go(sentences: Sequence[Entry]) -> Sample:
    typed: list[Keystrokes] = [entry.load()["keystroke"] for entry in sentences]
    starts = np.cumsum([0, *(one.duration + _PAUSE for one in typed[:-1])])
    shifts = np.repeat(starts - [one.press[0] for one in typed], [len(one) for one in typed])
    press, release = np.hstack([[one.press, one.release] for one in typed]) + shifts
    return {"keystroke": Keystrokes(press, release, [k for one in typed for k in one.keys or ()])}
