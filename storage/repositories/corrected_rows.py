"""Derives `observations.correction` from the correction log, and adds a row wherever an entry starts between frames."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from weathercam.storage.database.tables import IS_CORRECTED, ORIGIN_MANUAL, STATUS_ERROR, observations
from weathercam.storage.repositories import closed_months
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.observations import Observation, insert_observations
from weathercam.storage.repositories.periods import iter_record

MANUAL_REASON = "no picture; entered by a person"

_row = observations.c
_SET_CORRECTION = observations.update().where(
    _row.camera_id == sa.bindparam("camera"), _row.observed_at == sa.bindparam("at")
)


def delete_manual_rows(connection: sa.Connection, camera_id: int, first: datetime, last: datetime) -> None:
    """Delete the rows without a frame from `first` to `last`, so that frames can take their times."""
    connection.execute(observations.delete().where(_match_open(camera_id, first, last), _row.origin == ORIGIN_MANUAL))


def update_corrected_rows(connection: sa.Connection, camera: CameraRow, first: datetime, last: datetime) -> None:
    """Make the rows from `first` to `last` agree with the log, except in closed months."""
    delete_manual_rows(connection, camera.id, first, last)
    is_corrected = _match_open(camera.id, first, last) & IS_CORRECTED
    connection.execute(observations.update().where(is_corrected).values(correction=None))
    months = closed_months.list_closed_months(connection, camera.id, first)
    manual_rows, corrections = [], []
    for observation, end, frame_at in iter_record(connection, camera.id, first, last + timedelta(seconds=1)):
        start = observation.observed_at
        if observation.corrected and start >= first and not closed_months.find_month(months, start):
            corrections.append({"camera": camera.id, "at": start, "correction": observation.weather})
            if start != frame_at:
                duration_s = (end - start).seconds
                manual_rows.append(Observation(start, ORIGIN_MANUAL, duration_s, STATUS_ERROR, MANUAL_REASON))
    insert_observations(connection, camera, manual_rows)
    if corrections:
        connection.execute(_SET_CORRECTION, corrections)


def _match_open(camera_id: int, first: datetime, last: datetime) -> sa.ColumnElement[bool]:
    return (_row.camera_id == camera_id) & _row.observed_at.between(first, last) & ~closed_months.IS_ROW_CLOSED
