"""The JPEG thumbnails of observations. Only files listed in the `pictures` table are ever deleted."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import sqlalchemy as sa

from weathercam.storage.database.tables import observations, pictures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImageStore:
    directory: Path

    def get_path(self, camera_id: int, observed_at: datetime) -> Path:
        return self.directory / f"{camera_id}/{observed_at.astimezone(UTC):%Y-%m-%d/%Y%m%dT%H%M%SZ}.jpg"

    def read_image(self, camera_id: int, observed_at: datetime) -> bytes | None:
        try:
            return self.get_path(camera_id, observed_at).read_bytes()
        except OSError:
            return None

    def save_images(
        self,
        connection: sa.Connection,
        camera_id: int,
        today: date,
        jpegs: Iterable[tuple[int, datetime, bytes]],
        source_camera_id: int | None = None,
    ) -> None:
        """Save each (observation id, time, JPEG). A write error is only logged: the observation is stored."""
        rows = []
        for observation_id, observed_at, jpeg in jpegs:
            path = self.get_path(camera_id, observed_at)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(jpeg)
            except OSError as error:
                log.warning("cannot save the image %s: %s", path, error.strerror)
                self.delete_file(camera_id, observed_at)
                break
            rows.append({"observation_id": observation_id, "camera_id": camera_id, "kept_on": today, "size": len(jpeg)})
        if rows:
            connection.execute(pictures.insert().values(source_camera_id=source_camera_id), rows)

    def move_file(self, camera_id: int, old_time: datetime, new_time: datetime) -> None:
        with suppress(OSError):
            os.renames(self.get_path(camera_id, old_time), self.get_path(camera_id, new_time))

    def delete_file(self, camera_id: int, observed_at: datetime) -> None:
        path = self.get_path(camera_id, observed_at)
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()  # fails unless the day's directory is empty


def list_image_times(connection: sa.Connection, camera_id: int, start: datetime, stop: datetime) -> list[datetime]:
    """Return, in order, the times of the observations with an image and `start <= observed_at < stop`."""
    row = observations.c
    query = sa.select(row.observed_at).join_from(observations, pictures).order_by(row.observed_at)
    query = query.where(row.camera_id == camera_id, row.observed_at >= start, row.observed_at < stop)
    return list(connection.scalars(query))


def list_images_taken_by(connection: sa.Connection, camera_id: int) -> list[tuple[int, datetime]]:
    """Return the camera id and time under which each of the camera's images, or a site's copy of one, is stored."""
    query = sa.select(pictures.c.camera_id, observations.c.observed_at).join_from(pictures, observations)
    is_taken = (pictures.c.camera_id == camera_id) | (pictures.c.source_camera_id == camera_id)
    return [(row.camera_id, row.observed_at) for row in connection.execute(query.where(is_taken))]
