import itertools
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from support.cameras import HttpCamera, make_response
from support.harness import StationHarness
from support.servers import wait_until
from support.webhook import Webhook

from benchmarks.drill.outage import TcpProxy
from weathercam.monitor.pipeline.poller import Poller
from weathercam.monitor.pipeline.writer import ObservationWriter
from weathercam.monitor.workers.worker import SlotConsumer
from weathercam.recognition.datasets.synthetic import render_jpeg

CREDENTIALS = {"username": "viewer", "password": "Zq7xKv91"}


def list_observations(harness):
    return harness.query("SELECT camera, observed_at, status, reason FROM weather_observations ORDER BY 1, 2")


def read_log(harness):
    return (harness.directory / "service.log").read_text()


def consume_slots(harness, *slots_epoch_s):
    """Act as a new worker that receives these slots of the camera "north"."""
    writer = ObservationWriter(harness.station)
    poller = Poller(harness.station.model, writer.enqueue)
    consumer = SlotConsumer(harness.station.database, harness.station.camera_configs, poller)
    for epoch_s in slots_epoch_s:
        consumer.consume_slot("north", epoch_s)
    poller.wait_for_captures()
    writer.close()


def get_epoch_s():
    return int(datetime.now(UTC).timestamp())


def test_two_workers_fill_every_slot_and_a_site_through_a_kill_and_outages(harness, redis):
    frames, names = itertools.cycle([render_jpeg("fog", seed) for seed in range(13)]), ["a", "b", "d", "e"]
    database = sa.make_url(harness.database_url)
    sites = {name: {"site": "harbour"} for name in "ad"}  # these two names hash to different workers
    with (
        HttpCamera(
            lambda request: make_response(next(frames))(request), credentials=tuple(CREDENTIALS.values())
        ) as camera,
        Webhook() as webhook,
        Webhook() as heartbeat,
        TcpProxy(database.host, database.port or 5432) as proxy,
    ):
        harness.configure(
            cameras=[{"name": name, "source": camera.url} | CREDENTIALS | sites.get(name, {}) for name in names],
            interval="1s",
            workers={"broker": redis.url},
            alerts=[{"url": webhook.url}],
            heartbeat=heartbeat.url,
        )
        assert harness.station  # which connects directly, unlike the processes
        relayed = database.set(host="127.0.0.1", port=proxy.port).render_as_string(hide_password=False)
        harness.config_file.write_text(harness.config_file.read_text().replace(harness.database_url, relayed))

        def are_all_observed_after(time):
            return {
                name
                for name, observed_at, status, _ in list_observations(harness)
                if status == "ok" and observed_at > time
            } == {*names, "harbour"}

        killed_worker, surviving_worker = harness.start_process("worker"), harness.start_process("worker")
        wait_until(lambda: len(redis.create_client().keys("weathercam:alive:*")) == 2)
        scheduler, started_at = harness.start_process("run"), datetime.now(UTC)
        wait_until(lambda: are_all_observed_after(started_at) and heartbeat.requests and "fog.started" in webhook.types)

        with proxy.simulate_outage():
            wait_until(lambda: read_log(harness).count("Observations are spooled") >= 2)
            outage_started_at, request_count = datetime.now(UTC), len(camera.paths)
            wait_until(lambda: len(camera.paths) > request_count + 4 * len(names))
            outage_ended_at = datetime.now(UTC)
        wait_until(lambda: are_all_observed_after(outage_ended_at))
        assert {
            name
            for name, observed_at, status, _ in list_observations(harness)
            if status == "ok" and outage_started_at < observed_at < outage_ended_at
        }

        normal_response = camera.responses[0]
        camera.responses = [lambda request: (killed_worker.kill(), normal_response(request)), normal_response]
        killed_worker.wait()
        killed_at = datetime.now(UTC)
        wait_until(lambda: are_all_observed_after(killed_at + timedelta(seconds=1)))

        redis.__exit__()
        wait_until(
            lambda: any(
                reason == "missed: the broker could not be reached" for *_, reason in list_observations(harness)
            )
        )
        redis.__enter__()
        broker_restarted_at = datetime.now(UTC)
        wait_until(lambda: are_all_observed_after(broker_restarted_at))

        def has_no_gap(name):
            times = [observed_at for camera, observed_at, *_ in list_observations(harness) if camera == name]
            return times[-1] - times[0] == timedelta(seconds=len(times) - 1)

        wait_until(lambda: all(map(has_no_gap, names)))
        for process in (scheduler, surviving_worker):
            process.terminate()
        assert (scheduler.wait(60), surviving_worker.wait(60)) == (0, 0)

    assert "missed: its worker stopped" in {reason for *_, reason in list_observations(harness)}
    for name in names:
        query = "SELECT observed_at FROM observations JOIN cameras c ON c.id = camera_id WHERE status = 'ok'"
        times = harness.query(f"{query} AND name = '{name}' ORDER BY observations.id")
        assert times == sorted(times)
    fog_alerts = [alert["data"]["camera"] for alert in harness.alerts if alert["type"] == "fog.started"]
    assert sorted(fog_alerts) == ["b", "e", "harbour"]
    assert harness.query("SELECT 1 FROM weather_observations WHERE camera = 'harbour' AND model = 'site-of-2'")
    assert "Unexpected failure" not in read_log(harness)
    assert "cannot combine" not in read_log(harness)
    assert "r%23d" not in read_log(harness)


