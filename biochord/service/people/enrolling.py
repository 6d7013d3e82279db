"""Who may enrol, on which model, and what an enrolment writes to a store."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from biochord.decision import Cause, Decision, Outcome
from biochord.errors import AlreadyEnrolledError, InputError, UnknownPersonError, UnusableError
from biochord.pipeline import replay
from biochord.pipeline.adaptation import Kept, as_windows, keep
from biochord.pipeline.front_end import Windows, pool
from biochord.pipeline.gallery import Templates, conditions_of
from biochord.service.guards import Account, Caller, checked_samples
from biochord.service.people import tries
from biochord.service.people.peers import StoredPeers, list_person
from biochord.service.people.records import ENROLMENT, About, Adaptation, Enrolment, PersonRecords
from biochord.service.storage.records import SealedRecords

MOST_ENROLMENTS = 20


def enroll(
    about: About,
    samples: Sequence[Any],
    overwrite: bool,
    add: bool,
    generation: int | None,
    caller: Caller,
    allowed: Callable[[SealedRecords], None] | None,
) -> bool:
    """See `Store.enroll`. False if a refit or another enrolment came in between: call it again."""
    with about(write=False) as own:
        before, number = _admitted(own, overwrite, add, generation)
        earlier, features = (own.enrolment().templates, own.features()) if add else ([], [])
        peers, name = StoredPeers(about, own, number), own.name(ENROLMENT)
    auth = own.setup.models[number]
    given = checked_samples(auth.sources, samples, own.policy.longest)
    reference = auth.make_templates(windows := auth.observe(given))
    if earlier:
        decide = partial(auth.decide, peers=peers, person=name)
        _check_addition(decide, earlier, windows)
        # The earlier features, tried against the addition, show how the owner would score there.
        _check_addition(decide, [reference], pool([as_windows(one) for one in features]))
    marks = replay.marks_of(auth.front_end_, replay.used(auth.front_end_, given, windows))
    with about() as own:
        account, current = _admitted(own, overwrite, add, generation)
        if before.enrolments and not account.enrolments:
            raise UnknownPersonError(f"{own.person!r} was revoked or erased during this enrolment.")
        if current != number or (add and account.enrolment != before.enrolment):
            return False
        if allowed:
            allowed(own.records)
        own.log("enroll", "added" if add else "replaced" if account.enrolments else "new", caller)
        write = _extend if add else start
        write(own, account, Enrolment([reference], marks, number), keep(auth.model_, windows))
        if not add:
            list_person(own, number, conditions_of(reference))
    return True


def _admitted(
    own: PersonRecords, overwrite: bool, add: bool, generation: int | None
) -> tuple[Account, int]:
    """The account, if it may be enrolled in this way, and the model to enrol it on."""
    account, models = own.account(), own.setup.models
    if overwrite and add:
        raise InputError("Choose one of overwrite and add.")
    if add and not account.enrolments:
        raise UnknownPersonError.about(account.person)
    if add and account.enrolments >= MOST_ENROLMENTS:
        raise InputError(f"A person can have {MOST_ENROLMENTS} enrolments. Overwrite them instead.")
    if account.enrolments and not (overwrite or add):
        raise AlreadyEnrolledError(
            f"{account.person!r} is already enrolled. Pass add=True (--add) for further samples, "
            "or overwrite=True (--overwrite) to start again."
        )
    if generation not in (None, *models):
        raise InputError(f"The store has no model {generation!r}; it has {list(models)}.")
    return account, account.model if add else max(models) if generation is None else generation


def _check_addition(decide: Callable[..., Decision], kept: list[Templates], probe: Windows) -> None:
    """Refuse a probe that is likelier a stranger's, which would lower the owner's mean score."""
    # Each modality is tried alone too, where that is enough for a decision.
    for part in [probe, *({label: probe[label]} for label in probe if len(probe) > 1)]:
        decision = decide(kept, part)
        if decision.cause == Cause.CONDITIONS and not decision.llr >= 0:
            why = f"were recorded in conditions that raise the threshold. {decision.reason}"
        elif decision.outcome == Outcome.REJECT and decision.llr < 0:
            why = "are too unlike the earlier ones. Record more, as you did then."
        else:
            continue
        raise UnusableError(
            f"Cannot add: the owner would be rejected more often, since the new "
            f"{', '.join(decision.failed) or 'added'} samples {why} To start again from these "
            "samples, pass overwrite=True (--overwrite).",
            decision.cause,
        )


def start(own: PersonRecords, account: Account, new: Enrolment, features: Kept) -> None:
    """Write a first enrolment, in place of any earlier ones."""
    if account.enrolments:
        own.save(own.retire_marks())
    else:
        account.unlock()
    tries.wipe(own)
    account.enrolment = secrets.token_hex(8)
    own.enrol(account, new, own.setup.models[new.generation])
    own.replace([features], Adaptation())


def _extend(own: PersonRecords, account: Account, new: Enrolment, features: Kept) -> None:
    """Write a further enrolment beside the earlier ones."""
    enrolment, state, lacks = own.enrolment(), own.adaptation(), account.lacks
    earlier = own.features() or [{} for _ in enrolment.templates]
    enrolment.templates += new.templates
    enrolment.marks = replay.merge([enrolment.marks, new.marks])
    state.first += new.templates if state.first else []
    own.enrol(account, enrolment, own.setup.models[new.generation])
    own.replace([*earlier, features], state)
    if new.generation != own.setup.newest:
        own.save(replace(account, lacks=lacks))
