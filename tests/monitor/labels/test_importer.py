import csv
import io
from datetime import datetime, timedelta

import pytest
from support.harness import START

from weathercam.monitor.history.corrections import correct_observation

WEATHER_CSV = "observed_at,weather\n2026-01-15T10:00:00Z,fog\n2026-01-15T10:06:00Z,snow\n"
VISIBILITY_CSV = "observed_at,visibility_m\n2026-01-15T10:00:00Z,0\n2026-01-15T10:10:00Z,8000\n"
COMBINED_LABELS = [("fog", 0), ("snow", None), (None, 8000)]


def run_import(harness, *texts, options=(), exit_code=0):
    files = [harness.directory / f"{index}.csv" for index in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    return harness.run_command("labels", "import", "north", *files, *options, exit_code=exit_code).output


def query_labels(harness):
    return harness.query("SELECT label, label_visibility_m FROM observations ORDER BY camera_id, observed_at")


def test_import_preserves_other_label_type_and_observations(harness):
    harness.observe("clear", "clear", "clear")
    correct_observation(harness.station, "north", START, "rain")
    rows_before = harness.export_rows()
    assert "Weather: 2 frames labelled, 2 changed: 1 fog, 1 snow" in run_import(harness, WEATHER_CSV)
    run_import(harness, VISIBILITY_CSV)
    assert "2 frames labelled, 0 changed" in run_import(harness, WEATHER_CSV)
    assert query_labels(harness) == COMBINED_LABELS
    assert [(row["weather"], row["corrected"]) for row in harness.export_rows()] == [
        (row["weather"], row["corrected"]) for row in rows_before
    ]


def test_summary_lists_skip_reasons(sqlite_harness):
    sqlite_harness.observe("clear", "night", "error", "clear")
    rows = ["10:00,sunny", "10:01,rain", "10:05,rain", "10:10,fog", "10:15,murky", "15:00,fog", "later,fog"]
    text = "Date,Time,Weather\n" + "".join(f"2026-01-15,{row}\n" for row in rows)
    assert run_import(sqlite_harness, text, options=["--tolerance", "2m"]).splitlines()[1:] == [
        "Weather: 2 frames labelled, 2 changed: 1 clear, 1 rain",
        "  Training skips 1 of these frames: 1 night",
        "Skipped:",
        """        1  unknown words (say what they mean with --word "WORDS=CLASS"): 'murky'""",
        "        1  no time of day can be read: '2026-01-15 later' on line 8",
        "        1  another report is nearer to the frame",
        "        1  the camera gave no picture at that time",
        "        1  no frame within the tolerance",
    ]


def test_options_resolve_ambiguous_input(sqlite_harness):
    sqlite_harness.observe("clear")
    options = ["--date-order", "YMD", "--timezone", "UTC-8", "--unit", "km", "--word", "Smoky=smoke"]
    run_import(
        sqlite_harness, "Seen;Weather;Vis\n26/01/15 02:00;smoky;2,5", options=[*options, "--column", "time=Seen"]
    )
    assert query_labels(sqlite_harness) == [("smoke", 2500)]


@pytest.mark.parametrize(
    "option",
    [("--tolerance", "15"), ("--tolerance", "2d"), ("--timezone", "Mars"), ("--word", "x"), ("--column", "a=b")],
)
def test_invalid_option_is_named(sqlite_harness, option):
    assert option[0] in run_import(sqlite_harness, WEATHER_CSV, options=option, exit_code=2)


def test_invalid_file_or_dry_run_stores_nothing(sqlite_harness):
    sqlite_harness.observe("clear")
    assert "1.csv: the file is empty" in run_import(sqlite_harness, WEATHER_CSV, "", exit_code=1)
    assert "1 frames labelled" in run_import(sqlite_harness, WEATHER_CSV, options=["--dry-run"])
    assert query_labels(sqlite_harness) == [(None, None)]


def test_summary_shows_both_time_ranges_when_no_frame_matches(sqlite_harness):
    assert "no frames to label" in run_import(sqlite_harness, WEATHER_CSV, exit_code=1)
    sqlite_harness.observe("clear")
    output = run_import(sqlite_harness, WEATHER_CSV.replace("2026", "2025"))
    assert "reports run from 2025-01-15T10:00:00Z" in output
    assert "frames run from 2026-01-15T10:00:00Z" in output


def test_export_restores_cleared_labels_of_one_camera(harness):
    harness.configure(cameras=[{"name": name, "source": "frame.jpg"} for name in ("north", "south")])
    harness.observe("clear", "clear", "clear")
    harness.observe("clear", camera="south", start=START)
    run_import(harness, WEATHER_CSV, VISIBILITY_CSV)
    harness.run_command("labels", "import", "south", harness.directory / "0.csv")
    exported = harness.run_command("labels", "export", "north").stdout

    harness.run_command("labels", "clear", "north", "--from", "2026-01-16", "--yes")
    harness.run_command("labels", "clear", "north", "--to", "2026-01-15", "--only", "weather", "--yes")
    assert query_labels(harness) == [(None, 0), (None, None), (None, 8000), ("fog", None)]
    assert "labels of 2 frames" in harness.run_command("labels", "clear", "north", "--yes").stdout
    run_import(harness, exported)
    assert query_labels(harness) == [*COMBINED_LABELS, ("fog", None)]


def test_environment_canada_labels_match_ground_truth(sqlite_harness, real_data_directory):
    truth = csv.DictReader(io.StringIO((real_data_directory / "cameras/bay/truth.csv").read_text()))
    expected = {row["observed_at"]: row["weather"] for row in truth if row["weather"]}
    sqlite_harness.configure(cameras=[{"name": "north", "source": "frame.jpg", "timezone": "America/Vancouver"}])
    for timestamp in expected:
        sqlite_harness.observe("clear", start=datetime.fromisoformat(timestamp))
    sqlite_harness.run_command("labels", "import", "north", *real_data_directory.glob("station-reports/*.csv"))
    assert dict(sqlite_harness.query("SELECT observed_at, label FROM observations")) == expected


def make_csv(column_name, values, step=timedelta(minutes=5)):
    return f"observed_at,{column_name}\n" + "".join(
        f"{(START + index * step).isoformat()},{value}\n" for index, value in enumerate(values)
    )


def test_dry_label_round_trips_and_keeps_more_specific_labels(harness):
    harness.observe(*["clear"] * 5)
    run_import(harness, make_csv("weather,visibility_m", ["overcast,", "fog,", ",300", "rain,"]))
    assert "3  dry, where the frame has a more specific label" in run_import(harness, make_csv("weather", ["dry"] * 5))
    expected = [("overcast", None), ("fog", None), (None, 300), ("dry", None), ("dry", None)]
    assert query_labels(harness) == expected
    exported = harness.run_command("labels", "export", "north").stdout
    harness.run_command("labels", "clear", "north", "--yes")
    run_import(harness, exported, make_csv("weather", ["dry"]))
    assert query_labels(harness) == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (make_csv("weather", ["fog"] * 12), "12 of 12 reports say fog, but 0%"),
        (make_csv("visibility_m", range(200, 920, 60)), "12 of 12 reports say fog, but 0%"),
        (make_csv("visibility_m", [24, 16, 9]), "Check the unit"),
    ],
)
def test_implausible_labels_require_confirmation(sqlite_harness, text, warning):
    sqlite_harness.observe(*["clear"] * 12)
    assert warning in run_import(sqlite_harness, text, options=["--dry-run"])
    output = run_import(sqlite_harness, text, exit_code=1)
    assert warning in output
    assert "--yes" in output
    assert set(query_labels(sqlite_harness)) == {(None, None)}
    run_import(sqlite_harness, text, options=["--yes"])
    assert query_labels(sqlite_harness)[0] != (None, None)


def test_one_sided_labels_are_plausible_unless_reported_daily_against_the_frames(sqlite_harness):
    step = timedelta(hours=12)
    sqlite_harness.observe(*["fog"] * 12, interval=step)
    assert "Warning" not in run_import(sqlite_harness, make_csv("weather", ["fog"] * 12, step))
    assert "Warning" not in run_import(sqlite_harness, make_csv("weather", ["rain"] * 12))
    assert "say rain" in run_import(sqlite_harness, make_csv("weather", ["rain"] * 12, step), exit_code=1)
