"""The last phase on PostgreSQL: a worker is stopped during a database outage, and no worker replaces it."""

import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.drill.cameras import CameraServer, get_behaviour
from benchmarks.drill.outage import TcpProxy
from benchmarks.drill.passwords import ENCODED_PASSWORD, PASSWORD
from benchmarks.drill.servers import run_broker
from benchmarks.drill.service import DrillError, Service, list_spool_files, write_config
from benchmarks.drill.snapshot import read_snapshot
from weathercam.monitor.pipeline.spool import SpooledFrame, SpoolEntry
from weathercam.storage.database.connection import Database

CAMERA_COUNT = 5
SPOOLED_FRAMES_PER_CAMERA = 10
RECONCILE_WAIT_S = 3  # for the scheduler to declare the stopped worker's slots missed


def stop_worker_in_outage(
    directory: Path, settings: dict[str, str], cameras: CameraServer, proxy: TcpProxy, database: Database
) -> dict[tuple[str, int], str | None]:
    """Return the stored status, or None, of each frame that the worker spooled, by camera name and timestamp."""
    names = [name for name in cameras.names if get_behaviour(name) == "healthy"][:CAMERA_COUNT]
    with ExitStack() as stack:
        broker = f"redis://:{ENCODED_PASSWORD}@127.0.0.1:{stack.enter_context(run_broker(PASSWORD))}/0"
        write_config(directory, settings | {"workers.broker": broker}, cameras=list(map(cameras.get_config, names)))
        scheduler, worker = Service(directory), Service(directory, "worker")
        stack.callback(scheduler.kill)
        stack.callback(worker.kill)
        worker.wait_until("the worker stores a frame", lambda: worker.has_logged(f"{names[0]}: "))
        with proxy.simulate_outage():
            required_count = SPOOLED_FRAMES_PER_CAMERA * len(names)
            worker.wait_until("the worker spools frames", lambda: len(list_spool_files(directory)) >= required_count)
            if exit_code := worker.stop():
                raise DrillError(f"the worker exited with status {exit_code} after SIGTERM")
            time.sleep(RECONCILE_WAIT_S)
            entries = [SpoolEntry.model_validate_json(path.read_bytes()) for path in list_spool_files(directory)]
        scheduler.wait_until("the spool is empty", lambda: not list_spool_files(directory))
        scheduler.stop()
    statuses = {(row.camera, row.timestamp_s): row.status for row in read_snapshot(database).rows}
    frames = [entry for entry in entries if isinstance(entry.outcome, SpooledFrame)]
    return {key: statuses.get(key) for key in ((f.camera_name, int(f.observed_at.timestamp())) for f in frames)}
