"""Distinguishes a frozen image with a running clock overlay from a live scene without motion.

A frozen image compresses to identical values outside the overlay. In a live image even slight sensor noise changes
some values, all over the frame.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import Pixels

Fingerprint = NDArray[np.uint16]

ROWS, COLUMNS = 24, 16
MAX_TEXT_CELLS, MAX_TEXT_ROWS, MAX_TEXT_BANDS = 0.15 * ROWS * COLUMNS, ROWS // 3, 2
MARGIN_ROWS = ROWS // 4


def compute_fingerprint(pixels: Pixels) -> Fingerprint:
    """Return the exact sum of each grid cell over all three channels, modulo 65536."""
    height, width, channels = pixels.shape
    rows, columns = np.arange(ROWS + 1) * height // ROWS, np.arange(COLUMNS + 1) * width // COLUMNS * channels
    corners = cv2.integral(pixels.reshape(height, -1))[np.ix_(rows, columns)]
    return np.asarray(np.diff(np.diff(corners, axis=0), axis=1).astype(np.uint16))


def has_only_text_changed(current: Fingerprint, previous: Fingerprint) -> bool:
    """Return whether all differences lie within `MAX_TEXT_BANDS` narrow bands of rows."""
    changed = current != previous
    rows = changed.any(axis=1)
    bands = int(rows[0]) + np.count_nonzero(rows[1:] & ~rows[:-1])
    return bool(changed.sum() <= MAX_TEXT_CELLS and rows.sum() <= MAX_TEXT_ROWS and bands <= MAX_TEXT_BANDS)


def has_middle_changed(current: Fingerprint, previous: Fingerprint) -> bool:
    return bool((current != previous)[MARGIN_ROWS:-MARGIN_ROWS].any())
