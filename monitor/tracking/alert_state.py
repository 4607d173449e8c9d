"""Decides when a change of weather or health raises an alert, with flap suppression."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from weathercam.monitor.tracking.health import HealthState
from weathercam.recognition.classes import Stage
from weathercam.storage.repositories.episodes import EndReason, Episode
from weathercam.storage.repositories.observations import Observation
from weathercam.storage.timestamps import format_timestamp

AlertPayload = dict[str, Any]  # the webhook's `data`

HEALTH_CONDITION = "camera"  # every other condition is a weather class
SITE_KEY = "site"  # in the payload of a `camera.down` that the camera's site reports
FLAP_WINDOW = timedelta(hours=3)
# Indexed by `flap_count`. Only the resolution is delayed, never the trigger, so the last alert errs on the safe side.
RESOLVE_DELAY_FRAMES = (0, 0, 6, 12, 24, 48)


class PendingAlert(NamedTuple):
    type: str
    payload: AlertPayload


@dataclass
class AlertState:
    """The alert history of one condition. Aliases are stored keys."""

    active_alert: Annotated[AlertPayload | None, Field(alias="standing")] = None
    delayed_resolution: Annotated[AlertPayload | None, Field(alias="ending")] = None
    inactive_frame_count: Annotated[int, Field(alias="quiet_frames")] = 0
    flap_count: Annotated[int, Field(alias="returns")] = 0
    resolved_at: Annotated[datetime | None, Field(alias="lifted_at")] = None

    def trigger(self, payload: AlertPayload, observed_at: datetime, muted: bool) -> AlertPayload | None:
        """Record that the condition is present. Return `payload`, unless an alert is active or `muted` is set."""
        self.delayed_resolution, self.inactive_frame_count = None, 0
        if self.active_alert or muted:
            return None
        is_flapping = self.resolved_at and abs(observed_at - self.resolved_at) < FLAP_WINDOW
        self.flap_count = self.flap_count + 1 if is_flapping else 0
        self.active_alert = payload
        return payload

    def resolve(self, resolution: AlertPayload, observed_at: datetime, muted: bool) -> AlertPayload | None:
        """Record that the condition is absent. Return the payload that resolves the active alert, once it is due."""
        if not self.active_alert:
            return None
        self.delayed_resolution = self.delayed_resolution or resolution
        self.inactive_frame_count += 1
        delay_frames = RESOLVE_DELAY_FRAMES[min(self.flap_count, len(RESOLVE_DELAY_FRAMES) - 1)]
        if muted or self.inactive_frame_count <= delay_frames:
            return None
        payload = self.active_alert | self.delayed_resolution
        self.active_alert, self.delayed_resolution, self.resolved_at = None, None, observed_at
        return payload


def update_weather_alerts(
    states: dict[str, AlertState],
    observation: Observation,
    ongoing: list[Episode],
    ended: list[Episode],
    muted: bool,
    extra_payload: AlertPayload | None = None,
) -> Iterator[PendingAlert]:
    """Resolve each weather class that has no episode in `ongoing`, then trigger the class of `observation`."""
    observed_at = observation.observed_at
    open_episodes = {episode.weather: episode for episode in ongoing}
    resolutions = {episode.weather: _build_end_payload(episode.until, episode.end_reason) for episode in ended}
    for weather, state in states.items():
        if weather not in open_episodes and weather != HEALTH_CONDITION:
            resolution = resolutions.get(weather) or _build_end_payload(observed_at, EndReason.CLEARED)
            if payload := state.resolve(resolution, observed_at, muted):
                yield PendingAlert(f"{weather}.ended", payload)
    if episode := open_episodes.get(observation.weather or ""):
        state = states.setdefault(episode.weather, AlertState())
        start_payload = build_start_payload(episode, observation) | (extra_payload or {})
        if payload := state.trigger(start_payload, observed_at, muted):
            yield PendingAlert(f"{episode.weather}.started", payload)


def update_health_alert(
    states: dict[str, AlertState], health: HealthState, observed_at: datetime, muted: bool, site: str | None = None
) -> Iterator[PendingAlert]:
    """A camera of a `site` only records a failure, which the site reports and resolves."""
    state = states.setdefault(HEALTH_CONDITION, AlertState())
    if health.is_down:
        since = format_timestamp(health.failing_since or observed_at)
        failure = {"since": since, "status": health.failure_status, "reason": health.failure_reason}
        if site:
            state.trigger(failure | {SITE_KEY: site}, observed_at, muted)
        elif payload := state.trigger(failure, observed_at, muted):
            yield PendingAlert("camera.down", payload)
    else:
        payload = state.resolve({"until": format_timestamp(observed_at)}, observed_at, muted)
        if payload and not (site and SITE_KEY in payload):
            yield PendingAlert("camera.recovered", payload)


def build_start_payload(episode: Episode, observation: Observation) -> AlertPayload:
    return {
        "weather": episode.weather,
        "since": format_timestamp(episode.started_at),
        "confidence": episode.confidence,
        "stage": observation.stage,
        "provisional": observation.stage == Stage.STARTER,
        "visibility_m": observation.visibility_m,
    }


def _build_end_payload(until: datetime, reason: str | None) -> AlertPayload:
    return {"until": format_timestamp(until), "reason": reason}
