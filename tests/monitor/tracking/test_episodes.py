from datetime import timedelta

import pytest
from support.harness import START

FOG, CLEAR = ["fog"] * 3, ["clear"] * 3


def list_episodes(harness):
    return [
        (row["weather"], row["started_at"][11:16], row["ended_at"][11:16], row["end_reason"])
        for row in harness.export_rows("episodes")
    ]


def test_third_consecutive_frame_raises_alert(harness):
    harness.observe("clear", "fog", "fog")
    assert harness.alerts == []
    harness.observe("fog")
    [alert] = harness.alerts
    assert (alert["type"], alert["timestamp"]) == ("fog.started", "2026-01-15T10:15:00Z")
    assert alert["data"].items() >= {"camera": "north", "since": "2026-01-15T10:05:00Z", "confidence": 0.9}.items()


def test_intermittent_fog_is_one_episode(harness):
    harness.observe(*FOG, "clear", "fog", "clear", "clear", "fog", *CLEAR)
    assert harness.alert_types == ["fog.started", "fog.ended"]
    assert list_episodes(harness) == [("fog", "10:00", "10:40", "cleared")]


def test_low_confidence_frames_start_no_episode(sqlite_harness):
    sqlite_harness.observe(*FOG * 3, confidence=0.5)
    assert sqlite_harness.alerts == list_episodes(sqlite_harness) == []


def test_fog_that_turns_to_rain_ends_before_the_rain_starts(sqlite_harness):
    sqlite_harness.observe(*FOG, "rain", "rain", "rain")
    assert sqlite_harness.alert_types == ["fog.started", "fog.ended", "rain.started"]


def test_night_ends_episode_as_unobserved_after_gap_timeout(harness):
    harness.observe(*FOG, *["night"] * 6)
    assert harness.alert_types == ["fog.started"]
    harness.observe("night")
    assert harness.alerts[-1]["data"]["reason"] == "no longer observed"
    assert list_episodes(harness) == [("fog", "10:00", "10:15", "no longer observed")]


def test_a_short_restart_neither_ends_nor_repeats_an_episode(harness):
    harness.observe(*FOG)
    harness.close_station()
    harness.observe(*FOG, start=START + timedelta(minutes=35))
    assert harness.alert_types == ["fog.started"]


def test_gap_timeout_is_three_hours_for_hourly_camera(sqlite_harness):
    sqlite_harness.observe(*FOG, "error", "error", "fog", interval=timedelta(hours=1))
    assert sqlite_harness.alert_types == ["fog.started"]


@pytest.mark.parametrize(
    ("flap", "alert_type"),
    [(FOG + CLEAR, "fog.started"), (["error"] * 6 + CLEAR, "camera.down")],
    ids=["weather", "camera"],
)
def test_twenty_flaps_raise_three_alerts_and_resolve_each(sqlite_harness, flap, alert_type):
    sqlite_harness.observe(*flap * 10)
    sqlite_harness.close_station()
    sqlite_harness.observe(*flap * 10, *CLEAR * 5)
    assert sqlite_harness.alert_types[::2] == [alert_type] * 3
    assert len(sqlite_harness.alerts) == 6


def test_persistent_failure_raises_one_down_and_one_recovered_alert(harness):
    harness.observe("clear", *["error"] * 5, "clear")
    assert harness.alerts == []
    harness.observe(*["stale"] * 10, *["night"] * 10, "stale")
    assert harness.alert_types == ["camera.down"]
    harness.observe(*CLEAR)
    assert harness.alert_types == ["camera.down", "camera.recovered"]


def test_muted_camera_is_recorded_and_alerts_for_open_episode_after_unmute(sqlite_harness):
    sqlite_harness.run_command("mute", "north", "--for", "1h")
    sqlite_harness.observe(*["error"] * 8, *FOG)
    assert (sqlite_harness.alerts, len(list_episodes(sqlite_harness))) == ([], 1)
    sqlite_harness.run_command("unmute", "north")
    sqlite_harness.observe("fog")
    assert sqlite_harness.alert_types == ["fog.started"]
