"""Continuous authentication: chunks go in, and a state comes out."""

import math
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any, Self

from biochord.authenticator import Authenticator, person_id
from biochord.decision import Decision, Outcome
from biochord.errors import InputError, UnknownPersonError
from biochord.io import as_sample
from biochord.modalities.base import Features
from biochord.pipeline import replay
from biochord.service.guards import check_positive, checked_samples
from biochord.service.people.attempt import Attempt
from biochord.service.streams.feeds import WholeFeed, WindowFeed
from biochord.signals import Sample


class Trust(StrEnum):
    """A stream's state. Each compares equal to its name in lower case. Only one is true."""

    TRUSTED = "trusted"
    CHALLENGE = "challenge"
    LOCKED = "locked"

    def __bool__(self) -> bool:
        return self is Trust.TRUSTED

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class TrustPolicy:
    """When a stream is trusted and when it is locked.

    A window's margin is its log-likelihood ratio less that of the threshold, so only an
    accepted window counts in favour. The evidence is a running mean of margins, and not their
    sum: an impostor who stays close to the threshold gains nothing by staying long.

    The lock lies at least half of `lock` below the threshold. In a silence only evidence in favour
    fades, and by default trust outlasts usable signal by 18 s at most.

    Attributes:
        hop: Seconds from one window to the next; at most half a window.
        half_life: Seconds in which a margin loses half of its weight.
        trust: The evidence that earns trust. It is kept down to a quarter of that.
        lock: The log-likelihood ratio against the claim that locks. It is counted from even
            odds, so a strict threshold challenges its users more but does not lock them more.
        most_for: The cap on a margin in favour, which bounds how long trust outlasts the signal.
        most_against: How far past the lock a margin counts, so one bad window locks nobody.
        patience: Seconds without trust after which the stream is locked.
        hold: Seconds for which an utterance or a typed text stands beside continuous sensors.
    """

    hop: float = 2.0
    half_life: float = 4.0
    trust: float = 1.0
    lock: float = 3.0
    most_for: float = 4.0
    most_against: float = 5.0
    patience: float = 60.0
    hold: float = 60.0

    def __post_init__(self) -> None:
        check_positive(self)

    def at(self, threshold: float) -> "TrustPolicy":
        """The policy with `lock` as a margin, below a threshold of this log-likelihood ratio."""
        return replace(self, lock=max(self.lock + threshold, self.lock / 2))

    def fade(self, evidence: float, seconds: float) -> float:
        """The evidence after a silence. Waiting never wears off evidence against."""
        return min(evidence, evidence * math.pow(0.5, max(seconds, 0) / self.half_life))

    def weigh(self, evidence: float | None, margin: float, seconds: float) -> float:
        """The evidence after a window that adds so many seconds; None before the first."""
        margin = min(max(margin, -self.lock - self.most_against), self.most_for)
        if evidence is None:
            # Electrodes may still be settling, so the first window does not lock on its own.
            return max(margin, -self.lock / 2)
        return margin + (evidence - margin) * math.pow(0.5, seconds / self.half_life)

    def state(self, evidence: float, was: Trust) -> Trust:
        """The state that this evidence leads to."""
        if was is Trust.LOCKED or not evidence > -self.lock:
            return Trust.LOCKED
        needed = self.trust / 4 if was is Trust.TRUSTED else self.trust
        return Trust.TRUSTED if evidence >= needed else Trust.CHALLENGE


# Seconds that a window waits for the other required sensors: of real time, and of signal.
_MOST_LAG, _MOST_BACKLOG = 15.0, 600.0


