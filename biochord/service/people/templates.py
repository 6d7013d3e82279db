"""Writing a person's templates: enrolling, adding, adapting and reverting."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from biochord.authenticator import Authenticator
from biochord.decision import Decision
from biochord.errors import AlreadyEnrolledError, InputError, UnknownPersonError
from biochord.pipeline import replay
from biochord.pipeline.adaptation import Kept, adapted, mean_scores, still_recent, worth_learning
from biochord.pipeline.front_end import Windows
from biochord.pipeline.gallery import Peers
from biochord.pipeline.replay import ReplayMarks, merge
from biochord.pipeline.scoring import mean_quality
from biochord.service.guards import Account
from biochord.service.people.records import ENROLMENT, Adaptation, Enrolment, PersonRecords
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


DRIFT_COLUMNS = ["time", "model", "score", "threshold", "unadapted", "learned"]
MOST_NOTED = 256


class Accept(NamedTuple):
    """An accepted try, with the `version` of the templates that scored it."""

    decision: Decision
    windows: Windows
    marks: ReplayMarks
    version: str


def follow(
    about: Callable[..., AbstractContextManager[PersonRecords]],
    auth: Authenticator,
    peers: Peers,
    accept: Accept,
    adapt: bool,
) -> None:
    """The work is done outside the lock, and dropped if the person has changed meanwhile."""
    with about(write=False) as own:
        if own.version(ENROLMENT) != accept.version:
            return
        enrolment, state, before = own.enrolment(), own.adaptation(), own.versions()
        features, name = own.features() if adapt else [], own.records.name(ENROLMENT, own.person)
    model, windows, decision = auth.model_, accept.windows, accept.decision
    first = state.first or enrolment.templates
    scores = mean_scores(model, first, windows)
    quality = np.array([[mean_quality(windows, label) for label in model.matchers_]])
    unadapted = auth.calibration_.decide(scores[None], quality).scores[0]
    claims = [(name, reference) for reference in enrolment.templates]
    learned = any(features) and worth_learning(
        model, auth.calibration_, claims, scores, windows, peers
    )
    if learned:
        recent, marks = [*state.recent, learned], [*state.marks, accept.marks]
        wanted = still_recent(features, recent)
        state.first, state.recent = first, [recent[i] for i in wanted]
        state.marks = [marks[i] for i in wanted]
        enrolment.learned = merge(state.marks)
        enrolment.templates = [
            adapted(model, *one, state.recent) for one in zip(first, features, strict=True)
        ]
    row = [own.now, enrolment.generation, decision.score, decision.threshold, unadapted]
    state.scores = np.vstack([*state.scores, [*row, bool(learned)]])
    if len(state.scores) > MOST_NOTED:
        # Thinning the older half keeps a view of the years.
        state.scores = np.delete(state.scores, np.s_[1 : MOST_NOTED // 2 : 2], axis=0)
    with about() as own:
        if own.versions() == before:
            own.save(state)
            if learned:
                own.save(enrolment)


def revert(own: PersonRecords) -> None:
    """Put back the references as they were enrolled. The noted scores stay."""
    enrolment, state = own.enrolment(), own.adaptation()
    if state.first:
        own.save(own.retire_marks())
        enrolment.templates, enrolment.learned = state.first, {}
        state.first, state.recent, state.marks = [], [], []
        own.save(enrolment)
        own.save(state)
