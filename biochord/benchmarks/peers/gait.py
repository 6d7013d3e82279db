"""The usual gait method: statistics and spectra of the raw axes, with a classifier per person."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from biochord.arrays import Array
from biochord.features.spectra import log_spectrum
from biochord.matching import Classifier
from biochord.modalities.base import Modality
from biochord.signals import Signal

_QUANTILES = np.linspace(0.05, 0.95, 7)


class AxisStatistics(Modality):
    """Mean, spread, quantiles and spectrum of each channel and of the acceleration's magnitude."""

    name = "gait"

    def extract(self, recording: Signal) -> Array:
        series = np.vstack([recording.data, np.linalg.norm(recording.data[:3], axis=0)])
        parts = [
            series.mean(axis=1),
            series.std(axis=1),
            np.quantile(series, _QUANTILES, axis=1),
            log_spectrum(series, recording.rate, (1, 12)),
        ]
        return np.concatenate(parts, axis=None, dtype=np.float32)


PEERS: dict[str, Modality] = {
    "SVM on axis statistics": AxisStatistics(matcher=Classifier(SVC(class_weight="balanced"))),
    "forest on axis statistics": AxisStatistics(
        matcher=Classifier(RandomForestClassifier(class_weight="balanced", random_state=0))
    ),
}
