"""The phases of the test: repeated kills, a database outage and stall, steady state, then a stopped worker."""

import random
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from benchmarks.drill.cameras import PERMANENT_FAULTS, CameraServer, get_behaviour
from benchmarks.drill.outage import TcpProxy
from benchmarks.drill.passwords import PASSWORD
from benchmarks.drill.servers import run_pooler
from benchmarks.drill.service import DrillError, ResourceUsage, Service, list_spool_files, write_config
from benchmarks.drill.snapshot import DatabaseSnapshot, ObservationRow, dump_tables, read_snapshot
from benchmarks.drill.webhooks import Webhook
from benchmarks.drill.worker_outage import stop_worker_in_outage
from weathercam.storage.database.connection import Database
from weathercam.storage.database.views import VIEWS
from weathercam.storage.queries.csv_export import stream_csv

KILL_FRACTION, OUTAGE_FRACTION, STEADY_STATE_FRACTION = 0.35, 0.1, 0.55  # of `seconds`
SAMPLE_INTERVAL_S = 0.2


@dataclass(frozen=True)
class DrillOptions:
    cameras: int
    faulty: int
    seconds: int
    kills: int
    database: str | None = None  # an empty PostgreSQL database, or None for SQLite
    stop_worker: bool = False  # needs PostgreSQL


@dataclass
class DrillResult:
    snapshot: DatabaseSnapshot = field(default_factory=lambda: DatabaseSnapshot([], [], {}))
    committed: set[ObservationRow] = field(default_factory=set)  # seen just before a kill or the outage
    due_alerts: set[str] = field(default_factory=set)  # raised before the end of the steady state
    received: list[list[tuple[str, str]]] = field(default_factory=list)  # by each webhook
    killed_at: list[float] = field(default_factory=list)
    usage: list[ResourceUsage] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)  # all output that is searched for the password
    requests: Counter[str] = field(default_factory=Counter)
    fresh_frame_counts: Counter[str] = field(default_factory=Counter)
    worker_frame_statuses: dict[tuple[str, int], str | None] = field(default_factory=dict)
    exit_code: int = 0


def run_drill(options: DrillOptions, directory: Path) -> DrillResult:
    database = Database(options.database or f"sqlite:///{directory / 'data/weathercam.db'}")
    with ExitStack() as stack:
        stack.callback(database.close)
        fog_frame_count = max(5, options.seconds // 20)
        cameras = stack.enter_context(CameraServer(options.cameras, options.faulty, fog_frame_count))
        webhooks = [stack.enter_context(Webhook(is_down)) for is_down in (False, True)]
        settings, proxy = ({}, None) if database.file else _start_database_proxy(database, directory, stack)
        settings["interval"] = "1s"
        alerts = [{"url": webhook.url} for webhook in webhooks]
        write_config(directory, settings, cameras=list(map(cameras.get_config, cameras.names)), alerts=alerts)
        service = Service(directory)
        stack.callback(service.kill)
        result = DrillResult(killed_at=service.killed_at, received=[webhook.received for webhook in webhooks])
        result.requests, result.fresh_frame_counts = cameras.requests, cameras.fresh_frame_counts

        _kill_repeatedly(options, service, database, result)
        service.wait_until("the unavailable webhook receives a request", lambda: webhooks[1].dropped_count)
        result.committed.update(read_snapshot(database).rows)
        with proxy.simulate_outage() if proxy else database.begin_write():
            time.sleep(options.seconds * OUTAGE_FRACTION)
            result.texts |= {f"page {path} in the outage": page for path, page in service.crawl_pages().items()}
            service.wait_until("frames are spooled in the outage", lambda: list_spool_files(directory))
        if proxy:
            service.wait_until("the spool is empty", lambda: not list_spool_files(directory))
            with proxy.simulate_stall():
                time.sleep(options.seconds * OUTAGE_FRACTION)
                service.wait_until("frames are spooled in the stall", lambda: list_spool_files(directory))
        webhooks[1].is_down = False
        _sample_steady_state(options, service, result)
        _wait_for_completion(service, database, cameras, result)

        result.texts |= {f"page {path}": page for path, page in service.crawl_pages().items()}
        result.exit_code = service.stop()
        result.snapshot = read_snapshot(database)
        result.texts |= dump_tables(database)
        result.texts |= {f"export {view}": b"".join(stream_csv(database, view)) for view in VIEWS}
        if proxy and options.stop_worker:
            result.worker_frame_statuses = stop_worker_in_outage(directory, settings, cameras, proxy, database)
        result.texts |= {
            "log": b"".join(path.read_bytes() for path in directory.glob("*.log")),
            "alerts": repr(result.received).encode(),
        }
    return result


def _start_database_proxy(database: Database, directory: Path, stack: ExitStack) -> tuple[dict[str, str], TcpProxy]:
    """Return the settings that connect the station to `database` through the proxy and then a pooler."""
    with database.begin_read() as connection:
        if sa.inspect(connection).get_table_names():
            raise DrillError(f"the database {database} has tables; the drill needs an empty one")
    url = stack.enter_context(run_pooler(database.url, directory))
    proxy = stack.enter_context(TcpProxy("127.0.0.1", url.port or 0))
    url = url.set(drivername="postgresql", port=proxy.port, password=PASSWORD)  # the pooler accepts any password
    return {"database": url.render_as_string(hide_password=False)}, proxy


def _kill_repeatedly(options: DrillOptions, service: Service, database: Database, result: DrillResult) -> None:
    generator = random.Random(0)
    for number in range(1, options.kills + 1):
        if number % 5:
            service.wait_until("the service starts observing", lambda: service.has_logged("Observing"))
            time.sleep(generator.uniform(0.5, 1.5) * options.seconds * KILL_FRACTION / options.kills)
            result.committed.update(read_snapshot(database).rows)
        else:
            time.sleep(generator.uniform(0, 1.5))  # while it starts
        service.restart()
    service.wait_until("the service starts observing", lambda: service.has_logged("Observing"))


def _sample_steady_state(options: DrillOptions, service: Service, result: DrillResult) -> None:
    for _ in range(round(options.seconds * STEADY_STATE_FRACTION / SAMPLE_INTERVAL_S)):
        time.sleep(SAMPLE_INTERVAL_S)
        result.usage.append(service.measure_usage())


def _wait_for_completion(service: Service, database: Database, cameras: CameraServer, result: DrillResult) -> None:
    """Wait on conditions, not for a fixed time, so that a slow machine passes too."""
    steady_state_end, down_count = time.time(), sum(get_behaviour(name) in PERMANENT_FAULTS for name in cameras.names)

    def has_expected_alerts() -> bool:
        snapshot = read_snapshot(database)
        result.due_alerts, alerts = set(snapshot.alerts), "".join(snapshot.alerts.values())
        up_to_date = {row.camera for row in snapshot.rows if row.timestamp_s >= steady_state_end - 6}
        return up_to_date == set(cameras.names) and "fog.ended" in alerts and alerts.count("camera.down") >= down_count

    service.wait_until("every camera is up to date and fog.ended and camera.down are raised", has_expected_alerts)
    service.wait_until(
        "every alert has arrived", lambda: all(result.due_alerts <= set(dict(received)) for received in result.received)
    )
