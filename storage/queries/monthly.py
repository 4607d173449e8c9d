"""The queries of the monthly return, each bounded by one camera and one month."""

from datetime import date, datetime
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.tables import STATUS_OK, corrections, episodes, observations
from weathercam.storage.database.views import VIEWS
from weathercam.storage.months import format_month
from weathercam.storage.queries.history import ViewRow
from weathercam.storage.repositories.cameras import CameraRow


class PredictionCount(NamedTuple):
    local_date: date
    model: str
    weather: str
    label: str | None
    frame_count: int


def find_monthly_row(connection: sa.Connection, camera: CameraRow, day: date) -> ViewRow | None:
    query = sa.select(VIEWS["monthly"]).filter_by(camera=camera.name, local_month=format_month(day))
    return connection.execute(query).first()


def list_overlapping_episodes(connection: sa.Connection, camera: CameraRow, first: date, last: date) -> list[ViewRow]:
    """Return the episodes that touch the local dates `first` to `last`, each with its `last_date`."""
    view, row = VIEWS["episodes"].c, episodes.c
    is_same = (row.started_at == view.started_at) & (row.weather == view.weather)
    query = sa.select(VIEWS["episodes"], row.last_date).where(view.camera == camera.name, row.camera_id == camera.id)
    query = query.where(is_same, row.last_date >= first, row.local_date <= last)
    return list(connection.execute(query.order_by(view.started_at, view.weather)))


def list_log_rows(connection: sa.Connection, camera_id: int, start: datetime, stop: datetime) -> list[ViewRow]:
    """Return the rows of the correction log whose span overlaps `start` to `stop`, in the order of the log."""
    row = corrections.c
    query = corrections.select().where(row.camera_id == camera_id, row.ended_at > start, row.started_at < stop)
    return list(connection.execute(query.order_by(row.number)))


def count_predictions(connection: sa.Connection, camera_id: int, first: date, last: date) -> list[PredictionCount]:
    """Count the classified frames by day, model, predicted weather and imported label."""
    row = observations.c
    keys = row["local_date", "model", "weather", "label"]
    query = sa.select(*keys, sa.func.count()).group_by(*keys).order_by(row.local_date, row.model)
    query = query.where(row.camera_id == camera_id, row.local_date.between(first, last), row.status == STATUS_OK)
    return list(map(PredictionCount._make, connection.execute(query)))
