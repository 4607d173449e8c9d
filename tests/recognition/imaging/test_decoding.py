import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from support.images import encode_jpeg, load_scene

from weathercam.recognition.imaging.decoding import MAX_BYTES, ImageError, decode_image, encode_thumbnail
from weathercam.recognition.imaging.masking import apply_mask
from weathercam.recognition.picture import read_picture


def encode_image(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("size", "shape"),
    [((1920, 1080), (270, 480)), ((3840, 2160), (270, 480)), ((640, 480), (384, 512)), ((256, 192), (192, 256))],
)
def test_frames_are_reduced_and_keep_their_original_size(image_format, size, shape):
    decoded = decode_image(encode_image(Image.new("RGB", size), image_format))
    assert (decoded.pixels.shape, decoded.width, decoded.height) == ((*shape, 3), *size)


@pytest.mark.parametrize(
    ("image_format", "mode"),
    [("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "RGBA"), ("PNG", "P"), ("WEBP", "RGB"), ("BMP", "RGB"), ("GIF", "P")],
)
def test_every_format_gives_the_same_colour(image_format, mode):
    decoded = decode_image(encode_image(Image.new("RGB", (40, 30), (204, 102, 51)).convert(mode), image_format))
    assert decoded.pixels[5, 5].tolist() == pytest.approx([51, 102, 204], abs=3)


@pytest.mark.parametrize(
    ("image_format", "mode", "level"), [("JPEG", "L", 100), ("PNG", "LA", 100), ("PNG", "I;16", 25700)]
)
def test_grey_images_keep_their_level(image_format, mode, level):
    assert decode_image(encode_image(Image.new(mode, (40, 30), level), image_format)).pixels[5, 5].tolist() == [
        100,
        100,
        100,
    ]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode_image(Image.fromarray(load_scene()[150:250, :160]), "JPEG", exif=exif)
    expected, decoded = ImageOps.exif_transpose(Image.open(io.BytesIO(data))), decode_image(data)
    assert (decoded.width, decoded.height) == expected.size
    assert abs(decoded.pixels[..., ::-1] - np.asarray(expected, float)).mean() < 1


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(200_000)], ids=["bare", "end marker", "zeros"])
@pytest.mark.parametrize("fraction", [0.001, 0.5, 0.98])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
def test_truncated_jpeg_is_an_error(options, fraction, ending, capfd):
    data = encode_image(Image.fromarray(load_scene()), "JPEG", **options)
    with pytest.raises(ImageError, match="cut off"):
        decode_image(data[: int(fraction * len(data))] + ending)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "ending", [b"", b"\xff", b"\xff\xd9\r\n", b"\xff\xd9" + bytes(99), b"\x11" * 40 + b"\xff\xd9", bytes(99)]
)
def test_complete_jpeg_decodes_with_any_trailer(ending, capfd):
    data = encode_jpeg(load_scene())
    assert abs(decode_image(data[:-2] + ending).pixels - decode_image(data).pixels.astype(float)).mean() < 0.5
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf <!DOCTYPE html><form><input type=password value=s3cret>", "HTML login page"),
        (b"<html>s3cret not found</html>", "HTML page"),
        (b'[{"error": "s3cret"}]', "JSON"),
        (b"<?xml version='1.0'?><ResponseStatus>s3cret</ResponseStatus>", "XML"),
        (b"Error\r\ns3cret", "plain text"),
        (b"\0\0\0\x18ftypheic\xfe s3cret", "not a JPEG"),
    ],
)
def test_non_image_content_is_described_but_not_quoted(data, message):
    with pytest.raises(ImageError, match=message) as error:
        decode_image(data)
    assert "s3cret" not in str(error.value)


@pytest.mark.filterwarnings("ignore:Image size")  # pytest undoes the filter that the module sets
@pytest.mark.parametrize("side", [10_001, 60_000])
def test_small_file_that_declares_a_huge_image_is_rejected(side):
    png = bytearray(encode_image(Image.new("RGB", (8, 8)), "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(ImageError, match="100 megapixels"):
        decode_image(bytes(png))


def test_oversized_or_missing_file_is_rejected(tmp_path):
    with pytest.raises(ImageError, match="50 MB"):
        decode_image(bytes(MAX_BYTES + 1))
    with pytest.raises(ImageError, match="No such file"):
        read_picture(tmp_path / "absent.jpg")


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "BMP", "GIF"]), st.integers(0, 700), st.binary(min_size=1, max_size=2))
def test_corrupt_bytes_decode_or_raise_image_error(image_format, offset, damage):
    data = encode_image(Image.fromarray(load_scene()[200:224, :32]), image_format)
    try:
        pixels = decode_image(data[:offset] + damage + data[offset + len(damage) :]).pixels
    except ImageError:
        return
    assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_masked_pixels_do_not_affect_the_result():
    plain, marked = load_scene()[:400, :500], load_scene()[:400, :500].copy()
    marked[:40, :250] = 0
    masked_plain, masked_marked = (
        apply_mask(decode_image(encode_image(Image.fromarray(x), "BMP")), [(0, 0, 0.5, 0.1)]) for x in (plain, marked)
    )
    assert np.array_equal(masked_plain.pixels, masked_marked.pixels)
    assert np.array_equal(masked_plain.pixels[40:], plain[40:, :, ::-1])
    assert apply_mask(masked_plain, []) is masked_plain


def test_thumbnail_approximates_the_decoded_pixels():
    decoded = decode_image(encode_jpeg(load_scene()))
    assert abs(decode_image(encode_thumbnail(decoded)).pixels - decoded.pixels.astype(float)).mean() < 6


@pytest.mark.parametrize(
    ("size", "limit"), [((10_000, 10_000), "40 megapixels for PNG"), ((1, 30_000_000), "65535 pixels on a side")]
)
def test_png_that_needs_too_much_memory_is_refused_from_its_header(size, limit):
    data = encode_image(Image.new("RGB", (8, 8)), "PNG")
    header = b"IHDR" + struct.pack(">2I", *size) + data[24:29]
    with pytest.raises(ImageError, match=limit):
        decode_image(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_decoding_in_strips_equals_reducing_the_whole_image():
    image = Image.fromarray(load_scene()).resize((801, 603))
    expected = np.asarray(image.reduce(2))[..., ::-1]
    assert np.array_equal(decode_image(encode_image(image, "BMP")).pixels, expected)


def test_irregular_jpeg_narrower_than_its_reduction_factor_is_decoded():
    data = encode_image(Image.new("RGB", (1, 4000)), "JPEG")
    with_filler_bytes = data.replace(b"\xff\xc4", b"junk\xff\xc4", 1)
    assert decode_image(with_filler_bytes).width == 1
