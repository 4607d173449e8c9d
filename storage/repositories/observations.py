"""Inserts, updates, deletes and reads observations in time order."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from itertools import batched
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.tables import (
    EFFECTIVE_CONFIDENCE,
    EFFECTIVE_STATUS,
    EFFECTIVE_WEATHER,
    IS_CORRECTED,
    ORIGIN_MANUAL,
    SCOPE_LIVE,
    UtcDateTime,
    alerts,
    cameras,
    features,
    observations,
    pictures,
)
from weathercam.storage.repositories.cameras import CameraRow, lock_camera, update_camera
from weathercam.storage.repositories.closed_months import IS_ROW_CLOSED
from weathercam.storage.repositories.corrections import HAS_FRAME_CORRECTION
from weathercam.storage.repositories.recognition_state import save_recognition_state

PAGE_ROWS = 500


@dataclass(frozen=True)
class Observation:
    observed_at: datetime
    origin: str
    interval_s: int
    status: str
    reason: str | None = None
    weather: str | None = None
    confidence: float | None = None
    stage: str | None = None
    model: str | None = None
    visibility_m: int | None = None
    visibility_low_m: int | None = None
    visibility_high_m: int | None = None
    probabilities: bytes | None = None
    is_confirmed: bool = False
    has_night_verdict: bool = False
    is_muted: bool = False

    def __str__(self) -> str:
        if self.weather:
            detail = "corrected" if self.confidence is None else f"{self.confidence:.0%}, {self.stage}"
            return f"{self.weather} ({detail})"
        return f"{self.status}: {self.reason}" if self.reason else self.status

    def to_effective(self) -> EffectiveObservation:
        values = self.observed_at, self.interval_s, self.origin, self.status, self.weather, self.confidence
        return EffectiveObservation(*values, is_confirmed=self.is_confirmed, has_night_verdict=self.has_night_verdict)


class EffectiveObservation(NamedTuple):
    """The fields that totals and episodes need. `periods` applies the corrections."""

    observed_at: datetime
    interval_s: int
    origin: str
    status: str
    weather: str | None
    confidence: float | None
    corrected: bool = False
    is_confirmed: bool = False  # by temporal smoothing; false for a correction and for a row of release 0.1.0
    is_entry: bool = False  # part of a time range that a person entered
    until: datetime | None = None  # the exact end, where an entry starts or ends within a frame or covers it
    has_night_verdict: bool = False  # without `weather`, the frame shows that there is no fog


_row, _neighbour = observations.c, observations.alias("neighbour").c
_COLUMN_BY_FIELD = {field.name: field.name for field in fields(Observation)} | {"interval_s": "spacing_s"}
OBSERVATION_COLUMNS = [_row[name] for name in _COLUMN_BY_FIELD.values()]  # in the order of the fields
_OF_CAMERA = _row.camera_id == sa.bindparam("camera")
_FIRST, _LAST = sa.bindparam("first", type_=UtcDateTime()), sa.bindparam("last", type_=UtcDateTime())
_IN_RANGE = _OF_CAMERA & _row.observed_at.between(_FIRST, _LAST)
_IS_FRAME = _row.origin != ORIGIN_MANUAL
_SELECT_TIMES = sa.select(_row.observed_at).where(_IN_RANGE, _IS_FRAME)
_SELECT_IDS = sa.select(_row.observed_at, _row.id).where(_IN_RANGE)
_SELECT_REASON = sa.select(_row.reason).where(_IN_RANGE)
_INSERT = observations.insert()
_UPDATE = observations.update().where(_row.id == sa.bindparam("key"))
_neighbours = sa.select(_neighbour.observed_at).where(_neighbour.camera_id == sa.bindparam("camera")).limit(1)
_previous = _neighbours.where(_neighbour.observed_at < _FIRST).order_by(_neighbour.observed_at.desc())
_next = _neighbours.where(_neighbour.observed_at > _LAST).order_by(_neighbour.observed_at)
_SELECT_NEXT_TIME = sa.select(_next.scalar_subquery())
_SELECT_PAGE_END = _next.offset(PAGE_ROWS)
_previous_frame, _next_frame = (
    query.where(_neighbour.origin != ORIGIN_MANUAL).scalar_subquery() for query in (_previous, _next)
)
_SELECT_FRAMES_AROUND = (
    sa.select(*_row["observed_at", "spacing_s", "origin", "status", "weather", "confidence", "is_confirmed"])
    .add_columns(_row.has_night_verdict)
    .where(_OF_CAMERA, _IS_FRAME)
    .where(_row.observed_at.between(sa.func.coalesce(_previous_frame, _FIRST), sa.func.coalesce(_next_frame, _LAST)))
    .order_by(_row.observed_at)
)
_SELECT_FILLED_SLOTS = sa.text(
    "SELECT camera_id, observed_at FROM observations JOIN "
    "unnest(CAST(:cameras AS integer[]), CAST(:times AS timestamptz[])) AS slots (camera_id, observed_at) "
    "USING (camera_id, observed_at)"
)


def insert_observations(connection: sa.Connection, camera: CameraRow, batch: Sequence[Observation]) -> list[int]:
    """Return the new ids in the order of `batch`."""
    if not batch:
        return []
    connection.execute(_INSERT, [_build_row(camera, observation) for observation in batch])
    # RETURNING needs SQLite 3.35, and RHEL 9 has 3.34.
    times = [observation.observed_at for observation in batch]
    rows = connection.execute(_SELECT_IDS, {"camera": camera.id, "first": min(times), "last": max(times)})
    ids = {row.observed_at: row.id for row in rows}
    return [ids[observed_at] for observed_at in times]


def update_observations(
    connection: sa.Connection, by_id: Mapping[int, Observation], *, replace_first_report: bool = False
) -> None:
    """Overwrite each row but for its time and origin, and its `first_` columns only with `replace_first_report`.

    Rows in closed months are not updated.
    """
    rows = []
    for row_id, observation in by_id.items():
        row = _get_columns(observation) | (_get_first_report(observation) if replace_first_report else {})
        del row["observed_at"], row["origin"]
        rows.append(row | {"key": row_id})
    if rows:
        connection.execute(_UPDATE.where(~IS_ROW_CLOSED), rows)


def get_observation_times(connection: sa.Connection, camera_id: int, first: datetime, last: datetime) -> set[datetime]:
    """Return the times of the frames. A row that an entry added gives up its time to a frame."""
    return set(connection.scalars(_SELECT_TIMES, {"camera": camera_id, "first": first, "last": last}))


def get_time_after(connection: sa.Connection, camera_id: int, timestamp: datetime) -> datetime | None:
    """Return the time of the first observation after `timestamp`."""
    next_time: datetime | None = connection.scalar(_SELECT_NEXT_TIME, {"camera": camera_id, "last": timestamp})
    return next_time


def find_reason(connection: sa.Connection, camera_id: int, observed_at: datetime) -> str | None:
    parameters = {"camera": camera_id, "first": observed_at, "last": observed_at}
    reason: str | None = connection.scalar(_SELECT_REASON, parameters)
    return reason


def get_time_range(connection: sa.Connection, camera_id: int) -> tuple[datetime, datetime] | None:
    """Return the times of the camera's first and last observations."""
    query = sa.select(_row.observed_at).where(_row.camera_id == camera_id).limit(1)
    first = connection.scalar(query.order_by(_row.observed_at))
    last = connection.scalar(query.order_by(_row.observed_at.desc()))
    return (first, last) if first and last else None


