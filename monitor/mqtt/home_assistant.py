"""The retained MQTT messages for a camera: its state, its picture and its Home Assistant discovery configs."""

import hashlib
import json
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from weathercam.monitor.station import RecordConfig
from weathercam.monitor.status.cameras import OVERDUE_INTERVAL_COUNT, CameraStatus
from weathercam.monitor.status.serialization import serialize_for_mqtt
from weathercam.recognition.classes import CLEAR, FOG, OVERCAST, RAIN, SNOW
from weathercam.storage.timestamps import format_timestamp

DISCOVERY_PREFIX = "homeassistant"
CONDITIONS = {CLEAR: "sunny", OVERCAST: "cloudy", FOG: "fog", RAIN: "rainy", SNOW: "snowy"}
CRON_MARGIN_S = 60


class StoredImage(NamedTuple):
    """A payload that is read only when it is published."""

    camera_id: int
    observed_at: datetime


type Payload = str | StoredImage


class Entity(NamedTuple):
    component: str
    key: str  # part of the entity id; capitalised, it is the display name
    template: str  # Home Assistant reads "None" as unknown
    options: dict[str, str]


ENTITIES = (
    Entity("sensor", "condition", "value_json.condition", {"icon": "mdi:weather-partly-cloudy"}),
    Entity(
        "sensor",
        "confidence",
        "None if value_json.confidence is none else (100 * value_json.confidence) | round",
        {"unit_of_measurement": "%", "state_class": "measurement"},
    ),
    Entity(
        "sensor",
        "visibility",
        "value_json.visibility_m",
        {"unit_of_measurement": "m", "state_class": "measurement", "device_class": "distance"},
    ),
    Entity("sensor", "status", "value_json.status", {"entity_category": "diagnostic"}),
    Entity(
        "binary_sensor",
        "problem",
        "'ON' if value_json.health in ('down', 'overdue') else 'OFF'",
        {"device_class": "problem", "entity_category": "diagnostic"},
    ),
    *(
        # Night is no evidence that the weather has cleared, so the state is unknown and not OFF.
        Entity(
            "binary_sensor",
            weather,
            f"'ON' if '{weather}' in value_json.episodes else 'OFF' if value_json.weather else None",
            {"icon": f"mdi:weather-{CONDITIONS[weather]}"},
        )
        for weather in (FOG, RAIN, SNOW)
    ),
)


def get_availability_topic(root_topic: str) -> str:
    return f"{root_topic}/availability"


class Device:
    """The retained messages of one camera or site, as payloads by topic. An empty payload deletes the message."""

    def __init__(self, root_topic: str, name: str) -> None:
        self._id, self._topic = f"{slugify_name(root_topic)}_{slugify_name(name)}", f"{root_topic}/{slugify_name(name)}"
        self._options = {
            "availability_topic": get_availability_topic(root_topic),
            "device": {"identifiers": [self._id], "name": name, "manufacturer": "weathercam"},
            "origin": {"name": "weathercam"},
        }

    def build_state_messages(self, status: CameraStatus, config: RecordConfig | None) -> dict[str, str]:
        """If `config` is None, delete the messages."""
        state_topic, messages = f"{self._topic}/state", dict[str, str]()
        overdue_after = OVERDUE_INTERVAL_COUNT * config.interval + config.timeout if config else timedelta(0)
        for component, key, template, options in ENTITIES:
            messages |= self._build_discovery_message(
                component,
                key,
                value_template=f"{{{{ {template} }}}}",
                state_topic=state_topic,
                # Under cron there is no persistent connection, and so no last will to mark the station offline.
                expire_after=int(overdue_after.total_seconds()) + CRON_MARGIN_S,
                **options,
            )
        state = serialize_for_mqtt(status)
        messages[state_topic] = json.dumps(state | {"condition": CONDITIONS.get(state["weather"], state["weather"])})
        return messages if config else dict.fromkeys(messages, "")

    def build_picture_messages(self, image: StoredImage | None, *, is_enabled: bool) -> dict[str, Payload]:
        # The entity's own state is the time of receipt, so an attribute has the time of capture.
        image_topic, attributes_topic = f"{self._topic}/picture", f"{self._topic}/picture/attributes"
        options = {"image_topic": image_topic, "content_type": "image/jpeg", "json_attributes_topic": attributes_topic}
        messages: dict[str, Payload] = {
            **self._build_discovery_message("image", "picture", **options),
            image_topic: image or "",
            attributes_topic: json.dumps({"observed_at": image and format_timestamp(image.observed_at)}),
        }
        return messages if is_enabled else dict.fromkeys(messages, "")

    def _build_discovery_message(self, component: str, key: str, **options: object) -> dict[str, str]:
        payload = {"name": key.capitalize(), "unique_id": f"{self._id}_{key}", **options, **self._options}
        return {f"{DISCOVERY_PREFIX}/{component}/{self._id}_{key}/config": json.dumps(payload)}


def slugify_name(name: str) -> str:
    """Restrict `name` to the characters of a Home Assistant id. A digest suffix keeps distinct names distinct."""
    slug = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return name if slug == name else f"{slug}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
