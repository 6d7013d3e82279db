"""Made-up resting EEG, and the troubles that a real one meets."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from biochord.arrays import Array
from biochord.modalities import troubles as change
from biochord.modalities.troubles import Size, Trouble, alone, noise, together
from biochord.signals import Signal

_RATE = 128
_CHANNELS = ("Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2")
_BLINK_SIZES = np.array([1.0, 1.0, 0.2, 0.2, 0.08, 0.08, 0.04, 0.04])
_ALPHA_SIZES = np.array([0.5, 0.5, 1.0, 1.0, 1.5, 1.5, 2.5, 2.5])
_SESSION_CHANGE = 0.55

_USUAL_MICROVOLTS = 15


def simulate_eeg(person: Generator, session: Generator, seconds: float) -> Signal:
    """Eight channels in µV: 1/f sources with an alpha and a beta peak, mixed, and blinks."""

    def trait(*shape: int) -> Array:
        return person.normal(size=shape) + _SESSION_CHANGE * session.normal(size=shape)

    count, length = len(_CHANNELS), max(round(seconds * _RATE), _RATE)
    hertz = fft.rfftfreq(length, 1 / _RATE)
    alpha = np.exp(-((hertz - 10 - 0.6 * trait(1)) ** 2) / 2) * _ALPHA_SIZES[:, None]
    beta = np.exp(-((hertz - 20 - 1.5 * trait(1)) ** 2) / 18)
    background = (1 + hertz) ** (-0.7 + 0.03 * trait(count, 1)) * (hertz > 0.3)
    peaks = 0.3 * alpha * np.exp(0.2 * trait(count, 1)) + 0.05 * beta * np.exp(0.2 * trait(1))
    white = fft.rfft(session.normal(size=(count, length)))
    sources = fft.irfft(60 * (background + peaks) * white, length)

    distance = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    mixing = 0.5**distance + 0.06 * trait(count, count)
    blinks = _blinks(np.arange(length) / _RATE, trait(3), session)
    data = mixing @ sources + np.outer(_BLINK_SIZES, blinks) + session.normal(size=sources.shape)
    return Signal(data, _RATE, "uV", _CHANNELS).crop(stop=seconds)


def _blinks(time: Array, traits: Array, session: Generator) -> Array:
    """A blink about every 3 s. Lids close faster than they open."""
    height, closing, opening = np.array([220, 0.05, 0.11]) * np.exp(0.15 * traits)
    wave = np.zeros_like(time)
    for peak in np.cumsum(session.uniform(2, 4, size=int(time[-1] / 2) + 1)) - 1.2:
        near = slice(*np.searchsorted(time, (peak - 1, peak + 1)))
        lag = time[near] - peak
        shape = np.exp(-0.5 * (lag / np.where(lag < 0, closing, opening)) ** 2)
        wave[near] += height * session.lognormal(sigma=0.08) * shape
    return wave


def _microvolts(size: float) -> Size:
    return change.volts(size, "uV", size / _USUAL_MICROVOLTS)


def _average_reference(signal: Signal, rng: Generator) -> Signal:
    return signal.replace(data=signal.data - change.centred(signal.data).mean(axis=0))


def _bridged(signal: Signal, rng: Generator) -> Signal:
    data = signal.data.copy()
    data[:2] = data[:2].mean(axis=0) + _microvolts(0.5)(signal) * rng.normal(size=data[:2].shape)
    return signal.replace(data=data)


def _loose(signal: Signal, rng: Generator) -> Signal:
    drift = alone(noise(_microvolts(50), slope=1))(signal, rng)
    return signal.replace(data=np.vstack([drift.data[:1], signal.data[1:]]))


AVERAGE_REFERENCE = Trouble("average reference", _average_reference)
TROUBLES = (
    AVERAGE_REFERENCE,
    Trouble("2 µV of white noise", noise(_microvolts(2))),
    Trouble("2 µV of noise on the reference", noise(_microvolts(2), slope=0.5, common=True)),
    Trouble("low-pass at 40 Hz", change.low_pass(40, 2)),
    Trouble("high-pass at 2 Hz", change.high_pass(2)),
    Trouble(
        "10 µV of 1/f noise on the reference", noise(_microvolts(10), slope=1, common=True), "fault"
    ),
    Trouble("two electrodes bridged", _bridged, "fault"),
    Trouble("one electrode loose", _loose, "fault"),
    Trouble("1/f noise alone", alone(noise(_microvolts(15), slope=1)), "junk"),
    Trouble(
        "a 10 Hz test tone",
        together(alone(change.hum(10, _microvolts(50))), noise(_microvolts(0.5))),
        "junk",
    ),
    Trouble(
        "filtered white noise alone",
        together(alone(noise(_microvolts(20))), change.low_pass(20, 1)),
        "junk",
    ),
)
