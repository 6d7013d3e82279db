"""The keys that let clients call the server. A store keeps only their hashes."""

import hashlib
import secrets
import time
from typing import NamedTuple

from biochord.errors import InputError
from biochord.service.guards import checked_name
from biochord.service.people.records import PersonRecords
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import CLIENTS, policy
from biochord.service.store import Store


class Client(NamedTuple):
    """Whoever holds an API key. Only an administrator may enrol, revoke and unlock."""

    name: str
    admin: bool


class ApiKeys:
    """A store's API keys. A running server sees every change at once."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def issue(self, name: str, *, admin: bool = False) -> str:
        """Make a client's key, which cannot be shown again."""
        name, key = checked_name(name, "A client's name"), f"bc_{secrets.token_urlsafe(32)}"
        with self._store.database.transaction() as records:
            clients = _read(records)
            if any(client.name == name for client in clients.values()):
                raise InputError(f"{name!r} has a key. Withdraw it first, or choose another name.")
            self._write(records, clients | {fingerprint(key): Client(name, admin)}, "issued", name)
        return key

    def withdraw(self, name: str) -> None:
        """Make a client's key useless."""
        with self._store.database.transaction() as records:
            clients = _read(records)
            kept = {digest: client for digest, client in clients.items() if client.name != name}
            if kept == clients:
                raise InputError(f"No client is named {name!r}.")
            self._write(records, kept, "withdrawn", name)

    def clients(self) -> list[Client]:
        """Everyone who has a key."""
        with self._store.database.transaction(write=False) as records:
            return sorted(_read(records).values())

    def find(self, key: str) -> Client | None:
        """Whose key this is, if anyone's."""
        with self._store.database.transaction(write=False) as records:
            return _read(records).get(fingerprint(key))

    def _write(
        self, records: SealedRecords, clients: dict[str, Client], done: str, name: str
    ) -> None:
        records.put(CLIENTS, clients)
        PersonRecords(records, "", policy(records), time.time()).log("api key", done, name)


def _read(records: SealedRecords) -> dict[str, Client]:
    return {digest: Client(*row) for digest, row in records.get(CLIENTS, {}).items()}


def fingerprint(key: str) -> str:
    """What is kept of a key or a token. A fast hash is enough: each has 256 random bits."""
    return hashlib.sha256(key.encode()).hexdigest()
