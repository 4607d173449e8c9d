"""Resizing, cropping and colour conversion."""

import math

import cv2
import numpy as np

from weathercam.recognition._typing import Pixels

Box = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the frame


def shrink_image(pixels: Pixels, long_side: int) -> Pixels:
    """Scale down to at most `long_side` pixels, keeping the aspect ratio. A smaller image is returned unchanged."""
    scale = long_side / max(pixels.shape[:2])
    if scale >= 1:
        return pixels
    return resize_image(pixels, max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale)))


def resize_image(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing. Halving in steps is several times faster than OpenCV's area filter at odd ratios."""
    while pixels.shape[1] > 2 * width or pixels.shape[0] > 2 * height:
        step = (max(width, pixels.shape[1] // 2), max(height, pixels.shape[0] // 2))
        pixels = np.asarray(cv2.resize(pixels, step))
    return np.asarray(cv2.resize(pixels, (width, height)))


def convert_to_grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))


def convert_box_to_slices(box: Box, height: int, width: int) -> tuple[slice, slice]:
    """Return the row and column slices of the pixels that `box` overlaps."""
    left, top, right, bottom = box
    return slice(int(top * height), math.ceil(bottom * height)), slice(int(left * width), math.ceil(right * width))
