"""Colour and edge strength in each cell of a grid over the image."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from weathercam.recognition._typing import Float32Array, Pixels

ANALYSIS_SIZE = (224, 160)  # width and height; independent of the network's input size
HALF_ANALYSIS_SIZE = (112, 80)
ROWS, COLUMNS = 10, 14
SKY_ROWS = 3
GRADIENT_SHAPE = (2, ANALYSIS_SIZE[1] // 4, ANALYSIS_SIZE[0] // 4)
BLACK_LEVEL = 10  # grey levels added to every divisor, so that noise in the dark is not contrast
EDGE_FLOOR = 0.015  # about the contrast that JPEG noise leaves in an empty sky


@dataclass(frozen=True)
class GridFeatures:
    colour: Float32Array  # CIE L*, a* and b*, each divided by 100
    edges: Float32Array  # the log of mean gradient over brightness, which exposure does not change
    gradient: Float32Array  # the signed x and y gradients at a quarter of the size, also over brightness

    @classmethod
    def from_pixels(cls, pixels: Pixels) -> Self:
        """Measure a BGR image of ANALYSIS_SIZE."""
        grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.float32)
        quarter = np.asarray(cv2.resize(grey, GRADIENT_SHAPE[:0:-1], interpolation=cv2.INTER_AREA), np.float32)
        brightness = (cv2.blur(quarter, (3, 3)) + quarter.mean()) / 2 + BLACK_LEVEL
        magnitude = np.asarray(cv2.magnitude(*_compute_gradients(grey)), np.float32)
        edges = compute_cell_means(magnitude) / compute_cell_means(brightness)
        colour = cv2.cvtColor(compute_cell_means(pixels) / 255, cv2.COLOR_BGR2Lab) / 100
        gradient = np.stack(_compute_gradients(quarter)) / brightness
        return cls(colour.astype(np.float32), np.log(edges + EDGE_FLOOR), gradient)

    @property
    def mean_colour(self) -> Float32Array:
        """The mean L*, a* and b*, and then b* (yellow against blue) of the top rows, where a sky would be."""
        return np.append(self.colour.mean(axis=(0, 1)), self.colour[:SKY_ROWS, :, 2].mean())


def compute_cell_means(values: Float32Array | Pixels) -> Float32Array:
    return np.asarray(cv2.resize(values, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA), np.float32)


def _compute_gradients(grey: Float32Array) -> tuple[Float32Array, Float32Array]:
    along_x, along_y = (np.asarray(cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, scale=0.25), np.float32) for x in (1, 0))
    return along_x, along_y
