"""Any table with a sample in each row, with or without a header and a time column.

Cells may be separated by commas, semicolons, tabs, bars or spaces, with a decimal point or comma,
in UTF-8, UTF-16 or Windows-1252. A title, comments and stray empty rows are skipped. Four or more
rows of empty cells are a gap, and so is `!`, which serial logs have for a lead that is off. An
error about a cell names its row.

- **Names and units** stand in the header (`ECG (mV)`, `ecg_uV`), in a second header row, or in
  lines such as `# Labels:= Fz Cz` and `# Units:= uV`.
- **The rate** comes from a line such as `# Sampling rate: 250`, or from a time column. That holds
  clock times, times since 1970, fractions of a second, or numbers whose unit the header states
  (`time_ms`).
- **Uneven times** are interpolated onto an even grid, repeated rows count once, and a pause is a
  gap. Headsets sample evenly whenever their rows arrive, so their times only reveal lost rows.
- **A workbook's** sheets are read as their text would be. Short sheets of notes are passed over;
  among several recordings, `channels="Sheet2"` chooses.
- **Ambiguous input** gets a message: `57,992` without a header, or times that run backwards.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import labels, limits, timestamps
from biochord.io.formats import Format, Source, Stream
from biochord.io.labels import AUXILIARY, Channel
from biochord.io.layout import last_lines, split
from biochord.io.text import Table, first_lines, parse_table
from biochord.io.timestamps import Even, too_coarse
from biochord.signals import Event

MARKER_NAME = r"(markers?|events?|triggers?|stim|annotations?|labels?)([ _]?(\d+|id|channel|code))?"
_RATE = re.compile(
    r"(?i)\b(?:sampl(?:e|ing)[ _]?(?:rate|freq\w*)|fs|sfreq)(?: ?[(\[]hz[)\]])?[ \t:=,;\"]+"
    r"(\d+(?:[.,]\d+)?)( ?khz)?"
)
# Eight or more numbers in one cell, which is more than a date has.
_LIST = re.compile(r"(?:[-+]?[\d.]++(?:[eE][-+]?\d++)?(?:[\s,;|]++|$|(?=[\])}]))){8,}+")


def stated_rate(table: Table) -> float | None:
    """The rate in a line above the table, such as `# Sampling rate: 250 Hz`."""
    lines = "\n".join([*table.above, ",".join(table.names)])
    found = _RATE.search(lines)
    return float(found[1].replace(",", ".")) * (1000 if found[2] else 1) if found else None


def _marker_events(table: Table, columns: Sequence[int], times: Array) -> list[Event]:
    """An event wherever one of these columns takes a new value other than 0 or nothing."""
    events: list[Event] = []
    for column in columns:
        cells = table.cells[column]
        rows = np.flatnonzero(cells.notna() & (cells != 0) & (cells != cells.shift()))
        limits.check_memory(limits.EVENT_BYTES * (len(events) + len(rows)))
        marks = (str(cell).strip().removesuffix(".0") for cell in cells.iloc[rows])
        pairs = zip(times[rows].tolist(), marks, strict=True)
        events += [Event(at, label) for at, label in pairs if label not in ("", "0")]
    return events


def device_stream(
    table: Table,
    channels: Mapping[int, Channel],
    rate: float | None,
    times: Array | None = None,
    markers: Sequence[int] = (),
) -> list[Stream]:
    """These columns of a device that samples evenly; `times` reveal its gaps and rate."""
    if not channels:
        raise ReadError("its columns of signal are missing.")
    data = np.array([table.numbers(column) for column in channels])
    # Some apps give a marker a row of its own.
    sampled = np.isfinite(data).any(axis=0) | (times is None)
    if not sampled.any():
        raise ReadError("its columns of signal are empty.")
    even = Even(data[:, sampled], rate or 0, np.arange(sampled.sum()) / (rate or 1))
    if times is not None and not too_coarse(times[sampled]):
        even = timestamps.by_sample_clock(times[sampled], even.data, rate)
    row_times = even.times[np.minimum(np.cumsum(sampled) - sampled, len(even.times) - 1)]
    events = _marker_events(table, markers, row_times)
    return [Stream.of(even.data, list(channels.values()), even.rate or None, events)]


def timed_stream(
    table: Table, data: Array, channels: Sequence[Channel], source: Source
) -> list[Stream]:
    """Channels x rows of this table, placed by its time column if it has one that can be used."""
    rate = stated_rate(table) or source.rate
    clocks = (timestamps.seconds(table, column, rate) for column in _time_columns(table))
    times = next((t for t in clocks if t is not None and not too_coarse(t[np.isfinite(t)])), None)
    last = table.cells.shape[1] - 1
    has_words = not (table.names and table.names[last]) and not table.is_numeric(last)
    markers = table.find(MARKER_NAME) + [last] * has_words
    if times is None:
        times = np.arange(data.shape[1] * bool(markers)) / (rate or 1)
    else:
        kept = np.isfinite(times) | np.isfinite(data).any(axis=0)
        steady = labels.is_amplified(channels, source.modality)
        data, rate, times = timestamps.by_timestamp(times[kept], data[:, kept], rate, steady=steady)
        times = times[np.cumsum(kept) - 1]
    return [Stream.of(data, channels, rate, _marker_events(table, markers, times))]


def _time_columns(table: Table) -> list[int]:
    if table.names:
        return table.find(labels.TIME_NAME)
    # Without a header, time is a first column of clock times, or one that rises as time does.
    if table.cells.shape[1] < 2 or len(table.cells) < 10:
        return []
    if not table.is_numeric(0):
        return [0]
    values = table.numbers(0)
    steps = np.diff(values)
    rises = steps.min() >= 0 and (timestamps.epoch_scale(values[0]) or 0 < np.median(steps) < 0.2)
    return [0] if rises else []


def _check_no_packets(lines: list[str]) -> None:
    """Watches put many samples in one cell, which would be misread as so many channels."""
    row = "".join(last_lines(lines)[:1])
    worded = [line for line in lines if not re.search(r"\d\d", line)]
    for separator in "\t;,|":
        cells = split(row, separator)
        # Without brackets, a header as wide as the row must show where the cells end.
        listed = len(cells) > 1 and any(map(_LIST.fullmatch, cells))
        headed = listed and any(len(split(line, separator)) == len(cells) for line in worded)
        if headed or re.search(rf"[\[({{] *{_LIST.pattern}", row):
            raise ReadError(
                "a cell holds a list of numbers, such as a packet of samples. Export it with one "
                "sample in each row; in pandas, split that column and call explode."
            )


def read_table(source: Source) -> list[Stream]:
    """The signals of a table that no device's reader knows."""
    _check_no_packets(first_lines(text := source.text()))
    table = parse_table(text)
    skipped = {*_time_columns(table), *table.find(MARKER_NAME)}
    width = table.cells.shape[1]
    limits.check_count(limits.total("columns", width), limits.MAX_ALL_CHANNELS, "columns")
    columns, channels = [], []
    for column in table.cells:
        name, unit = labels.split_unit(table.names[column] if table.names else "")
        (channel,) = labels.classify([Channel(name, None, labels.stated_unit(unit))])
        is_signal = channel.modality not in (None, AUXILIARY)
        if column not in skipped and (is_signal or table.is_numeric(column)):
            columns.append(column)
            channels.append(Channel(name or f"ch{len(columns)}", None, channel.unit))
    if not columns:
        raise ReadError("it has no column of numbers other than time.")
    data = np.empty((len(columns), len(table.cells)))
    for row, column in enumerate(columns):
        data[row] = table.numbers(column)
    if len(columns) > max(data.shape[1], 8):
        raise ReadError(
            f"it has {len(columns)} columns but {data.shape[1]} rows. Each row must be one sample."
        )
    unlabelled = labels.classify(channels[:1])[0].modality is None or channels[0].name == "i"
    if len(columns) > 1 and columns[0] == 0 and unlabelled and labels.is_counter(data[0]):
        channels[0] = Channel(channels[0].name if table.names else "index", AUXILIARY)
        channels[1:] = channels[1:] if table.names else [Channel(f"ch{c}") for c in columns[1:]]
    for row, channel in enumerate(channels):
        if channel.unit == "mg":
            data[row], channels[row] = data[row] / 1000, channel._replace(unit="g")
    channels = labels.mark_bookkeeping(data, labels.classify(channels), named=bool(table.names))
    if width == 1 and re.fullmatch(r"(?i)samples?|.*aux.*", channels[0].name):
        # A file's only column is its signal, even under such a name.
        channels = [channels[0]._replace(modality=None)]
    return timed_stream(table, data, channels, source)


TABLE = Format(read_table)
