"""Updates totals and episodes when stored observations change. It raises no alerts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from weathercam.monitor.common.clock import MAX_TIMESTAMP_LEAD, SECOND
from weathercam.monitor.tracking.camera_state import CameraState, is_state_damaged, load_state, save_state
from weathercam.monitor.tracking.episodes import EpisodeTracker
from weathercam.monitor.tracking.state_recovery import restore_active_alerts
from weathercam.storage.daylight import Position
from weathercam.storage.repositories import calendar, cameras, corrections, episodes, observations, periods, totals
from weathercam.storage.repositories.cameras import CameraRow

LOOKBACK_ROW_COUNT = 200  # reread before a change, to find an episode that starts just ahead of it

log = logging.getLogger(__name__)


@contextmanager
def modify_history(connection: sa.Connection, camera: CameraRow, first: datetime, last: datetime) -> Iterator[None]:
    """Wrap a change to the camera's observations from `first` to `last`, and then update totals and episodes."""
    camera = cameras.lock_camera(connection, camera.id)
    with totals.update_totals(connection, camera, first, last):
        yield
    rebuild_episodes(connection, camera.id, first, last)


def apply_correction_log(connection: sa.Connection, camera: CameraRow, first: datetime, last: datetime) -> None:
    """Update the locked camera's rows, totals and episodes after its corrections from `first` to `last` changed."""
    totals.apply_corrections(connection, camera, first, last)
    rebuild_episodes(connection, camera.id, first, last)


def rebuild_episodes(connection: sa.Connection, camera_id: int, first: datetime, last: datetime) -> None:
    """Recompute episodes between two times at which none is open: one before `first` and one after `last`."""
    camera = lock_intact_camera(connection, camera_id)
    if tracker := recompute_episodes(connection, camera, first, last, get_horizon(camera.last_observed_at)):
        state = load_state(camera)
        state.tracker = tracker
        save_state(connection, camera_id, state)


def get_horizon(latest_live_time: datetime | None = None) -> datetime:
    """Return the time from which a wrong clock must have dated a row. `latest_live_time` may be ahead of the clock."""
    now = datetime.now(UTC)
    return max(now, latest_live_time or now).replace(microsecond=0) + MAX_TIMESTAMP_LEAD + SECOND


def recompute_episodes(
    connection: sa.Connection, camera: CameraRow, first: datetime, last: datetime, horizon: datetime
) -> EpisodeTracker | None:
    """Rewrite the episodes from the rows before `horizon`. Return the new tracker, or None if it is unaffected.

    Later rows must not end an episode that is still going on. Ingestion includes them when the clock reaches them.
    """
    start = observations.get_time_before(connection, camera.id, min(first, horizon), LOOKBACK_ROW_COUNT)
    while earlier_start := episodes.find_spanning_episode_start(connection, camera.id, start):
        start = earlier_start
    tracker, rebuilt, stop = EpisodeTracker(), [], horizon
    for observation, _, frame_at in periods.iter_record_in_pages(connection, camera.id, start, horizon):
        rebuilt += tracker.expire_runs(observation.observed_at)
        is_idle = (frame_at or observation.observed_at) > last and not tracker.runs
        if is_idle and not episodes.find_spanning_episode_start(connection, camera.id, observation.observed_at):
            stop = observation.observed_at
            break
        rebuilt += tracker.advance(observation)
    else:
        # Expire a copy: the stored tracker retains its runs, which the next part of an archive may continue.
        rebuilt += deepcopy(tracker).expire_runs(datetime.now(UTC)) or tracker.open_episodes
        episodes.delete_open_episodes(connection, camera.id, horizon)
    episodes.delete_episodes(connection, camera.id, start, stop)
    episodes.save_episodes(connection, camera, rebuilt)
    return tracker if stop == horizon else None


def lock_intact_camera(connection: sa.Connection, camera_id: int, configured_zone: ZoneInfo | None = None) -> CameraRow:
    """Like `lock_camera`, but first repair a damaged state, and replace an invalid time zone by `configured_zone`."""
    camera = cameras.lock_camera(connection, camera_id)
    if configured_zone and not camera.has_valid_zone:
        cameras.update_camera(connection, camera_id, timezone=configured_zone.key)
        camera = cameras.lock_camera(connection, camera_id)
    if not is_state_damaged(camera):
        return camera
    log.warning("%s: the stored state is damaged; rebuilding it from observations and alerts", camera.name)
    repair_state(connection, camera_id, load_state(camera))
    return cameras.lock_camera(connection, camera_id)


def repair_state(connection: sa.Connection, camera_id: int, state: CameraState) -> None:
    """Store `state`, with its active alerts and open episodes rebuilt from the camera's history."""
    restore_active_alerts(connection, camera_id, state)
    save_state(connection, camera_id, state)
    if last_observed_at := cameras.lock_camera(connection, camera_id).last_observed_at:
        rebuild_episodes(connection, camera_id, last_observed_at, last_observed_at)


def change_position(connection: sa.Connection, camera_id: int, position: Position | None) -> None:
    """Recompute the daylight of the camera's open months for `position`."""
    camera = replace(cameras.lock_camera(connection, camera_id), position=position)
    cameras.set_position(connection, camera_id, position)
    for first_date in calendar.list_open_months(connection, camera_id):
        totals.rebuild_month(connection, camera, first_date)


def change_timezone(connection: sa.Connection, camera_id: int, zone: ZoneInfo) -> None:
    """Recompute the local times, totals and episodes of the camera's entire history for `zone`.

    The camera must have no closed month.
    """
    camera = replace(cameras.lock_camera(connection, camera_id), zone=zone)
    cameras.update_camera(connection, camera_id, timezone=zone.key)
    corrections.update_local_dates(connection, camera)
    if time_range := observations.get_time_range(connection, camera_id):
        observations.update_local_times(connection, camera)
        totals.rebuild_totals(connection, camera, *time_range)
        rebuild_episodes(connection, camera_id, *time_range)
