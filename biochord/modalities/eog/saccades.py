"""Finds saccades in a horizontal EOG, and sums them up."""

from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from biochord.arrays import Array
from biochord.features.filters import bandpass
from biochord.modalities.eog.blinks import RATE

_LEAST_CONTRAST = 6.0
_BLINK_REACH = 0.3
# The levels before and after a saccade are read this many samples from its fastest point.
_SETTLED = np.arange(7, 14)
_DURATION_SECONDS = (0.015, 0.12)
_USUAL_DURATION = 0.045


class Saccades(NamedTuple):
    """Quick shifts of gaze.

    Attributes:
        times: Of the fastest point, in seconds.
        durations: Size over top speed, in seconds. Unlike either, it needs no calibration.
    """

    times: Array
    durations: Array


def find_saccades(horizontal: Array, blink_times: Array) -> Saccades:
    """Bursts of speed that leave the signal at a new level, away from any blink.

    Args:
        horizontal: One channel at `RATE`, without gaps.
        blink_times: In seconds.

    Examples:
        >>> time = np.arange(640) / 128
        >>> gaze = 80 * np.tanh((time - 2) / 0.02) + np.random.default_rng(0).normal(0, 2, 640)
        >>> find_saccades(gaze, np.empty(0)).times
        array([2.])
    """
    smooth = bandpass(horizontal, RATE, (0, 20))
    speed = np.abs(np.gradient(smooth)) * RATE
    noise = max(np.median(speed) / 0.6745, 1e-3 * speed.max())
    peaks = find_peaks(speed, height=_LEAST_CONTRAST * noise, distance=0.1 * RATE)[0]
    peaks = peaks[(peaks >= _SETTLED[-1]) & (peaks < len(speed) - _SETTLED[-1])]
    steps = smooth[peaks[:, None] + _SETTLED] - smooth[peaks[:, None] - _SETTLED]
    times, durations = peaks / RATE, np.abs(steps.mean(axis=1)) / speed[peaks]
    kept = (durations > _DURATION_SECONDS[0]) & (durations < _DURATION_SECONDS[1])
    kept &= (np.abs(times[:, None] - blink_times) > _BLINK_REACH).all(axis=1)
    return Saccades(times[kept], durations[kept])


def saccade_features(saccades: Saccades, seconds: float) -> Array:
    """Their mean log duration and their rate.

    One saccade of the usual duration is counted in, so that a steady gaze has features too.
    """
    durations = np.append(saccades.durations, _USUAL_DURATION)
    return np.array([np.log(durations).mean(), np.sqrt(len(saccades.times) / seconds)])
