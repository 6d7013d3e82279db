"""A store in PostgreSQL, which many hosts can share. It needs the "postgres" extra."""

import os
import re
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import unquote

from biochord.errors import MissingExtraError, StoreError
from biochord.service.storage import BUSY_SECONDS, FORMAT, Backend, Row, Tables, damaged

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg_pool import ConnectionPool, PoolTimeout
except ImportError as error:
    raise MissingExtraError("A store in PostgreSQL", "postgres") from error

MOST_CONNECTIONS = 8

# Where a password has a bare @, / or ?, libpq takes part of it for a host, and says so aloud.
_URL = re.compile(r"(postgres(?:ql)?://)(?:([^:@/?]*)(?::[^@/?]*)?@)?([^@?]*)(?:\?([^@]*))?")
# Without these, a host that has gone silent would hold a call for a quarter of an hour or more.
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 1000 * BUSY_SECONDS}
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '{BUSY_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'"""
_SCHEMA = (
    'CREATE TABLE {sealed} (name text COLLATE "C" PRIMARY KEY, expires float8,'
    " body bytea NOT NULL)",
    "CREATE INDEX ON {sealed} (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE {salt} (value bytea NOT NULL, format integer NOT NULL)",
)
# A trigger or a rule could quietly undo the write that counts a try, and a crash empties an
# unlogged table.
_PLAIN = """SELECT relkind = 'r' AND relpersistence = 'p' AND NOT relrowsecurity
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid)
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid)
    FROM pg_class c WHERE oid IN (to_regclass('{sealed}'), to_regclass('{salt}'))"""


class Postgres(Backend):
    """Connections are kept between transactions, and are not shared with a forked process."""

    def __init__(self, url: str) -> None:
        self.address, self._settings = _parse(url)
        self._pools: dict[int, ConnectionPool] = {}
        weakref.finalize(self, _close, self._pools)

    @contextmanager
    def connect(self, write: bool) -> Iterator[Tables]:
        with self._connection(_BEGIN_WRITE if write else _BEGIN_READ) as connection:
            yield _Tables(connection, self.address)
            connection.execute("COMMIT")

    def check_vacant(self, overwrite: bool) -> None:
        with self.connect(write=False) as tables:
            if tables.run(_PLAIN) and not overwrite:
                raise self.taken()

    @contextmanager
    def creating(self, overwrite: bool) -> Iterator[Tables]:
        with self.connect(write=True) as tables:
            if tables.run(_PLAIN):
                if not overwrite:
                    raise self.taken()
                tables.drop()
            tables.create()
            yield tables

    def compact(self) -> None:
        with self._connection("SELECT 1") as connection:
            _Tables(connection, self.address).run("VACUUM {sealed}")

    def close(self) -> None:
        _close(self._pools)

    @contextmanager
    def _connection(self, first: str, retry: bool = True) -> Iterator[psycopg.Connection]:
        """A connection that has run `first`."""
        try:
            with ExitStack() as stack:
                pool = self._pool()
                try:
                    connection = stack.enter_context(pool.connection())
                    connection.execute(first, prepare=False)
                except psycopg.OperationalError as error:
                    if not retry or isinstance(error, PoolTimeout):
                        raise
                    pool.close()  # A restart of the database has ended all its connections.
                    connection = stack.enter_context(self._connection(first, retry=False))
                try:
                    yield connection
                finally:
                    if connection.broken:
                        pool.close()
        except psycopg.errors.UndefinedTable:
            raise self.missing() from None
        except psycopg.Error as error:
            # The error itself holds the connection, and so the password.
            cause = " ".join((error.diag.message_primary or str(error)).split()).rstrip(".")
            raise StoreError(f"Cannot use {self.address} as a store: {cause}.") from None

    def _pool(self) -> ConnectionPool:
        if (pool := self._pools.get(os.getpid())) is None or pool.closed:
            # A pool would retry in the background, and hide a wrong password behind its timeout.
            psycopg.connect(**self._settings).close()
            pool = self._pools[os.getpid()] = ConnectionPool(
                kwargs=self._settings | {"autocommit": True},
                min_size=1,
                max_size=MOST_CONNECTIONS,
                timeout=BUSY_SECONDS,
                open=True,
            )
        return pool


class _Tables(Tables):
    def __init__(self, connection: psycopg.Connection, address: object) -> None:
        self._connection, self._address = connection, address

    def run(self, query: str, *values: object) -> list[Any]:
        statement = query.format(sealed="biochord_sealed", salt="biochord_salt").replace("?", "%s")
        cursor = self._connection.execute(statement, values or None, binary=True)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def format(self) -> int | None:
        if not (plain := self.run(_PLAIN)):
            return None
        if plain != [(True,)] * 2 or len(found := self.run("SELECT format FROM {salt}")) != 1:
            raise damaged(self._address)
        return int(found[0][0])

    def set_format(self, number: int) -> None:
        self.run("UPDATE {salt} SET format = ?", number)

    def create(self) -> None:
        for statement in _SCHEMA:
            self.run(statement)
        self.run("INSERT INTO {salt} VALUES ('', ?)", FORMAT)

    def write(self, row: Row) -> None:
        self.run(
            "INSERT INTO {sealed} (name, body, expires) VALUES (?, ?, ?) ON CONFLICT (name) "
            "DO UPDATE SET body = excluded.body, expires = excluded.expires",
            *row,
        )

    def lock(self, name: str | None) -> None:
        if name is None:
            self.run("LOCK TABLE {sealed} IN EXCLUSIVE MODE")
            return
        # A host that dies in the middle of a try must not keep the row for good.
        self.run(f"SET LOCAL idle_in_transaction_session_timeout = '{BUSY_SECONDS // 2}s'")
        if not self.run("SELECT 1 FROM {sealed} WHERE name = ? FOR UPDATE", name):
            raise damaged(self._address)

    def try_lock(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM {sealed} WHERE name = ? FOR UPDATE SKIP LOCKED", name))


def _parse(url: str) -> tuple[str, dict[str, Any]]:
    """The URL without its secrets, and the settings of a connection."""
    try:
        parts, settings = _URL.fullmatch(url), conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        parts = None
    if parts is None:
        raise StoreError(
            "The store's URL must be like postgresql://user:password@host:5432/database, with "
            "any @ / ? & % or space in the user or password written as %40 %2F %3F %26 %25 %20."
        )
    scheme, user, place, query = parts.groups("")
    shown = [
        option
        for option in filter(None, query.split("&"))
        if not re.search("password|secret|key", unquote(option.partition("=")[0]))
    ]
    address = scheme + f"{user}@" * bool(user) + place + f"?{'&'.join(shown)}" * bool(shown)
    return address, _DEFAULTS | settings | {"client_encoding": "utf8"}


def _close(pools: dict[int, ConnectionPool]) -> None:
    if pool := pools.get(os.getpid()):
        pool.close()
