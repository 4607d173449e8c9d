"""Observation queries for the web pages. No query reads more rows as the history grows."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from weathercam.storage.database.tables import EFFECTIVE_WEATHER, UtcDateTime, observations, pictures

MAX_REVIEW_ROWS = 20_000  # the 30 days of images that four cameras retain by default


@dataclass(frozen=True)
class ObservationRow:
    id: int
    camera_id: int
    observed_at: datetime
    origin: str
    interval_s: int
    status: str
    reason: str | None
    weather: str | None  # the prediction, regardless of `correction`
    confidence: float | None
    stage: str | None
    visibility_m: int | None
    label: str | None
    correction: str | None
    has_image: bool
    condition: str  # the effective weather or, if there is none, the status


_row = observations.c
_HAS_IMAGE = pictures.c.observation_id.is_not(None)
_SELECT_OBSERVATIONS = sa.select(  # in the order of ObservationRow's fields
    *_row["id", "camera_id", "observed_at", "origin", "spacing_s", "status", "reason", "weather", "confidence"],
    *_row["stage", "visibility_m", "label", "correction"],
    _HAS_IMAGE,
    sa.func.coalesce(EFFECTIVE_WEATHER, _row.status),
).outerjoin_from(observations, pictures)
_OF_CAMERA = _SELECT_OBSERVATIONS.where(_row.camera_id == sa.bindparam("camera")).limit(1)
_AT_OR_AFTER = _OF_CAMERA.where(_row.observed_at >= sa.bindparam("at")).order_by(_row.observed_at)
_BEFORE = _OF_CAMERA.where(_row.observed_at < sa.bindparam("at")).order_by(_row.observed_at.desc())


def _fetch_all(connection: sa.Connection, query: sa.Executable, **values: object) -> list[ObservationRow]:
    return [ObservationRow(*row) for row in connection.execute(query, values)]


def _fetch_first(connection: sa.Connection, query: sa.Executable, **values: object) -> ObservationRow | None:
    return next(iter(_fetch_all(connection, query, **values)), None)


def get_observation(connection: sa.Connection, observation_id: int) -> ObservationRow | None:
    return _fetch_first(connection, _SELECT_OBSERVATIONS.where(_row.id == observation_id))


def find_observation_from(connection: sa.Connection, camera_id: int, timestamp: datetime) -> ObservationRow | None:
    return _fetch_first(connection, _AT_OR_AFTER, camera=camera_id, at=timestamp)


def find_observation_before(connection: sa.Connection, camera_id: int, timestamp: datetime) -> ObservationRow | None:
    return _fetch_first(connection, _BEFORE, camera=camera_id, at=timestamp)


def list_observations(
    connection: sa.Connection, camera_id: int, start: datetime, stop: datetime, limit: int
) -> list[ObservationRow]:
    return _fetch_all(connection, _AT_OR_AFTER.where(_row.observed_at < stop).limit(limit), camera=camera_id, at=start)


def sample_observations(
    connection: sa.Connection, camera_id: int, first: datetime, last: datetime, step_s: int
) -> list[ObservationRow]:
    """Return the observations at `first` and `last` and the first in each `step_s`, with one index lookup per step."""
    offsets = range(0, int((last - first).total_seconds()), step_s)
    starts = [(first + timedelta(seconds=offset),) for offset in offsets] + [(last,)]
    steps = sa.values(sa.column("at", UtcDateTime()), name="steps").data(starts).cte("steps")
    candidate = observations.alias("near").c
    nearest = sa.select(candidate.id).where(candidate.camera_id == camera_id, candidate.observed_at >= steps.c.at)
    nearest = nearest.order_by(candidate.observed_at).limit(1)
    ids = set(connection.scalars(sa.select(nearest.scalar_subquery()).select_from(steps)))
    return _fetch_all(connection, _SELECT_OBSERVATIONS.where(_row.id.in_(ids)).order_by(_row.observed_at))


def list_review_candidates(
    connection: sa.Connection, camera_id: int | None, start: ObservationRow | None, limit: int
) -> list[ObservationRow]:
    """Return recent unlabelled observations that have an image, by ascending confidence, beginning at `start`."""
    if camera_id is None:
        newest = sa.select(pictures.c.observation_id).order_by(pictures.c.observation_id.desc())
        newest = newest.where(pictures.c.source_camera_id.is_(None))  # a site's copy cannot train a model
    else:
        newest = sa.select(_row.id).where(_row.camera_id == camera_id).order_by(_row.observed_at.desc())
    unlabelled = _row.confidence.is_not(None), _row.correction.is_(None), _row.label.is_(None)
    is_recent = _row.id.in_(newest.limit(MAX_REVIEW_ROWS).correlate(None))
    query = _SELECT_OBSERVATIONS.where(is_recent, _HAS_IMAGE, *unlabelled)
    if start and start.confidence is not None:
        query = query.where(sa.tuple_(_row.confidence, _row.id) >= (start.confidence, start.id))
    return _fetch_all(connection, query.order_by(_row.confidence, _row.id).limit(limit))
