"""A store in one SQLite file, which has one writer at a time."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from biochord.errors import StoreError
from biochord.service.storage import BUSY_SECONDS, FORMAT, Backend, Row, Tables, damaged

_APPLICATION = int.from_bytes(b"bioc")
_PAGE_BYTES = 1024
# A commit waits until the disk has it, and until the journal's deletion is there too.
_SYNCHRONOUS = "EXTRA"
_SCHEMA = (
    "CREATE TABLE sealed (name TEXT PRIMARY KEY, expires REAL, filler BLOB, body BLOB NOT NULL)",
    "CREATE INDEX expiring ON sealed (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE salt (value BLOB NOT NULL)",
)
# The trees and the log hold no biometric data, so their rows need no filler; see `write`.
_UNPADDED = ("head/", "shard/", "leaf/", "audit/")


class SQLite(Backend):
    """Each transaction has its own connection, so threads and forks are safe."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.address = self._path = Path(path).expanduser().resolve()
        # SQLite makes writers poll. Threads that queue here are served sooner, and in turn.
        self._turn = threading.Lock()

    @contextmanager
    def connect(self, write: bool) -> Iterator[Tables]:
        with self._connection() as connection:
            connection.execute(f"BEGIN {'IMMEDIATE' if write else ''}")
            yield _Tables(connection, self._path)
            connection.execute("COMMIT")

    def check_vacant(self, overwrite: bool) -> None:
        if not os.access(self._path.parent, os.W_OK) or self._path.is_dir():
            raise StoreError(f"Cannot make {self._path}: its folder is missing or read-only.")
        if self._path.exists():
            super().check_vacant(overwrite)

    @contextmanager
    def creating(self, overwrite: bool) -> Iterator[Tables]:
        if not self._path.exists():
            self._path.touch(0o600)
        with suppress(PermissionError):  # exFAT has no modes.
            self._path.chmod(0o600)
        with super().creating(overwrite) as tables:
            yield tables

    def compact(self) -> None:
        with self._connection() as connection:
            connection.execute("VACUUM")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if not self._path.is_file():
            raise self.missing()
        address = f"{self._path.as_uri()}?mode=rw"
        try:
            with (
                self._turn,
                closing(
                    sqlite3.connect(address, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
                ) as connection,
            ):
                # The rollback journal is gone after each commit. A write-ahead log would go on
                # holding revoked rows. On macOS, only fullfsync gets past the drive's cache.
                connection.executescript(
                    f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA secure_delete = ON;"
                    f"PRAGMA synchronous = {_SYNCHRONOUS}; PRAGMA fullfsync = ON;"
                    "PRAGMA trusted_schema = OFF;"
                )
                yield connection
        except sqlite3.Error as error:
            raise StoreError(f"Cannot use {self._path} as a store: {error}.") from error


class _Tables(Tables):
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path

    def run(self, query: str, *values: object) -> list[Any]:
        statement = query.format(sealed="sealed", salt="salt")
        return self._connection.execute(statement, values).fetchall()

    def exist(self) -> bool:
        found = bool(self.run("SELECT 1 FROM sqlite_master"))
        if found and self.run("PRAGMA application_id") != [(_APPLICATION,)]:
            raise StoreError(f"{self._path} is another program's database, and no biochord store.")
        return found

    def format(self) -> int | None:
        if not self.exist():
            return None
        defined = {sql for (sql,) in self.run("SELECT sql FROM sqlite_master") if sql}
        found = int(self.run("PRAGMA user_version")[0][0])
        # A trigger could quietly undo the write that counts a try.
        if found <= FORMAT and defined != set(_SCHEMA):
            raise damaged(self._path)
        return found

    def set_format(self, number: int) -> None:
        self.run(f"PRAGMA user_version = {number}")

    def place(self) -> str:
        return str(self._path)

    def create(self) -> None:
        for statement in _SCHEMA:
            self.run(statement)
        self.run("INSERT INTO salt VALUES (x'')")
        self.run(f"PRAGMA application_id = {_APPLICATION}")
        self.set_format(FORMAT)

    def write(self, *rows: Row) -> None:
        # SQLite wipes overflow pages, but can leave stale copies of a row's first bytes when it
        # rebalances. A page of filler keeps the whole body of a record out of those.
        query = "INSERT OR REPLACE INTO sealed VALUES (?, ?, zeroblob(?), ?)"
        for name, body, expires in rows:
            self.run(query, name, expires, 0 if name.startswith(_UNPADDED) else _PAGE_BYTES, body)

    def lock(self, name: str | None) -> None:
        """The transaction holds the whole file."""

    def try_lock(self, name: str) -> bool:
        return True
