"""NumPy arrays: one channel, or channels x samples."""

import numpy as np

from biochord.errors import ReadError
from biochord.io.formats import Format
from biochord.io.limits import check_channels
from biochord.io.source import Source
from biochord.io.streams import Channel, Stream


def _read(source: Source) -> list[Stream]:
    if not source.magic.startswith(b"\x93NUMPY"):
        raise ReadError("it does not begin as a .npy file does. Is its ending right?")
    try:
        data = np.atleast_2d(np.load(source.path, mmap_mode="r", allow_pickle=False))
    except ValueError as error:
        raise ReadError(
            f"it is truncated, or holds no plain array of numbers ({error})."
        ) from error
    if data.ndim != 2 or data.dtype.kind not in "iuf":
        raise ReadError(
            f"it must hold real numbers as channels x samples, not {data.dtype} {data.shape}."
        )
    if data.shape[1] == 1:
        data = data.T
    if data.shape[0] > data.shape[1] > 0:
        raise ReadError(
            f"its shape is {data.shape}, which looks like (samples, channels). "
            "Save the transpose, data.T."
        )
    check_channels(len(data))
    return [Stream.of(data, [Channel(f"ch{row + 1}") for row in range(len(data))], None)]


NPY = Format(_read, (".npy",))
