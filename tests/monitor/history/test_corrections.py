import getpass
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.harness import START, StationHarness
from support.record import HOUR, MINUTE, enter_weather, export_record, list_episodes, undo_span

from weathercam.monitor.history.attribution import UNATTRIBUTED
from weathercam.monitor.history.corrections import correct_observation, correct_time_range, undo_latest
from weathercam.monitor.tracking.rebuild import change_timezone, rebuild_episodes


def test_correction_applies_to_every_view_and_can_be_undone(harness):
    harness.observe(*["clear"] * 12)
    before = export_record(harness)
    harness.run_command("correct", "north", "Foggy", "--at", "2026-01-15 10:10")
    row = harness.export_rows()[2]
    assert (row["weather"], row["first_weather"], row["corrected"], row["metar"]) == ("fog", "clear", "1", "FG")
    for view in ("hourly", "daily"):
        assert [(row["fog_minutes"], row["corrected"]) for row in harness.export_rows(view)] == [("5.0", "1")]
    assert [(row["minutes"], row["corrected"]) for row in harness.export_rows("episodes")] == [("5.0", "1")]
    assert harness.alerts == []
    harness.run_command("correct", "north", "--undo", "--at", "2026-01-15T10:10:00Z")
    assert export_record(harness) == before


def test_range_correction_covers_night_and_outage(harness):
    harness.observe(*["night"] * 12)
    harness.observe("clear", start=START + timedelta(hours=6))
    span = ["--from", "2026-01-15 10:32", "--to", "2026-01-15 14:00"]
    harness.run_command("correct", "north", "rain", *span)
    [day] = harness.export_rows("daily")
    assert (day["rain_minutes"], day["corrected_minutes"], day["night_minutes"]) == ("208.0", "208.0", "32.0")
    assert [row["minutes"] for row in harness.export_rows("episodes")] == ["208.0"]
    harness.run_command("correct", "north", "--undo", *span)
    assert (len(harness.export_rows()), harness.export_rows("daily")[0]["night_minutes"]) == (13, "60.0")


def test_nested_range_correction_changes_only_its_own_minutes(harness):
    def correct_range(outcome, start, end):
        harness.run_command("correct", "north", outcome, "--from", f"2026-01-15 {start}", "--to", f"2026-01-15 {end}")
        return [(day["fog_minutes"], day["rain_minutes"]) for day in harness.export_rows("daily")]

    correct_range("fog", "10:00", "12:00")
    assert correct_range("rain", "10:15", "10:30") == [("105.0", "15.0")]
    assert correct_range("rain", "11:00", "11:10") == [("95.0", "25.0")]
    assert correct_range("--undo", "11:30", "11:40") == [("0.0", "25.0")]


def test_range_corrections_two_hours_apart_are_separate_episodes(sqlite_harness):
    for hour in (10, 13):
        span = ["--from", f"2026-01-15 {hour}:00", "--to", f"2026-01-15 {hour + 1}:00"]
        sqlite_harness.run_command("correct", "north", "fog", *span)
    assert [row["minutes"] for row in sqlite_harness.export_rows("episodes")] == ["60.0", "60.0"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["north", "fog", "--at", "2026-01-15 09:00"], "no observation at"),
        (["north", "fog", "--at", "yesterday"], "cannot read the time"),
        (["north", "fog", "--at", "0001-01-01T00:00+05:00"], "cannot read the time"),
        (["north", "=1+1", "--at", "2026-01-15 10:00"], "is not a weather class"),
        (["north", "night", "--at", "2026-01-15 10:00"], "is not a weather class"),
        (["north", "fog", "--at", "2026-01-15 10:00", "--note", "x" * 1001], "the maximum is 1,000"),
        (["north", "fog", "--at", "2026-01-15 10:00", "--author", "a\x1b[2J"], "control character"),
        (["north", "fog", "--from", "2999-01-15 10:00", "--to", "2999-01-15 11:00"], "in the future"),
        (["nort", "fog", "--at", "2026-01-15 10:00"], "Try: north"),
        (["north", "fog", "--from", "2026-01-15 10:00", "--to", "2026-01-15 09:00"], "end after it starts"),
    ],
)
def test_invalid_correction_reports_its_cause(sqlite_harness, arguments, expected_message):
    sqlite_harness.observe("clear")
    assert expected_message in sqlite_harness.run_command("correct", *arguments, exit_code=1).stderr


