"""The frames that are timed."""

from pathlib import Path

import cv2
import numpy as np

from weathercam.recognition._typing import Pixels
from weathercam.recognition.datasets.synthetic import WEATHERS, render_scene


def load_full_hd_jpegs(directory: Path | None) -> list[bytes]:
    if directory:
        return [path.read_bytes() for path in sorted(directory.rglob("*.jpg"))]
    return [render_simulated_jpeg(WEATHERS[seed % 4], seed, (1920, 1080)) for seed in range(28)]


def render_simulated_jpeg(weather: str, seed: int, size: tuple[int, int]) -> bytes:
    return encode_resized(render_scene(weather, seed), size)


def encode_resized(pixels: Pixels, size: tuple[int, int]) -> bytes:
    return cv2.imencode(".jpg", cv2.resize(pixels, size), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def decode_full_size(jpeg: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), np.uint8)
