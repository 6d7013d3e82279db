"""What a store keeps about one id, and the upkeep that goes with every write."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.authenticator import Authenticator
from biochord.component import Component, learned
from biochord.errors import StoreError
from biochord.pipeline.adaptation import Kept
from biochord.pipeline.gallery import Reference, Templates
from biochord.pipeline.replay import ReplayMarks, merge
from biochord.service.guards import DAY, Account
from biochord.service.people import audit
from biochord.service.storage import store_records
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import Setup

# Replay fingerprints of one kind that an id keeps, of accepted and of rejected recordings.
MOST_ACCEPTED = 32_768
MOST_REJECTED = 2048


@dataclass
class Memory:
    """The replay fingerprints (`marks`) of what was presented under one id, each with its expiry.

    Accepted and rejected recordings have separate room, so an impostor's tries cannot push out
    the ones worth replaying.
    """

    marks: list[ReplayMarks] = field(default_factory=lambda: [{}, {}])
    expiry: list[ReplayMarks] = field(default_factory=lambda: [{}, {}])
    version: str = ""

    def add(self, marks: ReplayMarks, accepted: bool, until: float) -> None:
        """Remember more. The oldest marks make room."""
        room = MOST_ACCEPTED if accepted else MOST_REJECTED
        times = {key: np.full(len(rows), until) for key, rows in marks.items()}
        for kept, new in ((self.marks, marks), (self.expiry, times)):
            kept[accepted] = {key: v[-room:] for key, v in merge([kept[accepted], new]).items()}

    def forget(self, now: float) -> None:
        """Drop the marks that have expired."""
        for side, expiry in enumerate(list(self.expiry)):
            alive = {key: times > now for key, times in expiry.items() if times.max() > now}
            for kept in (self.marks, self.expiry):
                kept[side] = {key: kept[side][key][rows] for key, rows in alive.items()}


ACCOUNT, ENROLMENT, MEMORY = "account", "templates", "marks"
FEATURES, ADAPTATION = "features", "adaptation"
CLIENT, LOG, TOKENS = "client", "log", "tokens"

# The most expired records that a write clears away, so that no background job is needed.
_SWEPT_PER_WRITE = 64


@dataclass
class Enrolment:
    """A person's templates, with the replay fingerprints of the recordings behind them.

    Attributes:
        templates: One entry for each time that samples were given.
        marks: They last as long as the templates, which those recordings would match best.
        generation: Of the model that made the templates.
        learned: The marks of the tries that the templates have adapted to.
    """

    templates: list[Templates] = field(default_factory=list)
    marks: ReplayMarks = field(default_factory=dict)
    generation: int = 0
    learned: ReplayMarks = field(default_factory=dict)

    def all_marks(self) -> ReplayMarks:
        """Those of every recording that is in the templates."""
        return merge([self.marks, self.learned])


@dataclass
class Adaptation:
    """How a person's templates have followed them.

    Attributes:
        first: The references as they were enrolled; empty while they still are.
        recent: The features of each try that they have learned from.
        scores: Accepts x `adapting.DRIFT_COLUMNS`.
        marks: The fingerprints of each. The enrolment has them merged, which reads faster.
        tickets: Those of the newest, as far as they are known. Format 2 kept none.
    """

    first: list[Templates] = field(default_factory=list)
    recent: list[Kept] = field(default_factory=list)
    scores: Array = field(default_factory=lambda: np.empty(0))
    marks: list[ReplayMarks] = field(default_factory=list)
    tickets: list[str] = field(default_factory=list)

    def each_ticket(self) -> list[str]:
        """One for each of `recent`; empty where it is unknown."""
        return [""] * (len(self.recent) - len(self.tickets)) + self.tickets


class PersonRecords:
    """The records about one id or one client, within one transaction.

    Revoking, erasing and exporting take every kind of record that there is.
    """

    def __init__(self, records: SealedRecords, person: str, setup: Setup, now: float) -> None:
        self.records, self.person, self.now = records, person, now
        self.setup, self.policy = setup, setup.policy

    @classmethod
    def of_nobody(cls, records: SealedRecords) -> "PersonRecords":
        """For log entries about the store itself. It reads no model."""
        return cls(records, "", Setup(0, store_records.policy(records), {}, {}), time.time())

    def other(self, person: str) -> "PersonRecords":
        """Another id's records, in the same transaction."""
        return PersonRecords(self.records, person, self.setup, self.now)

    def account(self) -> Account:
        """The id's tries, which are none if it was never claimed."""
        return Account(**self.records.get(self.name(ACCOUNT), {"person": self.person}))

    def enrolment(self) -> Enrolment:
        """The person's enrolment, which is empty for an unknown id."""
        return Enrolment(**self.records.get(self.name(ENROLMENT), {}))

    def features(self) -> list[Kept]:
        """What is kept of each enrolment; empty if nothing is of any."""
        return list(self.records.get(self.name(FEATURES), []))

    def adaptation(self) -> Adaptation:
        """What accepts have added to the enrolment."""
        return Adaptation(**self.records.get(self.name(ADAPTATION), {}))

    def versions(self) -> tuple[str, ...]:
        """They change whenever a record that depends on the model does."""
        return tuple(self.records.version(self.name(k)) for k in (ENROLMENT, FEATURES, ADAPTATION))

    def decoy(self) -> Enrolment:
        """Someone else's enrolment, with which an unknown id takes as long. Only for readers."""
        found = self.records.following(self.name(ENROLMENT), 1)
        return Enrolment(**self.records.get(found[0], {})) if found else Enrolment()

    def memory(self, known: Memory | None = None) -> Memory:
        """What was presented under the id lately: `known` itself, if nothing has changed since."""
        unchanged = known and known.version == self.records.version(self.name(MEMORY))
        return known if known and unchanged else self._memory(self.name(MEMORY))

    def everything(self) -> dict[str, Any]:
        """Each record about the id, by kind."""
        return {kind: self.records.get(self.name(kind)) for kind in self.kinds()}

    def kinds(self) -> list[str]:
        """The kinds of record that there are about the id."""
        return self.records.kinds(self.person)

    @property
    def digest(self) -> str:
        """What stands for the id in the log's index and in clients' failures."""
        return self.name(LOG)

    def save(self, part: Account | Enrolment | Adaptation | Memory) -> None:
        """Write one record."""
        if isinstance(part, Memory):
            self._remember(self.name(MEMORY), part)
        else:
            kind = {Account: ACCOUNT, Enrolment: ENROLMENT, Adaptation: ADAPTATION}[type(part)]
            self.records.put(self.name(kind), vars(part))

    def enrol(self, account: Account, enrolment: Enrolment, auth: Authenticator) -> None:
        """Write an enrolment under this model, and the account that lists it."""
        account.enrolments, account.model = len(enrolment.templates), enrolment.generation
        had = {label for reference in enrolment.templates for label in reference}
        account.lacks = ", ".join(label for label in auth.front_end_.modalities if label not in had)
        self.save(account)
        self.save(enrolment)

    def replace(self, features: list[Kept], adaptation: Adaptation) -> None:
        """Write what goes with new templates. An empty part leaves no record."""
        if any(features):
            self.records.put(self.name(FEATURES), features)
        else:
            self.records.delete(self.name(FEATURES))
        if adaptation.first or len(adaptation.scores):
            self.save(adaptation)
        else:
            self.records.delete(self.name(ADAPTATION))

    def retire_marks(self) -> Memory:
        """The memory with the enrolment's marks added. Those recordings would still match."""
        memory = Memory()
        # Revoking is the way out of a damaged row.
        with contextlib.suppress(StoreError):
            memory = self.memory()
        with contextlib.suppress(StoreError):
            memory.add(self.enrolment().all_marks(), True, self.now + self.policy.replay_seconds)
        return memory

    def wipe(self) -> list[str]:
        """Delete every record about the id, unread, and give their kinds."""
        return [kind for kind in self.kinds() if self.records.delete(self.name(kind))]

    def log(self, action: str, outcome: str, client: object, *why: str) -> None:
        """Add to the audit log, and let go of some things that have expired, whoever's they are."""
        records, keep = self.records, self.policy.audit_days * DAY
        event = (self.digest, self.person, action, outcome, str(client), *why)
        entry = audit.StoredEntry(records.tick, self.now, *event)
        audit.append(records, entry, keep)
        for name, shard in records.expired(self.now, _SWEPT_PER_WRITE):
            # Someone else's damaged row must not stop this person. Its owner's next try shows it.
            with contextlib.suppress(StoreError):
                if name.startswith(f"{MEMORY}/"):
                    self._remember(name, self._memory(name))
                elif name.startswith("shard/"):
                    audit.trim(records, shard, self.now, keep)
                else:
                    records.delete(name)

    def name(self, kind: str) -> str:
        """The name of the id's record of this kind."""
        return self.records.name(kind, self.person)

    def _memory(self, name: str) -> Memory:
        memory = Memory(**self.records.get(name, {}) | {"version": self.records.version(name)})
        memory.forget(self.now)
        return memory

    def _remember(self, name: str, memory: Memory) -> None:
        if firsts := [float(times.min()) for side in memory.expiry for times in side.values()]:
            # Expired ones may stay for a day, so that the record is not rewritten for each.
            self.records.put(name, vars(memory), min(firsts) + DAY)
        else:
            self.records.delete(name)


About = Callable[..., AbstractContextManager[PersonRecords]]
"""Opens a transaction on one id's records. With `write=False`, it only reads."""


def as_json(value: Any) -> Any:
    """Dicts with text keys, lists, text, finite numbers and None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Reference):
        known = {"self match": value.self_match, "forgery scores": value.forgery_scores}
        value = {**value, "conditions": value.conditions, **known}
    if isinstance(value, Component):
        value = {"type": type(value).__name__} | value.get_params(deep=False) | learned(value)
    if isinstance(value, Mapping):
        names = ("/".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in value)
        return dict(zip(names, map(as_json, value.values()), strict=True))
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str | int | None) else repr(value)
