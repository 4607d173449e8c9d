"""Which commands register a camera or change its time zone."""

import json

import pytest
from support.harness import NORTH

from weathercam.monitor.config.loader import load_config
from weathercam.monitor.station import open_station
from weathercam.monitor.workers.registration import get_rejection_reason, register_worker

OTHER_CAMERAS = [NORTH | {"timezone": "Asia/Tokyo"}, NORTH | {"name": "south"}]


def list_stored_zones(harness):
    station = open_station(load_config(harness.config_file), register=False)
    try:
        return {row.name: row.zone.key for row in station.list_cameras_if_available()}
    finally:
        station.database.close()


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("status", 1),
        ("export daily --camera south", 0),
        ("labels export south", 0),
        ("labels clear south --yes", 0),
        ("models south", 0),
        ("evaluate south", 1),
        ("train south", 1),
        ("reclassify south", 0),
        ("mute north", 0),
        ("unmute south", 0),
        ("backup", 0),
        ("worker", 1),
    ],
)
def test_command_neither_registers_nor_changes_timezone(sqlite_harness, monkeypatch, command, exit_code):
    monkeypatch.chdir(sqlite_harness.directory)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    sqlite_harness.observe("fog")
    sqlite_harness.configure(cameras=OTHER_CAMERAS)
    sqlite_harness.run_command(*command.split(), exit_code=exit_code)
    assert list_stored_zones(sqlite_harness) == {"north": "UTC"}


def test_once_registers_and_applies_timezone_that_status_reports_as_pending(harness):
    harness.observe("fog")
    harness.configure(cameras=OTHER_CAMERAS)
    result = harness.run_command("status", "--json", exit_code=1)
    assert "south is waiting" in json.loads(result.stdout)["problems"]
    assert "north: local times stay in UTC" in result.stderr
    harness.run_command("once")
    assert list_stored_zones(harness) == {"north": "Asia/Tokyo", "south": "UTC"}
    assert harness.export_rows()[0]["local_time"] == "2026-01-15T19:00:00+09:00"


@pytest.mark.parametrize("command", ["mute south", "correct south fog --from 2026-01-01T01:00 --to 2026-01-01T02:00"])
def test_writing_command_registers_only_its_camera(sqlite_harness, command):
    sqlite_harness.configure(cameras=OTHER_CAMERAS)
    sqlite_harness.run_command(*command.split())
    assert list_stored_zones(sqlite_harness) == {"south": "UTC"}


def test_station_opened_before_registration_finds_camera_ids_later(sqlite_harness):
    station = open_station(load_config(sqlite_harness.config_file), register=False)
    assert (station.camera_ids, sqlite_harness.station.camera_ids) == ({}, {"north": 1})
    station.open()
    station.database.close()
    assert station.camera_ids == {"north": 1}


@pytest.mark.parametrize(
    ("settings", "is_rejected"),
    [({"timezone": "Asia/Tokyo"}, True), ({"latitude": 10, "longitude": 20}, True), ({"source": "other.jpg"}, False)],
)
def test_worker_is_rejected_for_other_position_or_timezone(sqlite_harness, settings, is_rejected):
    scheduler_station = sqlite_harness.station
    sqlite_harness.configure(cameras=[NORTH | settings])
    with register_worker(sqlite_harness.station) as worker:
        assert bool(get_rejection_reason(scheduler_station, worker)) == is_rejected
