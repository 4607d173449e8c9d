"""Applies a target's `min_duration` and `quiet_hours`. The delivery states carry all of its state.

A start alert that may not be sent yet is `held`: it becomes `pending` if its condition still holds when it is due, and
`skipped`, with its end alert, otherwise. Any other delivery is `deferred` during quiet hours, and is sent after them.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from sqlalchemy import Connection

from weathercam.monitor.alerts.targets import find_subscribers, is_subscribed
from weathercam.monitor.config.schema import AlertTargetConfig
from weathercam.monitor.tracking.alert_state import HEALTH_CONDITION
from weathercam.monitor.tracking.camera_state import load_state
from weathercam.storage.database.connection import Database
from weathercam.storage.repositories import alerts, cameras
from weathercam.storage.repositories.alerts import Delivery, DeliveryState, WaitingDelivery
from weathercam.storage.repositories.cameras import CameraRow

START_EVENTS = {"ended": "started", "recovered": "down"}  # by the event that resolves each


def get_start_type(alert_type: str) -> str | None:
    """Return the type of the alert that `alert_type` resolves, or None if it is itself a start."""
    condition, _, event = alert_type.rpartition(".")
    return f"{condition}.{START_EVENTS[event]}" if event in START_EVENTS else None


def compute_due_time(target: AlertTargetConfig, created_at: datetime, data: dict[str, Any], zone: tzinfo) -> datetime:
    """Return the earliest time from `created_at` at which `target` takes the alert whose payload is `data`."""
    due_at = created_at
    if target.min_duration:
        due_at = max(due_at, datetime.fromisoformat(data["since"]) + target.min_duration)
    return target.quiet_hours.find_end(due_at, zone) if target.quiet_hours else due_at


def select_initial_state(
    target: AlertTargetConfig, camera: CameraRow, alert_type: str, created_at: datetime, data: dict[str, Any]
) -> DeliveryState:
    if not (target.min_duration or target.quiet_hours):
        return "pending"
    if not (start_type := get_start_type(alert_type)):
        is_quiet = target.quiet_hours and target.quiet_hours.contains(datetime.now(UTC), camera.zone)
        if is_quiet or compute_due_time(target, created_at, data, camera.zone) > created_at:
            return "held"
    elif not is_subscribed(target, camera.name, start_type):  # so there is no held start to decide by
        since, until = datetime.fromisoformat(data["since"]), datetime.fromisoformat(data["until"])
        if compute_due_time(target, since, data, camera.zone) > until:
            return "skipped"
    # `apply_policies` releases it together with any earlier deferred delivery, which preserves their order.
    return "deferred" if target.quiet_hours else "pending"


def skip_held_starts(connection: Connection, camera_id: int, alert_type: str) -> set[str]:
    """Skip the held starts that `alert_type` resolves, and return the targets that must not get `alert_type` either.

    One end alert of a site can resolve several starts. A target that was sent any of them needs it.
    """
    if not (start_type := get_start_type(alert_type)):
        return set()
    return {
        key
        for key in alerts.skip_held_deliveries(connection, camera_id, start_type)
        if alerts.get_last_unskipped_type(connection, camera_id, key, (start_type, alert_type)) != start_type
    }


def apply_policies(database: Database, targets: Sequence[AlertTargetConfig]) -> None:
    """Release the held and deferred deliveries that are due, and defer the retries that reach quiet hours."""
    now, changes = datetime.now(UTC).replace(microsecond=0), []
    quiet_keys = [target.key for target in targets if target.quiet_hours]
    with database.begin_read() as connection:
        for waiting in alerts.list_waiting_deliveries(connection, quiet_keys):
            target = find_subscribers(targets, waiting.camera, waiting.alert_type).get(waiting.delivery.target)
            target = target or next((item for item in targets if item.key == waiting.delivery.target), None)
            if target and (updated := _reschedule_delivery(connection, target, waiting, now)) != waiting.delivery:
                changes.append((waiting.delivery, updated))
    if changes:
        with database.begin_write() as connection:
            for old, new in changes:
                alerts.reschedule_delivery(connection, old, new)


def _reschedule_delivery(
    connection: Connection, target: AlertTargetConfig, waiting: WaitingDelivery, now: datetime
) -> Delivery:
    """Return the delivery with its state at `now`. While it waits, `next_attempt_at` is when it will be due."""
    delivery, zone = waiting.delivery, waiting.zone
    if delivery.state == "held":
        data = json.loads(waiting.body)["data"]
        if (due_at := compute_due_time(target, now, data, zone)) > now:
            return replace(delivery, next_attempt_at=due_at)
        camera = cameras.find_camera(connection, waiting.camera)
        min_until = datetime.fromisoformat(data["since"]) + target.min_duration if target.min_duration else None
        if not (camera and _is_still_observed(camera, waiting.alert_type.rpartition(".")[0], min_until, now)):
            return delivery
    elif target.quiet_hours and (due_at := target.quiet_hours.find_end(now, zone)) > now:
        return replace(delivery, state="deferred", next_attempt_at=due_at)
    elif delivery.state == "pending":
        return delivery
    return replace(delivery, state="pending", attempted_at=now, next_attempt_at=now)


def _is_still_observed(camera: CameraRow, condition: str, min_until: datetime | None, now: datetime) -> bool:
    """True if recent observations show `condition`, up to `min_until` at least, and `camera` is not muted.

    The absence of an end alert does not show this: flap suppression, muting and a stopped service all delay it.
    """
    state, observed_until = load_state(camera), camera.last_observed_at
    tracker, alert_state = state.alert_tracker, state.alert_states.get(condition)
    if not observed_until or abs(now - observed_until) > timedelta(seconds=tracker.gap_timeout_s):
        return False
    is_recovering = condition == HEALTH_CONDITION and state.health.is_down and state.health.success_count > 0
    if camera.is_muted(now) or is_recovering or (alert_state and alert_state.delayed_resolution):
        return False
    if run := tracker.runs.get(condition):
        observed_until = run.until
    return not min_until or observed_until >= min_until
