"""Benchmarks that are `evaluate` with default settings on a manifest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from biochord import datasets, metrics
from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, MOST_TURNED_AWAY, Figure, Result, by_kind, eer, rates_got
from biochord.datasets.cohort import Cohort
from biochord.evaluation import evaluate, raw_scores

# A threshold's margin may cost this much FRR over the best threshold for this stricter FAR.
_STRICT_FAR, _MOST_EXTRA_FRR = 0.002, 0.03


@dataclass(frozen=True)
class Benchmark:
    """A manifest with the bounds on its figures.

    Attributes:
        folder: The data set's, within the data folder.
        loader: Reads the publisher's folder instead, if there is no manifest in it.
        most_eer: The matcher's, by modality and for "fused". None reports it without a bound.
        most_frr: At the FAR asked.
        window: As for `Authenticator`.
        min_modalities: As for `Authenticator`.
        file: The manifest in that folder.
        compared_only: Whether the EER leaves out trials without a score.
        least_scored: The least share of people who must have a genuine score.
    """

    folder: str
    loader: Callable[[Path], Cohort] | None
    most_eer: Mapping[str, float | None]
    most_frr: float
    window: float | None = None
    min_modalities: int | None = None
    file: str = "manifest.csv"
    compared_only: bool = False
    least_scored: float = 0.0

    def people(self, data: Path) -> Cohort:
        """The benchmark's cohort in the data folder."""
        manifest = data / self.folder / self.file
        if self.loader and manifest.parent.is_dir() and not manifest.exists():
            return self.loader(manifest.parent)
        return Cohort.from_manifest(manifest)

    def run(self, data: Path, *, peers: bool = True, **options: Any) -> Result:
        """Evaluate the defaults, and the peer methods on the same trials."""
        people = self.people(data)
        sensors = [label for label in self.most_eer if label != "fused"]
        auth = Authenticator(
            sensors, far=FAR, window=self.window, min_modalities=self.min_modalities
        )
        report = evaluate(auth, people, **options)
        scores, fused = report.scores, report.table.loc["fused"]
        rivals = self._peers(sensors, people, options) if peers else {}
        figures = [
            Figure.eer(
                f"{label} matcher's EER" + ", compared trials" * self.compared_only,
                self._counted(scores, label),
                label,
                most=most,
                peer=rivals.get(label),
            )
            for label, most in self.most_eer.items()
        ]
        strict = metrics.frr_at_far(*by_kind(scores, "fused"), _STRICT_FAR)
        lost = report.decided.turned_away()
        figures += [
            Figure.rate("whole system's EER", fused, "eer"),
            *rates_got(fused, min(strict + _MOST_EXTRA_FRR, self.most_frr)),
            Figure("owners turned away by checks", lost, most=MOST_TURNED_AWAY),
            Figure("failure to acquire", fused["fta"]),
            Figure("failure to enrol", fused["fte"]),
            Figure.count("people", scores["actual"].nunique()),
            *(Figure.count(f"{kind} trials", fused[kind]) for kind in ("genuine", "impostor")),
        ]
        if self.least_scored:
            scored = scores.query("claimed == actual").groupby("actual")["fused"].count() > 0
            figures.append(Figure("people scored", scored.mean(), least=self.least_scored))
        return Result(figures, scores)

    def _peers(
        self, sensors: list[str], people: Cohort, options: Mapping[str, Any]
    ) -> dict[str, tuple[str, float]]:
        """For each sensor its best peer method, and for "fused" the sum of those, z-normalised."""
        from biochord.benchmarks.peers import PEERS

        best: dict[str, tuple[str, float]] = {}
        normalised = []
        for sensor in sensors:
            methods = PEERS[sensor]
            scores = raw_scores(methods, people, window=self.window, troubles=False, **options)
            rates = {name: eer(self._counted(scores, name), name) for name in methods}
            best[sensor] = min(rates.items(), key=lambda pair: pair[1])
            column = scores[best[sensor][0]]
            normalised.append((column - column.mean()) / column.std())
        least = self.min_modalities or len(sensors)
        total = pd.concat(normalised, axis=1).sum(axis=1, min_count=least)
        summed = self._counted(scores.assign(fused=total), "fused")
        return best | {"fused": ("their sum", eer(summed))}

    def _counted(self, scores: pd.DataFrame, column: str) -> pd.DataFrame:
        return scores.dropna(subset=column) if self.compared_only else scores


# The bounds say what we want. They stay when a figure misses one: see `KNOWN_MISSES`.
MANIFESTS = {
    "eegmat": Benchmark(
        "eegmat", datasets.eegmat, {"eeg": 0.042, "ecg": 0.047, "fused": 0.006}, 0.04, 10
    ),
    "eegmmidb": Benchmark("eegmmidb", datasets.eegmmidb, {"eeg": 0.007}, 0.04, 10),
    "eegmmidb-2s": Benchmark("eegmmidb", datasets.eegmmidb, {"eeg": 0.01}, 0.04, 2),
    # A window may hold no blink.
    "muse": Benchmark(
        "muse", datasets.muse, {"eeg": None, "eog": None, "fused": 0.11}, 0.4, 10, min_modalities=1
    ),
    # Our only EEG across days.
    "innopolis": Benchmark("innopolis", None, {"eeg": 0.22}, 1.0),
    "ecg-id": Benchmark("ecg-id", datasets.ecg_id, {"ecg": 0.013}, 0.04),
    "heartprint": Benchmark("heartprint", datasets.heartprint, {"ecg": 0.036}, 0.15),
    "heartprint-years": Benchmark(
        "heartprint",
        partial(datasets.heartprint, years=True),
        {"ecg": 0.062},
        0.26,
        file="manifest-years.csv",
    ),
    "motionsense": Benchmark("motionsense", datasets.motionsense, {"gait": 0.008}, 0.04, 10),
    "librispeech": Benchmark("librispeech", datasets.librispeech, {"voice": 0.033}, 0.13),
    # One microphone, and other moods than at enrolment.
    "ravdess": Benchmark("ravdess", None, {"voice": 0.045}, 0.15),
    "blinks": Benchmark(
        "eegmmidb",
        partial(datasets.eegmmidb, blinks=True),
        {"eog": 0.06},
        0.34,
        file="manifest-blinks.csv",
        compared_only=True,
        least_scored=38 / 48,
    ),
    # Ten sentences enrol, and each of the last five is a probe.
    "aalto-typing": Benchmark("aalto-typing", datasets.aalto_typing, {"keystroke": 0.03}, 0.21),
}
