"""The second half of the pipeline, in one transaction: classify, store, track episodes and enqueue alerts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from weathercam.monitor.alerts.outbox import enqueue_alert
from weathercam.monitor.common.clock import MAX_CLOCK_SKEW, MAX_COLLISION_OFFSET, find_free_timestamp
from weathercam.monitor.common.observations import apply_recognition
from weathercam.monitor.pipeline.acquisition import MISSED_REASON_PREFIX, AcquisitionResult, NoImage
from weathercam.monitor.pipeline.classification import classify_results
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.camera_state import CameraState, load_state, save_state
from weathercam.monitor.tracking.live import find_overlap_start, save_live_episodes
from weathercam.monitor.tracking.rebuild import get_horizon, lock_intact_camera, modify_history, rebuild_episodes
from weathercam.recognition.classes import Status
from weathercam.recognition.features.layout import encode_vector
from weathercam.recognition.inference import RecognitionResult
from weathercam.storage.database.tables import ORIGIN_LIVE, SCOPE_ARCHIVE, SCOPE_LIVE
from weathercam.storage.repositories import closed_months, features, observations, totals
from weathercam.storage.repositories.cameras import CameraRow, lock_camera
from weathercam.storage.repositories.images import list_image_times
from weathercam.storage.repositories.observations import Observation

NIGHT_IMAGE_INTERVAL = timedelta(hours=1)  # enough for a person to enter the night's weather

log = logging.getLogger(__name__)


def ingest_live_result(connection: Connection, station: Station, result: AcquisitionResult) -> bool:
    """Take one result from classification to alerts. Idempotent. Return True if it raised an alert."""
    camera = lock_intact_camera(connection, station.camera_ids[result.camera.name], result.camera.timezone)
    if not _exclude_closed_months(connection, camera, [result]):
        return False
    camera = _delete_missed_row(connection, camera, result)
    last_observed_at = camera.last_observed_at
    if last_observed_at and result.observed_at <= last_observed_at <= datetime.now(UTC) + MAX_CLOCK_SKEW:
        ingest_past_results(connection, station, [result], ORIGIN_LIVE)
        return False
    state, slot = load_state(camera), result.observed_at
    gap = slot - (last_observed_at or slot)
    interval_s = result.interval_s or state.estimate_interval_s(gap, result.camera.interval)
    horizon = get_horizon(slot)
    overlap_start = find_overlap_start(connection, camera, slot, horizon)
    free_time: datetime | None = slot
    if overlap_start:
        used_times = observations.get_observation_times(connection, camera.id, slot, slot + MAX_COLLISION_OFFSET)
        free_time = find_free_timestamp(slot, timedelta(seconds=interval_s), used_times)
        state.start_capture_tracker(slot)
    observed_at = free_time or slot
    result = replace(result, observed_at=observed_at, interval_s=interval_s)

    [recognition] = classify_results(connection, station, camera, [result], SCOPE_LIVE)
    if free_time:
        stored = _store_observations(connection, station, camera, [result], [recognition])
        [(observation_id, observation)] = stored.items()
    else:  # the frame still counts towards alerts
        log.warning("%s: the clock was set back, and every second of the slot %s has a row", camera.name, slot)
        observation_id, observation = None, _build_observation(result, recognition, ORIGIN_LIVE, station.model.name)
    _update_sun_check(state, result, recognition)
    ended_episodes = state.apply_observation(observation, result.get_next_auth_backoff(state.auth_backoff))
    save_live_episodes(
        connection, camera, state, observation, ended_episodes, overlap_start=overlap_start, horizon=horizon
    )
    alerts = state.collect_pending_alerts(observation, ended_episodes, camera.is_muted(observed_at), result.camera.site)
    for alert_type, payload in alerts:
        enqueue_alert(connection, station.config, camera, alert_type, observed_at, payload, observation_id)
    save_state(connection, camera.id, state, last_observed_at=observed_at)

    log.info("%s: %s%s", camera.name, observation, "".join(f", alert {alert_type}" for alert_type, _ in alerts))
    return bool(alerts)


def ingest_past_results(
    connection: Connection, station: Station, results: Sequence[AcquisitionResult], origin: str
) -> int:
    """Store one camera's `results`, in time order, without raising alerts. Return the number of new rows.

    Results older than the camera's last observation use SCOPE_ARCHIVE, so that its reference view is not affected.
    """
    camera = lock_intact_camera(connection, station.camera_ids[results[0].camera.name])
    start, end = results[0].observed_at, results[-1].observed_at
    existing_times = observations.get_observation_times(connection, camera.id, start, end)
    if not (new := [result for result in results if result.observed_at not in existing_times]):
        return 0
    new = _exclude_closed_months(connection, camera, new)
    older = [result for result in new if camera.last_observed_at and result.observed_at < camera.last_observed_at]
    if older:
        recognitions = classify_results(connection, station, camera, older, SCOPE_ARCHIVE)
        _store_observations(connection, station, camera, older, recognitions, origin)
    if newer := new[len(older) :]:
        recognitions = classify_results(connection, station, camera, newer, SCOPE_LIVE)
        state = load_state(camera)
        for observation in _store_observations(connection, station, camera, newer, recognitions, origin).values():
            state.update_stage(observation)
        for result, recognition in zip(newer, recognitions, strict=True):
            _update_sun_check(state, result, recognition)
        save_state(connection, camera.id, state, last_observed_at=newer[-1].observed_at)
    if new:
        rebuild_episodes(connection, camera.id, new[0].observed_at, new[-1].observed_at)
    return len(new)


def _delete_missed_row(connection: Connection, camera: CameraRow, result: AcquisitionResult) -> CameraRow:
    """Let a real frame replace the `missed` row of a worker that was presumed lost. Return the camera's current row."""
    slot = result.observed_at
    stored_reason = observations.find_reason(connection, camera.id, slot) or ""
    if result.is_missed or not stored_reason.startswith(MISSED_REASON_PREFIX):
        return camera
    with modify_history(connection, camera, slot, slot):
        observations.delete_observations(connection, camera.id, [slot])
    return lock_camera(connection, camera.id)


