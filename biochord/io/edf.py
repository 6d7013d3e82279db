"""EDF, EDF+ and BDF, through edfio, which is given only the records that are wanted."""

import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.formats import Format, Source, Stream, rows_by_count, trigger_events
from biochord.io.labels import Channel, classify, stated_unit
from biochord.io.text import decode
from biochord.signals import Event

_EDF_MAGIC, _BDF_MAGIC = b"0       ", b"\xffBIOSEMI"
# An annotation's onset and texts. edfio's own parser refuses text that is not UTF-8, and does not
# give the records' start times, which show where a gap is.
_ANNOTATION = re.compile(rb"([+-]\d{1,12}(?:\.\d*)?)(?:\x15[\d.]*)?\x14([^\0]*)")
# Some writers put every annotation into the first records, so this many are always searched.
_EARLY_RECORDS = 2000
# Bytes that edfio decodes at a time. It decodes all channels, even if one is wanted.
_BLOCK_BYTES = 4_000_000


class _File(NamedTuple):
    """A header, as bytes and as parsed, and the byte at which each channel starts in a record."""

    path: Path
    header: bytes
    edf: Any
    edges: Array
    record_count: int

    def rows_labelled(self, pattern: str) -> list[int]:
        labels = (signal.label.strip() for signal in self.edf.signals)
        return [row for row, label in enumerate(labels) if re.fullmatch(pattern, label, re.I)]


def _read(source: Source) -> list[Stream]:
    file = _open(source)
    written = [(signal.label, signal.physical_dimension) for signal in file.edf.signals]
    texts = [[decode(text.encode("latin-1")).strip() for text in pair] for pair in written]
    channels = classify([Channel(label, None, stated_unit(unit)) for label, unit in texts])
    notes = file.rows_labelled("[eb]df annotations")
    counts = [s.samples_per_data_record * (n not in notes) for n, s in enumerate(file.edf.signals)]
    return [
        Stream(
            [channels[row] for row in rows],
            round(count / file.edf.data_record_duration, 9),
            count * file.record_count,
            partial(_fetch, file, rows, notes),
        )
        for count, rows in rows_by_count(counts).items()
    ]


def _open(source: Source) -> _File:
    """Check the header against the file's size, and mend the slips in it that edfio refuses."""
    source.check_magic((b"0 ", b"0\0", _BDF_MAGIC), "an EDF or BDF")
    limits.check_complete(held := source.path.stat().st_size, 256)
    limits.check_channels(count := int(source.magic[252:256].strip(b"\0")))
    limits.check_complete(held, size := 256 * (count + 1))
    with source.path.open("rb") as opened:
        # Under another label, edfio lists the annotations among the channels.
        header = bytearray(opened.read(size).replace(b"\0", b" ").replace(b"DF Ann", b"DF ann"))
    declared, ranges = int(header[236:244]), 256 + 104 * count
    header[184:192], header[236:244] = b"%-8d" % size, b"%-8d" % 0
    for at in (244, *range(ranges, ranges + 32 * count, 8)):
        field = header[at : at + 8].replace(b",", b".")
        is_digital = at >= ranges + 16 * count and b"." in field
        header[at : at + 8] = b"%-8d" % float(field) if is_digital else field
    if not 0 < float(header[244:252]) < np.inf:
        raise ReadError("it holds annotations only, or its records have no duration.")
    edf = _decode(bytes(header), b"")
    widths = [s.samples_per_data_record * (3 if header[0] == 0xFF else 2) for s in edf.signals]
    if min(widths) < 0:
        raise ReadError("its header is damaged: it gives no valid number of samples.")
    limits.check_complete(held, size + declared * sum(widths))
    # A recorder that is stopped abruptly leaves the count at -1, at 0 or at its last update.
    whole = (held - size) // sum(widths)
    return _File(source.path, bytes(header), edf, np.cumsum([0, *widths]), whole)


def _decode(header: bytes, records: Any) -> Any:
    import edfio

    content = b"".join([header[:236], b"%-8d" % len(records), header[244:], records])
    parse: Any = edfio.read_bdf if header.startswith(_BDF_MAGIC) else edfio.read_edf
    return parse(content, header_encoding="latin-1")


