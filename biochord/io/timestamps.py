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
# Seconds of signal within which late rows catch up, and the most that is put down to jitter.
_CATCH_UP, _MOST_JITTER = 5.0, 0.25


def stated_scale(name: str) -> float | None:
    """Seconds per unit, if a name such as `Time (ms)` or `pressMs` tells."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return next((k for k, unit in _UNITS.items() if re.search(rf"\b({unit})\b", words)), None)


def epoch_scale(value: float) -> float | None:
    """Seconds per unit, if this is a time since 1970 that falls between 2001 and 2096."""
    return next((scale for scale in _UNITS if 1e9 <= value * scale < 4e9), None)


def seconds(table: Table, column: int, rate: float | None = None) -> Array | None:
    """A column of numbers or clock times in seconds, or None if nothing tells its unit."""
    if table.is_numeric(column):
        return in_seconds(table.numbers(column), table.names[column] if table.names else "", rate)
    times = clock_seconds(cell for block in table.written(column) for cell in block.fillna(""))
    if np.isnan(times).all():
        return None
    for row, cell in table.cells[column][np.isnan(times)].dropna().items():
        if str(cell).strip().lower() not in NO_VALUE:
            raise ReadError(f"row {row + 1} of the data has no time in column {column + 1}.")
    return times


def in_seconds(values: Array, name: str, rate: float | None) -> Array | None:
    """Times from the first one on, or None if neither their name nor their size tells the unit."""
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return None
    step = float(np.median(np.diff(known))) or np.ptp(known) / len(known)
    since_1970 = epoch_scale(known[0]) if known[0] > 1e11 or step < 1 else None
    by_rate = next((scale for scale in _UNITS if rate and 0.8 < step * scale * rate < 1.25), None)
    # In any unit but seconds, a step under 0.2 would mean more than 5 kHz.
    scale = stated_scale(name) or since_1970 or (1.0 if step < 0.2 else by_rate)
    return (values - known[0]) * scale if scale else None


def named_times(table: Table, name: str, rate: float | None = None) -> Array | None:
    """`seconds` of the first column whose name matches, if there is one."""
    return next((seconds(table, column, rate) for column in table.find(name)), None)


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


def _in_bursts(times: Array, rate: float | None = None, closeness: float = 4) -> bool:
    """Whether rows arrive in packets: many follow the last `closeness` times as fast as usual."""
    steps = np.diff(times)
    quick = steps < np.minimum(steps, 1).mean() / closeness
    if not 0.4 < quick.mean() < 1:
        return False
    # Rows that are a plausible sample apart are short stretches between real pauses.
    step = np.median(steps[quick])
    return bool(step * rate < 0.5 if rate else step < 2e-4 or np.median(steps[~quick]) <= 1)


def lost_rows(times: Array, rate: float, least: float) -> Array:
    """How many samples were lost before each row, judged by when the rows arrived.

    A row's delay is its time of arrival less its place in the signal. After a late packet the
    rows catch up, and after a lost one they never do. So a loss is a step in the least delay
    still to come: of more than `least` seconds, and more than the delays' own jitter.
    """
    from scipy.ndimage import minimum_filter1d

    delays = (times - times[0]) * rate - np.arange(len(times))
    reach = min(round(_CATCH_UP * rate), len(times)) | 1
    ahead = minimum_filter1d(delays, reach, mode="nearest", origin=-(reach // 2))
    # A loss never makes the delay fall from one packet to the next, so the falls show the jitter.
    falls = -np.diff(delays[:-1][np.diff(delays) > 0.5])
    jitter = min(5 * np.median(falls[falls > 0]), _MOST_JITTER * rate) if (falls > 0).any() else 0
    lost, since = np.zeros(len(times), dtype=int), 0
    for row in np.flatnonzero(np.diff(ahead) > max(least * rate, jitter, 0.5)) + 1:
        lost[row] = round(ahead[row] - delays[max(since, row - reach // 2) : row].min())
        since = int(row)
    return lost


def _losses(times: Array, rate: float) -> Array:
    """`lost_rows` for a whole recording."""
    if np.mean(np.abs(np.diff(times) * rate - 1) < 0.5) > 0.98:
        return lost_rows(times, rate, 0)
    lost, ends = lost_rows(times, rate, _SHORTEST_GAP / 2), _burst_ends(times)
    # The last rows have no time to catch up, and the last packet may be cut short.
    tail = lost[min(ends[-1], max(0, len(lost) - round(rate))) :]
    tail[tail < np.median(np.diff(ends, prepend=-1)) + rate / 2] = 0
    return lost


def _burst_ends(times: Array) -> Array:
    """The last row of each packet but the final one. It has waited least since it was measured."""
    return np.flatnonzero((steps := np.diff(times)) >= np.minimum(steps, 1).mean() / 2)


def _burst_rate(times: Array) -> float:
    """The slope of rows against time between the losses; 0 if there are too few packets."""
    if len(ends := _burst_ends(times)) < 2:
        return 0
    at = times[ends] - times[0]
    # A first guess from spans of about a second, most of which have no loss.
    lag = int(np.clip(1 / np.median(np.diff(at)), 1, max(1, len(ends) // 4)))
    rate = float(np.median((ends[lag:] - ends[:-lag]) / (at[lag:] - at[:-lag])))
    for _ in range(2):
        _, run = np.unique(np.cumsum(_losses(times, rate))[ends], return_inverse=True)
        rows, seconds = (x - (np.bincount(run, x) / np.bincount(run))[run] for x in (ends, at))
        rate = float(rows @ rows / (rows @ seconds)) if rows.any() else rate
    is_whole = abs(round(rate) / rate - 1) * at[-1] < _SHORTEST_GAP / 2
    return float(round(rate)) if is_whole else float(f"{rate:.7g}")


def mean_rate(times: Array) -> float:
    """Rows a second, leaving out the pauses; 0 if the times cannot tell."""
    if _in_bursts(times):
        return _burst_rate(np.maximum.accumulate(times))
    steps = np.diff(times)
    # Where rows arrive unevenly, a wait of under a second is no pause.
    uneven = np.mean(np.abs(steps - np.median(steps)) < np.median(steps) / 2) < 0.98
    return _rate(times, _runs(times, 1.0 if uneven else 0.0))


def by_sample_clock(times: Array, data: Array, rate: float | None) -> Even:
    """For a device that samples evenly, whose timestamps only tell when the rows arrived.

    Rows keep their spacing. Timestamps give the gaps, and the rate if it is None.
    """
    times = np.maximum.accumulate(_checked(times))
    if not (rate := rate or mean_rate(times)):
        raise ReadError("its rows came in too few bursts to show its rate (give rate= in Hz).")
    _check_gaps(times, data, rate)
    places = np.arange(len(times)) + np.cumsum(_losses(times, rate))
    even = np.full((len(data), places[-1] + 1), np.nan)
    even[:, places] = data
    return Even(even, rate, places / rate)


def by_timestamp(times: Array, data: Array, rate: float | None, *, steady: bool = False) -> Even:
    """Interpolate between rows whose timestamps tell when they were measured.

    Timestamps in bursts tell only when the rows arrived, so there every row is a sample. `steady`
    says that the sensor samples evenly, as an amplifier does and a phone may not.
    """
    given = _checked(times)
    given -= given.min()
    order = np.argsort(given, kind="stable")
    times, data = given[order], data[:, order]
    repeats = np.diff(times, prepend=-1) == 0
    copies = repeats & ~(np.abs(np.diff(data, prepend=data[:, :1])) > 0).any(axis=0)
    if copies.sum() > 0.9 * repeats.sum():
        times, data = times[~copies], data[:, ~copies]
    if (steady or repeats.mean() < 0.4) and _in_bursts(times, rate, 4 if steady else 20):
        found = mean_rate(times)
        agreed = rate if rate and (not found or abs(rate / found - 1) < 0.1) else found
        clocked = by_sample_clock(times, data, agreed)
        placed = clocked.times[np.cumsum(~copies) - 1 if len(times) < len(given) else ...]
        return clocked._replace(times=placed[np.argsort(order)])
    times = _spread(times)
    runs = _runs(times)
    found = _rate(times, runs)
    if np.abs(times * found - np.arange(len(times))).max() < 1:
        return Even(data, rate if rate and abs(rate / found - 1) < 0.01 else found, given)
    step = np.median(steps := np.diff(times))
    # A steady clock of which some rows are missing keeps its own rate.
    is_steady = np.mean(np.abs(steps / step - 1) < 1e-3) > 0.8
    rate = rate or (float(f"{1 / step:.6g}") if is_steady else found)
    _check_gaps(times, data, rate)
    even = np.full((len(data), round(times[-1] * rate) + 1), np.nan)
    for run in runs:
        places = np.arange(round(times[run][0] * rate), round(times[run][-1] * rate) + 1)
        if len(places) == len(times[run]) and np.abs(times[run] * rate - places).max() < 0.3:
            even[:, places] = data[:, run]
        else:
            even[:, places] = [np.interp(places / rate, times[run], row[run]) for row in data]
    return Even(even, rate, given)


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
    most = max(limits.MAX_FILLER_VALUES, 10 * limits.total("timed", data.size))
    if limits.total("with gaps", min(count, 1e18)) > most:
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
