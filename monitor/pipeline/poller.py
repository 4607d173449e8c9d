"""Captures from all cameras concurrently, and from each camera in slot order."""

import threading
from collections import deque
from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from weathercam.monitor.capture import abort_captures
from weathercam.monitor.config.schema import CameraConfig
from weathercam.monitor.pipeline.acquisition import AcquisitionResult, acquire_frame, build_missed_result
from weathercam.monitor.tracking.auth_backoff import AuthBackoff
from weathercam.monitor.tracking.camera_state import load_state
from weathercam.recognition.classes import Status
from weathercam.recognition.inference import FrameAnalysis
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.storage.repositories.cameras import CameraRow

MAX_CONCURRENT_CAPTURES = 256  # each uses a thread and two file descriptors
MAX_EARLY_CAPTURES = 192  # of cameras that are expected to time out; the other threads serve the rest meanwhile


class Poller:
    def __init__(self, model: PretrainedModel, on_result: Callable[[AcquisitionResult], None]) -> None:
        self._model = model
        self._on_result = on_result
        self._pool = ThreadPoolExecutor(MAX_CONCURRENT_CAPTURES, "capture")
        self._lock = threading.Lock()
        self._pending_slots: dict[str, deque[datetime | None]] = {}  # has a key for each camera with an active task
        self._is_aborted = False
        self._auth_backoffs: dict[str, AuthBackoff | None] = {}  # in memory, so that they apply during an outage
        self._failing_names: set[str] = set()  # cameras whose last capture failed

    def load_auth_backoffs(self, cameras: Iterable[CameraRow]) -> None:
        """Resume the backoffs that an earlier process, or another worker, stored, and note failing cameras."""
        for camera in cameras:
            state = load_state(camera)
            self._auth_backoffs[camera.name] = state.auth_backoff
            if state.health.failure_count and state.health.failure_status == Status.ERROR:
                self._failing_names.add(camera.name)

    def poll(self, cameras: Iterable[CameraConfig], slot: datetime | None) -> None:
        """Queue a capture for each camera and return. If `slot` is None, each frame gets its capture time."""
        for camera in sort_failing_first(cameras, self._failing_names):
            with self._lock:
                is_idle = camera.name not in self._pending_slots
                self._pending_slots.setdefault(camera.name, deque()).append(slot)
            if is_idle:
                self._pool.submit(self._process_slots, camera)

    def wait_for_captures(self) -> None:
        self._pool.shutdown()

    def abort(self) -> None:
        """Discard running captures: an aborted capture is not a camera failure."""
        self._is_aborted = True
        self._pool.shutdown(wait=False, cancel_futures=True)
        abort_captures()

    def _process_slots(self, camera: CameraConfig) -> None:
        while not self._is_aborted:
            with self._lock:
                slots = self._pending_slots[camera.name]
                if not slots:
                    del self._pending_slots[camera.name]
                    return
                slot = slots.popleft()
                is_superseded = bool(slots)
            auth_backoff = self._auth_backoffs.get(camera.name)
            if slot and is_superseded:
                result = build_missed_result(camera, slot, "the one before it was still being captured or stored")
            else:
                result = acquire_frame(self._model, camera, slot, auth_backoff)
            self._auth_backoffs[camera.name] = result.get_next_auth_backoff(auth_backoff)
            if isinstance(result.outcome, FrameAnalysis):
                self._failing_names.discard(camera.name)
            elif not result.is_missed:
                self._failing_names.add(camera.name)
            if not self._is_aborted:
                self._on_result(result)


def sort_failing_first(cameras: Iterable[CameraConfig], failing_names: Container[str]) -> list[CameraConfig]:
    """Start failing cameras first, so that their timeouts overlap the round instead of extending it."""
    early_cameras: list[CameraConfig] = []
    other_cameras: list[CameraConfig] = []
    for camera in cameras:
        is_early = camera.name in failing_names and len(early_cameras) < MAX_EARLY_CAPTURES
        (early_cameras if is_early else other_cameras).append(camera)
    return early_cameras + other_cameras
