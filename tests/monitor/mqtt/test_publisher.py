import json
import re
from datetime import UTC, datetime, timedelta

import jinja2
import pytest
import trustme
from support.broker import MqttBroker
from support.harness import NORTH
from support.servers import wait_until

from weathercam.monitor.alerts.message import DeliveryError
from weathercam.monitor.config.schema import MqttConfig
from weathercam.monitor.mqtt import publisher as mqtt_publisher
from weathercam.monitor.mqtt.publisher import MqttPublisher
from weathercam.monitor.sites.live import advance_site
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image

AVAILABILITY = "weathercam/availability"


@pytest.fixture
def broker(sqlite_harness):
    with MqttBroker(sqlite_harness.directory) as broker:
        sqlite_harness.configure(mqtt=broker.settings)
        sqlite_harness.now = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=14)
        yield broker


def get_entity_states(broker):
    """Render each discovered entity's value template, as Home Assistant does."""
    retained, states = broker.read_retained_messages(), {}
    for topic, payload in retained.items():
        if topic.startswith("homeassistant/") and not topic.startswith("homeassistant/image/"):
            entity = json.loads(payload)
            assert re.fullmatch(r"homeassistant/(binary_)?sensor/[A-Za-z0-9_-]+/config", topic)
            assert retained[entity["availability_topic"]] == "online"
            template = jinja2.Template(entity["value_template"], undefined=jinja2.StrictUndefined)
            state = template.render(value_json=json.loads(retained[entity["state_topic"]]))
            states.setdefault(entity["device"]["name"], {})[entity["name"]] = state
    return states


def get_weather(broker):
    return json.loads(broker.read_retained_messages().get("weathercam/north/state", "{}")).get("weather")


def test_entities_reflect_open_episode(sqlite_harness, broker):
    sqlite_harness.observe("fog", "fog", "fog")
    MqttPublisher(sqlite_harness.station).publish_once()
    assert get_entity_states(broker)["north"] == {
        "Condition": "fog",
        "Confidence": "90.0",
        "Visibility": "None",
        "Status": "ok",
        "Problem": "OFF",
        "Fog": "ON",
        "Rain": "OFF",
        "Snow": "OFF",
    }


def test_site_is_a_device_with_the_combined_weather_until_it_is_removed(sqlite_harness, broker):
    names, start = ("north", "south"), sqlite_harness.now
    sqlite_harness.configure(mqtt=broker.settings, cameras=[NORTH | {"name": name, "site": "pier"} for name in names])
    for index in range(3):
        observed_at = start + index * timedelta(minutes=5)
        for name in names:
            sqlite_harness.observe("snow", camera=name, start=observed_at, confidence=0.95, jpeg=render_jpeg("fog"))
        advance_site(sqlite_harness.station, "pier", observed_at)
    MqttPublisher(sqlite_harness.station).publish_once()
    states = get_entity_states(broker)
    assert sorted(states) == ["north", "pier", "south"]
    assert [states["pier"][name] for name in ("Condition", "Snow", "Fog", "Problem")] == ["snowy", "ON", "OFF", "OFF"]
    assert broker.read_retained_messages()["weathercam/pier/picture"] == render_jpeg("fog")

    sqlite_harness.configure(mqtt=broker.settings)
    MqttPublisher(sqlite_harness.station).publish_once()
    assert [topic for topic in broker.read_retained_messages() if "pier" in topic] == []


def test_weather_entities_are_unknown_at_night(sqlite_harness, broker):
    sqlite_harness.observe("clear", "night")
    MqttPublisher(sqlite_harness.station).publish_once()
    states = get_entity_states(broker)["north"]
    assert [states[name] for name in ("Condition", "Confidence", "Fog", "Status")] == ["None"] * 3 + ["night"]


def test_picture_entity_has_the_last_daylight_image_with_the_current_mask(sqlite_harness, broker):
    sqlite_harness.observe("clear", jpeg=render_jpeg("clear"))
    observed_at = sqlite_harness.now
    sqlite_harness.observe("fog", "night", jpeg=render_jpeg("fog"))
    MqttPublisher(sqlite_harness.station).publish_once()
    retained = broker.read_retained_messages()
    entity = json.loads(retained["homeassistant/image/weathercam_north_picture/config"])
    assert entity["device"] == json.loads(retained["homeassistant/sensor/weathercam_north_status/config"])["device"]
    assert (entity["content_type"], retained[entity["image_topic"]]) == ("image/jpeg", render_jpeg("fog"))
    assert json.loads(retained[entity["json_attributes_topic"]]) == {"observed_at": f"{observed_at:%FT%TZ}"}

    sqlite_harness.configure(mqtt=broker.settings, cameras=[NORTH | {"mask": [[0, 0, 0.5, 1]]}])
    MqttPublisher(sqlite_harness.station).publish_once()
    assert (
        decode_image(broker.read_retained_messages()[entity["image_topic"]]).pixels[:, :64].std(axis=(0, 1)).max() < 1
    )


