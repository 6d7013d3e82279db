"""Who may call the server: clients with API keys, and browsers with single-use tokens.

A store keeps only the hashes of both.
"""

import base64
import hashlib
import secrets
import time
from typing import NamedTuple

from biochord.errors import InputError
from biochord.service.guards import checked_id, checked_name
from biochord.service.people.records import TOKENS, PersonRecords
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import CLIENTS
from biochord.service.store import Store

_MOST_TOKENS_PER_PERSON = 20
# How long an enrolment may be under way. The largest upload at the slowest rate takes 6,400 s.
_UPLOAD_SECONDS = 7200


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
            records.put(CLIENTS, clients | {fingerprint(key): Client(name, admin)})
            PersonRecords.of_nobody(records).log("api key", "issued", name)
        return key

    def withdraw(self, name: str) -> None:
        """Make a client's key useless."""
        with self._store.database.transaction() as records:
            clients = _read(records)
            kept = {digest: client for digest, client in clients.items() if client.name != name}
            if kept == clients:
                raise InputError(f"No client is named {name!r}.")
            records.put(CLIENTS, kept)
            PersonRecords.of_nobody(records).log("api key", "withdrawn", name)

    def clients(self) -> list[Client]:
        """Everyone who has a key."""
        with self._store.database.transaction(write=False) as records:
            return sorted(_read(records).values())

    def find(self, key: str) -> Client | None:
        """Whose key this is, if anyone's."""
        with self._store.database.transaction(write=False) as records:
            return _read(records).get(fingerprint(key))


class Token(NamedTuple):
    """What a token allows. `client` and `key` are the name and the hash of the issuing API key.

    It opens the try `attempt`, or `continues` it. `upload` names an enrolment that is under way.
    """

    person: str
    purpose: str
    client: str
    key: str
    expires: float = 0.0
    device: str = ""
    nonce: str = ""
    visitor: str = ""
    prompt: str = ""
    overwrite: bool = False
    add: bool = False
    spoken_prompt: str = ""
    extend: bool = False
    attempt: str = ""
    continues: bool = False
    tries_left: bool = False
    upload: str = ""


class Tokens:
    """A store's unused tokens, by their hashes.

    They are one of a person's records. So a token is used once among all workers and hosts, and
    revoking or erasing a person takes their tokens along.
    """

    def __init__(self, store: Store) -> None:
        self._database = store.database

    def issue(self, token: Token) -> str:
        """The secret for the browser. Beyond 20 for one person, their oldest is dropped."""
        filed = checked_id(token.person)
        secret = f"{base64.b32encode(filed.encode()).decode().rstrip('=')}.{secrets.token_hex(32)}"
        with self._database.transaction(about=filed) as records:
            _save(records, filed, _unused(records, filed) | {fingerprint(secret): token})
        return secret

    def redeem(self, secret: str) -> Token | None:
        """Use a token up. None if it is unknown, used, expired, or its API key was withdrawn."""
        named = secret.partition(".")[0]
        try:
            filed = checked_id(base64.b32decode(named + "=" * (-len(named) % 8)).decode())
        except ValueError:
            return None
        # Anyone can send a guess, which must not take a lock.
        with self._database.transaction(write=False) as records:
            if fingerprint(secret) not in _unused(records, filed):
                return None
        with self._database.transaction(about=filed) as records:
            unused = _unused(records, filed)
            token = unused.pop(fingerprint(secret), None)
            _save(records, filed, unused)
            if not token or token.key not in _read(records):
                return None
            return _under_way(records, filed, token) if token.purpose == "enroll" else token

    def begin_enrolment(self, token: Token) -> Token:
        """Note an API key's enrolment before its upload, as `redeem` notes a token's."""
        with self._database.transaction(about=(filed := checked_id(token.person))) as records:
            return _under_way(records, filed, token)

    def end_enrolment(self, token: Token, records: SealedRecords) -> None:
        """Refuse an enrolment whose note or API key has gone meanwhile, as it is being written."""
        records.hold(filed := checked_id(token.person))
        unused = _unused(records, filed)
        if not unused.pop(token.upload, None) or token.key not in _read(records):
            raise InputError(
                "The person was revoked or erased, or the API key withdrawn, during this enrolment."
            )
        _save(records, filed, unused)

    def check_key(self, token: Token) -> None:
        """Refuse a token whose API key was withdrawn meanwhile."""
        with self._database.transaction(write=False) as records:
            if token.key not in _read(records):
                raise InputError("The API key was withdrawn.")


def _under_way(records: SealedRecords, filed: str, token: Token) -> Token:
    """The note lies among the tokens, under a name that is no secret's hash."""
    noted = token._replace(upload=secrets.token_hex(8), expires=time.time() + _UPLOAD_SECONDS)
    _save(records, filed, _unused(records, filed) | {noted.upload: noted})
    return noted


def _unused(records: SealedRecords, filed: str) -> dict[str, Token]:
    kept = records.get(records.name(TOKENS, filed), [])
    return {digest: Token(**fields) for digest, fields in kept if fields["expires"] > time.time()}


def _save(records: SealedRecords, filed: str, tokens: dict[str, Token]) -> None:
    name = records.name(TOKENS, filed)
    if tokens:
        rows = [[digest, token._asdict()] for digest, token in tokens.items()]
        expires = max(token.expires for token in tokens.values())
        records.put(name, rows[-_MOST_TOKENS_PER_PERSON:], expires)
    else:
        records.delete(name)


def _read(records: SealedRecords) -> dict[str, Client]:
    return {digest: Client(*row) for digest, row in records.get(CLIENTS, {}).items()}


def fingerprint(key: str) -> str:
    """What is kept of a key or a token. A fast hash is enough: each has 256 random bits."""
    return hashlib.sha256(key.encode()).hexdigest()
