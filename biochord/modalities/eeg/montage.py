"""The layout that all of a system's EEG is brought to: channels, rate and unit."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

from biochord.errors import InputError, UnusableError
from biochord.signals import Signal
from biochord.units import quantity

Item = TypeVar("Item")

# The 10-10 system renamed four sites of the 10-20 system.
_RENAMED = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}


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
    unit = _commonest("uV" if quantity(s.unit) == "voltage" else s.unit for s in recordings)
    return channels, _commonest(signal.rate for signal in recordings), unit


def conform(signal: Signal, channels: Sequence[str], unit: str | None) -> Signal:
    """These channels in this order and unit, or an `UnusableError` that says what is missing."""
    rows = _rows(signal)
    missing = [name for name in channels if site(name) not in rows]
    if missing:
        raise UnusableError(
            f"The EEG lacks channel {', '.join(missing)}; it has {', '.join(signal.channels)}."
        )
    picked = signal.replace(data=signal.data[[rows[site(n)] for n in channels]], channels=channels)
    if picked.unit == unit:
        return picked
    if not quantity(unit) == quantity(picked.unit) == "voltage":
        raise UnusableError(
            f"The EEG's unit is {picked.unit or 'unknown'}, but the system was fitted on "
            f"{unit or 'recordings without a unit'}; give the same with unit=."
        )
    return picked.to_unit(str(unit))


def _rows(signal: Signal) -> dict[str, int]:
    return {site(name): row for row, name in enumerate(signal.channels)}


def _commonest(items: Iterable[Item]) -> Item:
    return Counter(items).most_common(1)[0][0]
