"""The ECG modality."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.signal import butter, sosfiltfilt

from biochord.arrays import Array, unit_length
from biochord.errors import UnusableError
from biochord.matching.base import Matcher
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.base import Features, Modality
from biochord.modalities.ecg.simulation import simulate_ecg
from biochord.signals import Signal

RATE = 250


class ECG(Modality):
    """Recognises people by their aligned cardiocycles."""

    name = "ecg"

    def configure(self, recordings: Sequence[Signal]) -> Self:
        return self

    def extract(self, recording: Signal) -> Features:
        cycles = self._cycles(recording)[1]
        if len(cycles) < 4:
            raise UnusableError("Too few heartbeats; record at least 5 s.")
        shapes = unit_length(cycles - cycles.mean(axis=1, keepdims=True))
        likeness = shapes @ unit_length(np.median(shapes, axis=0))
        if np.median(likeness) < 0.7:
            raise UnusableError("No regular heartbeat; check the electrodes and keep still.")
        kept = likeness >= np.quantile(likeness, 0.2)
        return Features(shapes[kept], float(np.median(likeness)))

    def default_matcher(self) -> Matcher:
        return WhitenedCosine(shrinkage=0.02, standardize=False)

    def landmarks(self, recording: Signal) -> dict[str, Array]:
        return {"beats": self._cycles(recording)[0]}

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Signal:
        return simulate_ecg(person, session, seconds)

    def _cycles(self, recording: Signal) -> tuple[Array, Array]:
        import neurokit2 as nk

        if recording.duration < 4 or not np.isfinite(recording.data).all():
            raise UnusableError("Record at least 5 s without gaps.")
        lead = recording.resample(RATE).data[0]
        peaks = nk.ecg_findpeaks(nk.ecg_clean(lead, RATE), RATE)["ECG_R_Peaks"].astype(int)
        peaks = peaks[(peaks >= 50) & (peaks < len(lead) - 100)]
        band = sosfiltfilt(butter(2, (1, 40), "bandpass", fs=RATE, output="sos"), lead)
        return peaks / RATE, band[peaks[:, None] + np.arange(-50, 100)]
