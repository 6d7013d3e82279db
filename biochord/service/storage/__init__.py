"""How a store is kept: encrypted records in SQLite or PostgreSQL, and the key that opens them.

This file says what a store asks of a database: a table of encrypted rows, one of a salt, and locks.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from biochord.errors import StoreError

FORMAT = 3
BUSY_SECONDS = 60
"""How long a call waits for another one's lock."""


class Row(NamedTuple):
    """An encrypted row. `expires` is when upkeep should look at it."""

    name: str
    body: bytes
    expires: float | None = None


class Tables(Protocol):
    """A store's tables, within one transaction."""

    def run(self, query: str, *values: object) -> list[Any]:
        """A statement's rows. It has `?` for values, and `{sealed}` and `{salt}` for the tables."""

    def exist(self) -> bool:
        """Whether there is a store, even a damaged one. Another program's file is refused."""

    def format(self) -> int | None:
        """The store's format; None if there is no store. Changed tables are refused."""

    def set_format(self, number: int) -> None:
        """Write the store's format."""

    def place(self) -> str:
        """Where the tables are, in a form that tells a store from its copies."""

    def create(self) -> None:
        """Make the tables."""

    def write(self, *rows: Row) -> None:
        """Add or replace rows."""

    def lock(self, name: str | None) -> None:
        """Wait for a row, or with None for all, and keep other writers from it until the end."""

    def try_lock(self, name: str) -> bool:
        """Take a row's lock only if it is free."""

    def delete(self, name: str) -> None:
        """Delete a row, if it is there."""
        self.run("DELETE FROM {sealed} WHERE name = ?", name)

    def set_salt(self, salt: bytes) -> None:
        """Replace the salt."""
        self.run("UPDATE {salt} SET value = ?", salt)

    def drop(self) -> None:
        """Remove the tables."""
        self.run("DROP TABLE IF EXISTS {sealed}")
        self.run("DROP TABLE IF EXISTS {salt}")


class Backend(ABC):
    """A place for a store.

    Attributes:
        address: A file, or a URL without its password.
    """

    address: Path | str

    @abstractmethod
    def connect(self, write: bool) -> AbstractContextManager[Tables]:
        """A transaction, which is on disk when the block ends. A reader sees one moment."""

    def check_vacant(self, overwrite: bool) -> None:
        """Refuse a place at which no store can be made."""
        with self.connect(write=False) as tables:
            self._check_vacant(tables, overwrite)

    @contextmanager
    def creating(self, overwrite: bool) -> Iterator[Tables]:
        """After `check_vacant`, a transaction on empty tables. An old store stays until it ends."""
        with self.connect(write=True) as tables:
            self._check_vacant(tables, overwrite)
            tables.drop()
            tables.create()
            yield tables

    @abstractmethod
    def compact(self) -> None:
        """Clear out what deleted rows left behind."""

    def update_schema(self) -> None:  # noqa: B027
        """Give the tables of an earlier release what they lack."""

    def close(self) -> None:  # noqa: B027
        """Let go of what is held between transactions."""

    def missing(self) -> StoreError:
        """The error for a place without a store."""
        return StoreError(f"There is no store at {self.address}. Make one with `biochord fit`.")

    def _check_vacant(self, tables: Tables, overwrite: bool) -> None:
        if tables.exist() and not overwrite:
            raise StoreError(
                f"{self.address} exists. Choose another place. `fit` replaces it and loses its "
                "enrolments if you pass overwrite=True (--overwrite)."
            )


def damaged(address: object) -> StoreError:
    """The error for tables that are not as they were made."""
    return StoreError(f"{address} was tampered with or is damaged. Restore a backup.")
