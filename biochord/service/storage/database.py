"""A store's place, its transactions, and the key that opens it."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from biochord.errors import StoreError
from biochord.service.storage import FORMAT, Backend, Row, Tables, damaged
from biochord.service.storage.key_files import KeySource, new_key, parse_keys
from biochord.service.storage.records import HEADS, SealedRecords, reseal, seal, shard_for, unseal
from biochord.service.storage.sqlite import SQLite

# The row that holds the key under which ids are hashed into the names of rows.
_SECRET = "secret"
_ID_BYTES = 16
# About what a try writes, so that a disk too full for one fails the probe too.
_PROBE_BYTES = 64_000


class _Opened(NamedTuple):
    salt: bytes
    key: bytes
    cipher: AESGCM


class Database:
    """A SQLite file or a PostgreSQL database, with its key.

    The salt is in the clear. Its first half never changes, and is the store's id.
    """

    def __init__(self, place: str | PathLike[str], key: str | None = None) -> None:
        self.backend = _backend(place)
        self.path = self.backend.address
        self.keys = KeySource(self.beside(".key"), key)
        self._opened: _Opened | None = None
        self._secret = b""

    @property
    def id(self) -> str:
        """What the store's key file is named after. Copies of a store have the same."""
        return self._opened.salt[:_ID_BYTES].hex() if self._opened else ""

    def beside(self, ending: str) -> Path | None:
        """The file whose name is the store's with this ending; None in PostgreSQL."""
        return Path(f"{self.path}{ending}") if isinstance(self.path, Path) else None

    def check_vacant(self, overwrite: bool) -> None:
        """Refuse a place at which no store can be made, or whose key could not be kept."""
        self.backend.check_vacant(overwrite)
        self.keys.check()

    @contextmanager
    def creating(self, overwrite: bool) -> Iterator[SealedRecords]:
        """The transaction that makes the store. An old one stays whole until it is committed."""
        self.check_vacant(overwrite)
        salt, secret = os.urandom(2 * _ID_BYTES), os.urandom(32)
        with self.backend.creating(overwrite) as tables:
            cipher = _cipher(self.keys.provide(salt[:_ID_BYTES].hex(), tables.place()), salt)
            tables.set_salt(salt)
            tables.write(Row(_SECRET, seal(cipher, _SECRET, secret)))
            records = SealedRecords(tables, cipher, secret, new=True)
            yield records
            records.flush()

    def open(self, upgrade: Callable[["Database", SealedRecords, int], None]) -> None:
        """Find the key. An older store goes to `upgrade` with its format, all or nothing."""
        with self.backend.connect(write=False) as tables:
            if not (older := tables.format() in range(1, FORMAT)):
                self._unlock(tables)
        if older:
            with self.backend.connect(write=True) as tables:
                tables.lock(None)
                # Another process may have upgraded it meanwhile.
                if (found := tables.format() or 0) in range(1, FORMAT):
                    cipher = self._unlock(tables, expected=found).cipher
                    records = SealedRecords(tables, cipher, self._secret, new=found == 1)
                    upgrade(self, records, found)
                    records.flush()
                    tables.set_format(FORMAT)
                self._unlock(tables)
        self.backend.update_schema()

    @contextmanager
    def transaction(
        self, *, write: bool = True, about: str | None = None
    ) -> Iterator[SealedRecords]:
        """All or nothing, and on disk when the block ends.

        Args:
            write: A reader locks nothing, and sees the whole store as it was at one moment.
            about: The one person or client whose records a writer uses. Without it, the writer
                has the whole store, and all others wait.
        """
        held = shard_for(about, self._secret) if write and about is not None else None
        with self.backend.connect(write) as tables:
            if write:
                tables.lock(None if held is None else HEADS[held])
            records = SealedRecords(tables, self._unlock(tables).cipher, self._secret, held)
            yield records
            if write:
                records.flush()

    def check_writable(self) -> None:
        """Commit a write that leaves nothing behind, and locks no shard."""
        row = Row(f"probe {os.urandom(8).hex()}", bytes(_PROBE_BYTES))
        with self.backend.connect(write=True) as tables:
            tables.write(row)
            tables.delete(row.name)

    def rotate(self, key: str | None, list_old: bool) -> dict[Path, list[bytes]]:
        """Encrypt everything under another key. At every moment the key file opens the store.

        Returns:
            With `list_old`, the older keys by file. They are listed under the lock, so the key of
            a later rotation is never among them.
        """
        if key is None and self.keys.given is not None:
            raise StoreError(
                f"The key is {self.keys}, where a new one cannot be saved. Make one with "
                "`openssl rand -hex 32`, and give it as new_key or in BIOCHORD_NEW_KEY."
            )
        fresh = parse_keys(key or new_key(), "to rotate to")[-1]
        with self._whole() as (tables, (salt, old, cipher)):
            owned = self.keys.owned(self.id, tables.place(), old) if list_old else {}
            salt = salt[:_ID_BYTES] + os.urandom(_ID_BYTES)
            reseal(tables, cipher, tables, _cipher(fresh, salt))
            tables.set_salt(salt)
            self.keys.add(self.id, tables.place(), old, fresh)
        if self.keys.file is None:
            self.keys.given = fresh.hex()
        return {file: [key for key in keys if key != fresh] for file, keys in owned.items()}

    def adopt_keys(self) -> list[Path]:
        """See `Store.adopt_keys`."""
        with self._whole() as (tables, (_, key, _)):
            return self.keys.adopt(self.id, tables.place(), key)

    def move(self, place: str | PathLike[str], keep: bool) -> "Database":
        """Copy every row to a vacant place, still encrypted, and then empty this one."""
        target = Database(place, self.keys.given)
        target.backend.check_vacant(overwrite=False)
        with self._whole() as (tables, (salt, _, cipher)):
            self.keys.copy_to(target.keys, self.id)
            with target.backend.creating(overwrite=False) as copy:
                copy.set_salt(salt)
                reseal(tables, cipher, copy, cipher)
                target._unlock(copy)
                places = tables.place(), copy.place()
            if not keep:
                tables.drop()
        if not keep:
            self.keys.note_move(self.id, *places)
            if isinstance(self.path, Path):
                self.path.unlink()
        return target

    @contextmanager
    def _whole(self) -> Iterator[tuple[Tables, _Opened]]:
        """A transaction that locks all rows."""
        with self.backend.connect(write=True) as tables:
            tables.lock(None)
            yield tables, self._unlock(tables)

    def _unlock(self, tables: Tables, expected: int = FORMAT) -> _Opened:
        """The key. It follows another process's rotation."""
        if (found := tables.format()) is None:
            raise self.backend.missing()
        if found != expected:
            raise StoreError(
                f"{self.path} has format {found}, and this biochord reads {FORMAT}. "
                + ("Upgrade it." if found > FORMAT else "Open it again.")
            )
        header = tables.run("SELECT value, body FROM {salt}, {sealed} WHERE name = ?", _SECRET)
        if len(header) != 1 or not isinstance(header[0][0], bytes):
            raise damaged(self.path)
        salt, body = header[0]
        replaced = StoreError(f"{self.path} was replaced by another store. Open it again.")
        if self.id not in ("", salt[:_ID_BYTES].hex()):
            raise replaced
        if (opened := self._opened) is None or opened.salt != salt:
            opened = self._opened = self._find_key(salt, body)
        if self._secret not in (b"", secret := unseal(opened.cipher, _SECRET, body)):
            raise replaced
        self._secret = secret
        return opened

    def _find_key(self, salt: bytes, body: bytes) -> _Opened:
        candidates = self.keys.candidates(salt[:_ID_BYTES].hex())
        for key, file in candidates:
            try:
                unseal(cipher := _cipher(key, salt), _SECRET, body)
            except StoreError:
                continue
            self.keys.file = file
            return _Opened(salt, key, cipher)
        tried = dict.fromkeys(f"in {file}" if file else str(self.keys) for _, file in candidates)
        raise StoreError(
            f"Wrong key: the key {' or '.join(tried)} does not open {self.path}. Use the one that "
            "the store was made with, or last rotated to."
        )


def _backend(place: str | PathLike[str]) -> Backend:
    text = os.fspath(place)
    if text.startswith(("postgresql://", "postgres://")):
        from biochord.service.storage.postgres import Postgres

        return Postgres(text)
    # Taken for a file's name, a mistyped URL would be printed with its password.
    if re.search(r"://|^\s*postgres[\w+]*:|:[^/\\]+@.*/|\bpassword\s*=", text, re.IGNORECASE):
        raise StoreError("A store is a file, or a URL given as text that starts postgresql://.")
    return SQLite(place)


def _cipher(key: bytes, salt: bytes) -> AESGCM:
    return AESGCM(HKDF(SHA256(), 32, salt, b"biochord store").derive(key))
