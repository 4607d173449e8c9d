"""Operations on BGR images with float values from 0 to 1, at the network's input size."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from weathercam.recognition.imaging.transforms import resize_image

FloatImage = NDArray[np.float32]
ByteImage = NDArray[np.uint8]

WIDTH, HEIGHT = 224, 160
ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


def to_float32(values: ArrayLike) -> FloatImage:
    return np.asarray(values, np.float32)


def to_float_image(pixels: ByteImage) -> FloatImage:
    return to_float32(resize_image(np.ascontiguousarray(pixels), WIDTH, HEIGHT)) / np.float32(255)


def to_byte_image(image: FloatImage) -> ByteImage:
    return np.asarray(cv2.convertScaleAbs(np.maximum(image, 0), alpha=255), np.uint8)


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_channel_gains(rng: Generator, log_deviation: float) -> FloatImage:
    return to_float32(np.exp(rng.normal(0, log_deviation, 3)))


def generate_smooth_noise(rng: Generator, row_count: int, column_count: int) -> FloatImage:
    """Return one channel of about unit deviation, interpolated from `row_count` by `column_count` values."""
    knots = to_float32(rng.normal(size=(row_count, column_count)))
    return to_float32(cv2.resize(knots, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))


def blur_image(image: FloatImage, sigma: float) -> FloatImage:
    """Return a Gaussian blur. A large `sigma` is applied at a quarter of the size, which is several times faster."""
    if sigma < 4:
        return to_float32(cv2.GaussianBlur(image, (0, 0), sigma))
    reduced = cv2.resize(image, (WIDTH // 4, HEIGHT // 4), interpolation=cv2.INTER_AREA)
    return to_float32(cv2.resize(cv2.GaussianBlur(reduced, (0, 0), sigma / 4), (WIDTH, HEIGHT)))


def blend_images(background: FloatImage, foreground: ArrayLike, alpha: ArrayLike) -> FloatImage:
    """Composite `foreground`, an image or a colour, over `background`. `alpha` is a scalar or one channel."""
    top = to_float32(foreground)
    if top.ndim < 3:
        top = np.tile(top * np.ones(3, np.float32), WIDTH).reshape(1, WIDTH, 3)
    weight = cv2.merge([to_float32(alpha)] * 3) if np.ndim(alpha) == 2 else to_float32(alpha)
    return to_float32(background + (top - background) * weight)


def convert_to_luminance(image: FloatImage) -> FloatImage:
    return to_float32(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def desaturate_image(image: FloatImage, fraction: float) -> FloatImage:
    """Remove `fraction` of the colour. A negative `fraction` adds saturation."""
    return blend_images(image, cv2.merge([convert_to_luminance(image)] * 3), fraction)


def scale_channels(image: FloatImage, gains: ArrayLike) -> FloatImage:
    return to_float32(cv2.transform(image, np.diag(to_float32(gains))))


def apply_gamma(image: FloatImage, gamma: float) -> FloatImage:
    return to_float32(cv2.pow(np.clip(image, 1e-4, 1), gamma))


def warp_image(image: FloatImage, shift_x: FloatImage, shift_y: FloatImage) -> FloatImage:
    map_x, map_y = to_float32(COLUMNS + shift_x), to_float32(ROWS + shift_y)
    return to_float32(cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))
