"""Live sensors, through the Lab Streaming Layer. It needs the "lsl" extra."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, needs_extra
from biochord.io.formats import Source, Stream
from biochord.io.labels import Channel, classify, stated_unit
from biochord.io.selection import select
from biochord.io.timestamps import lost_rows
from biochord.io.xdf import typed_channels
from biochord.signals import Sample, Signal

_CHUNK_SECONDS = 0.25
# Seconds. Rows that come late are held back this long, to see whether the stream catches up.
_PATIENCE = 1.0
# Seconds: of timestamps from which the jitter is judged, and the most that is filled with NaN.
_REMEMBERED, _LONGEST_GAP = 5.0, 60.0
# Seconds. If a sender stamps its chunks as they come, a shorter delay is jitter and no loss.
_LEAST_JITTER = 0.05
_MOST_PULLED_SECONDS = 10


def listen(
    *names: str,
    modality: str | None = None,
    unit: str | None = None,
    channels: Sequence[str] | None = None,
    wait: float = 10.0,
) -> Iterator[Sample]:
    """Chunks for `Monitor.feed` from LSL streams, four a second, until one of them is closed.

    A silent stream gives empty chunks, so that a loop sees trust run out. Lost samples are NaN.

    Args:
        names: The streams' names.
        modality: As for `biochord.read`, like `unit` and `channels`: for what a stream does not
            state, or to take a part of it.
        unit: Of the values.
        channels: The channels to take, or names for them.
        wait: Seconds to look for each stream.

    Raises:
        InputError: A stream is not found, is not the only one of its name, or states too little.
    """
    with needs_extra("Lab Streaming Layer", "lsl"):
        import pylsl
    if not names:
        raise InputError("Name at least one stream.")
    picked = None if channels is None else tuple(channels)
    options = Source(Path(), modality, None, stated_unit(unit), picked)
    inlets = [_Inlet(pylsl, name, options, wait) for name in names]
    sensors = [sensor for inlet in inlets for sensor in inlet.silence]
    if len(set(sensors)) < len(sensors):
        raise InputError(f"Each sensor must come from one stream, got {', '.join(sensors)}.")
    return _chunks(inlets, pylsl.util.LostError)


def _chunks(inlets: list["_Inlet"], lost: type[Exception]) -> Iterator[Sample]:
    while True:
        time.sleep(_CHUNK_SECONDS)
        try:
            yield {sensor: chunk for inlet in inlets for sensor, chunk in inlet.pull().items()}
        except lost:
            return


class _Inlet:
    """One stream, with its channels understood as those of an XDF file are."""

    def __init__(self, pylsl: Any, name: str, options: Source, wait: float) -> None:
        found = _find(pylsl, name, wait)
        self._rate, count = found.nominal_srate(), found.channel_count()
        if not self._rate > 0 or found.channel_format() == pylsl.cf_string:
            raise InputError(f"The stream {name!r} is no signal with a regular rate.")
        # Recovery would let any later stream of the same source id take this one's place.
        self._inlet = pylsl.StreamInlet(found, recover=False)
        self._options, self._timeline = options, _Timeline(self._rate, count)
        try:
            self._channels = _channels(self._inlet.info(wait).as_xml(), found.type(), count)
            layout = self._signals(np.zeros((count, 2)))
            self._inlet.open_stream(wait)
        except (InputError, pylsl.util.TimeoutError, pylsl.util.LostError) as error:
            raise InputError(f"Cannot use the stream {name!r}: {error}") from error
        self.silence = {s: one.replace(data=one.data[:, :0]) for s, one in layout.items()}

    def pull(self) -> dict[str, Signal]:
        rows, stamps = self._inlet.pull_chunk(0.0, round(_MOST_PULLED_SECONDS * self._rate) + 1)
        data = self._timeline.place(rows, stamps)
        return self._signals(data) if data.size else self.silence

    def _signals(self, data: Array) -> dict[str, Signal]:
        return select([Stream.of(data, self._channels, self._rate)], self._options)


class _Timeline:
    """Puts a stream's rows in their places, with NaN where the timestamps show a loss."""

    def __init__(self, rate: float, channels: int) -> None:
        self._rate, self._silence = rate, 0.0
        # The stamps of the latest rows, of which the last are those of the rows held back.
        self._stamps, self._held = np.empty(0), np.empty((0, channels))

    def place(self, rows: Any, stamps: Any) -> Array:
        """Channels x samples: all that has come so far, but for rows that may only be late."""
        self._silence = 0 if len(stamps) else self._silence + _CHUNK_SECONDS
        rows = np.vstack([self._held, np.reshape(rows, (-1, self._held.shape[1]))])
        if not len(rows):
            return np.asarray(rows.T)
        stamps, patience = np.append(self._stamps, stamps), _PATIENCE * self._rate
        is_exact = (np.diff(stamps) * self._rate > 0.5).all()
        lost = lost_rows(stamps, self._rate, 0 if is_exact else _LEAST_JITTER)[-len(rows) :]
        doubtful = (lost > 0) & (lost < patience) & (np.arange(len(rows), 0, -1) < patience)
        ready = doubtful.argmax() if doubtful.any() and self._silence < _PATIENCE else len(rows)
        self._held = rows[ready:]
        self._stamps = stamps[-len(self._held) - math.ceil(_REMEMBERED * self._rate) :]
        gaps = np.minimum(np.cumsum(lost[:ready]), round(_LONGEST_GAP * self._rate))
        data = np.full((rows.shape[1], ready + gaps.max(initial=0)), np.nan)
        data[:, np.arange(ready) + gaps] = rows[:ready].T
        return data


def _find(pylsl: Any, name: str, wait: float) -> Any:
    deadline = time.monotonic() + wait
    while True:
        seen = pylsl.resolve_streams(1.0)
        found = [info for info in seen if info.name() == name]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{len(found)} streams are named {name!r}. Rename or stop the others.")
        if time.monotonic() > deadline:
            others = ", ".join(sorted(repr(info.name()) for info in seen)) or "none"
            raise InputError(f"No stream is named {name!r}. The streams in reach: {others}.")


def _channels(xml: str, kind: str, count: int) -> list[Channel]:
    described = ElementTree.fromstring(xml).findall("desc/channels/channel")
    described = described if len(described) == count else [ElementTree.Element("none")] * count
    labelled = [
        Channel(one.findtext("label") or f"ch{row}", None, stated_unit(one.findtext("unit")))
        for row, one in enumerate(described, 1)
    ]
    return typed_channels(classify(labelled), [one.findtext("type", "") for one in described], kind)
