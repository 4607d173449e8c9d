"""Groups the `camera.down` and `camera.recovered` alerts of a site's cameras.

Each camera tracks its own health, muting and flap suppression, but enqueues nothing. The site compares those states
with what it has reported. An alert for one camera has that camera's name, and an alert for several has the site's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from weathercam.monitor.tracking.alert_state import HEALTH_CONDITION, SITE_KEY, AlertPayload, AlertState
from weathercam.monitor.tracking.camera_state import SiteState, load_state
from weathercam.monitor.tracking.health import FRAMES_TO_FAIL, FRAMES_TO_RECOVER, HealthState
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.timestamps import format_timestamp

MAX_ONSET_SPREAD_FRAMES = FRAMES_TO_FAIL // 2  # failures that begin within this many frames have one cause


class HealthAlert(NamedTuple):
    subject: CameraRow  # a camera or the site
    type: str
    payload: AlertPayload


@dataclass(frozen=True)
class MemberHealth:
    row: CameraRow
    interval: timedelta
    health: HealthState
    failure: AlertPayload | None  # the payload of the `camera.down` that the camera left to its site

    @classmethod
    def from_row(cls, row: CameraRow, interval: timedelta) -> MemberHealth:
        state = load_state(row)
        active_alert = state.alert_states.get(HEALTH_CONDITION, AlertState()).active_alert
        return cls(row, interval, state.health, active_alert if active_alert and SITE_KEY in active_alert else None)

    @property
    def has_recovered(self) -> bool:
        return not self.failure and not self.health.failure_count

    def is_failing_with(self, other: MemberHealth, now: datetime) -> bool:
        """True if its current run of bad frames began with that of `other`, even if it is not yet down."""
        since, other_since = self.health.failing_since, other.health.failing_since
        if not (since and other_since and self.health.failure_count) or self.health.is_down or self.row.is_muted(now):
            return False
        return abs(since - other_since) <= MAX_ONSET_SPREAD_FRAMES * max(self.interval, other.interval)

    def may_be_recovering(self, now: datetime, site_interval: timedelta) -> bool:
        """True if its last frame was good, or if it has not been polled since faster cameras began to recover."""
        age = now - (self.row.last_observed_at or now)
        is_unpolled = age >= (FRAMES_TO_RECOVER - 1) * site_interval
        is_active = age <= 2 * self.interval and not self.row.is_muted(now)
        return is_active and not self.has_recovered and (self.health.success_count > 0 or is_unpolled)


def update_health_alerts(
    site: CameraRow, state: SiteState, members: Sequence[MemberHealth], now: datetime
) -> list[HealthAlert]:
    """Update `state` and return the alerts that are due. A camera that has left the site resolves its own alert."""
    member_ids = {member.row.id for member in members}
    for failures in (state.camera_failures, state.site_failures):
        for camera_id in failures.keys() - member_ids:
            del failures[camera_id]
    return [*_resolve_failures(site, state, members, now), *_report_failures(site, state, members, now)]


def _resolve_failures(
    site: CameraRow, state: SiteState, members: Sequence[MemberHealth], now: datetime
) -> Iterator[HealthAlert]:
    """When part of a group recovers, the site's alert is resolved, and the rest of the group is reported again."""
    resolution = {"until": format_timestamp(now)}
    for member in members:
        if member.has_recovered and (payload := state.camera_failures.pop(member.row.id, None)):
            yield HealthAlert(member.row, "camera.recovered", payload | resolution)
    group = [member for member in members if member.row.id in state.site_failures]
    recovered = [member for member in group if member.has_recovered]
    site_interval = min(member.interval for member in members)
    if recovered and not any(member.may_be_recovering(now, site_interval) for member in group):
        payload = state.site_failures[recovered[0].row.id] | resolution | {"cameras": _list_names(recovered)}
        state.site_failures.clear()
        yield HealthAlert(site, "camera.recovered", payload)


def _report_failures(
    site: CameraRow, state: SiteState, members: Sequence[MemberHealth], now: datetime
) -> Iterator[HealthAlert]:
    reported_ids = state.camera_failures.keys() | state.site_failures.keys()
    unreported = [member for member in members if member.row.id not in reported_ids]
    failures = [(member, member.failure) for member in unreported if member.failure]
    if not failures:
        return
    first, failure = min(failures, key=lambda item: item[1]["since"])
    group = [member for member in unreported if member.failure or member.is_failing_with(first, now)]
    payload = failure | {SITE_KEY: site.name, "cameras": _list_names(group)}
    reported = state.camera_failures if len(group) == 1 else state.site_failures
    reported.update({member.row.id: payload for member in group})
    yield HealthAlert(first.row if len(group) == 1 else site, "camera.down", payload)


def _list_names(members: Sequence[MemberHealth]) -> list[str]:
    return sorted(member.row.name for member in members)
