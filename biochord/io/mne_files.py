"""MNE's objects as samples, and the files that MNE reads: BrainVision, EEGLAB, FIF, GDF.

MNE trusts a file's header: it sets aside the memory that it declares, and opens the files that it
names. So each format is checked here first.
"""

import gzip
import re
import struct
from codecs import BOM_UTF8
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, ReadError
from biochord.io import limits
from biochord.io.arrays import load_mat
from biochord.io.formats import Format, Source, Stream, beside, trigger_events
from biochord.io.labels import AUXILIARY, Channel, classify
from biochord.io.selection import select
from biochord.io.text import decode
from biochord.signals import Event

_ELECTRODES = ("eeg", "ecg", "eog")
# Bytes per sample, by BrainVision's name and by GDF's number of the type.
_BRAINVISION_BYTES = {"INT_16": 2, "INT_32": 4, "IEEE_FLOAT_32": 4}
_GDF_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 8, 8: 8, 16: 4, 17: 8}
_CODE_PAGE = re.compile(r"(?i)\s*(utf-?8|ansi|latin-?1|(cp|windows-)125\d)\s*")
# FIF's numbers for kinds of tag and of block.
_ID, _DIRECTORY, _BLOCK, _NOTHING, _LINK_ROLE = 100, 101, 104, 108, 115
_BUFFER, _SKIP = 300, 301
_LINKS, _NEXT_FILE, _EPOCHS = (117, 118), 2, 373
# Peak memory in reading, as a multiple of the data's size; and in bytes for each FIF tag.
_EEGLAB_COPIES, _FIF_COPIES, _TAG_BYTES = 4, 6, 400
# Tags that even a small FIF file may have. A recording has one for each channel and each second.
_FIF_TAGS = 50_000
# GDF's codes for V, mV and µV.
_GDF_VOLTAGES = (4256, 4274, 4275)


def as_sample(given: Any) -> list[dict[str, Any]]:
    """Plain samples from a mapping, or from MNE `Raw` or `Epochs`, alone or as a mapping's values.

    `Epochs` give one sample each; all else gives one. Channels marked as bad become NaN.

    Examples:
        >>> import mne
        >>> info = mne.create_info(["Cz", "ECG"], 250, ["eeg", "ecg"])
        >>> (sample,) = as_sample(mne.io.RawArray(np.zeros((2, 500)), info, verbose=False))
        >>> list(sample), sample["eeg"]
        (['eeg', 'ecg'], Signal(1 x 2 s at 250 Hz, unit uV: Cz))
    """
    if _is_mne(given):
        return _from_mne(given, None)
    if not isinstance(given, Mapping):
        raise InputError(
            f"A sample maps modality names to recordings, as in {{'ecg': signal}}; got "
            f"{type(given).__name__}. To read a file, use biochord.read(path)."
        )
    plain = {name: value for name, value in given.items() if not _is_mne(value)}
    converted = [_from_mne(value, name) for name, value in given.items() if _is_mne(value)]
    counts = {len(samples) for samples in converted} | ({1} if plain or not converted else set())
    if len(counts) > 1:
        raise InputError(f"Each modality of a sample needs as many epochs, got {sorted(counts)}.")
    return [
        plain | {name: signal for samples in converted for name, signal in samples[i].items()}
        for i in range(counts.pop())
    ]


def epochs_in(given: Any) -> Any:
    """The `Epochs` that a sample is or holds; None if there are none."""
    parts = given.values() if isinstance(given, Mapping) else [given]
    return next((part for part in parts if _is_mne(part) and not hasattr(part, "n_times")), None)


def _raw_stream(raw: Any, channels: list[Channel] | None = None) -> Stream:
    """An MNE `Raw` as a stream, with voltages in microvolts."""
    rate, described = raw.info["sfreq"], channels or _mne_channels(raw)
    triggers = [row for row, kind in enumerate(raw.get_channel_types()) if kind == "stim"][:1]

    def fetch(rows: list[int], first: int, last: int) -> tuple[Array, list[Event]]:
        # MNE decodes all channels in order to give some.
        limits.check_memory(8 * len(described) * (last - first) * (not raw.preload))
        marks = zip(raw.annotations.onset, raw.annotations.description, strict=True)
        events = [Event(onset - raw.first_time, label) for onset, label in marks]
        for row in triggers:
            codes = raw.get_data([row], first, last, verbose="error")[0]
            events += trigger_events(codes, np.arange(first, last) / rate)
        data = raw.get_data(rows, first, last, verbose="error")
        return data * _scales(raw, described)[rows], events

    return Stream(described, rate, int(raw.n_times), fetch)


def _mne_channels(recording: Any) -> list[Channel]:
    """MNE calls every channel EEG unless told otherwise, so there the label has the last word."""
    kinds = recording.get_channel_types()
    stated = {"ecg": "ecg", "eog": "eog", "eeg": None, "misc": None, "bio": None}
    channels = [
        Channel(name, stated.get(kind, AUXILIARY), "uV" if kind in (*_ELECTRODES, "emg") else None)
        for name, kind in zip(recording.ch_names, kinds, strict=True)
    ]
    found = []
    for channel, kind in zip(classify(channels), kinds, strict=True):
        if kind == "eeg" and channel.modality is None:
            other = channel.name.lower().startswith(("emg", "exg", "gsr", "resp", "temp", "sti"))
            channel = channel._replace(modality=AUXILIARY if other else "eeg")
        elif kind in ("misc", "bio") and channel.modality in _ELECTRODES:
            channel = channel._replace(modality=AUXILIARY)
        found.append(channel)
    return found


