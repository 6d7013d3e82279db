"""Encrypted records, each listed in an authenticated tree.

A row is sealed with AES-GCM under its name, which exposes an edit or a swap. Its nonce is listed
in a sealed leaf, the leaf's in a shard's index, and that one's in the shard's head. That exposes
a row which was deleted, or put back from an older copy. A look-up takes the same steps in a store
of any size.

People are spread over 64 shards, and a try locks and writes only its own. Each head also holds a
vector clock: how many writes to every shard its last writer had seen. A shard that was put back
whole is thus exposed by any other that was written since, just as one root would expose it.
"""

import hmac
import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from biochord import state
from biochord.errors import StoreError
from biochord.model_file import restore
from biochord.service.storage import Row, Tables

SHARDS = 64
"""The groups that people are spread over. One more holds the records of the whole store."""
HEADS = [f"head/{shard:02}" for shard in range(SHARDS + 1)]
"""By shard, the row that its writers lock."""

_NONCE_BYTES = 12
# A leaf lists the records whose hashed ids start with the same hexadecimal digits, this many.
_LEAF_DIGITS = 3
# Rows fetched and rewritten at once, so that a large store is never in memory whole.
_BATCH = 32
_COUNT = np.dtype("<u4")


def seal(cipher: AESGCM, name: str, plain: bytes, nonce: bytes | None = None) -> bytes:
    """A row's body: a nonce, then the ciphertext, which is bound to the row's name."""
    nonce = nonce or os.urandom(_NONCE_BYTES)
    return nonce + cipher.encrypt(nonce, plain, name.encode())


def unseal(cipher: AESGCM, name: str, body: bytes) -> bytes:
    """What `seal` was given."""
    try:
        return cipher.decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], name.encode())
    except (InvalidTag, ValueError, TypeError):
        raise _tampered(name) from None


def reseal(source: Tables, old: AESGCM, target: Tables, new: AESGCM) -> None:
    """Write every row under another key, or refuse a damaged one. Nonces and so the trees stay."""

    def resealed(row: Row) -> Row:
        plain = unseal(old, row.name, row.body)
        return row._replace(body=seal(new, row.name, plain, row.body[:_NONCE_BYTES]))

    query = "SELECT name, body, expires FROM {sealed} WHERE name > ? ORDER BY name LIMIT ?"
    after = ""
    while rows := [Row(*row) for row in source.run(query, after, _BATCH)]:
        target.write(*map(resealed, rows))
        after = rows[-1].name


def shard_for(about: str, secret: bytes) -> int:
    """The shard of a person or a client."""
    return shard_of(_name("", about, secret))


def shard_of(name: str) -> int:
    """The shard of a record's name. One without a `/` belongs to the whole store."""
    return _shard_of_leaf(_leaf_of(name))


class LogSpan(NamedTuple):
    """A shard's part of the log: its first number, its next, and when to drop old entries."""

    first: int = 0
    end: int = 0
    due: float | None = None


