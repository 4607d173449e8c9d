"""Text over an image: a camera's burnt-in captions, and the message of a placeholder image."""

import string
import textwrap
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from training.image_ops import (
    HEIGHT,
    ROWS,
    WIDTH,
    FloatImage,
    blend_images,
    blur_image,
    desaturate_image,
    sample_log_uniform,
)

SUPERSAMPLING = 2
FONT_NAMES = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSans-Oblique",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
    "STIXGeneralBol",
    "cmss10",
)
MESSAGES = (
    "Camera offline",
    "No signal",
    "Image not available",
    "Video loss",
    "This camera is temporarily unavailable",
    "Camera under maintenance. Please try again later.",
    "Stream will be back soon",
    "Connection lost. Reconnecting...",
    "Webcam out of service",
    "Sorry, there is no live picture at the moment",
)


def generate_caption(rng: Generator) -> FloatImage:
    """Return the alpha channel of the text on a live camera: lines at the top or bottom edge, or small labels."""
    layer = Image.new("L", (WIDTH * SUPERSAMPLING, HEIGHT * SUPERSAMPLING))
    draw = ImageDraw.Draw(layer)
    for _ in range(rng.integers(1, 4)):
        is_label = rng.random() < 0.15
        text = _generate_words(rng, 1 if is_label else int(rng.integers(1, 4)))
        if not is_label and rng.random() < 0.6:
            text = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}".format(*rng.integers(0, (2100, 13, 32, 24, 60, 60)))
        font = _choose_font(rng, rng.uniform(3.5, 7) if is_label else sample_log_uniform(rng, 4, 13))
        margin = rng.uniform(0.02, 0.15)
        y = rng.uniform(0.1, 0.9) if is_label else rng.choice([margin, 1 - margin])
        x = rng.random() * max(1, layer.width - draw.textlength(text, font))
        draw.text((x, y * layer.height), text, 255, font, anchor="lm")
    return _convert_to_alpha(layer)


def add_placeholder_message(image: FloatImage, rng: Generator) -> FloatImage:
    """Write a message across the middle of `image`, which may be dimmed, blurred or partly covered by a panel."""
    text = str(rng.choice(MESSAGES)) if rng.random() < 0.6 else _generate_words(rng, int(rng.integers(2, 9)))
    text = textwrap.fill(text.upper() if rng.random() < 0.4 else text, int(rng.integers(12, 40)))
    layer = Image.new("L", (WIDTH * SUPERSAMPLING, HEIGHT * SUPERSAMPLING))
    draw = ImageDraw.Draw(layer)
    longest_line = max(map(len, text.splitlines()))
    font = _choose_font(rng, min(32, 1.7 * WIDTH * rng.uniform(0.4, 0.95) / longest_line))
    centre = (rng.normal(0.5, 0.03) * layer.width, np.clip(rng.normal(0.5, 0.1), 0.28, 0.72) * layer.height)
    draw.multiline_text(centre, text, 255, font, anchor="mm", align="center")
    is_light_text = rng.random() < 0.75
    background = rng.uniform(0, 0.25, 3) if is_light_text else rng.uniform(0.75, 1, 3)
    if rng.random() < 0.2:  # a drawn background
        background = rng.random(3) * 0.7 if is_light_text and rng.random() < 0.5 else background
        image = blend_images(blend_images(image, background, 1), 0.5, ROWS / HEIGHT * max(0, rng.uniform(-0.7, 0.7)))
    if rng.random() < 0.35:
        image = blur_image(image, rng.uniform(0.8, 6))
    if rng.random() < 0.5:
        image = blend_images(desaturate_image(image, rng.random()), background, rng.uniform(0.2, 0.9))
    if rng.random() < 0.45:
        box = draw.multiline_textbbox(centre, text, font, anchor="mm", align="center")
        padding = rng.uniform(3, 18) * np.array([-1, -1, 1, 1]) * ((20, 1, 20, 1) if rng.random() < 0.4 else 1)
        left, top, right, bottom = np.maximum(np.array(box) / SUPERSAMPLING + padding, 0).astype(int)
        panel = np.zeros((HEIGHT, WIDTH), np.float32)
        panel[top:bottom, left:right] = min(1, rng.uniform(0.5, 1.3))
        image = blend_images(image, rng.random(3) * 0.7 if rng.random() < 0.2 else background, panel)
    alpha = _convert_to_alpha(layer)
    if rng.random() < 0.4:
        image = blend_images(image, background, np.clip(3 * blur_image(alpha, 0.7), 0, 1))
    colours = (
        ((1, 1, 1), (1, 1, 1), (1, 1, 1), (0, 0.9, 1), (0.1, 0.1, 1)) if is_light_text else ((0, 0, 0), (0, 0, 0.8))
    )
    return blend_images(image, rng.choice(colours), alpha)


def _generate_words(rng: Generator, word_count: int) -> str:
    letters = list(string.ascii_lowercase + "aeiou")
    words = " ".join("".join(rng.choice(letters, rng.integers(3, 10))) for _ in range(word_count))
    return words.upper() if rng.random() < 0.4 else words.capitalize()


def _choose_font(rng: Generator, size_px: float) -> ImageFont.FreeTypeFont:
    return _load_font(str(rng.choice(FONT_NAMES)), round(size_px * SUPERSAMPLING))


@cache
def _load_font(name: str, size_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), size_px)


def _convert_to_alpha(layer: Image.Image) -> FloatImage:
    return np.asarray(layer.reduce(SUPERSAMPLING), np.float32) / np.float32(255)
