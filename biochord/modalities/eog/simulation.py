"""Made-up blinks and saccades, and the troubles that a real EOG meets."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from biochord.modalities import troubles as change
from biochord.modalities.troubles import Trouble
from biochord.signals import Signal

_RATE = 256.0
# A blink's height in µV, its closing and opening times in seconds, the opening's tail, the
# rebound after it, its share in the horizontal channel, and a saccade's rise time.
_USUAL = np.array([220.0, 0.055, 0.11, 1.5, 0.1, 0.1, 0.012])
_BETWEEN_PEOPLE = np.array([0.35, 0.2, 0.25, 0.15, 0.5, 0.5, 0.2])
_BETWEEN_SESSIONS = 0.4 * _BETWEEN_PEOPLE
_BETWEEN_BLINKS = 0.2 * _BETWEEN_PEOPLE


def simulate_eyes(person: Generator, session: Generator, seconds: float) -> Signal:
    """A vertical channel with a blink every few seconds, and a horizontal one with saccades."""
    traits = _USUAL * np.exp(
        person.normal(0, _BETWEEN_PEOPLE) + session.normal(0, _BETWEEN_SESSIONS)
    )
    pause = person.uniform(1.8, 3.0)
    time = np.arange(round(seconds * _RATE)) / _RATE
    data = session.normal(0, 4, (2, len(time)))
    data += np.cumsum(session.normal(0, 0.3, data.shape), axis=1)

    for at in np.arange(1.0, seconds, pause):
        near = slice(round((at - 1) * _RATE), round((at + 1.5) * _RATE))
        lag = time[near] - at - session.uniform(-0.3, 0.3)
        height, closing, opening, tail, rebound, leak, _ = traits * np.exp(
            session.normal(0, _BETWEEN_BLINKS)
        )
        lid = np.exp(-np.where(lag < 0, (lag / closing) ** 2, np.abs(lag / opening) ** tail))
        wave = height * (lid - rebound * np.exp(-(((lag - 0.3) / 0.15) ** 2)))
        data[:, near] += np.outer([1, leak], wave)

    gaze = 0.0
    for at in np.arange(0.6, seconds, 1.1):
        target = session.normal(0, 90)
        data[1] += (target - gaze) * expit((time - at) / traits[-1])
        gaze = target
    return Signal(data, _RATE, "uV", ["VEOG", "HEOG"])


TROUBLES = (
    Trouble("white noise at 3%", change.noise(change.share(0.03))),
    Trouble("low-pass at 30 Hz", change.low_pass(30, 2)),
    Trouble("high-pass at 0.5 Hz", change.high_pass(0.5)),
    Trouble("high-pass at 3 Hz", change.high_pass(3), "fault"),
    Trouble("clipped", change.clipped(0.4), "fault"),
    Trouble("1/f noise alone", change.alone(change.noise(change.share(1), slope=1)), "junk"),
)
