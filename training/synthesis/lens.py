"""Simulated water and condensation on a camera's lens or window."""

import cv2
import numpy as np
from numpy.random import Generator

from training.image_ops import (
    COLUMNS,
    HEIGHT,
    ROWS,
    WIDTH,
    FloatImage,
    blend_images,
    blur_image,
    generate_smooth_noise,
    sample_log_uniform,
    to_float32,
    warp_image,
)


def add_water(image: FloatImage, rng: Generator) -> FloatImage:
    """Wet the lens with separate drops, a running film, or both."""
    has_film = rng.random() < 0.3
    if has_film:
        image = _add_film(image, rng)
    return image if has_film and rng.random() < 0.4 else _add_drops(image, rng)


def add_condensation(image: FloatImage, rng: Generator) -> FloatImage:
    """Mist the lens. Unlike fog, this smears near and far alike and keeps the scene's own colour."""
    if rng.random() < 0.6:  # a view of the ground alone, which has little contrast left once it is smeared
        image = to_float32(cv2.resize(image[int(rng.uniform(0.4, 0.75) * HEIGHT) :], (WIDTH, HEIGHT)))
    smeared = blur_image(image, sample_log_uniform(rng, 2, 10))
    smeared = blend_images(smeared, blur_image(image, 12), rng.uniform(0, 0.7))
    glare = 0.7 * image.mean(axis=(0, 1)) + 0.3 * rng.uniform(0.25, 0.6)
    washed_out = blend_images(smeared, glare, rng.uniform(0.15, 0.8))
    mottling = generate_smooth_noise(rng, int(rng.integers(5, 40)), int(rng.integers(5, 40)))
    washed_out = blend_images(washed_out, 0.7, rng.uniform(0, 0.035) * mottling)
    coverage = np.clip(rng.uniform(0.85, 1.05) + 0.1 * generate_smooth_noise(rng, 4, 5), 0, 1)
    return blend_images(image, washed_out, coverage)


def _add_drops(image: FloatImage, rng: Generator) -> FloatImage:
    """Each drop is a defocused wide-angle lens: it shows the scene inverted, with the sky's light at its bottom."""
    typical_radius = sample_log_uniform(rng, 2.5, 24)
    count = int(np.clip(sample_log_uniform(rng, 0.03, 0.5) * WIDTH * HEIGHT / (np.pi * typical_radius**2), 3, 90))
    alpha, shift_x, shift_y, highlight = np.zeros((4, HEIGHT, WIDTH), np.float32)
    refraction = rng.uniform(0.5, 4)
    for x, y, scale, elongation in rng.uniform((0, 0, 0.5, 0.85), (WIDTH, HEIGHT, 1.5, 1.5), (count, 4)).tolist():
        radius_x, radius_y = typical_radius * scale, typical_radius * scale * elongation
        window = np.s_[
            max(0, int(y - radius_y)) : int(y + radius_y) + 2, max(0, int(x - radius_x)) : int(x + radius_x) + 2
        ]
        u, v = (COLUMNS[window] - x) / radius_x, (ROWS[window] - y) / radius_y
        inside = u**2 + v**2 < 1
        alpha[window][inside] = 1
        shift_x[window][inside] = -refraction * radius_x * u[inside]
        shift_y[window][inside] = -refraction * radius_y * (v[inside] + 0.4)
        highlight[window][inside] = (v * np.hypot(u, v) + 0.3)[inside]
    defocus = max(0.6, typical_radius * rng.uniform(0.08, 0.4))
    refracted = warp_image(blur_image(image, defocus), shift_x, shift_y)
    refracted += cv2.merge([highlight * rng.uniform(0.02, 0.25)] * 3)
    opacity = np.clip(blur_image(alpha, defocus * 0.7) * rng.uniform(0.8, 1.4), 0, 1)
    return blend_images(image, blur_image(refracted, defocus), opacity)


def _add_film(image: FloatImage, rng: Generator) -> FloatImage:
    """An uneven film of water displaces and defocuses most of the view, and keeps its contrast."""
    shape = int(rng.integers(4, 11)), int(rng.integers(5, 14))
    amplitude = rng.uniform(3, 10)
    shift_x, shift_y = (amplitude * generate_smooth_noise(rng, *shape) for _ in range(2))
    refracted = warp_image(blur_image(image, sample_log_uniform(rng, 1.2, 5)), shift_x, shift_y)
    refracted = blend_images(
        refracted, 0.85, to_float32(np.clip(shift_y / amplitude - 0.8, 0, 1) * rng.uniform(0, 0.3))
    )
    return blend_images(image, refracted, np.clip(2 * generate_smooth_noise(rng, *shape) + rng.uniform(0.5, 4), 0, 1))
