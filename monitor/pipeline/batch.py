"""Stores a batch of live results in one transaction, isolating any that fails, and then updates their sites."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import sqlalchemy as sa

from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage
from weathercam.monitor.pipeline.ingestion import ingest_live_result
from weathercam.monitor.sites.live import advance_site
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.camera_state import CameraState
from weathercam.monitor.tracking.rebuild import repair_state
from weathercam.storage.database.connection import LIVE_TIMEOUT_S, OutageError, StorageError
from weathercam.storage.database.tables import SCOPE_ARCHIVE, SCOPE_LIVE
from weathercam.storage.repositories.recognition_state import save_recognition_state

type Repair = Callable[[sa.Connection, int], None]  # takes a camera id

ENVIRONMENT_ERRORS = (StorageError, sa.exc.SQLAlchemyError, MemoryError)  # never the fault of a frame or its camera

log = logging.getLogger(__name__)


@dataclass
class BatchOutcome:
    stored_count: int = 0
    has_alerts: bool = False
    errors: dict[int, StorageError] = field(default_factory=dict)  # by the index of each result that was not stored


def store_batch(
    station: Station, batch: Sequence[AcquisitionResult], on_progress: Callable[[], None] = lambda: None
) -> BatchOutcome:
    """Call `on_progress` after each result. Raise StorageError if the database is unavailable; a retry is safe."""
    outcome = _store_results(station, batch, on_progress)
    first_times: dict[str, datetime] = {}
    for result in batch:
        if site_name := result.camera.site:
            first_times[site_name] = min(result.observed_at, first_times.get(site_name, result.observed_at))
    for site_name, since in first_times.items():
        outcome.has_alerts |= advance_site(station, site_name, since)
        on_progress()
    return outcome


def _store_results(
    station: Station, batch: Sequence[AcquisitionResult], on_progress: Callable[[], None]
) -> BatchOutcome:
    try:
        return BatchOutcome(len(batch), _ingest_results(station, batch, on_progress=on_progress))
    except StorageError:
        raise
    except Exception as error:
        log.debug("A batch failed with %s; storing each result separately", type(error).__name__)
    outcome = BatchOutcome()
    for index, result in enumerate(batch):
        on_progress()
        try:
            outcome.has_alerts |= _ingest_with_repairs(station, result)
            outcome.stored_count += 1
        except StorageError:
            raise
        except Exception as error:
            cause = str(getattr(error, "orig", None) or repr(error)).partition("\n")[0]
            subject = f'the observation of "{result.camera.name}" in the database {station.database}'
            outcome.errors[index] = StorageError(f"cannot store {subject}: {cause}")
    return outcome


def _reset_recognition_state(connection: sa.Connection, camera_id: int) -> None:
    for scope in (SCOPE_LIVE, SCOPE_ARCHIVE):
        save_recognition_state(connection, camera_id, scope)


def _reset_camera_state(connection: sa.Connection, camera_id: int) -> None:
    repair_state(connection, camera_id, CameraState())


# Damaged data that parses can still fail later. A repair is committed only if the result that failed then succeeds.
REPAIRS: dict[str, Repair] = {"reference view": _reset_recognition_state, "state": _reset_camera_state}


def _ingest_with_repairs(station: Station, result: AcquisitionResult) -> bool:
    """Store `result`, or else an `error` row. ENVIRONMENT_ERRORS propagate instead."""
    try:
        return _ingest_results(station, [result])
    except ENVIRONMENT_ERRORS:
        raise
    except Exception as error:
        failure = error
    for subject, repair in REPAIRS.items():
        try:
            has_alerts = _ingest_results(station, [result], repair)
        except ENVIRONMENT_ERRORS:
            raise
        except Exception:
            continue
        log.warning("%s: the stored %s was damaged (%r), and has been reset", result.camera.name, subject, failure)
        return has_alerts
    outcome = NoImage(f"cannot judge the picture: {type(failure).__name__}")
    has_alerts = _ingest_results(station, [replace(result, outcome=outcome)])
    log.error("%s: cannot classify the frame of %s", result.camera.name, result.observed_at, exc_info=failure)
    return has_alerts


def _ingest_results(
    station: Station,
    results: Sequence[AcquisitionResult],
    repair: Repair | None = None,
    on_progress: Callable[[], None] = lambda: None,
) -> bool:
    # A fixed lock order prevents deadlock between services; the stable sort keeps each camera's order.
    results = sorted(results, key=lambda result: result.camera.name)
    try:
        with station.database.begin_write(timeout_s=LIVE_TIMEOUT_S) as connection:
            if repair:
                repair(connection, station.camera_ids[results[0].camera.name])
            has_alerts = False
            for result in results:
                has_alerts |= ingest_live_result(connection, station, result)
                on_progress()
            return has_alerts
    except sa.exc.NoResultFound as error:
        raise OutageError(f"a camera's row has disappeared from the database {station.database}") from error