def _exclude_closed_months(
    connection: Connection, camera: CameraRow, results: Sequence[AcquisitionResult]
) -> list[AcquisitionResult]:
    months, open_results = closed_months.list_closed_months(connection, camera.id, results[0].observed_at), []
    for result in results:
        if month := closed_months.find_month(months, result.observed_at):
            log.warning("%s: the frame of %s is not stored: %s is closed", camera.name, result.observed_at, month.name)
        else:
            open_results.append(result)
    return open_results


def _update_sun_check(state: CameraState, result: AcquisitionResult, recognition: RecognitionResult) -> None:
    frame = result.outcome
    if isinstance(frame, NoImage) or recognition.status == Status.STALE:
        return
    if frame.sun_elevation is not None and (looks_like_night := frame.looks_like_night) is not None:
        state.sun_check.add_sample(
            result.camera, result.observed_at, frame.sun_elevation, looks_like_night=looks_like_night
        )


def _store_observations(
    connection: Connection,
    station: Station,
    camera: CameraRow,
    results: Sequence[AcquisitionResult],
    recognitions: Sequence[RecognitionResult],
    origin: str = ORIGIN_LIVE,
) -> dict[int, Observation]:
    """Insert the rows with their totals, feature vectors and images. Return the observations by row id."""
    rows = [
        _build_observation(result, recognition, origin, station.model.name)
        for result, recognition in zip(results, recognitions, strict=True)
    ]
    if origin == ORIGIN_LIVE:
        rows = [replace(row, is_muted=camera.is_muted(row.observed_at)) for row in rows]
    with totals.update_totals(connection, camera, rows[0].observed_at, rows[-1].observed_at):
        row_ids = observations.insert_observations(connection, camera, rows)
    vectors, images = {}, []
    for row_id, result, recognition in zip(row_ids, results, recognitions, strict=True):
        if recognition.vector is not None:
            vectors[row_id] = encode_vector(recognition.vector)
        if result.jpeg and recognition.status in (Status.OK, Status.UNUSABLE):
            images.append((row_id, result.observed_at, result.jpeg))
        elif result.jpeg and recognition.status == Status.NIGHT:
            hour = result.observed_at.replace(minute=0, second=0)
            is_hour_in_batch = bool(images) and images[-1][1] >= hour
            if not (is_hour_in_batch or list_image_times(connection, camera.id, hour, hour + NIGHT_IMAGE_INTERVAL)):
                images.append((row_id, result.observed_at, result.jpeg))
    features.save_features(connection, station.model.feature_version, vectors)
    if station.config.pictures.keep_days:
        station.image_store.save_images(connection, camera.id, datetime.now(UTC).date(), images)
    return dict(zip(row_ids, rows, strict=True))


def _build_observation(
    result: AcquisitionResult, recognition: RecognitionResult, origin: str, default_model_name: str
) -> Observation:
    interval_s = result.interval_s or int(result.camera.interval.total_seconds())
    observation = Observation(result.observed_at, origin, interval_s, recognition.status, model=default_model_name)
    return apply_recognition(observation, recognition)
