"""A random crop and image pipeline, applied alike to several frames so that they look like one new camera's."""

import cv2
import numpy as np
from numpy.random import Generator

from training.image_ops import (
    COLUMNS,
    HEIGHT,
    ROWS,
    WIDTH,
    ByteImage,
    FloatImage,
    apply_gamma,
    blend_images,
    blur_image,
    desaturate_image,
    generate_smooth_noise,
    sample_channel_gains,
    sample_log_uniform,
    scale_channels,
    to_byte_image,
    to_float_image,
)
from training.synthesis.text import generate_caption
from weathercam.recognition.imaging.masking import paint_mask
from weathercam.recognition.imaging.transforms import Box


class VirtualCamera:
    """Differences between its frames are the scene's, so the network can learn to compare them."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        is_cropped = rng.random() < 0.8
        self._size = rng.uniform((0.55, 0.6), 1) if is_cropped else np.array([0.98, 0.98])
        self._position = rng.random(2)
        self._is_mirrored = rng.random() < 0.5
        self._gains = sample_channel_gains(rng, 0.025) * np.exp(rng.normal(-0.02, 0.12))
        self._gamma = float(np.exp(rng.normal(0, 0.16)))
        self._desaturation = 1 if rng.random() < 0.03 else rng.uniform(-0.4, 0.45)
        self._glare = rng.uniform(0.05, 0.4) if rng.random() < 0.3 else 0  # a milky lens
        self._sharpening = rng.uniform(-1, 0.8)  # negative values soften
        self._jpeg_quality = int(rng.uniform(45, 100)) if rng.random() < 0.4 else None
        shading = ((COLUMNS / WIDTH - 0.5) ** 2 + (ROWS / HEIGHT - 0.5) ** 2) * rng.random() ** 3
        if rng.random() < 0.04:  # dirt
            shading += np.clip(generate_smooth_noise(rng, 14, 18) - 1.4, 0, 1) * rng.uniform(0.2, 0.7)
        self._transmission = cv2.merge([(1 - shading).astype(np.float32)] * 3)
        self._caption = generate_caption(rng) if rng.random() < 0.35 else None
        self._caption_level = float(rng.random() < 0.85)
        self._mask = [self._sample_box() for _ in range(rng.integers(1, 3))] if rng.random() < 0.2 else []
        self._privacy_box = self._sample_box() if rng.random() < 0.05 else None

    @property
    def is_masked(self) -> bool:
        return bool(self._mask or self._privacy_box)

    def crop_frame(self, pixels: ByteImage) -> FloatImage:
        """Return this camera's part of `pixels`, shifted slightly as by wind."""
        frame_size = np.array(pixels.shape[1::-1])
        position = np.clip(self._position + self._rng.normal(0, 0.01, 2), 0, 1)
        width, height = np.maximum(frame_size * self._size, 1).astype(int)
        left, top = (position * frame_size * (1 - self._size)).astype(int)
        crop = pixels[top : top + height, left : left + width]
        return to_float_image(np.asarray(cv2.flip(crop, 1), np.uint8) if self._is_mirrored else crop)

    def record_frame(self, image: FloatImage) -> ByteImage:
        """Return `image` after this camera's optics, exposure, overlays and compression, and the station's mask."""
        rng = self._rng
        if self._glare:
            image = blend_images(image, 1.2 * float(image[::4, ::4].mean()), self._glare)
        gains = self._gains * sample_channel_gains(rng, 0.008) * np.exp(rng.normal(0, 0.04))
        image = scale_channels(apply_gamma(image * self._transmission, self._gamma), gains)
        image = desaturate_image(image, self._desaturation)
        image = blend_images(image, blur_image(image, 0.8), -self._sharpening)
        if self._caption is not None:
            image = blend_images(image, self._caption_level, self._caption)
        pixels = to_byte_image(image)
        if self._privacy_box:
            left, top, right, bottom = (np.array(self._privacy_box) * (WIDTH, HEIGHT, WIDTH, HEIGHT)).astype(int)
            pixels[top:bottom, left:right] = 128 * self._caption_level * self._is_mirrored
        if self._jpeg_quality:
            encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self._jpeg_quality])[1]
            pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)
        return paint_mask(pixels, self._mask)

    def _sample_box(self) -> Box:
        width, height = (sample_log_uniform(self._rng, 0.15, 1) for _ in range(2))
        height = min(height, 0.45 / width)
        # Users' masks mostly touch an edge of the frame.
        left, top = np.clip(self._rng.uniform(-0.7, 1.7, 2), 0, 1) * (1 - width, 1 - height)
        return left, top, left + width, top + height
