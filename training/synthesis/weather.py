"""Simulated weather and light, drawn over a real image."""

import cv2
import numpy as np
from numpy.random import Generator

from training.image_ops import (
    COLUMNS,
    HEIGHT,
    ROWS,
    WIDTH,
    FloatImage,
    apply_gamma,
    blend_images,
    blur_image,
    convert_to_luminance,
    desaturate_image,
    generate_smooth_noise,
    sample_channel_gains,
    sample_log_uniform,
    scale_channels,
    to_float32,
)


def add_fog(image: FloatImage, rng: Generator) -> FloatImage:
    """Hide the far part of the view. Light is diffuse in fog, so colour and shadows fade too."""
    diffuse = apply_gamma(desaturate_image(image, 0.6 * rng.random() ** 2), rng.uniform(0.8, 1.1))
    far_depth, near_depth = rng.uniform(2, 4.5), sample_log_uniform(rng, 0.1, 1.4)
    if rng.random() < 0.35:  # a view whose parts are all about equally far away
        far_depth = rng.uniform(1.5, 2.6)
        near_depth = far_depth * rng.uniform(0.3, 1)
    opacity = _generate_opacity(rng, far_depth=far_depth, near_depth=near_depth)
    scattered = blend_images(diffuse, blur_image(diffuse, rng.uniform(0.5, 2)), opacity)
    return blend_images(scattered, _generate_airlight(rng, rng.uniform(0.42, 0.9)), opacity)


def add_haze(image: FloatImage, rng: Generator) -> FloatImage:
    """Lower the contrast of the far part of the view, which stays visible."""
    opacity = _generate_opacity(rng, far_depth=rng.uniform(0.15, 0.7), near_depth=rng.uniform(0, 0.2))
    return blend_images(image, _generate_airlight(rng, rng.uniform(0.55, 0.9)), opacity)


def add_rain_murk(image: FloatImage, rng: Generator) -> FloatImage:
    """Fade the far part of the view. Unlike fog, rain leaves the middle distance visible and darkens the ground."""
    dull = desaturate_image(image, rng.uniform(0, 0.6)) * rng.uniform(0.65, 1)
    opacity = _generate_opacity(rng, far_depth=rng.uniform(0.4, 1.3), near_depth=rng.uniform(0, 0.15))
    return blend_images(dull, _generate_airlight(rng, float(np.quantile(dull[::4, ::4], 0.85))), opacity)


def add_night_fog(image: FloatImage, rng: Generator) -> FloatImage:
    """Dim the far lights, and add the glow of lamps or of an infrared illuminator."""
    opacity = _generate_opacity(rng, far_depth=rng.uniform(1.5, 4), near_depth=rng.uniform(0.1, 0.9))
    lamps = to_float32(np.clip(image * 3 - 2, 0, 1))
    halos = blur_image(lamps, rng.uniform(4, 8)) + blur_image(lamps, rng.uniform(12, 25)) * 2
    glow = blend_images(blur_image(image, 25), image.mean(axis=(0, 1)), rng.uniform(0.3, 0.8)) * rng.uniform(0.9, 1.7)
    fogged = blend_images(blur_image(image, rng.uniform(0.5, 1.5)), glow + rng.uniform(0.02, 0.15), opacity)
    lit = 1 - (1 - np.clip(fogged, 0, 1)) * np.exp(-halos * rng.uniform(0.3, 1.5))
    return to_float32(np.maximum(lit, blur_image(lamps, 1) * rng.uniform(0, 1)))


def add_rain_streaks(image: FloatImage, rng: Generator) -> FloatImage:
    """Draw falling rain at twice the size, so that streaks can be thinner than a pixel."""
    canvas = np.zeros((2 * HEIGHT, 2 * WIDTH), np.uint8)
    count = int(sample_log_uniform(rng, 300, 2000))
    starts = rng.uniform((0, -20), (2 * WIDTH, 2 * HEIGHT), (count, 2))
    ends = starts + sample_log_uniform(rng, 12, 45) * rng.uniform(0.5, 1.3, (count, 1)) * (rng.normal(0, 0.25), 1)
    cv2.polylines(canvas, list(np.stack([starts, ends], 1).astype(np.int32)), False, (255,), 1, cv2.LINE_AA)
    alpha = to_float32(cv2.resize(canvas, (WIDTH, HEIGHT))) * rng.uniform(0.25, 0.8) / 255
    return blend_images(add_haze(image, rng) * rng.uniform(0.7, 1), rng.uniform(0.75, 1), alpha)


