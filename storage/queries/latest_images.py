"""Finds the image that represents each camera now, in a fixed number of queries that read no long history."""

from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa

from weathercam.storage.database.tables import (
    STATUS_NIGHT,
    STATUS_OK,
    UtcDateTime,
    cameras,
    observations,
    pictures,
    totals,
)

HOUR = timedelta(hours=1)

_row = observations.c
_IMAGE_TIME = sa.select(_row.observed_at).join_from(observations, pictures).where(_row.status != STATUS_NIGHT)
_LATEST = _IMAGE_TIME.where(_row.camera_id == cameras.c.id, _row.observed_at == cameras.c.last_observed_at)
_LAST_DAYLIGHT_HOUR = (
    sa.select(totals.c.hour)
    .where(totals.c.camera_id == cameras.c.id, totals.c.status == STATUS_OK, totals.c.corrected == 0)
    .order_by(totals.c.hour.desc())
    .limit(1)
)


def get_latest_image_times(connection: sa.Connection, camera_ids: Collection[int]) -> dict[int, datetime]:
    """Return by camera id the time of the latest observation, or else of the last image of its last daylight hour."""
    query = sa.select(cameras.c.id, _LATEST.scalar_subquery()).where(cameras.c.id.in_(camera_ids))
    times = {camera_id: time for camera_id, time in connection.execute(query) if time}
    query = sa.select(cameras.c.id, _LAST_DAYLIGHT_HOUR.scalar_subquery())
    hours = connection.execute(query.where(cameras.c.id.in_(set(camera_ids) - times.keys())))
    if ranges := [(camera_id, hour - HOUR, hour + 2 * HOUR) for camera_id, hour in hours if hour]:
        columns = sa.column("id", sa.Integer), sa.column("since", UtcDateTime()), sa.column("until", UtcDateTime())
        window = sa.values(*columns, name="ranges").data(ranges).cte("ranges").c
        is_in_range = _row.camera_id == window.id, _row.observed_at >= window.since, _row.observed_at < window.until
        last_time = _IMAGE_TIME.where(*is_in_range).order_by(_row.observed_at.desc()).limit(1).scalar_subquery()
        times |= {camera_id: time for camera_id, time in connection.execute(sa.select(window.id, last_time)) if time}
    return times
