"""The rules on failed tries, as plain state that a store keeps for each claimed id."""

import math
from dataclasses import dataclass, field

from biochord.service.settings import check_positive

DAY = 86_400.0


@dataclass(frozen=True)
class Policy:
    """A store's guards. They are saved in it, so every process applies the same ones.

    Attributes:
        free_failures: After this many failures in a row, each try has to wait.
        wait: Seconds from one failure to the next try.
        lock_at: At this many failures in a row, the person is locked until `unlock`.
        unusable_per_minute: How many unusable samples one id may send.
        replay_days: How long a presented recording is recognised.
        audit_days: How long the audit log keeps an entry.
        longest: The most seconds of one sensor in one call.
    """

    free_failures: int = 5
    wait: float = 30.0
    lock_at: int = 50
    unusable_per_minute: int = 20
    replay_days: float = 30.0
    audit_days: float = 365.0
    longest: float = 600.0

    def __post_init__(self) -> None:
        check_positive(self)

    @property
    def replay_seconds(self) -> float:
        """`replay_days` in seconds."""
        return self.replay_days * DAY


@dataclass
class Account:
    """The tries under one id. An id that nobody has gets one too, and is treated alike.

    Attributes:
        person: The id.
        enrolments: How many the person has; 0 for an unknown id.
        enrolment: Changes when the person is enrolled anew, which voids tries under way.
        failures: Tries since the last accept, in order, with their times. A try is entered
            before it is scored, so killing the process or trying in parallel gains nothing.
        unusable: The times of recent unusable samples.
        locked: Whether only `unlock` helps.
    """

    person: str
    enrolments: int = 0
    enrolment: str = ""
    failures: dict[str, float] = field(default_factory=dict)
    unusable: list[float] = field(default_factory=list)
    locked: bool = False

    def wait(self, policy: Policy, now: float) -> float:
        """Seconds until the next try: 0 if it may go ahead, and infinite when locked."""
        # A clock that was set back must not stretch a wait into years.
        self.failures = {ticket: min(time, now) for ticket, time in self.failures.items()}
        self.unusable = [min(time, now) for time in self.unusable if time > now - 60]
        if self.locked or len(self.failures) >= policy.lock_at:
            return math.inf
        until = now
        if len(self.failures) >= policy.free_failures:
            until = max(until, max(self.failures.values()) + policy.wait)
        if len(self.unusable) >= policy.unusable_per_minute:
            until = max(until, min(self.unusable) + 60)
        return until - now

    def fail(self, ticket: str, policy: Policy, now: float) -> None:
        """The try failed for good."""
        self.failures[ticket] = now
        self.locked |= len(self.failures) >= policy.lock_at

    def succeed(self, ticket: str) -> None:
        """The try was accepted. Tries that began after it still count."""
        if ticket in self.failures:
            tickets = list(self.failures)
            for earlier in tickets[: tickets.index(ticket) + 1]:
                del self.failures[earlier]

    def excuse(self, ticket: str, now: float) -> None:
        """The sample was unusable, which is no failure."""
        self.failures.pop(ticket, None)
        self.unusable.append(now)

    def unlock(self) -> None:
        """Forget the failures."""
        self.failures, self.unusable, self.locked = {}, [], False
