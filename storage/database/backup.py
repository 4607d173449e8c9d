"""Consistent copies of a database that is in use."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from weathercam.storage.database.connection import LOCK_TIMEOUT_S, StorageError, describe_sqlite_error
from weathercam.storage.database.tables import cameras, metadata, observations, pictures

COPY_BATCH_SIZE = 500  # a row of `memories` can be 64 kB


def copy_sqlite(source: Path, target: Path) -> None:
    """Write a snapshot of `source` without blocking writers. `target` appears atomically."""
    source_uri, partial_path = f"{source.absolute().as_uri()}?mode=rw", target.with_name(f"{target.name}.partial")
    partial_path.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(source_uri, timeout=LOCK_TIMEOUT_S, uri=True)) as connection:
            connection.execute("VACUUM INTO ?", [str(partial_path)])
        partial_path.replace(target)
    except sqlite3.Error as error:
        cause = describe_sqlite_error(str(error), target, source)
        raise StorageError(f"cannot copy the database {source}: {cause}") from error
    finally:
        partial_path.unlink(missing_ok=True)


def copy_tables(source: sa.Connection, target: sa.Connection) -> Iterator[int]:
    """Copy a snapshot of all tables between databases of any dialect, yielding the row count of each batch.

    `source` must have run no query in its transaction. `target` must have no observations; its cameras are replaced.
    """
    if source.dialect.name == "postgresql":
        source.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    target.execute(cameras.delete())
    for table in metadata.sorted_tables:
        for rows in source.execute(table.select().execution_options(yield_per=COPY_BATCH_SIZE)).partitions():
            target.execute(table.insert(), [row._asdict() for row in rows])
            yield len(rows)
        if target.dialect.name == "postgresql" and "id" in table.c:
            sequence = sa.func.pg_get_serial_sequence(table.name, "id")
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))


def count_observations(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(observations)).scalar_one()


def iter_stored_images(connection: sa.Connection) -> Iterator[tuple[int, datetime]]:
    """Yield the camera id and observation time of each row in `pictures`."""
    for row in connection.execute(sa.select(observations.c.camera_id, observations.c.observed_at).join(pictures)):
        yield row.camera_id, row.observed_at
