"""Runs the real service and model against a site of simulated cameras and a local webhook receiver."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory

from weathercam.monitor.config.schema import Config
from weathercam.monitor.service.runner import run_service
from weathercam.monitor.station import open_station
from weathercam.recognition.classes import CLEAR, FOG, OVERCAST, RAIN
from weathercam.recognition.datasets.synthetic import render_jpeg

WEATHER_SEQUENCE = [CLEAR] * 4 + [FOG] * 8 + [OVERCAST] * 6 + [RAIN] * 8 + [OVERCAST] * 4 + [CLEAR] * 10
SITE_NAME, CAMERA_NAMES = "harbour", ("quay", "pier", "gate")


def run_demo(listen: str, stop_event: threading.Event, echo: Callable[[str], None]) -> None:
    start_s: float | None = None  # all cameras follow one clock, which the first request starts

    class DemoHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            nonlocal start_s
            start_s = start_s or time.time() // 1
            index = int(time.time() - start_s)
            seed = index * len(CAMERA_NAMES) + CAMERA_NAMES.index(self.path.split("/")[1])
            self._send_body(render_jpeg(WEATHER_SEQUENCE[index % len(WEATHER_SEQUENCE)], seed))

        def do_POST(self) -> None:
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            echo(f"Webhook received the alert {alert['type']}: {json.dumps(alert['data'])}")
            self._send_body(b"")

        def _send_body(self, body: bytes) -> None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            with suppress(ConnectionError):  # the service aborts its captures when it stops
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: object, **__: object) -> None:
            """Disable the access log."""

    render_jpeg(CLEAR)  # preloads the base scene, which takes longer than one interval
    server = ThreadingHTTPServer(("127.0.0.1", 0), DemoHandler)
    with server, TemporaryDirectory(prefix="weathercam-demo-") as data_dir:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        raw_config = {
            "data_dir": data_dir,
            "interval": "1s",
            "cameras": [
                {"name": name, "source": f"{url}/{name}/snapshot.jpg", "site": SITE_NAME} for name in CAMERA_NAMES
            ],
            "alerts": [{"url": f"{url}/alerts"}],
            "web": {"listen": listen},
        }
        station = open_station(Config.model_validate(raw_config))
        echo(
            "Three simulated cameras of one site show clear, fog, overcast and rain, a frame a second. Ctrl-C stops it."
        )
        try:
            run_service(station, stop_event)
        finally:
            station.database.close()
            server.shutdown()
