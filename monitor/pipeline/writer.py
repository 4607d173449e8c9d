"""Writes acquisition results to the database in time order, and spools them while it is unavailable or stalled.

The writer thread uses the database. The spooler thread never does, so it saves results while the writer is blocked.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime

from weathercam.monitor.errors import StationError
from weathercam.monitor.pipeline.acquisition import AcquisitionResult
from weathercam.monitor.pipeline.batch import BatchOutcome, store_batch
from weathercam.monitor.pipeline.spool import Spool
from weathercam.monitor.station import Station
from weathercam.storage.database.connection import OutageError, StorageError

MAX_QUEUE_SIZE = 2000  # results in memory, at about 200 kB each
WRITE_BATCH_SIZE = 50
RETRY_DELAY_S = 2
STALL_TIMEOUT_S = 3.0  # when a write has made no progress for this long, the results in memory are spooled
CLOSE_TIMEOUT_S = 15.0  # how long `close` waits for a write that makes no progress
SPOOLER_INTERVAL_S = 0.5
SPOOL_SCAN_INTERVAL_S = 5.0  # how often an idle writer looks for entries that another process left
# Other SQLite writers poll for the lock every 0.1 s, so writing a backlog without yielding would starve them.
MAX_CONTINUOUS_WRITE_S, LOCK_YIELD_S = 1, 0.2

log = logging.getLogger(__name__)


class ObservationWriter:
    """After each commit that stored a result, it calls `after_commit`, with True if an alert was raised."""

    def __init__(self, station: Station, after_commit: Callable[[bool], None] = lambda has_alerts: None) -> None:
        self._station = station
        self._after_commit = after_commit
        self._spool = Spool(station.spool_directory, station.camera_configs, station.model)
        self._queue: deque[AcquisitionResult] = deque()
        self._queue_changed = threading.Condition()
        self._spooling_lock = threading.Lock()  # held while results move from memory to the spool
        self._batch: list[AcquisitionResult] = []  # taken from the queue, and being written
        self._batch_names: list[str | None] = []  # its spool entries, if the write has stalled
        self._backlog_names: list[str] = []  # spool entries to write before the queue
        self._oldest_spooled_at: datetime | None = None
        self._last_progress_at: float | None = None  # None between writes
        self._stop_event, self._closed_event = threading.Event(), threading.Event()
        self._skip_backlog = self._has_finished = False
        self._outage_error: StorageError | None = None
        self._rejection_error: StorageError | None = None
        self._writer_thread = threading.Thread(target=self._run_write_loop, name="writer", daemon=True)
        self.threads = [self._writer_thread, threading.Thread(target=self._run_spool_loop, name="spooler", daemon=True)]
        for thread in self.threads:
            thread.start()

    @property
    def storage_error(self) -> StorageError | None:
        """Why results that this writer was given are in the spool and not in the database."""
        return self._outage_error or self._rejection_error

    def enqueue(self, result: AcquisitionResult) -> None:
        """Block while the queue is full. Under overload this leaves the CPU to the writer, and slots are missed."""
        with self._queue_changed:
            self._queue_changed.wait_for(lambda: len(self._queue) < MAX_QUEUE_SIZE or self._stop_event.is_set())
            self._queue.append(result)
            self._queue_changed.notify_all()

    def get_oldest_uncommitted_time(self) -> datetime | None:
        with self._queue_changed:
            times = (result.observed_at for result in (*self._batch, *self._queue))
            return self._oldest_spooled_at or min(times, default=None)

    def close(self, *, skip_backlog: bool = False) -> None:
        """Store or spool every result, and stop. If some are spooled because of an error, `storage_error` is set.

        With `skip_backlog`, spooled entries stay on disk and a stalled write is abandoned at once, so that the
        process ends within a service manager's stop timeout.
        """
        self._skip_backlog = skip_backlog
        with self._queue_changed:
            self._stop_event.set()
            self._queue_changed.notify_all()
        timeout_s = STALL_TIMEOUT_S if skip_backlog else CLOSE_TIMEOUT_S
        while self._writer_thread.is_alive() and not self._is_stalled_for(timeout_s):
            self._writer_thread.join(SPOOLER_INTERVAL_S)
        has_crashed = not (self._writer_thread.is_alive() or self._has_finished)
        self._detect_stall()
        self._closed_event.set()
        self._spool_memory()
        if lost_count := self._spool.unsaved_count:
            loss = f"{lost_count} observations are lost: the spool {self._spool.directory} is not writable either"
            raise StorageError(f"{self.storage_error}. {loss}")
        if has_crashed:
            raise StationError(f'the thread "writer" has crashed; its observations are in {self._spool.directory}')

    def _run_spool_loop(self) -> None:
        while not self._closed_event.wait(SPOOLER_INTERVAL_S):
            self._detect_stall()
            if self._outage_error:
                self._spool_memory()

    def _run_write_loop(self) -> None:
        self._spool.restore_rejected_entries()
        busy_s = 0.0
        while self._wait_for_work():
            was_stopping, started_at = self._stop_event.is_set(), time.monotonic()
            try:
                outcome = self._write_spooled_batch() if self._backlog_names else self._write_queued_batch()
            except (StorageError, OSError) as error:
                self._report_outage(error if isinstance(error, StorageError) else OutageError(str(error)))
                self._spool_memory()
                self._backlog_names, self._batch, self._batch_names = [], [], []
                if was_stopping or (self._stop_event.is_set() and time.monotonic() - started_at > STALL_TIMEOUT_S):
                    break
                self._stop_event.wait(RETRY_DELAY_S)
                continue
            if self._outage_error:
                log.warning("The database is available again; writing the spooled observations")
                self._outage_error = None
            if outcome.stored_count:
                self._after_commit(outcome.has_alerts)
            if self._skip_backlog and self._backlog_names:
                self._spool_memory()
                if not self._spool.unsaved_count:
                    break
            busy_s = busy_s + time.monotonic() - started_at if self._queue or self._backlog_names else 0
            if busy_s > MAX_CONTINUOUS_WRITE_S and self._station.database.file:
                self._stop_event.wait(LOCK_YIELD_S)
                busy_s = 0
        self._has_finished = True

    def _wait_for_work(self) -> bool:
        """Return False when the writer must stop. The spool is scanned before each batch from the queue."""
        while not self._closed_event.is_set():
            with self._spooling_lock:
                is_stopping = self._stop_event.is_set()
                self._backlog_names = self._backlog_names or self._spool.list_due_names()
                if self._backlog_names:
                    return True
                with self._queue_changed:
                    self._oldest_spooled_at = None
                    self._batch = [self._queue.popleft() for _ in range(min(WRITE_BATCH_SIZE, len(self._queue)))]
                    self._queue_changed.notify_all()
            if self._batch or is_stopping:
                return bool(self._batch)
            with self._queue_changed:
                self._queue_changed.wait_for(lambda: self._queue or self._stop_event.is_set(), SPOOL_SCAN_INTERVAL_S)
        return False

    def _write_queued_batch(self) -> BatchOutcome:
        batch = self._batch
        outcome = self._write_batch(batch)
        with self._spooling_lock:
            names, self._batch, self._batch_names = self._batch_names, [], []
            for index, error in outcome.errors.items():
                self._rejection_error = error
                if name := names[index] if names else self._spool.write_entries([batch[index]])[0]:
                    self._spool.defer_entry(name, error)
            self._spool.delete_entries(name for index, name in enumerate(names) if name and index not in outcome.errors)
        return outcome

    def _write_spooled_batch(self) -> BatchOutcome:
        batch_size = 1 if self._outage_error else WRITE_BATCH_SIZE  # reading an entry analyses its image again
        names = self._backlog_names[:batch_size]
        results = {name: result for name in names if (result := self._spool.read_entry(name))}
        outcome = self._write_batch(list(results.values()))
        for index, name in enumerate(results):
            if error := outcome.errors.get(index):
                self._spool.defer_entry(name, error)
            else:
                self._spool.delete_entries([name])
        del self._backlog_names[:batch_size]
        return outcome

    def _write_batch(self, batch: Sequence[AcquisitionResult]) -> BatchOutcome:
        self._record_progress()
        try:
            self._station.open()
            if self._outage_error:  # a restored database may number the cameras differently
                self._station.reload_cameras()
            return store_batch(self._station, batch, self._record_progress)
        finally:
            self._last_progress_at = None

    def _record_progress(self) -> None:
        """A slow write is not a stall: spooling under overload would add work, because images are analysed again."""
        self._last_progress_at = time.monotonic()

    def _is_stalled_for(self, duration_s: float) -> bool:
        progress_at = self._last_progress_at
        return progress_at is not None and time.monotonic() - progress_at > duration_s

    def _detect_stall(self) -> None:
        if self._is_stalled_for(STALL_TIMEOUT_S) and not self._outage_error:
            cause = f"no progress for {STALL_TIMEOUT_S:g} s"
            self._report_outage(OutageError(f"the database {self._station.database} is locked or stalled: {cause}"))

    def _report_outage(self, error: StorageError) -> None:
        if not self._outage_error:
            log.error("%s. Observations are spooled in %s until it is available", error, self._spool.directory)
        elif str(error) != str(self._outage_error):
            log.warning("%s", error)
        self._outage_error = error

    def _spool_memory(self) -> None:
        """Copy the batch that is being written to the spool, and move the queue there."""
        with self._spooling_lock:
            if self._batch and not self._batch_names:
                self._batch_names = self._spool.write_entries(self._batch)
            with self._queue_changed:
                self._oldest_spooled_at = self.get_oldest_uncommitted_time()
                results = list(self._queue)
                self._queue.clear()
                self._queue_changed.notify_all()
            self._spool.write_entries(results)
