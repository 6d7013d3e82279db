"""BrainVision, FIF, EEGLAB and GDF through MNE, after checks that MNE does not make."""

import gzip
import re
import struct
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from biochord.errors import ReadError
from biochord.io.formats import Format
from biochord.io.limits import (
    MAX_HEADER_BYTES,
    MAX_WHOLE_BYTES,
    check_bytes,
    check_channels,
    check_complete,
)
from biochord.io.objects import as_sample, mne_channels, raw_stream
from biochord.io.source import Source, beside
from biochord.io.streams import Stream
from biochord.io.text import read_text
from biochord.signals import Sample

_VISION_BYTES = {"INT_16": 2, "INT_32": 4, "IEEE_FLOAT_32": 4}
_FIF_ID, _FIF_DIRECTORY, _FIF_BLOCK, _FIF_NOTHING, _FIF_LINK_ROLE = 100, 101, 104, 108, 115
_FIF_LINKS, _FIF_NEXT_FILE, _FIF_EPOCHS = (117, 118), 2, 373
_GDF_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 8, 8: 8, 16: 4, 17: 8}
_GDF_VOLTAGES = (4256, 4274, 4275)


def _settings(header: Path, key: str) -> list[str]:
    check_bytes(header.stat().st_size, MAX_HEADER_BYTES)
    lines = re.findall(rf"(?im)^[^\S\n]*{key}[^\S\n]*[=:](.*)", read_text(header))
    return [value.strip() for value in lines]


def _vision_files(path: Path) -> list[Path]:
    """The header, the data and, if there are any, the markers."""
    header = path if path.suffix.lower() == ".vhdr" else path.with_suffix(".vhdr")
    data = [beside(header, name) for name in _settings(header, "DataFile")]
    markers = [beside(header, name) for name in _settings(header, "MarkerFile") if name]
    if len(data) != 1:
        raise ReadError("it is no BrainVision header: it must name one DataFile.")
    return [header, *data, *(p for p in [*markers, header.with_suffix(".vmrk")] if p.is_file())]


def _brainvision(source: Source) -> list[Stream]:
    import mne

    header, data, *_ = _vision_files(source.path)
    check_channels(count := int(_settings(header, "NumberOfChannels")[0]))
    held = data.stat().st_size
    if encoding := _settings(header, "BinaryFormat"):
        frame = count * _VISION_BYTES[encoding[0]]
        frames = int(next(iter(_settings(header, "DataPoints")), -(-held // frame)))
        check_complete(held, frames * frame, data.name)
    return [raw_stream(mne.io.read_raw_brainvision(header, verbose="error"))]


def _fif(source: Source) -> list[Stream] | list[Sample]:
    import mne

    with (gzip.open if source.path.suffix == ".gz" else open)(source.path, "rb") as file:
        content = BytesIO()
        while piece := file.read(2**24):
            content.write(piece)
            check_bytes(content.tell(), MAX_WHOLE_BYTES)
    with content.getbuffer() as view:
        blocks = _unlink_fif(view)
    content.seek(0)
    if _FIF_EPOCHS in blocks:
        return list(as_sample(mne.read_epochs(content, verbose="error")))
    return [raw_stream(mne.io.read_raw_fif(content, preload=True, verbose="error"))]


def _unlink_fif(content: memoryview) -> set[int]:
    """Check that the tags are whole, and blank those that lead MNE to other files or places."""
    if int.from_bytes(content[:4]) != _FIF_ID:
        raise ReadError("it does not begin as a FIF file does. Is its ending right?")
    blocks, at, following = set(), 0, 0
    while following != -1:
        check_complete(len(content), at + 16)
        kind, _, size, following = struct.unpack_from(">iIIi", content, at)
        check_complete(len(content), end := at + 16 + size)
        value = int.from_bytes(content[at + 16 : min(end, at + 20)])
        if kind == _FIF_LINK_ROLE and value == _FIF_NEXT_FILE:
            raise ReadError("it continues in another file. Crop it with MNE, and save it as one.")
        if following not in (0, -1, end) or (kind == _FIF_DIRECTORY and size != 4):
            raise ReadError("its tags are out of order. Open it with MNE, and save it again.")
        if kind == _FIF_BLOCK:
            blocks.add(value)
        elif kind == _FIF_DIRECTORY:
            struct.pack_into(">i", content, at + 16, -1)
        elif kind in _FIF_LINKS:
            struct.pack_into(">i", content, at, _FIF_NOTHING)
        at = end
    return blocks


def _eeglab_fields(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    check_bytes(path.stat().st_size, MAX_WHOLE_BYTES)
    try:
        saved = loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise ReadError("it is a MATLAB 7.3 file. Save it from EEGLAB as version 7.") from None
    if "ALLEEG" in saved:
        raise ReadError("it holds several data sets. Save each from EEGLAB as a file of its own.")
    outer = saved.get("EEG", saved)
    fields: dict[str, Any] = outer.get("EEG", outer)
    return fields


def _eeglab_files(path: Path, fields: dict[str, Any] | None = None) -> list[Path]:
    name = (fields or _eeglab_fields(path))["data"]
    if isinstance(name, np.ndarray) and name.dtype.kind in "iuf":
        return [path]
    named = beside(path, name)
    # Sets are often renamed together with their data.
    return [path, named if named.exists() else path.with_suffix(".fdt")]


def _eeglab(source: Source) -> list[Stream] | list[Sample]:
    import mne

    fields = _eeglab_fields(source.path)
    count, samples, trials = (int(fields[key]) for key in ("nbchan", "pnts", "trials"))
    check_channels(count)
    for data in _eeglab_files(source.path, fields)[1:]:
        check_complete(data.stat().st_size, 4 * count * samples * trials, data.name)
    if trials > 1:
        return list(as_sample(mne.read_epochs_eeglab(source.path, verbose="error")))
    return [raw_stream(mne.io.read_raw_eeglab(source.path, verbose="error"))]


def _gdf(source: Source) -> list[Stream]:
    import mne

    if not source.magic.startswith(b"GDF "):
        raise ReadError("it does not begin as a GDF file does. Is its ending right?")
    held = source.path.stat().st_size
    check_complete(held, 256)
    (records,), (count,) = (
        struct.unpack_from(f, source.magic, at) for f, at in [("<q", 236), ("<H", 252)]
    )
    check_channels(count)
    check_complete(held, 256 * (count + 1))
    fields = np.fromfile(source.path, np.uint8, 256 * count, offset=256)
    samples, kinds = fields[216 * count : 224 * count].view("<u4").reshape(2, count).tolist()
    record = sum(n * _GDF_BYTES[kind] for n, kind in zip(samples, kinds, strict=True))
    check_complete(held, 256 * (count + 1) + records * record)
    # MNE takes for volts whatever unit it does not know.
    if float(source.magic[4:8]) < 1.9:
        scaled = [u.startswith(b"uV") for u in fields[96 * count : 104 * count].view("S8")]
    else:
        scaled = [u in _GDF_VOLTAGES for u in fields[102 * count : 104 * count].view("<u2")]
    raw = mne.io.read_raw_gdf(source.path, verbose="error")
    pairs = zip(mne_channels(raw), scaled, strict=False)
    return [raw_stream(raw, [c if known else c._replace(unit=None) for c, known in pairs])]


BRAINVISION = Format(_brainvision, (".vhdr", ".vmrk", ".eeg"), companions=_vision_files)
FIF = Format(_fif, (".fif", ".fif.gz"))
EEGLAB = Format(_eeglab, (".set",), companions=_eeglab_files)
GDF = Format(_gdf, (".gdf",))