class SealedRecords:
    """The records, within one transaction. Their names hide whom they are about.

    Args:
        tables: The transaction.
        cipher: Made from the store's key.
        secret: The key under which ids are hashed into names.
        held: The one shard that the transaction has locked. It may then use no other but
            those that it claims, and may read the records of the whole store.
        new: Whether to start with no records.
    """

    def __init__(
        self,
        tables: Tables,
        cipher: AESGCM,
        secret: bytes,
        held: int | None = None,
        new: bool = False,
    ) -> None:
        self.tables, self._cipher, self._secret = tables, cipher, secret
        self._held = None if held is None else {held}
        self._indexes: dict[int, dict[str, Any]] = {}
        self._leaves: dict[str, dict[str, str]] = {}
        self._changed_leaves: set[str] = set()
        self._changed_shards: set[int] = set()
        if new:
            self._nonces, self._clock = [""] * len(HEADS), np.zeros(len(HEADS), _COUNT)
            self._changed_shards = set(range(len(HEADS)))
            self._indexes = {s: {"leaves": {}, "log": LogSpan()} for s in self._changed_shards}
        else:
            self._read_heads()

    @property
    def tick(self) -> int:
        """A number that is higher in every transaction that sees this one's writes."""
        return int(self._clock.sum())

    @property
    def revision(self) -> int:
        """Goes up when a record of the whole store changes, such as its model or its policy."""
        return int(self._clock[SHARDS])

    def name(self, kind: str, about: str) -> str:
        """The name of the record of this kind about this person or client."""
        return _name(kind, about, self._secret)

    def get(self, name: str, default: Any = None) -> Any:
        """A record's value, or `default` if the tree says that there is none."""
        nonce = self.version(name)
        return restore(self.read(name, nonce)) if nonce else default

    def version(self, name: str) -> str:
        """Changes whenever the record is written. It is empty if there is none."""
        return self._leaf(_leaf_of(name)).get(name, "")

    def put(self, name: str, value: Any, expires: float | None = None) -> None:
        """Write a record. `expired` lists it from the time `expires` on."""
        self.enter(name, self.write(name, state.dumps(value), expires))

    def enter(self, name: str, nonce: str) -> None:
        """List a row in its tree."""
        self._editing(name)[name] = nonce

    def delete(self, name: str) -> bool:
        """Wipe a record, even a damaged one, and say whether there was one."""
        self.tables.delete(name)
        return bool(self.version(name) and self._editing(name).pop(name))

    def kinds(self, about: str) -> list[str]:
        """The kinds of all records about this person."""
        ending = self.name("", about)
        listed = self._leaf(_leaf_of(ending))
        return [name.removesuffix(ending) for name in listed if name.endswith(ending)]

    def names(self, kind: str) -> Iterator[str]:
        """The names of all records of a kind."""
        for shard in range(SHARDS):
            for leaf in list(self._index(shard)["leaves"]):
                yield from [name for name in self._leaf(leaf) if name.startswith(f"{kind}/")]

    def following(self, name: str, most: int) -> list[str]:
        """The next names of its kind that have a row. After the last comes the first."""
        kind = name.partition("/")[0]
        query = "SELECT name FROM {sealed} WHERE name > ? AND name < ? ORDER BY name LIMIT ?"
        spans = ((name, f"{kind}0"), (f"{kind}/", name))
        return [found for span in spans for (found,) in self.tables.run(query, *span, most)][:most]

    def expired(self, now: float, most: int) -> Iterator[tuple[str, int]]:
        """Some expired rows with their shards, which are now locked. Busy shards are skipped."""
        query = "SELECT name FROM {sealed} WHERE expires <= ? ORDER BY expires LIMIT ?"
        for (name,) in self.tables.run(query, now, most):
            kind, _, rest = name.partition("/")
            shard = int(rest) if kind == "shard" and rest.isdecimal() else shard_of(name)
            if shard < SHARDS and self._claim(shard):
                yield name, shard

    def hold(self, about: str) -> None:
        """Wait for a second shard. To avoid a deadlock, all callers must ask for the same one."""
        shard = shard_for(about, self._secret)
        if self._held is not None and shard not in self._held:
            self.tables.lock(HEADS[shard])
            self._claim(shard)

    def log_span(self, shard: int) -> LogSpan:
        """Which log entries a shard has."""
        return LogSpan(*self._index(shard)["log"])

    def set_log_span(self, shard: int, span: LogSpan) -> None:
        """Record a shard's log entries. `expired` lists its index when they are due."""
        self._index(shard)["log"] = span
        self._changed_shards.add(shard)

    def read(self, name: str, nonce: str = "") -> bytes:
        """A row that must exist, and must have this nonce if one is given."""
        found = self.tables.run("SELECT body FROM {sealed} WHERE name = ?", name)
        body = found[0][0] if found else None
        if not isinstance(body, bytes) or nonce not in ("", body[:_NONCE_BYTES].hex()):
            raise _tampered(name)
        return unseal(self._cipher, name, body)

    def read_all(self, names: list[str]) -> Iterator[bytes]:
        """Rows that must exist, and that no other name sorts between, from one query."""
        query = "SELECT name, body FROM {sealed} WHERE name >= ? AND name <= ?"
        bodies = dict(self.tables.run(query, min(names), max(names)))
        return (unseal(self._cipher, name, bodies.get(name, b"")) for name in names)

    def write(self, name: str, plain: bytes, expires: float | None = None) -> str:
        """Write a row without entering it in a tree, and give its nonce."""
        body = seal(self._cipher, name, plain)
        self.tables.write(Row(name, body, expires))
        return body[:_NONCE_BYTES].hex()

    def flush(self) -> None:
        """Write the changed parts of the trees, from the leaves to the heads."""
        for leaf in self._changed_leaves:
            self._changed_shards.add(shard := _shard_of_leaf(leaf))
            nonce = self.write(f"leaf/{leaf}", json.dumps(self._leaves[leaf]).encode())
            self._indexes[shard]["leaves"][leaf] = nonce
        if self._held is not None and self._changed_shards - self._held:
            raise RuntimeError("Only a transaction on the whole store may change its records.")
        self._clock[list(self._changed_shards)] += 1
        for shard in self._changed_shards:
            index = json.dumps(self._indexes[shard]).encode()
            nonce = self.write(f"shard/{shard:02}", index, self.log_span(shard).due)
            self.write(HEADS[shard], bytes.fromhex(nonce) + self._clock.tobytes())
        self._changed_leaves, self._changed_shards = set(), set()

    def _read_heads(self) -> None:
        heads = list(self.read_all(HEADS))
        clocks = np.frombuffer(b"".join(head[_NONCE_BYTES:] for head in heads), _COUNT)
        clocks = clocks.reshape(len(heads), -1)
        self._nonces = [head[:_NONCE_BYTES].hex() for head in heads]
        self._clock = clocks.diagonal().copy()
        if (behind := clocks.max(axis=0) > self._clock).any():
            raise _tampered(HEADS[behind.argmax()])

    def _claim(self, shard: int) -> bool:
        if self._held is not None and shard not in self._held:
            if not self.tables.try_lock(HEADS[shard]):
                return False
            self._held.add(shard)
            self._read_heads()
        return True

    def _index(self, shard: int) -> dict[str, Any]:
        if shard not in self._indexes:
            if self._held is not None and shard not in (*self._held, SHARDS):
                raise RuntimeError("A writer may read only the shards that it has locked.")
            self._indexes[shard] = json.loads(self.read(f"shard/{shard:02}", self._nonces[shard]))
        return self._indexes[shard]

    def _leaf(self, leaf: str) -> dict[str, str]:
        if leaf not in self._leaves:
            nonce = self._index(_shard_of_leaf(leaf))["leaves"].get(leaf)
            self._leaves[leaf] = json.loads(self.read(f"leaf/{leaf}", nonce)) if nonce else {}
        return self._leaves[leaf]

    def _editing(self, name: str) -> dict[str, str]:
        listed = self._leaf(leaf := _leaf_of(name))
        self._changed_leaves.add(leaf)
        # Listed at once, so that `names` finds it. `flush` gives it its nonce.
        self._index(_shard_of_leaf(leaf))["leaves"].setdefault(leaf, "")
        return listed


def _name(kind: str, about: str, secret: bytes) -> str:
    return f"{kind}/{hmac.digest(secret, about.encode(), 'sha256')[:16].hex()}"


def _leaf_of(name: str) -> str:
    return name.partition("/")[2][:_LEAF_DIGITS]


def _shard_of_leaf(leaf: str) -> int:
    try:
        return int(leaf, 16) % SHARDS
    except ValueError:
        return SHARDS


def _tampered(name: str) -> StoreError:
    return StoreError(
        f"The store was tampered with or is damaged: its row {name!r:.60} was edited, swapped, "
        "deleted or replaced by an older one. Restore a backup, or revoke and enrol the person "
        "again."
    )
