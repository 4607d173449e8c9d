"""Decodes a frame from a video stream.

The decoder runs in a subprocess, which is the only way to interrupt FFmpeg at any point, and which isolates the
service from a decoder's memory use and crashes.
"""

import json
import math
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from weathercam.monitor.capture.base import CHUNK_BYTES, SHORT_RETRY_DELAYS_S, CaptureError
from weathercam.monitor.capture.mjpeg import iter_jpeg_frames
from weathercam.monitor.capture.warm_up import select_settled_frame
from weathercam.monitor.common.deadline import Deadline
from weathercam.recognition.imaging.decoding import MAX_PIXELS, DecodedImage

MAX_STREAMS = 32  # concurrent subprocesses, limited for their memory
SUBPROCESS_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("video_subprocess.py")))

_stream_semaphore = threading.Semaphore(MAX_STREAMS)


class VideoError(CaptureError):
    """`error_type` is the name of the subprocess's exception, or None if the subprocess crashed or was killed."""

    def __init__(self, error_type: str | None, message: str) -> None:
        super().__init__(f"no frame from the video stream: {message}", retry_delays_s=SHORT_RETRY_DELAYS_S)
        self.error_type = error_type


def decode_rtsp_stream(url: str, options: dict[str, str], deadline: Deadline) -> DecodedImage:
    with _start_decoder({"url": url, "options": options}, deadline) as process:
        return _read_frame(process, deadline)


def decode_video_file(data: bytes, deadline: Deadline) -> DecodedImage:
    """The decoder buffers `data`, so that it can seek to an index at the end of the file."""
    return _decode_piped_video([data], deadline, end_input=lambda: None, is_seekable=True)


def decode_video_stream(chunks: Iterable[bytes], deadline: Deadline, end_input: Callable[[], None]) -> DecodedImage:
    """`end_input` must make `chunks` end, even while another thread is blocked on it."""
    return _decode_piped_video(chunks, deadline, end_input, is_seekable=False)


def _decode_piped_video(
    chunks: Iterable[bytes], deadline: Deadline, end_input: Callable[[], None], *, is_seekable: bool
) -> DecodedImage:
    with _start_decoder({"is_seekable": is_seekable}, deadline) as process:
        writer = threading.Thread(target=_write_chunks, args=(chunks, process.stdin), daemon=True)
        writer.start()
        try:
            return _read_frame(process, deadline)
        finally:
            process.kill()
            end_input()
            writer.join()


def _write_chunks(chunks: Iterable[bytes], pipe: IO[bytes]) -> None:
    """After a failure at either end, the decoder reports whether it received enough for a frame."""
    with suppress(OSError), pipe:
        for chunk in chunks:
            pipe.write(chunk)
            pipe.flush()


@contextmanager
def _start_decoder(request: dict[str, Any], deadline: Deadline) -> Iterator[subprocess.Popen[bytes]]:
    while not _stream_semaphore.acquire(timeout=0.2):
        deadline.get_remaining_s()
    try:
        limits = {"max_pixels": MAX_PIXELS, "timeout_s": math.ceil(deadline.get_remaining_s()) + 1}
        with subprocess.Popen(
            SUBPROCESS_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            try:
                with deadline.interrupt_on_expiry(process.kill):
                    stdin = cast("IO[bytes]", process.stdin)
                    stdin.write(json.dumps(request | limits).encode() + b"\n")
                    stdin.flush()
                    yield process
            finally:
                process.kill()
    finally:
        _stream_semaphore.release()


def _read_frame(process: subprocess.Popen[bytes], deadline: Deadline) -> DecodedImage:
    chunks = iter(partial(os.read, cast("IO[bytes]", process.stdout).fileno(), CHUNK_BYTES), b"")

    def iter_frames() -> Iterator[bytes]:
        for output in iter_jpeg_frames(chunks):
            if not output:
                raise VideoError(None, f"the video decoder stopped with status {process.wait()}")
            if output.startswith(b"{"):
                raise VideoError(**json.loads(output))
            yield output

    return select_settled_frame(iter_frames(), deadline, process.kill)
