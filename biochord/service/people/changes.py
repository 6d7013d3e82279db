"""Changing a store's FAR, policy or model. Each change is one transaction on the whole store."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from biochord.authenticator import Authenticator, plain_id
from biochord.errors import BiochordError, InputError, StoreError, UnusableError
from biochord.matching.rows import evenly
from biochord.pipeline import adaptation
from biochord.pipeline.adaptation import Kept, adapted, as_kept, as_windows, carry_over
from biochord.pipeline.front_end import Windows
from biochord.pipeline.gallery import Templates, conditions_of
from biochord.service.guards import DAY, Account
from biochord.service.people import audit
from biochord.service.people.peers import MOST_LISTED, update_roster
from biochord.service.people.records import ACCOUNT, About, Adaptation, Enrolment, PersonRecords
from biochord.service.storage import store_records
from biochord.service.storage.records import SHARDS, SealedRecords
from biochord.service.storage.store_records import Setup

NEEDS_CONFIRM = "needs confirm"
"""A record that tells the operator that an upgrade stopped the store learning from accepts."""

# People from whom a refit fills the roster. Each one beyond its size costs milliseconds.
_MOST_CANDIDATES = 4 * MOST_LISTED


def set_far(records: SealedRecords, setup: Setup, far: float) -> None:
    """Calibrate every model in use again, or refuse."""
    for generation in reversed(_drop_unused(records)):
        try:
            store_records.recalibrate(records, generation, setup.models[generation], far)
        except InputError as error:
            if generation == setup.newest:
                raise
            raise InputError(
                f"The people who are still on model {generation} cannot get a FAR of {far:g}. "
                "Enrol them again, which moves them to the model of the last `biochord refit`, or "
                "revoke them. `biochord list` shows who they are."
            ) from error


def set_policy(own: PersonRecords, given: Mapping[str, Any]) -> None:
    """Change the policy, and drop the log entries that it no longer keeps."""
    records, now, before = own.records, own.now, store_records.policy(own.records)
    store_records.save_policy(records, policy := replace(before, **given))
    own.policy = policy
    if "adapt" in given:
        records.delete(NEEDS_CONFIRM)
    for shard in range(SHARDS) if policy.audit_days < before.audit_days else ():
        while audit.trim(records, shard, now, policy.audit_days * DAY):
            continue


def enrolled(records: SealedRecords) -> tuple[dict[str, Account], bool]:
    """The accounts by the ids that they are filed under, and whether all could be read."""
    found, whole = {}, True
    for name in records.names(ACCOUNT):
        try:
            account = Account(**records.get(name))
        except StoreError:
            whole = False
            continue
        if account.enrolments:
            exact = records.name(ACCOUNT, account.person) == name
            found[account.person if exact else plain_id(account.person)] = account
    return found, whole


class ModelRecords(NamedTuple):
    """A person's records that depend on the model, at their `PersonRecords.versions`."""

    enrolment: Enrolment
    features: list[Kept]
    adaptation: Adaptation
    versions: tuple[str, ...]

    @classmethod
    def of(cls, own: PersonRecords) -> "ModelRecords | None":
        """None if a row is damaged, which must not stop everyone else from moving."""
        with contextlib.suppress(StoreError):
            return cls(own.enrolment(), own.features(), own.adaptation(), own.versions())
        return None


