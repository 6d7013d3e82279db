"""The voice modality."""

import numpy as np
from scipy.fft import dct, rfft

from biochord.errors import UnusableError
from biochord.matching.base import Values
from biochord.modalities.base import Modality
from biochord.modalities.voice.simulator import simulate_speech
from biochord.signals import Signal


class Voice(Modality):
    """Recognises people by their voice."""

    name = "voice"
    continuous = False

    def extract(self, recording: Signal) -> Values:
        if recording.duration < 0.5:
            raise UnusableError("No speech was heard; speak for a few seconds.")
        audio = recording.resample(16000).data.mean(axis=0)
        frames = np.lib.stride_tricks.sliding_window_view(audio, 400)[::160]
        power = np.abs(rfft(frames * np.hanning(400))) ** 2 + 1e-12
        level = 10 * np.log10(power.sum(axis=1))
        speech = level > np.percentile(level, 5) + 10
        if speech.sum() < 50:
            raise UnusableError("No speech was heard; speak for a few seconds.")
        return dct(np.log(power[speech]), norm="ortho")[:, 1:30].mean(axis=0)

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Signal:
        return simulate_speech(person, session)
