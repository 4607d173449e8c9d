"""Simulates a database outage that affects only the station's connections."""

import select
import socket
import socketserver
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.drill.loopback import LoopbackServer


class TcpProxy(LoopbackServer):
    """Forwards TCP connections to `upstream`, except inside `simulate_outage` or `simulate_stall`."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__(_ProxyHandler)
        self.upstream, self.is_blocked = (host, port), False
        self.is_stalled = False

    @contextmanager
    def simulate_outage(self) -> Iterator[None]:
        self.is_blocked = True
        try:
            yield
        finally:
            self.is_blocked = False

    @contextmanager
    def simulate_stall(self) -> Iterator[None]:
        """Accept connections and data but forward nothing, as a frozen server does."""
        self.is_stalled = True
        try:
            yield
        finally:
            self.is_stalled = False


class _ProxyHandler(socketserver.BaseRequestHandler):
    server: TcpProxy

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.upstream) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            for end in peers:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.server.is_blocked:
                for end in select.select(list(peers), [], [], 0.2)[0]:
                    while self.server.is_stalled:
                        time.sleep(0.05)
                    if not (data := end.recv(262_144)):
                        return
                    peers[end].sendall(data)
