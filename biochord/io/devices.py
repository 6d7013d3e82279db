"""The exports of EEG headsets, watches, chest straps, sensor kits and phones."""

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from biochord.errors import ReadError
from biochord.io import limits, timestamps
from biochord.io.formats import Format, Source, Stream
from biochord.io.labels import (
    AUXILIARY,
    TIME_NAME,
    Channel,
    classify,
    split_unit,
    standard_name,
    suits,
)
from biochord.io.layout import as_number, find_separator, is_number, last_lines, split
from biochord.io.tables import MARKER_NAME, device_stream, read_table, stated_rate, timed_stream
from biochord.io.text import Table, parse_table
from biochord.units import ARBITRARY, standard_unit

# In Hz: the rates of Muse's models, and the least at which rows can be raw EEG.
_MUSE_RATES, _SLOWEST_EEG = (220, 256, 500), 50
# By their number of columns: the channels and rates of the Ganglion, the Cyton and the Daisy.
_BRAINFLOW_BOARDS = {15: (4, [200]), 24: (8, [250]), 32: (16, [125, 250])}
# Apple translates the keys, so each setting is found by the shape of its value.
_APPLE_RATE = re.compile(
    r'(?m)^[^,;\t|\n]{1,80}[,;\t|] ?"?(\d{3}(?:[.,]\d+)?)\s?([^\s\d,;|"]{1,12})"?[,;\t| ]*$'
)
# Characters in which Apple's settings are looked for, and the most in OpenSignals' header.
_APPLE_HEAD, _LONGEST_HEADER = 2000, 1_000_000
# A first column that rises by more than this per row holds nanoseconds, and is no counter.
_NANOSECOND_STEP = 10_000


def _muse(source: Source) -> list[Stream]:
    """muse-lsl and Mind Monitor, both in microvolts."""
    table = parse_table(source.text())
    if not table.names:
        raise ReadError("its header has fewer names than its rows have cells. Name every column.")
    channels = {
        column: Channel(re.sub("(?i)raw[_ ]", "", table.names[column]), modality, "uV")
        for modality, name in (("eeg", r"(raw[_ ])?(tp9|af7|af8|tp10)"), (AUXILIARY, r".*aux.*"))
        for column in table.find(name)
    }
    times, rate = timestamps.named_times(table, "timestamps?"), None
    if times is not None and channels:
        sampled = times[np.isfinite(times + table.numbers(next(iter(channels))))]
        rate = 0 if timestamps.too_coarse(sampled) else timestamps.mean_rate(sampled)
        if rate < _SLOWEST_EEG and not (source.rate and timestamps.too_coarse(sampled)):
            raise ReadError(
                "its timestamps show far fewer rows a second than raw EEG has. In Mind Monitor, "
                "set the recording interval to Constant; if they were only rounded, give rate=."
            )
        # Times of arrival are too rough to give the rate, but they tell the models apart.
        rate = next((r for r in _MUSE_RATES if abs(rate / r - 1) < 0.05), rate) or None
    # muse-lsl has written its column of markers without a name.
    unnamed = [c for c in table.find("") if c and (table.cells[c] == 0).mean() > 0.5]
    markers = table.find(f"{MARKER_NAME}|elements") + unnamed
    return device_stream(table, channels, rate or source.rate, times, markers)


def _is_muse(source: Source) -> object:
    words = set(re.findall(r"[a-z]\w*", source.head[:2000]))
    own, foreign = {"timestamps", "tp9", "af7", "af8", "tp10"}, {"fp1", "cz", "uv", "mv", "v"}
    return re.search("raw[_ ]tp9", source.head[:2000]) or (own <= words and not words & foreign)


