"""Measures the wall-clock time, CPU time and resident memory of a command."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil

WEATHERCAM = str(Path(sys.executable).with_name("weathercam"))


@dataclass(frozen=True)
class CommandCost:
    seconds: float
    cpu_seconds: float  # including its subprocesses
    megabytes: list[float]  # resident, sampled as it ran

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {max(self.megabytes, default=0):.0f} MB"


def measure_command(directory: Path, *arguments: object, program: str = WEATHERCAM) -> CommandCost:
    start, cpu_start, megabytes = time.perf_counter(), _get_children_cpu_seconds(), []
    with TemporaryFile() as log:
        process = psutil.Popen([program, *map(str, arguments)], cwd=directory, stdout=subprocess.DEVNULL, stderr=log)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                megabytes.append(process.memory_info().rss / 1e6)
            time.sleep(0.01)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read().decode()[-2000:])
    return CommandCost(time.perf_counter() - start, _get_children_cpu_seconds() - cpu_start, megabytes)


def _get_children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure_command_median(directory: Path, *arguments: object, program: str = WEATHERCAM) -> CommandCost:
    """Return the median of three runs, which discards a cold-cache outlier."""
    runs = [measure_command(directory, *arguments, program=program) for _ in range(3)]
    return sorted(runs, key=lambda run: run.seconds)[1]


def write_config(
    directory: Path, sources: list[str], global_settings: str = "", camera_settings: str = "", site_count: int = 0
) -> None:
    """Cameras are named c0, c1 and so on, and are assigned to `site_count` sites in rotation."""
    cameras = (
        f'[[cameras]]\nname = "c{n}"\nsource = {json.dumps(source)}\n{camera_settings}'
        + (f'\nsite = "s{n % site_count}"' if site_count else "")
        for n, source in enumerate(sources)
    )
    (directory / "config.toml").write_text("\n".join(['web.listen = "127.0.0.1:0"', global_settings, *cameras]))
