"""A source that plays recordings as a device would send them."""

import math
import time
from collections.abc import Iterator
from os import PathLike
from typing import Any

from biochord.errors import InputError
from biochord.io import as_sample, read
from biochord.signals import Sample, Signal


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
