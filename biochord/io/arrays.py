"""Arrays that NumPy or MATLAB saved: alone in `.npy`, or by name in `.npz` and `.mat`.

In `.npz` and `.mat` files, a signal is an array of one or two dimensions, the longer of which is
time. It may be a field of a struct. Its name may say the modality and unit (`ecg_mV`), and
variables such as `fs`, `time`, `unit` and `ch_names` are used. Among several recordings,
`channels="rest"` chooses by name.
"""

import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import labels, limits
from biochord.io.formats import Format, Source, Stream
from biochord.io.labels import AUXILIARY, Channel
from biochord.io.timestamps import by_timestamp, in_seconds, too_coarse

_RATE = r"fs|sr|sfreq|s?rate|f_?sample|sampl(e|ing)_?(rate|freq(uency)?)(_?hz)?"
_LABELS = r"(ch(an(nel)?)?_?)?(names|labels?)|channels"
# An array this many times shorter than the longest holds markers or settings, and no signal.
_SHORTER = 10
# MATLAB's numbers for types of element, and for classes of array.
_MATRIX, _COMPRESSED = 14, 15
_STRUCT, _OBJECT, _SPARSE, _PLAIN = 2, 3, 5, range(4, 16)
# Bytes of a MATLAB file's header, and of memory for each array beside its values.
_MAT_HEADER_BYTES, _ARRAY_BYTES = 128, 200


def _npy(source: Source) -> list[Stream]:
    source.check_magic(b"\x93NUMPY", "a .npy")
    with source.path.open("rb") as file:
        shape, _, dtype = _npy_header(file)
        size = file.tell() + math.prod(shape) * dtype.itemsize
    if len(shape) > 2 or dtype.kind not in "iuf":
        held = "Python objects" if dtype.hasobject else f"{dtype} {shape}"
        raise ReadError(f"it holds no plain array of numbers as channels x samples, but {held}.")
    limits.check_complete(source.path.stat().st_size, size)
    count, length = (1, math.prod(shape)) if len(shape) < 2 or shape[1] == 1 else shape
    if count > length > 0:
        raise ReadError(
            f"its shape is {shape}, which looks like (samples, channels). "
            "Save the transpose, data.T."
        )
    limits.check_channels(count)

    def stretch(rows: list[int], first: int, last: int) -> Array:
        # Mapped only for this moment: Windows cannot remove a file that is mapped.
        return np.array(np.load(source.path, "r").reshape(count, length)[rows, first:last])

    channels = [Channel(f"ch{row + 1}") for row in range(count)]
    if count > 1 and length:
        channels = labels.mark_bookkeeping(stretch([*range(count)], 0, 2000), channels, named=False)
    return [Stream(channels, None, length, lambda *wanted: (stretch(*wanted), []))]


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    layout = np.lib.format
    first = layout.read_magic(file) == (1, 0)
    return (layout.read_array_header_1_0 if first else layout.read_array_header_2_0)(file, 2000)


def _npz(source: Source) -> list[Stream]:
    if not zipfile.is_zipfile(source.path):
        raise ReadError("it is truncated, or no .npz file. Is its ending right?")
    variables, size = {}, 0
    limits.check_archive(source.path, limits.MAX_WHOLE_BYTES)
    with zipfile.ZipFile(source.path) as archive:
        for member in (m for m in archive.infolist() if m.filename.endswith(".npy")):
            with archive.open(member) as file:
                shape, _, dtype = _npy_header(file)
                # Python objects could only be read by unpickling them.
                if not dtype.hasobject:
                    limits.check_complete(member.file_size, math.prod(shape) * dtype.itemsize)
                    own = math.prod(shape) * max(8, dtype.itemsize)
                    limits.check_unpacked(size := size + own, source.path.stat().st_size)
                    limits.check_bytes(size, limits.MAX_WHOLE_BYTES)
                    limits.spend_memory(own)
                    file.seek(0)
                    variables[member.filename[:-4]] = np.lib.format.read_array(file)
    return _streams(variables, source)


