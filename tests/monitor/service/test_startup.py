"""`run` that starts before its database is available."""

import threading
from concurrent.futures import ThreadPoolExecutor

from support.servers import wait_until

from weathercam.monitor.pipeline import writer
from weathercam.monitor.service import runner
from weathercam.storage.database.connection import OutageError


def test_maintenance_runs_again_after_the_first_commit(sqlite_harness, monkeypatch):
    store_batch, stop_event, maintenance_threads = writer.store_batch, threading.Event(), []

    def store_after_first_maintenance(*arguments):
        if not maintenance_threads or maintenance_threads[0].is_alive():
            raise OutageError("injected")
        return store_batch(*arguments)

    monkeypatch.setattr(writer, "store_batch", store_after_first_maintenance)
    monkeypatch.setattr(writer, "RETRY_DELAY_S", 0.05)
    monkeypatch.setattr(runner, "run_maintenance", lambda _: maintenance_threads.append(threading.current_thread()))
    with ThreadPoolExecutor() as pool:
        service = pool.submit(runner.run_service, sqlite_harness.station, stop_event)
        try:
            wait_until(lambda: len(maintenance_threads) >= 2)
        finally:
            stop_event.set()
        service.result()
