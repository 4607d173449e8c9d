"""What one observation costs each part of a station with workers: `python -m benchmarks.worker_cost --help`."""

import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click
import psutil
import sqlalchemy as sa
from redis import Redis

from benchmarks.drill.cameras import CameraServer
from benchmarks.drill.service import WEATHERCAM, write_config
from weathercam.storage.database.connection import Database

CAMERA_COUNT, INTERVAL_S, ROUND_COUNT = 100, 10, 4
_COUNTERS = """SELECT count(*) AS observations,
    pg_current_wal_lsn() - '0/0' AS "bytes of write-ahead log",
    pg_total_relation_size('observations') + pg_total_relation_size('features') + pg_total_relation_size('pictures')
        AS "bytes of table rows",
    (SELECT sum(size) FROM pictures) AS "bytes of picture" FROM observations"""


@click.command()
@click.option("--database", required=True, metavar="URL", help="An empty database on an idle PostgreSQL server here.")
@click.option("--broker", required=True, metavar="URL", help="An idle Redis server.")
def main(database: str, broker: str) -> None:
    """Run a scheduler and a worker on simulated 1080p cameras. CPU time is used, so other load does not matter."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cameras = stack.enter_context(CameraServer(CAMERA_COUNT, 0, fog_frame_count=30, size=(1920, 1080)))
        settings = {"interval": f"{INTERVAL_S}s", "database": database, "workers.broker": broker}
        camera_configs = [cameras.get_config(name) | {"timeout": "30s"} for name in cameras.names]
        write_config(directory, settings, cameras=camera_configs)
        processes = {}
        for command in ("worker", "run"):
            child = stack.enter_context(subprocess.Popen([*WEATHERCAM, "--quiet", command], cwd=directory))
            stack.callback(child.terminate)
            processes[command] = psutil.Process(child.pid)
        samples = []
        for rounds in (2, ROUND_COUNT):  # the first two rounds are a warm-up
            time.sleep((rounds + 1) * INTERVAL_S - (time.time() + 1) % INTERVAL_S)  # until just before a slot
            samples.append(_read_counters(Database(database), Redis.from_url(broker), processes))
        before, after = samples
        count = after.pop("observations") - before["observations"]
        click.echo(f"For each of {count:.0f} observations of a {len(cameras.frozen_jpeg) // 1000} kB JPEG:")
        for name, total in after.items():
            click.echo(f"{(total - before[name]) / count:10.2f} {name}")
        click.echo(f"The worker holds {processes['worker'].memory_info().rss // 10**6} MB")


def _read_counters(database: Database, redis: Redis, processes: dict[str, psutil.Process]) -> dict[str, float]:
    with database.begin_read() as connection:
        counters = {key: float(value) for key, value in connection.execute(sa.text(_COUNTERS)).one()._asdict().items()}
        server = psutil.Process(connection.scalar(sa.text("SELECT pg_backend_pid()"))).parents()[0]
        # The first four times include those of children that have ended.
        seconds = {"PostgreSQL": sum(sum(part.cpu_times()[:4]) for part in (server, *server.children()))}
    seconds |= {command: sum(process.cpu_times()[:2]) for command, process in processes.items()}
    seconds["Redis"] = sum(redis.info("cpu")[f"used_cpu_{mode}"] for mode in ("sys", "user"))
    return counters | {f"ms of CPU in {part}": 1000 * total for part, total in seconds.items()}


if __name__ == "__main__":
    main()
