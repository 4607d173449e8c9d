"""Runs `weathercam run` or `weathercam worker` as a subprocess."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil
import requests

WEATHERCAM = [sys.executable, "-m", "weathercam.monitor"]
TIMEOUT_S = 150  # exceeds the maximum retry delay of an alert
MAX_PAGES = 40
_LINK = re.compile(r'(?:href|src)="(/(?!/)[^"#]*)')


class DrillError(Exception):
    """The fault-injection test cannot continue."""


class ResourceUsage(NamedTuple):
    memory_mb: int
    threads: int
    open_files: int


def write_config(directory: Path, settings: dict[str, str], **lists: list[dict[str, str]]) -> None:
    tables = [(f"[[{key}]]", table) for key, sections in lists.items() for table in sections]
    with (directory / "config.toml").open("w") as config:
        for heading, table in [("", settings | {"web.listen": "127.0.0.1:0"}), *tables]:
            print(heading, *(f"{key} = {json.dumps(text)}" for key, text in table.items()), sep="\n", file=config)


def list_spool_files(directory: Path) -> list[Path]:
    return list((directory / "data/held").rglob("*.json"))


class Service:
    def __init__(self, directory: Path, command: str = "run") -> None:
        self.log, self._directory, self._command = directory / f"{command}.log", directory, command
        self.killed_at: list[float] = []
        self._start()

    def restart(self) -> None:
        self._require_alive()
        self.kill()
        self.killed_at.append(time.time())
        self._start()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def stop(self) -> int:
        self._process.terminate()
        return self._process.wait(TIMEOUT_S)

    def has_logged(self, text: str) -> bool:
        """Return whether `text` was logged since the last start."""
        return text.encode() in self.log.read_bytes()[self._log_start :]

    def wait_until(self, description: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            self._require_alive()
            if time.monotonic() > deadline:
                raise DrillError(f"timed out after {TIMEOUT_S} s waiting until {description}")
            time.sleep(0.2)

    def measure_usage(self) -> ResourceUsage:
        self._require_alive()
        process = psutil.Process(self._process.pid)
        return ResourceUsage(process.memory_info().rss // 10**6, process.num_threads(), process.num_fds())

    def crawl_pages(self) -> dict[str, bytes]:
        """Follow links breadth first and return up to MAX_PAGES bodies by path."""
        address = re.findall(r"the web page is at (http://127\.0\.0\.1:\d+)", self.log.read_text())[-1]
        paths, pages = ["/healthz", "/metrics", "/api/current", "/alerts", "/"], dict[str, bytes]()
        with requests.Session() as browser:
            browser.trust_env = False
            while paths and len(pages) < MAX_PAGES:
                if (path := paths.pop(0)) not in pages:
                    pages[path] = browser.get(address + path, timeout=TIMEOUT_S).content
                    paths += _LINK.findall(pages[path].decode(errors="replace").replace("&amp;", "&"))
        return pages

    def _start(self) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen([*WEATHERCAM, self._command], cwd=self._directory, stdout=log, stderr=log)

    def _require_alive(self) -> None:
        if self._process.poll() is not None:
            raise DrillError(f"the service exited unexpectedly: {self.log.read_text()[-2000:]}")
