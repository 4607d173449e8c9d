"""The state that a camera carries between live observations, stored as JSON in `cameras.state`.

Each field's alias, here and in the nested classes, is its stored key. Changing an alias needs a data migration.
"""

from copy import deepcopy
from datetime import datetime, timedelta
from operator import is_none
from typing import Annotated

import sqlalchemy as sa
from pydantic import BaseModel, Field, ValidationError

from weathercam.monitor.common.intervals import select_quantile_gap
from weathercam.monitor.tracking.alert_state import (
    AlertPayload,
    AlertState,
    PendingAlert,
    update_health_alert,
    update_weather_alerts,
)
from weathercam.monitor.tracking.auth_backoff import AuthBackoff
from weathercam.monitor.tracking.episodes import EpisodeTracker
from weathercam.monitor.tracking.health import HealthState
from weathercam.monitor.tracking.sun_check import SunCheck
from weathercam.recognition.classes import Stage
from weathercam.recognition.models.site_combination import FogRun
from weathercam.storage.repositories.cameras import CameraRow, update_camera
from weathercam.storage.repositories.episodes import Episode
from weathercam.storage.repositories.observations import Observation

RECENT_GAP_COUNT = 9
MAX_INTERVAL_S = 86_400


class SiteState(BaseModel, extra="forbid"):
    """The part of `CameraState` that only a site has. Field names are stored keys."""

    round_started_at: datetime | None = None  # of the last stored round
    fog_runs: dict[int, FogRun] = {}  # by camera id; empty while the site has a fog episode
    # By camera id, the payload of the unresolved `camera.down` that has the camera's name, or the site's.
    camera_failures: dict[int, AlertPayload] = {}
    site_failures: dict[int, AlertPayload] = {}


class CameraState(BaseModel, extra="forbid", serialize_by_alias=True):
    tracker: Annotated[EpisodeTracker, Field(alias="tracker")] = EpisodeTracker()
    health: Annotated[HealthState, Field(alias="health")] = HealthState()
    alert_states: Annotated[dict[str, AlertState], Field(alias="notices")] = {}
    auth_backoff: Annotated[AuthBackoff | None, Field(alias="lockout")] = None
    recent_gaps_s: Annotated[list[int], Field(alias="gaps_s")] = []
    stage: Annotated[str, Field(alias="stage")] = Stage.STARTER  # of the last classified daylight frame
    sun_check: Annotated[SunCheck, Field(alias="sun", exclude_if=lambda check: check == SunCheck())] = SunCheck()
    site: SiteState = Field(default_factory=SiteState, alias="site", exclude_if=lambda site: site == SiteState())
    # After the clock is set back, new rows interleave with old ones. `tracker` follows the rows in time order, like
    # the episodes table. This one follows the frames in capture order and decides the alerts, until the two agree.
    capture_tracker: Annotated[EpisodeTracker | None, Field(alias="capture_tracker", exclude_if=is_none)] = None

    @property
    def alert_tracker(self) -> EpisodeTracker:
        return self.capture_tracker or self.tracker

    def start_capture_tracker(self, observed_at: datetime) -> None:
        """Continue the current runs from `observed_at`, which may be earlier than their timestamps."""
        tracker = self.capture_tracker = self.capture_tracker or deepcopy(self.tracker)
        tracker.last_classified_at = min(tracker.last_classified_at or observed_at, observed_at)
        for run in tracker.runs.values():
            run.started_at = min(run.started_at, observed_at)

    def merge_trackers(self) -> None:
        """Discard `capture_tracker` if that changes no alert."""
        if self.capture_tracker and _summarize_runs(self.capture_tracker) == _summarize_runs(self.tracker):
            self.capture_tracker = None

    def estimate_interval_s(self, gap: timedelta, configured_interval: timedelta) -> int:
        """Record `gap` since the last observation and estimate the interval. `once` has no fixed schedule.

        Duplicate calls add short gaps, hence the upper quartile. It still ignores two outages.
        """
        configured_s = int(configured_interval.total_seconds())
        self.recent_gaps_s = self.recent_gaps_s[1 - RECENT_GAP_COUNT :] or [configured_s]
        if gap > timedelta(0):
            self.recent_gaps_s.append(min(int(gap.total_seconds()), MAX_INTERVAL_S))
        return max(select_quantile_gap(self.recent_gaps_s, quantile=0.75), min(configured_s, max(self.recent_gaps_s)))

    def update_stage(self, observation: Observation) -> None:
        """Night frames are ignored, because the pretrained model classifies them at every stage."""
        if observation.stage and not observation.has_night_verdict:
            self.stage = observation.stage

    def apply_observation(self, observation: Observation, auth_backoff: AuthBackoff | None) -> list[Episode]:
        """Advance by one live observation and return the episodes that it ends in `alert_tracker`."""
        self.auth_backoff = auth_backoff
        self.update_stage(observation)
        self.health.advance(observation)
        return self.alert_tracker.advance(observation.to_effective())

    def collect_pending_alerts(
        self, observation: Observation, ended: list[Episode], muted: bool, site: str | None = None
    ) -> list[PendingAlert]:
        """Return the alerts due after `apply_observation`, which returned `ended`. Muting defers them.

        A camera of a `site` only resolves the alerts that it raised before it joined.
        """
        active_conditions = {name for name, state in self.alert_states.items() if state.active_alert}
        ongoing = [item for item in self.alert_tracker.open_episodes if not site or item.weather in active_conditions]
        return [
            *update_weather_alerts(self.alert_states, observation, ongoing, ended, muted),
            *update_health_alert(self.alert_states, self.health, observation.observed_at, muted, site),
        ]


def _summarize_runs(tracker: EpisodeTracker) -> dict[str, tuple[int | None, int]]:
    return {
        weather: (None if run.is_open else run.confident_frame_count, run.mismatch_count)
        for weather, run in tracker.runs.items()
    }


def load_state(camera: CameraRow) -> CameraState:
    """Parse `camera.state`. Each damaged top-level key gets its default, until `repair_state` rebuilds it."""
    try:
        return CameraState.model_validate(camera.state)
    except ValidationError as error:
        damaged_keys = {detail["loc"][0] for detail in error.errors() if detail["loc"]}
    intact_keys = camera.state.keys() - damaged_keys if damaged_keys else ()
    return CameraState.model_validate({key: camera.state[key] for key in intact_keys})


def is_state_damaged(camera: CameraRow) -> bool:
    """An unknown key counts as damage: a newer release that adds one also changes the schema revision."""
    try:
        CameraState.model_validate(camera.state)
    except ValidationError:
        return True
    return False


def save_state(connection: sa.Connection, camera_id: int, state: CameraState, **other_columns: object) -> None:
    """Write `state`, and any `other_columns` of the camera's row, in one statement."""
    update_camera(connection, camera_id, state=state.model_dump(mode="json"), **other_columns)
