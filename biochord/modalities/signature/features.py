"""Refuses what is no handwriting, and takes features that ignore place, size and unit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from scipy.ndimage import gaussian_filter1d

from biochord.arrays import Array
from biochord.errors import UnusableError
from biochord.features.strokes import RATE

_LEAST_SECONDS, _MOST_SECONDS = 0.3, 30.0
_LEAST_PLACES = 12
# Breadth over length, as standard deviations along the principal axes.
_LEAST_BREADTH = 0.03
# A turn back along either axis counts if it goes this share of the trace's size.
_LEAST_TURNS, _TURN_SIZE = 4, 0.02
_AMPLE_TURNS = 16
# No hand goes to and fro this often along both axes.
_FASTEST_HZ = 9.0

MIRRORED = np.array([1, -1, 1, -1, 1, -1, 1, -1, -1], np.float32)
"""What turning y over does to each column of `motion`."""

_SMOOTHING = 0.012 * RATE  # A standard deviation of 12 ms, in points.
_EVERY = 2  # From 100 to 50 points a second.
_OUTLINE_POINTS = 64
# In standard deviations of velocity: a pen this slow has no direction to speak of.
_STILL = 0.05


def check_writing(line: Array, inked: Array) -> float:
    """The quality from 0 to 1, which is higher for an intricate signature.

    Args:
        line: x and y at 100 Hz.
        inked: Which of those points are on the surface.

    Raises:
        UnusableError: It is a dot, a line, a few points or noise.
    """
    ink = line[:, inked]
    if ink.shape[1] < _LEAST_SECONDS * RATE:
        raise UnusableError("The trace has too few points; write your whole signature.")
    if line.shape[1] > _MOST_SECONDS * RATE:
        raise UnusableError(f"The writing takes over {_MOST_SECONDS:g} s; sign once, in one go.")
    if len(np.unique(ink[0] + 1j * ink[1])) < _LEAST_PLACES or not np.ptp(ink, axis=1).max():
        raise UnusableError("The trace is only a dot or a few; write your whole signature.")
    narrow, wide = np.linalg.eigvalsh(np.cov(ink))
    if not narrow > _LEAST_BREADTH**2 * wide:
        raise UnusableError("The trace is a straight line; write your whole signature.")
    hertz = np.diff(line).std(axis=1) / line.std(axis=1) * RATE / (2 * np.pi)
    if hertz.min() > _FASTEST_HZ:
        raise UnusableError(
            "The trace jumps about as no hand does; check the device and its clock."
        )
    size = _TURN_SIZE * np.ptp(ink, axis=1).max()
    turns = sum(len(scipy.signal.find_peaks(row, prominence=size)[0]) for row in (*line, *-line))
    if turns < _LEAST_TURNS:
        raise UnusableError("The trace is too plain to be a signature; write your whole name.")
    return min(turns / _AMPLE_TURNS, 1.0)


def motion(line: Array) -> Array:
    """Points at 50 Hz x 9 standardised columns, from x and y at 100 Hz.

    They are velocity, acceleration and jerk in x and in y, acceleration along and across the
    path, and height.
    """
    velocity = _slope(line)
    velocity /= velocity.std(axis=1, keepdims=True)
    speed, push = np.hypot(*velocity), _slope(velocity)
    across = (velocity[0] * push[1] - velocity[1] * push[0]) / (speed + _STILL)
    return _columns(np.array([*velocity, *push, *_slope(push), _slope(speed), across, line[1]]))


def pressing(pressure: Array) -> Array:
    """The same points x 1: standardised pressure, so that no device's scale matters."""
    return _columns(gaussian_filter1d(pressure, _SMOOTHING, mode="nearest")[None])


def outline(line: Array) -> dict[str, Array]:
    """Position and velocity at 64 even times, for matchers that need one length."""
    count = line.shape[1]
    smooth = gaussian_filter1d(line, count / _OUTLINE_POINTS, mode="nearest")
    at = np.linspace(0, count - 1, _OUTLINE_POINTS)
    places = np.array([np.interp(at, np.arange(count), row) for row in smooth])
    rows = _standardised(np.vstack([places, np.gradient(places, axis=1)]))
    return dict(zip(("x", "y", "vx", "vy"), rows, strict=True))


def imitated(blocks: Mapping[str, Any], rng: np.random.Generator) -> dict[str, Array]:
    """The `motion` of a made-up skilled forgery, from the features of a real signature.

    The forger draws the same line up to half again as slowly. The best keep the owner's rhythm,
    and the worst go at an even speed. There is no pressure, which then does not count.
    """
    # Standardising took away the mean velocity, which the outline still shows.
    steps = np.diff(np.vstack([blocks["outline"]["x"], blocks["outline"]["y"]]))
    velocity = blocks["motion"][:, :2].T + (steps.mean(axis=1) / steps.std(axis=1))[:, None]
    clock = np.cumsum((np.hypot(*velocity) + _STILL) ** rng.random())
    times = np.linspace(clock[0], clock[-1], round(_EVERY * len(clock) * rng.uniform(1, 1.5)))
    line = np.array([np.interp(times, clock, row) for row in velocity.cumsum(axis=1)])
    return {"motion": motion(line)}


def _slope(rows: Array) -> Array:
    slopes: Array = gaussian_filter1d(rows, _SMOOTHING, order=1, mode="nearest")
    return slopes


def _standardised(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    scaled: Array = centred / (centred.std(axis=1, keepdims=True) + 1e-30)
    return scaled.astype(np.float32)


def _columns(rows: Array) -> Array:
    return np.ascontiguousarray(_standardised(rows)[:, ::_EVERY].T)
