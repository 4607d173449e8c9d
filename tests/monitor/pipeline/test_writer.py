import sqlite3
from concurrent.futures import Future
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
import sqlalchemy as sa
from support.harness import START
from support.servers import wait_until

from weathercam.monitor.pipeline import spool
from weathercam.monitor.pipeline import writer as pipeline_writer
from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage, analyze_image
from weathercam.monitor.pipeline.writer import ObservationWriter
from weathercam.recognition.classes import Status
from weathercam.recognition.datasets.synthetic import render_jpeg
from weathercam.recognition.imaging.decoding import decode_image
from weathercam.recognition.inference import FrameAnalysis
from weathercam.storage.database import connection
from weathercam.storage.database.connection import StorageError
from weathercam.storage.database.tables import cameras

NIGHT = NoImage(None, Status.NIGHT)


@pytest.fixture(autouse=True)
def use_short_timeouts(monkeypatch):
    monkeypatch.setattr(connection, "LOCK_TIMEOUT_S", 0.05)
    monkeypatch.setattr(pipeline_writer, "RETRY_DELAY_S", 0.05)


def start_writer(harness, *outcomes):
    writer = ObservationWriter(harness.station)
    for minute, outcome in enumerate(outcomes):
        camera, observed_at = harness.station.camera_configs["north"], START + timedelta(minutes=minute)
        if isinstance(outcome, str):
            writer.enqueue(
                analyze_image(
                    harness.station.model, camera, observed_at, 60, decode_image(render_jpeg(outcome, minute))
                )
            )
        else:
            writer.enqueue(AcquisitionResult(camera, observed_at, 60, outcome))
    return writer


def test_observations_are_written_after_database_is_unlocked(sqlite_harness, caplog):
    with closing(sqlite3.connect(sqlite_harness.station.database.file)) as other_connection:
        other_connection.execute("BEGIN EXCLUSIVE")
        writer = start_writer(sqlite_harness, "fog", "fog", "fog")
        wait_until(lambda: "database is locked" in caplog.text)
    writer.close()
    assert (len(sqlite_harness.export_rows()), sqlite_harness.alert_types) == (3, ["fog.started"])


def test_observations_are_written_after_disk_space_returns(sqlite_harness, caplog):
    max_page_count = 1

    @sa.event.listens_for(sqlite_harness.station.database.engine, "checkout")
    def limit_page_count(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {max_page_count}")

    writer = start_writer(sqlite_harness, *[NoImage("long " * 2000)] * 3)
    wait_until(lambda: "disk is full" in caplog.text)
    max_page_count = 10_000
    writer.close()
    assert len(sqlite_harness.export_rows()) == 3


@contextmanager
def lock_database(harness):
    with harness.station.database.begin_write() as connection:
        connection.execute(cameras.update().values(name=cameras.c.name))
        yield


def test_spooled_observations_are_written_after_restart(harness):
    with lock_database(harness):
        start_writer(harness, "fog", "fog", NoImage("no answer"), "fog").close()
    assert harness.export_rows() == []
    start_writer(harness).close()
    assert [row["weather"] or row["reason"] for row in harness.export_rows()] == ["fog", "fog", "no answer", "fog"]
    assert (harness.alert_types, list(harness.station.spool_directory.iterdir())) == (["fog.started"], [])


def test_skip_backlog_leaves_entries_in_the_spool(sqlite_harness, monkeypatch):
    monkeypatch.setattr(pipeline_writer, "WRITE_BATCH_SIZE", 1)
    with lock_database(sqlite_harness):
        start_writer(sqlite_harness, *[NIGHT] * 5).close()
    writer_future = Future()
    writer = ObservationWriter(sqlite_harness.station, after_commit=lambda _: writer_future.result()._stop_event.wait())
    writer_future.set_result(writer)
    writer.enqueue(
        AcquisitionResult(sqlite_harness.station.camera_configs["north"], START + timedelta(hours=1), 60, NIGHT)
    )
    writer.close(skip_backlog=True)
    assert len(sqlite_harness.export_rows()) == 1
    start_writer(sqlite_harness).close()
    assert len(sqlite_harness.export_rows()) == 6


@pytest.mark.parametrize("is_stopped", [False, True])
def test_observations_stay_in_memory_when_spool_is_not_writable(sqlite_harness, caplog, is_stopped):
    sqlite_harness.station.spool_directory.write_text("a file in the way")
    with lock_database(sqlite_harness):
        writer = start_writer(sqlite_harness, NIGHT, NIGHT)
        wait_until(lambda: "database is locked" in caplog.text)
        if is_stopped:
            with pytest.raises(StorageError, match="2 observations are lost"):
                writer.close()
            return
    writer.close()
    assert len(sqlite_harness.export_rows()) == 2


def test_spool_size_is_limited(sqlite_harness, monkeypatch):
    monkeypatch.setattr(spool, "MAX_SPOOL_ENTRIES", 2)
    with lock_database(sqlite_harness):
        start_writer(sqlite_harness, *[NIGHT] * 3).close()
    assert len(list(sqlite_harness.station.spool_directory.iterdir())) == 2


def test_full_queue_blocks_and_loses_nothing(sqlite_harness, monkeypatch):
    monkeypatch.setattr(pipeline_writer, "MAX_QUEUE_SIZE", 2)
    writer = start_writer(sqlite_harness, *[NIGHT] * 30)
    assert len(sqlite_harness.export_rows()) >= 26  # two in the queue, and two in the batch being written
    writer.close()
    assert len(sqlite_harness.export_rows()) == 30


def test_classification_failure_is_stored_and_does_not_block_the_batch(harness):
    start_writer(harness, NIGHT, FrameAnalysis(None, None, None, False), NIGHT).close()
    assert [row["status"] for row in harness.export_rows()] == ["night", "error", "night"]
