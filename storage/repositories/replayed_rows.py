"""Which directory or video file each replayed observation came from."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.tables import ORIGIN_LIVE, ORIGIN_MANUAL, observations

_row = observations.c
_IS_REPLAYED = _row.origin.not_in((ORIGIN_LIVE, ORIGIN_MANUAL))


class ReplayedRow(NamedTuple):
    id: int
    observed_at: datetime
    origin: str


def set_archive_id(connection: sa.Connection, camera_id: int, times: Collection[datetime], archive_id: int) -> None:
    statement = observations.update().filter_by(camera_id=camera_id, archive_id=None)
    connection.execute(statement.where(_row.observed_at.in_(times), _IS_REPLAYED).values(archive_id=archive_id))


def list_replayed_rows(
    connection: sa.Connection, camera_id: int, archive_id: int, *, include_unknown: bool
) -> list[ReplayedRow]:
    """Return the rows of `archive_id` in time order and, if `include_unknown`, replayed rows without one."""
    is_selected = _row.archive_id == archive_id
    if include_unknown:
        is_selected |= _row.archive_id.is_(None) & _IS_REPLAYED
    query = sa.select(*_row[ReplayedRow._fields]).where(_row.camera_id == camera_id, is_selected)
    return list(map(ReplayedRow._make, connection.execute(query.order_by(_row.observed_at))))


def was_stored_out_of_order(connection: sa.Connection, camera_id: int, row: ReplayedRow) -> bool:
    """Return whether the camera already had a later frame when `row` was inserted."""
    is_later = (_row.camera_id == camera_id) & (_row.observed_at > row.observed_at) & (_row.origin != ORIGIN_MANUAL)
    return bool(connection.scalar(sa.select(sa.exists().where(is_later, _row.id < row.id))))
