"""One guarded try: counted first, then scored and checked for replay, then settled."""

import contextlib
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from biochord.decision import Decision, Outcome
from biochord.errors import BiochordError, InputError, UnusableError
from biochord.pipeline import replay
from biochord.pipeline.front_end import Windows, usable, why_unusable
from biochord.pipeline.replay import marks_of, used
from biochord.pipeline.wording import MISMATCH, sentences
from biochord.service.guards import Account, Caller, Policy
from biochord.service.people.peers import StoredPeers
from biochord.service.people.records import ACCOUNT, ENROLMENT, Memory, PersonRecords
from biochord.service.people.templates import Accept, follow
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import Setup
from biochord.signals import Sample


class ClientPace:
    """One try, as it counts against its client. A caller with no name is never rate-limited.

    Unlike an id's count, this one is written only when a try fails, so that a busy client's good
    tries do not queue on its row. It is checked again before an outcome is told, and so parallel
    tries learn no more than they would in turn.
    """

    def __init__(
        self,
        about: Callable[..., AbstractContextManager[PersonRecords]],
        caller: Caller,
        claimed: PersonRecords,
        policy: Policy,
    ) -> None:
        self._about = partial(about, caller.filed_as) if caller.filed_as else None
        self._claimed, self._policy, self._began = claimed.digest, policy, claimed.now
        # Read in the try's own first transaction, which saves each request one.
        client = PersonRecords(claimed.records, caller.filed_as, policy, claimed.now)
        self._earlier = client.client_failures() if caller.filed_as else None

    def begin(self, stream: bool) -> float:
        """Seconds to wait before trying. A rate-limited client's stream fails from its start."""
        if (failures := self._earlier) is None:
            return 0.0
        wait = failures.wait(self._policy, self._began)
        if stream and not wait and failures.rate_limited(self._policy):
            return self.end(accepted=False)
        return wait

    def end(self, accepted: bool) -> float:
        """Count an outcome and give 0; or give the seconds to wait, if it must not be told."""
        return self._record(accepted, may_refuse=True)

    def count(self, accepted: bool) -> None:
        """Count an outcome that is told in any case."""
        self._record(accepted, may_refuse=False)

    def _record(self, accepted: bool, may_refuse: bool) -> float:
        if self._about is None:
            return 0.0
        if accepted:
            with self._about(write=False) as client:
                failures = client.client_failures()
            if self._claimed not in failures.times:
                return failures.wait(self._policy, client.now)
        with self._about() as client:
            failures = client.client_failures()
            if may_refuse and (wait := failures.wait(self._policy, client.now)):
                return wait
            if accepted:
                failures.times.pop(self._claimed, None)
            else:
                failures.times[self._claimed] = client.now
            client.save(failures)
        return 0.0


@dataclass(frozen=True, repr=False)
class GuardedDecision(Decision):
    """A store's answer. What a guard refused is a "reject" without a score.

    Attributes:
        wait: If the try was not let in, the seconds until one will be; infinite when locked.
        replay: Whether the recording was presented or enrolled before.
        person: If accepted, the id as it is enrolled, however the claim spelled it.
    """

    wait: float = 0.0
    replay: bool = False
    person: str = ""

    @property
    def locked(self) -> bool:
        """Whether the try was refused unscored, for a while or until `unlock`."""
        return self.wait > 0


def refusal(wait: float) -> GuardedDecision:
    """The answer to a try that may not go ahead."""
    if math.isinf(wait):
        reason = "Locked after too many failures. An administrator has to unlock this person."
    else:
        reason = f"Too many tries. Wait {math.ceil(wait)} s and try again."
    return GuardedDecision(Outcome.REJECT, reason, wait=wait)


_REPLAY = GuardedDecision(
    Outcome.REJECT, "This is a replay: the recording was used before. Record anew.", replay=True
)
_MISMATCH = GuardedDecision(Outcome.REJECT, MISMATCH)


