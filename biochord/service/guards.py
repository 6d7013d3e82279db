"""A store's guards as plain rules: its policy, the counts of failed tries, and limits on input."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple

from biochord.authenticator import person_id, plain_samples
from biochord.errors import InputError
from biochord.signals import Keystrokes, Sample, Signal


def check_positive(settings: Any) -> None:
    """Refuse a dataclass in which any field but a switch is not a positive number, or its None."""
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if value is None and setting.default is None:
            continue
        if isinstance(setting.default, str):
            if not isinstance(value, bool) and value != setting.default:
                raise InputError(
                    f"{setting.name} must be {setting.default!r}, True or False, got {value!r}."
                )
        elif not isinstance(value, int | float) or not 0 < value < math.inf:
            raise InputError(f"{setting.name} must be a positive number, got {value!r}.")


DAY = 86_400.0
MOST_CHANCE = 0.1
"""By default, a stranger's chance of getting in before the lock stays under this."""

# Failures in a row before a wait, and before a lock at the latest. Both are NIST SP 800-63B's.
_FREE_FAILURES, _LATEST_LOCK = 5, 50


@dataclass(frozen=True)
class Policy:
    """A store's guards. They are saved in it, so every process applies the same ones.

    Besides `longest`, one call may hold 40 million values, 20,000 key presses and 1,000 samples. An
    unusable sample is no failure, unless that verdict came from a comparison with the template, as
    when sequential fusion asks for another sensor. A sample that only a sensor which the person did
    not enrol could decide is a failure too.

    An accept takes back a client's failure against that id. Calls that name neither a client nor a
    visitor, such as the command line's, count per id only.

    Attributes:
        free_failures: After this many failures in a row, each try has to wait.
        wait: Seconds from one failure to the next try.
        lock_at: At this many failures in a row, the person is locked until `unlock`. By default
            it follows the FAR; see `at`.
        unusable_per_minute: How many unusable samples one id may send.
        replay_days: How long a presented recording is recognised.
        audit_days: How long the audit log keeps an entry.
        longest: The most seconds of one sensor in one call.
        client_ids: A named client that has failed against this many ids within `client_seconds`
            has to `wait` after each failure. It is never locked.
        client_seconds: How long a failure counts against the client.
        adapt: What templates learn from. "confirmed" is the tries given to `Store.confirm`. True
            adds confident accepts, by which a similar stranger can get into a template. False is
            nothing.
        attempt_seconds: How long a try can be continued or confirmed, from its last piece.
    """

    free_failures: int = _FREE_FAILURES
    wait: float = 30.0
    lock_at: int | None = None
    unusable_per_minute: int = 20
    replay_days: float = 30.0
    audit_days: float = 365.0
    longest: float = 600.0
    client_ids: int = 10
    client_seconds: float = 600.0
    adapt: bool | Literal["confirmed"] = "confirmed"
    attempt_seconds: float = 900.0

    def __post_init__(self) -> None:
        check_positive(self)

    def at(self, far: float) -> "Policy":
        """The policy with its `lock_at` settled for this FAR, unless one was given.

        That is the most independent tries that give a stranger a chance under 10%, from 1 to 50.
        Asking for more `free_failures` than usual raises it to that number.
        """
        if self.lock_at is not None:
            return self
        tries = math.ceil(math.log1p(-MOST_CHANCE) / math.log1p(-far)) - 1
        least = self.free_failures if self.free_failures > _FREE_FAILURES else 1
        return replace(self, lock_at=min(max(tries, least), _LATEST_LOCK))

    def locks(self, failures: int) -> bool:
        """Whether so many failures in a row lock a person."""
        return failures >= (self.lock_at or _LATEST_LOCK)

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
        model: The generation of their enrolment, for lists that read no templates.
        lacks: What they lack for the newest model, or the modalities that they did not enrol.
    """

    person: str
    enrolments: int = 0
    enrolment: str = ""
    failures: dict[str, float] = field(default_factory=dict)
    unusable: list[float] = field(default_factory=list)
    locked: bool = False
    model: int = 0
    lacks: str = ""

    def wait(self, policy: Policy, now: float, counted: bool = False) -> float:
        """Seconds until the next try: 0 if it may go ahead, and infinite when locked.

        A further piece of a try that is `counted` already does not wait for failures.
        """
        # A clock that was set back must not stretch a wait into years.
        self.failures = {ticket: min(time, now) for ticket, time in self.failures.items()}
        self.unusable = [min(time, now) for time in self.unusable if time > now - 60]
        if self.locked or (policy.locks(len(self.failures)) and not counted):
            return math.inf
        until = now
        if len(self.failures) >= policy.free_failures and not counted:
            until = max(until, max(self.failures.values()) + policy.wait)
        if len(self.unusable) >= policy.unusable_per_minute:
            until = max(until, min(self.unusable) + 60)
        return until - now

    def fail(self, ticket: str, policy: Policy, now: float) -> None:
        """The try failed for good."""
        self.failures[ticket] = now
        self.locked |= policy.locks(len(self.failures))

    def succeed(self, ticket: str) -> None:
        """The try was accepted. Tries that began after it still count."""
        if ticket in self.failures:
            tickets = list(self.failures)
            for earlier in tickets[: tickets.index(ticket) + 1]:
                del self.failures[earlier]

    def forgive(self, tickets: Sequence[str], policy: Policy) -> None:
        """These tries were the owner's. A lock ends, unless the failures after them suffice."""
        if self.failures.keys() & tickets:
            for ticket in tickets:
                self.succeed(ticket)
            self.locked &= policy.locks(len(self.failures))

    def tries_left(self, policy: Policy) -> int:
        """The failures that it takes to lock the id."""
        return 0 if self.locked else max((policy.lock_at or _LATEST_LOCK) - len(self.failures), 0)

    def excuse(self, ticket: str, now: float) -> None:
        """The sample was unusable, which is no failure."""
        self.failures.pop(ticket, None)
        self.unusable.append(now)

    def unlock(self) -> None:
        """Forget the failures."""
        self.failures, self.unusable, self.locked = {}, [], False


