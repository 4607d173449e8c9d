"""The `corrections` table: the append-only log of what people changed in a camera's record."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from weathercam.storage.database.tables import IS_UNDONE, corrections, observations
from weathercam.storage.repositories.cameras import CameraRow

MAX_ENTRY_NUMBER = 2**31 - 1  # PostgreSQL's integer


class LogAction(StrEnum):
    ENTRY = "entry"  # sets the weather from `started_at` until `ended_at`
    FRAME = "frame"  # sets the weather of the observation at `started_at`, for as long as that lasts
    UNDO = "undo"
    CLOSE = "close"
    REOPEN = "reopen"
    REMOVE = "remove"  # of a replay


@dataclass(frozen=True)
class LogEntry:
    action: LogAction
    started_at: datetime
    ended_at: datetime
    weather: str | None = None
    author: str | None = None
    note: str | None = None
    undoes: int | None = None
    number: int = 0  # this and the following fields are set by `append_entries`
    batch: int = 0
    logged_at: datetime | None = None

    @property
    def is_correction(self) -> bool:
        return self.action in (LogAction.ENTRY, LogAction.FRAME)


_row = corrections.c
_SELECT = (
    sa.select(*(_row[field.name] for field in fields(LogEntry)))
    .where(_row.camera_id == sa.bindparam("camera"))
    .order_by(_row.number)
)
_IS_ACTIVE = _row.weather.is_not(None) & _row.undoes.is_(None) & ~IS_UNDONE
_OVERLAPS = (_row.ended_at > sa.bindparam("start")) & (_row.started_at < sa.bindparam("stop"))
_SELECT_ACTIVE = _SELECT.where(_OVERLAPS, _IS_ACTIVE)
HAS_FRAME_CORRECTION = sa.exists().where(
    _row.camera_id == observations.c.camera_id,
    _row.ended_at > observations.c.observed_at,  # for the index
    _row.started_at == observations.c.observed_at,
    _row.action == LogAction.FRAME,
    _IS_ACTIVE,
)


def append_entries(
    connection: sa.Connection, camera: CameraRow, entries: Sequence[LogEntry], logged_at: datetime
) -> list[LogEntry]:
    """Append `entries` as one batch, and return them numbered. The caller must have locked `camera`."""
    batch = 1 + (connection.scalar(sa.select(sa.func.max(_row.number)).where(_row.camera_id == camera.id)) or 0)
    numbered = [
        replace(entry, number=number, batch=batch, logged_at=logged_at) for number, entry in enumerate(entries, batch)
    ]
    rows = [
        asdict(entry) | {"camera_id": camera.id, "local_date": entry.started_at.astimezone(camera.zone).date()}
        for entry in numbered
    ]
    connection.execute(corrections.insert(), rows)
    return numbered


def list_active_corrections(
    connection: sa.Connection, camera_id: int, start: datetime, stop: datetime
) -> list[LogEntry]:
    """Return the corrections that overlap [start, stop) and have not been undone, in log order."""
    return _fetch_entries(connection, _SELECT_ACTIVE, camera=camera_id, start=start, stop=stop)


def list_undo_candidates(connection: sa.Connection, camera_id: int, start: datetime, stop: datetime) -> list[LogEntry]:
    """Return the active entries that overlap [start, stop), and the corrections of the frames taken in it."""
    entries = list_active_corrections(connection, camera_id, start, stop)
    return [entry for entry in entries if entry.action == LogAction.ENTRY or entry.started_at >= start]


def list_batch(connection: sa.Connection, camera_id: int, batch: int) -> list[LogEntry]:
    return _fetch_entries(connection, _SELECT.where(_row.number >= batch, _row.batch == batch), camera=camera_id)


def list_active_by_number(
    connection: sa.Connection, camera_id: int, number: int, *, whole_batch: bool
) -> list[LogEntry]:
    """Return the correction `number`, or those of the batch `number`, except any that has been undone."""
    is_selected = (_row.batch if whole_batch else _row.number) == number
    return _fetch_entries(connection, _SELECT.where(is_selected, _IS_ACTIVE), camera=camera_id)


def list_entries_before(connection: sa.Connection, camera_id: int, number: int | None, limit: int) -> list[LogEntry]:
    """Return the last `limit` entries, or those before `number`, newest first."""
    query = _SELECT.where(_row.number < number) if number else _SELECT
    return _fetch_entries(connection, query.order_by(None).order_by(_row.number.desc()).limit(limit), camera=camera_id)


def list_undone_numbers(connection: sa.Connection, camera_id: int, numbers: Sequence[int]) -> set[int]:
    return set(connection.scalars(sa.select(_row.undoes).where(_row.camera_id == camera_id, _row.undoes.in_(numbers))))


def has_entries(connection: sa.Connection, camera_id: int) -> bool:
    return bool(list_entries_before(connection, camera_id, None, limit=1))


def update_local_dates(connection: sa.Connection, camera: CameraRow) -> None:
    """Recompute `local_date` for `camera.zone`."""
    rows = [
        {"key": entry.number, "local_date": entry.started_at.astimezone(camera.zone).date()}
        for entry in _fetch_entries(connection, _SELECT, camera=camera.id)
    ]
    if rows:
        statement = corrections.update().where(_row.camera_id == camera.id, _row.number == sa.bindparam("key"))
        connection.execute(statement, rows)


def _fetch_entries(connection: sa.Connection, query: sa.Executable, **values: object) -> list[LogEntry]:
    entries = (LogEntry(*row) for row in connection.execute(query, values))
    return [replace(entry, action=LogAction(entry.action)) for entry in entries]
