"""Recovers a camera's damaged alert and health state from the alerts that it has raised."""

import json

import sqlalchemy as sa

from weathercam.monitor.tracking.alert_state import HEALTH_CONDITION, AlertState
from weathercam.monitor.tracking.camera_state import CameraState
from weathercam.monitor.tracking.health import HealthState
from weathercam.storage.repositories.alerts import list_latest_alert_bodies

TRIGGER_SUFFIXES = ("started", "down")


def restore_active_alerts(connection: sa.Connection, camera_id: int, state: CameraState) -> None:
    """Mark as active in `state` each alert that has no resolution, so that it is neither repeated nor left open."""
    latest_alerts = {}
    for alert in map(json.loads, list_latest_alert_bodies(connection, camera_id)):
        condition, _, suffix = alert["type"].rpartition(".")
        latest_alerts[condition] = alert["data"] if suffix in TRIGGER_SUFFIXES else None
    for condition, data in latest_alerts.items():
        if data and condition not in state.alert_states:
            state.alert_states[condition] = AlertState(active_alert={key: data[key] for key in data if key != "camera"})
    if latest_alerts.get(HEALTH_CONDITION) and state.health == HealthState():
        state.health.is_down = True
