"""Scheduled and on-demand training in a low-priority subprocess, which releases its memory when it exits."""

import logging
import multiprocessing
import os
import signal
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from multiprocessing.connection import Connection
from typing import Literal

from weathercam.monitor.camera_models.trainer import train_camera_model
from weathercam.monitor.camera_models.training_report import TrainingReport
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.config.schema import Config
from weathercam.monitor.errors import StationError
from weathercam.monitor.logs import configure_logging
from weathercam.monitor.station import Station, open_station
from weathercam.storage.database.connection import StorageError
from weathercam.storage.repositories import cameras, models
from weathercam.storage.repositories.labels import compute_labels_digest

NICENESS = 10
AIRPORT_RETRAINING_PERIOD = timedelta(days=7)  # for a camera with `airport`, unless the config sets `retrain`

log = logging.getLogger(__name__)


def train_in_subprocess(station: Station, camera_name: str) -> TrainingReport:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run_training_process, args=(station.config, camera_name, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            result: TrainingReport | Exception = receiver.recv()
        except EOFError:
            message = f'training "{camera_name}" exited without a result, perhaps out of memory; see the log'
            result = StationError(message)
    child.join()
    if isinstance(result, Exception):
        raise result
    return result


def retrain_due_cameras(station: Station) -> None:
    """Retrain each camera whose labels have changed and whose last attempt is older than its period."""
    for name, config in station.camera_configs.items():
        period = station.config.retrain or (AIRPORT_RETRAINING_PERIOD if config.airport else None)
        try:
            if period and _is_due(station, name, period):
                log.info("Retrained %s", train_in_subprocess(station, name).outcome)
        except (StationError, StorageError, OSError) as error:
            log.warning("%s: retraining is postponed: %s", name, error)


def _is_due(station: Station, name: str, period: timedelta) -> bool:
    with station.database.begin_read() as connection:
        if not (camera := cameras.find_camera(connection, name)):
            return False
        last_attempt = models.get_last_training_attempt(connection, camera.id)
        if last_attempt and abs(datetime.now(UTC) - last_attempt.attempted_at) < period:
            return False
        digest = compute_labels_digest(connection, camera.id, station.model.feature_version)
    return digest is not None and (last_attempt is None or digest != last_attempt.labels_digest)


def _run_training_process(config: Config, camera_name: str, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent terminates this process when it exits
    configure_logging(quiet=True)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    try:
        sender.send(train_camera_model(open_station(config, register=False), camera_name))
    except (StationError, StorageError) as error:
        sender.send(error)
    except Exception:
        log.exception("%s: training failed", camera_name)


@dataclass(frozen=True)
class TrainingRun:
    camera: str
    state: Literal["running", "finished", "failed"]  # a finished run has stored its report
    error: str = ""


class BackgroundTrainer:
    """Trains one camera at a time for the web pages, outside the request thread."""

    def __init__(self, station: Station) -> None:
        self.last_run: TrainingRun | None = None
        self._station = station
        self._start_lock = threading.Lock()

    def start(self, camera: str) -> None:
        with self._start_lock:
            if self.last_run and self.last_run.state == "running":
                raise StationError(f'"{self.last_run.camera}" is still being retrained; try again afterwards')
            self.last_run = TrainingRun(camera, "running")
        threading.Thread(target=self._run, args=(camera,), name="retrain", daemon=True).start()

    def _run(self, camera: str) -> None:
        try:
            train_in_subprocess(self._station, camera)
            self.last_run = TrainingRun(camera, "finished")
        except (StationError, StorageError) as error:
            self.last_run = TrainingRun(camera, "failed", redact_secrets(str(error)))
        except Exception:
            log.exception('retraining "%s" failed', camera)
            self.last_run = TrainingRun(camera, "failed", "See the station's log for the cause.")