def _openbci(source: Source) -> list[Stream]:
    """Every version has a counter, then the channels in microvolts. Version 5 on names them."""
    table = parse_table(source.text())
    declared = re.search(r"(?i)number of channels\W*(\d+)", "\n".join(table.above))
    named = table.find(r"(exg|eeg) channel \d+")
    last = table.cells.iloc[-1].astype(object).fillna("").map(str)
    values = {c: as_number(cell) for c, cell in last.items() if is_number(cell)}
    epochs = [column for column, value in values.items() if timestamps.epoch_scale(value)]
    # Before version 4.0.2 only the width tells: a board's channels, then up to three more columns.
    boards = [size for size in (4, 8, 16) if 0 <= len(values) - len(epochs) - 1 - size <= 3]
    count = len(named) or (int(declared[1]) if declared else sum(boards))
    if not 0 < count < table.cells.shape[1]:
        raise ReadError(
            "its columns do not fit its number of channels. Put a line such as "
            "'%Number of channels = 8' below its first."
        )
    if len(table.cells) > 1 and not any(table.numbers(c)[0] for c in range(1, count + 1)):
        # The program writes a row of zeros before the board's first sample.
        table = Table(table.above, table.names, table.cells.iloc[1:])
    clocks = [column for column, cell in last.items() if re.search(r"\d:\d\d:\d\d[.,]\d", cell)]
    stamps = [column for column in epochs + clocks if column > count]
    times = timestamps.seconds(table, stamps[0]) if stamps else None
    channels = {column: Channel(f"ch{column}", "eeg", "uV") for column in range(1, count + 1)}
    rate = stated_rate(table) or source.rate
    return device_stream(table, channels, rate, times, table.find(MARKER_NAME))


def _brainflow(source: Source) -> list[Stream]:
    """OpenBCI's boards through BrainFlow: a counter, microvolts, and at the end time and marker."""
    table = parse_table(source.text())
    width = _brainflow_width(source)
    count, rates = _BRAINFLOW_BOARDS[width]
    times, rate = timestamps.seconds(table, width - 2), source.rate
    if not rate and times is not None and not timestamps.too_coarse(times):
        # Times of arrival are too rough to give the rate, but they tell the settings apart.
        rate = next((r for r in rates if abs(timestamps.mean_rate(times) / r - 1) < 0.05), None)
    # The boards record hearts and eyes too, so modality= may say what this is.
    channels = {c: Channel(f"ch{c}", source.modality or "eeg", "uV") for c in range(1, count + 1)}
    return device_stream(table, channels, rate, times, [width - 1])


def _brainflow_width(source: Source) -> int:
    """The number of columns, if they are those of a board that is known; else 0."""
    lines = last_lines(source.head.split("\n", 20)[:-1])
    separator = find_separator(lines)
    rows = [split(line.rstrip(separator + " "), separator) for line in lines]
    if not rows or len(rows[0]) not in _BRAINFLOW_BOARDS:
        return 0
    if not all(len(row) == len(rows[0]) and all(map(is_number, row)) for row in rows):
        return 0
    counter, stamp = as_number(rows[0][0]), as_number(rows[0][-2])
    return len(rows[0]) if counter in range(256) and timestamps.epoch_scale(stamp) == 1 else 0


def _emotiv(source: Source) -> list[Stream]:
    """EmotivPRO, in microvolts. Older versions list the columns within the first line."""
    table = parse_table(source.text())
    settings = " ".join([*table.above, ",".join(table.names)])
    if listed := re.search(r"(?i)labels: ?([^,;\t\"]+)", settings):
        table = Table(table.above, listed[1].split(), table.cells)
    columns = table.find(r"(eeg\.)?[a-z]{1,3}(\d{1,2}|z)")
    channels = classify([Channel(table.names[column], None, "uV") for column in columns])
    stated = re.search(r"(?i)sampling(?: rate)?: ?(?:eeg_)?(\d+)", settings)
    rate = float(stated[1]) if stated else source.rate
    times = timestamps.named_times(table, "timestamp", rate)
    markers = table.find(r"markervalueint|(eeg\.)?marker(_?hardware)?")
    return device_stream(table, dict(zip(columns, channels, strict=True)), rate, times, markers)


