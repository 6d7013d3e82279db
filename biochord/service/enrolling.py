"""Who may enrol, on which model, and what an enrolment writes to a store."""

import secrets
from dataclasses import replace

from biochord.authenticator import Authenticator
from biochord.errors import AlreadyEnrolledError, InputError, UnknownPersonError
from biochord.pipeline import replay
from biochord.pipeline.adaptation import Kept
from biochord.service.lockout import Account
from biochord.service.person_records import Adaptation, Enrolment, PersonRecords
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


def generation_for(account: Account, setup: Setup, add: bool) -> int:
    """The model to enrol on: further samples join the one that the person is on."""
    return account.model if add else setup.newest


def start(
    own: PersonRecords, account: Account, auth: Authenticator, new: Enrolment, features: Kept
) -> None:
    """Write a first enrolment, in place of any earlier ones."""
    if account.enrolments:
        own.save(own.retire_marks())
    else:
        account.unlock()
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
