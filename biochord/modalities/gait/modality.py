"""The gait modality."""

import numpy as np

from biochord.errors import UnusableError
from biochord.features.spectra import log_spectrum
from biochord.modalities.base import Features, Modality
from biochord.modalities.gait.simulator import simulate_walk
from biochord.signals import Signal


class Gait(Modality):
    """Recognises people by their walk."""

    name = "gait"

    def extract(self, recording: Signal) -> Features:
        pieces = recording.pick(["acc_x", "acc_y", "acc_z"]).to_unit("g").unbroken(0.1)
        walk = max(pieces, key=lambda piece: piece.duration).resample(50)
        size = np.linalg.norm(walk.data, axis=0)
        if walk.duration < 4 or size.std() < 0.03:
            raise UnusableError("No walking found; walk steadily for at least 4 s.")
        centred = size - size.mean()
        if np.correlate(centred, centred, "full")[len(size) + 35 :].max() < 0.3 * centred @ centred:
            raise UnusableError("The movement does not repeat as a walk does.")
        up = walk.data.mean(axis=1) / np.linalg.norm(walk.data.mean(axis=1))
        along = up @ walk.data
        series = np.array([size, along, np.sqrt(np.maximum(size**2 - along**2, 0))])
        quantiles = np.quantile(series, np.linspace(0.05, 0.95, 7), axis=1)
        return Features(np.append(log_spectrum(series, 50, (1, 12)), quantiles).astype("f4"))

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Signal:
        return simulate_walk(person, session, seconds)