def add_wet_ground(image: FloatImage, rng: Generator) -> FloatImage:
    """Darken the unsaturated surfaces in the lower part of the view, and let them mirror what is above them."""
    luminance = convert_to_luminance(image)
    chroma = convert_to_luminance(to_float32(abs(image - luminance[..., None]))) / (luminance + 0.05)
    below_horizon = np.clip((ROWS / HEIGHT - rng.uniform(0.1, 0.55)) * 6, 0, 1)
    ground = blur_image(to_float32(np.clip(1.6 - chroma * 7, 0, 1) * below_horizon), 1)
    darkened = desaturate_image(apply_gamma(image, rng.uniform(1.15, 1.5)) * rng.uniform(0.7, 0.95), -0.2)
    length = int(rng.integers(8, 30))
    reflection = to_float32(cv2.blur(image, (1, length), anchor=(0, length - 1)))
    patches = generate_smooth_noise(rng, 14, 7) + 0.5 * generate_smooth_noise(rng, 60, 30)
    glossy = blend_images(darkened, reflection, rng.uniform(0.1, 0.4))
    glossy = blend_images(glossy, rng.uniform(0.6, 0.9), np.clip(patches - 0.3, 0, 1) * rng.uniform(0.1, 0.55))
    return blend_images(image, glossy, ground)


def add_snowflakes(image: FloatImage, rng: Generator) -> FloatImage:
    """Draw many small, far flakes and a few large, defocused ones."""
    direction = np.array([rng.normal(0, 0.6), 1]) * rng.uniform(0, 2.5)
    for diameter, max_count, sigma in ((1, 2500, 0.3), (2, 500, 0.5), (4, 70, 1.1)):
        canvas = np.zeros((2 * HEIGHT, 2 * WIDTH), np.uint8)
        starts = rng.uniform((0, 0), (2 * WIDTH, 2 * HEIGHT), (int(max_count * rng.uniform(0.2, 1)), 2))
        segments = np.stack([starts, starts + direction * diameter], 1).astype(np.int32)
        cv2.polylines(canvas, list(segments), False, (255,), diameter)
        alpha = blur_image(to_float32(cv2.resize(canvas, (WIDTH, HEIGHT))) / np.float32(255), sigma)
        image = blend_images(image, rng.uniform(0.8, 1), alpha * rng.uniform(0.35, 0.9))
    return image


def add_low_sun(image: FloatImage, rng: Generator) -> FloatImage:
    """Put a low sun in the frame: the exposure drops and flare washes out the rest."""
    distance = np.hypot(COLUMNS - rng.uniform(0, WIDTH), ROWS - rng.uniform(0, 0.4 * HEIGHT)) / rng.uniform(4, 22)
    dimmed = desaturate_image(image, rng.uniform(0, 0.8)) * rng.uniform(0.3, 1)
    flare_colour = (rng.uniform(0.5, 1), rng.uniform(0.8, 1), 1)
    flared = blend_images(dimmed, flare_colour, rng.uniform(0.2, 0.8) / (1 + distance / 3))
    return blend_images(flared, 1, np.clip(1.3 / (1 + distance**2), 0, 1))


def add_high_sun(image: FloatImage, rng: Generator) -> FloatImage:
    """Put a high sun in the frame, with a halo and diffraction rays. The sky around it exposes darker."""
    offset_x, offset_y = COLUMNS - rng.uniform(0, WIDTH), ROWS - rng.uniform(0, 0.5 * HEIGHT)
    distance, angle = np.hypot(offset_x, offset_y) / sample_log_uniform(rng, 4, 28), np.arctan2(offset_y, offset_x)
    rays = np.mean([np.cos(int(rng.integers(3, 14)) * angle + rng.uniform(0, 7)) ** 8 for _ in range(3)], axis=0)
    halo = (rng.uniform(0.1, 0.7) + rng.uniform(0, 1.2) * rays) / (1 + distance**1.5 / 3)
    halo_colour = (rng.uniform(0.75, 1), rng.uniform(0.95, 1), 1)
    glowing = blend_images(apply_gamma(image, rng.uniform(1, 1.7)), halo_colour, np.clip(halo, 0, 1))
    return blend_images(glowing, 1, np.clip(1.4 / (1 + distance ** rng.uniform(2, 4)), 0, 1))


