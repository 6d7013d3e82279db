"""Sound files, through libsndfile."""

from functools import partial
from pathlib import Path

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io.formats import Format
from biochord.io.limits import MAX_UNBACKED, check_channels, check_complete
from biochord.io.source import Source
from biochord.io.streams import Channel, Stream
from biochord.signals import Event
from biochord.units import ARBITRARY

_UNSUPPORTED = (".m4a", ".aac", ".mp4", ".webm", ".wma", ".amr", ".3gp")
_TRUNCATED = "it is truncated or damaged: part of its sound is missing. Copy or export it again."
# What recorders write for the size while they stream, not knowing it yet.
_OPEN_SIZE = 0x7FFF0000
# Samples per byte; speech codecs reach about 60.
_MOST_COMPRESSED = 500


def _read(source: Source) -> list[Stream]:
    import soundfile

    if source.path.suffix.lower() in _UNSUPPORTED or _is_container(source):
        raise ReadError(
            "m4a, AAC and WebM sound cannot be decoded. "
            f'Convert it first: ffmpeg -i "{source.path.name}" converted.wav'
        )
    try:
        info = soundfile.info(source.path)
    except soundfile.LibsndfileError as error:
        raise ReadError(f"it is no sound file, or a damaged one: {error.error_string}") from error
    _check_whole(source, info.format)
    check_channels(info.channels)
    if info.frames * info.channels > max(
        MAX_UNBACKED, _MOST_COMPRESSED * source.path.stat().st_size
    ):
        raise ReadError(
            f"it declares {info.duration:g} s of sound, far more than its size can hold."
        )
    # Sound cards record other sensors too, so modality= may say what this is.
    modality = source.modality or "voice"
    unit = source.unit or ARBITRARY
    channels = [Channel(f"ch{row + 1}", modality, unit) for row in range(info.channels)]
    return [Stream(channels, info.samplerate, info.frames, partial(_fetch, source.path))]


def _is_container(source: Source) -> bool:
    return source.magic[4:8] == b"ftyp" or source.magic.startswith(b"\x1aE\xdf\xa3")


def _check_whole(source: Source, kind: str) -> None:
    """libsndfile reads what is left of a WAV or Ogg file without a word."""
    held = source.path.stat().st_size
    if source.magic.startswith((b"RIFF", b"FORM")):
        declared = int.from_bytes(source.magic[4:8], "big" if kind == "AIFF" else "little")
        check_complete(held, declared if declared < _OPEN_SIZE else 0)
    elif kind == "OGG":
        with source.path.open("rb") as file:
            file.seek(max(0, held - 2**16))
            page = file.read().rpartition(b"OggS\0")[2]
        ends_stream = len(page) > 22 and page[0] & 4
        if not ends_stream or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]]):
            raise ReadError(_TRUNCATED)


def _fetch(path: Path, rows: list[int], first: int, last: int) -> tuple[Array, list[Event]]:
    import soundfile

    try:
        data, _ = soundfile.read(path, start=first, stop=last, always_2d=True)
    except soundfile.LibsndfileError as error:
        raise ReadError(_TRUNCATED) from error
    # The length of an MP3 file is only an estimate.
    if len(data) < 0.95 * (last - first):
        raise ReadError(_TRUNCATED)
    return data.T[rows], []


AUDIO = Format(
    _read,
    (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aiff", ".aif", *_UNSUPPORTED),
    lambda source: source.magic.startswith((b"RIFF", b"fLaC", b"OggS")) or _is_container(source),
)