def get_time_before(connection: sa.Connection, camera_id: int, timestamp: datetime, row_count: int) -> datetime:
    """Return the time of the observation `row_count` rows before `timestamp`, or of the first if there are fewer."""
    earlier = sa.select(_row.observed_at).where(_row.camera_id == camera_id, _row.observed_at < timestamp)
    page = earlier.order_by(_row.observed_at.desc()).limit(row_count).subquery()
    return connection.scalar(sa.select(sa.func.min(page.c.observed_at))) or timestamp


def get_latest_observations(connection: sa.Connection) -> dict[int, Observation]:
    """Return each camera's most recent observation by camera id, with any correction applied."""
    # A subquery, because with a join SQLite would scan every observation.
    is_latest = _neighbour.camera_id == cameras.c.id, _neighbour.observed_at == cameras.c.last_observed_at
    latest_ids = sa.select(sa.select(_neighbour.id).where(*is_latest).scalar_subquery()).select_from(cameras)
    query = sa.select(
        *_row["camera_id", "observed_at", "origin", "spacing_s"],
        *(EFFECTIVE_STATUS, _row.reason, EFFECTIVE_WEATHER, EFFECTIVE_CONFIDENCE),
        *_row["stage", "model", "visibility_m", "visibility_low_m", "visibility_high_m"],
    ).where(_row.id.in_(latest_ids))
    return {camera_id: Observation(*values) for camera_id, *values in connection.execute(query)}


def iter_frames_around(
    connection: sa.Connection, camera_id: int, first: datetime, last: datetime
) -> Iterator[EffectiveObservation]:
    """Yield the frames from `first` to `last`, and one more on each side, without corrections."""
    rows = connection.execute(_SELECT_FRAMES_AROUND, {"camera": camera_id, "first": first, "last": last})
    for observed_at, interval_s, origin, status, weather, confidence, is_confirmed, has_night_verdict in rows:
        values = observed_at, interval_s, origin, status, weather, confidence
        yield EffectiveObservation(*values, is_confirmed=bool(is_confirmed), has_night_verdict=bool(has_night_verdict))


