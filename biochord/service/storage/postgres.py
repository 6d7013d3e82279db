"""A store in PostgreSQL, which many hosts can share. It needs the "postgres" extra.

Nothing outlasts a transaction, neither a setting nor a prepared statement, so a pooler such as
PgBouncer may give each transaction another connection.
"""

import os
import re
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from biochord.errors import StoreError, needs_extra
from biochord.service.storage import BUSY_SECONDS, FORMAT, Backend, Row, Tables, damaged

with needs_extra("A store in PostgreSQL", "postgres"):
    import psycopg
    from psycopg import sql
    from psycopg.conninfo import conninfo_to_dict
    from psycopg_pool import ConnectionPool, PoolTimeout

MOST_CONNECTIONS = 8

# The database ends a transaction whose host has been silent for this long, and frees its locks.
_SILENT_SECONDS = 8
# How often a host shows that it is alive: while it computes, and while it waits for a lock.
_HEARTBEAT_SECONDS = 2.0
# How long a call waits for a free connection. It outlasts the locks of a silent host.
_POOL_SECONDS = 20
# A statement must arrive within `_SILENT_SECONDS`, so a larger row is sent in pieces.
_PIECE_BYTES = 1_000_000

# Where a password has a bare @, / or ?, libpq takes part of it for a host, and says so aloud.
_URL = re.compile(r"(postgres(?:ql)?://)(?:([^:@/?]*)(?::[^@/?]*)?@)?([^@?]*)(?:\?([^@]*))?")
# One `-c name=value` or `--name=value` of libpq's `options`, in which a backslash escapes.
_OPTION = re.compile(r"(?<!\S)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)")
# Without these, a database that has gone silent would hold a call for a quarter of an hour or more.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 5,
    "tcp_user_timeout": 15_000,
}
# The second ends a transaction whose host fell silent while an answer was being sent to it.
_TIMEOUTS = """SET LOCAL idle_in_transaction_session_timeout = '{0}s';
    SET LOCAL tcp_user_timeout = '{0}s'"""
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
_PATIENT = f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"
_DURABLE = """SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'"""
_OWN_SCHEMA = (
    "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = '{sealed}'::regclass"
)
_SCHEMA = (
    'CREATE TABLE {sealed} (name text COLLATE "C" PRIMARY KEY, expires float8,'
    " body bytea NOT NULL)",
    "CREATE INDEX ON {sealed} (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE {salt} (value bytea NOT NULL, format integer PRIMARY KEY)",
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
        self._options = _take_options(self._settings)
        self._pools: dict[int, ConnectionPool] = {}
        weakref.finalize(self, _close, self._pools)

    @contextmanager
    def connect(self, write: bool) -> Iterator[Tables]:
        first = [_BEGIN_WRITE if write else _BEGIN_READ, *self._options]
        first += [_TIMEOUTS.format(_SILENT_SECONDS), *[_PATIENT, _DURABLE] * write]
        with self._connection(";".join(first)) as connection:
            with _heartbeat(connection):
                yield _Tables(connection, self.address)
            connection.execute("COMMIT")

    def compact(self) -> None:
        with self.connect(write=False) as tables:
            [(schema,)] = tables.run(_OWN_SCHEMA)
        # It cannot run in a transaction, and so has no `search_path` of ours.
        with self._connection("") as connection:
            connection.execute(f"VACUUM {schema}.biochord_sealed")

    def update_schema(self) -> None:
        """Logical replication needs a primary key. Only the table's owner can add it."""
        keyed = "SELECT 1 FROM pg_index WHERE indrelid = '{salt}'::regclass AND indisprimary"
        with suppress(StoreError), self.connect(write=True) as tables:
            if not tables.run(keyed):
                # Every call queues behind this, so on a busy store it is left to the next start.
                tables.run(
                    "SET LOCAL lock_timeout = '2s'; ALTER TABLE {salt} ADD PRIMARY KEY (format)"
                )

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
                    connection.execute(first)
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
                # This cursor prepares nothing, and sends a statement as one message. Between the
                # several messages of a bound statement, the database would wait without a timeout.
                kwargs=self._settings
                | {"autocommit": True, "cursor_factory": psycopg.ClientCursor},
                min_size=1,
                max_size=MOST_CONNECTIONS,
                timeout=_POOL_SECONDS,
                reconnect_timeout=_POOL_SECONDS,
                open=True,
            )
        return pool


