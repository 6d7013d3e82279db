"""The normalisation cohort: the other people in a store, whose scores show what strangers get.

The roster lists some of them with their recording conditions, so that those most like a claimed
person are found without reading everyone.
"""

import contextlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from biochord.arrays import Array
from biochord.authenticator import Authenticator
from biochord.errors import StoreError
from biochord.pipeline.gallery import Roster, Templates
from biochord.pipeline.model import Model
from biochord.service.people.records import ENROLMENT, About, Enrolment, PersonRecords
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import ROSTER, roster_name

MOST_LISTED = 256
"""People in a store's roster. When it is full, someone with common conditions makes room."""

# By model, the roster and the references that were read, with their records' versions. Decoding
# them anew for every try would take longer than the decision.
_DECODED: WeakKeyDictionary[Authenticator, dict[str, tuple[str, Any]]] = WeakKeyDictionary()


class StoredPeers:
    """Reads references by the names of their records, which tell no id.

    Args:
        about: Opens a transaction, which is held only to read.
        own: A reader's transaction that is open now, in which the roster is read.
        generation: The number of the model, whose references alone can be compared.

    Attributes:
        roster: See `Peers`. A damaged one counts as empty, so that it stops no login.
    """

    def __init__(self, about: About, own: PersonRecords, generation: int) -> None:
        self._reading, self._generation = partial(about, write=False), generation
        self._decoded = _DECODED.setdefault(own.setup.models[generation], {})
        self._read: dict[str, list[Templates]] = {}
        self.roster = Roster()
        with contextlib.suppress(StoreError):
            version = own.records.version(roster_name(own.records, generation))
            known = self._decoded.get(ROSTER)
            if not known or known[0] != version:
                # Whoever has left the roster, perhaps erased, leaves the memory too.
                self._decoded.clear()
                known = self._decoded[ROSTER] = version, _read(own.records, generation)
            self.roster = known[1]

    def fetch(self, names: Sequence[str]) -> list[Templates]:
        """Their first references. Someone else's damaged row must not stop this person."""
        if unread := [name for name in names if name not in self._read]:
            with self._reading() as own:
                for name in unread:
                    self._read[name] = []
                    with contextlib.suppress(StoreError):
                        self._read[name] = self._first(own.records, name)
        return [reference for name in names for reference in self._read[name]]

    def _first(self, records: SealedRecords, name: str) -> list[Templates]:
        version, known = records.version(name), self._decoded.get(name)
        if not known or known[0] != version:
            found = Enrolment(**records.get(name, {}))
            first = found.templates[:1] if found.generation == self._generation else []
            known = self._decoded[name] = version, first
        return list(known[1])

    def any_others(self, name: str, most: int) -> list[str]:
        """See `Peers`."""
        with self._reading() as own:
            return own.records.following(name, most)


def update_roster(
    records: SealedRecords,
    model: Model,
    generation: int,
    changes: Mapping[str, Mapping[str, Array]],
) -> None:
    """Enter these people's conditions by label. Someone with none is taken out.

    The transaction must hold `ROSTER`, or the whole store.
    """
    listed: dict[str, Mapping[str, Array]] = {}
    with contextlib.suppress(StoreError):
        listed |= _read(records, generation).conditions()
    for person, conditions in changes.items():
        name = records.name(ENROLMENT, person)
        listed.pop(name, None)
        if conditions:
            listed[name] = conditions
        if len(listed) > MOST_LISTED:
            del listed[_most_crowded(model, listed)]
    records.put(roster_name(records, generation), tuple(Roster.of(listed)))


def list_person(
    own: PersonRecords, generation: int | None = None, conditions: Mapping[str, Array] = {}
) -> None:
    """List a person in this generation's roster, and take them out of every other.

    It is the last step of the person's own transaction, since it waits for the roster's lock.
    """
    own.records.hold(ROSTER)
    for number, auth in own.setup.models.items():
        listed = conditions if number == generation else {}
        update_roster(own.records, auth.model_, number, {own.person: listed})


def _most_crowded(model: Model, listed: Mapping[str, Mapping[str, Array]]) -> str:
    """Whose conditions are commonest: their 12th neighbour is nearest, in their worst modality."""
    roster, room = Roster.of(listed), dict.fromkeys(listed, 0.0)
    for label, people in roster.people.items():
        steps = np.nan_to_num(roster.measures[label] / model.conditions_[label].spreads_[0])
        steps = steps.astype(np.float64) - steps.mean(axis=0)
        squares = (steps**2).sum(axis=1)
        distances = np.sort(squares[:, None] + squares - 2 * steps @ steps.T, axis=1)
        for person, distance in zip(people, distances[:, min(12, len(people) - 1)], strict=True):
            room[person] = max(room[person], distance)
    return min(room, key=room.__getitem__)


def _read(records: SealedRecords, generation: int) -> Roster:
    return Roster(*records.get(roster_name(records, generation), ()))
