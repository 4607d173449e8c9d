"""JSON webhooks, by the Standard Webhooks specification."""

import base64
import hmac
import re
import ssl
import time
from contextlib import suppress
from http.client import responses
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from weathercam.monitor.alerts.message import DeliveryError, FailureCause, Message
from weathercam.monitor.common.deadline import Deadline
from weathercam.monitor.config.schema import AlertTargetConfig

CONNECT_TIMEOUT_S, RESPONSE_TIMEOUT_S = 5, 15
MAX_RETRY_AFTER_S = 3600
FAILURE_CAUSES: dict[int, FailureCause] = {410: "gone"}
FAILURE_CAUSES |= dict.fromkeys((400, 406, 409, 413, 415, 422), "rejected")
FAILURE_CAUSES |= dict.fromkeys((408, 429, 502, 503, 504), "unavailable")


def post_message(target: AlertTargetConfig, message: Message) -> None:
    body, sent_at = message.body.encode(), int(time.time())
    headers = {"Content-Type": "application/json", "webhook-id": message.id, "webhook-timestamp": str(sent_at)}
    if target.secret:
        signature = hmac.digest(target.signing_key, f"{message.id}.{sent_at}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    send_request("POST", target.url, headers=headers, data=body, allow_redirects=False)


def send_request(method: str, url: str, **options: Any) -> None:
    """Raise DeliveryError unless the response status is 2xx. The response body is never read."""
    try:
        with requests.Session() as session:
            session.headers["User-Agent"] = "weathercam"
            session.adapters.update(dict.fromkeys(session.adapters, TotalTimeoutAdapter()))
            timeouts_s = CONNECT_TIMEOUT_S, RESPONSE_TIMEOUT_S
            response = session.request(method, url, timeout=timeouts_s, stream=True, **options)
    except requests.RequestException as error:
        raise DeliveryError(_describe_request_error(error), "unavailable") from None
    if not 200 <= response.status_code < 300:
        raise convert_error_response(response)


def convert_error_response(response: requests.Response) -> DeliveryError:
    status = response.status_code
    reason = f"the server returned HTTP {status} {responses.get(status, '')}".strip()
    if response.is_redirect:
        reason += "; use the URL that it redirects to"
    return DeliveryError(reason, FAILURE_CAUSES.get(status, "unknown"), _parse_retry_after_s(response))


class TotalTimeoutAdapter(HTTPAdapter):
    """Limits the total time to receive the response headers. A socket timeout restarts with every received byte."""

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)

        class Connection(type(pool).ConnectionCls):  # type: ignore[misc]
            def getresponse(self) -> Any:
                with Deadline(RESPONSE_TIMEOUT_S) as deadline, deadline.shut_down_on_expiry(self.sock):
                    try:
                        return super().getresponse()
                    finally:
                        deadline.get_remaining_s()  # raises on expiry; truncated headers would parse as complete

        pool.ConnectionCls = Connection
        return pool

    def build_response(self, req: Any, resp: Any) -> requests.Response:
        response = super().build_response(req, resp)
        resp.close()  # requests would read a redirect's body, however long
        return response


def _parse_retry_after_s(response: requests.Response) -> float:
    with suppress(InvalidHeader, ValueError, OverflowError):
        header = re.sub(r"^(\d+)\.\d+$", r"\1", response.headers.get("Retry-After", ""))  # Discord adds a fraction
        return min(Retry().parse_retry_after(header), MAX_RETRY_AFTER_S)
    return 0


def _describe_request_error(error: BaseException) -> str:
    """Describe `error` without its message, which contains the URL."""
    if isinstance(error, requests.Timeout):
        return f"request timed out (limits: {CONNECT_TIMEOUT_S} s to connect, {RESPONSE_TIMEOUT_S} s to respond)"
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        return "the TLS certificate is not trusted or is for another host; set REQUESTS_CA_BUNDLE for a private CA"
    if isinstance(error, OSError) and error.strerror:
        return f"connection failed: {error.strerror}"
    return f"invalid HTTP response ({type(error).__name__})"