def test_undo_restores_the_earlier_entry_and_frame_correction(harness):
    harness.observe(*["night"] * 3, "clear", start=START + 11 * HOUR, interval=HOUR)
    harness.run_command("correct", "north", "snow", "--at", "2026-01-16 00:00")
    enter_weather(harness, "rain", "2026-01-15 20:00", "2026-01-16 00:00")
    before = export_record(harness)
    enter_weather(harness, "fog", "2026-01-15 22:00", "2026-01-16 06:00")
    assert harness.export_rows("daily")[0]["rain_minutes"] == "120.0"
    output = undo_span(harness, "2026-01-15 22:00", "2026-01-16 06:00")
    assert output == "north: undid entry 3, fog from 2026-01-15 22:00 to 2026-01-16 06:00\n"
    assert export_record(harness) == before
    assert [(day["rain_minutes"], day["snow_minutes"]) for day in harness.export_rows("daily")] == [
        ("240.0", "0.0"),
        ("0.0", "60.0"),
    ]


def test_log_has_author_note_and_undo_and_keeps_text_as_text(harness):
    enter_weather(
        harness, "fog", "2026-01-15 22:00", "2026-01-16 06:00", "--author", "=Zoë", "--note", '+1, "thick"\nfog'
    )
    undo_span(harness, "2026-01-16 05:00", "2026-01-16 05:01")
    entry, undo = harness.export_rows("corrections")
    assert entry.pop("logged_at") <= undo["logged_at"]
    assert entry == {
        "camera": "north",
        "number": "1",
        "author": "'=Zoë",
        "action": "entry",
        "started_at": "2026-01-15T22:00:00Z",
        "ended_at": "2026-01-16T06:00:00Z",
        "local_date": "2026-01-15",
        "weather": "fog",
        "note": """'+1, "thick" fog""",
        "batch": "1",
        "undoes": "",
        "undone": "1",
    }
    assert (undo["action"], undo["undoes"], undo["author"]) == ("undo", "1", getpass.getuser())
    assert harness.query("SELECT author FROM weather_corrections WHERE number = 1") == [("=Zoë",)]
    assert harness.export_rows() == harness.export_rows("monthly") == []


def test_undo_without_a_correction_says_so_and_logs_nothing(sqlite_harness):
    sqlite_harness.observe(*["clear"] * 3)
    assert undo_span(sqlite_harness, "2026-01-15 00:00", "2026-01-16 00:00") == "north: there was nothing to undo\n"
    assert sqlite_harness.export_rows("corrections") == []


@pytest.mark.parametrize("weather", ["fgo", "no fog", "not rain", "not fog", "dry", "smoke"])
def test_undeclared_class_is_refused(sqlite_harness, weather):
    message = enter_weather(sqlite_harness, weather, "2026-01-15 10:00", "2026-01-15 11:00", exit_code=1)
    assert "clear, overcast, fog, rain, snow" in message
    assert 'classes = ["smoke"]' in message
    assert sqlite_harness.export_rows("corrections") == []


def test_declared_class_stays_valid_once_it_is_used(harness):
    harness.configure(classes=["Smoke"])
    enter_weather(harness, "SMOKE", "2026-01-15 10:00", "2026-01-15 11:00")
    harness.configure()
    enter_weather(harness, "smoke", "2026-01-15 13:00", "2026-01-15 14:00")
    assert [row["weather"] for row in harness.export_rows("episodes")] == ["smoke", "smoke"]


def test_status_cannot_be_declared_as_a_class(sqlite_harness):
    sqlite_harness.configure(classes=["night"])
    assert "expected a class name" in sqlite_harness.run_command("export", "daily", exit_code=1).stderr


def test_entry_over_hourly_frames_has_exactly_its_times(harness):
    harness.observe(*["clear"] * 4, start=START - 3 * HOUR, interval=HOUR)
    enter_weather(harness, "fog", "2026-01-15 08:50", "2026-01-15 09:10")
    [day] = harness.export_rows("daily")
    assert (day["fog_minutes"], day["clear_minutes"], day["corrected_minutes"]) == ("20.0", "220.0", "20.0")
    assert list_episodes(harness) == [("fog", "15T08:50", "15T09:10")]


