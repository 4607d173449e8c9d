"""Starts and stops the components behind `weathercam run` and `weathercam once`."""

import logging
import signal
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from weathercam.monitor.alerts.dispatcher import AlertDispatcher
from weathercam.monitor.common.clock import make_monotonic
from weathercam.monitor.common.concurrency import BackgroundTask, require_threads_alive
from weathercam.monitor.config.schema import CameraConfig, Config
from weathercam.monitor.errors import StationError
from weathercam.monitor.mqtt.publisher import MqttPublisher
from weathercam.monitor.pipeline.acquisition import AcquisitionResult
from weathercam.monitor.pipeline.poller import Poller
from weathercam.monitor.pipeline.writer import ObservationWriter
from weathercam.monitor.service.maintenance import run_maintenance, send_heartbeat
from weathercam.monitor.service.timestamp_allocator import TimestampAllocator
from weathercam.monitor.sites.deadline import CHECK_INTERVAL, RoundDeadline, store_pending_rounds
from weathercam.monitor.station import Station

CLOCK_CHECK_INTERVAL_S = 5
MAINTENANCE_INTERVAL = timedelta(hours=1)
ONCE_RETRAINING_BUDGET = timedelta(minutes=1)  # cron skips rounds while the previous `once` is running

log = logging.getLogger(__name__)


def run_service(station: Station, stop_event: threading.Event) -> None:
    """Observe every camera at its interval until `stop_event` is set."""
    from weathercam.monitor.service.scheduler import Scheduler
    from weathercam.monitor.web.server import WebServer

    cameras_by_interval: defaultdict[timedelta, list[CameraConfig]] = defaultdict(list)
    for camera in _require_cameras(station.config):
        cameras_by_interval[camera.interval].append(camera)
    web_server, mqtt_publisher = WebServer(station), MqttPublisher(station)
    alert_dispatcher = AlertDispatcher(station.database, station.image_store, station.config.alerts)
    heartbeat = BackgroundTask(partial(send_heartbeat, station.config.heartbeat), min(cameras_by_interval) / 2)
    maintenance = BackgroundTask(partial(run_maintenance, station))
    has_committed = False

    def after_commit(has_alerts: bool) -> None:
        nonlocal has_committed
        if not has_committed:  # a database outage at startup would otherwise postpone maintenance by up to an hour
            has_committed = True
            maintenance.trigger()
        if has_alerts:
            alert_dispatcher.wake()
        mqtt_publisher.wake()
        if station.config.heartbeat:
            heartbeat.trigger()

    essential_threads: list[threading.Thread] = []
    with ExitStack() as cleanup:
        for component in (alert_dispatcher, mqtt_publisher, web_server):
            component.start()
            cleanup.callback(component.stop)
            essential_threads += component.threads
        if station.config.workers:
            from weathercam.monitor.workers.dispatcher import SlotDispatcher

            station.open()
            slot_dispatcher = cleanup.enter_context(SlotDispatcher(station, after_commit))
            essential_threads += slot_dispatcher.threads
            poll = slot_dispatcher.poll
        else:
            writer = ObservationWriter(station, after_commit)
            cleanup.callback(writer.close, skip_backlog=True)
            essential_threads += writer.threads
            poller = Poller(station.model, writer.enqueue)
            cleanup.callback(poller.abort)
            poller.load_auth_backoffs(station.list_cameras_if_available())
            poll = poller.poll
        scheduler = Scheduler()
        if station.site_configs:
            store_pending_rounds(station, include_new_sites=False)  # left by the previous process
            round_deadline = BackgroundTask(RoundDeadline(station, after_commit).check_rounds)
            scheduler.add_periodic_job(CHECK_INTERVAL, lambda slot: round_deadline.trigger())
        for interval, cameras in cameras_by_interval.items():
            allocator = TimestampAllocator(station, interval)
            scheduler.add_periodic_job(interval, allocator.wrap_callback(partial(poll, cameras)))
        scheduler.add_periodic_job(MAINTENANCE_INTERVAL, lambda slot: maintenance.trigger())
        scheduler.start()
        cleanup.callback(scheduler.stop)
        essential_threads += scheduler.threads
        log.info("Observing into %s; cameras: %d", station.database, len(station.camera_configs))
        while not stop_event.wait(CLOCK_CHECK_INTERVAL_S):
            require_threads_alive(essential_threads)
            scheduler.handle_clock_jump()
        log.info("Stopping")


def run_once(station: Station) -> None:
    """Observe every camera once, then deliver alerts and run maintenance."""
    cameras, camera_rows = _require_cameras(station.config), station.list_cameras_if_available()
    if (now := datetime.now(UTC)).replace(microsecond=0) in {row.last_observed_at for row in camera_rows}:
        time.sleep(1 - now.microsecond / 1e6)  # timestamps are whole seconds, and the previous call used this one
    writer, last_times = ObservationWriter(station), {row.name: row.last_observed_at for row in camera_rows}

    def enqueue_result(result: AcquisitionResult) -> None:
        observed_at = make_monotonic(result.observed_at, last_times.get(result.camera.name))
        writer.enqueue(replace(result, observed_at=observed_at))

    poller = Poller(station.model, enqueue_result)
    try:
        poller.load_auth_backoffs(camera_rows)
        poller.poll(cameras, slot=None)
        poller.wait_for_captures()
    finally:
        poller.abort()
        writer.close()
    if error := writer.storage_error:
        raise StationError(f"{error}. The observations are spooled in {station.spool_directory} for a later call")
    store_pending_rounds(station, include_new_sites=True)
    alert_dispatcher = AlertDispatcher(station.database, station.image_store, station.config.alerts)
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(alert_dispatcher.drain), pool.submit(MqttPublisher(station).publish_once)]
        send_heartbeat(station.config.heartbeat)
        for future in futures:
            future.result()
    run_maintenance(station, ONCE_RETRAINING_BUDGET)


def install_stop_handlers() -> threading.Event:
    """Return an event that SIGTERM and SIGINT set."""
    stop_event = threading.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: stop_event.set())
    return stop_event


def _require_cameras(config: Config) -> tuple[CameraConfig, ...]:
    if not config.cameras:
        raise StationError("the config has no camera; add one under [[cameras]], with a `name` and a `source`")
    return config.cameras
