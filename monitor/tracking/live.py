"""Advances the episodes of a camera or a site by one live observation."""

from datetime import datetime

from sqlalchemy import Connection

from weathercam.monitor.tracking.camera_state import CameraState
from weathercam.monitor.tracking.rebuild import recompute_episodes
from weathercam.storage.repositories import episodes, observations
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.episodes import Episode
from weathercam.storage.repositories.observations import Observation


def find_overlap_start(connection: Connection, camera: CameraRow, slot: datetime, horizon: datetime) -> datetime | None:
    """Return None if a row at `slot` directly follows the last observation, and no later one precedes `horizon`.

    Otherwise the clock was set back, or has reached rows that were in the future. Return the first affected time.
    """
    if not camera.last_observed_at:
        return None
    if slot <= camera.last_observed_at:
        return slot
    next_time = observations.get_time_after(connection, camera.id, camera.last_observed_at)
    return min(slot, next_time) if next_time and next_time < horizon else None


def save_live_episodes(
    connection: Connection,
    camera: CameraRow,
    state: CameraState,
    observation: Observation,
    ended_episodes: list[Episode],
    *,
    overlap_start: datetime | None,
    horizon: datetime,
) -> None:
    """Store the episodes after `state.apply_observation`, which returned `ended_episodes`."""
    if overlap_start:
        state.tracker = recompute_episodes(connection, camera, overlap_start, horizon, horizon) or state.tracker
    else:
        ended_rows = state.tracker.advance(observation.to_effective()) if state.capture_tracker else ended_episodes
        episodes.save_episodes(connection, camera, ended_rows + state.tracker.open_episodes)
        state.merge_trackers()
