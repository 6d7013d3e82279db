"""Files of typing: browser events, tables of presses and releases, and tables of timings.

- **Events, as JSON, JSON Lines or a table:** `type` or `action` (`keydown` and `keyup`, `press` and
  `release`, 1 and 0...); `t`, `time` or `timeStamp`; `code`, `keyCode`, `key` or `name`; optionally
  `repeat`. A key with an empty or unknown type is an error.
- **Presses, as a table or JSON:** `press` and `release` (or `PRESS_TIME`, `down`, `up`...);
  optionally a key.
- **Timings, as in the CMU set:** `H.*` for each key, and `DD.*` or `UD.*` for each pair; a row is a
  sample.

Presses pair by physical key and are named as in browsers (`KeyA`); characters are placed by the US
layout. A held key counts once, a lost release is NaN, and input from a phone's keyboard is
`Process`, which the gate refuses. The unit of time is the one stated, or else the only one in which
the median hold lasts 4 to 800 ms; `unit="s"` or `"ms"` overrides it. Rows such as `Total` or `Mean`
below a table are skipped.

Times may be clock times, and keys may be quoted as pynput writes them (`'t'`, `Key.space`). Of 1
and 0, the press is the one that keys begin with. A log without a header is recognised by words such
as `press`; with numbers only, it needs `modality="keystroke"`.

`read_all` gives each repetition, sentence or person in a file as a sample, and `channels=N` picks
the Nth. `read` joins one person's sentences into a single sample.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import layout, limits
from biochord.io.formats import Format, Source
from biochord.io.keys import (
    DOWN,
    KEY_FIELDS,
    KIND_FIELDS,
    TIME_UNITS,
    UP,
    check_skipped,
    field_name,
    key_code,
    keystrokes_from_events,
    physical_key,
)
from biochord.io.labels import TIME_NAME
from biochord.io.layout import as_number, is_number
from biochord.io.text import first_lines, text_rows, ungrouped
from biochord.io.timestamps import clock_seconds, epoch_scale, stated_scale
from biochord.signals import Keystrokes, Sample

# Bytes of memory for each cell while it is read.
_CELL_BYTES = 300
_TIME_FIELD = r"(time(stamp)?|at|t)?(ms|s|us|ns|sec(onds)?)?"
_PRESS = re.compile(rf"(t|time|key)?(press(ed)?|down){_TIME_FIELD}")
_RELEASE = re.compile(rf"(t|time|key)?(released?|up){_TIME_FIELD}")
_TIMING = re.compile(r"(?i)(h|dd|ud)[._]\S")
_TOTAL = re.compile(
    r"(?i)((grand |sub)?totals?|sum(me)?|gesamt|mean|average|avg|mittelwert|median|sd|std|stdev):?"
)
_SENTENCE = re.compile(r"(test)?(section|sentence)(id|index|number)")
_SEPARATE = re.compile(
    r"(participant|subject|user|person|session|rep|repetition|attempt|trial|sample)(id|index)?"
)
Rows = Sequence[Mapping[str, Any]]

_ACTION_FIELDS = (*KIND_FIELDS, "direction", "pressed", "ispressed", "isdown", "down", "updown")
_CLOCK_FIELDS = ("ts", "datetime", "date", "eventtime", "unixtime", "millis")
# As `field_name` spells them, so that "10" is 1.0.
_FLAGS = {"1": True, "10": True, "true": True, "0": False, "00": False, "false": False}
_WORDS = {word for word in (*DOWN, *UP, "keypress") if len(word) > 1}
_JSON_START = r'[\s\[]*\{\s*"'
_BARE_KEY = re.compile(r"""(?<![^,;\t| \n])'([,;| "])'(?![^,;\t| \n])""")


def _check_cells(count: int, held: int) -> None:
    limits.check_count(count, min(limits.MAX_KEY_CELLS, max(100_000, 2 * held)), "cells")
    limits.check_memory(_CELL_BYTES * count)


def _json(source: Source) -> list[Sample]:
    """A list of events, an object that holds one, a list of either, or one of these a line."""
    text, at, values = source.text(limits.MAX_KEY_BYTES), 0, []
    _check_cells(sum(map(text.count, ",[{")), len(text))
    begins, decoder = re.compile(r"[^\s,]"), json.JSONDecoder()
    while found := begins.search(text, at):
        try:
            value, at = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise ReadError(f"it is truncated or no JSON: see line {error.lineno}.") from None
        values.append(value)
    return _samples(_event_lists(values), source)


def _event_lists(value: Any) -> list[Rows]:
    inner = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(inner, list):
        return []
    if nested := [rows for part in inner if _has_objects(part) for rows in _event_lists(part)]:
        return nested
    return [value] if isinstance(value, list) and any(isinstance(v, dict) for v in value) else []


def _has_objects(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else [value]
    return any(isinstance(p, list) and p and isinstance(p[0], dict | list) for p in parts)


def _table(source: Source) -> list[Sample]:
    text = source.text(limits.MAX_KEY_BYTES)
    if re.search(r"(?<!\w)'\w'", text):
        # pynput's ',' and ' ' stand unescaped in a log, where they would split their cell.
        text = _BARE_KEY.sub(lambda key: key_code(key[1]), text)
    lines = first_lines(text)
    header = layout.find_header(lines, _is_header)
    top = header or layout.find_header(lines, _is_event)
    separator, first = top or (layout.find_separator(lines), 0)
    _check_cells(text.count(separator) + text.count("\n"), len(text))
    rows = [row for _, row in text_rows(text, separator, first)]
    names = rows.pop(0) if header else _guess_header(rows)
    names = [name.strip(" \"'")[: limits.MAX_LABEL] for name in names]
    _check_cells(len(names) * len(rows), len(text))
    if long := [n for n, row in enumerate(rows, 1) if "".join(row[len(names) :]).strip()]:
        raise ReadError(f"row {long[0]} of the data has more cells than the header.")
    named = [dict(zip(names, row + [""] * len(names), strict=False)) for row in rows]
    # A spreadsheet may have sums and means below its table. A label that recurs is somebody's id.
    labels = [next(filter(None, map(str.strip, row)), "") for row in rows]
    while len(named) > 1 and _TOTAL.fullmatch(last := labels.pop()) and last not in labels:
        named.pop()
    return _samples([named], source)


def _is_header(names: Sequence[str]) -> bool:
    fields = {field_name(name) for name in names}
    # "name" and "type" are common in tables of other things.
    keys = {*KEY_FIELDS} - (set() if "eventtype" in fields else {"name"})
    has_events = fields & {*_ACTION_FIELDS} and fields & keys
    known = has_events or _press_and_release(names) or _timing_columns(names)["h"]
    return bool(known) and not any(map(is_number, names[:1]))


def _is_table(source: Source) -> bool:
    if "\0" in source.head:
        return False
    lines = first_lines(source.head)[:30]
    worded = [line for line in lines if re.search(r"[a-df-z]", line)]
    if source.modality == "keystroke" or layout.find_header(worded + lines[-5:], _is_header):
        return True
    # Without a header, every row must be an event: a signal's markers may say "press" too.
    found = layout.find_header(worded, _is_event)
    rows = layout.last_lines(lines)[:-1]
    return bool(found and rows and all(_is_event(layout.split(row, found[0])) for row in rows))


def _press_and_release(names: Sequence[str]) -> list[str]:
    found = [[n for n in names if kind.fullmatch(field_name(n))] for kind in (_PRESS, _RELEASE)]
    return [columns[0] for columns in found] if all(found) else []


def _timing_columns(names: Sequence[str]) -> dict[str, list[str]]:
    columns = defaultdict(list)
    for name in names:
        if match := _TIMING.match(name):
            columns[match[1].lower()].append(name)
    return columns


def _parts(rows: Rows, source: Source) -> list[Rows]:
    """The rows of each sample. One person's sentences stay together, unless asked for apart."""
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise ReadError("it holds no key presses, or something else among them.")
    # Each row is asked for the first row's fields.
    _check_cells(len(rows[0]) * len(rows), 5 * sum(map(len, rows)))
    if not (rows := _with_numbers(rows)):
        return []
    if _timing_columns(list(rows[0]))["h"]:
        return [[row] for row in rows]
    kinds = [_SEPARATE, _SENTENCE] if source.apart or source.channels else [_SEPARATE]
    ids = [name for name in rows[0] if any(kind.fullmatch(field_name(name)) for kind in kinds)]
    groups: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for row in rows:
        groups[str([row.get(name) for name in ids])].append(row)
    return list(groups.values())