def _streams(variables: Mapping[str, Any], source: Source) -> list[Stream]:
    """A stream for each long array of numbers, with the rate, times, unit and names beside it."""
    found = dict(islice(_flattened(variables), limits.MAX_PARTS + 1))
    limits.check_count(len(found), limits.MAX_PARTS, "variables")
    arrays = {
        name: np.atleast_2d(value.T if value.shape[0] > value.shape[-1] else value)
        for name, value in found.items()
        if value.dtype.kind in "iuf" and value.ndim in (1, 2) and value.size > 1
    }
    longest = max((data.shape[1] for data in arrays.values()), default=0)
    arrays = {name: data for name, data in arrays.items() if _SHORTER * data.shape[1] > longest}
    clocks = {name: arrays.pop(name) for name in list(arrays) if _is_named(name, labels.TIME_NAME)}
    if not arrays:
        listed = ", ".join(f"{name} {value.shape}" for name, value in found.items())[:200]
        raise ReadError(f"it holds no array of channels x samples, only: {listed or 'nothing'}.")

    def settings(pattern: str, kinds: str) -> list[list[Any]]:
        fitting = (v for n, v in found.items() if _is_named(n, pattern) and v.dtype.kind in kinds)
        return [value.ravel().tolist() for value in fitting if value.size <= 1024]

    rates = {float(rate) for values in settings(_RATE, "iuf") for rate in values}
    stated = rates.pop() if len(rates) == 1 and 0 < min(rates) < math.inf else None
    all_names = {len(v): v for v in reversed(settings(_LABELS, "U"))}
    all_units = {len(v): v for v in reversed(settings("units?", "U"))}
    timed = {}
    for name, clock in reversed(clocks.items()):
        times = in_seconds(clock[0].astype(float), name, source.rate) if len(clock) == 1 else None
        if times is not None and not too_coarse(times):
            timed[len(times)] = times
    wanted = {name.casefold() for name in source.channels or ()}
    if wanted and wanted <= {name.casefold() for name in arrays}:
        arrays = {name: data for name, data in arrays.items() if name.casefold() in wanted}
    limits.check_count(sum(map(len, arrays.values())), limits.MAX_ALL_CHANNELS, "channels")
    streams = []
    for variable, data in arrays.items():
        limits.check_channels(len(data))
        names = all_names.get(len(data), [])
        units = all_units.get(len(data)) or all_units.get(1, [None]) * len(data)
        channels, rate = _channels(variable, data, names, units), stated
        if rate is None and (times := timed.get(data.shape[1])) is not None:
            limits.check_values(data.size + 4 * len(times))
            steady = labels.is_amplified(channels, source.modality)
            data, rate, _ = by_timestamp(times, data.astype(float), source.rate, steady=steady)
        # Variables such as Fp1 and Fp2, or ax, ay and az, are channels of one recording.
        is_channel = len(data) == 1 and channels[0].modality is not None and not names
        part = "" if is_channel else variable
        streams.append(replace(Stream.of(data, channels, rate), part=part))
    return streams