def test_entry_over_irregular_frames_has_exactly_its_times(sqlite_harness):
    for minutes, interval_minutes in ((-20, 30), (17, 25), (69, 30), (111, 5), (118, 40), (150, 30)):
        sqlite_harness.observe("night", start=START + 13 * HOUR + minutes * MINUTE, interval=interval_minutes * MINUTE)
    enter_weather(sqlite_harness, "fog", "2026-01-15 23:00", "2026-01-16 01:00")
    assert list_episodes(sqlite_harness) == [("fog", "15T23:00", "16T01:00")]
    assert [day["fog_minutes"] for day in sqlite_harness.export_rows("daily")] == ["60.0", "60.0"]


def test_short_entries_split_an_episode_and_are_not_joined(sqlite_harness):
    sqlite_harness.observe(*["fog"] * 8, *["clear"] * 3)
    enter_weather(sqlite_harness, "clear", "2026-01-15 10:16", "2026-01-15 10:18")
    enter_weather(sqlite_harness, "rain", "2026-01-15 20:00", "2026-01-15 20:10")
    enter_weather(sqlite_harness, "rain", "2026-01-15 20:20", "2026-01-15 20:30")
    assert list_episodes(sqlite_harness) == [
        ("fog", "15T10:00", "15T10:16"),
        ("fog", "15T10:18", "15T10:40"),
        ("rain", "15T20:00", "15T20:10"),
        ("rain", "15T20:20", "15T20:30"),
    ]


def test_frames_replayed_after_an_entry_are_stored_beneath_it(harness):
    enter_weather(harness, "snow", "2026-01-15 10:00", "2026-01-15 10:12")
    assert "4 frames stored" in harness.run_command("replay", "north", harness.write_archive(*["clear"] * 4)).stdout
    assert [row["corrected"] for row in harness.export_rows()] == ["1", "1", "1", "0"]
    assert list_episodes(harness)[0] == ("snow", "15T10:00", "15T10:12")
    undo_span(harness, "2026-01-15 10:00", "2026-01-15 10:12")
    [day] = harness.export_rows("daily")
    assert (day["snow_minutes"], day["observed_minutes"]) == ("0.0", "20.0")


OUTCOMES = st.sampled_from(["fog", "fog", "rain", "clear", "night", "error"])
RUNS = st.lists(st.tuples(OUTCOMES, st.integers(1, 5), st.sampled_from([1, 5, 20, 90])), min_size=1, max_size=8)


WEATHER = st.sampled_from(["fog", "fog", "rain", "clear"])
# A weather, a frame index, and for an entry its start relative to that frame and its length, in seconds.
SPANS = st.tuples(st.integers(-4000, 4000), st.sampled_from([1, 300, 1200, 3600, 9000, 60_000]))
CORRECTIONS = st.lists(st.tuples(WEATHER, st.integers(0, 40), st.none() | SPANS), min_size=1, max_size=4)


@settings(max_examples=12, suppress_health_check=[HealthCheck.too_slow])
@given(RUNS, CORRECTIONS)
def test_corrections_equal_a_full_rebuild_and_undone_in_reverse_restore_every_export(
    tmp_path_factory, runs, corrections
):
    with StationHarness(tmp_path_factory.mktemp("station")) as harness:
        station, times, history = harness.station, [], []
        for outcome, frame_count, minutes in [*runs, ("clear", 3, 5)]:
            times += [harness.now + frame_index * minutes * MINUTE for frame_index in range(frame_count)]
            harness.observe(*[outcome] * frame_count, interval=minutes * MINUTE)
        camera = station.get_camera("north")
        with station.database.begin_write() as connection:  # these frames are old, so any open episode has expired
            rebuild_episodes(connection, camera.id, times[-1], times[-1])
        for weather, index, span in corrections:
            exports, start = export_record(harness), times[index % len(times)]
            if span:
                start += timedelta(seconds=span[0])
                entry = correct_time_range(station, "north", start, start + timedelta(seconds=span[1]), weather)
            else:
                entry = correct_observation(station, "north", start, weather)
            history.append((entry, exports))
        incremental_exports = export_record(harness)
        with station.database.begin_write() as connection:
            change_timezone(connection, camera.id, camera.zone)
        assert export_record(harness) == incremental_exports
        for entry, exports in reversed(history):
            undo_latest(station, "north", entry.started_at, entry.ended_at, UNATTRIBUTED)
            assert export_record(harness) == exports