def _with_numbers(rows: Rows) -> Rows:
    """The rows with their times as numbers, while a faulty cell can still be named by its row."""
    names = list(rows[0])
    timings, pair = _timing_columns(names), _press_and_release(names)
    if timings["h"]:
        timed = [name for columns in timings.values() for name in columns]
        columns = {name: _key_times([row.get(name) for row in rows])[0] for name in timed}
    elif pair:
        (down, is_clock), (up, _) = (_key_times([row.get(name) for row in rows]) for name in pair)
        if is_clock:
            # Both columns must count from one moment.
            down, up = _key_times([row.get(n) for row in rows for n in pair])[0].reshape(-1, 2).T
            rows = [{k: v for k, v in row.items() if k not in pair} for row in rows]
            pair = ["press_s", "release_s"]
        columns = dict(zip(pair, (down, up), strict=True))
    else:
        return _as_events(rows)
    return [{**row, **{k: v[n] for k, v in columns.items()}} for n, row in enumerate(rows)]


def _samples(tables: list[Rows], source: Source) -> list[Sample]:
    parts = [part for rows in tables for part in _parts(rows, source)]
    if not parts:
        raise ReadError("it holds no list of key events, or no key presses. Save a signal as CSV.")
    limits.check_parts(len(parts), source.path.stat().st_size, "separate samples")
    names = list(parts[0][0])
    timings, pair = _timing_columns(names), _press_and_release(names)
    timed = [] if timings["h"] else pair or _time_field(names[:1])

    def convert(rows: Rows, unit: str) -> Keystrokes:
        if timings["h"]:
            return _from_timings(rows[0], timings, TIME_UNITS[unit])
        if pair:
            return _from_presses(rows, pair, TIME_UNITS[unit])
        return keystrokes_from_events(rows, unit=unit)

    typed = [convert(rows, "s") for rows in parts]
    parts = [rows for rows, one in zip(parts, typed, strict=True) if len(one)]
    if not parts:
        raise ReadError("it holds no key presses.")
    unit = _unit(typed, [(name, parts[0][0][name]) for name in timed], source)
    if source.channels:
        numbers = [int(name) if name.isdecimal() else 0 for name in source.channels]
        if not all(0 < number <= len(parts) for number in numbers):
            raise ReadError(f"channels= picks one of its samples by number, 1 to {len(parts):,}.")
        parts = [parts[number - 1] for number in numbers]
    return [{"keystroke": convert(rows, unit)} for rows in parts]


