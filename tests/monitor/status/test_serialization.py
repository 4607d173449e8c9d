"""The public JSON of `status --json` and MQTT. tests/monitor/web/routes/test_api.py covers /api/current."""

import json

from support.web import get_time_minutes_ago

from weathercam.monitor.mqtt.home_assistant import Device
from weathercam.monitor.status.cameras import list_camera_statuses


def get_mqtt_state(station):
    [status] = list_camera_statuses(station)
    messages = Device("root", "north").build_state_messages(status, station.camera_configs["north"])
    return json.loads(messages["root/north/state"])


def test_status_json_of_overdue_camera_has_its_last_observation(sqlite_harness):
    sqlite_harness.configure(alerts=[{"url": "http://127.0.0.1:1/"}])
    sqlite_harness.observe("fog", "fog", "fog")
    assert json.loads(sqlite_harness.run_command("status", "--json", exit_code=1).stdout) == {
        "problems": ["north is overdue"],
        "cameras": [
            {
                "camera": "north",
                "health": "overdue",
                "stage": "calibrated",
                "muted": False,
                "observed_at": "2026-01-15T10:10:00Z",
                "status": "ok",
                "weather": "fog",
                "confidence": 0.9,
                "reason": None,
            }
        ],
        "retraining": [],
        "failed_fetches": [],
        "undelivered": [{"target_name": "target 1 (http)", "state": "pending", "count": 1, "last_error": None}],
    }


def test_mqtt_state_has_weather_only_while_camera_is_not_overdue(sqlite_harness):
    sqlite_harness.observe("clear")
    overdue_state = get_mqtt_state(sqlite_harness.station)
    assert overdue_state == {
        "camera": "north",
        "observed_at": "2026-01-15T10:00:00Z",
        "status": None,
        "weather": None,
        "condition": None,
        "confidence": None,
        "visibility_m": None,
        "episodes": {},
        "stage": "calibrated",
        "health": "overdue",
        "muted": False,
    }
    start = get_time_minutes_ago(11)
    sqlite_harness.observe("rain", "rain", "rain", start=start)
    state = get_mqtt_state(sqlite_harness.station)
    assert (state["status"], state["weather"], state["condition"], state["confidence"]) == ("ok", "rain", "rainy", 0.9)
    assert state["episodes"] == {"rain": f"{start:%Y-%m-%dT%H:%M:%SZ}"}


def test_status_table_keeps_numeric_name_as_text_and_shows_mute(sqlite_harness):
    sqlite_harness.configure(cameras=[{"name": "1.50", "source": "frame.jpg"}])
    sqlite_harness.run_command("mute", "1.50")
    assert sqlite_harness.run_command("status").stdout.splitlines()[:2] == [
        "camera  health          stage    observed at  last observation",
        "1.50    waiting, muted  starter  never",
    ]
    sqlite_harness.run_command("unmute", "1.50")
    assert "1.50 is waiting" in sqlite_harness.run_command("status", exit_code=1).stdout
