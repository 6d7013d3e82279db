"""Made-up ECG, after McSharry et al. (2003), and the troubles that a real one meets."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from biochord.modalities import troubles as change
from biochord.modalities.ecg.beats import find_beats
from biochord.modalities.ecg.traces import filter_stretches, sample_at
from biochord.modalities.troubles import Size, Trouble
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

_USUAL_MILLIVOLTS = 0.15
_SHORTEST_INTERVAL = 0.36  # Seconds: 167 beats a minute.
_PULSE = [(-0.01, 0.009, 1), (0.01, 0.009, 1)]
_TEXTBOOK_BEAT = [(-0.16, 0.02, 0.1), (0, 0.01, 1), (0.03, 0.01, -0.2), (0.25, 0.045, 0.25)]


def simulate_ecg(person: Generator, session: Generator, seconds: float) -> Signal:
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


def _millivolts(size: float) -> Size:
    return change.volts(size, "mV", size / _USUAL_MILLIVOLTS)


def _machine(waves: Sequence[tuple[float, ...]], signal: Signal, rng: Generator) -> Signal:
    """A beat a second, of Gaussian waves given as (time, width, mV), and nobody."""
    phase = (change.times(signal) + rng.random()) % 1 - 0.4
    beat = sum(size * np.exp(-0.5 * ((phase - at) / width) ** 2) for at, width, size in waves)
    made = beat + rng.normal(0, 0.01, signal.data.shape)
    return signal.replace(data=_millivolts(1)(signal) * made)


def _misread(factor: float, signal: Signal, rng: Generator) -> Signal:
    """The rate given this many times too high. Cropping or repeating keeps the duration."""
    samples = np.arange(np.ceil(signal.data.shape[1] * factor), dtype=int)
    data = signal.data.take(samples, axis=1, mode="wrap")
    return signal.replace(data=data, rate=signal.rate * factor)


def _faster(signal: Signal, rng: Generator) -> Signal:
    """The beats at 1.2 to 2 times the pulse, repeated as needed. The pause shrinks most."""
    beats = find_beats(filter_stretches(signal))
    if beats is None or len(beats.intervals) < 2:
        return signal
    pace = min(rng.uniform(1.2, 2), beats.interval / _SHORTEST_INTERVAL)
    # Seconds from R to the end of QRS, the end of T, the start of P, the start of QRS and R.
    t_wave, p_wave = 0.4 * beats.interval**0.5 - 0.05, 0.15
    parts = np.tile([0.05, t_wave, 0, p_wave, 0.05], (len(beats.times) - 1, 1))
    quick = parts * [1, pace**-0.6, 1, pace**-0.3, 1]
    for own, seconds in ((parts, np.diff(beats.times)), (quick, np.diff(beats.times) / pace)):
        own[:, 2] = (seconds - own.sum(axis=1)).clip(0.01)
        own[:, 1:4] *= ((seconds - 0.1) / own[:, 1:4].sum(axis=1))[:, None]
    before, after = (np.append(0, own.cumsum()) for own in (parts, quick))
    at = beats.times[0] + np.interp((change.times(signal) + after[2]) % after[-1], after, before)
    return signal.replace(data=sample_at(change.centred(signal.data), at * signal.rate))


def _moving(signal: Signal, rng: Generator) -> Signal:
    return change.noise(change.share(rng.uniform(0.5, 2)), slope=rng.uniform(1.5, 3))(signal, rng)


EXERCISE = (Trouble("a faster heart", _faster), Trouble("moving electrodes", _moving))
"""States of an active wearer, for a detector whose real recordings were all made at rest."""

TROUBLES = (
    Trouble("low-pass at 25 Hz", change.low_pass(25)),
    Trouble("high-pass at 2 Hz", change.high_pass(2)),
    Trouble("a lagging low-pass at 30 Hz", change.filtered(lambda f: 1 / (1 + 1j * f / 30) ** 2)),
    Trouble("0.03 mV of muscle noise", change.noise(_millivolts(0.03))),
    Trouble("0.1 mV of railway hum", change.hum(16.7, _millivolts(0.1)), "fault"),
    Trouble("clipped at 0.3 of the R peak", change.clipped(0.3), "fault"),
    Trouble("a rate given 1.4 times too high", partial(_misread, 1.4), "fault"),
    Trouble("a rate given 1.4 times too low", partial(_misread, 1 / 1.4), "fault"),
    Trouble("half the rate given", partial(_misread, 0.5), "fault"),
    Trouble("a calibration pulse", partial(_machine, _PULSE), "junk"),
    Trouble("a patient simulator", partial(_machine, _TEXTBOOK_BEAT), "junk"),
)
