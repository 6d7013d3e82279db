"""Who may enrol, on which model, and what an enrolment writes to a store."""

import secrets
from collections.abc import Callable
from dataclasses import replace

from biochord.authenticator import Authenticator
from biochord.decision import Cause, Decision, Outcome
from biochord.errors import AlreadyEnrolledError, InputError, UnknownPersonError, UnusableError
from biochord.pipeline import replay
from biochord.pipeline.adaptation import Kept, as_windows
from biochord.pipeline.front_end import Windows, pool
from biochord.pipeline.gallery import Templates
from biochord.service.guards import Account
from biochord.service.people import tries
from biochord.service.people.records import Adaptation, Enrolment, PersonRecords
from biochord.service.storage import store_records
from biochord.service.storage.store_records import Setup

MOST_ENROLMENTS = 20


def checked(account: Account, overwrite: bool, add: bool) -> Account:
    """The account, if it may be enrolled in this way."""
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
    return account


def generation_for(account: Account, setup: Setup, add: bool, wanted: int | None) -> int:
    """The model to enrol on: further samples join the one that the person is on."""
    if wanted is not None and wanted not in setup.models:
        raise InputError(f"The store has no model {wanted!r}; it has {list(setup.models)}.")
    return account.model if add else setup.newest if wanted is None else wanted


def check_addition(
    decide: Callable[[list[Templates], Windows], Decision],
    earlier: list[Templates],
    features: list[Kept],
    new: Templates,
    windows: Windows,
) -> None:
    """Refuse an addition that would pull the owner's mean score down to a stranger's.

    It is tried as a probe against the earlier enrolments. Their kept features are tried against it,
    which shows how the owner would score there. Neither may be likelier from a stranger.
    """
    pairs = [(earlier, windows), ([new], pool([as_windows(own) for own in features]))]
    for references, probe in pairs:
        # Each modality is tried alone too, where that is enough for a decision.
        for part in [probe, *({label: probe[label]} for label in probe if len(probe) > 1)]:
            decision = decide(references, part)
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


def start(
    own: PersonRecords, account: Account, auth: Authenticator, new: Enrolment, features: Kept
) -> None:
    """Write a first enrolment, in place of any earlier ones."""
    if account.enrolments:
        own.save(own.retire_marks())
    else:
        account.unlock()
    tries.wipe(own)
    account.enrolment = secrets.token_hex(8)
    own.enrol(account, new, auth.front_end_.modalities)
    own.replace([features], Adaptation())


def extend(
    own: PersonRecords, account: Account, auth: Authenticator, new: Enrolment, features: Kept
) -> None:
    """Write a further enrolment beside the earlier ones."""
    enrolment, state, lacks = own.enrolment(), own.adaptation(), account.lacks
    earlier = own.features() or [{} for _ in enrolment.templates]
    enrolment.templates += new.templates
    enrolment.marks = replay.merge([enrolment.marks, new.marks])
    state.first += new.templates if state.first else []
    own.enrol(account, enrolment, auth.front_end_.modalities)
    own.replace([*earlier, features], state)
    if new.generation != store_records.generations(own.records)[-1]:
        own.save(replace(account, lacks=lacks))
