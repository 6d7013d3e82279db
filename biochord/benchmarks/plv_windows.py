"""The protocol of "How Time Window Influences Biometrics Performance", at any window length.

Each person's run gives its first five epochs, and all pairs of epochs are compared. Genuine pairs
are thus seconds apart in one recording, which is far easier than a later login.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.benchmarks.base import Figure, Result, by_kind, with_decisions
from biochord.benchmarks.manifests import MANIFESTS
from biochord.datasets.cohort import Cohort
from biochord.errors import InputError
from biochord.features.filters import Band
from biochord.matching import Distance, Matcher
from biochord.matching.base import Values
from biochord.modalities.base import Features
from biochord.modalities.eeg import EEG
from biochord.modalities.eeg.measures import GAMMA, HIGH_BETA, PhaseCoupling
from biochord.modalities.eeg.steps import AverageReference, FIRBandPass
from biochord.modalities.hooks import make_matcher
from biochord.signals import Signal

WINDOWS = tuple(half / 2 for half in range(1, 25))
"""The paper's lengths in seconds: 0.5 to 12."""

_EPOCHS = 5
_FOLDS = 3
_TOLERANCE = 0.007

Runs = Mapping[str, Signal]


def run(data: Path) -> Result:
    """The paper's two best cases at 12 s, and two short windows beside the default system."""
    people = MANIFESTS["eegmmidb"].people(data)
    beta = paper_trials(filtered(runs(people, 1), HIGH_BETA), "plv", 12)
    eyes_open = runs(people, 0)
    in_gamma = filtered(eyes_open, GAMMA)
    gamma = paper_trials(in_gamma, "plv", 12)
    figures = [
        _figure("gamma PLV EER, eyes open, 12 s", gamma, published=0.018),
        _figure("high beta PLV EER, eyes closed, 12 s", beta, published=0.035),
    ]
    for seconds in (0.5, 2):
        peer = ("gamma PLV", eer(paper_trials(in_gamma, "plv", seconds)))
        ours = eer(default_trials(eyes_open, seconds))
        figures.append(Figure(f"default EER, eyes open, {seconds:g} s", ours, peer=peer))
    net = gamma["eeg"] - metrics.eer_threshold(*by_kind(gamma, "eeg"))
    return Result(figures, with_decisions(gamma, "eeg", net))


def runs(people: Cohort, index: int) -> dict[str, Signal]:
    """Each person's EEG sample with this index, in time order."""
    entries = {person: list(people.subset([person]))[index] for person in people.people}
    return {person: entry.load()["eeg"] for person, entry in entries.items()}


def filtered(recordings: Runs, band: Band) -> dict[str, Signal]:
    """Whole runs in one band, with an average reference. The paper filters before it cuts."""
    reference, band_pass = AverageReference(), FIRBandPass(*band)
    return {person: band_pass(reference(signal)) for person, signal in recordings.items()}


def paper_trials(in_band: Runs, method: Literal["plv", "pli"], seconds: float) -> pd.DataFrame:
    """All pairs of epochs of `filtered` runs, scored by 1 / (1 + d) between their couplings."""
    epochs = {
        person: [PhaseCoupling(method)(epoch) for epoch in _epochs(signal, seconds)]
        for person, signal in in_band.items()
    }
    return _pairs(Distance(reciprocal=True), epochs, fold=0)


def default_trials(recordings: Runs, seconds: float) -> pd.DataFrame:
    """The same for the default EEG system, which needs a background.

    So pairs are taken within three folds of people, each fitted on the other two.
    """
    cut = {person: _epochs(signal, seconds) for person, signal in recordings.items()}
    eeg = EEG().configure([own[0] for own in cut.values()])
    epochs = {
        person: [w.values if isinstance(w, Features) else None for w in map(eeg.observe, own)]
        for person, own in cut.items()
    }
    parts = []
    for fold in range(_FOLDS):
        tested = {person: epochs[person] for person in list(epochs)[fold::_FOLDS]}
        rest = [(v, p) for p in epochs if p not in tested for v in epochs[p] if v is not None]
        matcher = make_matcher(eeg).fit([v for v, _ in rest], [p for _, p in rest])
        parts.append(_pairs(matcher, tested, fold))
    return pd.concat(parts, ignore_index=True)


def eer(trials: pd.DataFrame) -> float:
    """The pooled EER of such trials. A pair with an unusable epoch is a rejection."""
    return metrics.eer(*by_kind(trials, "eeg"))


def _epochs(signal: Signal, seconds: float) -> list[Signal]:
    epochs = signal.crop(stop=_EPOCHS * seconds).windows(seconds)
    if len(epochs) < 2:
        raise InputError(f"{signal.duration:g} s of EEG hold no two epochs of {seconds:g} s.")
    return epochs


def _pairs(
    matcher: Matcher, epochs: "Mapping[str, Sequence[Values | None]]", fold: int
) -> pd.DataFrame:
    owners = np.array([person for person, own in epochs.items() for _ in own])
    names = np.array([f"{p} #{i + 1}" for p, own in epochs.items() for i in range(len(own))])
    everything = [values for own in epochs.values() for values in own]
    usable = {index: values for index, values in enumerate(everything) if values is not None}
    templates = [matcher.enroll([values]) for values in usable.values()]
    scores = np.full((len(owners), len(owners)), np.nan)
    scores[np.ix_(list(usable), list(usable))] = matcher.compare(templates, list(usable.values()))
    earlier, later = np.triu_indices(len(owners), 1)
    who = {"fold": fold, "claimed": owners[earlier], "actual": owners[later], "probe": names[later]}
    return pd.DataFrame(who | {"eeg": scores[later, earlier]})


def _figure(label: str, trials: pd.DataFrame, published: float) -> Figure:
    least, most = published - _TOLERANCE, published + _TOLERANCE + 1e-9  # For rounding errors.
    peer = ("the paper, 109 people", published)
    return Figure.eer(label, trials, "eeg", least=least, most=most, peer=peer)
