"""The EOG modality."""

import numpy as np
from scipy.signal import find_peaks

from biochord.errors import UnusableError
from biochord.features.filters import bandpass
from biochord.modalities.base import Features, Modality
from biochord.modalities.eog.simulator import simulate_eyes
from biochord.signals import Signal


class EOG(Modality):
    """Recognises people by their blinks."""

    name = "eog"

    def extract(self, recording: Signal) -> Features:
        longest = max(recording.unbroken(), key=lambda piece: piece.duration)
        wave = bandpass(longest.resample(64).data[0], 64, (0.5, 15))
        wave *= np.sign(np.sum(wave**3))
        peaks, _ = find_peaks(wave, height=8 * np.median(np.abs(wave)), distance=20)
        blinks = np.array([wave[at - 16 : at + 32] for at in peaks if 16 <= at < len(wave) - 32])
        if not len(blinks):
            raise UnusableError("No blink found; blink naturally, or record for longer.")
        heights = blinks[:, 16:17]
        return Features(np.hstack([blinks / heights, np.log(heights)]).astype("f4"))

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Signal:
        return simulate_eyes(person, session, seconds)
