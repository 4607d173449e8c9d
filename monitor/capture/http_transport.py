"""HTTP connections that a deadline can interrupt at any point, from the DNS lookup to the last byte."""

import functools
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection

from weathercam.monitor.capture.base import SHORT_RETRY_DELAYS_S, CaptureError, resolve_host
from weathercam.monitor.common.deadline import Deadline
from weathercam.monitor.config.schema import CameraConfig

MAX_DRAINED_BODY_BYTES = 65536

_tls_context_lock = threading.Lock()


class CaptureAdapter(HTTPAdapter):
    """Serves one capture attempt, over one connection at a time."""

    def __init__(self, camera: CameraConfig, deadline: Deadline) -> None:
        super().__init__()
        self._camera = camera
        self._deadline = deadline
        self._socket_cleanup = ExitStack()
        self._socket: socket.socket | None = None

    def get_connection_with_tls_context(self, request: Any, *_: Any, **__: Any) -> HTTPConnectionPool:
        is_https = request.url.startswith("https")
        options = {"ssl_context": get_tls_context(self._camera)} if is_https else {}
        pool: HTTPConnectionPool = self.poolmanager.connection_from_url(request.url, options)
        pool.ConnectionCls = _TlsConnection if is_https else _Connection
        pool.conn_kw["adapter"] = self
        return pool

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Do nothing: the shared TLS context verifies. requests would reload its CA bundle for every connection."""

    def build_response(self, req: Any, resp: Any) -> requests.Response:
        """Discard the body of an error or redirect, which requests would read without a size limit.

        A short body is drained so that the connection stays open, because some cameras tie their nonce to it.
        """
        response = super().build_response(req, resp)
        if response.status_code >= 300:
            if resp.length_remaining is not None and resp.length_remaining <= MAX_DRAINED_BODY_BYTES:
                resp.read(decode_content=False)
            resp.close()
        return response

    def close(self) -> None:
        self._socket_cleanup.close()
        super().close()

    def shut_down_socket(self) -> None:
        """Make a blocked read return as if the camera had disconnected."""
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def open_socket(self, host: str, port: int) -> socket.socket:
        """Connect to the first address of `host` that accepts, dividing the remaining time among the addresses."""
        try:
            addresses = resolve_host(host, port, self._deadline)
        except OSError, UnicodeError:
            reason = f"cannot find the address of {host}; check the name and DNS"
            raise CaptureError(reason, retry_delays_s=SHORT_RETRY_DELAYS_S) from None
        while True:
            family, *_, address = addresses.pop(0)
            self._socket_cleanup.close()
            try:
                connection = self._socket = self._socket_cleanup.enter_context(socket.socket(family))
                self._socket_cleanup.enter_context(self._deadline.shut_down_on_expiry(connection))
                connection.settimeout(self._deadline.get_remaining_s() / (len(addresses) + 1))
                connection.connect(address)
                connection.settimeout(self._deadline.get_remaining_s())
                return connection.dup()  # TLS detaches the socket that it wraps, and the deadline needs this one
            except OSError as error:
                if not addresses:
                    reason = f"cannot connect to {host} on port {port}: {(error.strerror or str(error)).lower()}"
                    raise CaptureError(reason, retry_delays_s=SHORT_RETRY_DELAYS_S) from None


class _Connection(HTTPConnection):
    def __init__(self, *arguments: Any, adapter: CaptureAdapter, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._adapter = adapter

    def connect(self) -> None:
        self.sock = self._adapter.open_socket(self.host, self.port)


class _TlsConnection(_Connection, HTTPSConnection):
    ssl_context: ssl.SSLContext

    def connect(self) -> None:
        with self._adapter.open_socket(self.host, self.port) as connection:
            hostname = self.host.partition("%")[0]  # without an IPv6 zone
            self.sock = self.ssl_context.wrap_socket(connection, server_hostname=hostname)
        self.is_verified = True  # as far as `verify_tls` requires; urllib3 would otherwise warn on every request


def get_tls_context(camera: CameraConfig) -> ssl.SSLContext:
    """Return a cached context, because loading certificates costs more than a capture."""
    ca_file = camera.ca_file if camera.verify_tls else None
    try:
        mtime_ns = ca_file.stat().st_mtime_ns if ca_file else 0
        with _tls_context_lock:
            return _create_tls_context(camera.verify_tls, ca_file, mtime_ns)
    except OSError as error:
        cause = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise CaptureError(f"cannot use `ca_file` {camera.ca_file}: {cause}") from None


@functools.lru_cache(maxsize=1024)
def _create_tls_context(verify_tls: bool, ca_file: Path | None, _ca_file_mtime_ns: int) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    if not verify_tls:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        # Without a verified peer, refusing the protocol versions, keys and ciphers of old firmware protects little.
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.options |= ssl.OP_LEGACY_SERVER_CONNECT
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    elif ca_file:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(ca_file)
    else:
        context.load_default_certs()
        context.load_verify_locations(requests.utils.DEFAULT_CA_BUNDLE_PATH)
    return context
