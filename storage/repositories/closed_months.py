"""The `closed_months` table. No observation, total or episode that overlaps a closed month may change."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from weathercam.storage.database.tables import closed_months, episodes, observations

_row = closed_months.c
IS_ROW_CLOSED = sa.exists().where(
    _row.camera_id == observations.c.camera_id,
    _row.started_at <= observations.c.observed_at,
    _row.ended_at > observations.c.observed_at,
)
IS_EPISODE_FROZEN = sa.exists().where(
    _row.camera_id == episodes.c.camera_id,
    _row.ended_at > episodes.c.started_at,
    (_row.started_at <= episodes.c.started_at) | (_row.started_at < episodes.c.ended_at),
)
_SELECT = (
    sa.select(*_row["local_month", "started_at", "ended_at"])
    .where(_row.camera_id == sa.bindparam("camera"))
    .order_by(_row.local_month)
)
_SELECT_AFTER = _SELECT.where(_row.ended_at > sa.bindparam("start"))


@dataclass(frozen=True)
class LocalMonth:
    name: str  # YYYY-MM
    started_at: datetime
    ended_at: datetime

    def __contains__(self, timestamp: datetime) -> bool:
        return self.started_at <= timestamp < self.ended_at

    def overlaps(self, start: datetime, stop: datetime) -> bool:
        return start < self.ended_at and self.started_at < stop


def list_closed_months(connection: sa.Connection, camera_id: int, start: datetime | None = None) -> list[LocalMonth]:
    """Return the closed months in order. With `start`, return only those that end after it."""
    rows = connection.execute(_SELECT_AFTER if start else _SELECT, {"camera": camera_id, "start": start})
    return [LocalMonth(*row) for row in rows]


def find_month(months: list[LocalMonth], timestamp: datetime) -> LocalMonth | None:
    return next((month for month in months if timestamp in month), None)


def find_report_snapshot(connection: sa.Connection, camera_id: int, month: LocalMonth) -> Any:
    return connection.scalar(sa.select(_row.report_snapshot).filter_by(camera_id=camera_id, local_month=month.name))


def insert_closed_month(connection: sa.Connection, camera_id: int, month: LocalMonth, report_snapshot: object) -> None:
    columns = {"local_month": month.name, "started_at": month.started_at, "ended_at": month.ended_at}
    connection.execute(closed_months.insert().values(camera_id=camera_id, report_snapshot=report_snapshot, **columns))


def delete_closed_month(connection: sa.Connection, camera_id: int, month: LocalMonth) -> None:
    connection.execute(closed_months.delete().filter_by(camera_id=camera_id, local_month=month.name))
