"""Simulated cameras. The weather depends on the frame count, not on time, so machine speed does not change it."""

import time
from collections import Counter
from itertools import cycle, islice

import cv2
import numpy as np

from benchmarks.drill.loopback import LoopbackServer, RequestHandler
from benchmarks.drill.passwords import BASIC_TOKEN, ENCODED_PASSWORD, PASSWORD, USER
from weathercam.recognition.datasets.synthetic import render_scene

NOISE_OFFSET_COUNT = 2000
TIMEOUT = "5s"
PERMANENT_FAULTS = ("unresponsive", "unauthorized", "frozen", "truncated", "slow", "blank", "busy", "html", "malformed")
FAULTS = (*PERMANENT_FAULTS, "flapping")


def get_behaviour(name: str) -> str:
    return name.partition("-")[0]


class CameraServer(LoopbackServer):
    """A healthy camera serves fog for `fog_frame_count` frames and then a clear sky for twice as many."""

    def __init__(self, count: int, faulty_count: int, fog_frame_count: int, size: tuple[int, int] = (320, 214)) -> None:
        super().__init__(_SnapshotHandler)
        behaviours = [*islice(cycle(FAULTS), faulty_count), *["healthy"] * (count - faulty_count)]
        self.names = [f"{behaviour}-{index}" for index, behaviour in enumerate(behaviours)]
        self.fog_frame_count = fog_frame_count
        self.requests: Counter[str] = Counter()
        self.fresh_frame_counts: Counter[str] = Counter()
        self._scenes = {
            weather: cv2.resize(render_scene(weather), size, interpolation=cv2.INTER_AREA)
            for weather in ("fog", "clear")
        }
        self._noise = np.random.default_rng(0).integers(0, 6, (size[1] + NOISE_OFFSET_COUNT, size[0], 3), np.uint8)
        self._offsets = cycle(range(NOISE_OFFSET_COUNT))
        self.frozen_jpeg = self._render_jpeg("clear")
        self.blank_jpeg = cv2.imencode(".jpg", np.full_like(self._scenes["fog"], 128))[1].tobytes()

    def get_config(self, name: str) -> dict[str, str]:
        """Credentials alternate between config keys and URL user info; the password is always in the query too."""
        url = f"127.0.0.1:{self.port}/{name}?password={ENCODED_PASSWORD}"
        if self.names.index(name) % 2:
            return {"name": name, "timeout": TIMEOUT, "source": f"http://{USER}:{ENCODED_PASSWORD}@{url}"}
        return {"name": name, "timeout": TIMEOUT, "source": f"http://{url}", "username": USER, "password": PASSWORD}

    def render_fresh_frame(self, name: str) -> bytes:
        self.fresh_frame_counts[name] += 1
        phase = self.fresh_frame_counts[name] + self.names.index(name) * 7
        return self._render_jpeg("clear" if phase // self.fog_frame_count % 3 else "fog")

    def _render_jpeg(self, weather: str) -> bytes:
        noise = self._noise[next(self._offsets) :][: len(self._scenes[weather])]
        return cv2.imencode(".jpg", cv2.add(self._scenes[weather], noise), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


class _SnapshotHandler(RequestHandler):
    server: CameraServer

    def do_GET(self) -> None:
        cameras, name = self.server, self.path[1:].partition("?")[0]
        if self.headers["Authorization"] != f"Basic {BASIC_TOKEN}":
            return self.send_body(status=401)
        cameras.requests[name] += 1
        match get_behaviour(name):
            case "unresponsive":
                self.rfile.read()
            case "unauthorized":
                self.send_body(status=401)
            case "frozen":
                cameras.fresh_frame_counts[name] = 1
                self.send_body(cameras.frozen_jpeg)
            case "truncated":
                self.send_body(cameras.frozen_jpeg[: len(cameras.frozen_jpeg) // 2])
            case "slow":
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                for byte in cameras.frozen_jpeg:
                    self.wfile.write(bytes([byte]))
                    time.sleep(1)
            case "blank":
                self.send_body(cameras.blank_jpeg)
            case "busy":
                self.send_body(status=503)
            case "html":
                self.send_body(f"<html><title>No {self.path} for {PASSWORD}</title></html>".encode())
            case "malformed":
                self.wfile.write(f"{self.path} {BASIC_TOKEN}\r\n".encode())
            case "flapping" if cameras.requests[name] // 8 % 2:
                self.send_body(status=404)
            case _:
                self.send_body(cameras.render_fresh_frame(name))
        return None
