"""Reads the frames of a video file at given offsets from its start."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from weathercam.monitor.capture.video_subprocess import CONTAINER_FORMATS, decode_frames, encode_jpeg
from weathercam.monitor.errors import StationError
from weathercam.recognition.imaging.decoding import MAX_PIXELS, DecodedImage, ImageError, decode_image

MAX_DECODE_AHEAD_S = 2  # a nearer frame is reached by decoding on; cameras send a keyframe about this often
SEEK_MARGINS_S = (0, 2, 10, 60)  # in a container without an index, a seek can land after the required keyframe
MAX_SAMPLE_COUNT = 1_000_000
TIME_TOLERANCE_S = 0.001  # containers round timestamps


@contextmanager
def open_video_file(path: Path) -> Iterator[VideoFile]:
    try:
        container = av.open(f"file:{path}", container_options={"format_whitelist": CONTAINER_FORMATS})
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a supported video, or it is damaged"
        raise StationError(f"cannot read {path}: {cause}") from None
    with container:
        if (start_pts := _find_start_pts(container)) is None:
            raise StationError(f"{path} has no video with timestamps; export it as MP4 or MKV")
        yield VideoFile(container, start_pts)


def _find_start_pts(container: InputContainer) -> int | None:
    """FFmpeg leaves `start_time` unset if it had no need to probe packets, as for Matroska at a low frame rate."""
    if not container.streams.video:
        return None
    stream = container.streams.video[0]
    return next(container.demux(stream)).pts if stream.start_time is None else stream.start_time


class VideoFile:
    """Decodes only from the keyframe before each requested frame. It is thread-safe."""

    def __init__(self, container: InputContainer, start_pts: int) -> None:
        self._container, self._stream = container, container.streams.video[0]
        self._time_base_s = float(self._stream.time_base or 0)
        self._start_s = start_pts * self._time_base_s
        self._lock = threading.Lock()
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._position_s: float | None = None  # the offset of the last frame taken from `_frames`

    def get_sample_offsets_s(self, interval_s: int) -> range:
        """Return offsets up to the last frame, `interval_s` apart, or one frame apart if frames are rarer."""
        frame_period_s = 1 / float(self._stream.guessed_rate or 1)
        last_offset_s = max(self._measure_duration_s() - frame_period_s, 0)
        offsets_s = range(0, math.floor(last_offset_s + TIME_TOLERANCE_S) + 1, max(interval_s, round(frame_period_s)))
        if len(offsets_s) > MAX_SAMPLE_COUNT:
            raise StationError(f"the video spans over {MAX_SAMPLE_COUNT:,} intervals; its timestamps may be damaged")
        return offsets_s

    def _measure_duration_s(self) -> float:
        """Use the stream's header, or else its packets: a recording that was interrupted may state no duration."""
        if self._stream.duration and self._stream.start_time is not None:
            return self._stream.duration * self._time_base_s
        packets = (packet for packet in self._container.demux(self._stream) if packet.pts is not None)
        end = max(((packet.pts or 0) + (packet.duration or 1) for packet in packets), default=0)
        return end * self._time_base_s - self._start_s

    def read_frame(self, offset_s: float, max_delay_s: float) -> DecodedImage:
        """Return the first frame at or after `offset_s`, and less than `max_delay_s` after it, or raise ImageError."""
        with self._lock:
            try:
                frame = self._find_frame(offset_s - TIME_TOLERANCE_S)
            except av.FFmpegError as error:
                self._position_s = None
                raise ImageError(f"cannot decode the video at this time: {error.strerror}") from None
            if frame is None or self._get_offset_s(frame) >= offset_s + max_delay_s - TIME_TOLERANCE_S:
                raise ImageError("the video has no frame at this time")
            jpeg, quarter_turns = encode_jpeg(frame), round(frame.rotation / 90)
        image = decode_image(jpeg)
        width, height = (image.height, image.width) if quarter_turns % 2 else (image.width, image.height)
        pixels = np.ascontiguousarray(np.rot90(image.pixels, quarter_turns))
        return replace(image, pixels=pixels, width=width, height=height)

    def _find_frame(self, offset_s: float) -> av.VideoFrame | None:
        if self._position_s is not None and 0 < offset_s - self._position_s <= MAX_DECODE_AHEAD_S:
            frame = next(self._frames, None)
        else:
            frame = self._seek(offset_s)
        while frame is not None and self._get_offset_s(frame) < offset_s:
            frame = next(self._frames, None)
        self._position_s = None if frame is None else self._get_offset_s(frame)
        return frame

    def _seek(self, offset_s: float) -> av.VideoFrame | None:
        """Return a keyframe at or before `offset_s`, if one is within the last of SEEK_MARGINS_S."""
        for margin_s in SEEK_MARGINS_S:
            target_s = offset_s + TIME_TOLERANCE_S - margin_s
            self._container.seek(round((self._start_s + target_s) / self._time_base_s), stream=self._stream)
            self._frames = (frame for frame in decode_frames(self._container, MAX_PIXELS) if frame.pts is not None)
            frame = next(self._frames, None)
            if frame is not None and self._get_offset_s(frame) <= offset_s + 2 * TIME_TOLERANCE_S:
                break
        return frame

    def _get_offset_s(self, frame: av.VideoFrame) -> float:
        return (frame.pts or 0) * self._time_base_s - self._start_s
