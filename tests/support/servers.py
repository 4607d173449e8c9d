"""Helpers for running real servers on loopback."""

import inspect
import os
import shutil
import socket
import time

import pytest


def skip_or_fail(reason):
    """Skip the test because a server is missing; in CI, fail it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(program):
    """Return the path of `program`, or skip the test if it is not installed."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(program, path=path) or skip_or_fail(f"{program} is not installed")


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=60):
    """Poll `condition` every 50 ms and return its first truthy result."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() >= deadline:
            pytest.fail(f"{_describe_callable(condition)} still returned {result!r} after timeout_s={timeout_s}")
        time.sleep(0.05)
    return result


def _describe_callable(function):
    """Return the source line of a lambda, whose name says nothing, or else the function's repr."""
    if getattr(function, "__name__", None) == "<lambda>":
        return f"`{inspect.getsource(function).strip()}`"
    return repr(function)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
