"""Selects a frame from a stream, skipping those that a camera sends while its sensor or encoder starts."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import islice

import numpy as np

from weathercam.monitor.capture.base import CaptureError, decode_captured_image
from weathercam.monitor.common.deadline import Deadline
from weathercam.recognition.imaging.decoding import DecodedImage

MAX_WARM_UP_S = 3  # after the first complete frame
MAX_FRAME_COUNT = 100  # MAX_WARM_UP_S at 30 frames per second
MAX_BRIGHTNESS_CHANGE = 0.03  # relative, between frames; more means that the exposure is still adjusting
BLACK_LEVEL = 20  # mean grey level; video black is 16 if its range is not expanded
MIN_GREY_SPREAD = 4  # grey levels between the 5th and 95th percentiles, which exclude overlaid text


def select_settled_frame(jpegs: Iterable[bytes], deadline: Deadline, end_stream: Callable[[], None]) -> DecodedImage:
    """Return the first frame that is not blank and is as bright as its predecessor, or else the last complete one.

    `end_stream` is called from another thread when the warm-up time is over, and must make `jpegs` end.
    """
    image, previous_brightness = None, math.inf
    error = CaptureError("the stream ended before a whole frame")
    with ExitStack() as cleanup:
        for jpeg in islice(jpegs, MAX_FRAME_COUNT):
            is_first = image is None
            try:
                image = decode_captured_image(jpeg)
            except CaptureError as frame_error:
                error = frame_error
                continue
            if is_first:
                warm_up = cleanup.enter_context(Deadline(min(MAX_WARM_UP_S, deadline.get_remaining_s() / 2)))
                cleanup.enter_context(warm_up.interrupt_on_expiry(end_stream))
            grey = image.pixels[::4, ::4].mean(axis=2)
            brightness, (low, high) = float(grey.mean()), np.percentile(grey, (5, 95))
            is_blank = brightness < BLACK_LEVEL or high - low < MIN_GREY_SPREAD
            if not is_blank and math.isclose(brightness, previous_brightness, rel_tol=MAX_BRIGHTNESS_CHANGE):
                break
            previous_brightness = brightness
    if image is None:
        raise error
    return image
