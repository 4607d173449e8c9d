"""Thread helpers: a parallel map, a timeout for blocking calls, a liveness check and a throttled background task."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import timedelta
from typing import Any

from weathercam.monitor.errors import StationError

POLL_INTERVAL_S = 0.5

_calls: dict[Hashable, Future[Any]] = {}  # started calls whose result no caller has received
_calls_lock = threading.Lock()


def map_in_parallel[T, R](function: Callable[[T], R], items: Iterable[T], buffer_size: int = 64) -> Iterator[R]:
    """Yield results in order, using every core. At most `buffer_size` are pending, so memory use is constant."""
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        yield from pool.map(function, items, buffersize=buffer_size)


def call_with_timeout[T](
    function: Callable[[], T],
    *,
    key: Hashable,
    timeout_s: float,
    on_poll: Callable[[], object] = lambda: None,
    reuse_late_result: bool = False,
) -> Future[T]:
    """Run an uninterruptible `function` in a thread and return its completed future, or raise TimeoutError.

    Callers with the same `key` share a running call, so a hang costs one thread however often it is retried. With
    `reuse_late_result`, a call that completed after its timeout is not repeated either. `on_poll` is called at the
    start and every POLL_INTERVAL_S, and may raise to stop waiting.
    """
    expires_at = time.monotonic() + timeout_s
    with _calls_lock:
        future = _calls.get(key)
        if future is None or (future.done() and not reuse_late_result):
            future = Future()
            threading.Thread(target=_complete_future, args=(future, function), daemon=True).start()
            _calls[key] = future
    on_poll()
    while wait([future], min(POLL_INTERVAL_S, expires_at - time.monotonic())).not_done:
        if time.monotonic() >= expires_at:
            raise TimeoutError(f"the call did not return within timeout_s={timeout_s:g}")
        on_poll()
    with _calls_lock:
        if _calls.get(key) is future:
            del _calls[key]
    return future


def _complete_future[T](future: Future[T], function: Callable[[], T]) -> None:
    try:
        future.set_result(function())
    except Exception as error:
        future.set_exception(error)


def require_threads_alive(threads: Iterable[threading.Thread]) -> None:
    """Raise StationError if one of `threads` has ended, so that the process exits and can be restarted."""
    for thread in threads:
        if not thread.is_alive():
            raise StationError(f'the thread "{thread.name}" has crashed; see the log above')


class BackgroundTask:
    """Runs `function` in its own thread, never twice at once, and at most once per `min_interval`."""

    def __init__(self, function: Callable[[], object], min_interval: timedelta = timedelta(0)) -> None:
        self._function = function
        self._min_interval_s = min_interval.total_seconds()
        self._thread: threading.Thread | None = None
        self._next_start_at = 0.0

    def trigger(self) -> None:
        if time.monotonic() >= self._next_start_at and not (self._thread and self._thread.is_alive()):
            self._next_start_at = time.monotonic() + self._min_interval_s
            self._thread = threading.Thread(target=self._function, daemon=True)
            self._thread.start()
