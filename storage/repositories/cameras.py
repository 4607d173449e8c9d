"""The `cameras` table: name, time zone, active model and tracking state."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy as sa

from weathercam.storage.database.connection import StorageError
from weathercam.storage.database.tables import cameras
from weathercam.storage.daylight import Position

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CameraRow:
    id: int
    name: str
    zone: ZoneInfo
    muted_until: datetime | None
    model_version: int | None
    last_observed_at: datetime | None
    state: dict[str, Any]
    position: Position | None = None
    is_site: bool = False
    site_id: int | None = None
    has_valid_zone: bool = True  # if False, `zone` is UTC

    def is_muted(self, timestamp: datetime) -> bool:
        return self.muted_until is not None and timestamp < self.muted_until


_FIND = cameras.select().where(cameras.c.name == sa.bindparam("name"))
_SELECT_NAMED = cameras.select().where(cameras.c.name.in_(sa.bindparam("names", expanding=True)))
_LOCK = cameras.select().where(cameras.c.id == sa.bindparam("id")).with_for_update(key_share=True)
_UPDATE = cameras.update().where(cameras.c.id == sa.bindparam("camera_id"))
_REGISTER = sa.text(
    "INSERT INTO cameras (name, timezone, latitude, longitude, state) "
    "VALUES (:name, :timezone, :latitude, :longitude, '{}') ON CONFLICT (name) DO NOTHING"
)


@cache
def load_zone(camera_name: str, key: str) -> ZoneInfo:
    """Return UTC, and log it once, if the stored `key` is invalid, so that one row cannot fail a query of all."""
    try:
        return ZoneInfo(key)
    except ZoneInfoNotFoundError, ValueError, TypeError, OSError:
        message = "%s: the database has the unknown time zone %r; using UTC until the config's `timezone` is applied"
        log.warning(message, camera_name, key)
        return ZoneInfo("UTC")


def _parse_camera_row(row: sa.Row[Any]) -> CameraRow:
    zone = load_zone(row.name, row.timezone)
    position = None if row.latitude is None else Position(row.latitude, row.longitude)
    return CameraRow(
        row.id,
        row.name,
        zone,
        row.muted_until,
        row.model_version,
        row.last_observed_at,
        row.state,
        position,
        bool(row.is_site),
        row.site_id,
        has_valid_zone=zone.key == row.timezone,
    )


def register_camera(connection: sa.Connection, name: str, zone: ZoneInfo, position: Position | None = None) -> None:
    connection.execute(_REGISTER, {"name": name, "timezone": zone.key} | _get_position_columns(position))


def set_position(connection: sa.Connection, camera_id: int, position: Position | None) -> None:
    update_camera(connection, camera_id, **_get_position_columns(position))


def _get_position_columns(position: Position | None) -> dict[str, float | None]:
    return position._asdict() if position else dict.fromkeys(Position._fields)


def find_camera(connection: sa.Connection, name: str) -> CameraRow | None:
    row = connection.execute(_FIND, {"name": name}).first()
    return _parse_camera_row(row) if row else None


def list_cameras(connection: sa.Connection, names: Collection[str] | None = None) -> list[CameraRow]:
    """Return the rows of `names`, or else of all cameras and sites, by name."""
    rows = connection.execute(_SELECT_NAMED, {"names": list(names)}) if names else connection.execute(cameras.select())
    return sorted(map(_parse_camera_row, rows), key=lambda camera: camera.name)


def lock_camera(connection: sa.Connection, camera_id: int) -> CameraRow:
    """Return the current row, locked against other writers until the transaction ends."""
    if not (row := connection.execute(_LOCK, {"id": camera_id}).first()):
        raise StorageError("the camera is not in the database yet; `run`, `once` or `replay` registers it")
    return _parse_camera_row(row)


def update_camera(connection: sa.Connection, camera_id: int, **columns: object) -> None:
    connection.execute(_UPDATE, {"camera_id": camera_id, **columns})


def move_members(connection: sa.Connection, old_site_id: int, new_site_id: int) -> None:
    connection.execute(cameras.update().filter_by(site_id=old_site_id).values(site_id=new_site_id))


def delete_camera(connection: sa.Connection, camera_id: int) -> None:
    """Delete a camera that has no observations."""
    connection.execute(cameras.delete().where(cameras.c.id == camera_id))
