import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from support.harness import NORTH

from weathercam.monitor.cli.main import cli
from weathercam.monitor.service.maintenance import run_maintenance
from weathercam.recognition.datasets.synthetic import WEATHERS, render_jpeg


def test_classify_needs_no_config_and_continues_after_invalid_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for weather in (*WEATHERS, "night"):
        (tmp_path / weather).write_bytes(render_jpeg(weather))
    result = CliRunner().invoke(cli, ["classify", "--json", "./absent", *WEATHERS, "night"])
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["weather"] or line["status"] for line in lines] == ["error", *WEATHERS, "night"]
    assert (lines[0]["file"], result.exit_code) == ("./absent", 1)


def test_explain_prints_decision_path(tmp_path):
    (tmp_path / "a.jpg").write_bytes(render_jpeg("fog"))
    result_line, *steps = (
        CliRunner().invoke(cli, ["classify", "--explain", str(tmp_path / "a.jpg")]).stdout.splitlines()
    )
    assert ": fog (" in result_line
    assert any("fog" in step for step in steps)


def test_help_loads_no_heavy_library():
    code = "import sys, weathercam.monitor.cli.main; print(*{'numpy', 'sqlalchemy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_status_exits_1_when_camera_is_overdue(harness):
    harness.observe("clear")
    assert "north is overdue" in harness.run_command("status", exit_code=1).stdout
    harness.observe("fog", start=datetime.now(UTC))
    assert "fog (90%, calibrated)" in harness.run_command("status").stdout


def test_removed_camera_retains_history_and_its_episode_ends(harness):
    harness.observe("fog", "fog", "fog")
    harness.configure(cameras=[NORTH | {"name": "south"}])
    run_maintenance(harness.station)
    assert len(harness.export_rows("observations", "--camera", "north")) == 3
    assert harness.export_rows("episodes")[0]["end_reason"] == "no longer observed"


def test_renamed_camera_retains_history_and_state(harness):
    harness.observe("fog", "fog")
    harness.configure(cameras=[NORTH | {"name": "pier"}])
    harness.run_command("rename", "north", "pier")
    harness.observe("fog", camera="pier")
    assert [row["camera"] for row in harness.export_rows()] == ["pier"] * 3
    assert harness.alert_types == ["fog.started"]


def test_classify_prints_non_utf8_filename(tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(render_jpeg("fog"))
    assert "caf\ufffd.jpg: fog" in CliRunner().invoke(cli, ["classify", str(path)]).stdout


def test_failed_export_preserves_existing_file(sqlite_harness):
    sqlite_harness.observe("fog")
    (output_directory := sqlite_harness.directory / "out").mkdir()
    sqlite_harness.run_command("export", "daily", "--output", output_directory / "a.csv")
    with sqlite_harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("DROP TABLE totals")  # the export fails after its header
    sqlite_harness.run_command("export", "daily", "--output", output_directory / "a.csv", exit_code=1)
    assert [len(path.read_text().splitlines()) for path in output_directory.iterdir()] == [2]


@pytest.mark.parametrize("command", ["export daily", "report north --month 2026-01", "labels export north"])
def test_output_cannot_overwrite_the_database(sqlite_harness, command):
    sqlite_harness.configure(database="sqlite:///station")
    sqlite_harness.observe("fog")
    result = sqlite_harness.run_command(*command.split(), "--output", sqlite_harness.station.database.file, exit_code=1)
    assert "is the database file" in result.stderr
    assert len(sqlite_harness.export_rows()) == 1


def test_failed_label_export_preserves_existing_file(sqlite_harness):
    (path := sqlite_harness.directory / "labels.csv").write_text("an earlier export")
    with sqlite_harness.station.database.begin_write() as connection:
        connection.exec_driver_sql("ALTER TABLE observations RENAME label TO other")  # it fails after its header
    sqlite_harness.run_command("labels", "export", "north", "--output", path, exit_code=1)
    assert path.read_text() == "an earlier export"


@pytest.mark.parametrize(
    "command", ["export daily", "evaluate north", "labels export north", "labels clear north --yes"]
)
def test_reversed_dates_are_refused(sqlite_harness, command):
    result = sqlite_harness.run_command(*command.split(), "--from", "2026-02-01", "--to", "2026-01-01", exit_code=1)
    assert "--from 2026-02-01 is later than --to 2026-01-01" in result.stderr