def _fetch(
    file: _File, stream: list[int], notes: list[int], rows: list[int], first: int, last: int
) -> tuple[Array, list[Event]]:
    records = np.memmap(file.path, "u1", "r", len(file.header), (file.record_count, file.edges[-1]))
    signal, signals = file.edf.signals[stream[0]], [stream[row] for row in rows]
    count = signal.samples_per_data_record
    events = _annotations(file, records, notes, first // count, -(-last // count)) if notes else []
    for row in [row for row in file.rows_labelled("status|trigger") if row in stream][:1]:
        # One sample more shows whether a trigger was already on.
        lead = max(0, first - 1)
        codes = _digital(file, records, [row], lead, last)
        codes = codes if file.header.startswith(_BDF_MAGIC) else _physical(file, [row], codes)
        times = np.arange(lead, last) * file.edf.data_record_duration / count
        # BioSemi keeps the amplifier's own state in the bits above the 16th.
        events += trigger_events(np.round(codes[0]) % 2**16, times)
    return _physical(file, signals, _digital(file, records, signals, first, last)), events


def _digital(file: _File, records: Array, rows: list[int], first: int, last: int) -> Array:
    """Channels x samples, as the converter's whole numbers."""
    count = file.edf.signals[rows[0]].samples_per_data_record
    wanted = records[first // count : -(-last // count)]
    limits.check_memory(8 * max(wanted.shape[1], min(wanted.size, _BLOCK_BYTES)))
    blocks = []
    for at in range(0, len(wanted), step := max(1, _BLOCK_BYTES // wanted.shape[1])):
        signals = _decode(file.header, wanted[at : at + step]).signals
        blocks.append(np.array([signals[row].digital for row in rows]))
    return np.hstack(blocks, dtype=float)[:, first % count :][:, : last - first]


def _physical(file: _File, rows: list[int], data: Array) -> Array:
    """Scale channels x samples, in place. edfio would leave a channel without a range unscaled."""
    for values, signal in zip(data, np.array(file.edf.signals)[rows], strict=True):
        (low, high), (digital_low, digital_high) = signal.physical_range, signal.digital_range
        if digital_low == digital_high:
            raise ReadError(f"its header gives {signal.label} no digital range.")
        values *= (gain := (high - low or 1) / (digital_high - digital_low))
        values += low - digital_low * gain
    return data


def _annotations(
    file: _File, records: Array, notes: list[int], begin: int, end: int
) -> list[Event]:
    """The annotations near these records, timed as the samples are. A gap in them is refused."""
    columns = [records[:, file.edges[row] : file.edges[row + 1]] for row in notes]
    seconds, may_pause = file.edf.data_record_duration, file.edf.reserved[3:5] == "+D"
    # The first annotation of each record is the time at which the record starts.
    stamps = (_ANNOTATION.match(own) for own in columns[0][begin : end if may_pause else begin + 1])
    starts = np.array([float(stamp[1]) if stamp else 0.0 for stamp in stamps])
    if len(gaps := np.flatnonzero(np.abs(pauses := np.diff(starts) - seconds) > 1e-3)):
        at = (begin + gaps[0] + 1) * seconds
        raise ReadError(
            f"it is discontinuous (EDF+D), with a gap of {pauses[gaps[0]]:g} s after {at:g} s of "
            f"signal. Read one part at a time, with stop={at:g} or start={at:g}."
        )
    searched = slice(_EARLY_RECORDS), slice(max(_EARLY_RECORDS, begin - 1), end + 1)
    lists = b"\0".join(column[part].tobytes() for column in columns for part in searched)
    limits.check_events(limits.total("events", lists.count(b"\x14") - lists.count(b"\x14\x14") * 2))
    return [
        Event(float(onset) - (starts[0] - begin * seconds), decode(text))
        for onset, texts in _ANNOTATION.findall(lists)
        for text in texts.split(b"\x14")
        if text
    ]


EDF = Format(
    _read,
    (".edf", ".bdf"),
    lambda s: s.magic.startswith((_EDF_MAGIC, _BDF_MAGIC)) and b"\n" not in s.magic[:256],
)
