"""CMU's typed password, in its paper's protocol and from as few entries as users give."""

from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import pandas as pd

from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, Figure, Result, eer, rates_got, with_decisions
from biochord.datasets.cohort import Cohort
from biochord.datasets.public import cmu_keystroke
from biochord.evaluation import evaluate
from biochord.fusion.threshold import safe_threshold
from biochord.matching.base import Matcher, Values
from biochord.matching.distances import Distance
from biochord.modalities.hooks import make_matcher
from biochord.modalities.keystroke import Keystroke

_ENROLMENT = 200
_IMPOSTOR_TRIES = 5
_FOLDS = 3


def run(data: Path) -> Result:
    """The protocol of Killourhy and Maxion (2009), in which no matcher sees a background.

    A person's first 200 repetitions enrol. The probes are the rest, and the first five of
    everyone else. The paper's figure is the mean of the people's own EERs. No user types a
    password 200 times, so what one gets from 8 entries stands beside it: for a password that is
    practised (entries 11 to 18 of the fifth day), and for a new one (the very first 8).
    """
    cohort = cmu_keystroke(data / "cmu-keystroke")
    modality = Keystroke(text="fixed")
    typed: dict[str, list[Values]] = {person: [] for person in cohort.people}
    for entry in cohort:
        typed[entry.person].append(modality.extract(modality.take(entry.load())).values)
    scores = _decided(_cmu_trials(make_matcher(modality), typed))
    reference = _cmu_trials(Distance("manhattan", scaled=True), typed)
    peer, manhattan = "scaled Manhattan", _mean_eer(reference)
    figures = [
        Figure("mean EER per person", _mean_eer(scores), most=0.04, peer=(peer, manhattan)),
        Figure.eer("pooled EER", scores, "keystroke", peer=(peer, eer(reference, "keystroke"))),
        Figure("scaled Manhattan, published as 9.6%", manhattan, least=0.0955, most=0.0965),
    ]
    for label, first_day, skipped in (("practised", 5, 10), ("new", 1, 0)):
        figures += _from_eight(cohort, f"8 entries, {label}", first_day, skipped)
    return Result(figures, scores)


def _from_eight(cohort: Cohort, label: str, first_day: int, skipped: int) -> list[Figure]:
    """`evaluate` with 8 entries of one day to enrol, and the same 8 of the next two as probes."""
    days = [str(day) for day in range(first_day, first_day + 3)]
    entries = [
        entry
        for (_, day), typed in groupby(cohort, lambda entry: (entry.person, entry.session))
        for entry in islice(typed, skipped, skipped + 8)
        if day in days
    ]
    report = evaluate(Authenticator(["keystroke"], far=FAR), Cohort(entries))
    pooled = Figure.eer(f"{label}: pooled EER", report.scores, "keystroke")
    return [pooled, *rates_got(report.table.loc["fused"], at=f"{label}: ")]


def _cmu_trials(matcher: Matcher, typed: Mapping[str, Sequence[Values]]) -> pd.DataFrame:
    tables = []
    for number, (claimed, own) in enumerate(typed.items()):
        tries = [(claimed, i) for i in range(_ENROLMENT, len(own))]
        tries += [(other, i) for other in typed if other != claimed for i in range(_IMPOSTOR_TRIES)]
        template = matcher.enroll(own[:_ENROLMENT])
        scores = matcher.compare([template], [typed[actual][i] for actual, i in tries])
        columns = {
            "fold": number % _FOLDS,
            "claimed": claimed,
            "actual": [actual for actual, _ in tries],
            "probe": [f"{actual} repetition {i + 1}" for actual, i in tries],
            "keystroke": scores[:, 0].astype(float),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _decided(scores: pd.DataFrame) -> pd.DataFrame:
    """Add decisions. The paper sets no threshold, so each fold's comes from the other people."""
    thresholds = {}
    for fold in range(_FOLDS):
        others = scores["claimed"][scores["fold"] != fold].unique()
        among = scores["claimed"].isin(others) & scores["actual"].isin(others)
        impostor = scores["keystroke"][among & (scores["claimed"] != scores["actual"])]
        pairs = len(others) * (len(others) - 1)
        thresholds[fold] = safe_threshold(impostor.to_numpy(), FAR, len(others), pairs)
    net = scores["keystroke"] - scores["fold"].map(thresholds)
    return with_decisions(scores, "keystroke", net)


def _mean_eer(scores: pd.DataFrame) -> float:
    return float(np.mean([eer(own, "keystroke") for _, own in scores.groupby("claimed")]))
