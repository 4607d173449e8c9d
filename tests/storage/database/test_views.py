import io
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from support.harness import NORTH, START

from weathercam.storage.repositories.observations import get_time_range

VANCOUVER = NORTH | {"timezone": "America/Vancouver"}


def test_hourly_view_separates_observed_night_and_unobserved_minutes(harness):
    harness.observe("fog", "fog", "rain", "rain", "rain", "hail", "night", "error", "stale")
    [hour] = harness.export_rows("hourly")
    expected = {"fog": 10, "rain": 15, "clear": 0, "other": 5, "observed": 30, "night": 5, "unobserved": 25}
    assert {key: float(hour[f"{key}_minutes"]) for key in expected} == expected
    assert (hour["weather"], hour["coverage"]) == ("rain", "0.5")


def test_minutes_are_correct_after_interval_change(harness):
    harness.observe("fog", "fog", interval=timedelta(minutes=20))
    harness.observe(*["clear"] * 30, interval=timedelta(minutes=1))
    assert harness.query("SELECT fog_minutes, clear_minutes FROM weather_hourly ORDER BY hour") == [(40, 20), (0, 10)]


@pytest.mark.parametrize(("day", "hours"), [("2025-03-09T08", 23), ("2025-11-02T07", 25)])
def test_dst_transition_day_sums_to_its_length(harness, day, hours):
    harness.configure(cameras=[VANCOUVER])
    harness.observe(*["rain"] * 2 * hours, start=datetime.fromisoformat(f"{day}:00Z"), interval=timedelta(minutes=30))
    [row] = harness.export_rows("daily")
    assert (row["local_date"], float(row["rain_minutes"]), row["coverage"]) == (day[:10], 60 * hours, "1.0")
    assert len({row["local_hour"] for row in harness.export_rows("hourly")}) == hours


def test_totals_are_recomputed_after_timezone_change(harness):
    harness.observe(*["fog"] * 12, start=START.replace(hour=18))
    harness.configure(cameras=[NORTH | {"timezone": "Asia/Kolkata"}])
    harness.station.register_camera("north")
    assert [(row["local_date"], row["fog_minutes"]) for row in harness.export_rows("daily")] == [
        ("2026-01-15", "30.0"),
        ("2026-01-16", "30.0"),
    ]
    assert harness.export_rows()[0]["local_time"] == "2026-01-15T23:30:00+05:30"


def test_timestamp_with_offset_round_trips(harness):
    at = datetime(2026, 1, 31, 12, 50, tzinfo=timezone(timedelta(hours=5, minutes=45)))
    harness.observe("fog", start=at)
    assert harness.export_rows()[0]["observed_at"] == "2026-01-31T07:05:00Z"
    with harness.station.database.begin_read() as connection:
        assert get_time_range(connection, harness.station.camera_ids["north"])[0].astimezone(UTC) == at


def test_observations_have_wmo_and_metar_codes(harness):
    harness.observe("clear", "overcast", "fog", "rain", "snow", "night")
    codes = [row["wmo_4680"] + row["metar"] for row in harness.export_rows()]
    assert codes == ["00", "00", "30FG", "60RA", "70SN", ""]


@pytest.mark.parametrize("view", ["observations", "hourly", "daily", "episodes"])
def test_export_matches_view_and_filters_by_local_date(harness, view):
    harness.configure(cameras=[VANCOUVER])
    for day in range(3):
        harness.observe("fog", "fog", "fog", start=START.replace(hour=4) + timedelta(days=day))
    assert len(harness.export_rows(view)) == harness.query(f"SELECT count(*) FROM weather_{view}")[0][0]
    assert {row["local_date"] for row in harness.export_rows(view, "--from", "2026-01-15", "--to", "2026-01-15")} == {
        "2026-01-15"
    }


def test_export_escapes_formula_in_camera_name(harness):
    name = "=cmd|\"é\", 'x'"
    harness.configure(cameras=[NORTH | {"name": name}])
    harness.observe("fog", camera=name)
    harness.run_command("export", "observations", "--camera", name, "--output", harness.directory / "out.csv")
    data = (harness.directory / "out.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf")
    assert pd.read_csv(io.BytesIO(data)).camera.tolist() == ["'" + name]