def _channels(variable: str, data: Array, names: list[str], units: list[Any]) -> list[Channel]:
    name, unit = labels.split_unit(variable.rpartition(".")[2][: limits.MAX_LABEL])
    (whole,) = labels.classify([Channel(name)])
    is_channel = len(data) == 1 and whole.modality
    numbered = [name] if is_channel else [f"ch{n + 1}" for n in range(len(data))]
    named = zip(names or numbered, units, strict=True)
    stated = [Channel(n.strip(), None, labels.stated_unit(u or unit)) for n, u in named]
    channels = labels.classify(stated)
    if whole.modality == AUXILIARY and not re.fullmatch("(?i)samples?", name):
        return [channel._replace(modality=AUXILIARY) for channel in channels]
    kind = None if whole.modality == AUXILIARY else whole.modality
    if len(data) == 1 and not names:
        return [channels[0]._replace(modality=kind)]
    channels = labels.mark_bookkeeping(data, channels, named=bool(names))
    if any(channel.modality not in (None, AUXILIARY) for channel in channels):
        return channels
    return [channel._replace(modality=channel.modality or kind) for channel in channels]


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Each variable, and each field of a struct as `struct.field`."""
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | str | int | float):
            array = np.squeeze(value)
            is_short = array.dtype.kind in "OS" and array.size <= 1024
            is_text = is_short and all(isinstance(v, str | bytes) for v in array.flat)
            yield prefix + name, array.astype(str) if is_text else array


def _is_named(variable: str, pattern: str) -> bool:
    return re.fullmatch(pattern, variable.rpartition(".")[2], re.IGNORECASE) is not None


def load_mat(path: Path, copies: int = 1, least: int = 50_000) -> dict[str, Any]:
    """The variables by name, checked against the limits before SciPy unpacks them.

    The caller will hold their values `copies` times. Any file may have `least` cells or fields.
    """
    from scipy.io import loadmat

    limits.check_bytes(held := path.stat().st_size, limits.MAX_WHOLE_BYTES)
    limits.check_memory(2 * held)
    content = memoryview(path.read_bytes())
    if re.match(rb"MATLAB 7\.3", content):
        raise ReadError("it is a MATLAB 7.3 file. Save it as version 7, with save(..., '-v7').")
    if re.match(rb"(?s).{124}\x00\x01IM", content):
        size = _mat_size(content[_MAT_HEADER_BYTES:], held, least, 0, is_top=True)
    else:
        size = _size_of_version_4(content)
    limits.spend_memory(copies * size)
    del content
    saved = loadmat(path, simplify_cells=True)
    return {name: value for name, value in saved.items() if not name.startswith("__")}


def _mat_size(content: memoryview, held: int, least: int, size: int, is_top: bool = False) -> int:
    """`size` plus the bytes that these elements take once they are read as 64-bit numbers."""
    at = 0
    while at < len(content):
        limits.check_parts(limits.total("arrays", 1), held, "arrays", least)
        limits.check_count(limits.total("variables", is_top), limits.MAX_PARTS, "variables")
        limits.check_complete(len(content), at + 8)
        kind, length = struct.unpack_from("<II", content, at)
        # Up to four bytes of data share their tag's eight.
        end = at + 8 + (0 if kind >> 16 else length)
        limits.check_complete(len(content), end)
        body = content[at + 8 : end]
        if kind == _COMPRESSED:
            declared = struct.unpack("<II", zlib.decompressobj().decompress(body[:1024], 8))[1] + 8
            limits.check_unpacked(size + declared, held)
            limits.check_bytes(size + declared, limits.MAX_WHOLE_BYTES)
            unpacked = memoryview(zlib.decompressobj().decompress(body, declared))
            size = _mat_size(unpacked, held, least, size)
        elif kind == _MATRIX:
            limits.check_unpacked(size := size + _ARRAY_BYTES + _declared_bytes(body), held)
            size = size if not body or body[8] in _PLAIN else _mat_size(body, held, least, size)
        at = end if kind == _COMPRESSED else end + -(end - at) % 8
    return size


def _declared_bytes(matrix: memoryview) -> int:
    if len(matrix) < 32:
        return 0
    kind, length = struct.unpack_from("<II", matrix, 16)
    shape = struct.unpack_from(f"<{length // 4}I", matrix, 24) if kind == 5 and length < 256 else ()
    if matrix[8] == _SPARSE:
        return len(matrix)
    # SciPy sets aside a place for each cell, and for each field of each struct, before it reads.
    if matrix[8] in (_STRUCT, _OBJECT) and math.prod(shape) > len(matrix):
        raise ReadError("it is damaged: it declares more structs than it holds.")
    return max(8 * math.prod(shape), 0 if matrix[8] <= _OBJECT else len(matrix))


def _size_of_version_4(content: memoryview) -> int:
    at = values = 0
    while at < len(content):
        limits.check_complete(len(content), at + 20)
        limits.check_count(limits.total("variables", 1), limits.MAX_PARTS, "variables")
        code, rows, columns, imaginary, name = struct.unpack_from("<5I", content, at)
        if code >= 60 or imaginary > 1:
            raise ReadError("it is no MATLAB file of version 4 to 7. Save it from MATLAB as one.")
        at += 20 + name + rows * columns * (1 + imaginary) * (8, 4, 4, 2, 2, 1)[code // 10]
        limits.check_complete(len(content), at)
        values += rows * columns + _ARRAY_BYTES // 8
    return 8 * values


NPY = Format(_npy, (".npy",))
NPZ = Format(_npz, (".npz",))
# Not by its ending alone, which WFDB's data files may have too.
MAT = Format(lambda s: _streams(load_mat(s.path), s), (), lambda s: s.path.suffix.lower() == ".mat")
