"""The normalisation cohort: the other people in a store, whose scores show what strangers get.

The roster lists some of them with their recording conditions, so that those most like a claimed
person are found without reading everyone.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np

from biochord.arrays import Array
from biochord.errors import StoreError
from biochord.pipeline.gallery import Roster, Templates
from biochord.pipeline.model import Model
from biochord.service.people.records import ENROLMENT, Enrolment, PersonRecords
from biochord.service.storage.records import SealedRecords

MOST_LISTED = 256
"""People in a store's roster. When it is full, someone with common conditions makes room."""

ROSTER = " roster"
"""What the roster is filed under. No id begins with a space."""


class StoredPeers:
    """Reads references by the names of their records, which tell no id. Each is read once.

    Args:
        reading: Opens a reader's transaction, which is held only to read.
        generation: Of the model, whose references alone can be compared.
    """

    def __init__(
        self, reading: Callable[[], AbstractContextManager[PersonRecords]], generation: int
    ) -> None:
        self._reading, self._generation = reading, generation
        self._read: dict[str, list[Templates]] = {}

    @cached_property
    def roster(self) -> Roster:
        """See `Peers`. A damaged one counts as empty, so that it stops no login."""
        with self._reading() as own, contextlib.suppress(StoreError):
            return _read(own.records, self._generation)
        return Roster()

    def fetch(self, names: Sequence[str]) -> list[Templates]:
        """Their first references. Someone else's damaged row must not stop this person."""
        if unread := [name for name in names if name not in self._read]:
            with self._reading() as own:
                for name in unread:
                    self._read[name] = []
                    with contextlib.suppress(StoreError):
                        found = Enrolment(**own.records.get(name, {}))
                        if found.generation == self._generation:
                            self._read[name] = found.templates[:1]
        return [reference for name in names for reference in self._read[name]]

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

    The transaction must be about `ROSTER`, or on the whole store.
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
    records.put(_name(records, generation), tuple(Roster.of(listed)))


def drop_roster(records: SealedRecords, generation: int) -> None:
    """Delete the roster of a model that goes."""
    records.delete(_name(records, generation))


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
    return Roster(*records.get(_name(records, generation), ()))


def _name(records: SealedRecords, generation: int) -> str:
    return records.name(f"roster {generation}", ROSTER)
