"""Simulated frames, made from scikit-learn's sample photograph."""

from functools import cache

import cv2
import numpy as np
from sklearn.datasets import load_sample_image


@cache
def load_scene():
    return load_sample_image("china.jpg")[..., ::-1]


def to_uint8(pixels):
    return np.clip(np.rint(pixels), 0, 255).astype(np.uint8, order="C")


def encode_jpeg(pixels, quality=85):
    return cv2.imencode(".jpg", to_uint8(pixels), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def add_noise(pixels, seed, sigma=2):
    return pixels + np.random.default_rng(seed).normal(0, sigma, (*pixels.shape[:2], 1))


def add_fog(pixels, transmission=0.15):
    return transmission * pixels + (1 - transmission) * 190


def draw_text(pixels, text, position=(0.01, 0.06), scale=0.7, colour=(255, 255, 255)):
    canvas = to_uint8(pixels)
    origin = round(position[0] * canvas.shape[1]), round(position[1] * canvas.shape[0])
    return cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 2, cv2.LINE_AA)


def write_labelled_directory(directory, count=5, seed=0, classes=("Clear", "FOG")):
    """Write `count` images for each of `classes`: the plain scene for the first, and fog for the second."""
    for name, transmission in zip(classes, (1, 0.2), strict=False):
        (directory / name).mkdir(parents=True)
        for index in range(count):
            frame = add_noise(add_fog(load_scene()[::2, 8 * index :: 2], transmission), seed + index)
            (directory / name / f"{index}.JPG").write_bytes(encode_jpeg(frame))
    return directory