def _is_mne(value: Any) -> bool:
    # By name, since importing MNE takes longer than a whole verification.
    return any(kind.__name__ in ("BaseRaw", "BaseEpochs") for kind in type(value).__mro__)


def _scales(recording: Any, channels: list[Channel]) -> Array:
    scales = np.array([[1e6 if channel.unit == "uV" else 1.0] for channel in channels])
    scales[np.isin(recording.ch_names, recording.info["bads"])] = np.nan
    return scales


def _from_mne(recording: Any, key: str | None) -> list[dict[str, Any]]:
    channels = _mne_channels(recording)
    if key and all(channel.modality != key for channel in channels):
        # The key says what the channels are, as for blinks picked from a headset.
        channels = [c if c.modality == AUXILIARY else c._replace(modality=key) for c in channels]
    if hasattr(recording, "n_times"):
        streams = [_raw_stream(recording, channels)]
    else:
        rate, labels = recording.info["sfreq"], {v: k for k, v in recording.event_id.items()}
        epochs = recording.get_data(verbose="error") * _scales(recording, channels)
        streams = [
            Stream.of(data, channels, rate, [Event(-recording.tmin, labels[code])])
            for data, code in zip(epochs, recording.events[:, 2], strict=True)
        ]
    if not streams:
        raise InputError("The MNE Epochs object holds no epochs.")
    try:
        return [select([stream], Source(Path(), key)) for stream in streams]
    except ReadError as error:
        raise InputError(f"Cannot use the MNE {type(recording).__name__}: {error}") from error


def _settings(header: Path, key: str) -> list[str]:
    limits.check_header(header)
    raw = header.read_bytes()
    # MNE decodes with whatever the header names, and could find other paths in the same bytes.
    pages = re.findall(r"(?i)codepage=(.+)", raw.decode("ascii", errors="ignore"))
    if not raw.lstrip(BOM_UTF8).startswith(b"Brain") or not all(map(_CODE_PAGE.fullmatch, pages)):
        raise ReadError("its header is no BrainVision header in UTF-8 or ANSI.")
    lines = re.findall(rf"(?im)^[^\S\n]*+{key}[^\S\n]*+[=:](.*)", decode(raw))
    return [value.strip() for value in lines]


def _brainvision_files(path: Path) -> list[Path]:
    """The header, the data and, if there are any, the markers."""
    header = path if path.suffix.lower() == ".vhdr" else path.with_suffix(".vhdr")
    data = [beside(header, name) for name in _settings(header, "DataFile")]
    markers = [beside(header, name) for name in _settings(header, "MarkerFile") if name]
    if len(data) != 1:
        raise ReadError("it is no BrainVision header: it must name one DataFile.")
    return [header, *data, *(p for p in [*markers, header.with_suffix(".vmrk")] if p.is_file())]


