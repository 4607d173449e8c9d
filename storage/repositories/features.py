"""Stored feature vectors with their observations, for training and reclassification."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from itertools import batched
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.connection import upsert_rows
from weathercam.storage.database.tables import features, observations, pictures
from weathercam.storage.repositories.feature_retention import match_unpruned_frames
from weathercam.storage.repositories.observations import OBSERVATION_COLUMNS, Observation

QUERY_BATCH_SIZE = 500

_row = observations.c


class FeatureRow(NamedTuple):
    id: int
    local_date: date
    vector: bytes  # empty for a frame with a night verdict
    observation: Observation

    @property
    def observed_at(self) -> datetime:
        return self.observation.observed_at


_SELECT_FEATURE_ROWS = (
    sa.select(_row.id, _row.local_date, features.c.vector, *OBSERVATION_COLUMNS)
    .outerjoin_from(observations, features)
    .order_by(_row.observed_at)
)


def list_features_at(
    connection: sa.Connection, camera_id: int, version: str, times: Sequence[datetime]
) -> list[FeatureRow]:
    query = _SELECT_FEATURE_ROWS.where(_row.camera_id == camera_id, features.c.version == version)
    batches = batched(times, QUERY_BATCH_SIZE, strict=False)
    queries = (query.where(_row.observed_at.in_(batch)) for batch in batches)
    return [row for batch_query in queries for row in _fetch_feature_rows(connection, batch_query)]


def get_feature_page(
    connection: sa.Connection,
    camera_id: int,
    version: str,
    after: datetime | None,
    limit: int,
    *,
    include_night: bool,
    skip_pruned_days: bool,
) -> list[FeatureRow]:
    """Return frames with features of `version` and, if `include_night` is set, frames with a night verdict."""
    has_features = features.c.version == version
    is_selected = has_features | _row.has_night_verdict if include_night else has_features
    query = _SELECT_FEATURE_ROWS.where(_row.camera_id == camera_id, is_selected).limit(limit)
    if skip_pruned_days:
        query = query.where(match_unpruned_frames(connection, camera_id))
    return _fetch_feature_rows(connection, query.where(_row.observed_at > after) if after else query)


def find_outdated_features(
    connection: sa.Connection, camera_id: int, version: str
) -> tuple[list[tuple[int, datetime]], int]:
    """Find features not of `version`. Return the id and time of those that have an image, and the count of all."""
    query = sa.select(_row.id, _row.observed_at).join_from(observations, features)
    query = query.where(_row.camera_id == camera_id, features.c.version != version)
    count = connection.scalar(query.with_only_columns(sa.func.count())) or 0
    with_image = query.join(pictures, pictures.c.observation_id == _row.id).order_by(_row.observed_at)
    return [(row.id, row.observed_at) for row in connection.execute(with_image)] if count else [], count


def save_features(connection: sa.Connection, version: str, by_id: Mapping[int, bytes]) -> None:
    rows = [{"observation_id": key, "version": version, "vector": vector} for key, vector in by_id.items()]
    upsert_rows(connection, features, rows)


def _fetch_feature_rows(connection: sa.Connection, query: sa.Executable) -> list[FeatureRow]:
    return [
        FeatureRow(row_id, local_date, vector or b"", Observation(*values))
        for row_id, local_date, vector, *values in connection.execute(query)
    ]
