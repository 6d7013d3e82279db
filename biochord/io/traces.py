"""Tables of pen and finger points: with a header in any device's words, or as SVC2004 has them.

A file holds one signature, with a row for each point: at most 200,000, within 120 s. Names may have
any letter case, and other columns are ignored.

- **Position:** `x` and `y`, or names such as `clientX` and `pos_y`, in any unit.
- **Time:** `time`, `t` or `timestamp`, as numbers or clock times. Without a unit in the name, the
  one is taken that puts 0.25 to 250 ms between points. Without the column, give `rate`.
- **Optional channels:** `pressure` or `force`, `azimuth`, `altitude`, `tilt_x` and `tilt_y`. One
  with gaps is left out.
- **Lifts:** a flag such as `pen_down` or `buttons`, an `event` such as "pointerup", a new `stroke`
  number, a pressure of 0, an empty position, or a silence.

Without a header, the columns are SVC2004's: x, y, milliseconds and button, and in task 2 also
azimuth, altitude and pressure. The first line may give the number of points.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError, ReadError
from biochord.features.strokes import LEAST_RATE, LONGEST_SECONDS, RATE, on_grid
from biochord.io.formats import Format, Source
from biochord.io.labels import split_unit, suits
from biochord.io.layout import find_header, split
from biochord.io.tables import stated_rate
from biochord.io.text import Table, first_lines, parse_table
from biochord.io.timestamps import seconds, stated_scale
from biochord.signals import Sample, Signal

MOST_STROKES, MOST_POINTS = 1000, 200_000
# The pen was lifted if no point came for this many usual steps, clipped to this range of seconds.
_LIFT_STEPS, _LIFT_SECONDS = 4.5, (0.045, 0.15)
# Seconds by which time may step back, as it does when a clock is corrected.
_MOST_SETBACK = 0.05

_AXIS = (
    "(offset|client|page|screen|canvas|raw|pen|touch|pointer|mouse|point|(precise)?location"
    "|pos(ition)?|coord(inate)?s?|axis)?{0}(pos(ition)?|coord(inate)?s?|axis|px|pixels?|[mc]m|pt)?"
)
# Names in lower case, without units in brackets and without anything between their words.
_ROLES = {
    "x": _AXIS.format("x"),
    "y": _AXIS.format("y"),
    "time": r"((event|elapsed|unix|epoch|relative)?(time(stamps?)?|ts?)|elapsed|datetime|zeit)"
    r"([mun]?s|m?secs?|(milli|micro|nano)?(s|seconds))?|ms|millis(econds)?|secs?|seconds",
    "pressure": r"(pen|tip|touch|normal(i[sz]ed)?|axis)?(pressure|force)(level|raw)?|p|press",
    "azimuth": r"(pen)?azimuth(angle)?(deg|rad)?|az|orientation",
    "altitude": r"(pen)?(altitude|elevation|inclination)(angle)?(deg|rad)?|alt",
    "tilt_x": r"tiltx|xtilt",
    "tilt_y": r"tilty|ytilt",
    "down": r"(is)?(pen|tip|finger|touch|mouse)?(down|pressed|(in)?contact|touching|drawing)"
    r"|(pen|touch|button)(stat(e|us))?|buttons|tip(switch)?|stat(e|us)|onsurface",
    "up": r"(is)?(pen|finger)?(up|lifted|hover(ing)?|inair)",
    "event": r"(event|touch|pointer|motion)?(event|action|phase)(type|name|masked)?|type",
    "stroke": r"stroke(id|index|n(o|r|um|umber))?",
}
_CHANNELS = ("pressure", "azimuth", "altitude", "tilt_x", "tilt_y")
_SVC2004 = ["x", "y", "time", "button", "azimuth", "altitude", "pressure"]
_LEAVES = r"up|end|cancel|lift|release|hover|air|leave|^(?:false|no|off|0)$"
_LANDS = r"down|start|beg[ai]n|press|contact|^(?:true|yes|on|1)$"
# MotionEvent's down, up, move, cancel, and three kinds of hovering.
_ANDROID = {0: "down", 1: "up", 2: "move", 3: "up", 7: "hover", 9: "hover", 10: "hover"}
# Seconds from one point to the next. No two units of time both give a step within this range.
_STEPS = (0.00025, 0.25)


def trace_from_points(
    time: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    *,
    down: ArrayLike | None = None,
    stroke: ArrayLike | None = None,
    **further: ArrayLike,
) -> Signal:
    """A pen or finger trace at 100 Hz, whose channels are NaN while nothing touches.

    One with under 15 points a second keeps its own rate, so that the quality gate refuses it.

    Args:
        time: Each point's seconds. They may be uneven, and a silence counts as a lift.
        x: In any unit, from any origin.
        y: The same, upwards or downwards.
        down: Whether each point touches; all do by default.
        stroke: Anything that changes from one stroke to the next.
        further: Other channels by name, such as `pressure`. One with gaps is left out.

    Examples:
        >>> trace_from_points([0, 0.012, 0.03, 0.5], [1, 2, 4, 9], [5, 5, 6, 2])
        Signal(2 x 0.51 s at 100 Hz, unit unknown: x, y)
    """
    try:
        times, *rows = np.array([time, x, y, *further.values()], dtype=float)
        touching = np.isfinite([times, *rows[:2]]).all(axis=0)
        touching &= True if down is None else np.asarray(down, dtype=bool)
        labels = np.broadcast_to(0 if stroke is None else stroke, len(times))
    except (TypeError, ValueError) as error:
        raise InputError(f"A trace needs one number per point in each channel: {error}") from error
    if not touching.any():
        raise InputError("The trace has no point at which the pen is down.")
    at = np.flatnonzero(touching)
    channels = {name: row[at] for name, row in zip(["x", "y", *further], rows, strict=True)}
    channels = {name: row for name, row in channels.items() if np.isfinite(row).all()}
    times = _rising(times[at], at)
    steps = np.diff(times)
    usual = np.median(steps[steps > 0.1 / RATE]) if (steps > 0.1 / RATE).any() else 0
    lifts = (np.diff(at) > 1) | (labels[at[1:]] != labels[at[:-1]])
    lifts |= steps > np.clip(_LIFT_STEPS * usual, *_LIFT_SECONDS)
    if lifts.sum() >= MOST_STROKES:
        raise InputError(f"The trace has over {MOST_STROKES:,} strokes, which is the limit.")
    points = _thinned(np.array([times, np.cumsum([False, *lifts]), *channels.values()]))
    rate = float(1 / usual) if usual * LEAST_RATE > 1 else RATE
    return Signal(on_grid(points[0], points[2:], points[1], rate), rate, channels=list(channels))


def _rising(times: Array, rows: Array) -> Array:
    latest = np.maximum.accumulate(times)
    if (back := latest - times > _MOST_SETBACK).any():
        raise InputError(
            f"The time runs backwards at point {rows[back.argmax()] + 1}. Give one signature, "
            "with its points in the order written."
        )
    since: Array = latest - latest[0]
    if since[-1] > LONGEST_SECONDS:
        raise InputError(
            f"The trace lasts {since[-1]:.0f} s, and the limit is {LONGEST_SECONDS:g}. Give one "
            "signature, and check the unit of its time."
        )
    return since


def _thinned(points: Array) -> Array:
    """Rows of time, stroke and values, with points that came at once replaced by their mean.

    A curve through two places at nearly one time would swing far beyond them.
    """
    firsts, since, stroke = [], -np.inf, -1
    for index, (now, own) in enumerate(points[:2].T.tolist()):
        if own != stroke or now - since > 0.55 / RATE:
            firsts.append(index)
            since, stroke = now, own
    means: Array = np.add.reduceat(points, firsts, axis=1) / np.diff([*firsts, points.shape[1]])
    return means


def _roles(names: Sequence[str]) -> dict[str, list[int]]:
    plain = [re.sub(r"[(\[].*|[^a-z0-9]", "", n.lower().replace("µ", "u")) for n in names]
    found = {
        role: [column for column, name in enumerate(plain) if re.fullmatch(pattern, name)]
        for role, pattern in _ROLES.items()
    }
    return {role: columns for role, columns in found.items() if columns}


def _is_header(names: list[str]) -> bool:
    """x and y with something that only a pen has, or with nothing that it has not."""
    roles = _roles(names)
    known = sum(map(len, roles.values())) == sum(map(bool, names))
    penlike = roles.keys() & {"pressure", "down", "up", "stroke"} or "pointertype" in names
    is_motion = any(suits(split_unit(name)[1], "gait") for name in names)
    fits = known or (penlike and "z" not in names)
    return bool({"x", "y"} <= roles.keys() and fits and not is_motion)


def _recognises(source: Source) -> bool:
    if "\0" in source.head or source.modality not in (None, "signature"):
        return False
    if source.modality or find_header(lines := first_lines(source.head)[:30], _is_header):
        return True
    rows = [split(line, " ") for line in lines if line.strip()][:4]
    counted = [len(row) for row in rows] in ([1, 4, 4, 4], [1, 7, 7, 7])
    return counted and all(cell.isdigit() for row in rows for cell in row)


def _read(source: Source) -> Sample:
    table = parse_table(source.text())
    if len(table.cells) > MOST_POINTS:
        raise ReadError(f"it has over {MOST_POINTS:,} points, which is the limit for a signature.")
    table = table if table.names else _as_svc2004(table)
    roles = _roles(table.names)
    if missing := [axis for axis in "xy" if axis not in roles]:
        found = ", ".join(name[:30] for name in table.names[:24])
        raise ReadError(f"a signature needs a column {' and '.join(missing)}; it has {found}.")
    further = {name: table.numbers(roles[name][0]) for name in _CHANNELS if name in roles}
    x, y = (table.numbers(roles[axis][0]) for axis in "xy")
    if np.isnan(x).all() or np.isnan(y).all():
        raise ReadError(f"its column {'x' if np.isnan(x).all() else 'y'} is empty.")
    down = np.ones(len(x), dtype=bool)
    for role in ("down", "up", "event"):
        for column in roles.get(role, ()):
            down &= _touching(table, column, role)
    # A screen that cannot measure pressure reports 0 throughout.
    if "pressure" in further and (further["pressure"][down] > 0).any():
        down &= further["pressure"] != 0
    stroke = table.cells[roles["stroke"][0]].ffill().factorize()[0] if "stroke" in roles else None
    times = _seconds(table, roles.get("time", []), source)
    return {"signature": trace_from_points(times, x, y, down=down, stroke=stroke, **further)}


def _as_svc2004(table: Table) -> Table:
    """x, y, time and button; in task 2 also azimuth, altitude and pressure. A count comes first."""
    cells, count = table.cells, None
    if cells.shape[1] > 1 and cells.iloc[0, 1:].isna().all():
        cells, count = cells.iloc[1:], table.numbers(0)[0]
    if cells.shape[1] not in (4, 7) or not cells[3].dropna().isin([0, 1]).all():
        raise ReadError(
            "its columns have no names, and are not those of SVC2004. Add a header line, such as "
            "time,x,y,pressure."
        )
    if count is not None and count > 1.05 * len(cells):
        raise ReadError(f"it is truncated: it announces {count:g} points, but has {len(cells)}.")
    return Table(table.above, _SVC2004[: cells.shape[1]], cells)


def _touching(table: Table, column: int, role: str) -> Array:
    """What a column of flags, states or events says of each row; True where it says nothing."""
    cells = table.cells[column]
    if table.is_numeric(column):
        values = table.numbers(column)
        if role != "event":
            # A browser's `button` is -1 in a move, and a pen's side button may never be pressed.
            idle = "button" in table.names[column].lower() and not (values > 0).any()
            return np.asarray(idle | np.isnan(values) | ((values > 0) == (role == "down")))
        if not (values == 2).any():
            return np.ones(len(cells), dtype=bool)
        cells = cells.map(_ANDROID)
    words = cells.astype("string").fillna("").str.strip().str.lower()
    leaves = words.str.contains(_LEAVES).to_numpy(bool)
    lands = words.str.contains(_LANDS).to_numpy(bool) & ~leaves
    if role == "up":
        return np.asarray(~(lands | words.isin(["up"]).to_numpy(bool)))
    if not lands.any():
        return np.asarray(~leaves)
    # A move touches if the last event before it was a landing.
    latest = np.maximum.accumulate(np.where(lands | leaves, np.arange(len(words)), -1))
    first_leaves = leaves[(lands | leaves).argmax()]
    return np.asarray(np.where(latest < 0, first_leaves, lands[latest]))


def _seconds(table: Table, columns: Sequence[int], source: Source) -> Array:
    if not columns:
        if not (rate := stated_rate(table) or source.rate):
            raise ReadError(
                "it has no time column, and does not state its rate (give rate= in Hz)."
            )
        return np.arange(len(table.cells)) / rate
    column = columns[0]
    numeric = table.is_numeric(column)
    scale = stated_scale(table.names[column]) if numeric else 1.0
    if (times := table.numbers(column) if numeric else seconds(table, column)) is None:
        raise ReadError(f"row 1 of the data has no time in column {column + 1}.")
    steps = np.abs(np.diff(times[np.isfinite(times)]))
    if not (steps > 0).any():
        if len(steps) > 1:
            raise ReadError(f"its column {table.names[column]!r} never changes, so it is no time.")
        return times * 0
    step = np.median(steps[steps > 0])
    if scale is None:
        fitting = (s for s in (1.0, 1e-3, 1e-6, 1e-9) if _STEPS[0] <= step * s < _STEPS[1])
        scale = next(fitting, 1.0)
        if step == 1 and (steps == 1).all():
            if not source.rate:
                raise ReadError(
                    f"its column {table.names[column]!r} counts 1, 2, 3. Give rate= in Hz, or name "
                    "the unit, as in time_ms."
                )
            scale = 1 / source.rate
    if (steps == 0).mean() > 0.9:
        raise ReadError("its times are too coarse for a signature. Write them to the millisecond.")
    return np.asarray((times - np.nanmin(times)) * scale)


TRACE = Format(_read, recognises=_recognises)
