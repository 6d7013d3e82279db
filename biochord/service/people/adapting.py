"""Templates that follow their person: confirming a try, learning from it, and undoing that.

A try teaches one window of each modality that beats half of strangers against the first enrolment,
and 75% against today's template. It teaches nothing if its recording conditions would raise the
threshold. Without a confirmation, under `Policy(adapt=True)`, the modality has to pass by itself,
and to beat 75% and 99%. A template is made from the enrolment and the newest such windows: four for
each enrolled one, and 40 at most.
"""

from typing import TYPE_CHECKING

import numpy as np

from biochord.authenticator import Authenticator
from biochord.decision import Cause, Outcome
from biochord.errors import InputError
from biochord.pipeline import adaptation
from biochord.pipeline.adaptation import Kept, adapted, still_recent, worth_learning
from biochord.pipeline.model import Model
from biochord.pipeline.replay import merge
from biochord.service.guards import Account, Policy
from biochord.service.people.peers import StoredPeers
from biochord.service.people.records import ENROLMENT, About, Adaptation, Enrolment, PersonRecords
from biochord.service.people.tries import SPOILING, Probe, Tries, Try, ticket_of

if TYPE_CHECKING:
    import pandas as pd

DRIFT_COLUMNS = ["time", "model", "score", "threshold", "unadapted", "learned"]
# Accepts that `drift` shows of one person.
MOST_NOTED = 256
# How often learning starts again because a parallel call changed the person's records.
_MOST_ROUNDS = 3


def teachable(auth: Authenticator, policy: Policy, tried: Try, features: Kept) -> Kept:
    """The features of a try that a template may learn from, and that may be kept for it."""
    if not policy.adapt or tried.cause in (*SPOILING, Cause.WAIT):
        return {}
    labels = adaptation.adaptable(auth.model_, tried.prompted)
    return {label: own for label, own in features.items() if label in labels}


def confirm(own: PersonRecords, attempt: str) -> tuple[Try, Probe]:
    """Mark a try as the owner's, clear the failures up to it, and hand over what it holds."""
    tries, account = Tries(own), own.account()
    if not (tried := tries.find(attempt)) or tried.confirmed:
        raise InputError(
            f"{own.person!r} has no such attempt. It is confirmed once, within "
            f"{own.policy.attempt_seconds:g} s, and only under the same enrolment."
        )
    tried.confirmed, tried.open, probe = True, False, tries.take_probe(attempt)
    tries.save(enrolled=True)
    # An open try that has gone on since may now stand behind later failures, which must stay.
    before = [tried.previous] if account.failures.get(tried.previous, 0) <= tried.time else []
    account.forgive([*before, tried.ticket], own.policy)
    own.save(account)
    if probe.marks:
        # The owner's recording would match once it is learned, so a flood must not push it out.
        (memory := own.memory()).add(probe.marks, True, own.now + own.policy.replay_seconds)
        own.save(memory)
    return tried, probe


def learn(about: About, auth: Authenticator, account: Account, tried: Try, probe: Probe) -> bool:
    """Learn from a try if it is fit for that, and say whether it was. The work holds no lock."""
    model = auth.model_
    for _ in range(_MOST_ROUNDS):
        with about(write=False) as own:
            enrolment, state, before = own.enrolment(), own.adaptation(), own.versions()
            same = own.account().enrolment == account.enrolment
            features, name = own.features(), own.name(ENROLMENT)
            labels = teachable(auth, own.policy, tried, probe.features).keys()
            fit = same and enrolment.generation == tried.model and labels and any(features)
            if tried.learned or not fit:
                return False
            peers = StoredPeers(about, own, tried.model)
        first, windows = state.first or enrolment.templates, adaptation.as_windows(probe.features)
        claims = [(name, reference) for reference in enrolment.templates]
        bar = None if tried.confirmed else auth.calibration_
        if not (lesson := worth_learning(model, bar, claims, first, windows, labels, peers)):
            return False
        state.first, state.tickets = first, [*state.each_ticket(), tried.ticket]
        state.recent, state.marks = [*state.recent, lesson], [*state.marks, probe.marks]
        _rebuild(model, enrolment, state, features, still_recent(features, state.recent))
        with about() as own:
            if own.versions() == before:
                _note_learned(own, state, tried)
                own.save(state)
                own.save(enrolment)
                return True
    return False


def revert(own: PersonRecords, attempt: str | None) -> None:
    """Unlearn one try, or all. The noted scores stay."""
    enrolment, state = own.enrolment(), own.adaptation()
    others = [i for i, ticket in enumerate(state.each_ticket()) if ticket != ticket_of(attempt)]
    if state.first:
        own.save(own.retire_marks())
        model = own.setup.models[enrolment.generation].model_
        _rebuild(model, enrolment, state, own.features(), [] if attempt is None else others)
        own.save(enrolment)
        own.save(state)


def note_accept(own: PersonRecords, tried: Try, unadapted: float) -> None:
    """Keep an accept's scores for `drift`."""
    state = own.adaptation()
    row = [tried.time, tried.model, tried.score, tried.threshold, unadapted, False]
    state.scores = np.vstack([state.scores.reshape(-1, len(row)), row])
    if len(state.scores) > MOST_NOTED:
        # Thinning the older half keeps a view of the years.
        state.scores = np.delete(state.scores, np.s_[1 : MOST_NOTED // 2 : 2], axis=0)
    own.save(state)


def drift(own: PersonRecords) -> "pd.DataFrame":
    """See `Store.drift`."""
    import pandas as pd

    rows = [[*row, Outcome.ACCEPT.value, "", ""] for row in own.adaptation().scores] + [
        [t.time, t.model, t.score, t.threshold, np.nan, t.learned, t.outcome, t.cause, t.modality]
        for t in Tries(own).kept.values()
        if t.outcome != Outcome.ACCEPT
    ]
    rows.sort(key=lambda row: row[0])
    table = pd.DataFrame(rows, columns=[*DRIFT_COLUMNS, "outcome", "cause", "modality"])
    table["time"] = pd.to_datetime(table["time"], unit="s", utc=True)
    return table.astype({"model": int, "learned": bool})


def _rebuild(
    model: Model, enrolment: Enrolment, state: Adaptation, features: list[Kept], wanted: list[int]
) -> None:
    """Keep these of the recent tries, and make the templates from them and the enrolment."""
    state.tickets = [state.each_ticket()[i] for i in wanted]
    state.recent, state.marks = [state.recent[i] for i in wanted], [state.marks[i] for i in wanted]
    enrolment.learned = merge(state.marks)
    if wanted:
        pairs = zip(state.first, features, strict=True)
        enrolment.templates = [adapted(model, *pair, state.recent) for pair in pairs]
    else:
        enrolment.templates, state.first = state.first, []


def _note_learned(own: PersonRecords, state: Adaptation, tried: Try) -> None:
    tries = Tries(own)
    if kept := tries.kept.get(tried.ticket):
        kept.learned = True
        tries.save(enrolled=True)
    for row in state.scores:
        if (row[0], row[2]) == (tried.time, tried.score):
            row[-1] = True
