"""The `airport_fetches` table: each camera's last attempt to fetch the reports of its `airport`."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime

import sqlalchemy as sa

from weathercam.storage.database.connection import upsert_rows
from weathercam.storage.database.tables import airport_fetches


@dataclass(frozen=True)
class AirportFetch:
    airport: str
    attempted_at: datetime
    fetched_from: datetime | None = None  # the range of frames whose reports have been imported
    fetched_until: datetime | None = None
    error: str | None = None


def get_last_fetches(connection: sa.Connection) -> dict[int, AirportFetch]:
    """Return the last attempts by camera id."""
    row = airport_fetches.c
    rows = connection.execute(sa.select(row.camera_id, *(row[field.name] for field in fields(AirportFetch))))
    return {camera_id: AirportFetch(*values) for camera_id, *values in rows}


def save_fetch(connection: sa.Connection, camera_id: int, fetch: AirportFetch) -> None:
    upsert_rows(connection, airport_fetches, [asdict(fetch) | {"camera_id": camera_id}])
