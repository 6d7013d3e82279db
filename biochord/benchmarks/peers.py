"""The usual methods that the defaults are measured against: `PEERS`, and `plain_dtw`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import zscore
from sklearn.svm import SVC

from biochord.arrays import Array, unit_length
from biochord.errors import UnusableError
from biochord.features.filters import bandpass
from biochord.features.spectra import log_spectrum
from biochord.features.strokes import joined_up
from biochord.matching import Classifier, Distance, NearestNeighbours
from biochord.matching.gmm import GMMUBM
from biochord.modalities.base import Modality
from biochord.modalities.ecg.beats import CYCLE, typical
from biochord.modalities.ecg.traces import RATE
from biochord.modalities.eeg import EEG
from biochord.modalities.eeg.measures import AR, GAMMA, BandPower
from biochord.modalities.eeg.pieces import Frames
from biochord.modalities.eeg.steps import BandPass
from biochord.modalities.eog.blinks import RATE as EOG_RATE
from biochord.modalities.eog.blinks import find_blinks
from biochord.modalities.keystroke import Keystroke
from biochord.modalities.signature.warping import path_costs
from biochord.modalities.voice import Voice
from biochord.recipes.estimators import forest, svm
from biochord.recipes.ongoing import coupling
from biochord.signals import Signal


class BioSPPyBeats(Modality):
    """Cardiocycles of the first lead as BioSPPy cuts them: 3 to 45 Hz, from -0.2 to 0.4 s."""

    name = "ecg"

    def extract(self, recording: Signal) -> Array:
        import neurokit2 as nk

        lead = recording.resample(RATE).data[0]
        if len(lead) < 2 * RATE or not np.isfinite(lead).all():
            raise UnusableError("Record at least 2 s without gaps.")
        peaks = nk.ecg_findpeaks(nk.ecg_clean(lead, RATE), RATE)["ECG_R_Peaks"].astype(int)
        peaks = peaks[(peaks + CYCLE[0] >= 0) & (peaks + CYCLE[-1] < len(lead))]
        if not len(peaks):
            raise UnusableError("No heartbeat was found; check the electrodes.")
        cycles = bandpass(lead, RATE, (3, 45), order=2)[peaks[:, None] + CYCLE].astype(np.float32)
        kept: Array = cycles[typical(cycles[None])]
        return kept


class PlainBlinks(Modality):
    """The channels' mean from 0.5 to 15 Hz, from -0.25 to 0.5 s around each blink.

    It uses biochord's blink detector, so that both are scored on the same trials.
    """

    name = "eog"

    def extract(self, recording: Signal) -> Array:
        vertical = recording.resample(EOG_RATE).data.mean(axis=0)
        blinks = find_blinks(vertical)
        places = np.rint(blinks.times * EOG_RATE).astype(int)[:, None] + np.arange(-32, 64)
        upright = bandpass(blinks.polarity * vertical, EOG_RATE, (0.5, 15))
        return np.asarray(upright.take(places, mode="clip"), dtype=np.float32)


class GravityStatistics(Modality):
    """Quantiles and log spectra of each sensor: whole, along gravity and across it."""

    name = "gait"

    def extract(self, recording: Signal) -> Array:
        down = unit_length(recording.data[:3].mean(axis=1))
        sensors = recording.data.reshape(-1, 3, recording.data.shape[1])
        along = down @ sensors
        across = np.linalg.norm(sensors - down[:, None] * along[:, None], axis=1)
        series = np.vstack([np.linalg.norm(sensors, axis=1), along, across])
        parts = [
            np.quantile(series, np.linspace(0.05, 0.95, 7), axis=1),
            log_spectrum(series, recording.rate, (0.5, 12), seconds=2),
        ]
        return np.concatenate(parts, axis=None, dtype=np.float32)


_SVM = SVC(C=10, class_weight="balanced")
_AR_AND_POWER: dict[str, Any] = {
    "prepare": BandPass(1, 50),
    "features": Frames([AR(1), BandPower()], 1),
}

PEERS: dict[str, dict[str, Modality]] = {
    "ecg": {
        "beats with 3-NN": BioSPPyBeats(matcher=NearestNeighbours(3)),
        # Standardising would raise the quiet stretches between the waves, which are mostly noise.
        "SVM on beats": BioSPPyBeats(matcher=Classifier(_SVM, standardize=False)),
    },
    "eeg": {
        "AR and band power, SVM": EEG(matcher=Classifier(svm()), **_AR_AND_POWER),
        "AR and band power, forest": EEG(matcher=Classifier(forest()), **_AR_AND_POWER),
        "gamma PLV, Euclidean": coupling("plv", GAMMA),
    },
    "eog": {"mean blink, Euclidean": PlainBlinks(matcher=Distance("euclidean"))},
    "gait": {"SVM on spectra and quantiles": GravityStatistics(matcher=Classifier(_SVM))},
    "keystroke": {
        "scaled Manhattan": Keystroke(text="free", matcher=Distance("manhattan", scaled=True))
    },
    "voice": {"GMM-UBM on MFCCs": Voice(features="mfcc", matcher=GMMUBM())},
}
"""By sensor, and then by name."""


def plain_dtw(enrolled: Sequence[Signal], probes: Sequence[Signal]) -> Array:
    """Minus each probe's mean distance to the enrolled, over the mean distance among those."""
    own = [_points(trace) for trace in enrolled]
    spread = np.mean([_distance(a, b) for i, a in enumerate(own) for b in own[:i]])
    distances = [[_distance(one, probe) for one in own] for probe in map(_points, probes)]
    scores: Array = -np.mean(distances, axis=1) / spread
    return scores


def _points(trace: Signal) -> Array:
    """Standardised velocity, direction and any pressure, at the points on the surface."""
    channels, inked = joined_up(trace, ("pressure",) * ("pressure" in trace.channels))
    velocity = np.gradient(channels[:2], axis=1)
    direction = velocity / (np.hypot(*velocity) + 1e-9)
    rows: Array = zscore(np.vstack([velocity, direction, channels[2:]])[:, inked], axis=1)
    return np.ascontiguousarray(rows.T, np.float32)


def _distance(first: Array, second: Array) -> float:
    return float(path_costs(first, second.T.copy()).sum()) / (len(first) + len(second))
