"""Sound files: through libsndfile, and through PyAV for what browsers and phones record."""

import math
import re
from io import BytesIO
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.formats import Format, Source, Stream
from biochord.io.labels import Channel
from biochord.signals import Event
from biochord.units import ARBITRARY

_SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aiff", ".aif")
_MEDIA_SUFFIXES = (".m4a", ".aac", ".mp4", ".webm", ".weba", ".wma", ".amr", ".3gp")
# A size from here up is a recorder's placeholder for one that it does not know yet.
_OPEN_SIZE = 0x7FFF0000
_TRUNCATED = "it is truncated or damaged: part of its sound is missing. Copy or export it again."

# FFmpeg is told the container, since some of those that it would detect open other files.
_CONTAINERS = {
    "matroska": rb"\x1aE\xdf\xa3",
    "mov": rb"(?s)....ftyp",
    "amr": rb"#!AMR",
    "asf": rb"0&\xb2u\x8ef\xcf\x11",
    "aac": rb"\xff[\xf0\xf1\xf8\xf9]",
}
# The most samples per byte. Speech codecs reach about 60 a channel, and lossless ones about 2.
_MOST_LOSSY, _MOST_LOSSLESS = 150, 20
# The four bytes that start a frame of MP3; and a Xing header with the bytes that it declares.
_MP3_FRAME = re.compile(rb"(?s)\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef].")
_XING = re.compile(rb"(?s)(?:Xing|Info)\0\0\0[\3\7\x0b\x0f]....(....)")


def _read(source: Source) -> list[Stream]:
    import soundfile

    if _container(source):
        return _read_media(source)
    mended = _with_true_size(source)
    try:
        info = soundfile.info(BytesIO(mended) if mended else source.path)
    except soundfile.LibsndfileError as error:
        raise ReadError(f"it is no sound file, or a damaged one: {error.error_string}") from error
    _check_whole(source, info.format)
    limits.check_channels(info.channels)
    _check_density(info.frames * info.channels, source, lossless=info.format == "FLAC")
    if info.subtype == "MPEG_LAYER_III" and (data := _unstated_mp3(source, info)) is not None:
        return [Stream.of(data, _channels(info.channels, source), info.samplerate)]

    def fetch(rows: list[int], first: int, last: int) -> tuple[Array, list[Event]]:
        limits.check_values(info.channels * (last - first))
        try:
            file = BytesIO(mended) if mended else source.path
            data, _ = soundfile.read(file, start=first, stop=last, always_2d=True)
        except soundfile.LibsndfileError as error:
            raise ReadError(_TRUNCATED) from error
        # The length of an MP3 file is only an estimate.
        if len(data) < 0.95 * (last - first):
            raise ReadError(_TRUNCATED)
        return data.T if rows == [*range(info.channels)] else data.T[rows], []

    return [Stream(_channels(info.channels, source), info.samplerate, info.frames, fetch)]


def _with_true_size(source: Source) -> bytes | None:
    """A WAV file whose recorder never came back to write its size, with that size in place."""
    held, at = source.path.stat().st_size, 12
    if not re.match(rb"(?s)RIFF....WAVE", source.magic):
        return None
    while at + 8 <= len(source.magic) and source.magic[at : at + 4] != b"data":
        size = int.from_bytes(source.magic[at + 4 : at + 8], "little")
        at += 8 + size + size % 2
    size = int.from_bytes(source.magic[at + 4 : at + 8], "little")
    end = at + 8 + size + size % 2
    if at + 8 > len(source.magic) or end + 8 > held:
        return None
    with source.path.open("rb") as file:
        file.seek(end)
        after = file.read(8)
    is_chunk = re.match(rb"[\w ]{4}", after) and end + int.from_bytes(after[4:], "little") <= held
    if is_chunk or after.startswith((b"ID3", b"TAG")):
        return None
    limits.check_bytes(held, limits.MAX_WHOLE_BYTES)
    limits.spend_memory(2 * held)
    content = bytearray(source.path.read_bytes())
    content[4:8] = (held - 8).to_bytes(4, "little")
    content[at + 4 : at + 8] = (held - at - 8).to_bytes(4, "little")
    return bytes(content)


