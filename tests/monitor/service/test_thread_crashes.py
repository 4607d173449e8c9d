"""The service ends with an error when a thread that it needs has crashed."""

import threading

import pytest
from apscheduler.schedulers.background import BackgroundScheduler

from weathercam.monitor.alerts.dispatcher import AlertDispatcher
from weathercam.monitor.errors import StationError
from weathercam.monitor.pipeline import acquisition, writer
from weathercam.monitor.service import runner

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")


def raise_error(*_, **__):
    raise RuntimeError("injected")


@pytest.mark.parametrize(
    ("thread_name", "owner", "attribute"),
    [
        ("writer", writer, "store_batch"),
        ("spooler", writer.ObservationWriter, "_run_spool_loop"),
        ("outbox", AlertDispatcher, "_poll_outbox"),
        ("APScheduler", BackgroundScheduler, "_main_loop"),
    ],
)
def test_run_fails_when_an_essential_thread_crashes(sqlite_harness, monkeypatch, thread_name, owner, attribute):
    monkeypatch.setattr(runner, "CLOCK_CHECK_INTERVAL_S", 0.05)
    monkeypatch.setattr(owner, attribute, raise_error)
    with pytest.raises(StationError, match=f'the thread "{thread_name}" has crashed'):
        runner.run_service(sqlite_harness.station, threading.Event())


def test_once_spools_its_frame_and_fails_when_the_writer_crashes(sqlite_harness, monkeypatch):
    monkeypatch.setattr(writer, "store_batch", raise_error)
    assert '"writer" has crashed' in sqlite_harness.run_command("once", exit_code=1).stderr
    assert len(list(sqlite_harness.station.spool_directory.iterdir())) == 1


def test_unexpected_capture_error_is_stored_as_that_frames_row(sqlite_harness, monkeypatch):
    monkeypatch.setattr(acquisition, "capture_image", raise_error)
    sqlite_harness.run_command("once")
    assert [row["reason"] for row in sqlite_harness.export_rows()] == ["cannot capture: RuntimeError"]