def as_policy(policy: object) -> Policy:
    """The argument if it is a `Policy`, and the default one for None."""
    if not isinstance(policy, Policy | None):
        raise InputError(f"policy must be a service.Policy, got {type(policy).__name__}.")
    return policy or Policy()


# Limits on one call: characters of an id, samples, and numbers and key presses of one sensor.
LONGEST_NAME = 200
MOST_SAMPLES = 1000
MOST_VALUES = 40_000_000
MOST_KEYS = 20_000

# In Hz. A slower signal is resampled, so its size is counted as at this rate.
LEAST_COSTED_RATE = 250


# Real names hold these, though Python does not call them printable: wide and no-break spaces, newer
# emoji and Han characters, and, after a character beyond ASCII, joiners and the tags of flags.
_IN_NAMES = re.compile(
    "[\u00a0\u2000-\u200a\u202f\u3000\U0001f000-\U0003fffd]"
    "|(?<=[^\0-\x7f])[\u180e\u200c\u200d\U000e0020-\U000e007f]"
)


def showable(text: str) -> bool:
    """Whether text can be shown as it is, in a log or a terminal."""
    return _IN_NAMES.sub("", text).isprintable()


def checked_id(person: object) -> str:
    """A person's id in its plain spelling, if it is safe to keep and to print in a log."""
    return checked_name(person_id(person), "A person's id")


def checked_name(name: object, of: str) -> str:
    """A name that is safe to keep and to print in a log."""
    text = str(name) if isinstance(name, str | Integral) else ""
    if not 0 < len(text) <= LONGEST_NAME or not showable(text):
        raise InputError(
            f"{of} must be 1 to {LONGEST_NAME} printable characters, got {name!r:.40}."
        )
    return text


class Caller(NamedTuple):
    """Who asks: a client, and the one of its visitors for whom it does so. Either may be empty."""

    client: str
    visitor: str

    @classmethod
    def checked(cls, client: object, visitor: object = "") -> "Caller":
        """The caller, if both names are safe to log."""
        given = {"client": client, "visitor": visitor}
        return cls(*("" if v in ("", None) else checked_name(v, of) for of, v in given.items()))

    @property
    def filed_as(self) -> str:
        """What its failures are counted under, which is no person's id; empty if unnamed."""
        return f"{self.client}\0{self.visitor}" if any(self) else ""

    def __str__(self) -> str:
        return f"{self.client}/{self.visitor}" if self.visitor else self.client


def checked_samples(sources: Sequence[str], given: Sequence[Any], longest: float) -> list[Sample]:
    """Plain samples that hold only these sensors, and not too much of them."""
    samples: list[Sample] = [
        {source: sample[source] for source in sources if sample.get(source) is not None}
        for sample in plain_samples(given)
    ]
    if len(samples) > MOST_SAMPLES:
        raise InputError(f"Got {len(samples):,} samples, and the limit is {MOST_SAMPLES:,}.")
    totals: Counter[tuple[str, str]] = Counter()
    for source, recording in (pair for sample in samples for pair in sample.items()):
        if isinstance(recording, Keystrokes):
            totals[source, "key presses"] += len(recording)
        elif isinstance(recording, Signal):
            channels, rate = len(recording.data), max(recording.rate, LEAST_COSTED_RATE)
            totals[source, "seconds"] += recording.duration  # type: ignore[assignment]
            totals[source, "values"] += channels * recording.duration * rate  # type: ignore[assignment]
    limits = {"seconds": longest + 0.5, "values": MOST_VALUES, "key presses": MOST_KEYS}
    for (source, unit), total in totals.items():
        if total > limits[unit]:
            raise InputError(
                f"The {source} recording is over the limit of {int(limits[unit]):,} {unit}. "
                "Check its rate, or give a part of it with start and stop."
            )
    return samples