def _br8(source: Source) -> list[Stream]:
    """A time, eight channels and a letter for each event. It states no unit."""
    table = parse_table(source.text())
    timed = re.fullmatch(TIME_NAME, table.names[0], re.I) if table.names else None
    if table.cells.shape[1] < 9 or not (timed or table.cells[0].is_monotonic_increasing):
        return read_table(source)
    labels = [split_unit(name) for name in table.names] or [("", None)] * 9
    channels = {
        column: Channel(f"ch{column}", source.modality or "eeg", labels[column][1])
        for column in range(1, 9)
    }
    times = timestamps.seconds(table, 0, source.rate)
    return device_stream(table, channels, source.rate, times, list(table.cells.columns[9:]))


def _is_br8(source: Source) -> object:
    header = r"time[^,;\t\n]*([,;\t] ?\"?ch(annel)?[ _]?\d[^,;\t\n]{0,8}){8}[,;\t] ?\"?event"
    marked_row = r"[\d.: /-]++([,;\t] ?[-+\d.e]++){8}[,;\t] ?[a-z][,;\t ]*$"
    return re.search(rf'(?m)^"?{header}', source.head) or (
        re.match(r"\s*\d", source.head) and re.search(rf"(?m)^{marked_row}", source.head)
    )


def _apple_watch(source: Source) -> list[Stream]:
    """One value a line, below settings that include the wearer's name and date of birth."""
    text = source.text()
    rate = _APPLE_RATE.search(text, 0, _APPLE_HEAD)
    settings = list(re.finditer(r"(?m)^[\"' ]*[^\W\d].*", text[:_APPLE_HEAD]))
    if not rate or not settings:
        raise ReadError("its header lacks the sample rate.")
    # The unit is the last setting. It is microvolts, though perhaps in another script.
    unit = standard_unit(re.split(r"[,;\t|]", settings[-1][0].strip(',;\t| "'))[-1].strip('" '))
    empty_cells = r'(?m)(?<![,;\t| ])(?:[,;\t| ]|(?<=[,;\t| ])"")++$'
    values = re.sub(empty_cells, "", text[settings[-1].end() :])
    # A spreadsheet takes the decimal comma for a separator, and saves two cells.
    values = re.sub(r'(?m)^"?([-−]?\d+)"?[,;\t|] ?"?(\d{1,3})"?$', r"\1,\2", values)
    table = parse_table(values, "\t")
    if table.cells.shape[1] > 1:
        raise ReadError("it has several values in a row, and the watch writes one.")
    channel = Channel("I", "ecg", unit if suits(unit, "ecg") else "uV")
    return device_stream(table, {0: channel}, float(rate[1].replace(",", ".")))


def _is_apple_watch(source: Source) -> object:
    head = source.head[:_APPLE_HEAD]
    rate = _APPLE_RATE.search(head)
    return rate and (re.search(r"watch ?\d|apple watch", head) or re.match("h[eé]r[tc]", rate[2]))


def _polar(source: Source) -> list[Stream]:
    """Polar Sensor Logger. The strap's own clock is steady, and the phone's is not."""
    table = parse_table(source.text())
    columns = table.find(r"ecg.*")
    channels = {c: Channel("ECG", "ecg", split_unit(table.names[c])[1]) for c in columns}
    return device_stream(table, channels, None, timestamps.named_times(table, "sensor timestamp.*"))


