"""Keystroke benchmarks: CMU's password in its paper's protocol, and Aalto's free text."""

from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.authenticator import Authenticator
from biochord.benchmarks.base import Figure, Result
from biochord.benchmarks.manifests import FAR
from biochord.datasets.cohort import Cohort
from biochord.datasets.typing_sets import aalto_typing, cmu_keystroke
from biochord.evaluation import evaluate, raw_scores
from biochord.fusion.threshold import safe_threshold
from biochord.matching.base import Matcher, Values
from biochord.matching.distances import Distance
from biochord.modalities.hooks import make_matcher
from biochord.modalities.keystroke import Keystroke

_ENROLMENT = 200
_IMPOSTOR_TRIES = 5
_PUBLISHED_MANHATTAN = (0.0955, 0.0965)
_FOLDS = 3


def run_cmu(data: Path) -> Result:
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
    scores = _cmu_trials(make_matcher(modality), typed)
    reference = _cmu_trials(Distance("manhattan", scaled=True), typed)
    peer, manhattan = "scaled Manhattan", _mean_eer(reference)
    figures = [
        Figure("mean EER per person", _mean_eer(scores), None, (0.0, 0.04), (peer, manhattan)),
        Figure("pooled EER", _eer(scores), _interval(scores), peer=(peer, _eer(reference))),
        Figure("scaled Manhattan, published as 9.6%", manhattan, allowed=_PUBLISHED_MANHATTAN),
    ]
    for label, first_day, skipped in (("practised", 5, 10), ("new", 1, 0)):
        figures += _from_eight(cohort, f"8 entries, {label}", first_day, skipped)
    return Result(figures, _decided(scores))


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
    scores, fused = report.scores, report.table.loc["fused"]
    return [
        Figure(f"{label}: pooled EER", _eer(scores), _interval(scores)),
        Figure(f"{label}: FAR, 1% asked", fused["far"], allowed=(0.0, 2 * FAR)),
        Figure(f"{label}: FRR", fused["frr"], (fused["frr_low"], fused["frr_high"])),
    ]


def run_aalto(data: Path) -> Result:
    """`evaluate` on free text: ten sentences enrol, and each of the last five is a probe."""
    people = aalto_typing(data / "aalto-typing")
    report = evaluate(Authenticator(["keystroke"], far=FAR), people)
    simple = {"keystroke": Keystroke(text="free", matcher=Distance("manhattan", scaled=True))}
    peer = ("scaled Manhattan on summary times", _eer(raw_scores(simple, people)))
    scores, fused = report.scores, report.table.loc["fused"]
    figures = [
        Figure("keystroke EER", _eer(scores), _interval(scores), (0.0, 0.03), peer),
        Figure("FAR at a FAR of 1% asked", fused["far"], allowed=(0.0, 2 * FAR)),
        Figure("FRR at a FAR of 1% asked", fused["frr"]),
        Figure("failure to acquire", fused["fta"]),
        Figure("failure to enrol", fused["fte"]),
    ]
    return Result(figures, scores)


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
    accepted = (scores["keystroke"] >= scores["fold"].map(thresholds)).astype(int)
    return scores.assign(fused=scores["keystroke"], accepted=accepted, keystroke_accepted=accepted)


def _eer(scores: pd.DataFrame) -> float:
    genuine = scores["claimed"] == scores["actual"]
    return metrics.eer(scores["keystroke"][genuine], scores["keystroke"][~genuine])


def _mean_eer(scores: pd.DataFrame) -> float:
    return float(np.mean([_eer(own) for _, own in scores.groupby("claimed")]))


def _interval(scores: pd.DataFrame) -> tuple[float, float]:
    return metrics.eer_interval(scores["keystroke"], scores["claimed"], scores["actual"])
