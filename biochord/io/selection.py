"""From a file's streams and the options of `read` to one signal for each modality."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.formats import Source, Stream
from biochord.io.labels import (
    AUXILIARY,
    MEASURES,
    OTHER_SENSOR,
    is_no_acceleration,
    standard_name,
    suits,
)
from biochord.signals import Signal
from biochord.units import ARBITRARY, conversion_factor

_RATE_TOLERANCE = 0.01
_AXES = ["acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z"]
_TO_RADIANS = {"rad/s": 1.0} | dict.fromkeys(["deg/s", "°/s", "dps"], math.pi / 180)


class _Pick(NamedTuple):
    """A channel, and where its samples are."""

    stream: Stream
    row: int
    name: str
    modality: str | None
    unit: str | None


def select(streams: Sequence[Stream], source: Source) -> dict[str, Signal]:
    """The signals that the options ask for, or an error that names the options still missing."""
    if source.modality == "keystroke":
        raise ReadError(
            "it holds no typing: that needs columns for key, press and release; for type, key "
            "and time; or H and DD for each key."
        )
    # `channels` may name worksheets or variables too.
    asked = {name.casefold() for name in source.channels or () if name}
    parts = asked & {stream.part.casefold() for stream in streams}
    chosen = [stream for stream in streams if not parts or stream.part.casefold() in parts]
    offered = [_Pick(s, row, *channel) for s in chosen for row, channel in enumerate(s.channels)]
    names = [name for name in source.channels or () if name.casefold() not in parts]
    picks = _by_name(offered, names) if names else _by_modality(offered, source)
    if not parts:
        _check_one_part(picks, offered, source)
    groups: dict[str, list[_Pick]] = defaultdict(list)
    turning = []
    for pick in picks:
        modality = source.modality or pick.modality
        modality = None if modality == AUXILIARY else modality
        name, unit = standard_name(pick.name, modality), pick.unit
        if name not in _AXES[3:]:
            holder = pick.stream.part or source.path.stem
            if modality == "gait" and is_no_acceleration(pick.name, unit, holder):
                turning.append(pick)
                continue
            if modality in MEASURES and unit != ARBITRARY and not suits(unit, modality):
                unit = None
        groups[modality or AUXILIARY].append(_Pick(pick.stream, pick.row, name, modality, unit))
    if turning and not groups:
        raise ReadError(
            f"gait needs acceleration, but {_listed(turning)} are rotation, angles or a magnetic "
            "field, by their units, their names or the file's name. Export the accelerometer."
        )
    if "gait" in groups:
        groups["gait"] = _axes(groups["gait"], alone=len(groups) == 1)
    groups = {modality: group for modality, group in groups.items() if group}
    _check_options(groups, source)
    return {modality: _signal(group, source) for modality, group in groups.items()}


def _check_one_part(picks: list[_Pick], offered: list[_Pick], source: Source) -> None:
    """Worksheets or variables that hold the same kind of signal are separate recordings."""
    picked = {(pick.name, pick.modality) for pick in picks}
    holders: dict[str | None, dict[str, None]] = defaultdict(dict)
    for pick in (pick for pick in offered if (pick.name, pick.modality) in picked):
        holders[source.modality or pick.modality][pick.stream.part] = None
    if several := [parts for parts in holders.values() if len(parts) > 1]:
        listed = ", ".join(part[:30] for part in list(several[0])[:24] if part)
        raise ReadError(f"it holds several recordings. Choose with channels= from {listed}.")


def _by_name(offered: list[_Pick], names: Sequence[str]) -> list[_Pick]:
    def keys(name: str) -> list[str]:
        return [key.casefold() for key in (name, *(standard_name(name, m) for m in (None, "gait")))]

    unnamed = all(re.fullmatch(r"ch\d+", pick.name) for pick in offered)
    known = [(pick, keys(pick.name)) for pick in offered]
    matches = [
        [pick for k, key in enumerate(keys(name)) for pick, own in known if own[k] == key]
        for name in names
    ]
    if unnamed and not any(matches):
        signals = [pick for pick in offered if pick.modality != AUXILIARY]
        if len(signals) == len(names):
            return [pick._replace(name=name) for pick, name in zip(signals, names, strict=True)]
    if missing := [name for name, found in zip(names, matches, strict=True) if not found]:
        raise ReadError(f"it has no channel {', '.join(missing)}; it has {_listed(offered)}.")
    return list(dict.fromkeys(found[0] for found in matches))


def _by_modality(offered: list[_Pick], source: Source) -> list[_Pick]:
    labelled = [pick for pick in offered if pick.modality not in (None, AUXILIARY)]
    wanted = [pick for pick in labelled if source.modality in (None, pick.modality)]
    unlabelled = [pick for pick in offered if pick.modality is None]
    if source.modality and source.modality not in MEASURES:
        # A plug-in's sensor may go by another name, as PPG does by "Pleth".
        unlabelled += [p for p in offered if re.fullmatch(OTHER_SENSOR, p.name.lower())]
    if not wanted and (labelled or not unlabelled):
        raise ReadError(
            f"none of its channels is labelled as {source.modality or 'a signal'}. "
            f"Choose with modality= and channels= from {_listed(offered)}."
        )
    return wanted or unlabelled


def _axes(group: list[_Pick], alone: bool) -> list[_Pick]:
    """Acceleration as x, y, z, then the gyroscope if its unit is known."""
    named = {pick.name: pick for pick in group}
    if len(group) == 3 and not named.keys() & _AXES:
        return [pick._replace(name=axis) for pick, axis in zip(group, _AXES, strict=False)]
    if sorted(p.name for p in group if p.name in _AXES[:3]) != _AXES[:3]:
        if not alone:
            return []
        raise ReadError(
            f"gait needs acceleration along x, y and z, but it has {_listed(group)}. "
            "Name the three with channels=."
        )
    turns = all(axis in named and _gyro_factor(named[axis]) for axis in _AXES[3:])
    return [named[axis] for axis in _AXES[: 6 if turns else 3]]


def _gyro_factor(pick: _Pick) -> float | None:
    return _TO_RADIANS.get((pick.unit or "").lower()) if pick.name in _AXES[3:] else None


def _check_options(groups: dict[str, list[_Pick]], source: Source) -> None:
    picks = [pick for group in groups.values() for pick in group]
    rates = {pick.stream.rate for pick in picks}
    units = {pick.unit for pick in picks}
    unitless = [p for p in picks if not p.unit and p.modality in (*MEASURES, None)]
    missing = []
    if AUXILIARY in groups or not groups:
        missing.append("what it records (give modality=, such as eeg, ecg or gait)")
    if None in rates and source.rate is None:
        missing.append("its sampling rate (give rate= in Hz)")
    if unitless and source.unit is None:
        kind = unitless[0].modality
        usual = {"gait": "g or m/s^2", None: "uV, mV or g"}.get(kind, "uV or mV")
        advice = f"give unit=, such as {usual}; a.u. if uncalibrated"
        missing.append(f"the unit of {_listed(unitless)} ({advice})")
    if missing:
        raise ReadError(f"it does not state {', nor '.join(missing)}.")
    if source.rate and all(r and abs(source.rate / r - 1) > _RATE_TOLERANCE for r in rates):
        stated = " and ".join(sorted(f"{rate:g}" for rate in rates))
        raise ReadError(f"it states {stated} Hz, but rate={source.rate:g} was given. Leave it out.")
    if source.unit and not units & {None, source.unit}:
        stated = " and ".join(sorted(map(str, units)))
        raise ReadError(f"it states {stated}, but unit={source.unit} was given. Leave it out.")
    for modality in groups.keys() & MEASURES.keys():
        given = any(pick.unit is None for pick in groups[modality])
        if given and source.unit != ARBITRARY and not suits(source.unit, modality):
            raise ReadError(f"unit={source.unit} is no unit of {MEASURES[modality]}, nor a.u.")


def _signal(group: list[_Pick], source: Source) -> Signal:
    rows: dict[Stream, list[int]] = defaultdict(list)
    for pick in group:
        rows[pick.stream].append(pick.row)
    limits.check_channels(len(group))
    if len({stream.start for stream in rows}) > 1:
        raise ReadError(
            f"it holds several recordings of one kind. Choose with channels= from {_listed(group)}."
        )
    parts = {stream: _stretch(stream, own, source) for stream, own in rows.items()}
    fastest = max(parts.values(), key=lambda part: part.rate)
    limits.check_values(len(group) * fastest.data.shape[1])
    if len(parts) > 1:
        held = sum(part.data.size for part in parts.values())
        longest = max(part.duration for part in parts.values())
        limits.check_padding(len(group) * fastest.rate * longest, held)
    data = {stream: part.resample(fastest.rate).data for stream, part in parts.items()}
    length = min(values.shape[1] for values in data.values())
    units = [pick.unit or source.unit for pick in group]
    joined = np.stack([data[p.stream][rows[p.stream].index(p.row), :length] for p in group])
    joined[np.isinf(joined)] = np.nan
    for values, pick, unit in zip(joined, group, units, strict=True):
        if unit != units[0]:
            values *= _gyro_factor(pick) or conversion_factor(unit, units[0] or "")
    limits.spend_memory(joined.nbytes)
    return fastest.replace(data=joined, unit=units[0], channels=_distinct(group))


def _stretch(stream: Stream, rows: list[int], source: Source) -> Signal:
    rate = stream.rate or source.rate or math.nan
    if not stream.length:
        raise ReadError("it holds no samples.")
    start = (source.start or 0) - stream.start
    stop = (source.stop or math.inf) - stream.start
    first, last = (round(min(max(0, at * rate), stream.length)) for at in (start, stop))
    if first >= last:
        raise ReadError(
            f"it has no samples between start={source.start or 0:g} and stop={source.stop}; "
            f"it runs from {stream.start:g} to {stream.start + stream.length / rate:g} s."
        )
    limits.check_values(len(rows) * (last - first))
    data, events = stream.fetch(rows, first, last)
    begin, end = first / rate, last / rate
    inside = sorted((at - begin, label) for at, label in events if begin <= at < end)
    names = [str(row) for row in rows]
    return Signal(data, rate, channels=names, events=inside, start=stream.start + begin)


def _distinct(group: list[_Pick]) -> list[str]:
    """The channels' names, with a number after each one that has come before."""
    keys = [pick.name.casefold() for pick in group]
    counts = [keys[: row + 1].count(key) for row, key in enumerate(keys)]
    return [p.name + (f" #{n}" if n > 1 else "") for p, n in zip(group, counts, strict=True)]


def _listed(picks: Sequence[_Pick]) -> str:
    names = [pick.name[:30] for pick in picks]
    return ", ".join(names[:24]) + (f" and {len(names) - 24} more" if len(names) > 24 else "")
