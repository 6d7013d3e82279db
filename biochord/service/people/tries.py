"""Recent tries: an id's, kept to continue, confirm and explain them, and a client's, to limit it.

The caller holds a try's `attempt`, a random secret of which the store keeps only a hash. The try's
features are encrypted under that secret too, so not even the store's key opens them without it.
"""

import hashlib
import hmac
import math
import secrets
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from biochord import state
from biochord.decision import Cause, Outcome
from biochord.pipeline.adaptation import Kept
from biochord.pipeline.replay import ReplayMarks
from biochord.service.guards import Caller
from biochord.service.people.records import CLIENT, About, PersonRecords
from biochord.service.storage.records import seal, unseal

# Tries that an id keeps of each outcome, so that a flood of one kind pushes out no other.
MOST_KEPT = 32

SPOILING = (Cause.REPLAY, Cause.FORGERY)
"""Causes that no further piece makes up for. Such a try teaches nothing."""

_TRIES, _PROBE = "tries", "probe"


class NewAttempt(str):
    """A fresh `attempt`, for a caller who has to know it before the try. It opens a try."""

    def __new__(cls, secret: str = "") -> Self:
        return super().__new__(cls, secret or secrets.token_hex(16))


@dataclass
class Try:
    """One try, without anything biometric.

    Attributes:
        ticket: The hash of its `attempt`, under which it counts as a failure.
        previous: The ticket of the last failure before it.
        time: Of its last piece.
        model: The generation that scored it.
        pieces: How many were scored.
        open: Whether a further piece may follow.
        prompted: Whether all its typing followed a prompt.
        outcome: As in the audit log, like `cause` and `modality`.
    """

    ticket: str
    previous: str
    time: float
    model: int
    pieces: int = 0
    open: bool = False
    prompted: bool = True
    outcome: str = ""
    cause: str = ""
    modality: str = ""
    score: float = math.nan
    threshold: float = math.nan
    confirmed: bool = False
    learned: bool = False


@dataclass
class Probe:
    """The features and the replay fingerprints of a try's pieces so far."""

    features: Kept = field(default_factory=dict)
    marks: ReplayMarks = field(default_factory=dict)


def ticket_of(attempt: object) -> str:
    """What stands for an attempt in the store."""
    return hashlib.sha256(ascii(str(attempt)).encode()).hexdigest()[:32]


class Tries:
    """One id's recent tries, within one transaction.

    Attributes:
        kept: By ticket, oldest first. Rejections stay after they expire, for `Store.drift`.
    """

    def __init__(self, own: PersonRecords) -> None:
        self._own, self._lifetime = own, own.policy.attempt_seconds
        self.kept = {row[0]: Try(*row) for row in own.records.get(own.name(_TRIES), [])}

    def find(self, attempt: object) -> Try | None:
        """The try with this `attempt`, unless it has expired."""
        found = self.kept.get(ticket_of(attempt))
        return found if found and abs(self._own.now - found.time) <= self._lifetime else None

    def take_probe(self, attempt: str) -> Probe:
        """Read a try's probe, and wipe it."""
        records, name = self._own.records, self._own.name(f"{_PROBE} {ticket_of(attempt)}")
        if (sealed := records.get(name)) is None:
            return Probe()
        records.delete(name)
        return Probe(**state.loads(unseal(_cipher(attempt), name, sealed)))

    def keep_probe(self, attempt: str, probe: Probe) -> None:
        """Keep a try's probe until the try expires."""
        name = self._own.name(f"{_PROBE} {(ticket := ticket_of(attempt))}")
        sealed = seal(_cipher(attempt), name, state.dumps(vars(probe)))
        self._own.records.put(name, sealed, self.kept[ticket].time + self._lifetime)

    def save(self, enrolled: bool) -> None:
        """Write the tries. Those of an id that nobody has are gone once the last has expired."""
        own, counts = self._own, Counter[str]()
        for one in reversed(list(self.kept.values())):
            counts[one.outcome] += 1
            spent = one.outcome == Outcome.ACCEPT and one.time < own.now - self._lifetime
            if spent or counts[one.outcome] > MOST_KEPT:
                own.records.delete(own.name(f"{_PROBE} {self.kept.pop(one.ticket).ticket}"))
        rows = [list(vars(one).values()) for one in self.kept.values()]
        own.records.put(own.name(_TRIES), rows, None if enrolled else own.now + self._lifetime)


class ClientPace:
    """One try, as it counts against its client. A caller with no name is never rate-limited.

    A client's record has its last failure against each id. It is written only when that changes, so
    a busy client's good tries do not queue on it. It is checked again before an outcome is told, so
    parallel tries learn no more than they would in turn.
    """

    def __init__(self, about: About, caller: Caller, claimed: PersonRecords) -> None:
        self._about, self._filed, self._claimed = about, caller.filed_as, claimed.digest
        found = _client_failures(claimed.other(self._filed)) if self._filed else ({}, 0.0)
        self._earlier, self._wait = found
        self._limited = len(self._earlier) >= claimed.policy.client_ids

    def begin(self, stream: bool) -> float:
        """Seconds to wait before trying. A rate-limited client's stream fails from its start."""
        return self._wait or (self.end(accepted=False) if stream and self._limited else 0.0)

    def end(self, accepted: bool, may_refuse: bool = True) -> float:
        """Count an outcome and give 0; or give the seconds to wait, if it must not be told."""
        if not self._filed:
            return 0.0
        changes = not accepted or self._claimed in self._earlier
        with self._about(self._filed, write=changes) as own:
            times, wait = _client_failures(own)
            if wait and may_refuse:
                return wait
            if changes:
                times.pop(self._claimed, None)
                times |= {} if accepted else {self._claimed: own.now}
                expires = max(times.values(), default=own.now) + own.policy.client_seconds
                own.records.put(own.name(CLIENT), {"times": times}, expires)
                self._earlier = times
        return 0.0


def _client_failures(client: PersonRecords) -> tuple[dict[str, float], float]:
    """By the digest of an id, the last failure that still counts; and the seconds to wait."""
    policy, now = client.policy, client.now
    kept = client.records.get(client.name(CLIENT), {"times": {}})["times"]
    # A wrong clock may have put some far ahead.
    times = {k: t for k, t in kept.items() if now - policy.client_seconds < t <= now + policy.wait}
    limited = len(times) >= policy.client_ids
    return times, max(max(times.values()) + policy.wait - now, 0.0) if limited else 0.0


def wipe(own: PersonRecords) -> None:
    """Forget an id's tries, unread. They belong to the enrolment that they were made against."""
    for kind in own.kinds():
        if kind == _TRIES or kind.startswith(_PROBE):
            own.records.delete(own.name(kind))


def _cipher(attempt: str) -> AESGCM:
    return AESGCM(hmac.digest(attempt.encode(), b"biochord probe", "sha256"))