def _unstated_mp3(source: Source, info: Any) -> Array | None:
    """The samples up to `stop` of an MP3 file that has no true length in a Xing header.

    libsndfile guesses that length from the first frame's bit rate, and reads no further. With a
    silent frame of the lowest rate in front, its guess is never too short.
    """
    import soundfile

    limits.check_bytes(held := source.path.stat().st_size, limits.MAX_WHOLE_BYTES)
    limits.check_memory(3 * held)
    content, at = source.path.read_bytes(), 0
    while content.startswith(b"ID3", at):
        at += 10 + sum(byte << 7 * n for n, byte in enumerate(content[at + 6 : at + 10][::-1]))
    if info.format != "MP3" or not (first := _MP3_FRAME.search(content, at)):
        return None
    xing = _XING.search(content, first.start(), first.start() + 60)
    # Files that were joined keep the first one's header.
    if xing and int.from_bytes(xing[1]) > 0.95 * (held - first.start()) - 1000:
        return None
    length, bits = (1152, 32_000) if info.samplerate >= 32_000 else (576, 8000)
    header = bytes([0xFF, first[0][1] | 1, 0x10 | first[0][2] & 0x0C, first[0][3]])
    silent = header.ljust(length * bits // 8 // info.samplerate, b"\0")
    blocks: list[Array] = []
    with soundfile.SoundFile(BytesIO(silent + content[first.start() :])) as sound:
        while len(block := sound.read(256 * length, always_2d=True)):
            blocks.append(block)
            _check_density(values := sound.tell() * info.channels, source)
            limits.check_values(values)
            if sound.tell() - length >= (source.stop or math.inf) * info.samplerate:
                break
    return np.vstack(blocks)[length:].T


def _check_whole(source: Source, kind: str) -> None:
    """libsndfile reads what is left of a WAV or Ogg file without a word."""
    held = source.path.stat().st_size
    if source.magic.startswith((b"RIFF", b"FORM")):
        declared = int.from_bytes(source.magic[4:8], "big" if kind == "AIFF" else "little")
        limits.check_complete(held, declared if declared < _OPEN_SIZE else 0)
    elif kind == "OGG":
        with source.path.open("rb") as file:
            file.seek(max(0, held - 2**16))
            page = file.read().rpartition(b"OggS\0")[2]
        # Phones and streams often leave out the flag that marks the last page, but end on one.
        if len(page) < 22 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]]):
            raise ReadError(_TRUNCATED)


def _channels(count: int, source: Source) -> list[Channel]:
    """Sound cards record other sensors too, so `modality=` may say what these are."""
    modality, unit = source.modality or "voice", source.unit or ARBITRARY
    return [Channel(f"ch{row + 1}", modality, unit) for row in range(count)]


def _check_density(values: int, source: Source, *, lossless: bool = False) -> None:
    """Refuse more sound than a file of this size can hold, unless it is silence."""
    most = (_MOST_LOSSLESS if lossless else _MOST_LOSSY) * source.path.stat().st_size
    if values > max(limits.MAX_FILLER_VALUES, most):
        raise ReadError(
            f"it unpacks to {values:,} samples or more, which is past the limit for a file of its "
            "size. Only silence packs so well: cut that off."
        )


def _container(source: Source) -> str | None:
    return next((name for name, at in _CONTAINERS.items() if re.match(at, source.magic)), None)


def _read_media(source: Source) -> list[Stream]:
    if not (container := _container(source)):
        raise ReadError("it does not begin as a WebM, m4a, AAC, AMR or WMA file does.")
    try:
        import av
    except ImportError as error:
        raise ReadError(
            'WebM, m4a and AAC sound need PyAV: pip install "biochord[media]". '
            f'Or convert it first: ffmpeg -i "{source.path.name}" converted.wav'
        ) from error
    try:
        with source.path.open("rb") as file, av.open(file, "r", format=container) as opened:
            if not opened.streams.audio:
                raise ReadError("it holds no sound.")
            data, rate = _decode(opened, source)
    except (av.FFmpegError, EOFError) as error:
        raise ReadError(_TRUNCATED) from error
    return [Stream.of(data, _channels(len(data), source), rate)]


def _decode(opened: Any, source: Source) -> tuple[Array, int]:
    """The first sound track up to `stop`, as channels x samples, and its rate."""
    import av

    track, as_floats = opened.streams.audio[0], av.AudioResampler("fltp")
    blocks: list[Array] = []
    length = rate = 0
    # A browser writes as it records, so the length is known only at the end.
    for frame in (part for whole in opened.decode(track) for part in as_floats.resample(whole)):
        limits.check_channels(count := len(frame.layout.channels))
        length, rate = length + frame.samples, frame.sample_rate
        _check_density(count * length, source)
        limits.check_values(count * length)
        blocks.append(np.array([np.frombuffer(p, np.float32, frame.samples) for p in frame.planes]))
        if length >= (source.stop or math.inf) * rate:
            return np.hstack(blocks), rate
    alone = (opened.duration or 0) / av.time_base * (len(opened.streams) == 1)
    declared = float(track.duration * track.time_base) if track.duration else alone
    # Bare streams state no length, and FFmpeg estimates one.
    stated = _container(source) not in ("aac", "amr")
    if not blocks or (stated and length / rate < 0.95 * declared - 0.1):
        raise ReadError(_TRUNCATED)
    return np.hstack(blocks), rate


AUDIO = Format(_read, _SUFFIXES, lambda s: s.magic.startswith((b"RIFF", b"fLaC", b"OggS")))
MEDIA = Format(_read_media, _MEDIA_SUFFIXES, _container)
