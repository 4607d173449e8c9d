from datetime import UTC, date, datetime

import pytest
from support.harness import NORTH
from support.record import HOUR, MINUTE, enter_weather, export_record, list_episodes, undo_span

from weathercam.monitor.camera_models import reclassification
from weathercam.monitor.history import closing
from weathercam.recognition.classes import Stage, Status
from weathercam.recognition.inference import RecognitionResult

JANUARY, FEBRUARY = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 2, 1, tzinfo=UTC)


def close_month(harness, *options, month="2026-01", exit_code=0):
    return harness.run_command("close", "north", "--month", month, *options, exit_code=exit_code).output


def export_january(harness):
    return export_record(harness, date(2026, 1, 1), date(2026, 1, 31), include_log=True)


@pytest.fixture
def archives(harness):
    """Replay a fog across each edge of January and one in February. Return the two directories."""
    directories = [
        harness.write_archive(*["fog"] * 6, start=edge - 13 * MINUTE, name=f"{edge:%B}") for edge in (JANUARY, FEBRUARY)
    ]
    harness.write_archive(*["fog"] * 3, start=FEBRUARY + 30 * HOUR, name="February")
    for directory in directories:
        harness.run_command("replay", "north", directory)
    return directories


@pytest.fixture
def predict_weather(monkeypatch):
    """Return a function that makes `reclassify` give every frame one weather class."""

    def set_weather(weather):
        result = RecognitionResult(Status.OK, None, weather, 0.9, Stage.TRAINED, "own-9", is_confirmed=True)
        monkeypatch.setattr(
            reclassification, "classify_frames", lambda frames, state, *_: ([result for _ in frames], state)
        )

    return set_weather


def test_reclassify_skips_a_closed_month_and_reports_changed_days(harness, archives, predict_weather):
    predict_weather("fog")
    harness.run_command("reclassify", "north")
    assert close_month(harness) == "north: 2026-01 is closed\n"
    january, whole_record = export_january(harness), export_record(harness)

    predict_weather("rain")
    preview = harness.run_command("reclassify", "north", "--dry-run").stdout.splitlines()
    assert export_record(harness) == whole_record
    output = harness.run_command("reclassify", "north").stdout.splitlines()
    assert preview[0].endswith("the weather would change in 9")
    assert output[1:] == preview[1:-1]
    assert output[1:] == [
        "2025-12: rain days 0 -> 1 (gained 31)",
        "2026-02: fog days 2 -> 1 (lost 2)",
        "2026-02: rain days 0 -> 2 (gained 1, 2)",
        "2026-01 is closed and was left as it is: 6 frames skipped",
    ]
    assert export_january(harness) == january

    close_month(harness, "--reopen", "--note", "new model")
    assert "2026-01: fog days 2 -> 0 (lost 1, 31)" in harness.run_command("reclassify", "north").stdout
    assert [(row["action"], row["note"]) for row in harness.export_rows("corrections")] == [
        ("close", ""),
        ("reopen", "new model"),
    ]


def test_closed_month_is_unchanged_by_every_writer(harness, archives):
    enter_weather(harness, "snow", "2026-01-10 10:00", "2026-01-10 12:00")
    close_month(harness)
    january = export_january(harness)
    assert [row["closed"] for row in harness.export_rows("monthly")] == ["0", "1", "0"]

    assert "2026-01 is closed" in enter_weather(harness, "rain", "2025-12-31 23:00", "2026-01-01 00:01", exit_code=1)
    assert "--reopen" in undo_span(harness, "2026-01-10 10:00", "2026-01-10 12:00", exit_code=1)
    harness.run_command("correct", "north", "rain", "--at", "2026-01-31 23:57", exit_code=1)
    harness.run_command("correct", "north", "rain", "--at", "2025-12-31 23:57")  # lasts until 00:02
    enter_weather(harness, "clear", "2026-02-01 00:00", "2026-02-01 01:00")
    late_archive = harness.write_archive(*["rain"] * 3, start=FEBRUARY - 9 * MINUTE, name="late")
    output = harness.run_command("replay", "north", late_archive).stdout
    assert "2026-01 is closed and was left as it is: 2 frames skipped\nnorth: 1 frames stored, 0 already" in output
    harness.observe("rain", start=JANUARY + 100 * HOUR)
    logbook = harness.directory / "logbook.csv"
    logbook.write_text("Date,From,To,Weather\n2026-01-31,22:00,03:00,Rain\n2026-02-09,02:00,03:00,Fog\n")
    output = harness.run_command("labels", "import", "north", logbook, "--record", "--yes").stdout
    assert "1 spans entered: 1 fog" in output
    assert "1 spans in 2026-01, which is closed" in output
    for directory in archives:
        output = harness.run_command("replay", "north", directory, "--remove", "--yes").stdout
        assert "2026-01 is closed and was left as it is: 3 frames skipped" in output
    harness.configure(cameras=[NORTH | {"timezone": "Asia/Tokyo", "latitude": 35.7, "longitude": 139.7}])
    assert harness.station.get_camera("north").zone.key == "UTC"
    assert "closed months: 2026-01" in harness.run_command("replay", "north", late_archive, exit_code=1).stderr
    assert export_january(harness) == january

    close_month(harness, "--reopen")
    harness.close_station()
    assert harness.station.get_camera("north").zone.key == "Asia/Tokyo"


def test_onset_and_totals_are_frozen_until_the_month_is_reopened(harness):
    harness.observe("clear", *["fog"] * 3, *["clear"] * 3, start=JANUARY - 3 * MINUTE)
    close_month(harness)
    january = export_january(harness)
    enter_weather(harness, "rain", "2025-12-31 23:00", "2026-01-01 00:00")
    harness.observe("night", start=JANUARY - MINUTE)
    assert export_january(harness) == january
    close_month(harness, "--reopen")
    january_day = harness.export_rows("daily")[1]
    assert (january_day["night_minutes"], january_day["clear_minutes"]) == ("2.0", "15.0")


def test_live_episode_does_not_start_in_a_closed_month(sqlite_harness):
    sqlite_harness.observe("fog", "fog", start=FEBRUARY - 10 * MINUTE)
    close_month(sqlite_harness)
    sqlite_harness.observe("fog", "fog", *["clear"] * 3)
    assert list_episodes(sqlite_harness) == [("fog", "01T00:00", "01T00:10")]
    assert sqlite_harness.alert_types == ["fog.started", "fog.ended"]


def test_month_cannot_be_closed_before_it_or_its_last_episode_ends(sqlite_harness, monkeypatch):
    assert "until it has ended" in close_month(sqlite_harness, month="2999-01", exit_code=1)
    assert "2026-01 is not closed" in close_month(sqlite_harness, "--reopen", exit_code=1)
    sqlite_harness.observe(*["fog"] * 4, start=FEBRUARY - 15 * MINUTE)
    with monkeypatch.context() as patch:
        patch.setattr(closing, "rebuild_episodes", lambda *_: None)  # as if the last frame were recent
        assert "2026-01-31 23:45 has not ended" in close_month(sqlite_harness, exit_code=1)
    close_month(sqlite_harness)
    assert list_episodes(sqlite_harness) == [("fog", "31T23:45", "01T00:05")]
    assert "already closed" in close_month(sqlite_harness)
    assert len(sqlite_harness.export_rows("corrections")) == 1
