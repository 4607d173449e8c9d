"""Reads the observations of a site's cameras, and the source of the site's images."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.tables import ORIGIN_MANUAL, observations, pictures
from weathercam.storage.repositories.observations import OBSERVATION_COLUMNS, Observation

_row = observations.c
_SELECT_FRAMES = (
    sa.select(_row.id, _row.camera_id, *OBSERVATION_COLUMNS)
    .where(_row.camera_id.in_(sa.bindparam("cameras", expanding=True)), _row.origin != ORIGIN_MANUAL)
    .where(_row.observed_at >= sa.bindparam("first"), _row.observed_at <= sa.bindparam("last"))
    .order_by(_row.observed_at, _row.camera_id)
)


class Frame(NamedTuple):
    """A stored observation, without its correction."""

    id: int
    camera_id: int
    observation: Observation


def list_frames(connection: sa.Connection, camera_ids: Collection[int], first: datetime, last: datetime) -> list[Frame]:
    """Return the frames of `camera_ids` from `first` to `last`, in time order."""
    rows = connection.execute(_SELECT_FRAMES, {"cameras": list(camera_ids), "first": first, "last": last})
    return [Frame(row_id, camera_id, Observation(*values)) for row_id, camera_id, *values in rows]


def delete_image_row(connection: sa.Connection, observation_id: int) -> None:
    connection.execute(pictures.delete().where(pictures.c.observation_id == observation_id))


def find_image_source(connection: sa.Connection, site_id: int, observed_at: datetime) -> int | None:
    """Return the id of the camera whose image the site's observation has."""
    query = sa.select(pictures.c.source_camera_id).join_from(observations, pictures)
    camera_id: int | None = connection.scalar(query.where(_row.camera_id == site_id, _row.observed_at == observed_at))
    return camera_id
