"""Data written by release 0.1.0 opens whole. The tests mostly use commands and SQL, so they outlive refactoring."""

import csv
import gzip
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest
from click.testing import CliRunner

from weathercam.monitor.camera_models import retraining, trainer
from weathercam.monitor.cli.main import cli
from weathercam.recognition.models.camera_model import CameraModel

FIXTURES = Path(__file__).parent / "fixtures/0.1.0"
VIEWS = ("observations", "hourly", "daily", "episodes")


def run_command(*arguments, exit_code=0):
    result = CliRunner().invoke(cli, list(arguments), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stdout


def read_expected(file_name):
    return (FIXTURES / "expected" / file_name).read_text(encoding="utf-8")


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def select_released_fields(actual, expected):
    """Return the JSON value `actual` without the object keys that `expected` lacks: later releases add fields."""
    if isinstance(expected, dict):
        return {key: select_released_fields(actual[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [select_released_fields(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_exports_match_release():
    for view in VIEWS:
        expected_rows = list(csv.reader(io.StringIO(read_expected(f"{view}.csv"))))
        column_count = len(expected_rows[0])  # later releases append columns
        actual_rows = [row[:column_count] for row in csv.reader(io.StringIO(run_command("export", view)))]
        assert actual_rows == expected_rows, view


def read_images(backup_path):
    with ZipFile(backup_path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name.endswith(".jpg")}


def query_backup(backup_path, sql):
    with ZipFile(backup_path) as archive, closing(sqlite3.connect(archive.extract("weathercam.db", "unzipped"))) as db:
        return db.execute(sql).fetchall()


def remove_alert_targets():
    config_path = Path("config.toml")
    config_path.write_text(config_path.read_text(encoding="utf-8").partition("[[alerts]]")[0], encoding="utf-8")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def train_in_process(monkeypatch):
    """`once` refits the released camera model. Starting a subprocess for that takes longer than the fit."""
    monkeypatch.setattr(retraining, "train_in_subprocess", trainer.train_camera_model)


@pytest.fixture(params=["sqlite in place", "postgresql in place", "sqlite from backup", "postgresql from backup"])
def spool_directory(request):
    """Install the released station in the working directory, and return the directory for its spool files."""
    config, subdirectory = (FIXTURES / "config.toml").read_text(encoding="utf-8"), ""
    if request.param.startswith("postgresql"):
        url = request.getfixturevalue("postgres_url")
        config, subdirectory = f'database = "{url}"\n{config}', f"postgresql-{url.rpartition('/')[2]}"
    Path("config.toml").write_text(config, encoding="utf-8")
    if request.param == "sqlite in place":
        shutil.unpack_archive(FIXTURES / "data.zip", "data")
    elif request.param == "postgresql in place":
        with psycopg.connect(url) as connection:
            connection.execute(gzip.decompress((FIXTURES / "postgresql.sql.gz").read_bytes()))
        shutil.unpack_archive(FIXTURES / "data.zip", "unzipped")
        shutil.copytree("unzipped/pictures", Path("data/pictures", subdirectory))
    else:
        run_command("restore", str(FIXTURES / "backup.zip"))
    return Path("data/held", subdirectory)


@pytest.mark.parametrize("spool_directory", ["sqlite in place"], indirect=True)
def test_invalid_stored_time_zone_does_not_fail_the_upgrade(spool_directory):
    with closing(sqlite3.connect("data/weathercam.db")) as connection, connection:
        connection.execute("UPDATE cameras SET timezone = 'Mars/Olympus' WHERE id = 1")
    assert_exports_match_release()


def test_exports_status_and_images_are_unchanged(spool_directory):
    assert_exports_match_release()

    expected_status = json.loads(read_expected("status.json"))
    expected_status["cameras"][0]["stage"] = "calibrated"  # until its model is refitted for the current network
    actual_status = json.loads(run_command("status", "--json", exit_code=1))
    assert select_released_fields(actual_status, expected_status) == expected_status

    run_command("backup", "new.zip")
    assert len(read_images("new.zip")) == 32
    assert read_images("new.zip") == read_images(FIXTURES / "backup.zip")


def test_spooled_frames_end_the_open_episode_and_resolve_the_active_alerts(spool_directory):
    shutil.copytree(FIXTURES / "held", spool_directory, dirs_exist_ok=True)
    remove_alert_targets()

    run_command("once")

    assert list(spool_directory.glob("*.json")) == []
    rows = csv.DictReader(io.StringIO(run_command("export", "observations", "--to", "2026-01-18")))
    spooled_rows = [row for row in rows if row["observed_at"] >= "2026-01-18T19:35:00Z"]
    assert [row["weather"] or row["reason"] for row in spooled_rows] == [
        *("fog", "clear", "clear", "clear"),  # north
        *("wrong credentials", "clear", "clear", "clear"),  # südtor
    ]
    episode = list(csv.DictReader(io.StringIO(run_command("export", "episodes"))))[-1]
    assert (episode["started_at"], episode["ended_at"]) == ("2026-01-18T19:15:00Z", "2026-01-18T19:40:00Z")

    run_command("backup", "new.zip")
    alerts = [json.loads(body) for (body,) in query_backup("new.zip", "SELECT body FROM alerts ORDER BY id")]
    expected_alerts = parse_json_lines(read_expected("alerts.jsonl"))
    assert select_released_fields(alerts, expected_alerts) == expected_alerts


@pytest.mark.parametrize("spool_directory", ["sqlite in place", "postgresql in place"], indirect=True)
def test_once_refits_the_camera_model_and_changes_no_observation(spool_directory):
    def export_history(view):
        return list(csv.DictReader(io.StringIO(run_command("export", view, "--camera", "north", "--to", "2026-01-18"))))

    def read_models():
        run_command("backup", "new.zip")
        rows = query_backup("new.zip", "SELECT arrays FROM models ORDER BY version")
        Path("new.zip").unlink()
        return [blob for (blob,) in rows]

    remove_alert_targets()
    released_rows = export_history("observations")
    assert len(released_rows) == 40
    run_command("models", "north", "--use", "own-1", exit_code=1)  # its feature version is that of another network

    run_command("once")

    [notice] = json.loads(run_command("status", "--json", exit_code=1))["retraining"]
    assert (notice["state"], notice["message"]) == (
        "finished",
        "retrained for the new network: own-2 is now in service",
    )
    assert export_history("observations") == released_rows
    released_blob, _ = read_models()
    assert [(released_blob,)] == query_backup(FIXTURES / "backup.zip", "SELECT arrays FROM models")
    released_model = CameraModel.from_bytes(released_blob)
    assert "snow" in released_model.classifier.classes
    assert released_model.regressor is not None

    run_command("reclassify", "north")
    row_pairs = zip(export_history("observations"), released_rows, strict=True)
    refitted_pairs = [(row, released_row) for row, released_row in row_pairs if row["model"] == "own-2"]
    assert len(refitted_pairs) == 31
    for row, released_row in refitted_pairs:
        assert float(row["visibility_m"]) == pytest.approx(float(released_row["visibility_m"]), rel=0.3)
    assert {row["weather"] for row, _ in refitted_pairs} >= {"clear", "snow", "fog"}


@pytest.mark.parametrize("spool_directory", ["sqlite in place", "postgresql in place"], indirect=True)
def test_corrections_enter_the_log_and_can_be_undone(spool_directory):
    log_rows = csv.DictReader(io.StringIO(run_command("export", "corrections")))
    assert [(row["action"], row["weather"], row["started_at"], row["ended_at"]) for row in log_rows] == [
        ("frame", "overcast", "2026-01-15T19:00:00Z", "2026-01-15T19:05:00Z"),
        ("entry", "rain", "2026-01-16T02:30:00Z", "2026-01-16T09:15:00Z"),
    ]
    span = ["--from", "2026-01-15 17:00", "--to", "2026-01-15 22:30"]
    run_command("correct", "north", "fog", *span)
    run_command("correct", "north", "--undo", *span)
    assert_exports_match_release()

    run_command("correct", "north", "--undo", "--at", "2026-01-15 11:00")
    run_command("correct", "north", "--undo", "--from", "2026-01-15 18:30", "--to", "2026-01-16 01:15")
    rows = list(csv.DictReader(io.StringIO(run_command("export", "observations", "--to", "2026-01-15"))))
    assert [row["weather"] or row["status"] for row in rows] == [*["clear"] * 2, *["snow"] * 3, *["fog"] * 3, "night"]


@pytest.mark.parametrize("method_name", ["li2014", "yan2009"])
def test_saved_method_classifies_as_before(method_name):
    shutil.unpack_archive(FIXTURES / "data.zip")
    expected_results = parse_json_lines(read_expected(f"{method_name}.jsonl"))
    image_paths = [result["file"] for result in expected_results]
    output = run_command("classify", "--json", "--model", str(FIXTURES / f"{method_name}.npz"), *image_paths)
    for actual, expected in zip(parse_json_lines(output), expected_results, strict=True):
        assert actual["weather"] == expected["weather"]
        assert actual["confidence"] == pytest.approx(expected["confidence"], abs=0.002)