class Refit:
    """Moves people to a new model. `prepare` does the slow part while the store still serves.

    Args:
        setup: The store's, as it is before.
        auth: The new model.
    """

    def __init__(self, setup: Setup, auth: Authenticator) -> None:
        self._setup, self._auth, self._generation = setup, auth, setup.newest + 1
        self._same = {
            generation: adaptation.same_features(old.front_end_, auth.front_end_)
            for generation, old in setup.models.items()
        }
        self._prepared: dict[str, ModelRecords] = {}

    def prepare(self, about: About) -> None:
        """Make a person's new references. They are used if the person stays as they are."""
        with about(write=False) as own:
            self._check(own)
            kept = ModelRecords.of(own)
        if isinstance(moved := self._move(kept), ModelRecords):
            # Everyone's features would not fit in memory, and are quick to carry over again.
            state = replace(moved.adaptation, recent=[], marks=[])
            self._prepared[own.person] = moved._replace(features=[], adaptation=state)

    def commit(self, nobody: PersonRecords) -> str:
        """Add the model, move whoever can move, and say how many did."""
        self._check(nobody)
        store_records.add_model(records := nobody.records, self._auth)
        people, listed = enrolled(records)[0], {}
        for person, account in people.items():
            own = nobody.other(person)
            moved = self._move(ModelRecords.of(own), self._prepared.pop(person, None))
            if isinstance(moved, ModelRecords):
                own.enrol(account, moved.enrolment, self._auth)
                own.replace(moved.features, moved.adaptation)
                listed[person] = conditions_of(moved.enrolment.templates[0])
            else:
                account.lacks = moved
                own.save(account)
        candidates = dict(evenly(list(listed.items()), _MOST_CANDIDATES))
        update_roster(records, self._auth.model_, self._generation, candidates)
        for generation in _drop_unused(records)[:-1]:
            old = self._setup.models[generation]
            update_roster(records, old.model_, generation, {person: {} for person in listed})
            # `status` shows the FAR of a model that cannot follow.
            with contextlib.suppress(InputError):
                store_records.recalibrate(records, generation, old, self._auth.far)
        return f"{len(listed)} of {len(people)} people moved"

    def _check(self, own: PersonRecords) -> None:
        if own.setup.versions != self._setup.versions:
            raise StoreError("The store's model or FAR was changed meanwhile. Refit again.")

    def _move(
        self, kept: ModelRecords | None, prepared: ModelRecords | None = None
    ) -> ModelRecords | str:
        """The person's records under the new model, or what they lack for it."""
        if kept is None:
            return "undamaged records"
        if not kept.features or not all(kept.features):
            return "kept features"
        auth, same, state = self._auth, self._same[kept.enrolment.generation], kept.adaptation
        windows = [carry_over(own, auth.front_end_, same) for own in kept.features]
        features = [as_kept(own) for own in windows]
        recent = [as_kept(carry_over(one, auth.front_end_, same)) for one in state.recent]
        if prepared is not None and prepared.versions == kept.versions:
            first, templates = prepared.adaptation.first, prepared.enrolment.templates
        else:
            try:
                first = [self._reference(kept, i, own) for i, own in enumerate(windows)]
                pairs = zip(first, features, strict=True)
                templates = [adapted(auth.model_, *pair, recent) for pair in pairs]
            except BiochordError as error:
                return str(error)
        if not adaptation.keeps_features(auth.model_):
            features, recent = [], []
        enrolment = replace(kept.enrolment, templates=templates, generation=self._generation)
        state = replace(state, first=first, recent=recent)
        state = state if recent else Adaptation(scores=state.scores)
        return ModelRecords(enrolment, features, state, kept.versions)

    def _reference(self, kept: ModelRecords, index: int, windows: Windows) -> Templates:
        """Raises `UnusableError` with what is lacking, unless the person loses nothing."""
        auth, old = self._auth, self._setup.models[kept.enrolment.generation]
        before, model = kept.enrolment.templates[index], auth.model_
        reference, reasons = model.reference(windows)
        had = set(old.front_end_.sources(before))
        if lost := [k for k in reasons if had >= set(model.front_end.sources([k]))]:
            raise UnusableError(f"{_shown(lost, auth)} in the new layout")
        if len(reference) < (auth.min_modalities or len(model.matchers_)):
            raise UnusableError(_shown(list(reasons), auth))
        # A background from another device may leave their conditions unknown, and them locked out.
        # Features that were kept without cues would be taken for a forgery.
        own = auth.decide([reference], windows)
        if not (own or own.forged) and old.decide([before], as_windows(kept.features[index])):
            raise UnusableError("conditions that the new model knows")
        return reference


def _shown(labels: list[str], auth: Authenticator) -> str:
    """A joint's label would only repeat its members'."""
    members = [label for label in labels if label in auth.front_end_.modalities]
    return ", ".join(members or labels)


def _drop_unused(records: SealedRecords) -> list[int]:
    """Delete the older models that nobody is on, and give the generations that are left."""
    older = store_records.generations(records)[:-1]
    accounts, whole = enrolled(records) if older else ({}, True)
    for generation in set(older) - {a.model for a in accounts.values()} if whole else ():
        store_records.drop_model(records, generation)
    return store_records.generations(records)