class BaseMonitor:
    """The windows and the evidence of one stream. Subclasses decide each window.

    docs/continuous.md says how it treats time, silence and late sensors.

    Attributes:
        reason: Why the stream is not trusted, in words that the person can act on.
        seconds: How far into the signal the decisions have come.
    """

    def __init__(self, auth: Authenticator, trust: TrustPolicy | None) -> None:
        self._threshold = float(auth.calibration_.llr_line_.llr(auth.calibration_.cut_))
        self._auth, self._policy = auth, (trust or TrustPolicy()).at(self._threshold)
        front_end, cut = auth.front_end_, auth.front_end_.continuous_sources
        lengths = {source: front_end.window or front_end.usual_[source] for source in cut}
        self._hop = min([self._policy.hop, *(length / 2 for length in lengths.values())])
        self._windows = {s: WindowFeed(s, length, self._hop) for s, length in lengths.items()}
        self._wholes = {
            source: WholeFeed(partial(self._usable, source), front_end.shortest_.get(source, 0.0))
            for source in auth.sources
            if source not in cut
        }
        self._guard = threading.RLock()
        self._state = Trust.CHALLENGE
        self._evidence: float | None = None
        self._fed_then = dict.fromkeys(cut, 0.0)
        self._warm_up = max(lengths.values(), default=0.0)
        self.reason, self.seconds = "Not enough signal yet.", 0.0
        self._weighed = self._now()
        self._trusted = (self._warm_up, self._weighed[1] + self._warm_up)

    @property
    def state(self) -> Trust:
        """The state at this moment: "trusted", "challenge" or "locked". A lock is final."""
        with self._guard:
            self._expire()
            if self._state and not self._policy.state(self.evidence, self._state):
                self.reason = self.reason or "The signal stopped."
                return Trust.CHALLENGE
            return self._state

    @property
    def evidence(self) -> float:
        """The running mean of the margins, as it has faded. Never show it to the claimant."""
        ahead = [feed.seconds - self._fed_then[source] for source, feed in self._windows.items()]
        silence = max([self._since(self._weighed), *ahead])
        return self._policy.fade(self._evidence or 0.0, silence - self._hop)

    @property
    def waiting(self) -> int:
        """The values of all sensors that are fed and not yet done with."""
        return sum(feed.size for feeds in (self._windows, self._wholes) for feed in feeds.values())

    def feed(self, chunk: Any) -> Trust:
        """Add the next chunk of one or more sensors, as a sample, and give the state."""
        with self._guard:
            self._expire()
            for sample in self._samples(chunk):
                if self._state is not Trust.LOCKED:
                    self._add(sample)
                while self._state is not Trust.LOCKED and self._due():
                    self._step()
            return self.state

    def close(self) -> None:
        """End the stream, which locks it."""
        with self._guard:
            self._expire()
            if self._state is not Trust.LOCKED:
                self._state, self.reason = Trust.LOCKED, "The stream is closed."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return bool(self.state)

    def __repr__(self) -> str:
        return f"{self.state} at {self.seconds:g} s. {self.reason}".strip()

    def _decide(self, window: Sample, fresh: Collection[str]) -> Decision:
        """Decide on a window. `fresh` names the sensors that are not merely held."""
        raise NotImplementedError

    def _enter(self, state: Trust, reason: str) -> None:
        self._state, self.reason = state, reason

    def _samples(self, chunk: Any) -> Sequence[Sample]:
        samples = as_sample(chunk)
        if any(sample.keys().isdisjoint(self._auth.sources) for sample in samples):
            raise InputError(
                f"A chunk must hold {' or '.join(self._auth.sources)}, got "
                f"{', '.join(map(str, samples[0])) or 'nothing'}."
            )
        return samples

    def _add(self, sample: Sample) -> None:
        for source, chunk in sample.items():
            if source in self._windows:
                self._windows[source].add(chunk, time.monotonic())
            elif source in self._wholes:
                self._wholes[source].add(chunk, self._now())

    def _due(self) -> bool:
        ready = {source: feed for source, feed in self._windows.items() if feed.ready}
        held = self._held()
        if not ready:
            return any(feed.fresh for feed in held.values()) and self._enough(held)
        absent = [feed for source, feed in self._windows.items() if source not in ready]
        backlog = max(feed.backlog for feed in ready.values())
        if not absent:
            return True
        if self._enough([*ready, *held]):
            return backlog >= self._hop or not any(feed.seconds for feed in absent)
        waited = time.monotonic() - min(feed.completed for feed in ready.values())
        return waited > _MOST_LAG or backlog > _MOST_BACKLOG

    def _step(self) -> None:
        held = self._held()
        window: dict[str, Any] = {s: feed.take() for s, feed in self._windows.items() if feed.ready}
        ends = [signal.start + signal.duration for signal in window.values()]
        added = self._hop if window else self._policy.half_life
        self.seconds = max([self.seconds + self._hop, *ends])
        fresh = [*window, *(source for source, feed in held.items() if feed.fresh)]
        try:
            decision = self._decide(window | {s: feed.held for s, feed in held.items()}, fresh)
        except BaseException:
            self._enter(Trust.LOCKED, "The stream failed.")
            raise
        unusable = decision.outcome == Outcome.UNUSABLE
        if not unusable and self._scored(decision, fresh):
            self._weigh(decision, added)
        elif self._state is not Trust.LOCKED:
            self.reason = decision.reason if unusable else "There is no new usable signal."
        for feed in held.values():
            feed.fresh &= unusable and bool(window)
        self._expire()

    def _weigh(self, decision: Decision, added: float) -> None:
        policy, margin = self._policy, decision.llr - self._threshold
        margin = -math.inf if math.isnan(margin) else margin if decision else min(margin, 0.0)
        before, was = self._evidence, self._state
        if before is not None:
            before = policy.fade(before, self._since(self._weighed) - self._hop)
            was = policy.state(before, was)
        self._evidence, self._weighed = policy.weigh(before, margin, added), self._now()
        self._fed_then = {source: feed.seconds for source, feed in self._windows.items()}
        if state := policy.state(self._evidence, was):
            self._trusted = self._weighed
        doubt = "More signal is needed." if decision else decision.reason
        self._enter(state, "" if state else doubt)

    def _expire(self) -> None:
        if self._state is not Trust.LOCKED and self._since(self._trusted) > self._policy.patience:
            self._enter(Trust.LOCKED, f"Not trusted for {self._policy.patience:g} s.")

    def _scored(self, decision: Decision, fresh: Collection[str]) -> bool:
        """Whether something new was scored. A held recording must not keep up trust by itself."""
        modalities = self._auth.front_end_.modalities_
        scored = [label for label, part in decision.evidence.items() if not math.isnan(part.score)]
        return not scored or any(s in fresh for label in scored for s in modalities[label].sources)

    def _held(self) -> dict[str, WholeFeed]:
        return {
            source: feed
            for source, feed in self._wholes.items()
            if feed.held is not None and self._since(feed.arrived) <= self._policy.hold
        }

    def _enough(self, sources: Collection[str]) -> bool:
        modalities = self._auth.front_end_.modalities_.values()
        present = [all(source in sources for source in m.sources) for m in modalities]
        needed = self._auth.calibration_.required_
        return all(present) or (sum(present) >= needed and not self._auth.front_end_.joints)

    def _usable(self, source: str, recording: Any) -> bool:
        readers = self._auth.front_end_.sensors
        seen = (m.observe(m.take({source: recording})) for m in readers if m.sources == (source,))
        return any(isinstance(observation, Features) for observation in seen)

    def _now(self) -> tuple[float, float]:
        return self.seconds, time.monotonic()

    def _since(self, moment: tuple[float, float]) -> float:
        return max(now - then for now, then in zip(self._now(), moment, strict=True))


