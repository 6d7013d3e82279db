"""Signatures against skilled forgeries and against other writers, on task 2 of SVC2004."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from biochord import metrics
from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, MOST_TURNED_AWAY, Figure, Result, by_kind, rates_got
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.entries import ATTACK
from biochord.errors import InputError
from biochord.evaluation import Report, evaluate
from biochord.io import read
from biochord.matching.base import Samples
from biochord.modalities.signature import Signature, TimeWarping
from biochord.signals import Signal

_FORGED = "forged"
_SESSIONS = {"1": range(1, 6), "2": range(11, 21), _FORGED: range(21, 41)}
# The publisher's U1S1.TXT, or 01/01.csv.
_FILE = re.compile(r"(?i)(?:.*/)?u?(\d+)[s/](\d+)\.(?:txt|csv)")
# The highest EERs: against skilled forgers with a pen and on a phone, and against other writers.
_MOST_SKILLED, _MOST_SKILLED_ON_PHONE, _MOST_RANDOM = 0.07, 0.09, 0.005
_MOST_FORGERIES, _MOST_FRR = 0.2, 0.1


class _WithoutForgeries(TimeWarping):
    """Derives its margin as if the background held no forgeries."""

    def fit_margin(self, writers: Sequence[tuple[Samples, Samples]]) -> None:
        super().fit_margin([(own, []) for own, _ in writers])


def run(data: Path) -> Result:
    """Signatures 1 to 5 enrol, and 11 to 20 and the 20 forgeries are probes.

    Each third of the writers is tested with the others, and their forgeries, as background. The
    same is then done as a phone would record it, with no pressure and a third of the points, and
    with a margin from simulated forgeries alone.
    """
    people = writers(data / "svc2004")
    phone, report = Cohort(map(_on_a_phone, (*people, *people.attacks))), _report(people)
    unforged = _report(people, Signature(matcher=_WithoutForgeries()))
    found = [
        *_figures(report, "", _MOST_SKILLED, _peer(people)),
        *_figures(_report(phone), "x, y at 33 Hz: ", _MOST_SKILLED_ON_PHONE, _peer(phone)),
        *_figures(unforged, "simulated margin: ")[2:],
    ]
    return Result(found, report.scores)


def writers(folder: Path) -> Cohort:
    """The protocol's signatures, with the forgeries as attacks."""
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*"))
    files = {(int(m[1]), int(m[2])): m[0] for name in names if (m := _FILE.fullmatch(name))}
    if not files:
        raise InputError(f"{folder} holds no signatures of SVC2004, such as U1S1.TXT.")
    entries = []
    for (writer, number), name in sorted(files.items()):
        load = cache(partial(read, folder / name, "signature"))
        for session in (session for session, numbers in _SESSIONS.items() if number in numbers):
            extra = {ATTACK: "skilled"} if session == _FORGED else {}
            entries.append(Entry(f"{writer:02}", session, name, load, extra=extra))
    return Cohort(entries)


def _report(people: Cohort, modality: Signature | None = None) -> Report:
    return evaluate(Authenticator([modality or Signature()], far=FAR), people)


def _figures(
    report: Report, at: str, most: float | None = None, peer: tuple[str, float] | None = None
) -> list[Figure]:
    """The matcher's EERs at one threshold for all writers, and the rates at the system's own."""
    scores, fused = report.scores, report.table.loc["fused"]
    genuine, others = by_kind(scores[scores[ATTACK] == ""], "fused")
    skilled = metrics.eer(genuine, scores["fused"][scores[ATTACK] != ""])
    return [
        Figure(f"{at}EER, skilled", skilled, most=most, peer=peer),
        Figure(f"{at}EER, other writers", metrics.eer(genuine, others), most=_MOST_RANDOM),
        *rates_got(fused, _MOST_FRR, at),
        Figure(f"{at}turned away by checks", report.decided.turned_away(), most=MOST_TURNED_AWAY),
        Figure.rate(f"{at}forgeries accepted", fused, "iapar", most=_MOST_FORGERIES),
    ]


def _peer(people: Cohort) -> tuple[str, float]:
    """Plain DTW's EER against the skilled forgeries."""
    from biochord.benchmarks.peers import plain_dtw

    traces: dict[tuple[str, str], list[Signal]] = {}
    for entry in (*people, *people.attacks):
        traces.setdefault((entry.person, entry.session), []).append(entry.load()["signature"])
    genuine, skilled = (
        [score for p in people.people for score in plain_dtw(traces[p, "1"], traces[p, session])]
        for session in ("2", _FORGED)
    )
    return "plain DTW", metrics.eer(genuine, skilled)


def _on_a_phone(entry: Entry) -> Entry:
    places = entry.load()["signature"].pick(["x", "y"])
    trace = places.replace(data=places.data[:, ::3], rate=places.rate / 3)
    return replace(entry, load={"signature": trace}.copy)