class Attempt:
    """A try under one id. Making one counts a failure, which only its outcome can take back.

    Attributes:
        wait: 0 if the try was let in. Otherwise nothing was counted, and nothing may be judged.
        person: The id as it is enrolled.
        auth: The model that the person is on, and `policy` the store's, as the try began.
        void: Whether the person was found revoked or enrolled anew while the try was under way.
    """

    def __init__(
        self,
        about: Callable[..., AbstractContextManager[PersonRecords]],
        setup: Callable[[SealedRecords], Setup],
        person: str,
        action: str,
        caller: Caller,
    ) -> None:
        self._about = partial(about, person)
        self._action, self._client = action, caller
        self._ticket, self.void = secrets.token_hex(8), False
        with self._about(write=False) as own:
            self._account = own.account()
            self._enrolment = own.enrolment() if self._account.enrolments else own.decoy()
            # An unknown id gets its decoy's model, so each model answers for both kinds of id.
            _, policy, models, _ = current = setup(own.records)
            generation = self._enrolment.generation if self._enrolment.templates else current.newest
            self.auth, self.policy, self._version = (
                models[generation],
                policy,
                own.version(ENROLMENT),
            )
            self._pace = ClientPace(about, caller, own, policy)
            self._record = own.records.name(ENROLMENT, person)
        self._peers = StoredPeers(partial(self._about, write=False), generation)
        self.person, self.wait = self._account.person, self._pace.begin(action == "stream")
        with self._about() as own:
            account = own.account()
            self.wait = max(self.wait, account.wait(policy, own.now))
            if self.wait:
                own.log(action, "locked" if math.isinf(self.wait) else "wait", caller)
            else:
                account.failures[self._ticket] = own.now
            own.save(account)

    def verify(self, samples: Sequence[Sample]) -> GuardedDecision:
        """Decide on a sample, and settle the try."""
        try:
            windows = self.auth.observe(samples)
        except InputError:
            self._finish("bad call", self._excuse)
            raise
        decision = self._score(windows)
        if decision.outcome == Outcome.UNUSABLE:
            told = self._tells_of_template(decision, windows)
            if told and (wait := self._pace.end(accepted=False)):
                return self._withhold(wait)
            self._finish("undecided" if told else "unusable", self.fail if told else self._excuse)
            return decision if self._account.enrolments else replace(decision, evidence={})
        recordings = used(self.auth.front_end_, samples, windows)
        marks = marks_of(self.auth.front_end_, recordings)
        if decision := self._guard(decision, recordings, marks, {}, final=True):
            accept = Accept(decision, windows, marks, self._version)
            # The accept is on disk already, and stands whatever becomes of this.
            with contextlib.suppress(BiochordError):
                follow(self._about, self.auth, self._peers, accept, self.policy.adapt)
        return decision

    def judge(
        self, sample: Sample, since: Mapping[str, float], overlapping: replay.ReplayMarks
    ) -> tuple[GuardedDecision, dict[str, replay.ReplayMarks]]:
        """Decide on one window of a stream, and give the marks that were kept of each sensor.

        Args:
            sample: The window.
            since: By sensor, the seconds at its start that earlier windows have marked.
                A sensor is left out if its recording was checked before and is only held.
            overlapping: Those windows' marks, which are no sign of a replay.
        """
        windows = self.auth.observe(sample)
        decision = self._score(windows)
        if decision.outcome == Outcome.UNUSABLE:
            return decision, {}
        fresh = [pair for pair in used(self.auth.front_end_, [sample], windows) if pair[0] in since]
        marks = {
            source: marks_of(self.auth.front_end_, [(source, r)], since) for source, r in fresh
        }
        together = replay.merge(marks.values())
        return self._guard(decision, fresh, together, overlapping, final=False), marks

    def settle(self, outcome: str, change: Callable[[Account, float], None]) -> None:
        """Log a stream's outcome, and apply `fail` or `succeed` to the id's account."""
        self._finish(outcome, change)
        self._pace.count(accepted=change == self.succeed)

    def fail(self, account: Account, now: float) -> None:
        """Count this try as a failure for good."""
        account.fail(self._ticket, self.policy, now)

    def succeed(self, account: Account, now: float) -> None:
        """End the run of failures."""
        account.succeed(self._ticket)

    def _excuse(self, account: Account, now: float) -> None:
        account.excuse(self._ticket, now)

    def _withhold(self, wait: float) -> GuardedDecision:
        """The client was rate-limited while this try was scored, so it learns nothing from it."""
        self._finish("wait", self._excuse)
        return refusal(wait)

    def _finish(self, outcome: str, change: Callable[[Account, float], None]) -> None:
        with self._about() as own:
            self._settle(own, outcome, change)

    def _settle(
        self, own: PersonRecords, outcome: str, change: Callable[[Account, float], None]
    ) -> None:
        if ACCOUNT not in own.kinds():
            return  # The id was erased meanwhile, and must not come back into the log.
        account = own.account()
        if account.enrolment == self._account.enrolment:
            change(account, own.now)
            own.save(account)
        own.log(self._action, outcome, self._client)

    def _score(self, windows: Windows) -> GuardedDecision:
        templates = self._enrolment.templates
        if not templates:
            # Nobody at all is enrolled, so the sample stands in for the decoy.
            try:
                templates = [self.auth.make_templates(windows)]
            except UnusableError as error:
                if any(self.auth.model_.machine_made(windows, label) for label in windows):
                    return _MISMATCH
                return GuardedDecision(Outcome.UNUSABLE, str(error).removeprefix("Cannot enrol. "))
        decision = GuardedDecision(
            **vars(self.auth.decide(templates, windows, self._peers, self._record))
        )
        enrolled = {label for own in templates for label in own}
        if decision.outcome == Outcome.UNUSABLE and decision.evidence.keys() - enrolled:
            return self._as_if_fully_enrolled(decision, windows, enrolled)
        return decision

    def _as_if_fully_enrolled(
        self, decision: GuardedDecision, windows: Windows, enrolled: set[str]
    ) -> GuardedDecision:
        """What a stranger would hear if this person had every sensor, so that no id stands out."""
        made = partial(self.auth.model_.machine_made, windows)
        given = [label for label in decision.evidence if usable(windows, label) or made(label)]
        refused = {k: "" if k in given else why_unusable(windows, k) for k in decision.evidence}
        reasons = {
            label: part.reason if label in enrolled else refused[label]
            for label, part in decision.evidence.items()
            if part.reason and f"{label}: {part.reason}" in decision.reason
        }
        if not all(reasons.values()) and len(given) >= self.auth.calibration_.required_:
            return replace(_MISMATCH, evidence=decision.evidence)
        wanted = [label for label, why in reasons.items() if why]
        needs = self.auth.front_end_.sources(wanted)
        return replace(decision, reason=sentences(reasons), needs=needs)

    def _tells_of_template(self, decision: Decision, windows: Windows) -> bool:
        """Whether "unusable" depends on the template, so that the try has to count as a failure."""
        enrolled = {label for templates in self._enrolment.templates for label in templates}
        return any(
            self.auth.calibration_.rule.stops_early
            or (label in enrolled and math.isnan(evidence.score))
            for label, evidence in decision.evidence.items()
            if usable(windows, label)
        )

    def _guard(
        self,
        decision: GuardedDecision,
        recordings: list[tuple[str, Any]],
        marks: replay.ReplayMarks,
        overlapping: replay.ReplayMarks,
        final: bool,
    ) -> GuardedDecision:
        def presented(memory: Memory, *enrolled: replay.ReplayMarks) -> bool:
            earlier = replay.without(replay.merge([*enrolled, *memory.marks]), overlapping)
            return replay.is_replay(earlier, recordings)

        known = self._account.enrolments > 0
        # The search runs outside the write lock, and again inside only if a parallel try wrote.
        with self._about(write=False) as own:
            searched = own.memory()
        # A decoy's marks are searched too, to take as long, but they make no replay.
        replayed = presented(searched, self._enrolment.all_marks()) and (
            known or presented(searched)
        )
        if final and (wait := self._pace.end(decision.accepted and known and not replayed)):
            return self._withhold(wait)
        with self._about() as own:
            account, memory = own.account(), own.memory()
            self.void = account.enrolment != self._account.enrolment
            if account.locked:
                decision = refusal(math.inf)
            elif replayed or (memory.version != searched.version and presented(memory)):
                decision = _REPLAY
            elif not known or self.void:
                decision = _MISMATCH
            if not self.void:
                memory.add(marks, decision.accepted, own.now + self.policy.replay_seconds)
                own.save(memory)
            if final:
                scored = "forgery" if decision.forged else decision.outcome if known else "unknown"
                outcome = "replay" if decision.replay else scored
                self._settle(own, outcome, self.succeed if decision else self.fail)
        return replace(decision, person=self.person) if decision else decision
