"""Periodic maintenance (pruning, closing episodes, airport reports, retraining) and the heartbeat."""

import logging
from datetime import timedelta
from functools import partial

from weathercam.monitor.alerts.message import DeliveryError
from weathercam.monitor.alerts.transports import run_with_timeout
from weathercam.monitor.alerts.transports.webhook import send_request
from weathercam.monitor.camera_models.retraining import retrain_due_cameras
from weathercam.monitor.camera_models.upgrade import retrain_outdated_cameras
from weathercam.monitor.labels.airport import fetch_due_reports
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.rebuild import rebuild_episodes
from weathercam.storage.database.connection import StorageError
from weathercam.storage.repositories import cameras, episodes
from weathercam.storage.repositories.feature_retention import prune_features

log = logging.getLogger(__name__)


def run_maintenance(station: Station, retraining_budget: timedelta | None = None) -> None:
    """After `retraining_budget`, no further camera is retrained for a new network."""
    try:
        station.prune_images()
        _end_episodes_of_removed_cameras(station)
        retrain_outdated_cameras(station, retraining_budget)
        fetch_due_reports(station)
        for camera_id in station.camera_ids.values():
            prune_features(station.database, camera_id, station.config.features.keep_days)
    except StorageError as error:
        log.warning("Maintenance is postponed: %s", error)
    retrain_due_cameras(station)


def _end_episodes_of_removed_cameras(station: Station) -> None:
    """A camera that is no longer in the config gets no observation that would end its open episode."""
    with station.database.begin_read() as connection:
        open_camera_ids = episodes.list_cameras_with_open_episode(connection)
        removed_cameras = [
            row
            for row in cameras.list_cameras(connection)
            if row.id in open_camera_ids and row.name not in station.record_configs
        ]
    for camera in removed_cameras:
        if last_observed_at := camera.last_observed_at:
            with station.database.begin_write() as connection:
                rebuild_episodes(connection, camera.id, last_observed_at, last_observed_at)


def send_heartbeat(url: str | None) -> None:
    """GET `url` for a dead man's switch, unless it is None. A failure is logged and not retried."""
    if url:
        try:
            run_with_timeout((url, "heartbeat"), partial(send_request, "GET", url))
        except DeliveryError as error:
            log.warning("the heartbeat was not received: %s", error)
