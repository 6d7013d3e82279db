"""`read` and its kin: from paths and options to samples."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from biochord.errors import InputError, ReadError
from biochord.io import limits
from biochord.io.bids import channel_table, described
from biochord.io.formats import Source, Stream, identify
from biochord.io.labels import Channel, stated_unit
from biochord.io.selection import select
from biochord.registry import MODALITIES
from biochord.signals import Keystrokes, Sample, Signal

PathLike = str | os.PathLike[str]

# Bytes of memory that stay in use for each event or key press.
_OBJECT_BYTES = 150


def read(
    path: PathLike,
    modality: str | None = None,
    *,
    rate: float | None = None,
    unit: str | None = None,
    channels: Sequence[str] | str | None = None,
    start: float | None = None,
    stop: float | None = None,
) -> dict[str, Any]:
    """Read a local file as a sample: a recording for each modality that it holds.

    Options are needed only for what the file does not state, and the error names them.

    Args:
        path: A file in any format of `biochord.io.FORMATS`.
        modality: Read only this one; or what the channels are, if their labels do not say.
        rate: Samples per second.
        unit: The unit of the values in the file, such as "uV", "g", or "a.u." if uncalibrated.
        channels: The channels to take, or names for columns that have none. In a file of many
            typed sentences or repetitions, the one to take.
        start: Seconds to skip.
        stop: Where to end, in seconds from the file's start.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(f"{folder}/lead.npy", np.zeros(5000))
        ...     bc.read(f"{folder}/lead.npy", "ecg", rate=250, unit="mV", stop=10)
        {'ecg': Signal(1 x 10 s at 250 Hz, unit mV: ch1)}
    """
    samples = _read(path, modality, rate=rate, unit=unit, channels=channels, start=start, stop=stop)
    if len(samples) > 1:
        raise ReadError(
            f"Cannot read {path} as one sample: it holds {len(samples):,}. Get them all from "
            "biochord.io.read_all, or pick a typed one by its number, as in channels=1."
        )
    return samples[0]


def read_all(path: PathLike, modality: str | None = None, **options: Any) -> list[dict[str, Any]]:
    """Like `read`, with its options, but gives a sample for each sentence, repetition or epoch."""
    if unknown := options.keys() - {"rate", "unit", "channels", "start", "stop"}:
        raise TypeError(f"read_all() has no option {min(unknown)!r}.")
    return _read(path, modality, apart=True, **options)


def _read(path: PathLike, modality: str | None, **options: Any) -> list[dict[str, Any]]:
    if modality is not None:
        modality = modality.strip().lower()
        if modality not in MODALITIES.names():
            known = ", ".join(MODALITIES.names())
            raise InputError(f"Unknown modality {modality!r} for {path}; choose from {known}.")
    with naming(path):
        if (names := options.get("channels")) is not None:
            names = str(names).split("|") if isinstance(names, str | int) else names
            options["channels"] = tuple(str(name).strip() for name in names)
        for name in ("rate", "start", "stop"):
            try:
                options[name] = None if options.get(name) is None else float(options[name])
            except (TypeError, ValueError):
                raise InputError(f"{name} must be a number, got {options[name]!r}.") from None
        options["unit"] = stated_unit(options.get("unit"))
        with limits.decoding():
            samples = _samples(Source(local_file(path), modality, **options))
        for kept in (recording for sample in samples for recording in sample.values()):
            if isinstance(kept, Signal):
                limits.spend_memory(kept.data.nbytes + _OBJECT_BYTES * (1 + len(kept.events)))
            elif isinstance(kept, Keystrokes):
                limits.spend_memory(_OBJECT_BYTES * (4 + len(kept)))
        return samples


def _samples(source: Source) -> list[dict[str, Any]]:
    found = identify(source).read(source)
    parts: list[Any] = list(found) if isinstance(found, Sequence) else [found]
    if not parts:
        raise ReadError("it holds no recording.")
    if streams := [part for part in parts if isinstance(part, Stream)]:
        return [select(described(streams, source.path), source)]
    return [_narrowed(part, source) for part in parts]


def companions(path: PathLike) -> list[Path]:
    """Every file on whose bytes `read(path)` depends, such as a header and its data."""
    with naming(path):
        source = Source(local_file(path))
        files = [*identify(source).companions(source.path), channel_table(source.path)]
        return list(dict.fromkeys(filter(None, files)))


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong inside becomes a `ReadError` that names the file."""
    try:
        yield
    except InputError as error:
        named = str(error).startswith((f"{path} ", f"Cannot read {path}:"))
        raise ReadError(str(error) if named else f"Cannot read {path}: {error}") from error
    except OSError as error:
        other = f" ({Path(error.filename).name})" if isinstance(error.filename, str) else ""
        raise ReadError(f"Cannot read {path}: {error.strerror or error}{other}.") from error
    except Exception as error:
        # Decoders meet a damaged file with every kind of exception.
        raise ReadError(
            f"Cannot read {path}: it is damaged, or not what its name says "
            f"({type(error).__name__}: {str(error)[:200]})."
        ) from error