def test_duplicate_or_out_of_order_slot_is_not_captured(harness):
    with HttpCamera(render_jpeg("clear")) as camera:
        harness.configure(cameras=[{"name": "north", "source": camera.url}])
        slot = get_epoch_s()
        consume_slots(harness, slot, slot, slot - 1)
        consume_slots(harness, slot, slot - 1)
    assert [(observed_at.timestamp(), status) for _, observed_at, status, _ in list_observations(harness)] == [
        (slot, "ok")
    ]
    assert len(camera.paths) == 1


def test_slot_is_missed_when_it_exceeds_grace_period(harness):
    consume_slots(harness, get_epoch_s() - 600)
    assert [row[2:] for row in list_observations(harness)] == [("error", "missed: it was served too late to be true")]


def test_worker_resumes_auth_backoff_of_another_worker(harness):
    with HttpCamera(credentials=("viewer", "another")) as camera:
        harness.configure(cameras=[{"name": "north", "source": camera.url} | CREDENTIALS])
        writer = ObservationWriter(harness.station)
        earlier_poller = Poller(harness.station.model, writer.enqueue)
        slot = get_epoch_s()
        consume_slots(harness, slot - 2)
        consume_slots(harness, slot - 1)
        SlotConsumer(harness.station.database, harness.station.camera_configs, earlier_poller).consume_slot(
            "north", slot
        )
        earlier_poller.wait_for_captures()
        writer.close()
    assert len(camera.authorizations) == 2
    assert "waiting before the next try" in list_observations(harness)[-1][3]


def test_worker_with_different_data_dir_exits_with_the_cause(harness, redis):
    harness.configure(workers={"broker": redis.url})
    (other_directory := harness.directory / "other").mkdir()
    assert harness.station
    harness.start_process("run")
    with StationHarness(other_directory, harness.database_url) as other:
        other.configure(workers={"broker": redis.url})
        assert other.start_process("worker").wait(60) == 1
        assert "Error: this worker is rejected: its `data_dir` is not the directory" in read_log(other)
        assert "Traceback" not in read_log(other)


def test_worker_requires_workers_section(sqlite_harness):
    assert "the config has no [workers]" in sqlite_harness.run_command("worker", exit_code=1).output


@pytest.mark.parametrize("broker", ["amqp://127.0.0.1", "127.0.0.1:6379", "redis://127.0.0.1/weather"])
def test_non_redis_broker_is_rejected(sqlite_harness, broker):
    sqlite_harness.configure(workers={"broker": broker})
    assert "write it as redis://host/0" in sqlite_harness.run_command("worker", exit_code=1).output


def test_without_celery_once_works_and_worker_names_the_missing_extra(sqlite_harness):
    script = "import sys; sys.modules['celery'] = sys.modules['redis'] = None; import weathercam.monitor.__main__"

    def run_command(name):
        return subprocess.run([sys.executable, "-c", script, name], cwd=sqlite_harness.directory, capture_output=True)

    assert run_command("once").returncode == 0
    assert b"Error: workers need Celery and its Redis client: pip install" in run_command("worker").stderr
