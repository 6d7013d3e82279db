"""The records of the whole store. Only a transaction on the whole store can change them."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from biochord.authenticator import Authenticator
from biochord.service.guards import Policy
from biochord.service.storage.database import Database
from biochord.service.storage.records import SealedRecords

CLIENTS, SIGNING_KEY = "clients", "signing key"
RETIRED_SIGNING_KEYS = "retired signing keys"
ROSTER = " roster"
"""What rosters are filed under. No id begins with a space."""

_POLICY, _GENERATIONS = "policy", "generations"
_DECIDING, _TRIALS = ("settings", "model", "calibration"), "trials"


class Setup(NamedTuple):
    """The policy and the models at one revision of a store.

    Attributes:
        revision: That of `SealedRecords`.
        policy: With its lock settled for the highest FAR, so that it is the same for every id.
        models: By generation, oldest first.
        versions: By generation, that of the calibration, which is written with every change.
    """

    revision: int
    policy: Policy
    models: dict[int, Authenticator]
    versions: dict[int, str]

    @classmethod
    def read(cls, records: SealedRecords, known: "Setup | None" = None) -> "Setup":
        """As this transaction sees them. What is `known` and unchanged is not read again."""
        if known and known.revision == records.revision:
            return known
        versions = {g: records.version(f"calibration {g}") for g in generations(records)}
        models = {
            g: known.models[g] if known and known.versions.get(g) == version else _model(records, g)
            for g, version in versions.items()
        }
        far = max(auth.far for auth in models.values())
        return cls(records.revision, policy(records).at(far), models, versions)

    @property
    def newest(self) -> int:
        """The generation on which people enrol."""
        return max(self.models)

    @property
    def sources(self) -> list[str]:
        """The sensors that any of the models reads."""
        return list(dict.fromkeys(s for auth in self.models.values() for s in auth.sources))


def add_model(records: SealedRecords, auth: Authenticator) -> None:
    """Write a model as the newest generation."""
    earlier = generations(records)
    newest = max(earlier, default=-1) + 1
    records.put(_GENERATIONS, [*earlier, newest])
    for kind, record in auth.records().items():
        records.put(f"{kind} {newest}", record)
    # A model that cannot be read back must not replace a store that works.
    _model(records, newest)


def drop_model(records: SealedRecords, generation: int) -> None:
    """Delete a model that nobody is on, with its roster."""
    records.put(_GENERATIONS, [other for other in generations(records) if other != generation])
    records.delete(roster_name(records, generation))
    for kind in (*_DECIDING, _TRIALS):
        records.delete(f"{kind} {generation}")


def recalibrate(records: SealedRecords, generation: int, auth: Authenticator, far: float) -> None:
    """Give a stored model another FAR."""
    if auth.far != far:
        changed = with_trials(records, generation, auth).with_far(far).records()
        for kind in ("settings", "calibration"):
            records.put(f"{kind} {generation}", changed[kind])


def with_trials(records: SealedRecords, generation: int, auth: Authenticator) -> Authenticator:
    """A stored model with its trials, which no decision needs and so are not read with it."""
    return auth.from_records(**auth.records() | {_TRIALS: records.get(f"{_TRIALS} {generation}")})


def generations(records: SealedRecords) -> list[int]:
    """The numbers of the stored models, oldest first."""
    return list(records.get(_GENERATIONS, []))


def roster_name(records: SealedRecords, generation: int) -> str:
    """The record that lists a model's normalisation cohort."""
    return records.name(f"roster {generation}", ROSTER)


def policy(records: SealedRecords) -> Policy:
    """The policy as it was given, in which `lock_at` may still be None."""
    return Policy(**records.get(_POLICY))


def save_policy(records: SealedRecords, given: Policy) -> None:
    """Write the policy."""
    records.put(_POLICY, asdict(given))


def signing_key_file(database: Database) -> Path | None:
    """The file beside the store in which release 0.1 kept the key that signs grants, if any."""
    file = database.beside(".grants.key")
    return file if file and file.exists() else None


def _model(records: SealedRecords, generation: int) -> Authenticator:
    return Authenticator.from_records(*(records.get(f"{kind} {generation}") for kind in _DECIDING))
