"""Prunes the feature vectors of old live frames to one an hour. Labelled, corrected and replayed frames keep theirs.

`cameras.features_pruned_before` records the progress, so each day is read once.
"""

from datetime import date, timedelta
from itertools import batched, groupby

import sqlalchemy as sa

from weathercam.storage.database.connection import Database
from weathercam.storage.database.tables import (
    HAS_LABEL_COLUMN,
    ORIGIN_LIVE,
    STATUS_OK,
    cameras,
    features,
    observations,
    totals,
)
from weathercam.storage.repositories.cameras import lock_camera, update_camera

SAMPLE_INTERVAL_S = 3600  # that of airport reports, so that labels imported later can still be trained on
DELETE_BATCH_SIZE = 500

_row = observations.c
_CAMERA_ID = sa.bindparam("camera", type_=sa.Integer)
_SELECT_PRUNED_BEFORE = sa.select(cameras.c.features_pruned_before).where(cameras.c.id == _CAMERA_ID)
_SELECT_OLDEST_RETAINED_DATE = (
    sa.select(totals.c.local_date)
    .distinct()
    .where(totals.c.camera_id == _CAMERA_ID)
    .order_by(totals.c.local_date.desc())
    .offset(sa.bindparam("offset"))
    .limit(1)
)


def prune_features(database: Database, camera_id: int, keep_days: int) -> None:
    """`keep_days` counts only days with observations, so a forward clock jump or an outage prunes nothing."""
    with database.begin_read() as connection:
        cutoff = connection.scalar(_SELECT_OLDEST_RETAINED_DATE, {"camera": camera_id, "offset": keep_days - 1})
        if not cutoff or (start := _get_pruned_before(connection, camera_id)) >= cutoff:
            return
        is_due = _match_live_frames(camera_id, before=cutoff) & (_row.local_date >= start)
        days = connection.scalars(sa.select(_row.local_date).distinct().where(is_due).order_by(_row.local_date)).all()
    for day in days:
        with database.begin_write() as connection:
            _prune_day(connection, camera_id, day)


def match_unpruned_frames(connection: sa.Connection, camera_id: int) -> sa.ColumnElement[bool]:
    """Match the observations of `camera_id` that pruning has not reached."""
    return (_row.origin != ORIGIN_LIVE) | (_row.local_date >= _get_pruned_before(connection, camera_id))


def count_pruned_frames(connection: sa.Connection, camera_id: int) -> int:
    """Count the classified frames of the pruned days, including those that keep a vector."""
    is_pruned = _match_live_frames(camera_id, before=_get_pruned_before(connection, camera_id))
    return connection.scalar(sa.select(sa.func.count()).where(is_pruned, _row.status == STATUS_OK)) or 0


def _get_pruned_before(connection: sa.Connection, camera_id: int) -> date:
    return connection.scalar(_SELECT_PRUNED_BEFORE, {"camera": camera_id}) or date.min


def _match_live_frames(camera_id: int, *, before: date) -> sa.ColumnElement[bool]:
    return (_row.camera_id == camera_id) & (_row.origin == ORIGIN_LIVE) & (_row.local_date < before)


def _prune_day(connection: sa.Connection, camera_id: int, day: date) -> None:
    lock_camera(connection, camera_id)
    next_day = day + timedelta(days=1)
    query = sa.select(_row.id, _row.observed_at, HAS_LABEL_COLUMN.label("has_label"))
    query = query.join_from(observations, features).where(_match_live_frames(camera_id, before=next_day))
    rows = sorted(connection.execute(query.where(_row.local_date == day)), key=lambda row: row.observed_at)
    hours = groupby(rows, lambda row: row.observed_at.timestamp() // SAMPLE_INTERVAL_S)
    observation_ids = [row.id for _, (_, *later_rows) in hours for row in later_rows if not row.has_label]
    for batch in batched(observation_ids, DELETE_BATCH_SIZE, strict=False):
        connection.execute(features.delete().where(features.c.observation_id.in_(batch)))
    update_camera(connection, camera_id, features_pruned_before=next_day)
