"""The text exports of watches, chest straps and sensor kits."""

import json
import re

from biochord.errors import ReadError
from biochord.io.clocks import named_times
from biochord.io.formats import Format
from biochord.io.labels import classify, split_unit
from biochord.io.source import Source
from biochord.io.streams import AUXILIARY, Channel, Stream
from biochord.io.tables import device_stream, load
from biochord.io.text import parse_table, read_text
from biochord.units import ARBITRARY

# Apple translates the keys, so each setting is found by the shape of its value.
_SETTING = r'(?im)^[^,;\t\n]{{1,80}}[,;\t] ?"?{}"?[,;\t ]*$'
_APPLE_RATE = re.compile(_SETTING.format(r"(\d{3}(?:[.,]\d+)?)\s?(?:hertz|hz|[^\x00-\x7f]{2,4})"))
_APPLE_UNIT = re.compile(_SETTING.format(r"([µμu]v|мкв)"))


def _apple_watch(source: Source) -> list[Stream]:
    """One value a line, below settings that include the wearer's name and date of birth."""
    text = read_text(source.path)
    rate, unit = _APPLE_RATE.search(text), _APPLE_UNIT.search(text)
    if not rate or not unit:
        raise ReadError("its header lacks the sample rate or the unit.")
    values = re.sub(r"(?m)(?<![,;\t ])[,;\t ]++$", "", text[max(rate.end(), unit.end()) :])
    channel = Channel("I", "ecg", "uV")
    table = parse_table(values, "\t")
    return device_stream(table, {0: channel}, float(rate[1].replace(",", ".")))


def _is_apple_watch(source: Source) -> object:
    head = source.head[:2000]
    named = "watch" in head or "hertz" in head
    return named and _APPLE_UNIT.search(head) and _APPLE_RATE.search(head)


def _polar(source: Source) -> list[Stream]:
    """Polar Sensor Logger. The strap's own clock is steady, and the phone's is not."""
    table = load(source)
    columns = table.find(r"ecg.*")
    channels = {c: Channel("ECG", "ecg", split_unit(table.names[c])[1]) for c in columns}
    return device_stream(table, channels, None, named_times(table, "sensor timestamp.*"))


def _opensignals(source: Source) -> list[Stream]:
    """BITalino and biosignalsplux: a JSON header for each device, above their columns."""
    text = read_text(source.path)
    header = re.search(r"(?m)^#\s*(\{.*\})", text)
    if not header:
        raise ReadError("its OpenSignals header is missing or truncated.")
    table = parse_table(text[header.end() :])
    devices = sorted(json.loads(header[1]).values(), key=lambda device: device.get("position", 0))
    channels: dict[int, Channel] = {}
    end = 0
    for device in devices:
        end += len(device["column"])
        # Unconverted values are the converter's counts, whose size depends on the sensor's make.
        unit = None if device.get("convertedValues") else ARBITRARY
        sensors = zip(device["label"], device["sensor"], strict=True)
        for column, (label, sensor) in enumerate(sensors, end - len(device["label"])):
            kind = classify([Channel(sensor)])[0].modality
            unknown = sensor.upper().startswith(("RAW", "CUSTOM"))
            channels[column] = Channel(label, kind or (None if unknown else AUXILIARY), unit)
    if end > table.cells.shape[1]:
        raise ReadError(f"its header declares {end} columns, but it has {table.cells.shape[1]}.")
    return device_stream(table, channels, float(devices[0]["sampling rate"]))


APPLE_WATCH = Format(_apple_watch, recognises=_is_apple_watch)
POLAR = Format(_polar, recognises=lambda s: "sensor timestamp [ns]" in s.head and "ecg" in s.head)
OPENSIGNALS = Format(_opensignals, recognises=lambda s: "# opensignals" in s.head)
