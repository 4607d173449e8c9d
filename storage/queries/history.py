"""Bounded queries on one camera's rows in the views."""

from datetime import date, datetime, time, timedelta
from typing import Any

import sqlalchemy as sa

from weathercam.storage.database.tables import HAS_LABEL, corrections, episodes, observations, totals
from weathercam.storage.database.views import VIEWS, weather_daily, weather_episodes
from weathercam.storage.months import format_month
from weathercam.storage.queries.csv_export import SORT_COLUMNS, match_local_dates
from weathercam.storage.repositories.cameras import CameraRow

RECENT_TOTALS_ROW_COUNT = 15_000  # about a year

ViewRow = sa.Row[Any]  # of a view, whose columns are the interface
_SOURCE_TABLES = {"observations": observations, "hourly": totals, "daily": totals, "episodes": episodes}


def get_local_midnight(camera: CameraRow, day: date) -> datetime:
    return datetime.combine(day, time(), camera.zone)


def get_view_page(
    connection: sa.Connection,
    view: str,
    camera: CameraRow,
    *,
    first: date | None,
    last: date | None,
    after: date | int | None,
    limit: int,
) -> list[ViewRow]:
    """Return rows of the local dates `first` to `last` whose sort column exceeds `after`, oldest first."""
    if view not in _SOURCE_TABLES:  # these views have few rows
        rows, sort_key = VIEWS[view], VIEWS[view].c[SORT_COLUMNS[view]]
        page_query = sa.select(rows).where(rows.c.camera == camera.name, *match_local_dates(rows, first, last))
        if after:
            page_query = page_query.where(sort_key > (format_month(after) if isinstance(after, date) else after))
        return list(connection.execute(page_query.order_by(sort_key).limit(limit)))
    # Find the page's key range in the table: a grouping view would aggregate all later rows before a LIMIT.
    table, key = _SOURCE_TABLES[view], _SOURCE_TABLES[view].c[SORT_COLUMNS[view]]
    key_query = sa.select(key).distinct().where(table.c.camera_id == camera.id).order_by(key).limit(limit)
    if first:
        key_query = key_query.where(key >= (first if view == "daily" else get_local_midnight(camera, first)))
    if last:
        stop = last + timedelta(days=1)
        key_query = key_query.where(key < (stop if view == "daily" else get_local_midnight(camera, stop)))
    if after:
        key_query = key_query.where(key > after)
    if not (keys := connection.scalars(key_query).all()):
        return []
    columns = VIEWS[view].c
    query = sa.select(VIEWS[view]).where(columns.camera == camera.name, columns[key.name].between(keys[0], keys[-1]))
    return list(connection.execute(query.order_by(columns[key.name])))


def get_daily_rows(connection: sa.Connection, camera: CameraRow, first: date, last: date) -> dict[date, ViewRow]:
    row = weather_daily.c
    query = sa.select(weather_daily).where(row.camera == camera.name, row.local_date.between(first, last))
    return {daily_row.local_date: daily_row for daily_row in connection.execute(query)}


def list_episodes_before(connection: sa.Connection, camera: CameraRow, stop: datetime, limit: int) -> list[ViewRow]:
    """Return the latest `limit` episodes that started before `stop`, newest first."""
    row = weather_episodes.c
    query = sa.select(weather_episodes).where(row.camera == camera.name, row.started_at < stop)
    return list(connection.execute(query.order_by(row.started_at.desc()).limit(limit)))


def get_episode_classes_by_date(
    connection: sa.Connection, camera: CameraRow, first: date, last: date
) -> dict[date, list[str]]:
    """Return the weather classes of the episodes that started on each local date."""
    row, classes_by_date = episodes.c, dict[date, list[str]]()
    start, stop = get_local_midnight(camera, first), get_local_midnight(camera, last + timedelta(days=1))
    query = sa.select(row.local_date, row.weather).distinct().order_by(row.weather)
    query = query.where(row.camera_id == camera.id, row.started_at >= start, row.started_at < stop)
    for day, weather in connection.execute(query):
        classes_by_date.setdefault(day, []).append(weather)
    return classes_by_date


def list_recent_classes(connection: sa.Connection, camera_id: int) -> set[str]:
    """Return every weather class, custom ones included, in the camera's last RECENT_TOTALS_ROW_COUNT totals."""
    newest = sa.select(totals.c.weather).where(totals.c.camera_id == camera_id).order_by(totals.c.hour.desc())
    return set(connection.scalars(sa.select(newest.limit(RECENT_TOTALS_ROW_COUNT).subquery()).distinct())) - {""}


def is_class_in_use(connection: sa.Connection, name: str) -> bool:
    """Return whether any camera has the weather class `name` in its log, its labels or its totals."""
    conditions = (
        corrections.c.weather == name,
        sa.and_(HAS_LABEL, observations.c.label == name),
        totals.c.weather == name,
    )
    return any(connection.scalar(sa.select(sa.exists().where(condition))) for condition in conditions)
