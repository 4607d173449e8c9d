"""A captured frame is stored or spooled, whatever the database does."""

import json
import shutil
from contextlib import closing, contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from support.harness import NORTH, START, StationHarness
from support.servers import require_program, wait_until

from benchmarks.drill.outage import TcpProxy
from benchmarks.drill.servers import run_pooler
from weathercam.monitor.pipeline import batch, spool
from weathercam.monitor.pipeline import writer as pipeline_writer
from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage, build_missed_result
from weathercam.monitor.pipeline.writer import ObservationWriter
from weathercam.recognition.classes import Status
from weathercam.storage.database import connection, postgres
from weathercam.storage.database.connection import Database, OutageError

NIGHT = NoImage(None, Status.NIGHT)
SOUTH = NORTH | {"name": "south"}


@pytest.fixture(autouse=True)
def use_short_delays(monkeypatch):
    monkeypatch.setattr(connection, "LOCK_TIMEOUT_S", 0.05)
    monkeypatch.setattr(spool, "INITIAL_DEFERRAL_S", 0.05)
    for name in ("RETRY_DELAY_S", "SPOOLER_INTERVAL_S", "SPOOL_SCAN_INTERVAL_S"):
        monkeypatch.setattr(pipeline_writer, name, 0.05)


@pytest.fixture
def postgres_harness(tmp_path, postgres_url):
    with StationHarness(tmp_path, postgres_url) as harness:
        yield harness


@pytest.fixture
def proxy(postgres_harness):
    url = sa.make_url(postgres_harness.database_url)
    with TcpProxy(url.host, url.port or 5432) as proxy:
        postgres_harness.configure(database=url.set(host="127.0.0.1", port=proxy.port).render_as_string(False))
        yield proxy


def make_result(harness, minute, outcome=NIGHT, camera="north"):
    return AcquisitionResult(harness.station.camera_configs[camera], START + timedelta(minutes=minute), 60, outcome)


def store_results(harness, *results):
    writer = ObservationWriter(harness.station)
    for result in results:
        writer.enqueue(result)
    writer.close()
    return writer


def list_statuses(harness):
    return harness.query("SELECT camera, status FROM weather_observations ORDER BY camera, observed_at")


def count_spool_files(harness):
    return len(list((harness.directory / "data/held").rglob("*.json")))


def execute_sql(harness, sql):
    with harness.station.database.begin_write() as transaction:
        transaction.exec_driver_sql(sql)


@contextmanager
def hide_table(harness, name):
    execute_sql(harness, f"ALTER TABLE {name} RENAME TO hidden")
    yield
    execute_sql(harness, f"ALTER TABLE hidden RENAME TO {name}")


@pytest.mark.parametrize("is_stopped", [False, True])
def test_results_are_spooled_while_a_write_is_stalled(postgres_harness, proxy, monkeypatch, caplog, is_stopped):
    harness = postgres_harness
    monkeypatch.setattr(pipeline_writer, "STALL_TIMEOUT_S", 0.1)
    monkeypatch.setattr(postgres, "RESPONSE_TIMEOUT_S", 600)  # the spool must not depend on this timeout
    writer = ObservationWriter(harness.station)
    with proxy.simulate_stall():
        for minute in range(3):
            writer.enqueue(make_result(harness, minute))
            wait_until(lambda expected=minute + 1: count_spool_files(harness) == expected)
        if is_stopped:
            writer.enqueue(make_result(harness, 3))
            writer.close(skip_backlog=True)
            assert count_spool_files(harness) == 4
    assert "is locked or stalled" in caplog.text
    if is_stopped:
        writer = ObservationWriter(harness.station)
    wait_until(lambda: count_spool_files(harness) == 0)
    writer.close()
    assert list_statuses(harness) == [("north", "night")] * (4 if is_stopped else 3)


def test_slow_batch_that_makes_progress_is_not_a_stall(sqlite_harness, monkeypatch):
    clock, is_stalled = SimpleNamespace(now_s=0.0), []
    monkeypatch.setattr(pipeline_writer, "time", SimpleNamespace(monotonic=lambda: clock.now_s))

    def ingest_slowly(*_):
        clock.now_s += pipeline_writer.STALL_TIMEOUT_S * 0.9
        is_stalled.append(writer._is_stalled_for(pipeline_writer.STALL_TIMEOUT_S))
        return False

    monkeypatch.setattr(batch, "ingest_live_result", ingest_slowly)
    writer = ObservationWriter(sqlite_harness.station)
    with writer._spooling_lock:  # makes them one batch
        for minute in range(3):
            writer.enqueue(make_result(sqlite_harness, minute))
    writer.close()
    assert is_stalled == [False] * 3


def test_commit_without_a_response_times_out(postgres_harness, proxy):
    """A commit that waits for a lost synchronous standby looks the same to the client."""
    database = postgres_harness.station.database
    with pytest.raises(OutageError, match=r"no response within 0\.6 s"), database.begin_write(timeout_s=0.5):
        proxy.is_stalled = True
    proxy.is_stalled = False
    assert postgres_harness.query("SELECT 1") == [(1,)]


def test_slow_statement_times_out(postgres_harness):
    with pytest.raises(OutageError), postgres_harness.station.database.begin_read(timeout_s=0.1) as transaction:
        transaction.exec_driver_sql("SELECT pg_sleep(60)")


