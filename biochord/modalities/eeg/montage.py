"""The layout that all of a system's EEG is brought to: channels, rate and unit."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import mode

import numpy as np

from biochord.errors import InputError, UnusableError
from biochord.modalities.layout import in_fitted_unit
from biochord.signals import Signal
from biochord.units import usual_unit

# The 10-10 system renamed four sites of the 10-20 system.
_RENAMED = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
# Its odd numbers are on the left, and the next even one is the same place on the right.
_LATERAL = re.compile(r"(fp|af|f|ft|fc|t|c|tp|cp|p|po|o|a|m)(\d{1,2})")


@lru_cache(maxsize=4096)
def site(channel: str) -> str:
    """One key for each way to write an electrode: `EEG T3-REF`, `T7..` and `t7` give `t7`."""
    name = channel.casefold().strip(". ").removeprefix("eeg ").removesuffix("-ref").strip()
    return _RENAMED.get(name, name)


def usual_layout(recordings: Sequence[Signal]) -> tuple[list[str], float, str | None]:
    """The channels that most recordings have, their commonest rate, and their unit."""
    names = {site(name): name for signal in recordings[::-1] for name in signal.channels}
    counts = Counter(key for signal in recordings for key in _rows(signal))
    channels = [names[key] for key, count in counts.items() if 2 * count > len(recordings)]
    if not channels:
        raise InputError("No EEG channel is in most of the recordings; name their channels alike.")
    unit = usual_unit(signal.unit for signal in recordings)
    return channels, mode(signal.rate for signal in recordings), unit


def opposite_rows(channels: Sequence[str]) -> list[int]:
    """For each channel, the row of its twin on the other side of the head, or else its own.

    Examples:
        >>> opposite_rows(["TP9", "AF7", "Cz", "TP10"])
        [3, 1, 2, 0]
    """
    rows = {site(name): row for row, name in enumerate(channels)}
    opposite = list(range(len(channels)))
    for name, row in rows.items():
        found = _LATERAL.fullmatch(name)
        if found and int(found[2]) % 2 and (twin := f"{found[1]}{int(found[2]) + 1}") in rows:
            opposite[row], opposite[rows[twin]] = rows[twin], row
    return opposite


def conform(signal: Signal, channels: Sequence[str], unit: str | None, *, spare: int = 0) -> Signal:
    """These channels in this order and unit, or an `UnusableError` that says what is missing.

    Up to `spare` channels may be missing. They are named in a warning, and come back as NaN.
    """
    rows = _rows(signal)
    missing = [name for name in channels if site(name) not in rows]
    lack = f"The EEG lacks channel {', '.join(missing)}"
    if len(missing) > spare:
        raise UnusableError(f"{lack}; it has {', '.join(signal.channels)}.")
    data = signal.data[[rows.get(site(name), 0) for name in channels]]
    if missing:
        warnings.warn(f"{lack}; going on with the others.", stacklevel=2)
        data[[name in missing for name in channels]] = np.nan
    return in_fitted_unit(signal.replace(data=data, channels=channels), unit, "EEG")


def _rows(signal: Signal) -> dict[str, int]:
    return {site(name): row for row, name in enumerate(signal.channels)}
