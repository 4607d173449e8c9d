import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from redis import Redis
from support.servers import wait_until

from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage
from weathercam.monitor.pipeline.ingestion import ingest_live_result
from weathercam.monitor.pipeline.spool import Spool
from weathercam.monitor.tracking.auth_backoff import AuthBackoff
from weathercam.monitor.workers.broker import Broker
from weathercam.monitor.workers.dispatcher import SlotDispatcher
from weathercam.monitor.workers.registration import get_rejection_reason, register_worker
from weathercam.recognition.classes import Status

CAMERA = {"name": "north", "source": "http://127.0.0.1/never-asked", "username": "viewer", "password": "Zq7xKv91"}
NOW = datetime.now(UTC).replace(microsecond=0)


@pytest.fixture
def station(harness, redis):
    harness.configure(cameras=[CAMERA], workers={"broker": redis.url})
    return harness.station


def list_reasons(harness):
    return [reason for (reason,) in harness.query("SELECT reason FROM observations ORDER BY observed_at")]


def test_task_message_contains_only_camera_name_and_slot(station, redis):
    with register_worker(station) as worker:
        Broker(station.config).send_worker_heartbeat(worker, None)
        with SlotDispatcher(station, lambda has_alerts: None) as dispatcher:
            dispatcher.poll(station.config.cameras, NOW)
            message = wait_until(lambda: redis.create_client().lpop(f"weathercam:slots:{worker}"))
    assert json.loads(base64.b64decode(json.loads(message)["body"]))[:2] == [["north", NOW.timestamp()], {}]
    assert "Zq7xKv91" not in message
    assert "r%23d" not in message


def test_celery_broker_url_in_the_environment_is_ignored(station, redis, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    Broker(station.config).send_slot("one", "north", NOW)
    assert redis.create_client().llen("weathercam:slots:one") == 1


def test_slot_without_worker_is_missed_and_keeps_auth_backoff_and_sends_no_heartbeat(harness, station):
    [camera], commits = station.config.cameras, []
    with station.database.begin_write() as connection:
        earlier = NOW - timedelta(minutes=5)
        auth_backoff = AuthBackoff.from_failure(None, camera, earlier)
        result = AcquisitionResult(camera, earlier, 300, NoImage("wrong credentials"), new_auth_backoff=auth_backoff)
        ingest_live_result(connection, station, result)
    with SlotDispatcher(station, commits.append) as dispatcher:
        dispatcher.poll([camera], NOW)
    assert list_reasons(harness)[1:] == ["missed: no worker was running"]
    assert station.get_camera("north").state["lockout"]["refusals"] == 1
    assert not commits


def test_overdue_slot_is_missed_unless_in_its_workers_backlog(harness, station, redis):
    """A worker spools its results during a database outage, and may need a long time to write them afterwards."""
    lost_slot, spooled_slot, broker = NOW - timedelta(minutes=60), NOW - timedelta(minutes=55), Broker(station.config)
    with register_worker(station) as worker:
        broker.send_worker_heartbeat(worker, spooled_slot)
        with SlotDispatcher(station, lambda has_alerts: None) as dispatcher:
            for slot in (lost_slot, spooled_slot):
                dispatcher.poll(station.config.cameras, slot)
                wait_until(
                    lambda: (
                        broker.send_worker_heartbeat(worker, spooled_slot)
                        or redis.create_client().lpop(f"weathercam:slots:{worker}")
                    )
                )
    assert harness.query("SELECT observed_at FROM observations") == [(lost_slot,)]
    assert list_reasons(harness) == ["missed: it was lost between the scheduler and its worker"]


def test_slot_ahead_of_the_clock_is_missed_only_after_a_slot_before_it(harness, station, redis):
    """At a 1 s interval, slots stay ahead of a clock that was set back."""
    ahead_slot, broker = NOW + timedelta(hours=1), Broker(station.config)
    for slots, expected in (
        ([ahead_slot], []),
        ([ahead_slot, datetime.now(UTC).replace(microsecond=0)], [(ahead_slot,)]),
    ):
        with register_worker(station) as worker:
            broker.send_worker_heartbeat(worker, None)
            with SlotDispatcher(station, lambda has_alerts: None) as dispatcher:
                for slot in slots:
                    dispatcher.poll(station.config.cameras, slot)
                    wait_until(lambda: redis.create_client().lpop(f"weathercam:slots:{worker}"))
            broker.deregister_worker(worker)
        assert harness.query("SELECT observed_at FROM observations") == expected


def test_worker_with_different_model_or_config_is_rejected(harness, station, monkeypatch):
    with register_worker(station) as worker:
        assert get_rejection_reason(station, worker) is None
        harness.configure(cameras=[CAMERA], interval="1m")
        assert "same config" in get_rejection_reason(harness.station, worker)
        monkeypatch.setattr(harness.station, "model", type("Model", (), {"name": "starter-other"}))
        assert "but `run` has starter-other" in get_rejection_reason(harness.station, worker)


def test_scheduler_stores_the_frames_that_a_stopped_worker_spooled_before_its_missed_slots(harness, station):
    [camera] = station.config.cameras
    spool = Spool(station.spool_directory, station.camera_configs, station.model)
    slots = [NOW - timedelta(minutes=minutes) for minutes in range(14, 6, -1)]
    with SlotDispatcher(station, lambda has_alerts: None) as dispatcher:
        spool.write_entries([AcquisitionResult(camera, slot, 60, NoImage(None, Status.NIGHT)) for slot in slots[:-1]])
        for slot in slots:
            dispatcher.poll([camera], slot)
        wait_until(lambda: len(list_reasons(harness)) == len(slots))
    assert list_reasons(harness) == [None] * 7 + ["missed: no worker was running"]
    assert harness.alert_types == []


def test_broker_url_may_have_a_database_option_and_a_semicolon_in_its_password(harness, redis):
    redis.create_client().config_set("requirepass", "first;second")
    address = f"redis://:first;second@127.0.0.1:{redis.port}"
    harness.configure(workers={"broker": f"{address}/0?db=4"})
    broker = Broker(harness.station.config)
    broker.send_slot("one", "north", NOW)
    broker.send_worker_heartbeat("one", None)
    assert set(Redis.from_url(f"{address}/4").keys("weathercam:*")) == {
        b"weathercam:slots:one",
        b"weathercam:alive:one",
    }


@pytest.mark.parametrize(
    "url",
    ["redis://:Zq7;xKv@127.0.0.1/0?socket_timeout=9", "redis://127.0.0.1?password=Zq7", "redis://:12?Zq7@127.0.0.1/0"],
)
def test_unsupported_broker_url_is_rejected_without_its_password(sqlite_harness, url):
    sqlite_harness.configure(workers={"broker": url})
    output = sqlite_harness.run_command("worker", exit_code=1).output
    assert "broker" in output
    assert "Zq7" not in output
