"""A total timeout for sockets and subprocesses. A socket's own timeout restarts with every byte received."""

import socket
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Self

from weathercam.monitor.common.concurrency import call_with_timeout


class Deadline:
    """A context manager that interrupts blocked I/O `timeout_s` after its creation, or on `cancel`."""

    def __init__(self, timeout_s: float) -> None:
        self.is_cancelled = False
        self._expires_at = time.monotonic() + timeout_s
        self._expired = threading.Event()
        self._lock = threading.Lock()
        self._interrupt: Callable[[], None] | None = None
        self._timer = threading.Timer(timeout_s, self._expire)
        self._timer.daemon = True

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()

    def get_remaining_s(self) -> float:
        """Return the time left, or raise TimeoutError if there is none."""
        remaining_s = self._expires_at - time.monotonic()
        if remaining_s <= 0 or self._expired.is_set():
            raise TimeoutError
        return remaining_s

    def sleep(self, duration_s: float) -> None:
        self._expired.wait(duration_s)

    def cancel(self) -> None:
        self.is_cancelled = True
        self._expire()

    def call[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Return the result of an uninterruptible call, such as a DNS lookup or a read from a dead network share."""
        return call_with_timeout(
            lambda: function(*arguments),
            key=(function, arguments),
            timeout_s=self.get_remaining_s(),
            on_poll=self.get_remaining_s,
        ).result()

    @contextmanager
    def interrupt_on_expiry(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Call `interrupt`, from another thread, if the deadline expires inside this block."""
        with self._lock:
            self.get_remaining_s()
            self._interrupt = interrupt
        try:
            yield
        finally:
            with self._lock:
                self._interrupt = None

    def shut_down_on_expiry(self, connection: socket.socket) -> AbstractContextManager[None]:
        """An interrupted read looks like the end of the stream, so check `get_remaining_s` afterwards."""
        return self.interrupt_on_expiry(lambda: connection.shutdown(socket.SHUT_RDWR))

    def _expire(self) -> None:
        with self._lock, suppress(OSError):
            self._expired.set()
            if self._interrupt:
                self._interrupt()
