"""Retrains, without being asked, each camera whose own model cannot read the features of a new pretrained model.

Training ends with a new version or with the pretrained model active, so a camera is retrained once. An attempt that
fails is repeated a limited number of times. Stored observations are not changed.
"""

import logging
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from weathercam.monitor.camera_models import retraining
from weathercam.monitor.camera_models.registry import format_model_name, load_camera_model
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.errors import StationError
from weathercam.monitor.station import Station
from weathercam.storage.database.connection import StorageError
from weathercam.storage.repositories import cameras, models
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.models import TrainingAttempt

MAX_ATTEMPT_COUNT = 3
RETRY_DELAY = timedelta(minutes=50)  # also keeps a second process from training the camera at the same time
NOTICE_PERIOD = timedelta(days=7)  # for which `status` shows a finished retraining

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class UpgradeNotice:
    camera: str
    state: str  # "pending", "failed" or "finished"
    message: str


def retrain_outdated_cameras(station: Station, time_budget: timedelta | None = None) -> None:
    """Retrain one camera at a time. After `time_budget`, the remaining cameras are left for the next call."""
    started_s = time.monotonic()
    with station.database.begin_read() as connection:
        outdated = [row for row in cameras.list_cameras(connection) if _is_outdated(connection, station, row)]
    for camera in outdated:
        if not (attempt := _claim_attempt(station, camera)):
            continue
        log.info("%s: its model is damaged or for another network; retraining from the stored images", camera.name)
        try:
            report = retraining.train_in_subprocess(station, camera.name)
        except (StationError, StorageError, OSError) as error:
            outcome = redact_secrets(str(error))
            log.warning("%s: retraining for the new network failed: %s", camera.name, outcome)
        else:
            if report.promoted_model:
                outcome = f"{report.promoted_model} is now in service"
            else:
                outcome = f"the starter stays in service; `weathercam train {camera.name}` says why"
            log.info("%s: retrained for the new network: %s\n%s", camera.name, outcome, report.details)
        with station.database.begin_write() as connection:
            attempt = models.get_last_training_attempt(connection, camera.id) or attempt
            models.save_training_attempt(connection, camera.id, replace(attempt, upgrade_outcome=outcome))
        if time_budget is not None and time.monotonic() - started_s >= time_budget.total_seconds():
            return


def list_upgrade_notices(station: Station) -> list[UpgradeNotice]:
    with station.database.begin_read() as connection:
        notices = [_build_notice(connection, station, row) for row in cameras.list_cameras(connection)]
    return [notice for notice in notices if notice]


def _is_outdated(connection: sa.Connection, station: Station, camera: CameraRow) -> bool:
    has_model = camera.name in station.camera_configs and camera.model_version is not None
    return has_model and load_camera_model(connection, station, camera) is None


def _get_upgrade_attempt(connection: sa.Connection, station: Station, camera: CameraRow) -> TrainingAttempt | None:
    """Return the last attempt if it was an automatic one for the current network, which is loaded only if needed."""
    attempt = models.get_last_training_attempt(connection, camera.id)
    if attempt and attempt.upgrade_feature_version and attempt.upgrade_feature_version == station.model.feature_version:
        return attempt
    return None


def _claim_attempt(station: Station, camera: CameraRow) -> TrainingAttempt | None:
    """Record an attempt before it starts, so that one that kills the process counts too. None if none is due."""
    now = datetime.now(UTC)
    with station.database.begin_write() as connection:
        camera = cameras.lock_camera(connection, camera.id)
        previous = _get_upgrade_attempt(connection, station, camera)
        attempt_count = (previous.upgrade_attempt_count or 0) if previous else 0
        if attempt_count >= MAX_ATTEMPT_COUNT or (previous and abs(now - previous.attempted_at) < RETRY_DELAY):
            return None
        if not _is_outdated(connection, station, camera):
            return None
        attempt = TrainingAttempt(now, "", station.model.feature_version, attempt_count + 1)
        models.save_training_attempt(connection, camera.id, attempt)
    return attempt


def _build_notice(connection: sa.Connection, station: Station, camera: CameraRow) -> UpgradeNotice | None:
    attempt = _get_upgrade_attempt(connection, station, camera)
    if camera.model_version is None or not _is_outdated(connection, station, camera):
        if attempt and attempt.upgrade_outcome and datetime.now(UTC) - attempt.attempted_at < NOTICE_PERIOD:
            return UpgradeNotice(camera.name, "finished", f"retrained for the new network: {attempt.upgrade_outcome}")
        return None
    blob = models.get_model_blob(connection, camera.id, camera.model_version, station.model.feature_version)
    defect = "was trained for another network" if blob is None else "is damaged or has other classes"
    prefix = f"{format_model_name(camera.model_version)} {defect}, so the starter is in service."
    is_exhausted = attempt is not None and (attempt.upgrade_attempt_count or 0) >= MAX_ATTEMPT_COUNT
    if not attempt or not (attempt.upgrade_outcome or is_exhausted):
        return UpgradeNotice(camera.name, "pending", f"{prefix} `run` and `once` retrain it automatically")
    next_step = f"now needs `weathercam train {camera.name}`" if is_exhausted else "will be repeated"
    cause = attempt.upgrade_outcome or "the last attempt has not finished"
    return UpgradeNotice(camera.name, "failed", f"{prefix} Retraining failed and {next_step}: {cause}")