def add_clouds(sky: FloatImage, cover: float, rng: Generator) -> FloatImage:
    """Cover the fraction `cover` of `sky` with clouds that are white at their edges and grey where thick."""
    row_count, column_count, roughness = int(rng.integers(3, 8)), int(rng.integers(3, 7)), rng.uniform(0.45, 0.65)
    octaves = [roughness**n * generate_smooth_noise(rng, row_count << n, column_count << n) for n in range(5)]
    noise = np.sum(octaves, axis=0)
    depth = noise - np.quantile(noise[::4, ::4], 1 - cover)
    shade = np.clip(depth + (noise - np.roll(noise, 3, 0)) * rng.uniform(0, 1.5), 0, 3) * rng.uniform(0.03, 0.2)
    cloud = to_float32(rng.uniform(0.8, 1) - shade[..., None] * (0.85, 0.97, 1.05))
    return blend_images(sky, cloud, np.clip(0.4 + depth * sample_log_uniform(rng, 0.7, 4), 0, 1))


def convert_to_lit_night(image: FloatImage, rng: Generator) -> FloatImage:
    """Relight a daylight image with lamps: the sky and the distance go dark, and the ground has pools of light."""
    is_sky = np.clip((blur_image(image, 2)[..., 0] - 0.55) * 8, 0, 1) * np.clip((0.65 - ROWS / HEIGHT) * 6, 0, 1)
    light = rng.uniform(0.03, 0.25) + rng.uniform(0, 1.1) * (ROWS / HEIGHT) ** rng.uniform(1, 2)
    lamps = np.zeros((HEIGHT, WIDTH), np.float32)
    for x, y in rng.uniform((0, 0.15 * HEIGHT), (WIDTH, 0.8 * HEIGHT), (rng.integers(3, 20), 2)).tolist():
        cv2.circle(lamps, (int(x), int(y)), int(sample_log_uniform(rng, 1, 4)), (1,), -1)
    pools = np.roll(blur_image(lamps, 14), 12, axis=0)
    light = light + pools / (pools.max() + 1e-6) * rng.uniform(0.2, 0.9)
    warmth = rng.uniform(-0.1, 0.6)
    lit = scale_channels(image * to_float32(light)[..., None], (1 - warmth, 1 - warmth / 2.5, 1))
    lit = blend_images(lit, rng.uniform(0.02, 0.2) * sample_channel_gains(rng, 0.15), is_sky)
    return blend_images(lit, 1, np.clip(1.5 * blur_image(lamps, 0.7) + blur_image(lamps, 4) * rng.uniform(0, 2), 0, 1))


def convert_to_infrared(image: FloatImage, rng: Generator) -> FloatImage:
    """Make a night image monochrome, with the gain and noise of a camera in infrared mode."""
    luminance = apply_gamma(convert_to_luminance(image), rng.uniform(0.55, 1))
    luminance *= np.clip(rng.uniform(0.2, 0.5) / (luminance.mean() + 1e-3), 1, 2.5)
    luminance += rng.standard_normal((HEIGHT, WIDTH), np.float32) * rng.uniform(0, 0.025)
    return to_float32(cv2.merge([luminance] * 3))


def _generate_opacity(rng: Generator, *, far_depth: float, near_depth: float) -> FloatImage:
    """Apply Koschmieder's law to optical depths that fall from `far_depth` at a random horizon to `near_depth`."""
    horizon = rng.uniform(-0.1, 0.5) * HEIGHT + rng.normal(0, 0.1) * (COLUMNS - WIDTH / 2)
    distance = np.clip((HEIGHT - ROWS) / (HEIGHT - horizon), 0, 1) ** rng.uniform(0.8, 2.5)
    depth = (near_depth + (far_depth - near_depth) * distance) * np.exp(0.15 * generate_smooth_noise(rng, 4, 5))
    return to_float32(1 - np.exp(-depth))


def _generate_airlight(rng: Generator, level: float) -> FloatImage:
    shading = 1 + rng.uniform(-0.05, 0.25) * (0.5 - ROWS / HEIGHT) + 0.015 * generate_smooth_noise(rng, 3, 4)
    return scale_channels(to_float32(cv2.merge([to_float32(shading * level)] * 3)), sample_channel_gains(rng, 0.02))
