"""Continuous authentication on real streams: an impostor takes over part-way."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, MOST_FAR, Figure, Result
from biochord.benchmarks.manifests import MANIFESTS
from biochord.datasets.cohort import Cohort
from biochord.pipeline.cohort.splits import deal_folds
from biochord.service import Monitor, Trust, play
from biochord.signals import Sample

TAKEOVER = 20.0
"""The second at which the impostor's signal takes the place of the user's."""

_WINDOW = 10
_TAKERS = 3  # How many other people take over each stream, one at a time.
_MOST_SECONDS, _MOST_FALSE_LOCKS = 15, 0.1


def run(data: Path) -> Result:
    """Follow `eegmat`'s second sessions with EEG and ECG, and default settings."""
    steps = trace(MANIFESTS["eegmat"].people(data), ["eeg", "ecg"])
    marked = steps.assign(
        trusted=steps["state"] == Trust.TRUSTED,
        locked_at=np.where(steps["state"] == Trust.LOCKED, steps["second"], np.nan),
    )
    by_stream = marked.groupby(["fold", "kind", "claimed", "actual"])
    streams = by_stream[["trusted", "locked_at"]].max().reset_index()
    genuine, taken, strangers = (
        streams[streams["kind"] == kind] for kind in ("genuine", "takeover", "impostor")
    )
    # A stream that was locked before the takeover does not count as caught.
    delays = (taken["locked_at"] - TAKEOVER).where(lambda delay: delay > 0, math.inf)
    in_time = delays <= _MOST_SECONDS
    own = steps[(steps["kind"] == "genuine") & (steps["second"] >= _WINDOW)]

    def share(label: str, hits: pd.Series, **bound: Any) -> Figure:
        rows = streams.loc[hits.index]
        interval = metrics.rate_interval(hits.to_numpy(), rows["claimed"], rows["actual"])
        return Figure(label, float(hits.mean()), interval, **bound)

    figures = [
        share(f"locked in {_MOST_SECONDS} s (median {delays.median():g} s)", in_time, least=0.5),
        share("takeovers locked in the end", delays < math.inf),
        share("genuine streams locked", genuine["locked_at"].notna(), most=_MOST_FALSE_LOCKS),
        Figure("genuine time trusted", float((own["state"] == Trust.TRUSTED).mean())),
        share("impostor streams ever trusted", strangers["trusted"], most=MOST_FAR),
    ]
    return Result(figures, streams)


def trace(people: Cohort, modalities: list[str]) -> pd.DataFrame:
    """The state and the evidence at every second of every stream, until it is locked.

    People are dealt into three folds, each tested with the others as background. The first
    session enrols, and the second is streamed: by the person ("genuine"), by each other person
    of the fold ("impostor"), and by the person until one of the next few people takes over.
    """
    rows = []
    for fold, (background, users, _) in enumerate(deal_folds(people)):
        auth = Authenticator(modalities, far=FAR, window=_WINDOW).fit(people.subset(background))
        later = {}
        for user in users:
            first, later[user], *_ = people.samples(user)
            auth.enroll(user, first)
        for kind, claimed, actual, parts in _streams(later):
            monitor = Monitor(auth, claimed)
            for second, chunk in enumerate(play(*parts, seconds=1), 1):
                state = monitor.feed(chunk)
                rows.append((fold, kind, claimed, actual, second, str(state), monitor.evidence))
                if state == Trust.LOCKED:
                    break
    columns = ["fold", "kind", "claimed", "actual", "second", "state", "evidence"]
    return pd.DataFrame(rows, columns=columns)


def _streams(later: dict[str, Sample]) -> Iterator[tuple[str, str, str, list[Sample]]]:
    users = list(later)
    for place, user in enumerate(users):
        yield "genuine", user, user, [later[user]]
        for number, other in enumerate(users[place + 1 :] + users[:place]):
            yield "impostor", user, other, [later[other]]
            if number < _TAKERS:
                before = {source: one.crop(stop=TAKEOVER) for source, one in later[user].items()}
                after = {source: one.crop(TAKEOVER) for source, one in later[other].items()}
                yield "takeover", user, other, [before, after]
