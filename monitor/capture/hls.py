"""Captures from an HTTP Live Streaming playlist (RFC 8216).

FFmpeg's own HLS client is not used, because it sends custom headers to every host that a playlist names.
"""

from typing import Any, NamedTuple
from urllib.parse import urljoin

import m3u8

from weathercam.monitor.capture.base import LONG_RETRY_DELAYS_S, CaptureError
from weathercam.monitor.capture.http_client import CameraClient
from weathercam.monitor.capture.video import VideoError, decode_video_file
from weathercam.monitor.common.deadline import Deadline
from weathercam.recognition.imaging.decoding import DecodedImage

MAX_PLAYLIST_BYTES = 5_000_000
MAX_SEGMENT_COUNT = 3  # the newest segments to search for a keyframe
MIN_VARIANT_WIDTH = 640  # pixels; frames are analysed at 512 or less


class Resource(NamedTuple):
    uri: str
    byte_range: range | None


def capture_hls_frame(client: CameraClient, url: str, content: bytes, deadline: Deadline) -> DecodedImage:
    """Decode the newest segment of the playlist `content`, which was fetched from `url`."""
    playlist = _parse_playlist(content)
    if playlist["playlists"]:
        with client.get(urljoin(url, min(playlist["playlists"], key=_rank_variant)["uri"])) as response:
            url, playlist = response.url, _parse_playlist(client.read_body(response))
    segments = [segment for segment in playlist["segments"] if "uri" in segment and not segment.get("gap_tag")]
    if not segments:
        raise CaptureError("the HLS playlist lists no video segment", retry_delays_s=LONG_RETRY_DELAYS_S)
    if (segments[-1].get("key") or {}).get("method", "NONE") != "NONE":
        raise CaptureError("the HLS stream is encrypted, which is not supported; use a snapshot or RTSP URL")

    def download(resource: Resource) -> bytes:
        with client.get(urljoin(url, resource.uri), resource.byte_range) as response:
            body = client.read_body(response)
        if resource.byte_range and response.status_code != 206:  # the server ignored the Range header
            return body[resource.byte_range.start : resource.byte_range.stop]
        return body

    init_section = segments[-1].get("init_section")
    header = download(_list_resources([init_section])[0]) if init_section else b""
    resources, media = _list_resources(segments)[-MAX_SEGMENT_COUNT:], b""
    while True:
        media = download(resources.pop()) + media
        try:
            return decode_video_file(header + media, deadline)
        except VideoError:
            if not resources:
                raise


def _parse_playlist(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_PLAYLIST_BYTES:
        raise CaptureError(f"the HLS playlist is over the limit of {MAX_PLAYLIST_BYTES // 10**6} MB")
    try:
        return dict(m3u8.parse(content.decode("utf-8-sig")))
    except ValueError, LookupError, TypeError:
        raise CaptureError("the HLS playlist is malformed") from None


def _rank_variant(variant: dict[str, Any]) -> tuple[int, float]:
    """Rank the cheapest variant of at least MIN_VARIANT_WIDTH first, and otherwise the highest bandwidth."""
    info = variant["stream_info"]
    width, bandwidth = info.get("resolution", "").strip('"').partition("x")[0], info.get("bandwidth", 0)
    return (0, bandwidth) if width.isdecimal() and int(width) >= MIN_VARIANT_WIDTH else (1, -bandwidth)


def _list_resources(entries: list[dict[str, Any]]) -> list[Resource]:
    """A byte range is "length@offset". Without an offset, it continues from the previous range."""
    resources, offset = [], 0
    for entry in entries:
        byte_range = None
        if text := entry.get("byterange"):
            length_text, _, offset_text = text.strip('"').partition("@")
            start = int(offset_text or offset)
            offset = start + int(length_text)
            byte_range = range(start, offset)
        resources.append(Resource(entry["uri"], byte_range))
    return resources
