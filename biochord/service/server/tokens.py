"""Single-use tokens, with which a browser sends one sample for one person and one purpose.

A request for a token has these terms:

- `purpose` is `"verify"`, or `"enroll"`, perhaps with `add` or `overwrite`. An enrolment gives no
  grant.
- `nonce` and `device` become the grant's `nonce` and `aud`. By default they are a random one, and
  the API key's name.
- `visitor` is the label that is slowed.
- `prompt` is `true` for fresh sentences, or your own text. Typing must hold 80% of its letters in
  order, in at most 1.75 times its keys, with at most 25 stray ones in a row. It may be on QWERTY,
  QWERTZ, AZERTY, Dvorak or Colemak.

The first request uses a token up, whatever its answer, on all workers and hosts. Withdrawing the
key, or revoking the person, voids it.
"""

import base64
import secrets
import time
from typing import NamedTuple

from biochord.service.api_keys import fingerprint
from biochord.service.guards import checked_id
from biochord.service.people.records import TOKENS
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import CLIENTS
from biochord.service.store import Store

_MOST_PER_PERSON = 20


class Token(NamedTuple):
    """What a token allows. `client` and `key` are the name and the hash of the issuing API key."""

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
            kept = [*_unused(records, filed).items(), (fingerprint(secret), token)]
            _save(records, filed, dict(kept[-_MOST_PER_PERSON:]))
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
            return token if token and token.key in records.get(CLIENTS, {}) else None

    def backed(self, token: Token) -> bool:
        """Whether the API key that asked for a token still holds."""
        with self._database.transaction(write=False) as records:
            return token.key in records.get(CLIENTS, {})


def _unused(records: SealedRecords, filed: str) -> dict[str, Token]:
    kept = records.get(records.name(TOKENS, filed), [])
    return {digest: Token(**fields) for digest, fields in kept if fields["expires"] > time.time()}


def _save(records: SealedRecords, filed: str, tokens: dict[str, Token]) -> None:
    name = records.name(TOKENS, filed)
    if tokens:
        rows = [[digest, token._asdict()] for digest, token in tokens.items()]
        records.put(name, rows, max(token.expires for token in tokens.values()))
    else:
        records.delete(name)
