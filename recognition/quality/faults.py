"""Detects images that do not show the scene. Most resemble fog, so each test uses a property that fog lacks."""

import cv2
import numpy as np

from weathercam.recognition._typing import Pixels
from weathercam.recognition.imaging.transforms import resize_image

# All in grey levels, at the reduced analysis size.
BLANK_RANGE = 2  # the densest fog in 5,900 real frames spans 9, from its vertical gradient and vignetting
LIT_LEVEL = 50
HARD_EDGE, SOFT_EDGE = 30, 2
COVER_RED_CAST = 1.7  # red over blue: a hand, tape or a leaf with the sun behind it
DECODER_FILLS = np.array([(128, 128, 128), (0, 135, 0)])  # BGR of a video buffer at mid-level, and of a zeroed one
NEIGHBOUR_KERNEL = np.ones((3, 3), np.uint8)
DRAWING_SMOOTH_FRACTION = 0.97
DRAWING_UNIFORM_FRACTION = 0.95


def compute_edges(grey: Pixels) -> Pixels:
    """Return the range of grey levels within each 3x3 neighbourhood."""
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, NEIGHBOUR_KERNEL))


def crop_text_margins(pixels: Pixels) -> Pixels:
    """Remove the top and bottom sixths, where cameras overlay text."""
    margin = len(pixels) // 6
    return pixels[margin : len(pixels) - margin]


def is_blank(grey: Pixels) -> bool:
    """Return whether `grey` is uniform, apart from noise and overlaid text."""
    coarse = resize_image(crop_text_margins(grey), width=32, height=16)
    return _compute_quantile(coarse, 0.95) - _compute_quantile(coarse, 0.05) <= BLANK_RANGE


def is_featureless(edges: Pixels) -> bool:
    return _compute_quantile(crop_text_margins(edges), 0.995) < HARD_EDGE / 3


def is_dim(small: Pixels) -> bool:
    return max(cv2.mean(crop_text_margins(small))) < LIT_LEVEL


def is_red(small: Pixels) -> bool:
    blue, _, red, _ = cv2.mean(crop_text_margins(small))
    return red > COVER_RED_CAST * blue


def is_decoder_fill(small: Pixels) -> bool:
    """Detect a video decoder's empty buffer: everywhere with faint outlines, or exactly from some row down."""
    lowest_fifth = small[-len(small) // 5 :]
    return any(
        _compute_colour_fraction(small, fill, tolerance=2) > 0.75
        or _compute_colour_fraction(lowest_fifth, fill, tolerance=1 if fill[0] == 0 else 0) > 0.9
        for fill in DECODER_FILLS
    )


def is_drawing(grey: Pixels, edges: Pixels) -> bool:
    """Detect sharp shapes, such as an icon, on one uniform colour. The network detects a message on any background."""
    hard_edges = (edges >= HARD_EDGE).astype(np.uint8)
    if not crop_text_margins(hard_edges).any():
        return False
    background = cv2.dilate(hard_edges, NEIGHBOUR_KERNEL, iterations=2) == 0
    smooth_count = np.count_nonzero(background & (edges <= SOFT_EDGE + 1))
    if smooth_count < max(DRAWING_SMOOTH_FRACTION * np.count_nonzero(background), 0.3 * grey.size):
        return False
    histogram = np.bincount(grey[background], minlength=256)
    return bool(np.convolve(histogram, np.ones(3)).max() > DRAWING_UNIFORM_FRACTION * histogram.sum())


def _compute_quantile(grey: Pixels, fraction: float) -> int:
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum()
    return int(counts.searchsorted(fraction * grey.size))


def _compute_colour_fraction(pixels: Pixels, colour: Pixels, tolerance: int) -> float:
    in_range = cv2.inRange(pixels, colour - tolerance, colour + tolerance)
    return cv2.countNonZero(in_range) / in_range.size
