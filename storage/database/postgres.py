"""The PostgreSQL engine. It is a separate module so that a SQLite station does not import psycopg."""

from collections.abc import Generator
from contextlib import closing
from itertools import batched
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.rows import scalar_row

# Bound the wait for a server that disappears without closing its connections.
SOCKET_TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "30000"}
RESPONSE_TIMEOUT_S = 10  # outside a transaction: the pool's ping and SQLAlchemy's first queries


class TimeoutConnection(psycopg.Connection[Any]):
    """A connection that waits at most `response_timeout_s` for each response.

    `statement_timeout` covers neither a commit that waits for a synchronous standby, nor a pooler's queue, nor a
    frozen server whose kernel still acknowledges packets.
    """

    response_timeout_s: float | None = None

    def wait(self, *arguments: Any, **options: Any) -> Any:
        timeout_s = self.response_timeout_s or RESPONSE_TIMEOUT_S
        options["timeout"] = timeout_s
        try:
            return super().wait(*arguments, **options)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"no response within {timeout_s:g} s") from None


def stream_scalars(connection: sa.Connection, query: sa.Select[Any], chunk_rows: int) -> Generator[tuple[Any, ...]]:
    """Yield the first column in chunks. Unlike a cursor's FETCH, this lets the server work while the caller does."""
    sql = str(query.compile(connection, compile_kwargs={"literal_binds": True}))
    driver_connection: Any = connection.connection.driver_connection
    try:
        with (
            driver_connection.cursor(row_factory=scalar_row) as cursor,
            closing(cursor.stream(sql, (), size=chunk_rows)) as values,  # closing it cancels the query
        ):
            yield from batched(values, chunk_rows, strict=False)
    except psycopg.Error as error:
        if driver_connection.closed:
            connection.invalidate()
        raise sa.exc.DBAPIError.instance(sql, None, error, psycopg.Error) from error


def create_postgres_engine(url: sa.URL) -> sa.Engine:
    arguments: dict[str, object] = {key: value for key, value in SOCKET_TIMEOUTS.items() if key not in url.query}
    # A prepared statement belongs to one server connection, and a transaction pooler changes that between transactions.
    arguments |= {"client_encoding": "utf8", "prepare_threshold": None}
    engine = sa.create_engine(url, connect_args=arguments, pool_pre_ping=True, max_overflow=25, hide_parameters=True)

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, positional: list[Any], keywords: dict[str, Any]) -> object:
        return TimeoutConnection.connect(*positional, **keywords)

    @sa.event.listens_for(engine, "checkin")
    def reset_timeout(connection: TimeoutConnection | None, _record: object) -> None:
        if connection:
            connection.response_timeout_s = None

    return engine
