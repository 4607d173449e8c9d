"""The commands that poll cameras, against cameras on loopback."""

import asyncio
import random
import sqlite3
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import cycle
from pathlib import Path

import psutil

from benchmarks.speed.command import WEATHERCAM, measure_command, measure_command_median, write_config
from benchmarks.speed.history import describe_slowest_page
from weathercam.monitor.config.loader import load_config
from weathercam.monitor.station import open_station


def benchmark_commands(directory: Path, jpegs: list[bytes]) -> Iterator[str]:
    write_config(directory, [_start_camera_server(jpegs, delay_s=0)])
    (directory / "frame.jpg").write_bytes(jpegs[0])
    yield f"once, making the database: {measure_command(directory, 'once')}"
    for command in ("--help", "once", "classify frame.jpg", "check", "status", "export daily"):
        yield f"{command}: {measure_command_median(directory, *command.split())}"


def benchmark_large_round(directory: Path, jpegs: list[bytes], camera_count: int, site_count: int = 0) -> Iterator[str]:
    """Measure a new station's first round, which also registers the cameras, and then its second."""
    url = _start_camera_server(jpegs, delay_s=0.2)
    silent_indices = set(random.Random(0).sample(range(camera_count), camera_count // 20))
    sources = [url + ("/silent" if index in silent_indices else "") for index in range(camera_count)]
    write_config(directory, sources, site_count=site_count)
    for number in (1, 2):
        cost, rows = measure_command(directory, "once"), count_rows_by_status(directory)
        yield f"{camera_count:,} cameras in {site_count} sites, 5% silent, round {number}: {cost}; rows {rows}"
    station = open_station(load_config(directory / "config.toml"))
    yield f"{camera_count:,} cameras in {site_count} sites, Now page: {describe_slowest_page(station, [''])}"


def count_rows_by_status(directory: Path) -> dict[str, int]:
    with closing(sqlite3.connect(directory / "data/weathercam.db")) as database:
        return dict(database.execute("SELECT status, count(*) FROM weather_observations GROUP BY status"))


def benchmark_idle_service(directory: Path, jpegs: list[bytes]) -> Iterator[str]:
    write_config(directory, [_start_camera_server(jpegs, delay_s=0)] * 10, 'interval = "1d"')
    service = psutil.Popen([WEATHERCAM, "run"], cwd=directory, stderr=subprocess.DEVNULL)
    try:
        time.sleep(8)
        before = sum(service.cpu_times()[:2])
        time.sleep(20)
        cpu_fraction = (sum(service.cpu_times()[:2]) - before) / 20
        yield f"10 cameras: {service.memory_info().rss / 1e6:.0f} MB, {cpu_fraction:.2%} of a core between rounds"
    finally:
        service.terminate()
        service.wait()


def _start_camera_server(jpegs: list[bytes], delay_s: float) -> str:
    """Serve `jpegs` in rotation after `delay_s` and return the URL. Paths ending in /silent get no response."""
    loop = asyncio.new_event_loop()
    handler = partial(_handle_request, cycle(jpegs), delay_s)
    server = loop.run_until_complete(asyncio.start_server(handler, "127.0.0.1", 0, backlog=1024))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/camera"


async def _handle_request(
    jpegs: Iterator[bytes], delay_s: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with closing(writer), suppress(ConnectionError):
        if b"/silent" not in await reader.readuntil(b"\r\n\r\n"):
            await asyncio.sleep(delay_s)
            jpeg = next(jpegs)
            writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(jpeg), jpeg))
        await reader.read()
