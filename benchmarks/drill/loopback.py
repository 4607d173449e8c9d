"""Base classes of the simulated servers."""

import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Self


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Serves on a free loopback port inside a `with` block."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.port: int = self.socket.getsockname()[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class RequestHandler(BaseHTTPRequestHandler):
    def send_body(self, body: bytes = b"", status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="drill"')
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(OSError):  # the station was killed or timed out
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass
