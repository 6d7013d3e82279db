"""The usual ECG methods: beats cut at NeuroKit's R peaks, with 3-NN or a per-person SVM."""

import numpy as np
from sklearn.svm import SVC

from biochord.arrays import Array
from biochord.errors import UnusableError
from biochord.features.filters import bandpass
from biochord.matching import Classifier, NearestNeighbours
from biochord.modalities.base import Modality
from biochord.signals import Signal

_RATE = 250
_CYCLE = np.arange(-50, 100)


class PlainBeats(Modality):
    """Cardiocycles of the first lead as BioSPPy cuts them: 3 to 45 Hz, from -0.2 to 0.4 s."""

    name = "ecg"

    def extract(self, recording: Signal) -> Array:
        import neurokit2 as nk

        lead = recording.resample(_RATE).data[0]
        if len(lead) < 2 * _RATE or not np.isfinite(lead).all():
            raise UnusableError("Record at least 2 s without gaps.")
        peaks = nk.ecg_findpeaks(nk.ecg_clean(lead, _RATE), _RATE)["ECG_R_Peaks"].astype(int)
        peaks = peaks[(peaks + _CYCLE[0] >= 0) & (peaks + _CYCLE[-1] < len(lead))]
        return bandpass(lead, _RATE, (3, 45))[peaks[:, None] + _CYCLE].astype(np.float32)


PEERS: dict[str, Modality] = {
    "beats with 3-NN": PlainBeats(matcher=NearestNeighbours(3)),
    "SVM on cardiocycles": PlainBeats(matcher=Classifier(SVC(class_weight="balanced"))),
}
