"""A webhook receiver that closes connections without a response while `is_down` is set."""

from benchmarks.drill.loopback import LoopbackServer, RequestHandler
from benchmarks.drill.passwords import ENCODED_PASSWORD


class Webhook(LoopbackServer):
    def __init__(self, is_down: bool = False) -> None:
        super().__init__(_WebhookHandler)
        self.url = f"http://127.0.0.1:{self.port}/hook?token={ENCODED_PASSWORD}"
        self.is_down, self.dropped_count = is_down, 0
        self.received: list[tuple[str, str]] = []  # id and body


class _WebhookHandler(RequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 1))
        body = self.rfile.read(length)
        if self.server.is_down:
            self.server.dropped_count += 1
        elif len(body) == length:
            self.server.received.append((self.headers["webhook-id"], body.decode()))
            self.send_body()
