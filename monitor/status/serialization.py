"""A camera's status as JSON. The keys of each format are public, so they are literals and not Python field names."""

from datetime import UTC, datetime
from typing import Any

from weathercam.monitor.status.cameras import CameraHealth, CameraStatus
from weathercam.recognition.classes import Stage
from weathercam.storage.timestamps import format_timestamp

CLI_KEYS = ("camera", "health", "stage", "muted", "observed_at", "status", "weather", "confidence", "reason")
MQTT_RESULT_KEYS = ("status", "weather", "confidence", "visibility_m")
MQTT_KEYS = ("camera", "observed_at", *MQTT_RESULT_KEYS, "stage", "health", "muted")


def serialize_status(status: CameraStatus) -> dict[str, Any]:
    """Return every field, as in /api/current. The other formats are subsets."""
    latest = status.latest
    return {
        "camera": status.name,
        "observed_at": latest and format_timestamp(latest.observed_at),
        "status": latest and latest.status,
        "reason": latest and latest.reason,
        "weather": latest and latest.weather,
        "confidence": latest and latest.confidence,
        "visibility_m": latest and latest.visibility_m,
        "age_s": latest and int((datetime.now(UTC) - latest.observed_at).total_seconds()),
        "stage": status.stage,
        "provisional": status.stage == Stage.STARTER,
        "health": status.health,
        "muted": status.muted,
        "episodes": [
            {"weather": episode.weather, "started_at": format_timestamp(episode.started_at)}
            for episode in status.episodes
        ],
        "site": status.site,
        "cameras": list(status.members),
    }


def serialize_for_cli(status: CameraStatus) -> dict[str, Any]:
    fields = serialize_status(status)
    return {key: fields[key] for key in CLI_KEYS}


def serialize_for_mqtt(status: CameraStatus) -> dict[str, Any]:
    """MQTT_RESULT_KEYS are null while the camera is overdue, because subscribers treat them as current."""
    fields = serialize_status(status)
    if status.health == CameraHealth.OVERDUE:
        fields |= dict.fromkeys(MQTT_RESULT_KEYS)
    episodes = {episode["weather"]: episode["started_at"] for episode in fields["episodes"]}
    return {key: fields[key] for key in MQTT_KEYS} | {"episodes": episodes}