class _Tables(Tables):
    def __init__(self, connection: psycopg.Connection, address: object) -> None:
        self._connection, self._address = connection, address

    def run(self, query: str, *values: object) -> list[Any]:
        statement = query.format(sealed="biochord_sealed", salt="biochord_salt").replace("?", "%s")
        results = self._connection.execute(statement, values or None).results()
        return [
            row for result in results if result.rownumber is not None for row in result.fetchall()
        ]

    def exist(self) -> bool:
        return bool(self.run(_PLAIN))

    def format(self) -> int | None:
        if not (plain := self.run(_PLAIN)):
            return None
        if plain != [(True,)] * 2 or len(found := self.run("SELECT format FROM {salt}")) != 1:
            raise damaged(self._address)
        return int(found[0][0])

    def set_format(self, number: int) -> None:
        self.run("UPDATE {salt} SET format = ?", number)

    def place(self) -> str:
        [(database, schema, allowed)] = self.run(
            f"SELECT current_database(), ({_OWN_SCHEMA}),"
            " has_function_privilege('pg_control_system()', 'EXECUTE')"
        )
        # Behind a tunnel, several clusters can have one address.
        cluster = allowed and self.run("SELECT system_identifier FROM pg_control_system()")[0][0]
        info = self._connection.info
        return f"postgresql://{info.host}:{info.port}/{database}?schema={schema}&cluster={cluster}"

    def create(self) -> None:
        for statement in _SCHEMA:
            self.run(statement)
        self.run("INSERT INTO {salt} VALUES ('', ?)", FORMAT)

    def write(self, *rows: Row) -> None:
        first, places = _PIECE_BYTES // len(rows), ", ".join(["(?, ?, ?)"] * len(rows))
        self.run(
            f"INSERT INTO {{sealed}} (name, body, expires) VALUES {places} "
            "ON CONFLICT (name) DO UPDATE SET body = excluded.body, expires = excluded.expires",
            *(value for row in rows for value in row._replace(body=row.body[:first])),
        )
        for name, body, _ in rows:
            for start in range(first, len(body), _PIECE_BYTES):
                piece = body[start : start + _PIECE_BYTES]
                self.run("UPDATE {sealed} SET body = body || ? WHERE name = ?", piece, name)

    def lock(self, name: str | None) -> None:
        if name is None:
            self._wait_for("LOCK TABLE {sealed} IN EXCLUSIVE MODE")
        elif not self._wait_for("SELECT 1 FROM {sealed} WHERE name = ? FOR UPDATE", name):
            raise damaged(self._address)

    def _wait_for(self, lock: str, *values: object) -> list[Any]:
        """Queue briefly and repeatedly, or each waiting call of a lost host would get the lock."""
        deadline = time.monotonic() + BUSY_SECONDS
        briefly = f"SAVEPOINT waiting; SET LOCAL lock_timeout = '{_HEARTBEAT_SECONDS}s'"
        while True:
            try:
                return self.run(f"{briefly}; {lock}; {_PATIENT}; RELEASE waiting", *values)
            except psycopg.errors.LockNotAvailable:
                if time.monotonic() > deadline:
                    raise
                self.run("ROLLBACK TO waiting; RELEASE waiting")

    def try_lock(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM {sealed} WHERE name = ? FOR UPDATE SKIP LOCKED", name))


@contextmanager
def _heartbeat(connection: psycopg.Connection) -> Iterator[None]:
    """Send empty statements meanwhile, so that long work is not taken for a lost host."""
    done = threading.Event()

    def beat() -> None:
        with suppress(psycopg.Error):  # The transaction's next statement reports it.
            while not done.wait(_HEARTBEAT_SECONDS):
                connection.execute("")

    (thread := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _take_options(settings: dict[str, Any]) -> list[str]:
    """Turn `options`, which a pooler refuses or drops, into statements for each transaction."""
    options = settings.get("options", os.environ.get("PGOPTIONS", ""))
    if options:
        settings["options"] = _OPTION.sub("", options).strip()
    statement = sql.SQL("SELECT set_config({}, {}, true)")
    return [
        statement.format(name.replace("-", "_"), re.sub(r"\\(.)", r"\1", value)).as_string()
        for name, value in _OPTION.findall(options)
    ]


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
