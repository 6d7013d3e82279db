"""EDF, EDF+ and BDF.

MNE decodes the samples. It is handed only the records that are wanted, under a
header that leaves it nothing to rescale and nobody's name.
"""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io.formats import Format
from biochord.io.labels import classify, stated_unit
from biochord.io.limits import check_channels, check_complete
from biochord.io.source import Source
from biochord.io.streams import Channel, Stream, trigger_events
from biochord.io.text import decode
from biochord.signals import Event

_BDF_MAGIC = b"\xffBIOSEMI"
_EDF_MAGIC = b"0       "
_ANNOTATION = re.compile(rb"([+-]\d{1,12}(?:\.\d*)?)(?:\x15[\d.]*)?\x14([^\0]*)")
_EARLY_RECORDS = 2000
_FIELD_WIDTHS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical_min": 8,
    "physical_max": 8,
    "digital_min": 8,
    "digital_max": 8,
    "filters": 80,
    "samples": 8,
    "reserved": 32,
}


@dataclass(frozen=True)
class _Header:
    path: Path
    fixed: bytes
    fields: dict[str, list[bytes]]

    @property
    def bdf(self) -> bool:
        return self.fixed.startswith(_BDF_MAGIC)

    @property
    def seconds(self) -> float:
        """The duration of one record."""
        return float(self.fixed[244:252].strip(b"\0").replace(b",", b"."))

    @cached_property
    def edges(self) -> Array:
        """Where each channel begins within a record, in bytes; last, the record's size."""
        return np.cumsum([0, *(int(n) * (3 if self.bdf else 2) for n in self.texts("samples"))])

    @property
    def size(self) -> int:
        return 256 * (len(self.fields["label"]) + 1)

    def texts(self, field: str) -> list[str]:
        return [decode(value).strip(" \0") for value in self.fields[field]]

    def bytes_of(self, records: Array, row: int) -> Array:
        return records[:, self.edges[row] : self.edges[row + 1]]

    def rows_labelled(self, *labels: str) -> list[int]:
        return [row for row, label in enumerate(self.texts("label")) if label.lower() in labels]


def _read(source: Source) -> list[Stream]:
    header = _read_header(source)
    records = _count_records(header)
    notes = header.rows_labelled("edf annotations", "bdf annotations")
    labels, units = header.texts("label"), header.texts("unit")
    channels = classify(
        [Channel(n, None, stated_unit(u)) for n, u in zip(labels, units, strict=True)]
    )
    by_count: dict[int, list[int]] = {}
    for row, count in enumerate(map(int, header.texts("samples"))):
        if row not in notes and count:
            by_count.setdefault(count, []).append(row)
    if not by_count or not 0 < header.seconds < np.inf:
        raise ReadError("it holds annotations only, or its records have no duration.")
    return [
        Stream(
            [channels[row] for row in rows],
            round(count / header.seconds, 9),
            count * records,
            partial(_fetch, header, rows, notes),
        )
        for count, rows in by_count.items()
    ]


def _read_header(source: Source) -> _Header:
    if not source.magic.startswith((b"0 ", b"0\0", _BDF_MAGIC)):
        raise ReadError("it does not begin as an EDF or BDF file does. Is its ending right?")
    held = source.path.stat().st_size
    check_complete(held, 256)
    with source.path.open("rb") as file:
        fixed = file.read(256)
        check_channels(count := int(fixed[252:256].strip(b"\0")))
        check_complete(held, 256 * (count + 1))
        fields = {name: [file.read(n) for _ in range(count)] for name, n in _FIELD_WIDTHS.items()}
    return _Header(source.path, fixed, fields)


def _count_records(header: _Header) -> int:
    held, record = header.path.stat().st_size, int(header.edges[-1])
    if record <= 0 or (np.diff(header.edges) < 0).any():
        raise ReadError("its header is damaged: it gives no valid number of samples.")
    declared = int(header.fixed[236:244].strip(b"\0"))
    # -1 stands for "unknown" while a recorder is still writing.
    records = (held - header.size) // record if declared == -1 else max(declared, 0)
    check_complete(held, header.size + records * record)
    return records


