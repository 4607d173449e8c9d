"""Decodes image bytes to a reduced image, or raises an error that describes the bytes."""

import hashlib
import io
import math
import threading
import warnings
from collections.abc import Collection
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from weathercam.recognition._typing import Pixels
from weathercam.recognition.imaging.transforms import shrink_image

MAX_BYTES = 50_000_000
MAX_PIXELS = 100_000_000
# Only a baseline JPEG is reduced while it is decoded. These limits keep the other decoders under about 250 MB.
MAX_BUFFERED_PIXELS, MAX_WEBP_PIXELS = 40_000_000, 16_000_000
MAX_SIDE = 65_535  # Pillow allocates a pointer for each row
MAX_CONCURRENT_PIXELS = 9_000_000  # 4K; larger images that need a full buffer are decoded one at a time
STRIP_HEIGHT = 256  # rows converted at once; a multiple of every reduction factor
MAX_LONG_SIDE = 512
MIN_LONG_SIDE = 384  # halving stops here, so 1080p and 4K both decode straight to 480x270
THUMBNAIL_QUALITY = 75
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)  # EXIF values
TOO_LARGE_REASON = f"the picture is over the limit of {MAX_PIXELS // 10**6} megapixels"
DAMAGED_REASON = "the picture is cut off or damaged"

# Pillow warns about malformed EXIF blocks, and about sizes that are below MAX_PIXELS.
warnings.filterwarnings("ignore", module=r"PIL\.")
# Frames are small and are processed in parallel; OpenCV's own thread pool would only add contention.
cv2.setNumThreads(1)
_large_image_lock = threading.Lock()


class ImageError(ValueError):
    """The bytes are not a complete image. The message is stored as an observation's `reason` and never quotes them."""


@dataclass(frozen=True)
class DecodedImage:
    """An upright frame in BGR, at most 512 px on its long side, with the size and a hash of the original."""

    pixels: Pixels
    width: int
    height: int
    digest: bytes


def decode_image(data: bytes) -> DecodedImage:
    """Read a JPEG, PNG, WebP, BMP or GIF of at most MAX_BYTES, within the pixel limit of its format."""
    if len(data) > MAX_BYTES:
        raise ImageError(f"the file is over the limit of {MAX_BYTES // 10**6} MB")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        width, height = image.size
        _check_dimensions(image)
        factor = next((factor for factor in (8, 4, 2) if max(image.size) >= factor * MIN_LONG_SIDE), 1)
        is_large = _needs_full_buffer(image) and width * height > MAX_CONCURRENT_PIXELS
        with _large_image_lock if is_large else nullcontext(), closing(image):
            is_jpeg = data.startswith(JPEG_START)
            pixels = _decode_jpeg(data, image, factor) if is_jpeg else _decode_with_pillow(image, factor)
            orientation = read_exif_tags(image, [ExifTags.Base.Orientation]).get(ExifTags.Base.Orientation)
    except ImageError:
        raise
    except Image.DecompressionBombError:
        raise ImageError(TOO_LARGE_REASON) from None
    except UnidentifiedImageError:
        raise ImageError(_describe_non_image(data)) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise ImageError(DAMAGED_REASON) from error
    if orientation in TRANSPOSED_ORIENTATIONS:
        width, height = height, width
    pixels = _apply_orientation(shrink_image(pixels, MAX_LONG_SIDE), orientation)
    return DecodedImage(pixels, width, height, digest=hashlib.sha256(data).digest()[:16])


def read_exif_tags(image: Image.Image, tags: Collection[int]) -> dict[int, object]:
    """Return those `tags` that are present and readable. Malformed metadata does not make the pixels invalid."""
    values: dict[int, object] = {}
    with suppress(Exception):  # Pillow parses each entry lazily, and documents no exception type for a malformed one
        exif = image.getexif()
        for tag in set(tags) & set(exif):
            with suppress(Exception):
                values[tag] = exif[tag]
        if missing_tags := set(tags) - values.keys():
            values |= {tag: value for tag, value in exif.get_ifd(ExifTags.IFD.Exif).items() if tag in missing_tags}
    return values


