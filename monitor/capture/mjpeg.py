"""Splits an MJPEG stream into JPEG frames."""

import re
from collections.abc import Iterable, Iterator

from weathercam.monitor.capture.base import RESPONSE_TOO_LARGE, CaptureError
from weathercam.recognition.imaging.decoding import JPEG_END, JPEG_START, MAX_BYTES

# Inside compressed data, FF is followed by 00 or by a restart marker (ITU-T T.81, B.1.1).
_MARKER_PATTERN = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


def iter_jpeg_frames(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each frame, complete or truncated. If the stream has no frame, yield its whole content."""
    scanner, has_frame = _JpegScanner(), False
    for chunk in chunks:
        scanner.buffer += chunk
        while frame := scanner.pop_frame():
            has_frame = True
            yield frame
        if len(scanner.buffer) > MAX_BYTES:
            raise CaptureError(RESPONSE_TOO_LARGE)
    if scanner.start >= 0 or not has_frame:
        yield bytes(scanner.buffer[max(scanner.start, 0) :])


class _JpegScanner:
    """Follows JPEG markers, because cameras send wrong multipart boundaries and lengths, or none."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self.start = -1  # the index of the current frame in `buffer`
        self._position = 0

    def pop_frame(self) -> bytes | None:
        """Remove and return a frame that has ended. After `buffer` has grown, the scan resumes where it stopped."""
        if self.start < 0:
            self.start = self.buffer.find(JPEG_START + b"\xff", self._position)
            if self.start < 0:
                self._position = max(0, len(self.buffer) - 2)
                return None
            self._position = self.start + 2
        while marker := _MARKER_PATTERN.search(self.buffer, self._position):
            if marker[0] in (JPEG_END, JPEG_START):
                end = marker.end() if marker[0] == JPEG_END else marker.start()
                frame = bytes(self.buffer[self.start : end])
                del self.buffer[:end]
                self.start, self._position = -1, 0
                return frame
            length_bytes = self.buffer[marker.end() : marker.end() + 2]
            if len(length_bytes) < 2:
                self._position = marker.start()
                return None
            # Skip the entire segment: an EXIF thumbnail inside it has its own end marker.
            self._position = marker.end() + int.from_bytes(length_bytes)
        self._position = max(self._position, len(self.buffer) - 1)
        return None
