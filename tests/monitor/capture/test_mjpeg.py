from itertools import batched

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cameras import HttpCamera, encode_test_image, make_raw_response
from support.images import draw_text, encode_jpeg, load_scene

from weathercam.monitor.capture import CaptureError, capture_image, warm_up
from weathercam.monitor.capture.mjpeg import iter_jpeg_frames
from weathercam.monitor.config.schema import CameraConfig
from weathercam.recognition.imaging.decoding import decode_image

SCENE = load_scene()[::2, ::2]
JPEG = encode_jpeg(SCENE)
BLACK = encode_jpeg(0.03 * SCENE)


def capture_digest(*jpegs, stays_open=True):
    parts = b"".join(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n" for jpeg in jpegs)
    prefix = b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n" + parts
    with HttpCamera(make_raw_response(prefix, b"\r\n" if stays_open else b"", 60)) as camera:
        return capture_image(CameraConfig(name="gate", source=camera.url)).image.digest


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 400), st.booleans())
def test_frames_with_exif_thumbnails_are_split_for_any_chunk_size(chunk_size, progressive):
    exif = b"Exif\0\0" + encode_test_image(16)
    frame = encode_test_image(64, exif=exif, progressive=progressive, restart_marker_rows=1)
    chunks = map(bytes, batched((b"--frame\r\n\r\n" + frame) * 2, chunk_size, strict=False))
    assert list(iter_jpeg_frames(chunks)) == [frame, frame]


@pytest.mark.parametrize(
    "first_frames",
    [
        pytest.param([BLACK] * 12, id="black"),
        pytest.param([encode_jpeg(draw_text(np.full_like(SCENE, 128), "12:00"))] * 3, id="grey with a clock"),
        pytest.param([encode_jpeg(gain * SCENE) for gain in (0.2, 0.4, 0.6, 0.8)], id="rising exposure"),
        pytest.param([JPEG[: len(JPEG) // 2]], id="truncated in its scan"),
        pytest.param([JPEG[:300]], id="truncated in its header"),
    ],
)
def test_warm_up_and_truncated_frames_are_skipped(first_frames):
    assert capture_digest(*first_frames, JPEG, JPEG, JPEG) == decode_image(JPEG).digest


@pytest.mark.parametrize("stays_open", [True, False])
def test_last_complete_frame_is_used_if_the_stream_does_not_settle(monkeypatch, stays_open):
    monkeypatch.setattr(warm_up, "MAX_WARM_UP_S", 0.2)
    assert capture_digest(BLACK, BLACK, JPEG[:2000], stays_open=stays_open) == decode_image(BLACK).digest


def test_stream_without_a_complete_frame_is_an_error():
    with pytest.raises(CaptureError, match="cut off"):
        capture_digest(JPEG[:2000], JPEG[:2000], stays_open=False)
