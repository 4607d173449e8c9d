"""Result and error types, credentials, DNS lookup and decoding, shared by all source types."""

import ipaddress
import os
import socket
import threading
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from weathercam.monitor.common.deadline import Deadline
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.config.schema import CameraConfig
from weathercam.recognition.imaging.decoding import DAMAGED_REASON, MAX_BYTES, DecodedImage, ImageError, decode_image

SHORT_RETRY_DELAYS_S = (0.2, 0.5)
LONG_RETRY_DELAYS_S = (0.2, 0.5, 1.0, 2.0, 4.0)
CHUNK_BYTES = 262144
RESPONSE_TOO_LARGE = f"the reply is over the limit of {MAX_BYTES // 10**6} MB"

# More concurrent decoders than cores would only use more memory.
_decoder_semaphore = threading.Semaphore(os.process_cpu_count() or 1)


@dataclass(frozen=True)
class CapturedImage:
    image: DecodedImage
    modified_at: datetime | None = None  # the file's mtime, for a filesystem source


class CaptureError(Exception):
    """A failed capture. `reason` is redacted and stored; `retry_delays_s` is empty if a retry cannot help."""

    def __init__(self, reason: str, *, is_auth_failure: bool = False, retry_delays_s: tuple[float, ...] = ()) -> None:
        self.reason = redact_secrets(reason)
        self.is_auth_failure = is_auth_failure
        self.retry_delays_s = retry_delays_s
        super().__init__(self.reason)


@dataclass(frozen=True, repr=False)
class Credentials:
    username: str
    password: str


def split_source_url(camera: CameraConfig) -> tuple[str, Credentials | None]:
    """Return the URL without user info, and the credentials from the config or else from that user info."""
    parts = urlsplit(camera.source)
    username = camera.username or unquote(parts.username or "")
    password = camera.password or unquote(parts.password or "")
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    url = url.replace("{username}", quote(username, safe="")).replace("{password}", quote(password, safe=""))
    return url, Credentials(username, password) if username or password else None


def resolve_host(host: str, port: int | None, deadline: Deadline) -> list[tuple[Any, ...]]:
    """Return the TCP addresses from `getaddrinfo`. An IP address cannot block, so it needs no thread."""
    query = (host, port, socket.AF_UNSPEC, socket.SOCK_STREAM)
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return list(deadline.call(socket.getaddrinfo, *query))
    return list(socket.getaddrinfo(*query))


def build_auth_error(credentials: Credentials | None) -> CaptureError:
    verb = "refused" if credentials else "wants"
    return CaptureError(f"wrong credentials: the camera {verb} `username` and `password`", is_auth_failure=True)


def build_certificate_error(cause: str) -> CaptureError:
    return CaptureError(
        f"the camera's certificate is not trusted ({cause}); set its `ca_file` to the certificate that signed it "
        "and use the name that it is for, or set `verify_tls = false`"
    )


def decode_captured_image(data: bytes) -> DecodedImage:
    try:
        with _decoder_semaphore:
            return decode_image(data)
    except ImageError as error:
        is_truncated = not data or str(error) == DAMAGED_REASON
        raise CaptureError(str(error), retry_delays_s=SHORT_RETRY_DELAYS_S if is_truncated else ()) from None
