"""What live rounds and rebuilds both store for a site: its smoothing state and its images."""

from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import Connection

from weathercam.monitor.station import Station
from weathercam.recognition.models.smoothing import SmoothingState
from weathercam.storage.database.tables import SCOPE_LIVE
from weathercam.storage.repositories import recognition_state, sites
from weathercam.storage.repositories.sites import Frame


def load_smoothing(connection: Connection, site_id: int) -> SmoothingState:
    return SmoothingState.from_bytes(
        recognition_state.load_recognition_state(connection, site_id, SCOPE_LIVE).smoothing
    )


def save_smoothing(connection: Connection, site_id: int, smoothing: SmoothingState) -> None:
    recognition_state.save_recognition_state(connection, site_id, SCOPE_LIVE, smoothing=smoothing.to_bytes())


def copy_image(connection: Connection, station: Station, candidates: Iterable[Frame], site_frame: Frame) -> None:
    """Give `site_frame` the image of the first of `candidates` that has one.

    It is a copy, so that pruning keeps the site's evidence independently of the camera's.
    """
    if not station.config.pictures.keep_days:
        return
    observation_id, site_id, observation = site_frame
    for frame in candidates:
        if jpeg := station.image_store.read_image(frame.camera_id, frame.observation.observed_at):
            sites.delete_image_row(connection, observation_id)
            images, today = [(observation_id, observation.observed_at, jpeg)], datetime.now(UTC).date()
            station.image_store.save_images(connection, site_id, today, images, source_camera_id=frame.camera_id)
            return