def _opensignals(source: Source) -> list[Stream]:
    """BITalino and biosignalsplux: a JSON header for each device, above their columns."""
    text = source.text()
    header = re.search(r"(?m)^#\s*(\{.*\})", text)
    if not header:
        raise ReadError("its OpenSignals header is missing or truncated.")
    limits.check_bytes(len(header[1]), _LONGEST_HEADER)
    table = parse_table(text[header.end() :])
    described = json.loads(header[1], object_hook=lambda o: {k.lower(): v for k, v in o.items()})
    devices = sorted(described.values(), key=lambda device: device.get("position", 0))
    channels: dict[int, Channel] = {}
    end = 0
    for device in devices:
        end += len(device["column"])
        sensors = zip(device["label"], device["sensor"], strict=True)
        for column, (label, sensor) in enumerate(sensors, end - len(device["label"])):
            channels[column] = _opensignals_channel(device, label, sensor)
    if end > table.cells.shape[1]:
        raise ReadError(f"its header declares {end} columns, but it has {table.cells.shape[1]}.")
    counted = table.numbers(0)
    if _is_phone(devices[0]) and np.ptp(counted) > _NANOSECOND_STEP * len(counted):
        # A phone samples when it will, whatever the header says, and nSeq holds nanoseconds.
        data = np.array([table.numbers(column) for column in channels])
        even = timestamps.by_timestamp((counted - counted[0]) / 1e9, data, None)
        return [Stream.of(even.data, list(channels.values()), even.rate)]
    return device_stream(table, channels, float(devices[0]["sampling rate"]))


def _is_phone(device: dict[str, Any]) -> object:
    return re.search("(?i)android|internal", f"{device.get('device')} {device.get('device name')}")


def _opensignals_channel(device: dict[str, Any], label: str, sensor: str) -> Channel:
    # BITalino's sensors are named ECGBIT, EEGBITREV and so on.
    kind = classify([Channel(re.sub("(?i)bit.*", "", sensor))])[0].modality
    if kind == "gait" and _is_phone(device):
        name = standard_name(sensor, kind)
        return Channel(name, kind, "rad/s" if name.startswith("gyro") else "m/s^2")
    unknown = sensor.upper().startswith(("RAW", "CUSTOM"))
    # Unconverted values are the converter's counts, whose size depends on the sensor's make.
    unit = None if device.get("convertedvalues") else ARBITRARY
    return Channel(label, kind or (None if unknown else AUXILIARY), unit)


def _core_motion(source: Source) -> list[Stream]:
    """Apple splits acceleration, in g, into gravity and the user's share."""
    table = parse_table(source.text())

    def vector(name: str) -> list[int]:
        found = [table.find(rf"(motion)?{name}[ ._]?{axis}( ?\(.*\))?") for axis in "xyz"]
        return [columns[0] for columns in found] if all(found) else []

    user, gravity, turning = map(vector, ("user[ _]?acceleration", "gravity", "rotation[ _]?rate"))
    if not user:
        raise ReadError("it lacks one of the columns userAcceleration.x, .y and .z.")
    data = np.array([table.numbers(column) for column in user + turning])
    if gravity:
        data[:3] += [table.numbers(column) for column in gravity]
    channels = [Channel(f"acc_{axis}", "gait", "g") for axis in "xyz"]
    channels += [Channel(f"gyro_{axis}", "gait", "rad/s") for axis in "xyz" if turning]
    return timed_stream(table, data, channels, source)


def _containing(pattern: str) -> Callable[[Source], object]:
    return lambda source: re.search(pattern, source.head)


MUSE = Format(_muse, recognises=_is_muse)
OPENBCI = Format(_openbci, recognises=_containing(r"%\s*(openbci|obci)|exg channel 0"))
EMOTIV = Format(_emotiv, recognises=_containing(r"eeg\.counter|labels: ?counter interpolated"))
BRAINFLOW = Format(_brainflow, recognises=_brainflow_width)
BR8 = Format(_br8, recognises=_is_br8)
APPLE_WATCH = Format(_apple_watch, recognises=_is_apple_watch)
POLAR = Format(_polar, recognises=lambda s: "sensor timestamp [ns]" in s.head and "ecg" in s.head)
OPENSIGNALS = Format(_opensignals, recognises=_containing("# opensignals"))
CORE_MOTION = Format(_core_motion, recognises=_containing(r"user[ _]?acceleration[ ._]?x"))
