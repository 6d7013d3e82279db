"""Made-up walks, and the troubles that a recorded one meets."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from biochord.modalities import troubles as change
from biochord.modalities.troubles import Trouble
from biochord.signals import Signal

_RATE = 50.0
_CHANNELS = ("acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z")
# Harmonics of the stride: the second is the step. Channel sizes are in g and rad/s.
_HARMONICS = np.array([0.5, 1.0, 0.5, 0.45, 0.3, 0.25, 0.15, 0.1])
_SIZES = np.array([0.1, 0.2, 0.3, 0.9, 0.4, 0.5])
_BETWEEN_PEOPLE = 0.35
_BETWEEN_SESSIONS = 0.34


def simulate_walk(person: Generator, session: Generator, seconds: float) -> Signal:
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


def _in_degrees(signal: Signal, rng: Generator) -> Signal:
    turning = np.array([[name.lower().startswith("gyro")] for name in signal.channels])
    return signal.replace(data=np.where(turning, np.degrees(signal.data), signal.data))


def _washing_machine(signal: Signal, rng: Generator) -> Signal:
    angles = 2 * np.pi * np.outer([1, 2, 3, 4], 0.9 * change.times(signal) + rng.random())
    shake = np.sin(angles + np.arange(len(signal.data))[:, None, None] * [[1], [2], [4], [7]])
    waves = np.array([0.6, 1, 0.5, 0.3]) @ shake + 0.1 * rng.normal(size=signal.data.shape)
    offsets = signal.data - change.centred(signal.data)
    return signal.replace(data=offsets + change.share(1)(signal) * waves)


TROUBLES = (
    Trouble("low-pass at 8 Hz", change.low_pass(8, 2)),
    Trouble("white noise at 15%", change.noise(change.share(0.15))),
    Trouble("gyroscope in deg/s", _in_degrees, "fault"),
    Trouble("clipped", change.clipped(0.4), "fault"),
    Trouble("on a washing machine", _washing_machine, "junk"),
)
