"""A script that converts the start of a video to MJPEG. It imports nothing from weathercam, so that it starts quickly.

The first line of standard input is a JSON request, which keeps credentials out of process listings. The video comes
from the request's RTSP `url`, or else from the rest of standard input. The script writes JPEG frames to standard output
until it is killed or the video ends. If there is no frame, it writes a JSON error object and exits with status 1.
"""

import io
import json
import signal
import sys
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer
from av.video.reformatter import ColorRange, Colorspace

RTSP_OPTIONS = {
    "rtsp_transport": "tcp",  # a lost UDP packet corrupts the image
    "allowed_media_types": "video",
    "probesize": "32",  # the minimum; by default FFmpeg probes the stream for seconds
    "fpsprobesize": "0",
}
# Playlist formats are excluded, because they make FFmpeg open other files and URLs.
CONTAINER_FORMATS = "mov,matroska,mpegts,mpeg,flv,live_flv,avi,asf,ogg,dhav,h264,hevc"
PIPE_OPTIONS = {"format_whitelist": CONTAINER_FORMATS, "analyzeduration": "100000", "fpsprobesize": "0"}
MPEG_TS_SYNC_BYTE = b"G"
FRAME_STRIDE = 4  # after the first two frames, which suffice unless the camera is warming up


class UnbufferedInput:
    """Returns bytes as they arrive. FFmpeg would otherwise wait for a full buffer from a slow stream."""

    def read(self, size: int) -> bytes:
        return bytes(sys.stdin.buffer.read1(size))  # type: ignore[union-attr]


def open_video(request: dict[str, Any]) -> InputContainer:
    if "url" in request:
        options: dict[str, str] = RTSP_OPTIONS | request["options"]
        return av.open(str(request["url"]), format="rtsp", container_options=options)
    if not request["is_seekable"]:
        return av.open(UnbufferedInput(), "r", container_options=PIPE_OPTIONS)
    data = sys.stdin.buffer.read()
    container_format = "mpegts" if data.startswith(MPEG_TS_SYNC_BYTE) else None  # probing fails for a short segment
    return av.open(io.BytesIO(data), "r", format=container_format, container_options=PIPE_OPTIONS)


def decode_frames(container: InputContainer, max_pixels: int) -> Iterator[av.VideoFrame]:
    """Decode from the next keyframe: earlier frames lack their reference frame, and may decode as grey."""
    if not container.streams.video:
        raise EOFError("the stream has no video")
    video = container.streams.video[0]
    if not video.codec_context.is_open:
        video.codec_context.thread_count = 1
        video.codec_context.options = {"err_detect": "explode", "max_pixels": str(max_pixels)}
    has_keyframe = False
    for packet in container.demux(video):
        has_keyframe = has_keyframe or packet.is_keyframe  # the last packet is empty, and flushes the decoder
        try:
            for frame in video.decode(packet) if has_keyframe else ():
                if not frame.is_corrupt:
                    yield frame
        except av.InvalidDataError:
            video.codec_context.flush_buffers()
            has_keyframe = False


def encode_jpeg(frame: av.VideoFrame) -> bytes:
    """Convert to JPEG's colour space, so that the result matches the camera's own snapshot."""
    frame = frame.reformat(format="yuvj420p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.JPEG)
    encoder = av.VideoCodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuvj420p"
    encoder.time_base = Fraction(1)
    encoder.options = {"qmin": "2", "qmax": "2", "huffman": "default", "threads": "1"}
    return b"".join(map(bytes, encoder.encode(frame)))


def write_frames(request: dict[str, Any]) -> None:
    index = None
    with open_video(request) as container:
        for index, frame in enumerate(decode_frames(container, request["max_pixels"])):
            if index == 1 or index % FRAME_STRIDE == 0:
                sys.stdout.buffer.write(encode_jpeg(frame))
                sys.stdout.buffer.flush()
    if index is None:
        raise EOFError("the stream ended before a whole frame")


def main() -> int:
    request = json.loads(sys.stdin.buffer.readline())
    signal.alarm(request["timeout_s"])  # in case the parent is killed and cannot terminate this process
    av.logging.set_level(av.logging.ERROR)
    with av.logging.Capture() as log_records:
        try:
            write_frames(request)
        except (av.FFmpegError, EOFError) as error:
            # FFmpeg has no error code for a rejected certificate; only its log, which may quote the URL, tells.
            is_untrusted = any("certificate" in text.lower() for _, _, text in log_records[:1])
            error_type = "CertificateError" if is_untrusted else type(error).__name__
            json.dump({"error_type": error_type, "message": getattr(error, "strerror", str(error))}, sys.stdout)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
