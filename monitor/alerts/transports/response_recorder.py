"""Records the HTTP responses that Apprise receives.

Apprise reports neither a status code nor Retry-After, and its plugins call `requests.post` and similar functions with
no hook. This module therefore wraps `Session.send`. The wrapper has no effect outside `record_responses`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import requests

_responses: ContextVar[list[requests.Response] | None] = ContextVar("responses", default=None)
_send = requests.Session.send


@contextmanager
def record_responses() -> Iterator[list[requests.Response]]:
    """Yield the list of this thread's responses. A 429 to the first request fails it, so no plugin sleeps on it."""
    responses: list[requests.Response] = []
    with _responses.set(responses):
        yield responses


def _send_and_record(self: requests.Session, request: requests.PreparedRequest, **options: Any) -> requests.Response:
    response = _send(self, request, **options)
    if (responses := _responses.get()) is not None:
        responses.append(response)
        if response.status_code == 429 and len(responses) == 1:
            raise requests.HTTPError("HTTP 429")
    return response


requests.Session.send = _send_and_record  # type: ignore[method-assign]