def _brainvision(source: Source) -> list[Stream]:
    import mne

    header, data, *markers = _brainvision_files(source.path)
    limits.check_header((markers or [header])[0])
    limits.check_channels(count := int(_settings(header, "NumberOfChannels")[0]))
    held = data.stat().st_size
    if encoding := _settings(header, "BinaryFormat"):
        frame = count * _BRAINVISION_BYTES[encoding[0]]
        frames = int(next(iter(_settings(header, "DataPoints")), -(-held // frame)))
        limits.check_complete(held, frames * frame, data.name)
    return [_raw_stream(mne.io.read_raw_brainvision(header, verbose="error"))]


def _eeglab_fields(path: Path) -> dict[str, Any]:
    # Each event has about ten fields, and is stored twice.
    saved = load_mat(path, _EEGLAB_COPIES, least=200_000)
    if "ALLEEG" in saved:
        raise ReadError("it holds several data sets. Save each from EEGLAB as a file of its own.")
    outer = saved.get("EEG", saved)
    fields: dict[str, Any] = outer.get("EEG", outer)
    return fields


def _eeglab_files(path: Path, fields: dict[str, Any] | None = None) -> list[Path]:
    with limits.decoding():
        name = (fields or _eeglab_fields(path))["data"]
    if isinstance(name, np.ndarray) and name.dtype.kind in "iuf":
        return [path]
    named = beside(path, name)
    # Sets are often renamed together with their data.
    return [path, named if named.exists() else path.with_suffix(".fdt")]


def _eeglab(source: Source) -> list[Stream] | list[dict[str, Any]]:
    import mne

    fields = _eeglab_fields(source.path)
    count, samples, trials = (int(fields[key]) for key in ("nbchan", "pnts", "trials"))
    limits.check_channels(count)
    for data in (files := _eeglab_files(source.path, fields))[1:]:
        limits.check_complete(data.stat().st_size, 4 * count * samples * trials, data.name)
    del fields
    if trials > 1:
        limits.check_values(count * samples * trials)
        limits.check_parts(trials, files[-1].stat().st_size, "epochs")
        return as_sample(mne.read_epochs_eeglab(source.path, verbose="error"))
    return [_raw_stream(mne.io.read_raw_eeglab(source.path, verbose="error"))]


def _fif(source: Source) -> list[Stream] | list[dict[str, Any]]:
    import mne

    opener: Any = gzip.open if source.path.suffix.lower() == ".gz" else open
    with opener(source.path, "rb") as file:
        # Counted first, so that a file which is refused takes no memory.
        size, held = 0, source.path.stat().st_size
        while piece := file.read(2**20):
            limits.check_bytes(size := size + len(piece), limits.MAX_WHOLE_BYTES)
            limits.check_unpacked(2 * size, held)
        limits.spend_memory(_FIF_COPIES * size)
        file.seek(0)
        content = BytesIO(file.read(size))
    with content.getbuffer() as view:
        blocks, changed = _unlink(view, held)
    content.seek(0)
    if _EPOCHS in blocks:
        limits.check_values(size / 2)
        # MNE reads epochs only from a path, so the file must be safe as it is.
        if changed:
            raise ReadError("it refers to other files. Open it with MNE, and save it as one.")
        epochs = mne.read_epochs(source.path, verbose="error")
        limits.check_parts(len(epochs), held, "epochs")
        return as_sample(epochs)
    return [_raw_stream(mne.io.read_raw_fif(content, preload=True, verbose="error"))]


def _unlink(content: memoryview, held: int) -> tuple[set[int], bool]:
    """Blank the tags that lead MNE to other files or places.

    Gives the kinds of block that the file holds, and whether anything was blanked.
    """
    if int.from_bytes(content[:4]) != _ID:
        raise ReadError("it does not begin as a FIF file does. Is its ending right?")
    blocks, changed, at, following = set(), False, 0, 0
    tags = skipped = largest = 0
    while following != -1:
        limits.check_complete(len(content), at + 16)
        kind, _, size, following = struct.unpack_from(">iIIi", content, at)
        limits.check_complete(len(content), end := at + 16 + size)
        value = int.from_bytes(content[at + 16 : min(end, at + 20)])
        if kind == _LINK_ROLE and value == _NEXT_FILE:
            raise ReadError("it continues in another file. Crop it with MNE, and save it as one.")
        if following not in (0, -1, end) or (kind == _DIRECTORY and size != 4):
            raise ReadError("its tags are out of order. Open it with MNE, and save it again.")
        if kind == _BLOCK:
            blocks.add(value)
        elif kind == _DIRECTORY and value != 2**32 - 1:
            struct.pack_into(">i", content, at + 16, -1)
            changed = True
        elif kind in _LINKS:
            struct.pack_into(">i", content, at, _NOTHING)
            changed = True
        elif kind == _SKIP:
            # MNE fills the buffers that a recorder skipped with zeros.
            skipped += value
        elif kind == _BUFFER:
            largest = max(largest, size)
        tags, at = tags + 1, end
        limits.check_parts(tags, held, "tags", _FIF_TAGS)
        limits.check_unpacked(_TAG_BYTES * tags + 4 * skipped * largest, len(content))
    return blocks, changed


def _gdf(source: Source) -> list[Stream]:
    import mne

    source.check_magic(b"GDF ", "a GDF")
    held = source.path.stat().st_size
    limits.check_complete(held, 256)
    records, _, count = struct.unpack_from("<qqH", source.magic, 236)
    limits.check_channels(count)
    limits.check_complete(held, 256 * (count + 1))
    fields = np.fromfile(source.path, np.uint8, 256 * count, offset=256)
    samples, kinds = fields[216 * count : 224 * count].view("<u4").reshape(2, count).tolist()
    record = sum(n * _GDF_BYTES[kind] for n, kind in zip(samples, kinds, strict=True))
    limits.check_complete(held, 256 * (count + 1) + records * record)
    limits.check_padding(count * max(samples) * max(records, 1), held)
    # MNE makes objects of the events, which follow the records and take 6 bytes or more each.
    limits.check_events((held - 256 * (count + 1) - records * record) / 6)
    # MNE takes for volts whatever unit it does not know.
    if float(source.magic[4:8]) < 1.9:
        scaled = [u.startswith(b"uV") for u in fields[96 * count : 104 * count].view("S8")]
    else:
        scaled = [u in _GDF_VOLTAGES for u in fields[102 * count : 104 * count].view("<u2")]
    raw = mne.io.read_raw_gdf(source.path, verbose="error")
    pairs = zip(_mne_channels(raw), scaled, strict=False)
    return [_raw_stream(raw, [c if known else c._replace(unit=None) for c, known in pairs])]


BRAINVISION = Format(_brainvision, (".vhdr", ".vmrk", ".eeg"), companions=_brainvision_files)
EEGLAB = Format(_eeglab, (".set",), companions=_eeglab_files)
FIF = Format(_fif, (".fif", ".fif.gz"))
GDF = Format(_gdf, (".gdf",))
