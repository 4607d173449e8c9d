from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from support.alerting import FOG_PAYLOAD

from weathercam.monitor.alerts.message import format_alert, format_notification

ZONE = ZoneInfo("America/Vancouver")
NORTH = FOG_PAYLOAD | {"camera": "north"}


def test_start_alert_states_camera_weather_time_and_confidence():
    assert format_alert("fog.started", NORTH | {"visibility_m": 400, "provisional": True}, ZONE) == (
        "Fog at north",
        "Fog at north since 2026-01-31 07:05 PST. Confidence 93%. Visibility about 400 m."
        " Provisional: this camera is still learning its view.",
    )


def test_end_alert_distinguishes_cleared_from_no_longer_observed():
    ended = NORTH | {"until": "2026-01-31T17:35:00Z"}
    assert format_alert("fog.ended", ended | {"reason": "cleared"}, ZONE) == (
        "Fog has cleared at north",
        "Fog at north from 2026-01-31 07:05 PST to 2026-01-31 09:35 PST (2 h 30 min). Confidence 93%.",
    )
    title, text = format_alert("fog.ended", ended | {"reason": "no longer observed"}, ZONE)
    assert title == "Fog is no longer observed at north"
    assert "may be going on" in text


def test_camera_alerts_state_cause_and_time():
    fault = {"camera": "north", "since": FOG_PAYLOAD["since"], "status": "error", "reason": "wrong credentials"}
    assert format_alert("camera.down", fault, ZONE).text.endswith("since 2026-01-31 07:05 PST: wrong credentials")
    assert format_alert("camera.recovered", fault, ZONE).title == "Camera north has recovered"


def test_only_late_notification_states_its_delay():
    body = {"type": "fog.started", "timestamp": "2026-01-31T15:15:00Z", "data": NORTH}
    raised_at = datetime(2026, 1, 31, 15, 15, tzinfo=UTC)
    assert format_notification(body, ZONE, raised_at + timedelta(minutes=1)).title == "Fog at north"
    title, text = format_notification(body, ZONE, raised_at + timedelta(hours=3))
    assert title == "Late: Fog at north"
    assert text.startswith("Delivered 3 h 0 min late: this alert was raised 2026-01-31 07:15 PST.")