class Monitor(BaseMonitor):
    """Follows one person's stream with a bare authenticator. For a login, use `Store.monitor`.

    This one has no guards, and writes nothing.

    Examples:
        >>> people = bc.datasets.simulated(13, ["ecg"])
        >>> *background, newcomer = people.people
        >>> auth = bc.Authenticator(["ecg"], far=0.01, window=10).fit(people.subset(background))
        >>> first, _ = people.samples(newcomer)
        >>> auth.enroll("alice", first)
        >>> monitor = Monitor(auth, "alice")
        >>> [monitor.feed(chunk) for chunk in bc.play(first, seconds=6)]
        ['challenge', 'trusted', 'trusted', 'trusted']
    """

    def __init__(self, auth: Authenticator, person: str, trust: TrustPolicy | None = None) -> None:
        if not auth.sources or person_id(person) not in auth.templates:
            raise UnknownPersonError.about(person)
        super().__init__(auth, trust)
        self._person = person_id(person)
        self._templates = auth.templates[self._person]

    def _decide(self, window: Sample, fresh: Collection[str]) -> Decision:
        auth = self._auth
        return auth.decide([self._templates], auth.observe(window), auth.templates, self._person)


class GuardedMonitor(BaseMonitor):
    """What `Store.monitor` gives. Every window is checked for replay, and remembered.

    The stream is a failure from its start until it is first trusted, and again if it is locked.

    Attributes:
        wait: If the stream was refused at its start, the seconds to wait; infinite when locked.
        person: The id as it is enrolled, however the claim spelled it.
    """

    def __init__(self, attempt: Attempt, trust: TrustPolicy | None) -> None:
        super().__init__(attempt.auth, trust)
        self._attempt, self._longest, self._was_trusted = attempt, attempt.policy.longest, False
        # By sensor: the replay fingerprints that overlap coming windows, with each window's end.
        self._recent: dict[str, deque[tuple[float, replay.ReplayMarks]]] = {
            source: deque() for source in self._windows
        }
        self.wait, self.person = attempt.wait, attempt.person
        if self.wait:
            self._state, self.reason = Trust.LOCKED, attempt.refusal.reason

    def close(self) -> None:
        with self._guard:
            if self.state is not Trust.LOCKED and not self._was_trusted:
                self._attempt.settle("never trusted")
            super().close()

    def _samples(self, chunk: Any) -> Sequence[Sample]:
        return checked_samples(self._auth.sources, super()._samples(chunk), self._longest)

    def _decide(self, window: Sample, fresh: Collection[str]) -> Decision:
        since = dict.fromkeys(fresh, 0.0)
        for source in self._recent.keys() & window.keys():
            recent, start = self._recent[source], window[source].start
            while recent and recent[0][0] <= start:
                recent.popleft()
            since[source] = recent[-1][0] - start if recent else 0.0
        overlapping = replay.merge(marks for kept in self._recent.values() for _, marks in kept)
        decision, kept = self._attempt.judge(window, since, overlapping)
        for source in self._recent.keys() & kept.keys():
            end = window[source].start + window[source].duration
            self._recent[source].append((end, kept[source]))
        if decision.replay or decision.locked or self._attempt.void:
            self._enter(Trust.LOCKED, decision.reason, "replay" if decision.replay else "locked")
        return decision

    def _enter(self, state: Trust, reason: str, outcome: str = "locked") -> None:
        if self._state is Trust.LOCKED:
            return
        # A lock takes hold before it is written, and trust only after, in case the write fails.
        if state is Trust.LOCKED:
            super()._enter(state, reason)
            self._attempt.settle(outcome)
            return
        if state and not self._was_trusted:
            self._attempt.settle("trusted")
            self._was_trusted = True
        super()._enter(state, reason)
