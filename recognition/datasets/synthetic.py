"""Simulated weather, rendered over the sample photograph of scikit-learn (by danielbuechele, CC BY 2.0)."""

from functools import cache

import cv2
import numpy as np

from weathercam.recognition._typing import Float32Array, Pixels
from weathercam.recognition.classes import CLEAR, FOG, OVERCAST, RAIN

WEATHERS = (CLEAR, OVERCAST, FOG, RAIN)


def render_scene(weather: str, seed: int = 0) -> Pixels:
    """Return a BGR frame of one fixed view, in one of `WEATHERS` or at "night". `seed` sets the clouds and noise."""
    rng = np.random.default_rng(seed)
    render = {
        "clear": _render_clear,
        "overcast": _render_overcast,
        "fog": _render_fog,
        "rain": _render_rain,
        "night": _render_night,
    }[weather]
    frame = render(rng) * rng.uniform(0.97, 1.03)
    frame += 2 * rng.standard_normal((*frame.shape[:2], 1), np.float32)
    return np.asarray(frame.clip(0, 255), np.uint8)


def render_jpeg(weather: str, seed: int = 0) -> bytes:
    return cv2.imencode(".jpg", render_scene(weather, seed), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


@cache
def _load_base_scene() -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return the photograph, a soft sky mask, and each row's position from 0 at the top to 1 at the bottom."""
    from sklearn.datasets import load_sample_image

    photo = np.ascontiguousarray(load_sample_image("china.jpg")[..., ::-1], np.float32)
    row_positions = np.linspace(0, 1, photo.shape[0], dtype=np.float32)[:, None, None]
    sky = ((photo.min(axis=2, keepdims=True) - 150) / 40).clip(0, 1) * ((0.5 - row_positions) / 0.08).clip(0, 1)
    return photo, sky, row_positions


def _generate_clouds(rng: np.random.Generator) -> Float32Array:
    height, width = _load_base_scene()[0].shape[:2]
    octaves = (rng.standard_normal((2 * cells, cells), np.float32) * 3 / cells for cells in (4, 8, 16, 32))
    layers = [cv2.resize(octave, (width, height), interpolation=cv2.INTER_CUBIC) for octave in octaves]
    return np.asarray(np.sum(layers, axis=0)[..., None], np.float32)


def _blend_layers(
    background: Float32Array, foreground: Float32Array | float, opacity: Float32Array | float
) -> Float32Array:
    return np.asarray(background + (foreground - background) * opacity, np.float32)


def _render_clear(rng: np.random.Generator) -> Float32Array:
    photo, sky, row_positions = _load_base_scene()
    blue = _blend_layers(np.array([215, 130, 50], np.float32), np.array([240, 205, 160], np.float32), row_positions * 2)
    return _blend_layers(photo * 1.1 - 12, blue + 2 * _generate_clouds(rng), sky)


def _render_overcast(rng: np.random.Generator) -> Float32Array:
    photo, sky, _ = _load_base_scene()
    desaturated = _blend_layers(photo, photo.mean(axis=2, keepdims=True), 0.3) * 0.8
    return _blend_layers(desaturated, np.array([178, 168, 162], np.float32) + 20 * _generate_clouds(rng), sky)


def _render_fog(rng: np.random.Generator) -> Float32Array:
    _, sky, row_positions = _load_base_scene()
    density = np.maximum((1.15 - 0.5 * row_positions).clip(0, 0.94), sky * 0.98)
    return _blend_layers(_render_overcast(rng), 192 + 1.5 * _generate_clouds(rng), density)


def _render_rain(rng: np.random.Generator) -> Float32Array:
    frame = _blend_layers(_render_overcast(rng), 150.0, 0.3) * 0.75
    streaks = np.zeros(frame.shape[:2], np.uint8)
    for x, y, length, brightness in rng.integers((0, -30, 15, 60), (680, 427, 50, 170), (1800, 4)).tolist():
        cv2.line(streaks, (x, y), (x - length // 6, y + length), (brightness,), 1, cv2.LINE_AA)
    return _blend_layers(frame, 225.0, np.asarray(streaks[..., None] / 255, np.float32))


def _render_night(rng: np.random.Generator) -> Float32Array:
    return np.asarray(_render_overcast(rng) * 0.1, np.float32)
