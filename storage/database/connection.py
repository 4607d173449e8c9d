"""Connections and transactions for SQLite and PostgreSQL, and the translation of driver errors."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

# The longest that one statement or commit may take on PostgreSQL. A transaction may have any number of statements.
LIVE_TIMEOUT_S = 10  # for storing a live observation, which can wait in the spool instead
DEFAULT_TIMEOUT_S = 60
BULK_TIMEOUT_S = 6 * 3600  # for statements over a whole history: exports, backups and migrations
LOCK_TIMEOUT_S = 20  # on both databases
RESPONSE_TIMEOUT_FACTOR = 1.2  # lets the server report a timeout before the client closes the connection
# By default the server retains the locks of a client that disappeared for two hours, and of a frozen one for ever.
CLIENT_KEEPALIVE_SQL = "SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 5"
DISABLE_JIT_SQL = "SET LOCAL jit = off"  # compiling a view takes up to 2 s, longer than running it
MIN_IDLE_TIMEOUT_S = 600
# Failures of the server that the driver does not report as OperationalError: no privilege, a missing schema, table or
# column (an empty standby, a restore in progress), and the classes 25 (read-only, idle too long) and XX (corruption).
OUTAGE_SQLSTATES = ("42501", "3F000", "42P01", "42703", "25", "XX")
MIN_FREE_BYTES = 1_000_000  # with less, a failure of SQLite to open or extend a file is due to the full disk
URL_ERROR_HINT = "`database` must look like postgresql://user:password@host/name, with the password percent-encoded"


class StorageError(Exception):
    """The database is locked, unavailable, full, corrupt or incompatible."""


class OutageError(StorageError):
    """A transient failure: the database is locked, unavailable or full."""


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        self.url = _parse_url(url)
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        if self.file:
            self.engine = _create_sqlite_engine(self.url)
        else:
            from weathercam.storage.database.postgres import create_postgres_engine

            self.engine = create_postgres_engine(self.url)

    def __str__(self) -> str:
        return str(self.file or f"{self.url.database} on {self.url.host or 'this machine'}")

    def begin_read(self, *, timeout_s: float | None = None) -> AbstractContextManager[sa.Connection]:
        """`timeout_s` limits each statement, and defaults to DEFAULT_TIMEOUT_S."""
        return self._begin_transaction(is_write=False, timeout_s=timeout_s or DEFAULT_TIMEOUT_S)

    def begin_write(self, *, timeout_s: float | None = None) -> AbstractContextManager[sa.Connection]:
        """`timeout_s` limits each statement and the commit. A commit that timed out may still take effect."""
        return self._begin_transaction(is_write=True, timeout_s=timeout_s or DEFAULT_TIMEOUT_S)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise StorageError for failures of the database itself. Errors in a statement propagate unchanged."""
        try:
            yield
        except sa.exc.TimeoutError as error:
            raise OutageError(f"the database {self} has no free connection") from error
        except sa.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).split("\n")[0].split())
            if type(error.orig) is sqlite3.DatabaseError:
                raise self.make_corruption_error(cause) from error
            if self.file and isinstance(error, sa.exc.OperationalError):
                cause = describe_sqlite_error(cause, self.file)
            is_outage = (getattr(error.orig, "sqlstate", None) or "").startswith(OUTAGE_SQLSTATES)
            if is_outage or error.connection_invalidated or isinstance(error, sa.exc.OperationalError):
                raise OutageError(f"cannot use the database {self}: {cause}") from error
            if error.statement is None and isinstance(error, sa.exc.ProgrammingError):  # an option in the URL
                raise StorageError(f"cannot use the database {self}: {cause}") from error
            raise

    def make_corruption_error(self, cause: str) -> StorageError:
        return StorageError(f"the database {self} is damaged ({cause}). Move it aside and restore a backup")

    @contextmanager
    def _begin_transaction(self, *, is_write: bool, timeout_s: float) -> Iterator[sa.Connection]:
        with self.translate_errors(), self.engine.begin() as connection:
            if self.file:
                # SQLite waits for the write lock only if BEGIN requests it.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if is_write else "BEGIN")
            else:
                _set_postgres_timeouts(connection, is_write=is_write, timeout_s=timeout_s)
            yield connection


def _set_postgres_timeouts(connection: sa.Connection, *, is_write: bool, timeout_s: float) -> None:
    """The settings are local to the transaction, because a pooler shares a session between its clients."""
    timeouts_s = {"statement_timeout": timeout_s, "lock_timeout": min(LOCK_TIMEOUT_S, timeout_s / 2)}
    if is_write:
        timeouts_s["idle_in_transaction_session_timeout"] = max(MIN_IDLE_TIMEOUT_S, timeout_s)
    statements = [f"SET LOCAL {name} = {round(value_s * 1000)}" for name, value_s in timeouts_s.items()]
    connection.exec_driver_sql("; ".join([*statements, CLIENT_KEEPALIVE_SQL, DISABLE_JIT_SQL]))
    driver_connection: Any = connection.connection.driver_connection
    driver_connection.response_timeout_s = timeout_s * RESPONSE_TIMEOUT_FACTOR


def describe_sqlite_error(message: str, *files: Path) -> str:
    """Add to `message` that the disk of one of `files` is full, which SQLite reports as an I/O error on a read."""
    for file in files:
        with suppress(OSError):
            if shutil.disk_usage(file.parent).free < MIN_FREE_BYTES:
                return f"{message}; the disk that holds {file.parent} is full"
    return message


def upsert_rows(
    connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]], increment_columns: tuple[str, ...] = ()
) -> None:
    """Insert `rows`. On a key conflict replace the row, but add to the stored values of `increment_columns`."""
    if rows:
        connection.execute(_build_upsert_statement(table, increment_columns), rows)


@cache
def _build_upsert_statement(table: sa.Table, increment_columns: tuple[str, ...]) -> sa.Executable:
    # Raw SQL, because SQLAlchemy does not cache the compilation of its ON CONFLICT construct.
    names = [column.name for column in table.columns]
    assignments = [
        f"{name} = excluded.{name}" + (f" + {table.name}.{name}" if name in increment_columns else "")
        for name in names
        if name not in table.primary_key.columns
    ]
    return sa.text(
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join(f':{name}' for name in names)}) "
        f"ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {', '.join(assignments)}"
    ).bindparams(*(sa.bindparam(column.name, type_=column.type) for column in table.columns))


def _parse_url(text: str | sa.URL) -> sa.URL:
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        raise StorageError(URL_ERROR_HINT) from None
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(drivername="sqlite")
    if url.get_backend_name() not in ("postgres", "postgresql") or "@" in (url.host or ""):
        raise StorageError(URL_ERROR_HINT)
    return url.set(drivername="postgresql+psycopg")


def _create_sqlite_engine(url: sa.URL) -> sa.Engine:
    arguments = {"timeout": LOCK_TIMEOUT_S, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=arguments, max_overflow=-1, json_deserializer=_parse_json)

    @sa.event.listens_for(engine, "connect")
    def configure_connection(connection: sqlite3.Connection, _: object) -> None:
        # By default, one damaged byte in any row fails the whole query.
        connection.text_factory = partial(str, errors="replace")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA journal_size_limit = 67108864")

    return engine


def _parse_json(text: str | bytes) -> Any:
    """Return None for invalid JSON, which SQLite can store, so that one damaged row does not fail a whole query."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None
