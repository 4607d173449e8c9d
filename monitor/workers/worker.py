"""A worker process: the same poller and writer as on one machine, fed by Celery instead of the scheduler."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import UTC, datetime

from weathercam.monitor.common.clock import MAX_CLOCK_SKEW
from weathercam.monitor.common.concurrency import require_threads_alive
from weathercam.monitor.config.schema import CameraConfig
from weathercam.monitor.errors import StationError
from weathercam.monitor.pipeline.poller import Poller
from weathercam.monitor.pipeline.writer import ObservationWriter
from weathercam.monitor.station import Station
from weathercam.monitor.workers.broker import POLL_INTERVAL_S, TASK_NAME, Broker, build_worker_queue
from weathercam.monitor.workers.registration import register_worker
from weathercam.storage.database.connection import LIVE_TIMEOUT_S, Database, StorageError
from weathercam.storage.repositories import cameras

DATABASE_RETRY_DELAY_S = 60  # a query to an unreachable database takes seconds to fail, which would delay every slot

log = logging.getLogger(__name__)


class SlotConsumer:
    """Passes slots to the poller, dropping duplicates and slots older than the camera's latest."""

    def __init__(self, database: Database, camera_configs: Mapping[str, CameraConfig], poller: Poller) -> None:
        self._database = database
        self._camera_configs = camera_configs
        self._poller = poller
        self._latest_slots: dict[str, datetime] = {}
        self._next_query_at = 0.0

    def consume_slot(self, camera_name: str, epoch_s: int) -> None:
        camera, slot = self._camera_configs[camera_name], datetime.fromtimestamp(epoch_s, UTC)
        if self._latest_slots.get(camera_name) != slot - camera.interval and time.monotonic() >= self._next_query_at:
            self._load_camera_state(camera_name)
        latest_slot = self._latest_slots.get(camera_name)
        if not (latest_slot and slot <= latest_slot <= datetime.now(UTC) + MAX_CLOCK_SKEW):
            self._latest_slots[camera_name] = slot
            self._poller.poll([camera], slot)

    def _load_camera_state(self, camera_name: str) -> None:
        """Another worker handled the previous slot, so the stored state may be newer than this process's."""
        try:
            with self._database.begin_read(timeout_s=LIVE_TIMEOUT_S) as connection:
                row = cameras.find_camera(connection, camera_name)
        except StorageError:
            self._next_query_at = time.monotonic() + DATABASE_RETRY_DELAY_S
            return
        latest_slot = self._latest_slots.get(camera_name)
        if row and row.last_observed_at and not (latest_slot and latest_slot >= row.last_observed_at):
            self._latest_slots[camera_name] = row.last_observed_at
            self._poller.load_auth_backoffs([row])


def run_worker(station: Station, stop_event: threading.Event) -> None:
    broker = Broker(station.config)
    with ExitStack() as cleanup:
        worker = cleanup.enter_context(register_worker(station))
        cleanup.callback(_deregister_worker, broker, worker)
        writer = ObservationWriter(station)
        cleanup.callback(writer.close, skip_backlog=True)
        poller = Poller(station.model, writer.enqueue)
        cleanup.callback(poller.abort)
        poller.load_auth_backoffs(station.list_cameras_if_available())
        consumer = SlotConsumer(station.database, station.camera_configs, poller)
        consumer_thread = _start_consumer_thread(broker, worker, consumer, stop_event)
        log.info("Worker %s is ready for slots from `weathercam run`", worker)
        while not stop_event.is_set():
            require_threads_alive([consumer_thread, *writer.threads])
            with broker.track_errors():
                if rejection_reason := broker.send_worker_heartbeat(worker, writer.get_oldest_uncommitted_time()):
                    raise StationError(f"this worker is rejected: {rejection_reason}")
            stop_event.wait(POLL_INTERVAL_S)
        log.info("Stopping")


def _start_consumer_thread(
    broker: Broker, worker: str, consumer: SlotConsumer, stop_event: threading.Event
) -> threading.Thread:
    """The solo pool preserves slot order. WorkController installs no signal handlers or logging of its own."""

    @broker.celery.task(name=TASK_NAME, shared=False)
    def handle_slot(camera_name: str, epoch_s: int) -> None:
        if not stop_event.is_set():
            consumer.consume_slot(camera_name, epoch_s)

    broker.celery.set_default()
    broker.celery.conf.task_queues = [build_worker_queue(worker)]
    cluster_options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    controller = broker.celery.WorkController(hostname=worker, pool="solo", concurrency=1, **cluster_options)
    thread = threading.Thread(target=controller.start, name="celery", daemon=True)
    thread.start()
    return thread


def _deregister_worker(broker: Broker, worker: str) -> None:
    with broker.track_errors():
        broker.deregister_worker(worker)
