"""One guarded try: counted first, then scored and checked for replay, then settled."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from biochord.decision import Cause, Decision, Outcome
from biochord.errors import BiochordError, InputError
from biochord.pipeline import adaptation, replay
from biochord.pipeline.front_end import Windows, pool, usable, why_unusable
from biochord.pipeline.replay import ReplayMarks, marks_of, used
from biochord.pipeline.wording import sentences
from biochord.service.guards import Account, Caller
from biochord.service.people import adapting, answers, tries
from biochord.service.people.answers import GuardedDecision, refusal
from biochord.service.people.peers import StoredPeers
from biochord.service.people.records import ACCOUNT, ENROLMENT, About, PersonRecords
from biochord.service.people.tries import SPOILING, ClientPace, NewAttempt, Probe, Tries, Try
from biochord.signals import Sample

# Outcomes of a piece that was not scored.
_UNSCORED = ("unusable", "bad call", "wait")

_Recordings = list[tuple[str, Any]]


class Attempt:
    """A try under one id. `begin` counts a failure, which only its outcome can take back.

    Args:
        about: Opens a transaction on an id's records.
        person: The id claimed.
        action: "verify" or "stream".
        caller: Who asks.
        attempt: That of an open try to continue, or a `NewAttempt` to open.

    Attributes:
        wait: 0 if the try was let in. Otherwise nothing was counted, and nothing may be judged.
        refusal: The answer, if `wait` is not 0.
        person: The id as it is enrolled.
        sources: The sensors that any of the store's models reads.
        auth: The model that the person is on, and `policy` the store's, as the try began.
        void: Whether the person was found revoked or enrolled anew while the try was under way.
    """

    def __init__(
        self, about: About, person: str, action: str, caller: Caller, attempt: str | None = None
    ) -> None:
        self._about, self._action, self._client = partial(about, person), action, caller
        self._attempt = NewAttempt() if attempt is None else attempt
        self.void, self._judged = False, answers.MISMATCHED
        with self._about(write=False) as own:
            self._account = own.account()
            self._enrolment = own.enrolment() if self._account.enrolments else own.decoy()
            # An unknown id gets its decoy's model, so each model answers for both kinds of id.
            found = self._enrolment
            self._generation = found.generation if found.templates else own.setup.newest
            self.auth, self.policy = own.setup.models[self._generation], own.policy
            self._pace = ClientPace(about, caller, own)
            self._peers = StoredPeers(self._about, own, self._generation)
            self._record, self._memory = own.name(ENROLMENT), own.memory()
        self.person, self.sources = self._account.person, own.setup.sources

    def begin(self) -> Self:
        """Count the try, or refuse it."""
        self.wait = self._pace.begin(self._action == "stream")
        with self._about() as own:
            account = own.account()
            if isinstance(self._attempt, NewAttempt):
                previous = next(reversed(account.failures), "")
                self._try = Try(tries.ticket_of(self._attempt), previous, own.now, self._generation)
                self._probe = Probe()
            else:
                self._try, self._probe = self._resume(own)
            # A try waits once, before its first piece.
            self._continued = self._try.pieces > 0
            own_wait = account.wait(self.policy, own.now, counted=self._continued)
            self.wait = own_wait if self._continued else max(self.wait, own_wait)
            if not self.wait:
                account.failures[self._try.ticket] = own.now
            own.save(account)
            if self.wait:
                outcome = "locked" if math.isinf(self.wait) else "wait"
                self.refusal = self._settle(own, outcome, refusal(self.wait))
        return self

    def verify(self, samples: Sequence[Sample], extend: bool, prompted: bool) -> GuardedDecision:
        """Decide on a sample together with the try's earlier pieces, and settle the try."""
        auth, current = self.auth, self._try
        try:
            piece = auth.observe(samples)
        except InputError:
            self._finish("bad call", answers.BAD_CALL, extend)
            raise
        windows, sequential = piece, extend or self._continued
        if any(usable(piece, label) or auth.model_.machine_made(piece, label) for label in piece):
            windows = pool([adaptation.as_windows(self._probe.features), piece])
        # The last piece gets the last one's share of the FAR, however early it comes.
        number = current.pieces + 1 if extend else auth.most_pieces
        decision = self._score(windows, number if sequential else None)
        if decision.outcome == Outcome.UNUSABLE:
            if not self._tells_of_template(decision, windows):
                return self._finish("unusable", decision, extend)
            if not sequential:
                if wait := self._pace.end(accepted=False):
                    return self._finish("wait", refusal(wait))
                return self._finish("undecided", decision)
            decision = replace(answers.MISMATCHED, cause=decision.cause, evidence=decision.evidence)
        if self._continued and auth.model_.detectors_:
            # Among the windows of earlier pieces, a forged one could hide.
            alone = self._score(piece, None).evidence
            if forged := [label for label, part in alone.items() if part.cause == Cause.FORGERY]:
                decision = answers.spoiled(Cause.FORGERY, ", ".join(forged))
        if current.cause in SPOILING:
            decision = answers.spoiled(Cause(current.cause), current.modality)

        recordings = used(auth.front_end_, samples, piece)
        marks = marks_of(auth.front_end_, recordings)
        decision = self._checked(decision, recordings, {})
        # A client that was rate-limited while this try was scored learns nothing from it.
        if wait := self._pace.end(decision.accepted, may_refuse=not self._continued):
            return self._finish("wait", refusal(wait))
        unadapted = self._unadapted(decision, windows)
        current.pieces, current.prompted = current.pieces + 1, current.prompted and prompted
        self._probe = Probe(adaptation.as_kept(windows), replay.merge([self._probe.marks, marks]))
        with self._about() as own:
            decision = self._remember(own, decision, recordings, marks, {})
            ended = decision.accepted or decision.locked or self.void
            more = extend and not ended and current.pieces < auth.most_pieces
            current.time = own.now
            scored = decision.outcome if self._account.enrolments else "unknown"
            outcome = str(decision.cause if decision.cause in SPOILING else scored)
            decision = self._settle(own, Outcome.MORE if more else outcome, decision, more)
            if decision:
                adapting.note_accept(own, current, unadapted)
        if decision and self.policy.adapt is True:
            # The accept is on disk already, and stands whatever becomes of this.
            with contextlib.suppress(BiochordError):
                adapting.learn(self._about, auth, self._account, current, self._probe)
        if more:
            return answers.ask_for_more(decision, auth.sources)
        return answers.advised(decision, [recording for _, recording in recordings])

    def judge(
        self, sample: Sample, since: Mapping[str, float], overlapping: ReplayMarks
    ) -> tuple[GuardedDecision, dict[str, ReplayMarks]]:
        """Decide on one window of a stream, and give the fingerprints kept of each sensor.

        Args:
            sample: The window.
            since: By sensor, the seconds at its start that earlier windows have covered.
                A sensor is left out if its recording was checked before and is only held.
            overlapping: Those windows' fingerprints, which are no sign of a replay.
        """
        windows, front_end = self.auth.observe(sample), self.auth.front_end_
        self._judged = decision = self._score(windows, None)
        if decision.outcome == Outcome.UNUSABLE:
            return decision, {}
        fresh = [pair for pair in used(front_end, [sample], windows) if pair[0] in since]
        marks = {source: marks_of(front_end, [(source, one)], since) for source, one in fresh}
        with self._about(write=False) as own:
            self._memory = own.memory()
        decision = self._checked(decision, fresh, overlapping)
        together = replay.merge(marks.values())
        with self._about() as own:
            self._judged = self._remember(own, decision, fresh, together, overlapping)
        return self._judged, marks

    def settle(self, outcome: str) -> None:
        """Log a stream's outcome with the cause of its last window, and count it."""
        self._finish(outcome, self._judged)
        self._pace.end(outcome == "trusted", may_refuse=False)

    def _resume(self, own: PersonRecords) -> tuple[Try, Probe]:
        """Take an open try out of the store, so that no two pieces continue from one point."""
        recent = Tries(own)
        found = recent.find(self._attempt)
        if not found or not found.open or found.model != self._generation:
            raise InputError("This attempt is not open: it has ended or expired. Start a new try.")
        del recent.kept[found.ticket]
        recent.save(self._account.enrolments > 0)
        return found, recent.take_probe(self._attempt)

    def _count(self, account: Account, outcome: str, now: float) -> None:
        ticket = self._try.ticket
        if outcome in (Outcome.ACCEPT, "trusted"):
            account.succeed(ticket)
        elif outcome == Outcome.MORE:
            # An open try counts as a failure, but does not lock out its own further pieces.
            account.failures[ticket] = now
        elif outcome in _UNSCORED:
            # Junk is no failure, but it does not take back the pieces before it.
            account.excuse("" if self._continued else ticket, now)
        else:
            account.fail(ticket, self.policy, now)

    def _finish(
        self, outcome: str, decision: GuardedDecision, stays_open: bool = False
    ) -> GuardedDecision:
        with self._about() as own:
            return self._settle(own, outcome, decision, stays_open)

    def _settle(
        self, own: PersonRecords, outcome: str, decision: GuardedDecision, stays_open: bool = False
    ) -> GuardedDecision:
        """Count the try, keep it and log it. The decision gains what only the store knows."""
        account = own.account()
        # An id that was erased meanwhile must not come back.
        if ACCOUNT in own.kinds():
            if account.enrolment == self._account.enrolment:
                if not self.wait:
                    self._count(account, outcome, own.now)
                    own.save(account)
                if self._action == "verify":
                    self._keep(own, outcome, decision, stays_open)
            own.log(self._action, outcome, self._client, *_why(decision))
        return replace(
            decision,
            evidence=decision.evidence if account.enrolments else {},
            person=self.person if decision else "",
            attempt=str(self._attempt),
            tries_left=account.tries_left(self.policy),
        )

    def _keep(self, own: PersonRecords, outcome: str, decision: Decision, stays_open: bool) -> None:
        recent, current, probe = Tries(own), self._try, self._probe
        # Junk after a scored piece leaves the try as it was, and spoiled if it was.
        if not (self._continued and (self.wait or outcome in _UNSCORED)):
            current.outcome, (current.cause, current.modality) = str(outcome), _why(decision)
            current.score, current.threshold = decision.score, decision.threshold
        current.open, recent.kept[current.ticket] = stays_open, current
        if not stays_open:
            features = adapting.teachable(self.auth, self.policy, current, probe.features)
            probe = replace(probe, features=features)
        if probe.features:
            recent.keep_probe(self._attempt, probe)
        recent.save(self._account.enrolments > 0)

    def _score(self, windows: Windows, piece: int | None) -> GuardedDecision:
        # If nobody at all is enrolled, the sample stands in for the decoy.
        templates = self._enrolment.templates or [self.auth.model_.reference(windows)[0]]
        decide = partial(self.auth.decide, piece=piece) if piece else self.auth.decide
        decided = decide(templates, windows, self._peers, self._record)
        decision, enrolled = GuardedDecision(**vars(decided)), {k for t in templates for k in t}
        if decision.outcome == Outcome.UNUSABLE and decision.evidence.keys() - enrolled:
            return self._as_if_fully_enrolled(decision, windows, enrolled)
        return decision

    def _unadapted(self, decision: Decision, windows: Windows) -> float:
        """The score that an accept would have had against the templates as they were enrolled."""
        if not (decision and self._enrolment.learned):
            return decision.score
        with self._about(write=False) as own:
            first = own.adaptation().first
        return self.auth.decide(first, windows).score if first else decision.score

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
            return replace(answers.MISMATCHED, evidence=decision.evidence)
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

    def _checked(
        self, decision: GuardedDecision, recordings: _Recordings, overlapping: ReplayMarks
    ) -> GuardedDecision:
        """The decision, unless the id is unknown or a recording is a replay. It holds no lock."""
        known, marks = self._account.enrolments > 0, self._memory.marks
        found = _replayed([self._enrolment.all_marks(), *marks], recordings, overlapping)
        if found and not known:
            # A decoy's fingerprints are searched too, to take as long, but they make no replay.
            found = _replayed(marks, recordings, overlapping)
        if found:
            return answers.spoiled(Cause.REPLAY, found)
        if not known and decision.forged:
            return answers.spoiled(Cause.FORGERY, ", ".join(decision.failed))
        return decision if known or decision.replay else answers.MISMATCHED

    def _remember(
        self,
        own: PersonRecords,
        decision: GuardedDecision,
        recordings: _Recordings,
        marks: ReplayMarks,
        overlapping: ReplayMarks,
    ) -> GuardedDecision:
        """Keep the fingerprints, and overrule the decision if a parallel call has overtaken it."""
        account, memory = own.account(), own.memory(self._memory)
        self.void = account.enrolment != self._account.enrolment or ACCOUNT not in own.kinds()
        changed = memory is not self._memory and not decision.replay
        if account.locked:
            decision = refusal(math.inf)
        elif changed and (found := _replayed(memory.marks, recordings, overlapping)):
            decision = answers.spoiled(Cause.REPLAY, found)
        elif self.void:
            decision = answers.MISMATCHED
        if not self.void:
            # An accept makes the try's earlier pieces worth replaying too.
            marks = self._probe.marks if decision and self._continued else marks
            memory.add(marks, decision.accepted, own.now + self.policy.replay_seconds)
            own.save(memory)
        return decision


def _why(decision: Decision) -> tuple[str, str]:
    return str(decision.cause or ""), ", ".join(decision.failed)


def _replayed(marks: list[ReplayMarks], recordings: _Recordings, overlapping: ReplayMarks) -> str:
    """The sensors whose recordings were presented before; empty if there are none."""
    earlier = replay.without(replay.merge(marks), overlapping)
    found = (pair[0] for pair in recordings if replay.is_replay(earlier, [pair]))
    return ", ".join(dict.fromkeys(found))