def _from_presses(rows: Rows, columns: list[str], scale: float) -> Keystrokes:
    down, up = (np.array([row[name] for row in rows]) for name in columns)
    kept = np.isfinite(down)
    keys = [physical_key(row) for row in rows]
    named = [key or "Unknown" for key, keep in zip(keys, kept, strict=True) if keep]
    origin = down[kept].min(initial=np.inf)
    # A release before its press belongs to another press.
    up = np.where(up >= down, up, np.nan)
    press, release = (np.array([down, up])[:, kept] - origin) * scale
    return Keystrokes(press, release, named if any(keys) else None)


def _from_timings(
    row: Mapping[str, Any], columns: dict[str, list[str]], scale: float
) -> Keystrokes:
    holds, downs, flights = (np.array([row[n] for n in columns[k]]) for k in ("h", "dd", "ud"))
    if len(holds) - 1 not in (len(downs), len(flights)):
        raise ReadError("it needs an H column for each key, and DD or UD for each pair of keys.")
    pairs = zip(columns["h"], columns["dd"] or columns["ud"], strict=False)
    if not all(pair[3:].lower().startswith(hold[2:].lower()) for hold, pair in pairs):
        raise ReadError("its H, DD and UD columns must stand in the order of typing.")
    steps = downs if len(downs) == len(holds) - 1 else holds[:-1] + flights
    press = np.cumsum([0, *steps])
    return Keystrokes(press * scale, (press + holds) * scale)


def _unit(typed: list[Keystrokes], times: list[tuple[str, Any]], source: Source) -> str:
    """The unit of time: as given, as stated, or the only unit in which a finger holds a key."""
    if source.unit:
        if source.unit not in TIME_UNITS:
            raise ReadError(f"unit= for key times is one of {', '.join(TIME_UNITS)}.")
        return source.unit
    for name, first in times:
        if scale := stated_scale(name) or epoch_scale(first):
            return next(unit for unit, size in TIME_UNITS.items() if size == scale)
    holds = np.concatenate([one.release - one.press for one in typed])
    hold = np.median(holds[holds > 0]) if (holds > 0).any() else np.nan
    if fitting := [unit for unit, size in TIME_UNITS.items() if 0.004 < hold * size < 0.8]:
        return fitting[0]
    if len(times) == 1:
        # Events with no human holds, as from a phone's keyboard: browsers count milliseconds.
        return "ms"
    raise ReadError("it does not state the unit of its times (give unit= as s or ms).")


def _is_event(cells: list[str]) -> bool:
    """Whether this row, of a log without a header, holds a time and a word such as `press`."""
    timed = any(is_number(cell) or re.search(r"\d:\d\d", cell) for cell in cells)
    return len(cells) > 2 and timed and any(field_name(cell) in _WORDS for cell in cells)


