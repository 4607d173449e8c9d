"""The transactional outbox: inserts an alert, and a delivery for each subscribed target."""

import json
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from weathercam.monitor.alerts.policy import select_initial_state, skip_held_starts
from weathercam.monitor.alerts.targets import find_subscribers, get_target_name
from weathercam.monitor.config.schema import AlertTargetConfig, Config
from weathercam.storage.repositories import alerts
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.timestamps import format_timestamp


def list_target_keys(config: Config) -> list[str]:
    return [target.key for target in config.alerts]


def list_backlogs(connection: Connection, config: Config) -> list[alerts.Backlog]:
    """Count undelivered alerts, including those that `reassign_orphaned_deliveries` has yet to move."""
    previous_keys = {orphan.target for orphan, _ in _match_orphaned_deliveries(connection, config.alerts)}
    return alerts.list_backlogs(connection, {*list_target_keys(config), *previous_keys})


def reassign_orphaned_deliveries(connection: Connection, targets: Sequence[AlertTargetConfig]) -> None:
    """Move the alerts that wait for a URL that is no longer in `targets` to the target that replaced it."""
    for orphan, target in _match_orphaned_deliveries(connection, targets):
        alerts.move_delivery(connection, orphan, target.key, get_target_name(targets, target))


def enqueue_alert(
    connection: Connection,
    config: Config,
    camera: CameraRow,
    alert_type: str,
    created_at: datetime,
    payload: dict[str, Any],
    observation_id: int | None,
) -> None:
    """Insert the alert in the caller's transaction. It is stored for the Alerts page even if no target subscribes."""
    payload = {"camera": camera.name} | payload
    skipped_keys = skip_held_starts(connection, camera.id, alert_type)
    recipients = []
    for key, target in find_subscribers(config.alerts, camera.name, alert_type).items():
        state = select_initial_state(target, camera, alert_type, created_at, payload)
        name = get_target_name(config.alerts, target)
        recipients.append(alerts.Recipient(key, name, "skipped" if key in skipped_keys else state))
    alerts.insert_alert(
        connection,
        message_id=generate_message_id(),
        camera_id=camera.id,
        observation_id=observation_id,
        type=alert_type,
        created_at=created_at,
        body=build_webhook_body(alert_type, created_at, payload),
        recipients=recipients,
    )


def generate_message_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


def build_webhook_body(alert_type: str, created_at: datetime, payload: dict[str, Any]) -> str:
    return json.dumps({"type": alert_type, "timestamp": format_timestamp(created_at), "data": payload})


def _match_orphaned_deliveries(
    connection: Connection, targets: Sequence[AlertTargetConfig]
) -> Iterator[tuple[alerts.OrphanedDelivery, AlertTargetConfig]]:
    """A target that subscribes to an alert, yet has no delivery of it, was configured after the alert was raised."""
    assigned: set[tuple[int, str]] = set()
    for orphan in alerts.list_orphaned_deliveries(connection, [target.key for target in targets]):
        successors = [
            target
            for key, target in find_subscribers(targets, orphan.camera, orphan.alert_type).items()
            if key not in orphan.alert_targets and (orphan.alert_id, key) not in assigned
        ]
        if successors:
            same_name = (target for target in successors if get_target_name(targets, target) == orphan.target_name)
            successor = next(same_name, successors[0])
            assigned.add((orphan.alert_id, successor.key))
            yield orphan, successor