def _fetch(
    header: _Header, stream: list[int], notes: list[int], rows: list[int], first: int, last: int
) -> tuple[Array, list[Event]]:
    import mne

    counts = header.texts("samples")
    count = int(counts[stream[0]])
    begin, end = first // count, -(-last // count)
    shape = _count_records(header), int(header.edges[-1])
    records = np.memmap(header.path, np.uint8, "r", header.size, shape)
    if notes and header.fixed[192:197] in (b"EDF+D", b"BDF+D"):
        _check_unbroken(header, records, notes[0], begin, end)
    signals = [stream[row] for row in rows]
    _check_ranges(header, signals)
    status = [row for row in header.rows_labelled("status", "trigger") if row in stream][:1]
    # One record more shows whether a trigger was already on.
    lead = max(0, begin - len(status))
    raw = (mne.io.read_raw_bdf if header.bdf else mne.io.read_raw_edf)(
        _excerpt(header, records[lead:end], signals + status),
        stim_channel=len(signals) if status else None,
        preload=True,
        verbose="error",
    )
    data, events = raw.get_data(), _annotations(header, records, notes, begin, end)
    if status:
        # BioSemi keeps the amplifier's own state in the bits above the 16th.
        events += trigger_events(data[-1] % 2**16, lead * header.seconds + raw.times)
    return data[: len(signals), first - lead * count : last - lead * count], events


def _excerpt(header: _Header, records: Array, rows: list[int]) -> BytesIO:
    """A file of only these records and channels."""
    fields = {name: [values[row] for row in rows] for name, values in header.fields.items()}
    fields["label"] = [b"%-16d" % number for number in range(len(rows))]
    fields["unit"] = [b"V".ljust(8)] * len(rows)
    fields["filters"] = [b" " * 80] * len(rows)
    fixed = b"%-168b01.01.0000.00.00%-52d%-8d%-8b%-4d" % (
        header.fixed[:8],
        256 * (len(rows) + 1),
        len(records),
        header.fixed[244:252].replace(b",", b"."),
        len(rows),
    )
    samples = np.hstack([header.bytes_of(records, row) for row in rows])
    return BytesIO(fixed + b"".join(b"".join(v) for v in fields.values()) + samples.tobytes())


def _annotations(
    header: _Header, records: Array, notes: list[int], begin: int, end: int
) -> list[Event]:
    """The annotations near these records, timed as the samples are."""
    if not notes:
        return []
    # Some writers put the annotations into the first records, whatever their times.
    searched = np.union1d(
        np.arange(min(len(records), _EARLY_RECORDS)),
        np.arange(max(0, begin - 1), min(len(records), end + 1)),
    )
    lists = b"\0".join(header.bytes_of(records, row)[searched].tobytes() for row in notes)
    origin = _onsets(header, records[begin : begin + 1], notes[0])[0] - begin * header.seconds
    return [
        Event(float(onset) - origin, decode(text))
        for onset, texts in _ANNOTATION.findall(lists)
        for text in texts.split(b"\x14")
        if text
    ]


def _onsets(header: _Header, records: Array, row: int) -> Array:
    """Each record of EDF+ starts with its own time."""
    stamps = (_ANNOTATION.match(stamp.tobytes()) for stamp in header.bytes_of(records, row))
    return np.array([float(stamp[1]) if stamp else 0.0 for stamp in stamps])


def _check_ranges(header: _Header, rows: list[int]) -> None:
    lowest, highest = header.texts("digital_min"), header.texts("digital_max")
    if empty := [row for row in rows if lowest[row] == highest[row]]:
        raise ReadError(f"its header gives {header.texts('label')[empty[0]]} no digital range.")


def _check_unbroken(header: _Header, records: Array, row: int, begin: int, end: int) -> None:
    pauses = np.diff(_onsets(header, records[begin:end], row)) - header.seconds
    if len(gaps := np.flatnonzero(np.abs(pauses) > 1e-3)):
        at = (begin + gaps[0] + 1) * header.seconds
        raise ReadError(
            f"it is discontinuous (EDF+D), with a gap of {pauses[gaps[0]]:g} s after {at:g} s of "
            f"signal. Read one part at a time, with stop={at:g} or start={at:g}."
        )


EDF = Format(
    _read,
    (".edf", ".bdf"),
    lambda source: (
        source.magic.startswith((_EDF_MAGIC, _BDF_MAGIC)) and b"\n" not in source.magic[:256]
    ),
)