def find_page_end(connection: sa.Connection, camera_id: int, start: datetime) -> datetime | None:
    """Return the time of the observation that has PAGE_ROWS rows between `start` and itself."""
    page_end: datetime | None = connection.scalar(_SELECT_PAGE_END, {"camera": camera_id, "last": start})
    return page_end


def list_filled_slots(connection: sa.Connection, slots: Collection[tuple[int, datetime]]) -> list[tuple[int, datetime]]:
    """Return those `slots`, each a camera id and a time, that have an observation. PostgreSQL only."""
    arrays = {"cameras": [camera_id for camera_id, _ in slots], "times": [timestamp for _, timestamp in slots]}
    rows = connection.execute(_SELECT_FILLED_SLOTS, arrays)
    return [(row.camera_id, row.observed_at.astimezone(UTC)) for row in rows]


def update_local_times(connection: sa.Connection, camera: CameraRow) -> None:
    """Recompute `local_date` and `local_time` for `camera.zone`."""
    rows = connection.execute(sa.select(_row.id, _row.observed_at).where(_row.camera_id == camera.id)).all()
    for batch in batched(rows, PAGE_ROWS, strict=False):
        connection.execute(_UPDATE, [{"key": row.id} | _get_local_columns(camera, row.observed_at) for row in batch])


def get_uncorrected_origins(connection: sa.Connection, camera_id: int, first: datetime, last: datetime) -> set[str]:
    return set(connection.scalars(sa.select(_row.origin).where(_match_uncorrected(camera_id, first, last)).distinct()))


def get_uncorrected_times(
    connection: sa.Connection, camera_id: int, first: datetime, last: datetime, **filters: str
) -> set[datetime]:
    """Return the times of the uncorrected observations whose columns equal `filters`."""
    query = sa.select(_row.observed_at).where(_match_uncorrected(camera_id, first, last))
    return set(connection.scalars(query.filter_by(**filters)))


def move_observation(
    connection: sa.Connection, camera: CameraRow, old_time: datetime, new_time: datetime, origin: str
) -> None:
    statement = observations.update().filter_by(camera_id=camera.id, observed_at=old_time)
    connection.execute(statement.values(observed_at=new_time, origin=origin, **_get_local_columns(camera, new_time)))
    if lock_camera(connection, camera.id).last_observed_at == old_time:
        update_camera(connection, camera.id, last_observed_at=new_time)


def delete_observations(
    connection: sa.Connection, camera_id: int, times: Collection[datetime], **filters: str
) -> list[datetime]:
    """Delete the uncorrected observations at `times` whose columns equal `filters`, and return their times."""
    condition = _match_uncorrected(camera_id, min(times), max(times)) & _row.observed_at.in_(times)
    rows = connection.execute(sa.select(_row.id, _row.observed_at).where(condition).filter_by(**filters)).all()
    ids, deleted_times = [row.id for row in rows], [row.observed_at for row in rows]
    connection.execute(alerts.update().where(alerts.c.observation_id.in_(ids)).values(observation_id=None))
    for id_column in (features.c.observation_id, pictures.c.observation_id, _row.id):
        connection.execute(sa.delete(id_column.table).where(id_column.in_(ids)))
    if lock_camera(connection, camera_id).last_observed_at in deleted_times:
        frame_times = sa.select(_row.observed_at).where(_row.camera_id == camera_id, _IS_FRAME)
        last_observed_at = connection.scalar(frame_times.order_by(_row.observed_at.desc()).limit(1))
        update_camera(connection, camera_id, last_observed_at=last_observed_at)
        if not last_observed_at:
            save_recognition_state(connection, camera_id, SCOPE_LIVE)
    return deleted_times


def _match_uncorrected(camera_id: int, first: datetime, last: datetime) -> sa.ColumnElement[bool]:
    """Match the frames that may be moved or deleted: in an open month, and with no correction of their own."""
    is_in_range = (_row.camera_id == camera_id) & _row.observed_at.between(first, last)
    return is_in_range & _IS_FRAME & ~IS_ROW_CLOSED & ~(IS_CORRECTED & HAS_FRAME_CORRECTION)


def _get_local_columns(camera: CameraRow, observed_at: datetime) -> dict[str, object]:
    local_time = observed_at.astimezone(camera.zone)
    return {"local_date": local_time.date(), "local_time": local_time.isoformat()}


def _get_columns(observation: Observation) -> dict[str, object]:
    return {column: getattr(observation, field) for field, column in _COLUMN_BY_FIELD.items()}


def _get_first_report(observation: Observation) -> dict[str, object]:
    return {f"first_{field}": getattr(observation, field) for field in ("weather", "confidence", "model")}


def _build_row(camera: CameraRow, observation: Observation) -> dict[str, object]:
    row = _get_columns(observation) | _get_first_report(observation) | {"camera_id": camera.id}
    return row | _get_local_columns(camera, observation.observed_at)
