"""Servers such as PgBouncer and Redis, as subprocesses on loopback."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from benchmarks.drill.service import TIMEOUT_S, DrillError


@contextmanager
def run_pooler(url: sa.URL, directory: Path, pool_size: int = 3) -> Iterator[sa.URL]:
    """Run PgBouncer in transaction mode in front of the database `url`, and yield the URL that leads through it."""
    port, config_path = find_free_port(), directory / "pgbouncer.ini"
    target = {"host": url.host, "port": url.port, "user": url.username, "password": url.password}
    config_path.touch(mode=0o600)
    config_path.write_text(
        f"[databases]\n{url.database} = {' '.join(f'{key}={value}' for key, value in target.items() if value)}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nserver_round_robin = 1\n"
    )
    user_options = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
    with run_server("pgbouncer", ["--quiet", *user_options, str(config_path)], port):
        yield url.set(host="127.0.0.1", port=port)


@contextmanager
def run_broker(password: str) -> Iterator[int]:
    """Run Redis without persistence, and yield its port."""
    port = find_free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", password, "--save", ""]
    with run_server("redis-server", options, port):
        yield port


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def run_server(program: str, options: list[str], port: int) -> Iterator[None]:
    if not (path := shutil.which(program) or shutil.which(program, path="/usr/sbin")):
        raise DrillError(f"{program} is not installed")
    with subprocess.Popen([path, *options], stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_S
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise DrillError(f"{program} did not start listening on port {port}")
                time.sleep(0.05)
            yield
        finally:
            process.kill()
