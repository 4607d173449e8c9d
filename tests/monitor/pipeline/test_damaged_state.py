"""Damaged stored state costs only its own camera, and heals without a user's action."""

from datetime import UTC, datetime, timedelta

import pytest
from support.harness import NORTH, START
from support.web import create_client

from weathercam.monitor.pipeline.acquisition import analyze_image
from weathercam.monitor.pipeline.batch import store_batch
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.storage.repositories import cameras, models

TOKYO = NORTH | {"timezone": "Asia/Tokyo"}


def execute_sql(harness, sql):
    with harness.station.database.begin_write() as connection:
        assert connection.exec_driver_sql(sql).rowcount


def store_frame(harness, index):
    station, image = harness.station, decode_image(render_jpeg("clear", index))
    observed_at = START + timedelta(minutes=5 * index)
    store_batch(station, [analyze_image(station.model, station.camera_configs["north"], observed_at, 300, image)])


def assert_pages_work(harness):
    client = create_client(harness)
    assert [client.get(path).status_code for path in ("/", "/cameras/1", "/api/current")] == [200] * 3
    assert "north" in harness.run_command("status", exit_code=1).stdout  # the test's frames are overdue


@pytest.mark.parametrize(
    "state_sql",
    [
        pytest.param("substr(state, 1, 40)", id="truncated"),
        pytest.param("CAST(x'7bff' AS TEXT)", id="not UTF-8"),
        pytest.param("'[]'", id="not an object"),
        pytest.param("json_set(state, '$.tracker', 3)", id="wrong type"),
        pytest.param("json_set(state, '$.notices.fog.unknown', 1)", id="unknown key"),
    ],
)
def test_damaged_state_is_rebuilt_without_repeating_or_losing_an_alert(sqlite_harness, state_sql):
    harness = sqlite_harness
    harness.configure(cameras=[NORTH, NORTH | {"name": "south"}])
    harness.observe(*["fog"] * 6, start=datetime.now(UTC) - timedelta(minutes=10), interval=timedelta(seconds=10))
    execute_sql(harness, f"UPDATE cameras SET state = {state_sql} WHERE name = 'north'")
    assert_pages_work(harness)
    harness.observe("fog", "fog", interval=timedelta(seconds=10))
    assert harness.alert_types == ["fog.started"]
    harness.observe(*["clear"] * 12)
    assert harness.alert_types == ["fog.started", "fog.ended"]
    assert [row["end_reason"] for row in harness.export_rows("episodes")] == ["cleared"]


def test_damaged_state_does_not_report_a_down_camera_as_recovered(sqlite_harness):
    sqlite_harness.observe(*["error"] * 6)
    execute_sql(sqlite_harness, "UPDATE cameras SET state = 'x'")
    sqlite_harness.observe("error")
    assert sqlite_harness.alert_types == ["camera.down"]
    sqlite_harness.observe("clear", "clear", "clear")
    assert sqlite_harness.alert_types == ["camera.down", "camera.recovered"]


@pytest.mark.parametrize(
    "statement",
    [
        pytest.param("UPDATE memories SET reference = substr(reference, 1, length(reference) / 2)", id="truncated"),
        pytest.param("UPDATE memories SET reference = 'text'", id="reference of another type"),
        pytest.param(
            "UPDATE cameras SET state = json_set(state, '$.tracker.last_seen_at', '2026-01-15T10:00:00')",
            id="state that parses but has a naive time",
        ),
    ],
)
def test_frame_after_damage_is_classified(sqlite_harness, statement):
    store_frame(sqlite_harness, 0)
    execute_sql(sqlite_harness, statement)
    store_frame(sqlite_harness, 1)
    assert [row["status"] for row in sqlite_harness.export_rows()] == ["ok", "ok"]


@pytest.mark.parametrize("key", ["Mars/Olympus", "../etc", "Asia"])
def test_invalid_time_zone_affects_no_other_camera_and_is_replaced(sqlite_harness, caplog, key):
    harness = sqlite_harness
    harness.configure(cameras=[TOKYO, TOKYO | {"name": "south"}])
    harness.observe(*["fog"] * 3)
    execute_sql(harness, f"UPDATE cameras SET timezone = '{key}' WHERE name = 'north'")
    cameras.load_zone.cache_clear()
    assert create_client(harness).get("/alerts").status_code == 200
    assert f"north: the database has the unknown time zone {key!r}" in caplog.text
    assert_pages_work(harness)
    harness.observe("fog", camera="south")
    harness.observe("fog")
    assert [row["local_time"][-6:] for row in harness.export_rows()] == ["+09:00"] * 5


@pytest.mark.parametrize("is_closed", [False, True])
def test_invalid_time_zone_is_replaced_from_the_config_without_changing_the_record(sqlite_harness, is_closed):
    harness = sqlite_harness
    harness.configure(cameras=[TOKYO])
    harness.observe(*["clear"] * 3)
    if is_closed:
        harness.run_command("close", "north", "--month", "2026-01")
    expected = harness.export_rows("hourly")
    execute_sql(harness, "UPDATE cameras SET timezone = 'Mars/Olympus'")
    harness.configure(cameras=[NORTH | {"name": "south"}])
    refusal = harness.run_command("correct", "north", "fog", "--at", "2026-03-01 10:00", exit_code=1).stderr
    assert 'the stored time zone of "north" is invalid' in refusal
    harness.configure(cameras=[TOKYO])
    assert (harness.station.get_camera("north").zone.key, harness.export_rows("hourly")) == ("Asia/Tokyo", expected)


def test_damaged_camera_model_falls_back_to_the_starter_model(sqlite_harness):
    station = sqlite_harness.station
    with station.database.begin_write() as connection:
        row = models.ModelRow(1, START, station.model.feature_version, "report")
        models.insert_model(connection, 1, row, b"PK\x03\x04 truncated", [[], []])
        cameras.update_camera(connection, 1, model_version=1)
    store_frame(sqlite_harness, 0)
    assert sqlite_harness.query("SELECT status, model FROM observations") == [("ok", station.model.name)]
    assert_pages_work(sqlite_harness)
