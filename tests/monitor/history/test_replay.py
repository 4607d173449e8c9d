from datetime import UTC, datetime, timedelta

import pytest
from support.harness import NORTH, START

from weathercam.monitor.history import replay
from weathercam.storage.repositories import recognition_state


def test_replay_uses_archive_timestamps_and_raises_no_alerts(harness):
    harness.run_command("replay", "north", harness.write_archive("clear", "fog", "fog", "fog", "night"))
    rows = harness.export_rows()
    assert [(row["observed_at"][11:16], row["status"], row["weather"]) for row in rows] == [
        ("10:00", "ok", "clear"),
        ("10:05", "ok", "fog"),
        ("10:10", "ok", "fog"),
        ("10:15", "ok", "fog"),
        ("10:20", "night", ""),
    ]
    assert {row["model"] for row in rows} == {harness.station.model.name}
    assert [row["end_reason"] for row in harness.export_rows("episodes")] == ["no longer observed"]
    assert harness.alerts == []


def test_interrupted_replay_resumes_to_the_same_result(harness, monkeypatch):
    monkeypatch.setattr(replay, "REPLAY_BATCH_SIZE", 4)
    harness.configure(cameras=[NORTH, NORTH | {"name": "uninterrupted"}])
    weathers, hourly = ["clear"] * 6 + ["fog"] * 4 + ["clear"] * 3, timedelta(hours=1)
    harness.run_command("replay", "north", harness.write_archive(*weathers[:8], interval=hourly))
    directory = harness.write_archive(*weathers, interval=hourly)
    assert "5 frames stored, 8 already there" in harness.run_command("replay", "north", directory).stdout
    harness.run_command("replay", "uninterrupted", directory)
    for view in ("observations", "hourly", "episodes"):
        assert [
            row | {"camera": "uninterrupted"} for row in harness.export_rows(view, "--camera", "north")
        ] == harness.export_rows(view, "--camera", "uninterrupted")
    assert harness.export_rows()[-1]["stage"] == "calibrated"


def test_old_archive_does_not_change_live_state(harness):
    def get_live_state():
        camera = harness.station.get_camera("north")
        with harness.station.database.begin_read() as connection:
            return (
                camera,
                recognition_state.load_recognition_state(connection, camera.id, "live"),
                harness.export_rows("episodes")[-1],
            )

    now = datetime.now(UTC).replace(microsecond=0)
    harness.run_command(
        "replay", "north", harness.write_archive("clear", start=now - timedelta(hours=1), name="recent")
    )
    harness.observe("fog", "fog", "fog", start=now - timedelta(minutes=10))
    before = get_live_state()
    harness.run_command("replay", "north", harness.write_archive("overcast", "rain", "rain", "rain"))
    assert get_live_state() == before
    assert [row["weather"] for row in harness.export_rows("episodes")] == ["rain", "fog"]


def test_damaged_frame_is_stored_as_error_row(sqlite_harness):
    directory = sqlite_harness.write_archive("clear", "clear")
    first_path = min(directory.iterdir())
    first_path.write_bytes(first_path.read_bytes()[:9000])
    assert f"cut off or damaged\n  {first_path}" in sqlite_harness.run_command("replay", "north", directory).stderr
    assert [(row["status"], "cut off" in row["reason"]) for row in sqlite_harness.export_rows()] == [
        ("error", True),
        ("ok", False),
    ]


def test_summary_lists_every_skip_reason(sqlite_harness):
    directory = sqlite_harness.write_archive("clear")
    for name in (*(f"logo {index}.png" for index in range(20)), "scan.tif"):
        (directory / name).touch()
    stderr = sqlite_harness.run_command("replay", "north", directory).stderr
    assert "Skipped 20: no date and time" in stderr
    assert "Skipped 1: TIFF" in stderr
    assert stderr.count("logo") == 3


def test_durations_follow_irregular_intervals_and_exclude_gaps(sqlite_harness):
    for minute in (0, 10, 13, 25, 35, 43, 55, 300, 310, 320):
        directory = sqlite_harness.write_archive("overcast", start=START + timedelta(minutes=minute))
    sqlite_harness.run_command("replay", "north", directory)
    hours = {row["hour"][11:13]: float(row["observed_minutes"]) for row in sqlite_harness.export_rows("hourly")}
    assert hours["10"] == 60
    assert set(hours) == {"10", "11", "15"}


@pytest.mark.parametrize(("month", "weather"), [(6, "clear"), (12, "")], ids=["polar day", "polar night"])
def test_sun_elevation_decides_night_in_the_arctic(sqlite_harness, month, weather):
    sqlite_harness.configure(cameras=[NORTH | {"latitude": 78.2, "longitude": 15.6}])
    directory = sqlite_harness.write_archive(
        *["clear"] * 4, start=START.replace(2025, month, 21), interval=timedelta(hours=6)
    )
    sqlite_harness.run_command("replay", "north", directory)
    assert [row["weather"] for row in sqlite_harness.export_rows()] == [weather] * 4


def test_replayed_frame_replaces_error_row(harness):
    harness.observe(*["error"] * 6)
    directory = harness.write_archive(*["fog"] * 7)
    last_path = max(directory.iterdir())
    last_path.write_bytes((complete_bytes := last_path.read_bytes())[:9000])
    assert "7 frames stored" in harness.run_command("replay", "north", directory).stdout
    assert "0 frames stored" in harness.run_command("replay", "north", directory).stdout
    last_path.write_bytes(complete_bytes)
    assert "1 frames stored" in harness.run_command("replay", "north", directory).stdout
    assert [row["status"] for row in harness.export_rows()] == ["ok"] * 7
    assert (harness.export_rows("hourly")[0]["observed_minutes"], harness.alert_types) == ("35.0", ["camera.down"])


def test_replay_after_timezone_correction_moves_the_observations(harness):
    directory = harness.write_archive("clear", "fog", "fog", "fog", "clear", interval=timedelta(minutes=30))
    for path in list(directory.iterdir()):
        path.rename(str(path).replace("Z.jpg", ".jpg"))
    harness.run_command("replay", "north", directory)
    paris = NORTH | {"timezone": "Europe/Paris"}
    harness.configure(cameras=[paris, paris | {"name": "reference"}])
    assert (
        "5 observations from a replay in another time zone" in harness.run_command("replay", "north", directory).stderr
    )
    assert "0 frames stored" in harness.run_command("replay", "north", directory).stdout
    harness.run_command("replay", "reference", directory)
    for view in ("observations", "hourly", "episodes"):
        moved_rows = [row | {"camera": "reference"} for row in harness.export_rows(view, "--camera", "north")]
        assert moved_rows == harness.export_rows(view, "--camera", "reference")
    assert len(list(harness.station.image_store.directory.rglob("*.jpg"))) == 10
