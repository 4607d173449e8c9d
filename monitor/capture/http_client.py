"""HTTP requests to a camera: redirects, authentication, custom headers and error reasons."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import responses
from urllib.parse import urljoin

import requests
import urllib3

from weathercam.monitor.capture.base import (
    CHUNK_BYTES,
    LONG_RETRY_DELAYS_S,
    RESPONSE_TOO_LARGE,
    SHORT_RETRY_DELAYS_S,
    CaptureError,
    Credentials,
    build_auth_error,
    build_certificate_error,
    split_source_url,
)
from weathercam.monitor.capture.http_auth import build_authorization_header, is_nonce_stale, parse_challenges
from weathercam.monitor.capture.http_transport import CaptureAdapter
from weathercam.monitor.common.deadline import Deadline
from weathercam.monitor.config.schema import CameraConfig
from weathercam.recognition.imaging.decoding import MAX_BYTES

MAX_REDIRECTS = 5
RETRYABLE_STATUS_CODES = (408, 429, 500, 502, 503, 504)
HEADERS = {"User-Agent": "weathercam", "Accept-Encoding": "identity", "Cache-Control": "no-cache"}
NOT_TLS_REASONS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG", "UNKNOWN_PROTOCOL")
# Parts of the names of OpenSSL's errors for a protocol version, key or cipher below the client's minimum.
OUTDATED_TLS_REASONS = ("TOO_SMALL", "PROTOCOL", "HANDSHAKE_FAILURE", "LEGACY", "SIGNATURE_TYPE", "CIPHER", "TOO_LOW")


@contextmanager
def open_client(camera: CameraConfig, deadline: Deadline) -> Iterator[CameraClient]:
    """Yield a client for one capture attempt, and convert its library errors to CaptureError."""
    with requests.Session() as session:
        try:
            yield CameraClient(session, camera, deadline)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _convert_request_error(error, camera) from None


class CameraClient:
    """Sends the credentials and `headers` only to the origin of `source_url`."""

    def __init__(self, session: requests.Session, camera: CameraConfig, deadline: Deadline) -> None:
        self.source_url, self._credentials = split_source_url(camera)
        self._session, self._camera_headers, self._deadline = session, dict(camera.headers), deadline
        self._adapter = CaptureAdapter(camera, deadline)
        session.trust_env = False  # no proxy receives the credentials, and no .netrc supplies others
        session.headers.update(HEADERS)
        session.adapters.update(dict.fromkeys(session.adapters, self._adapter))

    def get(self, url: str, byte_range: range | None = None) -> requests.Response:
        """Follow redirects, and return a successful response whose body is unread."""
        headers = {"Range": f"bytes={byte_range.start}-{byte_range.stop - 1}"} if byte_range else {}
        for _ in range(MAX_REDIRECTS + 1):
            self._session.close()  # the deadline can interrupt only the newest connection
            if self._session.should_strip_auth(self.source_url, url):  # type: ignore[no-untyped-call]
                response = _get_with_auth(self._session, url, headers, credentials=None)
                if response.status_code == 401:
                    raise CaptureError("redirected to another address that wants a login; make that one the `source`")
            else:
                response = _get_with_auth(self._session, url, self._camera_headers | headers, self._credentials)
                if response.status_code == 401:
                    raise self._convert_unauthorized(response)
            if not response.is_redirect:
                _raise_for_status(response)
                return response
            url = urljoin(url, self._session.get_redirect_target(response))
        raise CaptureError(f"redirected more than {MAX_REDIRECTS} times")

    def iter_chunks(self, response: requests.Response) -> Iterator[bytes]:
        """Cameras overstate Content-Length, so a broken connection ends the body and the decoder validates it."""
        with suppress(urllib3.exceptions.ProtocolError, urllib3.exceptions.SSLError):
            while chunk := response.raw.read1(CHUNK_BYTES, decode_content=True):
                self._deadline.get_remaining_s()
                yield chunk

    def read_body(self, response: requests.Response) -> bytes:
        check_content_length(response)
        return join_chunks(self.iter_chunks(response))

    def disconnect(self) -> None:
        """End `iter_chunks`, from any thread."""
        self._adapter.shut_down_socket()

    def _convert_unauthorized(self, response: requests.Response) -> CaptureError:
        schemes = {challenge.scheme for challenge in parse_challenges(response.headers.get("WWW-Authenticate", ""))}
        if "authorization" in map(str.lower, self._camera_headers):
            reason = "wrong credentials: the camera rejected the Authorization in `headers`; a token may have expired"
            return CaptureError(reason, is_auth_failure=True)
        if schemes & {"basic", "digest"} or (self._credentials and not schemes):
            return build_auth_error(self._credentials)
        if "bearer" in schemes:
            return CaptureError("the camera requires a Bearer token (HTTP 401); set Authorization in `headers`")
        return CaptureError(
            "the camera answered HTTP 401 without a Basic or Digest challenge; "
            "it may require a Referer, a cookie or a valid token in `headers`"
        )


def check_content_length(response: requests.Response) -> None:
    if (response.raw.length_remaining or 0) > MAX_BYTES:
        raise CaptureError(RESPONSE_TOO_LARGE)


def join_chunks(chunks: Iterable[bytes]) -> bytes:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        if len(buffer) > MAX_BYTES:
            raise CaptureError(RESPONSE_TOO_LARGE)
    return bytes(buffer)


def _get_with_auth(
    session: requests.Session, url: str, headers: dict[str, str], credentials: Credentials | None
) -> requests.Response:
    """Request without credentials first: that yields a new nonce, and sends no Basic password to a Digest camera."""
    send_get = partial(session.get, url, stream=True, allow_redirects=False)
    response = send_get(headers=headers)
    for is_retry in (False, True):
        challenge = response.headers.get("WWW-Authenticate", "")
        if response.status_code != 401 or not credentials or (is_retry and not is_nonce_stale(challenge)):
            break
        if not (authorization := build_authorization_header(challenge, response.request.path_url, credentials)):
            break
        headers = headers | {"Authorization": authorization}
        try:
            response = send_get(headers=headers)
        except requests.ConnectionError:  # some cameras disconnect after a challenge without "Connection: close"
            response = send_get(headers=headers)
    return response


def _raise_for_status(response: requests.Response) -> None:
    status = response.status_code
    if status < 300:
        return
    reason = f"the camera answered HTTP {status} {responses.get(status, '')}".strip()
    if status == 403 and "Authorization" in response.request.headers:
        raise CaptureError(f"wrong credentials, or a user who may not view: {reason}", is_auth_failure=True)
    if status == 403:
        raise CaptureError(f"{reason}; it may require a Referer, a cookie or a valid token in `headers`")
    if status not in RETRYABLE_STATUS_CODES:
        raise CaptureError(f"{reason}; check the path in `source`" if status == 404 else reason)
    retry_after = response.headers.get("Retry-After", "")
    min_delay_s = float(retry_after) if retry_after.isdecimal() else 0
    raise CaptureError(reason, retry_delays_s=tuple(max(delay_s, min_delay_s) for delay_s in LONG_RETRY_DELAYS_S))


def _convert_request_error(error: BaseException, camera: CameraConfig) -> CaptureError:
    """Replace the library's message, which quotes the URL."""
    if isinstance(error, requests.exceptions.InvalidSchema | requests.exceptions.InvalidURL):
        return CaptureError("the URL, or one that it redirects to, is not a valid HTTP address")
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        return build_certificate_error(error.verify_message.rstrip("."))
    if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
        reason = f"TLS failed ({error.reason})"
        if error.reason in NOT_TLS_REASONS:
            reason += "; check that this port serves HTTPS"
        elif any(part in str(error.reason) for part in OUTDATED_TLS_REASONS):
            remedy = "set `verify_tls = false`, which accepts outdated TLS" if camera.verify_tls else "use http://"
            return CaptureError(
                f"{reason}: the camera's TLS version, key or ciphers are too old or weak; "
                f"update its firmware, or {remedy}"
            )
    elif isinstance(error, OSError):
        reason = "the camera closed the connection without a whole reply"
    else:
        return CaptureError("the reply is not valid HTTP; check the port and scheme in `source`")
    return CaptureError(reason, retry_delays_s=SHORT_RETRY_DELAYS_S)
