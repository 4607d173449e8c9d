"""The current status of each camera, for the `status` command, the web application and MQTT."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from sqlalchemy import Connection

from weathercam.monitor.camera_models.registry import load_camera_model
from weathercam.monitor.common.clock import MAX_TIMESTAMP_LEAD
from weathercam.monitor.station import RecordConfig, Station
from weathercam.monitor.tracking.camera_state import CameraState, load_state
from weathercam.monitor.tracking.health import HealthState
from weathercam.recognition.classes import Stage, Status, determine_stage
from weathercam.storage.repositories import models, observations
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.episodes import Episode
from weathercam.storage.repositories.observations import Observation

OVERDUE_INTERVAL_COUNT = 3


class CameraHealth(StrEnum):
    OK = "ok"
    FAILING = "failing"  # the latest frame was bad
    DOWN = "down"  # enough consecutive frames were bad to raise `camera.down`
    OVERDUE = "overdue"  # no observation for OVERDUE_INTERVAL_COUNT intervals
    WAITING = "waiting"  # never observed
    RETIRED = "retired"  # no longer in the config


@dataclass(frozen=True)
class CameraFailure:
    reason: str
    since: datetime | None  # the first bad frame of the run


@dataclass(frozen=True)
class CameraStatus:
    id: int
    name: str
    camera: CameraRow
    latest: Observation | None
    stage: Stage
    health: CameraHealth
    episodes: list[Episode]  # open episodes
    muted: bool
    sun_contradiction: str | None = None  # how its images contradict its position
    site: str | None = None  # the name of the site that this camera belongs to
    members: tuple[str, ...] = ()  # the names of this site's cameras; empty for a camera
    failure: CameraFailure | None = None  # also at night, when `latest` does not show it

    @property
    def is_site(self) -> bool:
        return bool(self.members)


def list_camera_statuses(station: Station, *, check_positions: bool = False) -> list[CameraStatus]:
    """Only `check_positions` sets `sun_contradiction`, whose samples take longer to parse than all other state."""
    with station.database.begin_read() as connection:
        rows, latest_by_id = station.list_cameras(connection), observations.get_latest_observations(connection)
        states = {row.name: load_state(row if check_positions else _omit_sun_samples(row)) for row in rows}
        trained_ids = _find_trained_ids(connection, station, rows, states)
    now = datetime.now(UTC)
    muted_names, statuses = _list_muted_names(station, rows, now), []
    for row in rows:
        state, latest = states[row.name], latest_by_id.get(row.id)
        state.alert_tracker.expire_runs(now)
        is_trained = state.stage == Stage.TRAINED if row.is_site else row.id in trained_ids
        stage = determine_stage(has_camera_model=is_trained, is_calibrated=state.stage != Stage.STARTER)
        config, site = station.camera_configs.get(row.name), station.site_configs.get(row.name)
        health = _derive_health(config or site, state.health, latest, now)
        status = CameraStatus(
            row.id,
            row.name,
            row,
            latest,
            stage,
            health,
            episodes=state.alert_tracker.open_episodes,
            muted=row.name in muted_names,
            sun_contradiction=state.sun_check.describe_contradiction(config) if config else None,
            site=config.site if config else None,
            members=site.camera_names if site else (),
            failure=_derive_failure(health, state.health, latest),
        )
        statuses.append(status)
    return statuses


def _list_muted_names(station: Station, rows: list[CameraRow], now: datetime) -> set[str]:
    """Muting a site mutes its cameras' alerts, and muting all of its cameras leaves it none to raise."""
    names = {row.name for row in rows if row.is_muted(now)}
    for site in station.site_configs.values():
        if site.name in names or names.issuperset(site.camera_names):
            names.update([site.name, *site.camera_names])
    return names


def _omit_sun_samples(row: CameraRow) -> CameraRow:
    return replace(row, state=row.state | {"sun": {}}) if isinstance(row.state, dict) else row


def _find_trained_ids(
    connection: Connection, station: Station, rows: list[CameraRow], states: dict[str, CameraState]
) -> set[int]:
    """Return the cameras whose own model is usable. One that classified the camera's last frame is not loaded."""
    if all(row.model_version is None for row in rows):
        return set()
    compatible_ids = models.list_compatible_camera_ids(connection, station.model.feature_version)
    return {
        row.id
        for row in rows
        if row.id in compatible_ids
        and (states[row.name].stage == Stage.TRAINED or load_camera_model(connection, station, row))
    }


def _derive_failure(health: CameraHealth, state: HealthState, latest: Observation | None) -> CameraFailure | None:
    if latest and health != CameraHealth.OK and latest.status not in (Status.OK, Status.NIGHT):
        return CameraFailure(latest.reason or latest.status, state.failing_since)
    if health == CameraHealth.DOWN:
        return CameraFailure(state.failure_reason or state.failure_status or "no usable picture", state.failing_since)
    return None


def _derive_health(
    config: RecordConfig | None, state: HealthState, latest: Observation | None, now: datetime
) -> CameraHealth:
    if not config:
        return CameraHealth.RETIRED
    if not latest:
        return CameraHealth.WAITING
    interval = max(config.interval, timedelta(seconds=latest.interval_s))
    max_age = OVERDUE_INTERVAL_COUNT * interval + config.timeout
    if not -max(max_age, MAX_TIMESTAMP_LEAD) <= now - latest.observed_at <= max_age:
        return CameraHealth.OVERDUE
    if state.is_down:
        return CameraHealth.DOWN
    # A camera that updates its image less often than it is polled returns occasional duplicates.
    is_duplicate = latest.status == Status.STALE and state.failure_count < OVERDUE_INTERVAL_COUNT
    return CameraHealth.OK if latest.status in (Status.OK, Status.NIGHT) or is_duplicate else CameraHealth.FAILING
