"""Captures one image from an HTTP, RTSP or filesystem source, with retries and a total timeout."""

import logging

from weathercam.monitor.capture.base import CapturedImage, CaptureError
from weathercam.monitor.capture.filesystem import read_uploaded_image
from weathercam.monitor.capture.http import capture_http_frame
from weathercam.monitor.capture.rtsp import capture_rtsp_frame
from weathercam.monitor.common.deadline import Deadline
from weathercam.monitor.config.schema import CameraConfig

__all__ = ["CaptureError", "CapturedImage", "abort_captures", "capture_image"]

log = logging.getLogger(__name__)
_active_deadlines: set[Deadline] = set()


def capture_image(camera: CameraConfig) -> CapturedImage:
    """Return the current image within `camera.timeout`, retries included. Raises only CaptureError."""
    timeout_s = camera.timeout.total_seconds()
    deadline = Deadline(timeout_s)
    _active_deadlines.add(deadline)
    try:
        with deadline:
            return _capture_with_retries(camera, deadline)
    except CaptureError:
        raise
    except TimeoutError:
        if deadline.is_cancelled:
            raise CaptureError("the station was stopping") from None
        raise CaptureError(f"timed out: no whole picture within {timeout_s:g} s") from None
    except Exception as error:
        log.debug("Capture from %s failed", camera.name, exc_info=True)
        raise CaptureError(f"the capture failed with {type(error).__name__}") from None
    finally:
        _active_deadlines.discard(deadline)


def abort_captures() -> None:
    """Make every running capture raise CaptureError. Later captures are not affected."""
    for deadline in _active_deadlines.copy():
        deadline.cancel()


def _capture_with_retries(camera: CameraConfig, deadline: Deadline) -> CapturedImage:
    retry_count = 0
    while True:
        try:
            return _capture_once(camera, deadline)
        except CaptureError as error:
            # An interrupted read looks like any other failure, so check the deadline first.
            remaining_s = deadline.get_remaining_s()
            if retry_count >= len(error.retry_delays_s) or 2 * error.retry_delays_s[retry_count] > remaining_s:
                raise
            deadline.sleep(error.retry_delays_s[retry_count])
            retry_count += 1


def _capture_once(camera: CameraConfig, deadline: Deadline) -> CapturedImage:
    if camera.source.startswith(("http://", "https://")):
        return capture_http_frame(camera, deadline)
    if camera.source.startswith(("rtsp://", "rtsps://")):
        return capture_rtsp_frame(camera, deadline)
    return deadline.call(read_uploaded_image, camera.source)
