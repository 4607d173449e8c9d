"""Host header validation, password authentication, CSRF protection and security headers."""

import hmac
import secrets
import socket
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Response, after_this_request, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, Forbidden, TooManyRequests, Unauthorized

from weathercam.monitor.config.schema import WebConfig
from weathercam.monitor.web.login_limiter import LoginLimiter

DEVICE_COOKIE = "weathercam_device"  # marks a client that has signed in; it does not replace the password
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessControl:
    def __init__(self, config: WebConfig) -> None:
        self._password = config.password
        self._allowed_hosts = {"localhost", *map(_parse_host_name, config.hosts)}
        if config.password:
            self._allowed_hosts |= {socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"}
        self._limiter, self._device_token = LoginLimiter(), secrets.token_hex(16)

    def authorize_request(self) -> None:
        if not self._is_allowed_host(_parse_host_name(request.host)):
            raise BadRequest("The host name in the URL is not allowed. To allow it, add it to `hosts` under [web].")
        if self._password and request.path != "/healthz":
            self._check_password(self._password)
        if request.method not in ("GET", "HEAD") and not _is_same_origin():
            raise Forbidden("Changes are accepted only from this station's own pages.")

    def _is_allowed_host(self, host: str) -> bool:
        """Reject unknown host names, which another site could use for DNS rebinding."""
        if host in self._allowed_hosts:
            return True
        try:
            return ip_address(host).is_loopback or bool(self._password)
        except ValueError:
            return False

    def _check_password(self, password: str) -> None:
        is_known_device = hmac.compare_digest(
            request.cookies.get(DEVICE_COOKIE, "").encode(), self._device_token.encode()
        )
        peer = DEVICE_COOKIE if is_known_device else request.remote_addr or ""
        client = _get_forwarded_address()
        if self._limiter.is_blocked(peer, client):
            raise TooManyRequests("Too many wrong passwords. Wait a minute.", retry_after=60)
        if (submitted := _get_request_password()) is not None:
            if hmac.compare_digest(submitted, password.encode()):
                if not is_known_device:
                    after_this_request(self._set_device_cookie)
                return
            self._limiter.record_failure(peer, client, submitted)
        challenge = WWWAuthenticate("basic", {"realm": "weathercam", "charset": "UTF-8"})
        raise Unauthorized("Sign in with the station's password, under any user name.", www_authenticate=challenge)

    def _set_device_cookie(self, response: Response) -> Response:
        response.set_cookie(DEVICE_COOKIE, self._device_token, httponly=True, samesite="Lax")
        return response


def add_security_headers(response: Response) -> Response:
    for name, value in SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers.setdefault("Cache-Control", "private, no-cache")
    return response


def _get_forwarded_address() -> str:
    """Return the client address that a local reverse proxy appended. The entries before it come from the client."""
    if not (request.remote_addr and ip_address(request.remote_addr).is_private):
        return ""
    for header in ("X-Forwarded-For", "X-Real-IP", "Forwarded"):
        if value := request.headers.get(header):
            return value.rpartition(",")[2].strip()
    return ""


def _get_request_password() -> bytes | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":  # Werkzeug would parse a token that contains "=" as parameters
        return token.strip(" ").encode("latin-1")
    return (request.authorization.password or "").encode() if request.authorization else None


def _parse_host_name(text: str) -> str:
    try:
        return urlsplit(text if "//" in text else f"//{text}").hostname or text
    except ValueError:
        return text


def _is_same_origin() -> bool:
    """Scripts cannot set either header, but browsers send Sec-Fetch-Site only to loopback and over HTTPS."""
    if fetch_site := request.headers.get("Sec-Fetch-Site"):
        return fetch_site == "same-origin"
    return request.origin in (f"http://{request.host}", f"https://{request.host}")
