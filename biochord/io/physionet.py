"""WFDB records, PhysioNet's format, by their header, their data file or their bare name."""

import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.formats import Format, Source, Stream, beside, rows_by_count
from biochord.io.labels import Channel, classify, stated_unit
from biochord.io.text import read_text

# Bits per sample, by the format's number. The formats that are left out are compressed.
_BITS = {"8": 8, "16": 16, "24": 24, "32": 32, "61": 16, "80": 8, "160": 16, "212": 12}
_BITS |= {"310": 10, "311": 10}
# Samples by which a signal may lag the others. wfdb fills up the lag, in memory.
_MOST_SKEW = 10_000


def _read(source: Source) -> list[Stream]:
    import wfdb

    files = _files(path := source.path.absolute().with_suffix(".hea"))
    headers = {file: _header(file) for file in files if file.suffix == ".hea"}
    (header, as_it_is), parts = headers[path], list(headers)[1:] or [path]
    for part, _ in map(headers.__getitem__, parts):
        limits.check_count(max(skew or 0 for skew in part.skew), _MOST_SKEW, "samples of skew")
        for name, offset in dict(zip(part.file_name, part.byte_offset, strict=True)).items():
            if name != "~":
                size = math.ceil((part.sig_len or 0) * _frame_bits(part, name) / 8) + (offset or 0)
                limits.check_complete(beside(path, name).stat().st_size, size, name)
    if not header.sig_len:
        held = beside(path, header.file_name[0]).stat().st_size - (header.byte_offset[0] or 0)
        header.sig_len = 8 * held // _frame_bits(header, header.file_name[0])
    layout = headers[parts[0]][0]
    described = enumerate(zip(layout.sig_name, map(_unit, _lines(parts[0])[1:]), strict=True), 1)
    channels = classify([Channel(name or f"ch{n}", None, unit) for n, (name, unit) in described])
    # Without a rate in the header, wfdb would assume 250 Hz.
    rate = header.fs if len(_lines(path)[0]) > 2 else None

    def fetch(stream: list[int], count: int, rows: list[int], first: int, last: int) -> Any:
        # All signals of a file are decoded together; gaps between segments and FLAC take no space.
        limits.check_unpacked(8 * header.n_sig * (last - first), size)
        limits.check_memory(32 * header.n_sig * (last - first))
        own, signals = str(path.with_suffix("")), [stream[row] for row in rows]
        with nullcontext(own) if as_it_is else _mended(files, header.sig_len) as name:
            begin, end = first // count, -(-last // count)
            record = wfdb.rdrecord(name, begin, end, signals, smooth_frames=count == 1)
        data = record.p_signal.T if count == 1 else np.array(record.e_p_signal)
        return data[:, first % count :][:, : last - first], []

    size, frames = sum(file.stat().st_size for file in files), header.sig_len
    return [
        Stream([channels[r] for r in rows], rate and rate * n, frames * n, partial(fetch, rows, n))
        for n, rows in rows_by_count([n or 1 for n in layout.samps_per_frame]).items()
    ]


def _lines(path: Path) -> list[list[str]]:
    """The fields on each line of a header, without its comments."""
    limits.check_header(path)
    with limits.decoding():
        lines = (line.split() for line in read_text(path).splitlines())
    return [fields for fields in lines if fields and not fields[0].startswith("#")]


def _files(path: Path, nested: bool = False) -> list[Path]:
    """The header, and the data files or the segments that it names. "~" stands for no file."""
    # wfdb opens files through fsspec, to which "::" chains one protocol to the next.
    if "::" in str(path.absolute()):
        raise ReadError("a WFDB record cannot have '::' in its path. Move or rename it.")
    first, *rest = _lines(path := path.with_suffix(".hea")) or [[]]
    if not rest or len(first) < 2 or not first[1].isdigit():
        raise ReadError("its header is no WFDB header, or is truncated.")
    limits.check_channels(int(first[1]))
    named = [beside(path, name) for name in dict.fromkeys(line[0] for line in rest) if name != "~"]
    if "/" in first[0]:
        if nested:
            raise ReadError("one of its segments has segments itself, which WFDB does not allow.")
        limits.check_count(len(rest), 10 * limits.MAX_PARTS, "segments")
        repeated = sum(line[0] != "~" for line in rest) - len(named)
        limits.check_count(repeated, limits.MAX_STREAMS, "repeated segments")
        return [path, *(file for part in named for file in _files(Path(f"{part}.hea"), True))]
    if len(rest) != int(first[1]):
        raise ReadError(f"its header declares {first[1]} signals but lists {len(rest)}.")
    return [path, *named]


def _header(path: Path) -> tuple[Any, bool]:
    """The parsed header, and whether wfdb can read the record as it is."""
    import wfdb

    with suppress(ValueError):
        if (header := wfdb.rdheader(str(path.with_suffix("")))).sig_len:
            return header, True
    with _mended([path], 0) as name:
        return wfdb.rdheader(name), False


@contextmanager
def _mended(files: list[Path], frames: int) -> Iterator[str]:
    """A temporary record of the same data, whose first line has just its counts, rate and length.

    wfdb needs the length, and refuses the names and dates that PhysioNet's challenges put there.
    """
    (name, count, *rest), *lines = _lines(files[0])
    rate, length = [*rest, "", ""][:2]
    stated = re.match(r"\d*\.?\d+(e\+?\d+)?", rate or "1")
    if not (stated and float(stated[0])) or (length and not length.isdecimal()):
        raise ReadError("the first line of its header has no valid rate or length.")
    first = ["r" + "".join(name.partition("/")[1:]), count, str(float(stated[0]))]
    text = "\n".join(map(" ".join, [[*first, str(frames or length)], *lines]))
    # Windows lets only administrators make links.
    place: Any = shutil.copyfile if os.name == "nt" else os.symlink
    with TemporaryDirectory() as folder:
        Path(folder, files[0].name).write_text(text, "ascii", "ignore")
        for file in set(files) - {files[0]}:
            place(file, Path(folder, file.name))
        yield str(Path(folder, files[0].stem))


def _unit(fields: list[str]) -> str | None:
    """From a gain such as `200(0)/µV`, which wfdb would read as V. A gain of 0 is uncalibrated."""
    gain, _, unit = (fields[2:] or ["0"])[0].partition("/")
    return stated_unit(unit or "mV") if float(gain.partition("(")[0]) else "a.u."


def _frame_bits(header: Any, name: str) -> int:
    signals = zip(header.file_name, header.fmt, header.samps_per_frame, strict=True)
    return sum(_BITS.get(fmt, 0) * (count or 1) for file, fmt, count in signals if file == name)


def _has_header(source: Source) -> bool:
    suffix = source.path.suffix.lower()
    found = suffix in (".dat", ".mat") and source.path.with_suffix(".hea").is_file()
    if not found and suffix == ".dat" and "\0" in source.head:
        raise ReadError(f"its WFDB header {source.path.stem}.hea is missing from the folder.")
    return found


WFDB = Format(_read, (".hea",), _has_header, _files)
