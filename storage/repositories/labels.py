"""The labels on a camera's observations: importing and clearing them, and reading them for training."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.tables import HAS_LABEL, STATUS_OK, features, observations

_row = observations.c
_TRUE_WEATHER = sa.func.coalesce(_row.correction, _row.label)  # a correction overrides an imported label
_HAS_IMPORTED_LABEL = _row.label.is_not(None) | _row.label_visibility_m.is_not(None)


class ObservationLabels(NamedTuple):
    id: int
    observed_at: datetime
    status: str
    weather: str | None
    visibility_m: int | None
    predicted_weather: str | None = None


class LabelRow(NamedTuple):
    observed_at: datetime
    local_date: date
    weather: str | None
    visibility_m: int | None
    feature_version: str | None  # None for a frame that was not classified


def list_labels(connection: sa.Connection, camera_id: int) -> list[LabelRow]:
    """Return the camera's imported labels and corrections, oldest first."""
    query = sa.select(_row.observed_at, _row.local_date, _TRUE_WEATHER, _row.label_visibility_m, features.c.version)
    query = query.outerjoin_from(observations, features).where(_row.camera_id == camera_id, HAS_LABEL)
    return list(map(LabelRow._make, connection.execute(query.order_by(_row.observed_at))))


def compute_labels_digest(connection: sa.Connection, camera_id: int, feature_version: str) -> str | None:
    """Return a digest of `feature_version` and the labels on classified frames, or None if there are no such labels."""
    sums = sa.select(_TRUE_WEATHER, sa.func.sum(_row.id), sa.func.sum(_row.label_visibility_m)).group_by(_TRUE_WEATHER)
    is_daylight_frame = (_row.status == STATUS_OK) & _row.has_night_verdict.is_not(True)
    rows = connection.execute(sums.where(_row.camera_id == camera_id, HAS_LABEL, is_daylight_frame)).all()
    return hashlib.sha256(repr([feature_version, *sorted(map(repr, rows))]).encode()).hexdigest() if rows else None


def list_observation_labels(
    connection: sa.Connection, camera_id: int, first: datetime, last: datetime
) -> list[ObservationLabels]:
    """Return every observation from `first` to `last` with its labels, oldest first."""
    return list(_iter_labels(connection, (_row.camera_id == camera_id) & _row.observed_at.between(first, last)))


def iter_labelled_observations(
    connection: sa.Connection, camera_id: int, first: date | None, last: date | None
) -> Iterator[ObservationLabels]:
    """Yield the labelled observations on the local dates `first` to `last` inclusive."""
    return _iter_labels(connection, _match_local_dates(camera_id, first, last) & _HAS_IMPORTED_LABEL)


def set_weather_labels(connection: sa.Connection, values_by_id: Mapping[int, str]) -> None:
    _set_column(connection, _row.label, values_by_id)


def set_visibility_labels(connection: sa.Connection, values_by_id: Mapping[int, int]) -> None:
    _set_column(connection, _row.label_visibility_m, values_by_id)


def clear_labels(
    connection: sa.Connection, camera_id: int, first: date | None, last: date | None, only: str | None
) -> int:
    """Clear both label types, or `only` "weather" or "visibility". Return the number of observations changed."""
    columns_by_type = {"weather": _row.label, "visibility": _row.label_visibility_m}
    columns = [columns_by_type[only]] if only else list(columns_by_type.values())
    condition = _match_local_dates(camera_id, first, last) & sa.or_(*(column.is_not(None) for column in columns))
    return connection.execute(observations.update().where(condition).values(dict.fromkeys(columns))).rowcount


def _match_local_dates(camera_id: int, first: date | None, last: date | None) -> sa.ColumnElement[bool]:
    return (_row.camera_id == camera_id) & _row.local_date.between(first or date.min, last or date.max)


def _iter_labels(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> Iterator[ObservationLabels]:
    columns = _row.id, _row.observed_at, _row.status, _row.label, _row.label_visibility_m, _row.weather
    query = sa.select(*columns).where(condition)
    rows = connection.execute(query.order_by(_row.observed_at).execution_options(yield_per=5000))
    return map(ObservationLabels._make, rows)


def _set_column(connection: sa.Connection, column: sa.ColumnClause[object], values_by_id: Mapping[int, object]) -> None:
    if values_by_id:
        statement = observations.update().where(_row.id == sa.bindparam("key")).values({column: sa.bindparam("value")})
        connection.execute(statement, [{"key": key, "value": value} for key, value in values_by_id.items()])
