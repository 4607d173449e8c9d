import os

import cv2
import numpy as np
from support.alerting import drain_alerts
from support.broker import MqttBroker
from support.cameras import HttpCamera
from support.servers import find_free_port
from support.webhook import Webhook

from weathercam.recognition.datasets.synthetic import render_jpeg


def run_check(harness, *options, exit_code=0):
    """Return each output line's detail, keyed by its status and subject."""
    output = harness.run_command("check", *options, exit_code=exit_code).stdout
    return dict(" ".join(line.split()).split(": ", 1) for line in output.splitlines())


def configure_with_frame(harness, **settings):
    (harness.directory / "frame.jpg").write_bytes(render_jpeg("fog"))
    harness.configure(**settings)


def test_healthy_station_passes_and_nothing_is_stored(harness):
    configure_with_frame(harness)
    details = run_check(harness)
    assert list(details) == ["ok database", "ok camera north"]
    assert details["ok camera north"].startswith("fog (")
    assert cv2.imread(str(harness.directory / "data/check/north.jpg")) is not None
    assert harness.query("SELECT count(*) FROM observations UNION ALL SELECT count(*) FROM memories") == [(0,), (0,)]


def test_image_that_was_just_observed_is_not_stale(sqlite_harness):
    configure_with_frame(sqlite_harness)
    sqlite_harness.run_command("once")
    assert "ok camera north" in run_check(sqlite_harness)


def test_each_faulty_camera_reports_its_own_cause(sqlite_harness):
    directory = sqlite_harness.directory
    cv2.imwrite(str(directory / "grey.jpg"), np.full((240, 320, 3), 128, np.uint8))
    (directory / "old.jpg").write_bytes(render_jpeg("clear"))
    os.utime(directory / "old.jpg", (0, 0))
    with HttpCamera(render_jpeg("clear"), credentials=("viewer", "right")) as camera:
        sources = {"../north": "frame.jpg", "grey": "grey.jpg", "old": "old.jpg", "locked": camera.url}
        credentials = {"username": "viewer", "password": "s3cr3t"}
        configure_with_frame(
            sqlite_harness, cameras=[{"name": name, "source": source} | credentials for name, source in sources.items()]
        )
        details = run_check(sqlite_harness, exit_code=1)
    assert details["FAIL camera grey"].startswith("unusable")
    assert details["FAIL camera old"].startswith("stale")
    assert details["FAIL camera locked"].startswith("wrong credentials")
    assert len(list(directory.glob("data/check/*.jpg"))) == 3
    assert list(run_check(sqlite_harness, "../north")) == ["ok database", "ok camera ../north"]
    assert "no camera named" in sqlite_harness.run_command("check", "nowhere", exit_code=1).stderr


def test_cameras_are_checked_while_database_is_unavailable(sqlite_harness):
    configure_with_frame(sqlite_harness, database=f"postgresql://user:s3cr3t@127.0.0.1:{find_free_port()}/weather")
    details = run_check(sqlite_harness, exit_code=1)
    assert list(details) == ["FAIL database", "ok camera north"]
    assert "s3cr3t" not in str(details)


def test_targets_receive_messages_only_with_alerts_option(sqlite_harness):
    with Webhook() as healthy_target, Webhook(status=404) as missing_target, Webhook() as heartbeat:
        targets = [{"url": healthy_target.url}, {"url": missing_target.url}, {"url": "nosuch://token"}]
        configure_with_frame(sqlite_harness, alerts=targets, heartbeat=heartbeat.url)
        assert "FAIL target 3 (nosuch)" in run_check(sqlite_harness, exit_code=1)
        assert healthy_target.requests == heartbeat.requests == []
        details = run_check(sqlite_harness, "--alerts", exit_code=1)
    assert healthy_target.types == ["station.test"]
    assert {"ok target 1 (http)", "ok heartbeat"} <= details.keys()
    assert "404" in details["FAIL target 2 (http)"]


def test_successful_test_message_resumes_a_stopped_target(harness):
    with Webhook(410) as webhook:
        configure_with_frame(harness, alerts=[{"url": webhook.url}])
        harness.observe("fog", "fog", "fog")
        drain_alerts(harness.station)
        assert "stopped" in run_check(harness, "--alerts")["ok target 1 (http)"]
        drain_alerts(harness.station)
    assert webhook.types == ["station.test", "fog.started"]


def test_mqtt_broker_is_checked(sqlite_harness):
    with MqttBroker(sqlite_harness.directory) as broker:
        configure_with_frame(sqlite_harness, mqtt=broker.settings)
        assert "ok MQTT" in run_check(sqlite_harness, "--alerts")
        assert broker.read_retained_messages() == {}
        configure_with_frame(sqlite_harness, mqtt=broker.settings | {"password": "wrong"})
        assert "`password`" in run_check(sqlite_harness, "--alerts", exit_code=1)["FAIL MQTT"]
    assert "Connection refused" in run_check(sqlite_harness, "--alerts", exit_code=1)["FAIL MQTT"]