def local_file(path: PathLike) -> Path:
    """The file that a path stands for, if it is there and not empty."""
    if re.match(r"[A-Za-z][\w+.-]+:(/|:)", os.fspath(path)):
        raise ReadError("only local files are read. Download it first.")
    file = Path(path).expanduser()
    if not file.is_file() and (header := Path(f"{file}.hea")).is_file():
        file = header
    if not file.is_file():
        raise ReadError("it is not a file." if file.exists() else "there is no such file.")
    if not file.stat().st_size:
        raise ReadError("it is empty.")
    return file


def _narrowed(sample: Sample, source: Source) -> dict[str, Any]:
    """Apply the options to a sample that a format has read whole."""
    streams = [
        Stream.of(r.data, [Channel(c, name, r.unit) for c in r.channels], r.rate, r.events, r.start)
        for name, r in sample.items()
        if isinstance(r, Signal)
    ]
    others = {
        name: _typed_between(recording, source) if isinstance(recording, Keystrokes) else recording
        for name, recording in sample.items()
        if not isinstance(recording, Signal) and source.modality in (None, name)
    }
    if not streams and not others:
        raise ReadError(f"it holds {', '.join(sample) or 'nothing'}, not {source.modality}.")
    if "signature" in sample:
        # `rate` was that of the file's points, which have been resampled since.
        source = replace(source, rate=None)
    return others if not streams or source.modality in others else select(streams, source) | others


def _typed_between(typed: Keystrokes, source: Source) -> Keystrokes:
    if source.start is None and source.stop is None:
        return typed
    since = typed.press - typed.press[:1]
    kept = (since >= (source.start or 0)) & (since < (source.stop or float("inf")))
    if not kept.any():
        raise ReadError(f"it has no key press from start to stop; it lasts {typed.duration:g} s.")
    keys = typed.keys and [key for key, keep in zip(typed.keys, kept, strict=True) if keep]
    return Keystrokes(typed.press[kept], typed.release[kept], keys)


def read_files(
    paths: Sequence[Path],
    longest: float,
    *,
    start: float | None = None,
    stop: float | None = None,
    **options: Any,
) -> list[Sample]:
    """The files' samples. Files of different sensors go together, in the order given.

    Only just over `longest` seconds are read, so that a store can refuse a long file quickly.
    A file that belongs to another's header, such as WFDB data, is read with that header.
    """
    bound = (start or 0) + longest + 1
    stop = bound if stop is None else min(stop, bound)
    headers = [path for path in paths if path.suffix.lower() in (".hea", ".vhdr", ".set")]
    parts = {part for header in headers for part in companions(header) if part != header}
    by_source: dict[str, list[Any]] = {}
    for path in (path for path in paths if path not in parts):
        for sample in read_all(path, start=start, stop=stop, **options):
            for source, recording in sample.items():
                by_source.setdefault(source, []).append(recording)
    rows = (zip(by_source, row, strict=True) for row in zip_longest(*by_source.values()))
    return [{source: one for source, one in row if one is not None} for row in rows]
