"""A camera's `airport` setting, against a loopback stand-in for the report archive."""

import json
from datetime import datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import time_machine
from support.cameras import HttpCamera, make_response
from support.harness import NORTH, START

from weathercam.monitor.camera_models import retraining, trainer
from weathercam.monitor.service.maintenance import run_maintenance

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


class ReportArchive:
    """Has an overcast report for every full hour."""

    def __init__(self):
        self.start_times, self.is_down = [], False

    def __call__(self, request):
        query = parse_qs(urlsplit(request.path).query)
        start, end = (datetime.fromisoformat(query[name][0]) for name in ("sts", "ets"))
        self.start_times.append(start)
        times = [start.replace(minute=0) + (1 + index) * HOUR for index in range((end - start) // HOUR + 1)]
        lines = [f"CYVR,{at:%F %R},CYVR {at:%d%H%M}Z 00000KT 15SM OVC030 05/05 A2992" for at in times if at < end]
        body = "\n".join(["station,valid,metar", *lines, ""]).encode()
        (make_response(b"busy", status=503) if self.is_down else make_response(body))(request)


@pytest.fixture
def archive(harness, monkeypatch):
    monkeypatch.setattr(retraining, "train_in_subprocess", trainer.train_camera_model)
    archive = ReportArchive()
    with HttpCamera(archive) as server:
        harness.configure(cameras=[NORTH | {"airport": "cyvr"}], airport_url=server.url)
        yield archive


def observe_and_maintain(harness, at):
    """Store one frame at `at`, run maintenance a minute later, and return the output of `status --json`."""
    with time_machine.travel(at + timedelta(minutes=1)):
        harness.observe("clear", start=at)
        run_maintenance(harness.station)
        return json.loads(harness.run_command("status", "--json").stdout)


def test_reports_are_fetched_daily_and_training_is_attempted_weekly(harness, archive):
    training_days = set()
    for offset in (0 * HOUR, 4 * HOUR, 8 * HOUR, 6 * DAY, 8 * DAY):
        observe_and_maintain(harness, START + offset)
        training_days |= {str(at)[:10] for (at,) in harness.query("SELECT attempted_at FROM trainings")}
    tolerance = timedelta(minutes=15)
    assert archive.start_times == [START - tolerance, START - tolerance, START + 4 * DAY - tolerance]
    assert harness.query("SELECT label FROM observations") == [("overcast",)] * 5
    assert training_days == {"2026-01-15", "2026-01-23"}


def test_failed_fetch_shows_in_status_and_next_fetch_covers_its_period(harness, archive):
    harness.observe("clear", "clear", start=START, interval=HOUR)
    logbook = harness.directory / "logbook.csv"
    logbook.write_text("time,weather\n2026-01-15 10:00,clear\n")
    harness.run_command("labels", "import", "north", logbook)
    archive.is_down = True
    status = observe_and_maintain(harness, START + 5 * DAY)
    [failure] = status["failed_fetches"]
    assert (failure["camera"], "HTTP 503" in failure["error"], status["problems"]) == ("north", True, [])
    assert (len(archive.start_times), harness.alerts) == (1, [])
    assert "cannot import the reports of CYVR" in harness.run_command("status", exit_code=1).stdout

    archive.is_down = False
    assert observe_and_maintain(harness, START + 5 * DAY + 4 * HOUR)["failed_fetches"] == []
    labels = [label for (label,) in harness.query("SELECT label FROM observations ORDER BY observed_at")]
    assert labels == ["clear", "overcast", "overcast", "overcast"]  # the logbook's label is not replaced


def test_airport_must_be_a_station_code(sqlite_harness):
    sqlite_harness.configure(cameras=[NORTH | {"airport": "Vancouver"}])
    assert "such as CYVR" in sqlite_harness.run_command("status", exit_code=1).output
