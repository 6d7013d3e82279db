"""Made-up ECG: a Gaussian bump for each wave of each beat, after McSharry et al. (2003)."""

import numpy as np

from biochord.signals import Signal

_RATE = 250
# P, Q, R, S and T: seconds from R, width in seconds, and height in mV.
_TIMES = np.array([-0.16, -0.03, 0.0, 0.03, 0.25])
_WIDTHS = np.array([0.022, 0.009, 0.011, 0.010, 0.045])
_HEIGHTS = np.array([0.10, -0.10, 0.90, -0.22, 0.25])
# How much each of those differs between people, as the spread of its logarithm.
_SPREADS = np.array([[0.10], [0.15], [0.30]])
# A person's change between sessions, as a share of the differences between people.
_DRIFT = 0.42


def simulate_ecg(
    person: np.random.Generator, session: np.random.Generator, seconds: float
) -> Signal:
    """Lead I with a person's lasting wave shapes, and a session's pulse, wander and noise."""
    traits = person.normal(size=(3, 5)) + _DRIFT * session.normal(size=(3, 5))
    times, widths, heights = np.array([_TIMES, _WIDTHS, _HEIGHTS]) * np.exp(_SPREADS * traits)
    interval = person.uniform(0.7, 1.0) * session.uniform(0.9, 1.1)
    times[-1] *= (interval / 0.85) ** (1 / 3)

    clock = np.arange(round(seconds * _RATE)) / _RATE
    intervals = interval * (1 + 0.03 * session.normal(size=int(seconds / interval * 1.2) + 4))
    beats = np.cumsum(intervals) - interval * session.uniform(1, 2)
    following = np.searchsorted(beats, clock)
    lags = clock - beats[np.array([following - 1, following])]
    waves = heights * np.exp(-0.5 * ((lags[..., None] - times) / widths) ** 2)
    wander = 0.08 * np.sin(2 * np.pi * (0.25 * clock + session.random()))
    noise = session.normal(scale=0.015, size=len(clock))
    return Signal(waves.sum(axis=(0, 2)) + wander + noise, _RATE, "mV", ["I"])
