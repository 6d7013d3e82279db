"""Made-up signatures, after Hollerbach (1981), and what other devices do to a real trace."""

from functools import partial

import numpy as np
from numpy.random import Generator

from biochord.arrays import Array
from biochord.features.strokes import RATE
from biochord.modalities.troubles import Trouble, centred
from biochord.signals import Signal

STROKES = 3
SHORTEST, LONGEST = 1.5, 2.6

_SWINGS = 6
_LIFT_POINTS = 16


def simulate_signature(person: Generator, session: Generator, seconds: float) -> Signal:
    """Three strokes with the person's own loops, pace and pressure, always in about 2 s."""
    duration = person.uniform(1.8, 2.2) * session.uniform(0.92, 1.08)
    progress = np.linspace(0, 1, round(duration * RATE))
    # No two signatures keep the same pace throughout.
    half_waves = np.arange(1, 5)
    bends = np.sin(np.pi * np.outer(half_waves, progress))
    progress += session.normal(0, 0.012 / half_waves) @ bends

    def swings(fastest: float) -> Array:
        cycles = person.uniform(1, fastest, _SWINGS)
        sizes = person.uniform(0.4, 1, _SWINGS) * session.lognormal(0, 0.15, _SWINGS)
        phases = person.uniform(0, 2 * np.pi, _SWINGS) + session.normal(0, 0.2, _SWINGS)
        angles = 2 * np.pi * np.outer(cycles, progress) + phases[:, None]
        return sizes / cycles**0.5 @ np.sin(angles)

    places = np.array([8 * progress + swings(10), 1.5 * swings(10)]) * session.lognormal(6, 0.1)
    places += session.uniform(2000, 4000, (2, 1)) + session.normal(0, 1, places.shape)
    data = np.vstack([places, 500 * np.exp(0.3 * swings(5))]).round()
    for stroke in range(1, STROKES):
        lift = np.searchsorted(progress, (stroke + person.uniform(-0.3, 0.1)) / STROKES)
        data[:, lift : lift + _LIFT_POINTS] = np.nan
    return Signal(data, RATE, channels=["x", "y", "pressure"])


def _places(trace: Signal) -> Array:
    return trace.pick(["x", "y"]).data


def _moved(trace: Signal, places: Array) -> Signal:
    data, names = trace.data.copy(), [name.casefold() for name in trace.channels]
    data[[names.index("x"), names.index("y")]] = places
    return trace.replace(data=data)


def _width(trace: Signal) -> float:
    return float(np.ptp(centred(_places(trace)), axis=1).max()) or 1.0


def _sampled(rate: float, trace: Signal, rng: Generator) -> Signal:
    every = max(round(trace.rate / rate), 1)
    return trace.replace(data=trace.data[:, ::every], rate=trace.rate / every)


def _pixels(across: int, trace: Signal, rng: Generator) -> Signal:
    return _moved(trace, np.round(_places(trace) * across / _width(trace)))


def _turned(trace: Signal, rng: Generator) -> Signal:
    angle = np.radians(10) * rng.choice([-1, 1])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return _moved(trace, turn @ _places(trace))


def _jitter(trace: Signal, rng: Generator) -> Signal:
    return _moved(trace, rng.normal(_places(trace), 0.01 * _width(trace)))


def _line(trace: Signal, rng: Generator) -> Signal:
    along = np.linspace(0, 1, trace.data.shape[1])
    return _moved(trace, rng.normal([along, along * rng.uniform(-1, 1)], 0.002) * _width(trace))


def _dot(trace: Signal, rng: Generator) -> Signal:
    return _moved(trace, rng.normal(100, 0.5, (2, trace.data.shape[1])).round())


TROUBLES = (
    Trouble("no pressure", lambda trace, rng: trace.pick(["x", "y"])),
    Trouble("33 points a second", partial(_sampled, 33)),
    Trouble("300 pixels across", partial(_pixels, 300)),
    Trouble("turned by 10 degrees", _turned),
    Trouble("10 points a second", partial(_sampled, 10), "fault"),
    Trouble("30 pixels across", partial(_pixels, 30), "fault"),
    Trouble("jitter of 1% of the width", _jitter, "fault"),
    Trouble("a straight line", _line, "junk"),
    Trouble("a dot", _dot, "junk"),
)