def _guess_header(rows: Sequence[list[str]]) -> list[str]:
    """Names for the columns of a log that has none: events, or presses with their releases."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    columns = list(zip(*[row for row in rows[:200] if len(row) == width], strict=True))
    roles = [_role([cell.strip() for cell in column]) for column in columns]
    if sorted(filter(None, roles)) in (["time", "time"], ["key", "time", "time"]):
        roles[roles.index("time")] = "press"
        roles[roles.index("time")] = "release"
    elif sorted(filter(None, roles)) != ["key", "time", "type"]:
        raise ReadError(
            "its columns cannot be told apart. Add a header line that names time, key and type; "
            "or key, press and release."
        )
    return [role or f"column {number}" for number, role in enumerate(roles, 1)]


def _role(cells: list[str]) -> str:
    kinds = {field_name(cell) for cell in cells}
    if len(set(cells)) == 1 or all(re.fullmatch(r"\[?\d+[-/.]\d+[-/.]\d+", c) for c in cells):
        return ""
    if kinds <= {*DOWN, *UP, *_WORDS, *_FLAGS}:
        return "type"
    numeric = all(map(is_number, cells))
    times = np.array([as_number(cell) for cell in cells]) if numeric else clock_seconds(cells)
    # Releases overlap, so their times only mostly rise.
    return "time" if np.mean(np.diff(times) >= 0) > 0.8 else "key"


def _as_events(rows: Rows) -> Rows:
    """The rows with `keydown` or `keyup` as their type, and a number as their time `t`.

    The time also comes first under its own name, since that may state the unit.
    """
    names = {field_name(name): name for row in rows[:50] for name in row}
    actions = [names[field] for field in _ACTION_FIELDS if field in names]
    clocks = _time_field(list(names.values()))
    if not actions or not clocks:
        return rows
    written = [[field_name(row.get(name)) for row in rows] for name in actions]
    kinds = max(written, key=lambda column: sum(k in (*DOWN, *UP, *_FLAGS) for k in column))
    keys, clock = [physical_key(row) for row in rows], clocks[0]
    types = _event_types(kinds, keys)
    used = [row.get(clock) if k in types else None for row, k in zip(rows, kinds, strict=True)]
    times, is_clock = _key_times(used)
    events = []
    for number, (row, kind, key, time) in enumerate(zip(rows, kinds, keys, times, strict=True), 1):
        if kind not in types:
            check_skipped(kind, key, f"row {number} of the data")
            continue
        if np.isnan(time) or not (key or field_name(row.get("isComposing")) == "true"):
            raise ReadError(f"row {number} of the data lacks its time or its key.")
        kept = {name: value for name, value in row.items() if name not in (clock, *actions)}
        timed = {"seconds" if is_clock else clock: time, "t": time}
        events.append(timed | kept | timed | {"type": types[kind]})
    return events


def _time_field(names: Sequence[str]) -> list[str]:
    """The likeliest of these to name an event's time, if there is one."""
    timed = [n for n in names if field_name(n) and re.fullmatch(_TIME_FIELD, field_name(n))]
    timed += [name for field in _CLOCK_FIELDS for name in names if field_name(name) == field]
    return (timed or [n for n in names if re.fullmatch(f"{TIME_NAME}|elapsed.*", n, re.I)])[:1]


def _event_types(kinds: list[str], keys: list[str | None]) -> dict[str, str]:
    """`keydown` or `keyup` for each word by which this log means a press or a release."""
    if {*DOWN, *UP} & {*kinds}:
        # To Tk and X11 "keypress" is the press, and to a browser a further event after it.
        downs = DOWN if {*DOWN} & {*kinds} else ["keypress"]
        return dict.fromkeys(downs, "keydown") | dict.fromkeys(UP, "keyup")
    # 1 is a press to Linux and a release to Android. Either way, a key is pressed first.
    flags = [(key, _FLAGS[kind]) for key, kind in zip(keys, kinds, strict=True) if kind in _FLAGS]
    firsts = dict(reversed(flags))
    pressed = 2 * sum(firsts.values()) >= len(firsts)
    return {word: "keydown" if flag == pressed else "keyup" for word, flag in _FLAGS.items()}


def _key_times(cells: Sequence[Any]) -> tuple[Array, bool]:
    """Times as numbers, with NaN for empty cells; and whether they are a clock's seconds."""
    written = ["" if cell is None else str(cell).strip() for cell in cells]
    filled = np.array([cell.lower() not in layout.NO_VALUE for cell in written], dtype=bool)
    is_clock = 2 * sum(":" in cell for cell in written) > filled.sum()
    times = clock_seconds(written) if is_clock else np.array([as_number(cell) for cell in written])
    if len(wrong := np.flatnonzero(filled & np.isnan(times))):
        # The cell may hold what was typed, so it stays out of the message.
        raise ReadError(
            f"row {wrong[0] + 1} of the data has no number as a key's time. "
            "Correct it, or leave it empty."
        )
    return ungrouped(np.where(np.isinf(times), np.nan, times), "time"), bool(is_clock)


KEY_EVENTS = Format(_json, (".json", ".jsonl", ".ndjson"), lambda s: re.match(_JSON_START, s.head))
KEY_TABLE = Format(_table, recognises=_is_table)