def test_export_outlasts_the_default_timeout(postgres_harness, monkeypatch):
    postgres_harness.observe("fog")
    execute_sql(postgres_harness, "ALTER VIEW weather_observations RENAME TO fast")
    execute_sql(postgres_harness, "CREATE VIEW weather_observations AS SELECT fast.* FROM fast, pg_sleep(0.6)")
    monkeypatch.setattr(connection, "DEFAULT_TIMEOUT_S", 0.4)
    assert [row["weather"] for row in postgres_harness.export_rows()] == ["fog"]


def test_once_captures_and_spools_while_a_table_is_locked(postgres_harness):
    postgres_harness.run_command("once")
    with postgres_harness.station.database.begin_write() as transaction:
        transaction.exec_driver_sql("LOCK TABLE cameras")
        assert "are spooled in" in postgres_harness.run_command("once", exit_code=1).stderr
    assert count_spool_files(postgres_harness) == 1


def test_missing_table_is_an_outage_that_stops_the_heartbeat(harness):
    commits = []
    with hide_table(harness, "totals"):
        writer = ObservationWriter(harness.station, after_commit=commits.append)
        for minute in range(2):
            writer.enqueue(make_result(harness, minute))
            wait_until(lambda expected=minute + 1: count_spool_files(harness) == expected)
        assert commits == []
    wait_until(lambda: count_spool_files(harness) == 0)
    writer.close()
    assert commits
    assert list_statuses(harness) == [("north", "night")] * 2


def test_camera_ids_are_reloaded_when_the_database_is_replaced(harness):
    writer = ObservationWriter(harness.station)
    execute_sql(harness, "UPDATE cameras SET id = 7")
    writer.enqueue(make_result(harness, 0))
    wait_until(lambda: list_statuses(harness) == [("north", "night")])
    writer.close()


def test_row_that_the_database_rejects_is_retried_and_blocks_no_other_camera(postgres_harness):
    harness = postgres_harness
    harness.configure(cameras=[NORTH, SOUTH])
    north_id = harness.station.camera_ids["north"]
    execute_sql(harness, f"ALTER TABLE observations ADD CONSTRAINT refusal CHECK (camera_id <> {north_id})")
    writer = store_results(harness, make_result(harness, 0), make_result(harness, 0, camera="south"))
    assert "refusal" in str(writer.storage_error)
    assert (list_statuses(harness), count_spool_files(harness)) == ([("south", "night")], 1)
    writer = ObservationWriter(harness.station)
    execute_sql(harness, "ALTER TABLE observations DROP CONSTRAINT refusal")
    wait_until(lambda: count_spool_files(harness) == 0)
    writer.close()
    assert list_statuses(harness) == [("north", "night"), ("south", "night")]


def test_consecutive_services_share_a_transaction_pooler(postgres_harness):
    harness = postgres_harness
    require_program("pgbouncer")
    with run_pooler(sa.make_url(harness.database_url), harness.directory, pool_size=1) as url:
        for first_minute in (0, 10):
            harness.configure(database=url.render_as_string(hide_password=False))
            results = [make_result(harness, first_minute + index) for index in range(10)]
            assert store_results(harness, *results).storage_error is None
        assert list_statuses(harness) == [("north", "night")] * 20


def test_real_result_replaces_a_missed_row_and_never_the_reverse(harness):
    config = harness.station.camera_configs["north"]
    missed = [build_missed_result(config, START + timedelta(minutes=minute), "lost") for minute in (0, 1, 2)]
    store_results(harness, *missed)
    store_results(harness, make_result(harness, 0), make_result(harness, 2))
    store_results(harness, *missed)
    assert [status for _, status in list_statuses(harness)] == ["night", "error", "night"]
    assert dict(harness.query("SELECT status, seconds FROM totals")) == {"night": 120, "error": 60}


def test_spooled_results_follow_a_renamed_camera(sqlite_harness):
    harness = sqlite_harness
    with harness.station.database.begin_write():
        store_results(harness, make_result(harness, 0), make_result(harness, 1))
    rejected_path = min(harness.station.spool_directory.iterdir())
    rejected_path.rename(f"{rejected_path}.rejected")  # as by a service that started before `rename`
    harness.configure(cameras=[SOUTH])
    harness.run_command("rename", "north", "south")
    store_results(harness)
    assert list_statuses(harness) == [("south", "night")] * 2


def test_reason_with_an_undecodable_file_name_is_spooled_and_stored(harness):
    with hide_table(harness, "totals"):
        store_results(harness, make_result(harness, 0, NoImage("cannot read S\udcfcd\0.jpg")))
    [path] = harness.station.spool_directory.iterdir()
    assert json.loads(path.read_text())["outcome"] == ["error", "cannot read S?d?.jpg"]
    store_results(harness)
    assert harness.export_rows()[0]["reason"] == "cannot read S?d?.jpg"


def test_sqlite_io_error_names_a_full_disk(tmp_path, monkeypatch):
    (tmp_path / "weathercam.db").mkdir()  # SQLite cannot open it, just as it cannot create a file on a full disk
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    database = Database(f"sqlite:///{tmp_path / 'weathercam.db'}")
    with closing(database), pytest.raises(OutageError, match=r"the disk that holds .* is full"), database.begin_read():
        pass
