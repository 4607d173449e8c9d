"""Runs Waitress in background threads, so that the web application cannot block observation."""

import logging
import socket
import threading
from dataclasses import replace
from functools import partial
from typing import Any

from weathercam.monitor.config.listen_address import ListenAddress
from weathercam.monitor.errors import StationError
from weathercam.monitor.station import Station

BIND_RETRY_INTERVAL_S = 30
STOP_TIMEOUT_S = 10
WAITRESS_OPTIONS: dict[str, Any] = {
    "threads": 6,
    "ident": "weathercam",
    "clear_untrusted_proxy_headers": False,  # only the login rate limit reads them
    "max_request_body_size": 64_000,
    "max_request_header_size": 64_000,
    "asyncore_loop_timeout": 60,  # only the cleanup of idle connections needs a timer
    "asyncore_use_poll": True,  # select() fails above 1,024 file descriptors, which concurrent captures can exceed
}

log = logging.getLogger(__name__)


class WebServer:
    """Does nothing if `listen` is false."""

    def __init__(self, station: Station) -> None:
        web = station.config.web
        self._station = station
        self._address = web.listen
        if self._address and not self._address.ip.is_loopback and not web.password:
            raise StationError(
                f"other machines could reach the web page on {self._address}, so it needs a password: "
                'set `password` under [web], or listen on "127.0.0.1:8080"'
            )
        self._stop_event = threading.Event()
        self.threads: list[threading.Thread] = []
        self._server: Any = None
        self._channels: dict[int, Any] = {}

    @property
    def url(self) -> str | None:
        """The URL for a local browser. After `start`, port 0 is replaced by the assigned port."""
        return self._address.url if self._address else None

    def start(self) -> None:
        if self._address:
            arguments = self._address, self._bind_socket(self._address, logging.WARNING)
            self.threads = [threading.Thread(target=self._serve, args=arguments, name="web", daemon=True)]
            self.threads[0].start()

    def stop(self) -> None:
        if self.threads and not self._stop_event.is_set():
            self._stop_event.set()
            self._close_channels()
            self.threads[0].join(STOP_TIMEOUT_S)

    def _bind_socket(self, address: ListenAddress, log_level: int) -> socket.socket | None:
        family = socket.AF_INET6 if address.ip.version == 6 else socket.AF_INET
        dual_stack = family == socket.AF_INET6 and address.ip.is_unspecified and socket.has_dualstack_ipv6()
        try:
            listener = socket.create_server((str(address.ip), address.port), family=family, dualstack_ipv6=dual_stack)
        except OSError as error:
            message = "cannot bind the web server to %s: %s. Observation continues; retrying every %d s"
            log.log(log_level, message, address, error.strerror, BIND_RETRY_INTERVAL_S)
            return None
        self._address = replace(address, port=listener.getsockname()[1])
        log.info("the web page is at %s", self.url)
        return listener

    def _serve(self, address: ListenAddress, listener: socket.socket | None) -> None:
        while not listener:
            if self._stop_event.wait(BIND_RETRY_INTERVAL_S):
                return
            listener = self._bind_socket(address, logging.DEBUG)

        from waitress.server import create_server

        from weathercam.monitor.web.app import create_app

        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page with many images always queues requests
        self._server = create_server(create_app(self._station), self._channels, sockets=[listener], **WAITRESS_OPTIONS)
        if self._stop_event.is_set():
            self._close_channels()
        self._server.run()
        self._server.task_dispatcher.shutdown()

    def _close_channels(self) -> None:
        """Close every channel from within Waitress's event loop, which then exits."""
        if self._server:
            self._server.trigger.pull_trigger(partial(self._server.asyncore.close_all, self._channels))
