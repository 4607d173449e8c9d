import io
import logging
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from support.servers import find_free_port, wait_until
from support.webhook import Webhook

from weathercam.monitor.alerts import dispatcher, sender
from weathercam.storage.database.connection import StorageError

ALERT_TYPES = ["fog.started", "fog.ended", "rain.started", "rain.ended"]


def get_message_ids(webhook):
    return [request.headers["webhook-id"] for request in webhook.requests]


def shift_clock(monkeypatch, shift):
    class ShiftedDatetime(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + shift

    monkeypatch.setattr(sender, "datetime", ShiftedDatetime)


def test_retries_preserve_order_id_and_body(alert_harness, on_each_database):
    with Webhook(503, 500, 404) as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts(*ALERT_TYPES)
        alert_harness.start_dispatcher()
        wait_until(lambda: alert_harness.states == ["delivered"] * 4)
    assert webhook.types == ALERT_TYPES
    assert len(set(get_message_ids(webhook)[:4])) == len({request.content for request in webhook.requests[:4]}) == 1
    assert len(set(get_message_ids(webhook))) == 4
    assert alert_harness.backlog == []


def test_retry_delay_doubles_from_1_to_60_seconds(alert_harness, monkeypatch):
    monkeypatch.undo()
    station = alert_harness.configure(f"http://127.0.0.1:{find_free_port()}/")
    alert_harness.enqueue_alerts("fog.started")
    alert_sender = sender.AlertSender(station.database, station.image_store, station.config.alerts, threading.Event())
    assert [alert_sender.send_next() for _ in range(8)] == [1, 2, 4, 8, 16, 32, 60, 60]


def test_blocked_or_failing_target_does_not_delay_others(alert_harness):
    with Webhook(status="hang") as hanging, Webhook(status=500) as failing, Webhook() as healthy:
        alert_harness.configure(hanging.url, failing.url, healthy.url)
        alert_harness.enqueue_alerts(*ALERT_TYPES)
        alert_harness.start_dispatcher()
        wait_until(lambda: healthy.types == ALERT_TYPES and hanging.requests)
        assert alert_harness.deliveries[0].last_error is None  # its first attempt is still in progress


@pytest.mark.parametrize("call_wake", [True, False])
def test_new_alert_is_detected_by_wake_or_polling(alert_harness, monkeypatch, call_wake):
    monkeypatch.setattr(dispatcher, "POLL_INTERVAL_S", 3600 if call_wake else 0.05)
    with Webhook() as webhook:
        alert_harness.configure(webhook.url)
        alert_dispatcher = alert_harness.start_dispatcher()
        for count, alert_type in enumerate(ALERT_TYPES, 1):
            alert_harness.enqueue_alerts(alert_type)
            if call_wake:
                alert_dispatcher.wake()
            wait_until(lambda count=count: len(webhook.types) == count)


def test_concurrent_dispatchers_send_each_alert_once_in_order(alert_harness, on_each_database):
    with Webhook() as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts(*ALERT_TYPES * 5)
        for _ in range(3):
            alert_harness.configure(webhook.url)
            alert_harness.start_dispatcher()
        wait_until(lambda: alert_harness.backlog == [])
    assert webhook.types == ALERT_TYPES * 5


def test_lease_is_renewed_during_slow_response(alert_harness, monkeypatch):
    monkeypatch.setattr(sender, "LEASE_S", 1.5)
    with Webhook("hang") as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("fog.started")
        alert_harness.start_dispatcher()
        wait_until(lambda: webhook.requests)
        initial_expiry = alert_harness.deliveries[0].next_attempt_at
        wait_until(lambda: alert_harness.deliveries[0].next_attempt_at > initial_expiry)
        alert_harness.drain()
        assert len(webhook.requests) == 1


def test_alert_of_killed_sender_is_resent_after_lease_expires(alert_harness, monkeypatch, tmp_path):
    script = """import sys
from weathercam.monitor.alerts.dispatcher import AlertDispatcher
from weathercam.monitor.config.schema import Config
from weathercam.monitor.station import open_station
station = open_station(Config(data_dir=sys.argv[1], alerts=[{"url": sys.argv[2]}]))
AlertDispatcher(station.database, station.image_store, station.config.alerts).drain()"""
    with Webhook("hang") as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("fog.started", "fog.ended")
        with subprocess.Popen([sys.executable, "-c", script, tmp_path, webhook.url]) as process:
            wait_until(lambda: webhook.requests)
            process.kill()
        shift_clock(monkeypatch, timedelta(seconds=sender.LEASE_S + 1))
        alert_harness.drain()
    assert webhook.types == ["fog.started", "fog.ended"]
    assert get_message_ids(webhook)[0] == get_message_ids(webhook)[1]


@pytest.mark.parametrize("shift", [timedelta(seconds=602), timedelta(hours=-1), timedelta(days=3650)])
def test_retry_after_persists_across_restart_but_not_clock_jump(alert_harness, monkeypatch, shift):
    with Webhook((429, {"Retry-After": "600"})) as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("fog.started")
        alert_harness.drain()
        shift_clock(monkeypatch, timedelta(seconds=500))
        alert_harness.drain()
        assert len(webhook.requests) == 1
        shift_clock(monkeypatch, shift)
        alert_harness.drain()
    assert webhook.types == ["fog.started"]


def test_alert_with_future_timestamp_is_sent(alert_harness):
    with Webhook() as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("fog.started", observed_at=datetime.now(UTC) + timedelta(days=3650))
        alert_harness.drain()
    assert webhook.types == ["fog.started"]


def test_http_410_stops_only_that_target(alert_harness, on_each_database):
    with Webhook(410) as gone, Webhook() as healthy:
        alert_harness.configure(gone.url, healthy.url)
        alert_harness.enqueue_alerts("fog.started", "fog.ended")
        alert_harness.drain()
        alert_harness.enqueue_alerts("rain.started")
        alert_harness.drain()
    assert (len(gone.requests), len(healthy.types)) == (1, 3)
    assert alert_harness.backlog == [("stopped", 3)]
    assert "410" in alert_harness.deliveries[0].last_error


@pytest.mark.parametrize("status", [400, 500])
def test_poison_messages_are_skipped(alert_harness, status):
    with Webhook(status=lambda request: status if b"camera." in request.content else 200) as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("camera.down", "camera.recovered", "fog.started", "fog.ended")
        alert_harness.start_dispatcher()
        wait_until(lambda: alert_harness.states == ["failed", "failed", "delivered", "delivered"])
    assert webhook.types == ["fog.started", "fog.ended"]
    assert alert_harness.backlog == []


def test_temporary_rejection_of_all_messages_loses_no_alert(alert_harness):
    with Webhook(*[400] * 12) as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts(*ALERT_TYPES)
        alert_harness.start_dispatcher()
        wait_until(lambda: alert_harness.states == ["delivered"] * 4)
    assert webhook.types == ALERT_TYPES


def test_delivery_fails_after_max_attempts(alert_harness, on_each_database, monkeypatch):
    monkeypatch.setattr(sender, "MAX_ATTEMPTS", 3)
    with Webhook(status=503) as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("fog.started")
        alert_harness.start_dispatcher()
        wait_until(lambda: alert_harness.backlog == [("failed", 1)])
    assert len(webhook.requests) == 3


def test_deliveries_of_removed_target_resume_when_it_is_restored(alert_harness, on_each_database):
    with Webhook() as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("fog.started")
        alert_harness.configure()
        alert_harness.drain()
        assert (alert_harness.states, alert_harness.backlog) == (["pending"], [])
        alert_harness.configure(webhook.url)
        alert_harness.drain()
    assert webhook.types == ["fog.started"]


def test_database_outage_after_send_causes_no_duplicate_or_stall(alert_harness, monkeypatch):
    failed_transactions = []

    def raise_storage_error(**_):
        failed_transactions.append(1)
        raise StorageError("unavailable")

    def begin_outage(_):
        monkeypatch.setattr(alert_harness.station.database, "_begin_transaction", raise_storage_error)
        return 200

    with Webhook(begin_outage) as webhook:
        alert_harness.configure(webhook.url)
        alert_harness.enqueue_alerts("fog.started", "fog.ended")
        alert_harness.start_dispatcher()
        wait_until(lambda: len(failed_transactions) > 3)
        monkeypatch.undo()
        wait_until(lambda: alert_harness.backlog == [])
    assert webhook.types == ["fog.started", "fog.ended"]


def test_target_url_is_not_stored_or_logged(alert_harness, tmp_path):
    log = io.StringIO()
    logging.root.addHandler(handler := logging.StreamHandler(log))  # caplog would also see what is not propagated
    alert_harness.callback(logging.root.removeHandler, handler)
    url_suffix = f"user:s3cr3t@127.0.0.1:{find_free_port()}/s3cr3t?key=s3cr3t"
    alert_harness.configure(*(f"{scheme}://{url_suffix}" for scheme in ("http", "json", "nosuch")))
    alert_harness.enqueue_alerts("fog.started")
    alert_harness.drain()
    assert all(delivery.last_error for delivery in alert_harness.deliveries)
    assert log.getvalue().count("did not reach") == 3
    persisted_bytes = log.getvalue().encode() + b"".join(file.read_bytes() for file in tmp_path.glob("weathercam.db*"))
    assert b"s3cr3t" not in persisted_bytes
    assert b"127.0.0.1" not in persisted_bytes
