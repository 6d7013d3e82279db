"""What a named benchmark gives back: figures, their bounds, and the known misses."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import pandas as pd

from biochord import metrics
from biochord.arrays import Array

FAR = 0.01
"""The FAR that a benchmark asks for, unless it says otherwise."""
MOST_FAR = 2 * FAR
MOST_TURNED_AWAY = 0.03
"""The share of genuine trials that the checks for trouble and forgery may cost together."""

KNOWN_MISSES = {
    ("ravdess", "FRR at a FAR of 1% asked"): 0.198,
    ("ravdess", "owners turned away by checks"): 0.068,
    ("starters", "librispeech FRR"): 0.345,
    ("starters", "wearables FRR"): 0.719,
    ("tries", "aalto-more, a whole try: FRR"): 0.074,
    ("muse", "owners turned away by checks"): 0.031,
    ("innopolis", "owners turned away by checks"): 0.043,
    ("forgeries", "eegmat eeg: owners turned away"): 0.037,
    ("forgeries", "eegmat eeg: amplitude-adjusted surrogate accepted"): 0.224,
    ("forgeries", "eegmat eeg: disguised surrogate accepted"): 0.198,
    ("forgeries", "eegmmidb eeg: amplitude-adjusted surrogate accepted"): 0.146,
    ("forgeries", "eegmat ecg: owners turned away"): 0.037,
    ("forgeries", "eegmat ecg: synthesised beats accepted"): 0.146,
}
"""Figures that miss their bound today, by benchmark and label, with the value measured.

Each prints as a miss, and fails if it gets worse. Delete its row once it meets the bound.
"""


@dataclass(frozen=True)
class Figure:
    """One measured number, beside the peer method's from the same run.

    Attributes:
        label: What was measured, such as "ecg EER".
        value: A fraction, not a percentage.
        interval: Its 95% interval over people, if there is one.
        least: The lowest value that we want, if any, and `most` the highest.
        peer: The peer method's name and its figure on the same trials.
        unit: "%" shows a fraction as a percentage. With any other, `value` is shown as it is.
        known_miss: Its entry in `KNOWN_MISSES`.
    """

    label: str
    value: float
    interval: tuple[float, float] | None = None
    _: KW_ONLY
    least: float | None = None
    most: float | None = None
    peer: tuple[str, float] | None = None
    unit: str = "%"
    known_miss: float | None = None

    @classmethod
    def count(cls, label: str, value: float, most: float | None = None) -> "Figure":
        """A number of people, trials or errors."""
        return cls(label, int(value), most=most, unit="")

    @classmethod
    def rate(cls, label: str, row: Mapping[str, float], name: str, **options: Any) -> "Figure":
        """A rate with its interval, from a row of `Report.table`."""
        return cls(label, row[name], (row[f"{name}_low"], row[f"{name}_high"]), **options)

    @classmethod
    def eer(cls, label: str, scores: pd.DataFrame, column: str, **options: Any) -> "Figure":
        """The EER of a column of `scores.csv`, with its interval."""
        interval = metrics.eer_interval(scores[column], scores["claimed"], scores["actual"])
        return cls(label, eer(scores, column), interval, **options)

    @property
    def holds(self) -> bool:
        """Whether the value meets its bounds."""
        return self._excess(self.value) == 0

    @property
    def fails(self) -> bool:
        """Whether it misses its bounds, and by more than is known."""
        known = 0 if self.known_miss is None else self._excess(self.known_miss)
        return not self._excess(self.value) <= known

    def _excess(self, value: float) -> float:
        """How far a value lies outside the bounds. NaN stays NaN, and so meets no bound."""
        below = 0 if self.least is None else max(self.least - value, 0)
        return below + (0 if self.most is None else max(value - self.most, 0))

    def __str__(self) -> str:
        scale = 100 if self.unit == "%" else 1
        digits = 0 if isinstance(self.value, int) else 2
        bounds = {"at least": self.least, "at most": self.most, "known miss": self.known_miss}
        bound = ", ".join(
            f"{word} {scale * at:.3g}" for word, at in bounds.items() if at is not None
        )
        verdict = "ok" if self.holds else "FAILED" if self.fails else "MISSED"
        interval = "-".join(f"{100 * end:.1f}" for end in self.interval or ())
        cells = [
            f"{scale * self.value:6.{digits}f}{self.unit:1}",
            interval and f"({interval})",
            bound and f"{verdict}: {bound}",
            f"peer {100 * self.peer[1]:.2f}%, {self.peer[0]}" if self.peer else "",
        ]
        return "{}  {:<12} {:<18} {}".format(*cells).rstrip()


@dataclass(frozen=True)
class Result:
    """A benchmark's figures, and the trials of the default system for `scores.csv`."""

    figures: list[Figure]
    scores: pd.DataFrame

    def __str__(self) -> str:
        width = max(len(figure.label) for figure in self.figures)
        return "\n".join(f"  {figure.label:<{width}} {figure}" for figure in self.figures)


def with_known_misses(name: str, result: Result) -> Result:
    """A benchmark's result, with its entries of `KNOWN_MISSES` in the figures."""
    known = [replace(f, known_miss=KNOWN_MISSES.get((name, f.label))) for f in result.figures]
    return Result(known, result.scores)


def by_kind(scores: pd.DataFrame, column: str) -> tuple[Array, Array]:
    """The genuine and the impostor trials' values in a column of `scores.csv`."""
    genuine = scores["claimed"] == scores["actual"]
    return scores[column][genuine].to_numpy(), scores[column][~genuine].to_numpy()


def eer(scores: pd.DataFrame, column: str = "fused") -> float:
    """The pooled EER of a column of `scores.csv`. A trial without a score is a rejection."""
    return metrics.eer(*by_kind(scores, column))


def rates_got(
    row: Mapping[str, float], most_frr: float | None = None, at: str = ""
) -> list[Figure]:
    """The FAR and FRR in a row of `Report.table`, when `FAR` was asked for."""
    return [
        Figure.rate(f"{at}FAR at a FAR of 1% asked", row, "far", most=MOST_FAR),
        Figure.rate(f"{at}FRR at a FAR of 1% asked", row, "frr", most=most_frr),
    ]


def with_decisions(scores: pd.DataFrame, label: str, net: pd.Series) -> pd.DataFrame:
    """One modality's trials with the other columns of `scores.csv`."""
    accepted = dict.fromkeys(["accepted", f"{label}_accepted"], (net >= 0).astype(int))
    return scores.assign(fused=scores[label], **accepted, net=net)
