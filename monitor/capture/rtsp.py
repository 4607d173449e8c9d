"""Captures a frame from an RTSP stream. Each capture opens a new connection, so its frame is current."""

import re
from urllib.parse import quote, urlsplit

from requests.utils import DEFAULT_CA_BUNDLE_PATH

from weathercam.monitor.capture.base import (
    LONG_RETRY_DELAYS_S,
    SHORT_RETRY_DELAYS_S,
    CapturedImage,
    CaptureError,
    Credentials,
    build_auth_error,
    build_certificate_error,
    resolve_host,
    split_source_url,
)
from weathercam.monitor.capture.http_transport import get_tls_context
from weathercam.monitor.capture.video import VideoError, decode_rtsp_stream
from weathercam.monitor.common.deadline import Deadline
from weathercam.monitor.config.schema import CameraConfig

MAX_USER_INFO_BYTES = 127  # FFmpeg truncates "username:password" to this, before it decodes percent escapes
_URL_DELIMITER = re.compile(r"[%/?#\x00-\x1f]")


def capture_rtsp_frame(camera: CameraConfig, deadline: Deadline) -> CapturedImage:
    url, credentials = split_source_url(camera)
    options = _build_tls_options(camera)
    try:
        resolve_host(urlsplit(url).hostname or "", None, deadline)  # FFmpeg reports a DNS failure as any I/O error
    except OSError, UnicodeError:
        reason = "cannot find the camera's address; check the name and DNS"
        raise CaptureError(reason, retry_delays_s=SHORT_RETRY_DELAYS_S) from None
    if credentials:
        url = url.replace("://", f"://{_encode_user_info(credentials)}@", 1)
    try:
        return CapturedImage(decode_rtsp_stream(url, options, deadline))
    except VideoError as error:
        raise _convert_video_error(error, credentials) from None


def _encode_user_info(credentials: Credentials) -> str:
    """Percent-encode only what FFmpeg's URL parser would misread, because of MAX_USER_INFO_BYTES."""
    user_info = f"{credentials.username}:{credentials.password}"
    user_info = _URL_DELIMITER.sub(lambda match: quote(match[0], safe=""), user_info)
    if len(user_info.encode()) > MAX_USER_INFO_BYTES:
        raise CaptureError(
            f"`username` and `password` are too long for RTSP: the limit is {MAX_USER_INFO_BYTES - 1} bytes of UTF-8 "
            "for both, and each % / ? or # counts as 3; shorten the password, or use a snapshot URL"
        )
    return user_info


def _build_tls_options(camera: CameraConfig) -> dict[str, str]:
    if not (camera.source.startswith("rtsps") and camera.verify_tls):
        return {"tls_verify": "0"}
    if camera.ca_file:
        get_tls_context(camera)  # raises CaptureError if `ca_file` is unusable
    return {"tls_verify": "1", "ca_file": str(camera.ca_file or DEFAULT_CA_BUNDLE_PATH)}


def _convert_video_error(error: VideoError, credentials: Credentials | None) -> CaptureError:
    """PyAV's HTTP exception classes cover RTSP status codes too."""
    if error.error_type == "HTTPUnauthorizedError" or (credentials and error.error_type == "HTTPForbiddenError"):
        return build_auth_error(credentials)
    if error.error_type == "CertificateError":
        return build_certificate_error("unknown signer, another name, or expired")
    if error.error_type == "HTTPNotFoundError":
        return CaptureError("the camera has no such stream (RTSP 404); check the path in `source`")
    if error.error_type == "HTTPServerError":
        return CaptureError(error.reason, retry_delays_s=LONG_RETRY_DELAYS_S)
    return error
