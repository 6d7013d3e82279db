"""From a table's time column to seconds, and from timed rows to evenly spaced samples."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.layout import NO_VALUE
from biochord.io.text import Table

# Android's loggers put a colon before the milliseconds too.
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,3}):(\d\d)(?:[.,:](\d+))?")
_UNITS = {
    1e-9: r"ns|nanos(econds?)?",
    1e-6: r"[uµμ]s|micros(econds?)?",
    1e-3: r"ms|msecs?|millis(econds?)?",
    1.0: r"s|secs?|seconds?",
}
# A wait is a gap if it is longer than this many usual steps, and than this many seconds.
_GAP_STEPS, _SHORTEST_GAP = 4, 0.1
# Seconds. Timestamps that tick more slowly, or jump back further, cannot place samples.
_COARSEST_STEP = 1.5


def stated_scale(name: str) -> float | None:
    """Seconds per unit, if a name such as `Time (ms)` or `pressMs` tells."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return next((k for k, unit in _UNITS.items() if re.search(rf"\b({unit})\b", words)), None)


def epoch_scale(value: float) -> float | None:
    """Seconds per unit, if this is a time since 1970 that falls between 2001 and 2096."""
    return next((scale for scale in _UNITS if 1e9 <= value * scale < 4e9), None)


def seconds(table: Table, column: int, rate: float | None = None) -> Array | None:
    """The column in seconds, or None if nothing tells its unit."""
    if not table.is_numeric(column):
        return _clock_times(table, column)
    return in_seconds(table.numbers(column), table.names[column] if table.names else "", rate)


def in_seconds(values: Array, name: str, rate: float | None) -> Array | None:
    """Times from the first one on, or None if neither their name nor their size tells the unit."""
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return None
    scale = stated_scale(name)
    if not scale:
        step = float(np.median(np.diff(known))) or np.ptp(known) / len(known)
        scale = (epoch_scale(known[0]) if known[0] > 1e11 or step < 1 else None) or _scale(
            step, rate
        )
    return (values - known[0]) * scale if scale else None


def named_times(table: Table, name: str, rate: float | None = None) -> Array | None:
    """`seconds` of the first column whose name matches, if there is one."""
    return next((seconds(table, column, rate) for column in table.find(name)), None)


def _scale(step: float, rate: float | None) -> float | None:
    # In any unit but seconds, so small a step would mean more than 5 kHz.
    if step < 0.2:
        return 1.0
    return next((scale for scale in _UNITS if rate and 0.8 < step * scale * rate < 1.25), None)


def _clock_times(table: Table, column: int) -> Array | None:
    """A column of clock times in seconds, or None if it holds none. Other text is an error."""
    times = clock_seconds(cell for block in table.written(column) for cell in block.fillna(""))
    if np.isnan(times).all():
        return None
    for row, cell in table.cells[column][np.isnan(times)].dropna().items():
        if str(cell).strip().lower() not in NO_VALUE:
            raise ReadError(f"row {row + 1} of the data has no time in column {column + 1}.")
    return times


def clock_seconds(cells: Iterable[str]) -> Array:
    """Seconds since the first of these dates with times, or times of day; NaN for other text.

    Only differences matter, so the date's order does not.
    """
    parts = np.fromiter(map(_clock_parts, cells), dtype=(float, 2))
    times, known = parts[:, 0].copy(), np.isfinite(parts[:, 0])
    # Midnight, or the turn of a 12-hour clock, or of the hour where only minutes are shown.
    turn = 43200 if parts[:, 1].any() else 3600
    steps = np.diff(times[known], prepend=times[known][:1])
    times[known] = np.cumsum(np.where(steps < -turn / 2, steps % turn, steps))
    return times


def _clock_parts(cell: str) -> tuple[float, bool]:
    """The seconds since midnight or since the full hour, and whether the hour is shown."""
    if not (found := _CLOCK.search(cell)):
        return np.nan, False
    hours, minutes, whole, fraction = found.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{whole}.{fraction}"), bool(found[1])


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
    if count > max(limits.MAX_FILLER_VALUES, 10 * data.size):
        raise ReadError(
            f"its {len(times):,} rows span {times[-1]:g} s, beyond the limit for gaps at {rate:g} "
            f"Hz. Look for a wrong time near row {np.diff(times).argmax() + 2} of the data."
        )
    limits.check_values(count)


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
