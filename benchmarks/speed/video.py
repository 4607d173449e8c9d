"""A round of RTSP cameras, and the replay of a video file."""

import io
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from benchmarks.drill.servers import find_free_port, run_server
from benchmarks.speed.command import measure_command, write_config
from benchmarks.speed.images import decode_full_size
from benchmarks.speed.service import count_rows_by_status

RTSP_CAMERA_COUNT = 50
FRAME_RATE, KEYFRAME_INTERVAL_S = 20, 2


def benchmark_rtsp_round(directory: Path, jpeg: bytes) -> Iterator[str]:
    with _serve_rtsp_stream(directory, _encode_clip(jpeg)) as url:
        write_config(directory, [url] * RTSP_CAMERA_COUNT)
        cost = measure_command(directory, "once")
    yield f"{RTSP_CAMERA_COUNT} cameras, H.264 at 1080p: {cost}; rows {count_rows_by_status(directory)}"


def benchmark_video_replay(directory: Path, jpeg: bytes) -> Iterator[str]:
    clip = _encode_clip(jpeg)
    for minutes in (1, 10):
        station_directory = directory / str(minutes)
        station_directory.mkdir()
        with av.open(str(station_directory / "video.mp4"), "w") as output:
            for _ in _loop_clip(clip, output, frame_count=minutes * 60 * FRAME_RATE):
                pass
        write_config(station_directory, ["frames"], 'interval = "10s"')
        cost = measure_command(station_directory, "replay", "c0", "video.mp4", "--start", "2025-06-01 10:00")
        yield f"{minutes} min of H.264 at 1080p: {cost}; rows {count_rows_by_status(station_directory)}"


def _encode_clip(jpeg: bytes) -> bytes:
    """Return one keyframe interval of a slow pan over `jpeg`, at 4 Mbit/s."""
    pixels, clip = decode_full_size(jpeg), io.BytesIO()
    with av.open(clip, "w", format="mp4") as output:
        stream = output.add_stream("libx264", FRAME_RATE, {"preset": "superfast", "tune": "zerolatency", "b": "4M"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = pixels.shape[:2]
        for index in range(KEYFRAME_INTERVAL_S * FRAME_RATE):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(pixels, index, axis=1), format="bgr24")))
        output.mux(stream.encode())
    return clip.getvalue()


def _loop_clip(clip: bytes, output: OutputContainer, frame_count: int | None = None) -> Iterator[None]:
    """Write the packets of `clip` repeatedly, and yield after each. Encoding live would take one of the cores."""
    with av.open(io.BytesIO(clip), "r") as source:
        stream = output.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
    for index in range(frame_count) if frame_count else count():
        data, is_keyframe = packets[index % len(packets)]
        packet = av.Packet(data)
        packet.stream, packet.is_keyframe, packet.time_base = stream, is_keyframe, Fraction(1, FRAME_RATE)
        packet.pts = packet.dts = index
        output.mux(packet)
        yield


@contextmanager
def _serve_rtsp_stream(directory: Path, clip: bytes) -> Iterator[str]:
    port, config_path = find_free_port(), directory / "mediamtx.yml"
    address = f"127.0.0.1:{port}"
    settings = {"logLevel": "error", "rtspAddress": address, "rtspTransports": ["tcp"], "paths": {"all_others": {}}}
    disabled_protocols = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    config_path.write_text(json.dumps({**settings, **disabled_protocols}))
    url, stop_event = f"rtsp://{address}/camera", threading.Event()

    def publish_clip() -> None:
        with av.open(url, "w", format="rtsp", container_options={"rtsp_transport": "tcp"}) as output:
            for _ in _loop_clip(clip, output):
                if stop_event.wait(1 / FRAME_RATE):
                    return

    publisher = threading.Thread(target=publish_clip)
    with run_server("mediamtx", [str(config_path)], port):
        publisher.start()
        try:
            yield url
        finally:
            stop_event.set()
            publisher.join()
