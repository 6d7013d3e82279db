"""The people of `biochord try`, in one store for each set of sensors.

One store that took any subset would need a threshold so strict that owners often failed. Here each
try is judged at the full FAR on what it offers. That suits a trial, but no login.
"""

import threading
from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from biochord.errors import AlreadyEnrolledError, InputError, UnknownPersonError
from biochord.service.people.answers import GuardedDecision
from biochord.service.store import Store
from biochord.signals import Sample
from biochord.starters import starter

SENSORS, FAR = ("keystroke", "voice", "ecg"), 0.01

_STATES = ("ok", "waiting", "locked")


class TrialStores:
    """A folder of stores, such as `keystroke+voice.db`, each made from the starters when needed."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder, self._making = folder, threading.RLock()
        there = [sensors for sensors in _subsets(SENSORS) if self._path(sensors).exists()]
        self._stores = {sensors: Store.open(self._path(sensors)) for sensors in there}

    def people(self) -> list[dict[str, Any]]:
        """Each `person`, with their `sensors` and their worst `state`."""
        found: dict[str, dict[str, Any]] = {}
        for sensors, store in self._stores.copy().items():
            for person, state in store.status()["state"].items():
                row = found.setdefault(person, {"person": person, "sensors": (), "state": state})
                row["sensors"] = max(row["sensors"], sensors, key=len)
                row["state"] = max(row["state"], state, key=_STATES.index)
        return [found[person] for person in sorted(found)]

    def enroll(self, person: str, samples: Sequence[Sample]) -> dict[str, str]:
        """Enrol with every sensor given, or with none: then give each unusable one's reason."""
        given = _given(samples, SENSORS)
        faults: dict[str, str] = {}
        for sensor in given:
            auth = self._store((sensor,)).authenticator
            own = [{sensor: sample[sensor]} for sample in samples if sensor in sample]
            faults |= auth.model_.reference(auth.observe(own))[1]
        with self._making:
            if self._holding(person):
                raise AlreadyEnrolledError(f"{person} is enrolled already. Choose another name.")
            for sensors in () if faults else _subsets(given):
                self._store(sensors).enroll(person, _only(samples, sensors))
        return faults

    def verify(self, person: str, samples: Sequence[Sample]) -> GuardedDecision:
        """Decide on the enrolled sensors among those given. A wait in any store holds for all."""
        if not (holding := self._holding(person)):
            raise UnknownPersonError.about(person)
        given = _given(samples, max(holding, key=len))
        held = [s for s, store in holding.items() if store.status()["state"][person] != "ok"]
        sensors = held[0] if held else given
        return holding[sensors].verify(person, _only(samples, sensors) or samples)

    def unlock(self, person: str) -> None:
        """End a person's wait or lock."""
        for store in self._holding(person).values():
            store.unlock(person)

    def erase(self, person: str) -> None:
        """Wipe all that is kept about a person."""
        for store in self._holding(person).values():
            store.erase(person)

    def _holding(self, person: str) -> dict[tuple[str, ...], Store]:
        return {s: store for s, store in self._stores.copy().items() if person in store}

    def _store(self, sensors: tuple[str, ...]) -> Store:
        with self._making:
            if sensors not in self._stores:
                self._stores[sensors] = Store.create(self._path(sensors), starter(sensors, far=FAR))
            return self._stores[sensors]

    def _path(self, sensors: tuple[str, ...]) -> Path:
        return self.folder / f"{'+'.join(sensors)}.db"


def _subsets(sensors: Sequence[str]) -> list[tuple[str, ...]]:
    return [some for count in range(len(sensors)) for some in combinations(sensors, count + 1)]


def _given(samples: Sequence[Sample], among: Sequence[str]) -> tuple[str, ...]:
    if not (given := tuple(s for s in among if any(s in sample for sample in samples))):
        raise InputError(f"That holds no {' or '.join(among)}.")
    return given


def _only(samples: Sequence[Sample], sensors: Collection[str]) -> list[Sample]:
    return [sample for sample in samples if any(sensor in sample for sensor in sensors)]
