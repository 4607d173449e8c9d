from datetime import UTC, datetime, timedelta

import pytest
from support.harness import NORTH
from support.web import create_client

HOUR = timedelta(hours=1)
JANUARY_15 = datetime(2026, 1, 15, tzinfo=UTC)
GREENWICH = {"latitude": 51.48, "longitude": 0}  # on 15 January the sun is up from 08:00 to 16:20
SVALBARD = {"latitude": 78.2, "longitude": 15.6}
OUTCOMES = {"n": "night", "c": "clear", "f": "fog", "r": "rain", "e": "error"}
WINTER_DAY = "nnnnnnnnccccccccnnnnnnnn"


def observe_hours(harness, pattern, start=JANUARY_15):
    """Observe one hour for each letter of `pattern`. A dash is an hour without a row."""
    for index, letter in enumerate(pattern):
        if letter != "-":
            harness.observe(OUTCOMES[letter], start=start + index * HOUR, interval=HOUR)


def export_completeness(harness, view="daily"):
    return [float(row["completeness"]) for row in harness.export_rows(view)]


@pytest.mark.parametrize("position", [{}, GREENWICH], ids=["no position", "position"])
def test_completeness_counts_only_daylight(harness, position):
    harness.configure(cameras=[NORTH | position])
    night_outage, day_outage = "n--eee-nccccccccnn------", "nnnnnnnncc--eeccnnnnnnnn"
    observe_hours(harness, WINTER_DAY + night_outage + day_outage)
    assert export_completeness(harness) == [1, 1, pytest.approx(0.5, abs=0.01)]
    [month_completeness] = export_completeness(harness, "monthly")
    assert month_completeness == pytest.approx(20 / (31 * 8.35 if position else 31 * 8), abs=0.001)

    harness.run_command("correct", "north", "fog", "--from", "2026-01-17 18:00", "--to", "2026-01-17 23:00")
    assert export_completeness(harness)[2] == pytest.approx(0.5, abs=0.01)
    harness.run_command("correct", "north", "fog", "--from", "2026-01-17 10:00", "--to", "2026-01-17 14:00")
    assert export_completeness(harness)[2] == 1


def test_outage_until_noon_counts_from_sunrise_once_position_is_set(harness):
    observe_hours(harness, "------------cccccccccnnn", start=datetime(2026, 6, 21, tzinfo=UTC))
    assert export_completeness(harness) == [round(9 / 13, 3)]  # unobserved hours are daylight from 08:00
    harness.configure(cameras=[NORTH | GREENWICH])
    harness.station.register_camera("north")
    assert export_completeness(harness) == [pytest.approx(0.502, abs=0.005)]  # sunrise 03:43, sunset 20:21


def test_completeness_in_polar_night_and_polar_day(harness):
    harness.configure(cameras=[NORTH | SVALBARD])
    observe_hours(harness, "nnnn--------nn")
    observe_hours(harness, "------" + "c" * 18, start=datetime(2026, 6, 21, tzinfo=UTC))
    assert export_completeness(harness) == [1, 0.75]
    assert export_completeness(harness, "monthly") == [1, 0.025]


def test_episode_counts_for_each_local_day_that_it_touches(harness):
    harness.configure(cameras=[NORTH | {"timezone": "America/Vancouver"}])
    for weather, start, end in [
        ("fog", "2025-10-30 22:00", "2025-11-01 02:00"),
        ("fog", "2025-11-01 10:00", "2025-11-01 11:00"),
        ("rain", "2025-10-05 23:00", "2025-10-06 00:00"),
    ]:
        harness.run_command("correct", "north", weather, "--from", start, "--to", end)
    columns = "local_month, fog_days, rain_days, snow_days, fog_minutes, unobserved_minutes, closed"
    assert harness.query(f"SELECT {columns} FROM weather_monthly ORDER BY local_month") == [
        ("2025-10", 2, 1, 0, 26 * 60, (31 * 24 - 27) * 60, 0),
        ("2025-11", 1, 0, 0, 3 * 60, (30 * 24 + 1 - 3) * 60, 0),
    ]
    [november] = harness.export_rows("monthly", "--from", "2025-11-20")
    assert (november["local_month"], november["fog_days"], november["fog_minutes"]) == ("2025-11", "1", "180.0")

    client = create_client(harness)
    first_page = client.get("/api/monthly?camera=north&limit=1").json
    pages = [first_page, client.get(first_page["next"]).json]
    assert [[row["local_month"] for row in page["rows"]] for page in pages] == [["2025-10"], ["2025-11"]]


def test_onset_names_what_hid_it(harness):
    fog = ["fog"] * 3 + ["clear"] * 3
    harness.observe("night", *fog, *fog, "error", *fog, *["error"] * 4, *fog, *["night"] * 9)
    harness.run_command("correct", "north", "rain", "--at", f"{harness.now - timedelta(minutes=10):%F %R}")
    assert [row["onset"] for row in harness.export_rows("episodes")] == [
        *("hidden by darkness", "observed", "observed", "hidden by outage", "observed")
    ]