def encode_thumbnail(image: DecodedImage) -> bytes:
    """Return the JPEG to store. It has the full analysed resolution, so features can be extracted from it again."""
    return bytes(simplejpeg.encode_jpeg(image.pixels, THUMBNAIL_QUALITY, colorspace="BGR", colorsubsampling="420"))


def _needs_full_buffer(image: Image.Image) -> bool:
    return image.format not in ("JPEG", "MPO") or bool(image.info.get("progressive"))


def _check_dimensions(image: Image.Image) -> None:
    pixel_count = image.width * image.height
    if pixel_count > MAX_PIXELS:
        raise ImageError(TOO_LARGE_REASON)
    if max(image.size) > MAX_SIDE:
        raise ImageError(f"the picture is over the limit of {MAX_SIDE} pixels on a side")
    limit = MAX_WEBP_PIXELS if image.format == "WEBP" else MAX_BUFFERED_PIXELS
    if _needs_full_buffer(image) and pixel_count > limit:
        format_name = "progressive JPEG" if image.info.get("progressive") else image.format
        raise ImageError(f"the picture is over the limit of {limit // 10**6} megapixels for {format_name}")


def _decode_jpeg(data: bytes, image: Image.Image, factor: int) -> Pixels:
    # An incomplete upload may be padded with zeros, which would decode as pixels. A complete scan can end in two.
    terminated = data[: len(data.rstrip(b"\0")) + 2] + JPEG_END
    width, height = math.ceil(image.width / factor), math.ceil(image.height / factor)
    try:
        return np.asarray(simplejpeg.decode_jpeg(terminated, "BGR", min_width=width, min_height=height, strict=True))
    except ValueError as error:
        if any(symptom in str(error).lower() for symptom in ("premature end", "instead of rst", "bad huffman")):
            raise
    # Strict decoding also rejects harmless deviations, such as filler bytes between segments.
    image.draft("RGB", (max(1, image.width // factor), max(1, image.height // factor)))
    return _decode_with_pillow(image, factor=1)


def _decode_with_pillow(image: Image.Image, factor: int) -> Pixels:
    """Convert and reduce in strips, so that no second full-size buffer is needed."""
    strips = []
    for top in range(0, image.height, STRIP_HEIGHT):
        strip = image.crop((0, top, image.width, min(top + STRIP_HEIGHT, image.height)))
        if strip.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
            strip = Image.fromarray((np.asarray(strip) >> 8).astype(np.uint8))
        strips.append(np.asarray(strip.convert("RGB").reduce(factor)))
    return np.asarray(cv2.cvtColor(np.concatenate(strips), cv2.COLOR_RGB2BGR))


def _apply_orientation(pixels: Pixels, orientation: object) -> Pixels:
    """Transpose and mirror `pixels` so that an image with that EXIF `orientation` is upright."""
    if orientation in TRANSPOSED_ORIENTATIONS:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _describe_non_image(data: bytes) -> str:
    if data.startswith((JPEG_START, b"\x89PNG", b"GIF8")):
        return DAMAGED_REASON
    text = data[:65536].decode("utf-8-sig", errors="replace").strip().lower()
    if not text:
        return "got nothing: the file or reply is empty"
    if text.startswith("<") and any(tag in text for tag in ("<html", "<!doctype html", "<body", "<form", "<script")):
        if any(word in text for word in ("password", "login", "log in", "sign in")):
            return "got an HTML login page instead of a picture"
        return "got an HTML page instead of a picture"
    if text.startswith("<"):
        return "got an XML message instead of a picture"
    if text.startswith(("{", "[")):
        return "got a JSON message instead of a picture"
    if "".join(text.split()).isprintable() and "\ufffd" not in text:
        return "got plain text instead of a picture"
    return "not a JPEG, PNG, WebP, BMP or GIF picture"
