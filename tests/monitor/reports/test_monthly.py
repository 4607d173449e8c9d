import base64
import csv
import re
from datetime import timedelta
from html import unescape

import pytest
from support.cameras import encode_test_image
from support.harness import NORTH, START

from weathercam.monitor.camera_models.training_report import parse_promoted_accuracy
from weathercam.monitor.reports import model_usage
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image

JANUARY = ("--month", "2026-01")


def observe_foggy_morning(harness, camera="north"):
    """Observe night from 08:00 UTC, fog from 09:00 and clear from 11:00 until 13:00."""
    outcomes = ["night"] * 2 + ["fog"] * 4 + ["clear"] * 4
    start, interval = START.replace(hour=8), timedelta(minutes=30)
    harness.observe(*outcomes, camera=camera, start=start, interval=interval, jpeg=encode_test_image())


def read_table(page, table_id):
    [table] = re.findall(rf'<table id="{table_id}".*?<tbody>(.*?)</table>', page, re.DOTALL)
    return [" ".join(unescape(re.sub("<[^>]+>", " ", row)).split()) for row in table.split("</tr>")[:-1]]


def read_csv_report(harness, camera="north"):
    harness.run_command("report", camera, *JANUARY, "--output", path := harness.directory / "return.CSV")
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_page_lists_days_episodes_and_models_and_loads_nothing(harness):
    harness.configure(cameras=[NORTH | {"timezone": "Europe/Paris"}])
    observe_foggy_morning(harness)
    page = harness.run_command("report", "north", *JANUARY).stdout
    days = read_table(page, "days")
    assert len(days) == 31 + 1
    assert days[13] == "14 Wed / / / / / / / / 0% missing"
    assert days[14] == "15 Thu / / / FG CLR / / / 2:00 · 2:00 · · · 4:00 57% fog"
    assert read_table(page, "episodes") == [
        "Fog 15 Jan 10:00 hidden by darkness 15 Jan 12:00 cleared 2:00 15 Jan 10:00 15 Jan 11:30"
    ]
    assert read_table(page, "models") == ["made-up 15 to 15 8 not verified"]
    assert re.findall(r'(?:src|href)="(\w+:\w+/\w+|[^"]*)', page) == ["data:image/jpeg"] * 2


def test_csv_has_row_for_every_day(harness):
    observe_foggy_morning(harness)
    rows = read_csv_report(harness)
    assert [row["local_date"] for row in rows] == [f"2026-01-{day:02}" for day in range(1, 32)]
    columns = ("fog_minutes", "completeness", "weather_09z", "weather_15z")
    assert [[row[name] for name in columns] for row in rows[13:15]] == [
        ["", "0.0", "", ""],
        ["120.0", "0.571", "fog", ""],
    ]
    assert rows[14]["episodes"] == "fog 2026-01-15 09:00 to 2026-01-15 11:00 (onset hidden by darkness, cleared)"


def test_return_of_closed_month_is_unchanged_until_reopened(harness, monkeypatch):
    def render_both_formats():
        return harness.run_command("report", "north", *JANUARY).stdout, read_csv_report(harness)

    harness.observe("clear", "clear", start=START.replace(day=1, hour=0) - timedelta(minutes=3))
    harness.run_command("replay", "north", harness.write_archive("fog", "fog", "fog"))
    label_file = harness.directory / "labels.csv"
    label_file.write_text("time,weather\n2026-01-15 10:00,fog\n")
    harness.run_command("labels", "import", "north", label_file, "--yes")
    harness.run_command("close", "north", *JANUARY)
    closed_page, closed_rows = render_both_formats()
    assert "imported labels" in read_table(closed_page, "models")[-1]

    harness.run_command("labels", "clear", "north", "--yes")
    harness.run_command("correct", "north", "rain", "--at", "2025-12-31 23:57")  # lasts past 00:00 UTC
    harness.configure(cameras=[NORTH | {"latitude": 51.5, "longitude": 0.1}])
    assert harness.station.get_camera("north").position
    monkeypatch.setattr(model_usage, "_describe_accuracy", lambda *_: "the figure of another release")
    assert render_both_formats() == (closed_page, closed_rows)

    harness.run_command("close", "north", *JANUARY, "--reopen")
    page, rows = render_both_formats()
    assert "Latitude 51.5" in page
    assert "the figure of another release" in page
    assert (closed_rows[0]["weather_00z"], rows[0]["weather_00z"]) == ("clear", "rain")


def test_images_have_the_current_mask(sqlite_harness):
    sqlite_harness.observe("fog", "fog", "fog", jpeg=render_jpeg("clear"))
    sqlite_harness.configure(cameras=[NORTH | {"mask": [[0, 0, 0.5, 1]]}])
    page = sqlite_harness.run_command("report", "north", *JANUARY).stdout
    images = [decode_image(base64.b64decode(text)) for text in re.findall(r'base64,([^"]+)', page)]
    assert [image.pixels[:, :64].std(axis=(0, 1)).max() < 1 for image in images] == [True, True]


def test_camera_name_stays_text(sqlite_harness):
    name = "=码头<script>"
    sqlite_harness.configure(cameras=[NORTH | {"name": name}])
    observe_foggy_morning(sqlite_harness, name)
    assert "<script>" not in sqlite_harness.run_command("report", name, *JANUARY).stdout
    assert read_csv_report(sqlite_harness, name)[0]["camera"] == f"'{name}"


def test_month_without_observations_and_damaged_image_are_reported(sqlite_harness):
    assert "Nothing was observed" in sqlite_harness.run_command("report", "north", *JANUARY).stdout
    sqlite_harness.observe("fog", "fog", "fog", jpeg=b"damaged")
    assert "No picture is kept" in sqlite_harness.run_command("report", "north", *JANUARY).stdout


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [(("--month", "0001-01"), "out of range"), ((*JANUARY, "--output", "return.pdf"), "must end in .html or .csv")],
)
def test_invalid_options_are_refused(sqlite_harness, options, expected_message):
    assert expected_message in sqlite_harness.run_command("report", "north", *options, exit_code=1).output


def test_only_promoted_classifier_has_verified_accuracy():
    table = "recall  labels  old  new\nbalanced accuracy       240  0.610  0.875\n"
    assert parse_promoted_accuracy(f"{table}The new tree is better. It has C = 1.") == (240, 0.875)
    assert parse_promoted_accuracy(f"{table}The new tree's gain is not beyond noise.") is None
