"""Made-up walks, for demos and tests of the plumbing."""

import numpy as np
from scipy.spatial.transform import Rotation

from biochord.signals import Signal

_RATE = 50.0
_CHANNELS = ("acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z")
# Harmonics of the stride: the second is the step. Channel sizes are in g and rad/s.
_HARMONICS = np.array([0.5, 1.0, 0.5, 0.45, 0.3, 0.25, 0.15, 0.1])
_SIZES = np.array([0.1, 0.2, 0.3, 0.9, 0.4, 0.5])
_BETWEEN_PEOPLE = 0.35
_BETWEEN_SESSIONS = 0.34


def simulate_walk(
    person: np.random.Generator, session: np.random.Generator, seconds: float
) -> Signal:
    """A walk as harmonics of the stride, at a drifting pace, with the phone lying any way."""
    shape = (2, len(_CHANNELS), len(_HARMONICS))
    change = _BETWEEN_PEOPLE * person.normal(size=shape)
    change += _BETWEEN_SESSIONS * session.normal(size=shape)
    amplitudes = np.outer(_SIZES, _HARMONICS) * np.exp(change[0] + 1j * change[1])
    amplitudes *= np.exp(1j * np.arange(amplitudes.size) ** 2).reshape(amplitudes.shape)
    pace = person.uniform(0.8, 1.05) * session.normal(1, 0.025)

    time = np.arange(round(seconds * _RATE)) / _RATE
    drift = np.cumsum(session.normal(0, 0.002, len(time)))
    phase = 2 * np.pi * (pace * time + drift + session.uniform())
    data = (amplitudes @ np.exp(1j * np.outer(np.arange(1, len(_HARMONICS) + 1), phase))).real
    data += 0.15 * _SIZES[:, None] * session.normal(size=data.shape)
    data[2] += 1
    turn = Rotation.from_quat(session.normal(size=4)).as_matrix()
    return Signal(np.vstack([turn @ data[:3], turn @ data[3:]]), _RATE, "g", _CHANNELS)
