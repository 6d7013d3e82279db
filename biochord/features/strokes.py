"""Pen and finger traces: a `Signal` with the channels x and y, which are NaN in the air."""

from itertools import pairwise

import numpy as np
import scipy

from biochord.arrays import Array, true_runs
from biochord.signals import Signal

RATE = 100.0
"""Handwriting has little above 20 Hz, so this many points a second lose nothing."""
LEAST_RATE = 15.0
"""Fewer points a second miss the turns, and make all writers look alike."""
LONGEST_SECONDS = 120.0


def is_trace(recording: object) -> bool:
    """Whether this is a signal of positions in a plane."""
    names = {name.casefold() for name in getattr(recording, "channels", ())}
    return isinstance(recording, Signal) and {"x", "y"} <= names


def on_grid(times: Array, values: Array, strokes: Array, rate: float = RATE) -> Array:
    """Evenly sampled channels from the first point to the last, with NaN between strokes.

    Args:
        times: Each point's seconds, rising within a stroke.
        values: Channels x points, all finite.
        strokes: Each point's stroke, as a number that never falls.
        rate: Samples per second.

    Examples:
        >>> times = np.array([0, 0.2, 0.5, 0.6])
        >>> on_grid(times, np.array([[0, 4, 7, 8]]), np.array([0, 0, 1, 1]), rate=10)
        array([[ 0.,  2.,  4., nan, nan,  7.,  8.]])
    """
    at = (times - times[0]) * rate
    data = np.full((len(values), round(at[-1]) + 1), np.nan)
    edges = [0, *(np.flatnonzero(np.diff(strokes)) + 1), len(at)]
    for start, stop in pairwise(edges):
        own, points = at[start:stop], values[:, start:stop]
        grid = np.arange(round(own[0]), round(own[-1]) + 1)
        # Straight lines between sparse points would put a corner at each of them.
        curve = scipy.interpolate.make_interp_spline(own, points, k=min(3, len(own) - 1), axis=1)
        data[:, grid] = curve(grid.clip(own[0], own[-1]))
    return data


def joined_up(
    trace: Signal, further: tuple[str, ...] = (), lift: float = LONGEST_SECONDS
) -> tuple[Array, Array]:
    """The trace as one line at `RATE`: strokes are joined straight, within `lift` seconds.

    Returns:
        x, y and the further channels x points, and whether each point is on the surface.
    """
    data = trace.pick(["x", "y", *further]).data
    inked = _known(data)
    if trace.rate != RATE and inked.any():
        if trace.rate >= 2 * RATE:
            inked &= np.arange(len(inked)) % int(trace.rate // RATE) == 0
        at, strokes = np.flatnonzero(inked), np.cumsum(~_known(data))
        data = on_grid(at / trace.rate, data[:, at], strokes[at]) if len(at) else data[:, :0]
        inked = _known(data)
    if not len(at := np.flatnonzero(inked)):
        return data[:, :0], inked[:0]
    places = np.cumsum(np.minimum(np.diff(at, prepend=at[0]), round(lift * RATE)))
    every = np.arange(places[-1] + 1)
    return np.array([np.interp(every, places, row[at]) for row in data]), np.isin(every, places)


def stroke_starts(trace: Signal) -> Array:
    """The seconds at which the pen comes down."""
    runs = true_runs(_known(trace.pick(["x", "y"]).data))
    return np.array([start / trace.rate for start, _ in runs])


def _known(data: Array) -> Array:
    return np.asarray(np.isfinite(data).all(axis=0))
