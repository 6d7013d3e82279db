"""Chunks of a stream: played from recordings, and buffered into what a modality reads."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from os import PathLike
from typing import Any

import numpy as np

from biochord.errors import InputError
from biochord.io import as_sample, read
from biochord.service.guards import MOST_VALUES
from biochord.signals import Keystrokes, Sample, Signal

# How much speech or typing is gathered while it is still unusable. Older parts are dropped.
_MOST_PENDING_SECONDS = 30.0
_MOST_PENDING_KEYS = 500


class WindowFeed:
    """A continuous sensor as overlapping windows. `start` is a window's place in the stream."""

    def __init__(self, source: str, window: float, hop: float) -> None:
        self.source, self.window, self.hop = source, window, hop
        self._parts: list[Signal] = []
        self._arrivals: deque[tuple[int, float]] = deque()
        self._fed = self._dropped = self._hops = 0

    @property
    def seconds(self) -> float:
        """How much was fed."""
        return self._fed / self._parts[0].rate if self._parts else 0.0

    @property
    def size(self) -> int:
        """The values that wait here."""
        return (self._fed - self._dropped) * len(self._parts[0].data) if self._parts else 0

    @property
    def ready(self) -> bool:
        """Whether a whole window is there."""
        return bool(self._parts) and self._fed >= self._end

    @property
    def backlog(self) -> float:
        """The seconds that wait beyond the next window."""
        return (self._fed - self._end) / self._parts[0].rate

    @property
    def completed(self) -> float:
        """When the last of the next window arrived."""
        return next(when for fed, when in self._arrivals if fed >= self._end)

    def add(self, chunk: Any, now: float) -> None:
        """Take a chunk that goes on where the last one ended."""
        if not isinstance(chunk, Signal):
            raise InputError(
                f"A chunk of {self.source} must be a Signal, got {type(chunk).__name__}."
            )
        if self._parts and _layout(chunk) != _layout(self._parts[0]):
            raise InputError(f"The rate, unit or channels of {self.source} changed. Start anew.")
        if self.size > MOST_VALUES:
            raise InputError(
                f"Too much {self.source} is waiting. Check its rate, or feed the others."
            )
        if chunk.data.size:
            self._parts.append(deepcopy(chunk))  # Drivers reuse their buffers.
            self._fed += chunk.data.shape[1]
            self._arrivals.append((self._fed, now))

    def take(self) -> Signal:
        """The next window, moving on by a hop."""
        whole = _join(self._parts).replace(start=self._hops * self.hop)
        window = whole.crop(0, (self._end - self._dropped) / whole.rate)
        self._hops += 1
        # Counted from the stream's start, so that a fractional rate does not drift.
        dropped = round(self._hops * self.hop * whole.rate)
        self._parts = [whole.crop((dropped - self._dropped) / whole.rate)]
        self._dropped = dropped
        while self._arrivals and self._arrivals[0][0] < self._end:
            self._arrivals.popleft()
        return window

    @property
    def _end(self) -> int:
        return self._dropped + round(self.window * self._parts[0].rate)


class WholeFeed:
    """A sensor that gives utterances or typed texts. Chunks are gathered until they are usable.

    Attributes:
        held: The latest usable recording.
        fresh: Whether no decision has used it yet.
        arrived: When it came, in seconds of the stream and of real time.
    """

    def __init__(self, usable: Callable[[Any], bool], shortest: float) -> None:
        self._usable, self._shortest = usable, shortest
        self._pending: Any = None
        self.held: Any = None
        self.fresh = False
        self.arrived = (0.0, 0.0)

    @property
    def size(self) -> int:
        """The values that wait here."""
        return self._pending.data.size if isinstance(self._pending, Signal) else 0

    def add(self, chunk: Any, now: tuple[float, float]) -> None:
        """Take a whole recording, or the next part of one."""
        gathered = _gather(self._pending, chunk)
        for recording in [chunk] if gathered is chunk else [chunk, gathered]:
            # While parts are coming, more will follow, and a longer recording scores better.
            least = self._shortest * (1 if recording is chunk else 2)
            short = isinstance(recording, Signal) and recording.duration < least
            if not short and self._usable(recording):
                self.held, self.fresh, self.arrived = deepcopy(recording), True, now
                self._pending = None
                return
        self._pending = deepcopy(gathered)


def _gather(pending: Any, chunk: Any) -> Any:
    """The latest part of both together, or the chunk alone if it does not go on from there."""
    if isinstance(pending, Signal) and isinstance(chunk, Signal):
        if _layout(pending) == _layout(chunk) and pending.data.size < MOST_VALUES / 10:
            return _join([pending.crop(max(pending.duration - _MOST_PENDING_SECONDS, 0)), chunk])
    elif isinstance(pending, Keystrokes) and isinstance(chunk, Keystrokes):
        later = (pending.press[-1:, None] <= chunk.press[:1]).all()
        if later and (pending.keys is None) == (chunk.keys is None):
            kept = slice(-_MOST_PENDING_KEYS, None)
            return Keystrokes(
                np.append(pending.press[kept], chunk.press),
                np.append(pending.release[kept], chunk.release),
                None if chunk.keys is None else (pending.keys or [])[kept] + chunk.keys,
            )
    return chunk


def _layout(signal: Signal) -> tuple[float, str | None, list[str]]:
    return signal.rate, signal.unit, signal.channels


def _join(parts: Sequence[Signal]) -> Signal:
    if len(parts) == 1:
        return parts[0]
    offsets = np.cumsum([0, *(part.duration for part in parts)])
    events = [
        (at + by, label) for p, by in zip(parts, offsets, strict=False) for at, label in p.events
    ]
    return parts[0].replace(data=np.hstack([part.data for part in parts]), events=events)


def play(*recordings: Any, seconds: float = 0.5, live: bool = False) -> Iterator[Sample]:
    """Chunks for `Monitor.feed`, from files or samples, one after another.

    What is no `Signal`, such as typing, comes whole with its sample's first chunk.

    Args:
        recordings: Paths, or samples from `biochord.read` for files that need options.
        seconds: The length of a chunk.
        live: Whether each chunk comes only when it would have been recorded.

    Examples:
        >>> sample = {"ecg": bc.Signal(np.zeros(500), rate=250)}
        >>> [chunk["ecg"].duration for chunk in play(sample, seconds=0.8)]
        [0.8, 0.8, 0.4]
    """
    if not 0 < seconds < math.inf:
        raise InputError(f"seconds must be positive, got {seconds!r}.")
    for given in recordings:
        for sample in as_sample(read(given) if isinstance(given, str | PathLike) else given):
            signals = {source: one for source, one in sample.items() if isinstance(one, Signal)}
            longest = max((signal.duration for signal in signals.values()), default=0)
            began = time.monotonic()
            for number in range(max(math.ceil(longest / seconds - 1e-9), 1)):
                start, stop = number * seconds, (number + 1) * seconds
                if live:
                    time.sleep(max(began + min(stop, longest) - time.monotonic(), 0))
                cut = {source: signal.crop(start, stop) for source, signal in signals.items()}
                yield cut if number else sample | cut
