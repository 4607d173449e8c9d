"""Hides regions of an image, such as overlaid text, from recognition."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from weathercam.recognition._typing import Pixels
from weathercam.recognition.imaging.decoding import DecodedImage
from weathercam.recognition.imaging.transforms import Box, convert_box_to_slices, resize_image


def apply_mask(image: DecodedImage, boxes: Sequence[Box]) -> DecodedImage:
    return replace(image, pixels=paint_mask(image.pixels, boxes)) if boxes else image


def paint_mask(pixels: Pixels, boxes: Sequence[Box]) -> Pixels:
    """Return a copy with `boxes` filled by a blur of their surroundings. The network is trained to ignore this fill."""
    height, width = pixels.shape[:2]
    regions = [convert_box_to_slices(box, height, width) for box in boxes]
    visible = np.array(cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA), np.uint8)
    for region in regions:
        visible[region] = 0
    coarse = resize_image(visible, 16, 12).astype(np.float32)
    blurred = cv2.GaussianBlur(coarse, (0, 0), 1) + 0.01 * coarse.mean(axis=(0, 1))
    colours = 255 * blurred[..., :3] / np.maximum(blurred[..., 3:], 1e-6)
    fill = cv2.resize(cv2.convertScaleAbs(colours), (width, height))
    pixels = pixels.copy()
    for region in regions:
        pixels[region] = fill[region]
    return pixels
