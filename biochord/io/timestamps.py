"""From rows with timestamps to evenly spaced samples, with NaN in the gaps."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io.limits import MAX_UNBACKED, check_values

_GAP_STEPS = 4
_SHORTEST_GAP = 0.1
_COARSEST_STEP = 1.5


class Even(NamedTuple):
    """Channels x samples at one rate, and the time in them of each row that was given."""

    data: Array
    rate: float
    times: Array


def too_coarse(times: Array) -> bool:
    """Whether these times say nothing of the rate, as epoch times in 32 bits do not."""
    steps = np.diff(np.unique(times))
    return not len(steps) or bool(np.median(steps) > _COARSEST_STEP)


def in_bursts(times: Array) -> bool:
    """Whether most rows follow the last almost at once, as they do when they arrive in packets."""
    steps = np.diff(times)
    return bool(np.median(steps) < np.minimum(steps, 1).mean() / 4 and np.mean(steps > 0) > 0.6)


def mean_rate(times: Array) -> float:
    """Rows a second, leaving out the pauses."""
    steps = np.diff(times)
    # Where rows arrive in bursts, the waits between those are no pauses.
    bursts = np.mean(np.abs(steps - np.median(steps)) < np.median(steps) / 2) < 0.98
    return _rate(times, _runs(times, 1.0 if bursts else 0.0))


def by_sample_clock(times: Array, data: Array, rate: float | None) -> Even:
    """For a device that samples evenly, whose timestamps only tell when the rows arrived.

    Rows keep their spacing. Timestamps give the gaps, and the rate if it is None.
    """
    times = np.maximum.accumulate(_checked(times))
    rate = rate or mean_rate(times)
    ticks = np.diff(times, prepend=-1 / rate) * rate
    steady = np.mean(np.abs(ticks - 1) < 0.5) > 0.98
    shortest, reach = 1.5 if steady else _SHORTEST_GAP * rate, round(2 * rate) + 1
    delays = times * rate - np.arange(len(times))
    _check_gaps(times, data, rate)
    lost = np.zeros(len(times), dtype=int)
    for row in np.flatnonzero(ticks > shortest):
        # A late packet is followed by a burst, so only a lasting delay is a loss.
        after = delays[row : row + reach].min()
        lasting = after - delays[row - 1]
        if steady:
            lost[row] = max(0, round(min(lasting, ticks[row] - 1)))
        elif lasting > shortest and row + reach // 2 < len(times):
            lost[row] = max(0, round(after - delays[max(0, row - reach) : row].min()))
    places = np.arange(len(times)) + np.cumsum(lost)
    even = np.full((len(data), places[-1] + 1), np.nan)
    even[:, places] = data
    return Even(even, rate, places / rate)


def by_timestamp(times: Array, data: Array, rate: float | None) -> Even:
    """For rows whose timestamps tell when they were measured: interpolate between them."""
    given = _checked(times)
    order = np.argsort(given, kind="stable")
    times, data = given[order] - given.min(), data[:, order]
    repeats = np.diff(times, prepend=-1) == 0
    copies = repeats & ~(np.abs(np.diff(data, prepend=data[:, :1])) > 0).any(axis=0)
    if copies.sum() > 0.9 * repeats.sum():
        times, data = times[~copies], data[:, ~copies]
    times = _spread(times)
    runs = _runs(times)
    found = _rate(times, runs)
    if np.abs(times * found - np.arange(len(times))).max() < 1:
        return Even(
            data, rate if rate and abs(rate / found - 1) < 0.01 else found, given - given.min()
        )
    rate = rate or _rate_with_losses(times, found)
    _check_gaps(times, data, rate)
    even = np.full((len(data), round(times[-1] * rate) + 1), np.nan)
    for run in runs:
        places = np.arange(round(times[run][0] * rate), round(times[run][-1] * rate) + 1)
        if len(places) == len(times[run]) and np.abs(times[run] * rate - places).max() < 0.3:
            even[:, places] = data[:, run]
        else:
            even[:, places] = [np.interp(places / rate, times[run], row[run]) for row in data]
    return Even(even, rate, given - given.min())


def _checked(times: Array) -> Array:
    if not np.isfinite(times).all():
        raise ReadError(f"row {np.isfinite(times).argmin() + 1} of the data has no time.")
    if len(back := np.flatnonzero(np.diff(times) < -_COARSEST_STEP)):
        raise ReadError(
            f"its time runs backwards at row {back[0] + 2} of the data. "
            "Save each recording as a file of its own, in the order of time."
        )
    if too_coarse(times):
        raise ReadError("its timestamps are too few or too coarse to place the samples.")
    shifted: Array = times - times[0]
    return shifted


def _check_gaps(times: Array, data: Array, rate: float) -> None:
    count = len(data) * times[-1] * rate
    if count > max(MAX_UNBACKED, 10 * data.size):
        raise ReadError(
            f"its {len(times):,} rows span {times[-1]:g} s, beyond the limit for gaps at {rate:g} "
            f"Hz. Look for a wrong time near row {np.diff(times).argmax() + 2} of the data."
        )
    check_values(count)


def _spread(times: Array) -> Array:
    """Rows that share a timestamp came as one batch, so space them out towards the next."""
    stamps, first, counts = np.unique(times, return_index=True, return_counts=True)
    if len(stamps) == len(times):
        return times
    steps = np.diff(stamps)
    usual = np.median(steps / counts[:-1])
    spacing = np.append(steps, np.inf) / counts
    spacing[spacing > 2 * usual] = usual
    if len(stamps) > 2 and counts[0] < counts[1]:
        # Recording began partway through the first tick of a coarse clock.
        spacing[0] = min(spacing[0], usual)
        stamps[0] = stamps[1] - counts[0] * spacing[0]
    within = np.arange(len(times)) - np.repeat(first, counts)
    spread: Array = np.repeat(stamps - stamps[0], counts) + within * np.repeat(spacing, counts)
    return spread


def _runs(times: Array, shortest: float = _SHORTEST_GAP) -> list[slice]:
    steps = np.diff(times)
    usual = np.quantile(steps[steps > 0], 0.75, method="lower")
    edges = [0, *(np.flatnonzero(steps > max(_GAP_STEPS * usual, shortest)) + 1), len(times)]
    return [slice(first, last) for first, last in pairwise(edges)]


def _rate(times: Array, runs: list[slice]) -> float:
    """The mean rate; a whole number where that moves no sample by half a step."""
    seconds = sum(times[run][-1] - times[run][0] for run in runs)
    rate = float((len(times) - len(runs)) / seconds)
    whole = round(rate)
    return float(whole) if whole and abs(whole - rate) * seconds < 0.5 else float(f"{rate:.7g}")


def _rate_with_losses(times: Array, mean: float) -> float:
    """The rate of a steady clock of which some rows are missing, or else the mean rate."""
    steps = np.diff(times)
    ticks = steps / np.median(steps)
    steady = np.mean(np.abs(ticks - 1) < 1e-3) > 0.8
    return float(f"{1 / np.median(steps):.6g}") if steady else mean
