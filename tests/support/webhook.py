"""A webhook receiver on loopback."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    content: bytes
    status: int | str | None = None

    @property
    def json(self):
        return json.loads(self.content)


class Webhook:
    """A context manager. `requests` holds every attempt; `bodies` and `types` only those that it accepted.

    It serves `responses` in order, then always `status`. A response is a status, a (status, headers) pair,
    "hang", "trickle", or a function of the request that returns one of these.
    """

    def __init__(self, *responses, status=200, port=0):
        self.responses, self.status, self.requests = list(responses), status, []
        self.content = b""
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.webhook = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/hook"

    @property
    def accepted(self):
        return [request for request in self.requests if request.status in range(200, 300)]

    @property
    def bodies(self):
        return [request.json for request in self.accepted]

    @property
    def types(self):
        return [body["type"] for body in self.bodies]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        webhook = self.server.webhook
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        if len(content) < length:  # the sender was killed
            return
        request = Request(self.command, self.path, {name.lower(): text for name, text in self.headers.items()}, content)
        response = webhook.responses.pop(0) if webhook.responses else webhook.status
        response = response(request) if callable(response) else response
        request.status, headers = response if isinstance(response, tuple) else (response, {})
        webhook.requests.append(request)
        if request.status == "hang":
            webhook.closed.wait()
        elif request.status == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not webhook.closed.wait(0.1):
                self.wfile.write(b".")
        else:
            self.send_response(request.status)
            for name, text in (headers | {"Content-Length": len(webhook.content)}).items():
                self.send_header(name, text)
            self.end_headers()
            self.wfile.write(webhook.content)

    do_GET = do_POST

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def log_message(self, *_):
        pass
