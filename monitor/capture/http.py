"""Captures from an HTTP or HTTPS URL. The content selects the reader: snapshot, MJPEG, HLS or other video."""

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import urlsplit

import requests

from weathercam.monitor.capture.base import CapturedImage, CaptureError, decode_captured_image
from weathercam.monitor.capture.hls import capture_hls_frame
from weathercam.monitor.capture.http_client import CameraClient, check_content_length, join_chunks, open_client
from weathercam.monitor.capture.mjpeg import iter_jpeg_frames
from weathercam.monitor.capture.video import decode_video_file, decode_video_stream
from weathercam.monitor.capture.warm_up import select_settled_frame
from weathercam.monitor.common.deadline import Deadline
from weathercam.monitor.config.schema import CameraConfig
from weathercam.recognition.imaging.decoding import JPEG_START, MAX_BYTES, DecodedImage

SIGNATURE_BYTES = 189  # reaches the sync byte of the second MPEG-TS packet
_PLAYLIST_SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?\s*#EXTM3U")
_IMAGE_SIGNATURE = re.compile(rb"\xff\xd8|\x89PNG|GIF8|BM|RIFF....WEBP", re.DOTALL)
# MPEG-TS, MP4, Matroska, FLV, AVI, Ogg, ASF, and MPEG-PS or raw H.264 and H.265
_VIDEO_SIGNATURE = re.compile(
    rb"G[\x00-\x1f\x40-\x5f].{186}G|....(?:ftyp(?!avif|hei|mif1)|moov)|\x1aE\xdf\xa3|FLV\x01|RIFF....AVI |OggS"
    rb"|0&\xb2u|\0\0\0?\x01",
    re.DOTALL,
)
# Reolink responds with status 200 and one of these codes: -6 for "please login first", -7 for "login failed".
_JSON_AUTH_FAILURE_PATTERN = re.compile(rb'\s*[\[{].*"rspCode"\s*:\s*-[67]\b', re.DOTALL)


def capture_http_frame(camera: CameraConfig, deadline: Deadline) -> CapturedImage:
    with open_client(camera, deadline) as client, client.get(client.source_url) as response:
        if response.headers.get("X-Frigate-Offline") == "true":
            raise CaptureError("Frigate reports that the camera is offline, and returned an old frame")
        return CapturedImage(_read_frame(client, response, deadline))


def _read_frame(client: CameraClient, response: requests.Response, deadline: Deadline) -> DecodedImage:
    content_type = response.headers.get("Content-Type", "").lower()
    length = response.raw.length_remaining
    if "multipart" not in content_type and not content_type.startswith("video/"):
        check_content_length(response)
    chunks = client.iter_chunks(response)
    prefix = _read_prefix(chunks)
    chunks = chain([prefix], chunks)
    if "multipart" in content_type or (length is None and prefix.lstrip().startswith(b"--")):
        return select_settled_frame(iter_jpeg_frames(chunks), deadline, client.disconnect)
    if length is None and prefix.lstrip().startswith(JPEG_START):  # the camera may never disconnect
        return decode_captured_image(next(iter_jpeg_frames(chunks)))
    if _PLAYLIST_SIGNATURE.match(prefix):
        return capture_hls_frame(client, response.url, join_chunks(chunks), deadline)
    if not _IMAGE_SIGNATURE.match(prefix) and (_VIDEO_SIGNATURE.match(prefix) or content_type.startswith("video/")):
        if length is not None and length <= MAX_BYTES:
            return decode_video_file(join_chunks(chunks), deadline)
        return decode_video_stream(chunks, deadline, client.disconnect)
    body = join_chunks(chunks)
    deadline.get_remaining_s()  # raises if the deadline truncated the body
    _raise_for_message(body[:2000], client.source_url)
    return decode_captured_image(body)


def _read_prefix(chunks: Iterator[bytes]) -> bytes:
    prefix = b""
    while len(prefix) < SIGNATURE_BYTES and (chunk := next(chunks, b"")):
        prefix += chunk
    return prefix


def _raise_for_message(body: bytes, url: str) -> None:
    if _JSON_AUTH_FAILURE_PATTERN.match(body):
        if "token=" in urlsplit(url).query.lower():
            raise CaptureError(
                "the camera rejected the login token in `source`, which may have expired; "
                "use user={username}&password={password} instead"
            )
        raise CaptureError("wrong credentials: got a JSON message that refuses the login", is_auth_failure=True)
    if body.lstrip().startswith(b"<") and b"<MPD" in body:
        raise CaptureError("got an MPEG-DASH video manifest, which is not supported; use the HLS URL of the stream")
