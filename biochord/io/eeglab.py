"""EEGLAB sets, with their samples inside or in an .fdt file."""

import re
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from biochord.errors import ReadError
from biochord.io.formats import Format
from biochord.io.limits import (
    MAX_WHOLE_BYTES,
    check_bytes,
    check_channels,
    check_complete,
)
from biochord.io.objects import as_sample, raw_stream
from biochord.io.source import Source, beside
from biochord.io.streams import Stream

_MAT_COMPRESSED = 15


def _check_mat(path: Path) -> None:
    """Check that a MATLAB file is whole, and within the limit once it is unpacked."""
    held, unpacked = path.stat().st_size, 0
    with path.open("rb") as file:
        if not re.match(rb"(?s)MATLAB 5.{118}IM", file.read(128)):
            raise ReadError("it is no MATLAB file of version 6 or 7. Save it from EEGLAB as one.")
        while tag := file.read(8):
            kind, size = struct.unpack("<II", tag)
            check_complete(held, end := file.tell() + size)
            if kind == _MAT_COMPRESSED:
                size = struct.unpack("<II", zlib.decompressobj().decompress(file.read(1024), 8))[1]
            check_bytes(unpacked := unpacked + size, MAX_WHOLE_BYTES)
            file.seek(end)


def _fields(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    _check_mat(path)
    saved = loadmat(path, simplify_cells=True)
    if "ALLEEG" in saved:
        raise ReadError("it holds several data sets. Save each from EEGLAB as a file of its own.")
    outer = saved.get("EEG", saved)
    fields: dict[str, Any] = outer.get("EEG", outer)
    return fields


def _files(path: Path, fields: dict[str, Any] | None = None) -> list[Path]:
    name = (fields or _fields(path))["data"]
    if isinstance(name, np.ndarray) and name.dtype.kind in "iuf":
        return [path]
    named = beside(path, name)
    # Sets are often renamed together with their data.
    return [path, named if named.exists() else path.with_suffix(".fdt")]


def _read(source: Source) -> list[Stream] | list[dict[str, Any]]:
    import mne

    fields = _fields(source.path)
    count, samples, trials = (int(fields[key]) for key in ("nbchan", "pnts", "trials"))
    check_channels(count)
    for data in _files(source.path, fields)[1:]:
        check_complete(data.stat().st_size, 4 * count * samples * trials, data.name)
    if trials > 1:
        return as_sample(mne.read_epochs_eeglab(source.path, verbose="error"))
    return [raw_stream(mne.io.read_raw_eeglab(source.path, verbose="error"))]


EEGLAB = Format(_read, (".set",), companions=_files)
