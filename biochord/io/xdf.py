"""XDF, in which Lab Streaming Layer saves several devices' streams with one clock."""

import logging
import re
import struct
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from biochord.io import labels, limits
from biochord.io.formats import Format, Source, Stream
from biochord.io.labels import AUXILIARY, Channel, classify, is_no_signal, stated_unit
from biochord.io.timestamps import by_sample_clock, by_timestamp
from biochord.registry import MODALITIES
from biochord.signals import Event

# XDF's numbers for kinds of chunk.
_FILE_HEADER, _STREAM_HEADER, _SAMPLES, _CLOCK_OFFSET, _FOOTER = 1, 2, 3, 4, 6
_MOST_RESETS = 30
# Peak memory in reading: bytes for each chunk, sample and value, and copies of the XML.
_CHUNK_BYTES, _SAMPLE_BYTES, _VALUE_BYTES, _XML_COPIES = 400, 200, 48, 40
# Seconds by which a stream's nominal rate may move its last sample from its timestamp.
_MOST_DRIFT = 0.02
_TYPES = {"ekg": "ecg", "audio": "voice", "aux": AUXILIARY, "ref": AUXILIARY, "trg": AUXILIARY}
_TYPES |= dict.fromkeys(["gyro", "gyroscope", "magnetometer", "emg"], AUXILIARY)

# pyxdf remarks on every file whose timestamps it is told to leave as they are.
logging.getLogger("pyxdf").addHandler(logging.NullHandler())


def _read(source: Source) -> list[Stream]:
    import pyxdf

    source.check_magic(b"XDF:", "an XDF")
    _check_chunks(source.path)
    loaded, _ = pyxdf.load_xdf(source.path, dejitter_timestamps=False)
    markers: list[tuple[float, Any]] = []
    signals = []
    for stream in loaded:
        is_text = _field(stream["info"], "channel_format") == "string"
        if is_text or "marker" in _field(stream["info"], "type").lower():
            markers += zip(stream["time_stamps"], stream["time_series"], strict=True)
        elif len(stream["time_stamps"]) > 1 and np.median(np.diff(stream["time_stamps"])) < 1:
            signals.append(stream)
    limits.check_events(len(markers) * len(signals))
    events = [Event(at, str(values[0]).removesuffix(".0")) for at, values in markers]
    origin = min((stream["time_stamps"][0] for stream in signals), default=0)
    return [_stream(stream, origin, events) for stream in signals]


def _check_chunks(path: Path) -> None:
    """pyxdf skips what is damaged, and sets memory aside for whatever a chunk declares."""
    limits.check_bytes(held := path.stat().st_size, limits.MAX_WHOLE_BYTES)
    counts: dict[bytes, int] = {}
    clocks: dict[bytes, tuple[float, float]] = {}
    memory = held
    with path.open("rb") as file:
        file.seek(4)
        while width := file.read(1):
            size = int.from_bytes(file.read(width[0]), "little")
            limits.check_complete(held, (end := file.tell() + size) + (size == 0))
            kind, stream = int.from_bytes(file.read(2), "little"), file.read(4)
            if kind in (_FILE_HEADER, _STREAM_HEADER, _FOOTER):
                limits.check_bytes(limits.total("XML", size), limits.MAX_HEADER_BYTES)
                xml = stream * (kind == _FILE_HEADER) + file.read(max(0, size - 6))
                xml = b"".join(limits.checked_xml(BytesIO(xml)))
            if kind == _STREAM_HEADER:
                declared = re.search(rb"<channel_count>\s*(\d+)", xml)
                counts[stream] = int(declared[1]) if declared else 0
                limits.check_channels(counts[stream])
                limits.check_count(limits.total("streams", 1), limits.MAX_STREAMS, "streams")
                limits.check_count(sum(counts.values()), limits.MAX_ALL_CHANNELS, "channels")
            elif kind == _CLOCK_OFFSET:
                # pyxdf fits a line, slowly, to each stretch between two resets of a clock.
                now, offset = struct.unpack("<dd", file.read(16))
                before, earlier = clocks.get(stream, (now, offset))
                clocks[stream], is_reset = (now, offset), now < before or abs(offset - earlier) > 1
                limits.check_count(limits.total("resets", is_reset), _MOST_RESETS, "clock resets")
            elif kind == _SAMPLES:
                samples = int.from_bytes(file.read(file.read(1)[0]), "little")
                limits.check_complete(size, samples * counts[stream], "a chunk of samples")
                memory += samples * (_SAMPLE_BYTES + _VALUE_BYTES * counts[stream])
            memory += _CHUNK_BYTES + (0 if kind == _SAMPLES else _XML_COPIES * size)
            limits.check_memory(memory)
            file.seek(end)


def _field(node: Any, name: str) -> Any:
    """pyxdf gives each XML element as a list."""
    return ((node or {}).get(name) or [""])[0] or ""


def typed_channels(channels: list[Channel], kinds: list[str], stream_kind: str) -> list[Channel]:
    """The channels with what their LSL types, or their stream's, say of their modality."""
    typed = []
    for channel, kind in zip(channels, (own or stream_kind for own in kinds), strict=True):
        name = _TYPES.get(kind.lower(), kind.lower())
        modality = channel.modality or (name if name in (AUXILIARY, *MODALITIES.names()) else None)
        # A stream of contact quality or band power labels its channels by their electrodes too.
        is_other = is_no_signal(kind) or is_no_signal(stream_kind)
        typed.append(channel._replace(modality=AUXILIARY if is_other else modality))
    return typed


def _stream(stream: dict[str, Any], origin: float, events: list[Event]) -> Stream:
    info, times, data = stream["info"], stream["time_stamps"], stream["time_series"].T.astype(float)
    described = (_field(_field(info, "desc"), "channels") or {}).get("channel", [])
    described = described if len(described) == len(data) else [None] * len(data)
    stated = enumerate(((_field(one, "label"), _field(one, "unit")) for one in described), 1)
    labelled = classify([Channel(n or f"ch{row}", None, stated_unit(u)) for row, (n, u) in stated])
    named = any(_field(one, "label") for one in described)
    labelled = labels.mark_bookkeeping(data, labelled, named=named)
    kinds = [_field(one, "type") for one in described]
    channels = typed_channels(labelled, kinds, _field(info, "type"))
    if nominal := float(_field(info, "nominal_srate") or 0):
        even = by_sample_clock(times, data, nominal)
        if abs(even.times[-1] - (times[-1] - times[0])) > _MOST_DRIFT:
            # The device's clock is off, and its nominal rate would part it from the others.
            even = by_sample_clock(times, data, None)
    else:
        even = by_timestamp(times, data, None)
    own = [Event(at - times[0], label) for at, label in events]
    return Stream.of(even.data, channels, even.rate, own, times[0] - origin)


XDF = Format(_read, (".xdf",))
