"""Polls the outbox and runs one sender thread for each target that has pending deliveries."""

import logging
import threading
import time
from collections.abc import Sequence

from weathercam.monitor.alerts.outbox import reassign_orphaned_deliveries
from weathercam.monitor.alerts.policy import apply_policies
from weathercam.monitor.alerts.sender import AlertSender
from weathercam.monitor.config.schema import AlertTargetConfig
from weathercam.storage.database.connection import Database, StorageError
from weathercam.storage.repositories import alerts
from weathercam.storage.repositories.images import ImageStore

POLL_INTERVAL_S = 3  # maximum latency for an alert that another process enqueued
DRAIN_TIMEOUT_S = 40  # exceeds transports.DELIVERY_TIMEOUT_S
STOP_TIMEOUT_S = 3

log = logging.getLogger(__name__)


class AlertDispatcher:
    def __init__(self, database: Database, image_store: ImageStore, targets: Sequence[AlertTargetConfig]) -> None:
        self._database, self._image_store = database, image_store
        self._targets, self._target_keys = targets, {target.key for target in targets}
        self._has_reassigned = False
        self._sender_threads: dict[str, threading.Thread] = {}
        self._wake_event, self._stop_event = threading.Event(), threading.Event()
        self._poll_thread = threading.Thread(target=self._poll_outbox, name="outbox", daemon=True)
        self.threads = [self._poll_thread]

    def start(self) -> None:
        self._poll_thread.start()

    def wake(self) -> None:
        """Poll the outbox immediately. Call it after committing an alert."""
        self._wake_event.set()

    def stop(self) -> None:
        """Wait up to STOP_TIMEOUT_S for attempts in progress. Undelivered alerts remain queued."""
        self._stop_event.set()
        self._wake_event.set()
        self._join_threads(STOP_TIMEOUT_S)

    def drain(self) -> None:
        """Without `start`, send until each target's queue is empty or an attempt fails, within DRAIN_TIMEOUT_S."""
        self._start_senders(retry=False)
        self._join_threads(DRAIN_TIMEOUT_S)

    def _poll_outbox(self) -> None:
        while not self._stop_event.is_set():
            self._wake_event.clear()
            try:
                self._start_senders(retry=True)
            except StorageError as error:
                log.debug("alert delivery is waiting for the database: %s", error)
            except Exception:
                log.exception("could not read the alert queues")
            self._wake_event.wait(POLL_INTERVAL_S)

    def _start_senders(self, *, retry: bool) -> None:
        if not self._has_reassigned:
            self._reassign_orphans()
            self._has_reassigned = True  # later orphans belong to a process with a newer config
        apply_policies(self._database, self._targets)
        with self._database.begin_read() as connection:
            heads = alerts.list_queue_heads(connection)
        for head in heads:
            if head.state == "pending" and head.target in self._target_keys and head.target not in self._sender_threads:
                thread = threading.Thread(target=self._run_sender, args=(head.target, retry), name="alert", daemon=True)
                self._sender_threads[head.target] = thread
                thread.start()

    def _reassign_orphans(self) -> None:
        with self._database.begin_read() as connection:
            has_orphans = bool(alerts.list_orphaned_deliveries(connection, self._target_keys))
        if has_orphans:
            with self._database.begin_write() as connection:
                reassign_orphaned_deliveries(connection, self._targets)

    def _run_sender(self, target_key: str, retry: bool) -> None:
        sections = [target for target in self._targets if target.key == target_key]
        sender = AlertSender(self._database, self._image_store, sections, self._stop_event)
        while not self._stop_event.is_set():
            try:
                delay_s = sender.send_next()
            except StorageError:
                delay_s = POLL_INTERVAL_S
            except Exception:
                log.exception("could not send an alert")
                delay_s = POLL_INTERVAL_S
            if delay_s is None or (delay_s and not retry):
                break
            self._stop_event.wait(delay_s)
        del self._sender_threads[target_key]
        self._wake_event.set()  # an alert may have been enqueued since the last `send_next`

    def _join_threads(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        for thread in [self._poll_thread, *self._sender_threads.values()]:
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))
