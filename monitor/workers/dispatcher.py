"""Sends slots to workers, and ensures that each slot ends as an observation row.

One thread uses the broker and another the database, so an outage of one does not block the other.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Self

from weathercam.monitor.common.clock import MAX_TIMESTAMP_LEAD
from weathercam.monitor.config.schema import CameraConfig
from weathercam.monitor.pipeline.acquisition import build_missed_result, get_grace_period
from weathercam.monitor.pipeline.writer import ObservationWriter
from weathercam.monitor.station import Station
from weathercam.monitor.workers.broker import POLL_INTERVAL_S, WORKER_TIMEOUT_S, Broker
from weathercam.monitor.workers.registration import get_rejection_reason
from weathercam.monitor.workers.slot_tracker import Slot, SlotTracker
from weathercam.storage.database.connection import LIVE_TIMEOUT_S, StorageError
from weathercam.storage.repositories.observations import list_filled_slots

STOP_TIMEOUT_S = 10

log = logging.getLogger(__name__)


class SlotDispatcher:
    """A context manager that replaces the poller. It calls `after_commit` when it finds rows that workers stored."""

    def __init__(self, station: Station, after_commit: Callable[[bool], None]) -> None:
        self._station, self._after_commit = station, after_commit
        self._broker, self._slot_tracker = Broker(station.config), SlotTracker()
        self._workers: dict[str, datetime | None] = {}  # each worker's oldest uncommitted slot
        self._latest_slots: dict[str, datetime] = {}  # by camera name
        self._worker_list_reliable_at = 0.0
        self._wake_event, self._stop_event = threading.Event(), threading.Event()
        loops = {"slot sender": self._run_send_loop, "slot reconciler": self._run_reconcile_loop}
        self._threads = [threading.Thread(target=loop, name=name, daemon=True) for name, loop in loops.items()]

    def __enter__(self) -> Self:
        # It writes the shared spool before the missed slots, so the frames that a stopped worker spooled come first.
        self._writer = ObservationWriter(self._station)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._wake_event.set()
        self._slot_tracker.expire_unsent_slots(self._get_miss_reason(), is_late=lambda slot: True)
        for thread in self._threads:
            thread.join(STOP_TIMEOUT_S)
        self._enqueue_missed_slots()
        self._writer.close(skip_backlog=True)

    @property
    def threads(self) -> list[threading.Thread]:
        return [*self._threads, *self._writer.threads]

    def poll(self, cameras: Iterable[CameraConfig], slot: datetime) -> None:
        """Queue `slot` for each camera and return."""
        slots = {camera.name: slot for camera in cameras}
        self._latest_slots |= slots
        self._slot_tracker.add_slots(slots, slot, self._get_miss_reason())
        self._wake_event.set()

    def _get_miss_reason(self) -> str:
        if not self._broker.is_reachable:
            return "the broker could not be reached"
        return "the scheduler or the broker fell behind" if self._workers else "no worker was running"

    def _run_send_loop(self) -> None:
        while not self._stop_event.is_set():
            self._wake_event.clear()
            with self._broker.track_errors():
                self._refresh_workers()
                workers, next_refresh_at = sorted(self._workers), time.monotonic() + POLL_INTERVAL_S
                while time.monotonic() < next_refresh_at and (assigned := self._slot_tracker.assign_next_slot(workers)):
                    worker, slot = assigned
                    self._broker.send_slot(worker, slot.camera_name, slot.scheduled_at)
                if time.monotonic() >= next_refresh_at:
                    self._wake_event.set()
            if not self._broker.is_reachable:  # workers cannot send heartbeats either, so none is presumed dead
                self._worker_list_reliable_at = time.monotonic() + WORKER_TIMEOUT_S
            self._wake_event.wait(POLL_INTERVAL_S)

    def _refresh_workers(self) -> None:
        live_workers = self._broker.list_live_workers()
        for worker in live_workers.keys() - self._workers.keys():
            if rejection_reason := get_rejection_reason(self._station, worker):
                log.error("Worker %s is rejected: %s", worker, rejection_reason)
                self._broker.reject_worker(worker, rejection_reason)
                del live_workers[worker]
            else:
                log.info("Worker %s has joined", worker)
        if time.monotonic() < self._worker_list_reliable_at:
            live_workers = self._workers | live_workers
        for worker in self._workers.keys() - live_workers.keys():
            log.warning("Worker %s has stopped; reassigning its cameras", worker)
            self._slot_tracker.revoke_assignments(worker)
            self._broker.deregister_worker(worker)
        self._workers = live_workers

    def _run_reconcile_loop(self) -> None:
        is_last_pass = False
        while not is_last_pass:
            is_last_pass = self._stop_event.wait(POLL_INTERVAL_S)
            self._slot_tracker.expire_unsent_slots(self._get_miss_reason(), self._is_late)
            try:
                with suppress(StorageError):  # the tracker retains the slots, and the workers log the outage
                    self._reconcile_slots()
            except Exception:
                log.exception("Slot reconciliation failed")
            self._enqueue_missed_slots()

    def _reconcile_slots(self) -> None:
        camera_ids, assigned_slots = self._station.camera_ids, self._slot_tracker.list_assigned_slots()
        if slots_by_key := {(camera_ids[slot.camera_name], slot.scheduled_at): slot for slot in assigned_slots}:
            # Read before the rows: in between, a worker may commit its backlog and report that it has none.
            workers, now = self._workers, datetime.now(UTC)
            with self._station.database.begin_read(timeout_s=LIVE_TIMEOUT_S) as connection:
                stored_slots = {slots_by_key[key] for key in list_filled_slots(connection, slots_by_key)}
            self._slot_tracker.reconcile_slots(
                stored_slots, is_overdue=lambda worker, slot: self._is_overdue(slot, now, workers.get(worker))
            )
            if stored_slots:
                self._after_commit(True)  # the alert dispatcher finds out whether they raised alerts

    def _is_late(self, slot: Slot) -> bool:
        camera = self._station.camera_configs[slot.camera_name]
        return self._has_expired(slot, datetime.now(UTC), get_grace_period(camera))

    def _is_overdue(self, slot: Slot, now: datetime, oldest_uncommitted: datetime | None) -> bool:
        camera = self._station.camera_configs[slot.camera_name]
        max_delay = get_grace_period(camera) + camera.timeout + timedelta(seconds=2 * WORKER_TIMEOUT_S)
        is_in_backlog = oldest_uncommitted and oldest_uncommitted <= slot.scheduled_at
        return self._has_expired(slot, now, max_delay) and not is_in_backlog

    def _has_expired(self, slot: Slot, now: datetime, max_delay: timedelta) -> bool:
        """A slot that is ahead of both the clock and the camera's latest slot dates from before a clock step."""
        max_time = max(now + MAX_TIMESTAMP_LEAD, self._latest_slots[slot.camera_name])
        return not now - max_delay <= slot.scheduled_at <= max_time

    def _enqueue_missed_slots(self) -> None:
        for slot, miss_reason in self._slot_tracker.pop_missed_slots():
            camera = self._station.camera_configs[slot.camera_name]
            self._writer.enqueue(build_missed_result(camera, slot.scheduled_at, miss_reason))