@pytest.mark.parametrize("cause", ["disabled", "no stored images", "camera removed"])
def test_retained_picture_is_deleted(sqlite_harness, broker, cause):
    sqlite_harness.observe("fog", jpeg=render_jpeg("fog"))
    MqttPublisher(sqlite_harness.station).publish_once()
    assert "weathercam/north/picture" in broker.read_retained_messages()
    settings = {
        "disabled": {"mqtt": broker.settings | {"pictures": False}},
        "no stored images": {"pictures": {"keep_days": 0}},
        "camera removed": {"cameras": []},
    }
    sqlite_harness.configure(**{"mqtt": broker.settings} | settings[cause])
    MqttPublisher(sqlite_harness.station).publish_once()
    assert [topic for topic in broker.read_retained_messages() if "picture" in topic] == []


def test_special_names_get_distinct_topics_and_removed_camera_is_deleted(sqlite_harness, broker):
    for names in (["north", "a b", "a/b", "#", "北", "{{ 1 }}"], ["a b"]):
        sqlite_harness.configure(mqtt=broker.settings, cameras=[{"name": name, "source": "x.jpg"} for name in names])
        MqttPublisher(sqlite_harness.station).publish_once()
        assert sorted(get_entity_states(broker)) == sorted(names)


def test_publisher_sends_changes_and_republishes_after_broker_restart(sqlite_harness, broker, monkeypatch):
    monkeypatch.setattr(mqtt_publisher, "REFRESH_INTERVAL_S", 3600)
    monkeypatch.setattr(mqtt_publisher, "DEBOUNCE_S", 0.01)
    publisher = MqttPublisher(sqlite_harness.station)
    publisher.start()
    try:
        wait_until(lambda: AVAILABILITY in broker.read_retained_messages())
        sqlite_harness.observe("rain")
        publisher.wake()
        wait_until(lambda: get_weather(broker) == "rain")
        broker.__exit__()
        broker.__enter__()
        wait_until(lambda: AVAILABILITY in broker.read_retained_messages())
        assert get_entity_states(broker)["north"]["Condition"] == "rainy"
    finally:
        publisher.stop()
    wait_until(lambda: broker.read_retained_messages()[AVAILABILITY] == "offline")


def test_killed_service_is_marked_offline(sqlite_harness, broker):
    service = sqlite_harness.start_process("run")
    wait_until(lambda: broker.read_retained_messages().get(AVAILABILITY) == "online")
    service.kill()
    wait_until(lambda: broker.read_retained_messages()[AVAILABILITY] == "offline")


def test_once_publishes_and_tolerates_unavailable_broker(sqlite_harness, broker):
    sqlite_harness.run_command("once")
    assert get_entity_states(broker)["north"]["Status"] == "error"
    broker.__exit__()
    assert "cannot connect to the broker" in sqlite_harness.run_command("once").stderr


def test_tls_requires_trusted_certificate(tmp_path):
    authority, ca_file, server_file = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server_file)
    with MqttBroker(tmp_path, f"certfile {server_file}", f"keyfile {server_file}") as broker:
        settings = broker.settings | {"url": f"mqtts://127.0.0.1:{broker.port}"}
        with mqtt_publisher.connect_broker(MqttConfig(**settings, ca_file=ca_file)) as client:
            assert client.is_connected()
        with pytest.raises(DeliveryError, match="ca_file"), mqtt_publisher.connect_broker(MqttConfig(**settings)):
            pass


def test_broker_that_requires_a_client_id_accepts_concurrent_connections(tmp_path):
    with MqttBroker(tmp_path, "allow_zero_length_clientid false") as broker:
        config = MqttConfig(**broker.settings)
        with mqtt_publisher.connect_broker(config) as first, mqtt_publisher.connect_broker(config) as second:
            mqtt_publisher.publish_messages(second, {"second": "2"})
            mqtt_publisher.publish_messages(first, {"first": "1"})
            assert second.is_connected()
