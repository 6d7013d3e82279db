"""Photoplethysmography for biochord."""

import numpy as np
from scipy.signal import find_peaks

import biochord as bc
from biochord.arrays import Array, unit_length
from biochord.features.filters import bandpass

RATE = 50


class PPG(bc.Modality):
    """Recognises people by the shape of their pulse wave."""

    name = "ppg"

    def extract(self, recording: bc.Signal) -> bc.Features:
        if recording.duration < 5 or not np.isfinite(recording.data).all():
            raise bc.UnusableError("Record at least 5 s of pulse, without gaps.")
        wave = bandpass(recording.resample(RATE).data[0], RATE, (0.5, 10))
        peaks = find_peaks(wave, distance=0.4 * RATE, prominence=1.5 * wave.std())[0]
        peaks = peaks[(peaks >= 10) & (peaks < len(wave) - 25)]
        if len(peaks) < 4:
            raise bc.UnusableError("No pulse was found; press the sensor on firmly.")
        pulses = wave[peaks[:, None] + np.arange(-10, 25)]
        pulses = unit_length(pulses - pulses.mean(axis=1, keepdims=True))
        likeness = float(np.median(pulses @ unit_length(pulses.mean(axis=0))))
        if likeness < 0.85:
            raise bc.UnusableError("The pulse is irregular; keep your hand still.")
        return bc.Features(pulses, quality=likeness)  # A row for each pulse.

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> bc.Signal:
        traits = np.array([0.08, 0.27, 0.45, 0.09]) * (1 + 0.15 * person.normal(size=4))
        width, delay, echo, echo_width = traits * (1 + 0.03 * session.normal(size=4))
        beats = np.cumsum(session.normal(0.9, 0.03, size=round(1.3 * seconds)))
        since: Array = np.arange(0, seconds, 0.01)[:, None] - beats
        waves = np.exp(-((since / width) ** 2)) + echo * np.exp(
            -(((since - delay) / echo_width) ** 2)
        )
        return bc.Signal(waves.sum(axis=1) + 0.03 * session.normal(size=len(since)), 100, "a.u.")
