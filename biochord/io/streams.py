"""What a format finds in a file: streams of labelled channels, fetched only when wanted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from biochord.arrays import Array
from biochord.io import limits
from biochord.signals import Event

# In place of a modality: a channel that is read only when `channels=` names it.
AUXILIARY = "auxiliary"

Fetch = Callable[[list[int], int, int], tuple[Array, Sequence[Event]]]


class Channel(NamedTuple):
    """A channel's name as written, with its modality and unit where the file states them."""

    name: str
    modality: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Stream:
    """Channels that were sampled together.

    Attributes:
        channels: What each row is.
        rate: Samples per second; None if the file does not say.
        length: Samples per channel.
        fetch: Gives (rows, first sample, end sample) as channels x samples, with the events,
            timed from the stream's first sample.
        start: Seconds from the start of the file's earliest stream.
        part: The worksheet or variable that holds it, in a file that may have several.
    """

    channels: Sequence[Channel]
    rate: float | None
    length: int
    fetch: Fetch
    start: float = 0.0
    part: str = ""

    @classmethod
    def of(
        cls,
        data: Array,
        channels: Sequence[Channel],
        rate: float | None,
        events: Sequence[Event] = (),
        start: float = 0.0,
    ) -> Self:
        """A stream of channels x samples that are already at hand."""
        return cls(channels, rate, data.shape[1], lambda r, a, b: (data[r, a:b], events), start)


def trigger_events(codes: Array, times: Array) -> list[Event]:
    """An event wherever a trigger channel takes a new value other than 0."""
    codes = np.nan_to_num(codes)
    changes = np.flatnonzero((np.diff(codes, prepend=0) != 0) & (codes != 0))
    limits.check_events(len(changes))
    return [Event(float(times[i]), f"{codes[i]:.10g}") for i in changes]


def rows_by_count(counts: Sequence[int]) -> dict[int, list[int]]:
    """The rows that share each number of samples per record, and so a rate; except for 0."""
    limits.check_count(len(set(counts)), limits.MAX_STREAMS, "sampling rates")
    return {
        n: [row for row, own in enumerate(counts) if own == n] for n in dict.fromkeys(counts) if n
    }
