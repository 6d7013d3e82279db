"""Work on a store as a whole: upgrading its format, rotating its key, and moving it."""

import contextlib
import shutil
from collections import Counter
from dataclasses import replace
from glob import escape
from os import PathLike
from pathlib import Path

from biochord import state
from biochord.authenticator import plain_id
from biochord.errors import StoreError
from biochord.service.guards import DAY, Policy
from biochord.service.people import audit, changes
from biochord.service.people.records import ACCOUNT, LOG, MEMORY, PersonRecords
from biochord.service.storage import store_records
from biochord.service.storage.database import Database
from biochord.service.storage.key_files import KeyFile, read_private
from biochord.service.storage.records import SealedRecords


def upgrade(database: Database, records: SealedRecords, found: int) -> None:
    """Bring a store from the format `found` to the current one."""
    if found == 1:
        _from_format_1(records, database.keys.file)
    # Since format 3, a store that learned from accepts learns from confirmed tries.
    if (policy := store_records.policy(records)).adapt is True:
        store_records.save_policy(records, replace(policy, adapt="confirmed"))
        records.put(changes.NEEDS_CONFIRM, True)


def rotate_key(database: Database, new_key: str | None, destroy_old: bool) -> None:
    """See `Store.rotate_key`."""
    old = database.rotate(new_key, list_old=destroy_old)
    _log(database, "rotate key")
    shared = {
        other for path, keys in old.items() for other in KeyFile(path).destroy(keys, database.id)
    }
    if shared:
        raise StoreError(
            "The key was rotated, but older backups still open: they share a key with "
            f"{' and '.join(sorted(shared))}. It is destroyed once you run --destroy-old there too."
        )


def move(database: Database, place: str | PathLike[str], keep: bool) -> Database:
    """See `Store.move`."""
    if file := store_records.signing_key_file(database):
        with database.transaction() as records:
            # Otherwise a server has read that file already, and may have retired its key.
            if records.get(store_records.RETIRED_SIGNING_KEYS) is None:
                records.put(store_records.SIGNING_KEY, read_private(file))
    moved = database.move(place, keep)
    _log(moved, "copy" if keep else "move")
    return moved


def _log(database: Database, action: str) -> None:
    with database.transaction(about="") as records:
        PersonRecords.of_nobody(records).log(action, "done", "")


def _from_format_1(records: SealedRecords, key_file: Path | None) -> None:
    """Fill empty trees from the rows of format 1. A damaged row stays as damaged as it was.

    People's rows are kept. The one tree becomes a tree for each shard, the log is dealt out to
    the shards, and the model and the policy become records of their own.
    """
    from biochord.format1 import listed_rows, logged_events, stored_model

    listed = listed_rows(records.read)

    def take(kind: str) -> bytes | None:
        if (name := records.name(kind, "")) not in listed:
            return None
        plain = records.read(name, listed.pop(name))
        records.tables.delete(name)
        return plain

    auth, settings = stored_model(take("model"))
    store_records.add_model(records, auth)
    store_records.save_policy(records, policy := Policy(**settings, adapt=False))
    if clients := take("clients"):
        records.put(store_records.CLIENTS, state.loads(clients))
    span = take("log")
    for name, nonce in listed.items():
        records.enter(name, nonce)
    apart = _file_under_plain_ids(records)
    for tick, when, person, *event in logged_events(records.read, span):
        about = records.name(LOG, person if person in apart else plain_id(person))
        entry = audit.StoredEntry(tick, when, about, person, *event)
        audit.append(records, entry, policy.audit_days * DAY)
    records.tables.run(
        "DELETE FROM {sealed} WHERE name GLOB 'node/*' OR name GLOB 'audit/[0-9][0-9][0-9]*'"
    )
    if key_file:
        # A rotation that was killed left its draft of the key file in such a folder.
        for draft in key_file.parent.glob(f".biochord-*/{escape(key_file.name)}"):
            shutil.rmtree(draft.parent, ignore_errors=True)


def _file_under_plain_ids(records: SealedRecords) -> set[str]:
    """Let every spelling reach a person. Give the ids that stay apart, as another has theirs."""
    enrolled = {}
    for name in records.names(ACCOUNT):
        with contextlib.suppress(StoreError):
            account = records.get(name)
            enrolled[account["person"]] = account["enrolments"] > 0
    sharing = Counter(plain_id(person) for person, known in enrolled.items() if known)
    apart, nobody = set(), PersonRecords.of_nobody(records)
    for person, known in enrolled.items():
        if (plain := plain_id(person)) == person:
            continue
        old, new = nobody.other(person), nobody.other(plain)
        try:
            if known and plain and sharing[plain] == 1:
                kept = old.everything()
                # Unless its row is damaged, whoever has the plain id is known not to be enrolled.
                new.account()
                new.wipe()
                for kind, value in kept.items():
                    records.put(new.name(kind), value, new.now if kind == MEMORY else None)
            elif known:
                apart.add(person)
                continue
            old.wipe()
        except StoreError:
            apart.add(person)
    return apart
