"""Simulated videos, in which each frame's green level identifies it."""

import av
import numpy as np

FRAME_RATE = 5


def make_frame(level):
    pixels = np.zeros((96, 128, 3), np.uint8)
    pixels[..., 0] = np.linspace(40, 220, 128)
    pixels[..., 1:] = level
    return pixels


def get_level(image):
    return image.pixels[..., 1].mean()


def write_video(path, frames, container_format=None, keyframe_interval=5, frame_numbers=None, **container_options):
    """Encode BGR `frames` as H.264. `frame_numbers` gives their times, in units of 1 / FRAME_RATE seconds."""
    with av.open(str(path), "w", format=container_format, container_options=container_options) as output:
        options = {"preset": "veryfast", "g": str(keyframe_interval), "sc_threshold": "0", "crf": "10", "threads": "1"}
        stream = output.add_stream("libx264", FRAME_RATE, options)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for number, pixels in zip(frame_numbers or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="bgr24")
            frame.pts = number
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path
