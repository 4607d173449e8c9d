import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from support.cameras import HttpCamera, encode_test_image, make_raw_response, never_respond
from support.servers import wait_until

from weathercam.monitor.capture import CaptureError, abort_captures, capture_image
from weathercam.monitor.config.schema import CameraConfig


def capture_from(source, timeout="1s"):
    return capture_image(CameraConfig(name="gate", source=source, timeout=timeout, verify_tls=False))


def test_stalled_responses_time_out_without_leaking_threads_or_sockets():
    stalled_responses = [
        never_respond,
        make_raw_response(b"HTTP/1.1 200 OK\r\nServer: ", b"x", 0.1),
        make_raw_response(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", b"x", 0.1),
        make_raw_response(b"HTTP/1.1 401 No\r\nContent-Length: 9999\r\n\r\n", b"x", 0.1),
        make_raw_response(b"HTTP/1.1 200 OK\r\n\r\n" + encode_test_image()[:-40], b"x", 0.1),
    ]
    threads, fd_count = set(threading.enumerate()), psutil.Process().num_fds()
    with ExitStack() as stack:
        urls = [stack.enter_context(HttpCamera(response)).url for response in stalled_responses]
        no_handshake = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        urls.append(f"https://127.0.0.1:{no_handshake.getsockname()[1]}/")
        pool = stack.enter_context(ThreadPoolExecutor(len(urls)))
        futures = [pool.submit(capture_from, url) for url in urls]
        assert {str(future.exception()) for future in futures} == {"timed out: no whole picture within 1 s"}
    wait_until(lambda: set(threading.enumerate()) <= threads and psutil.Process().num_fds() <= fd_count, 10)


def test_hung_dns_lookup_times_out_and_is_shared_by_concurrent_captures(monkeypatch):
    lookups, release_event = [], threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *query: (lookups.append(query), release_event.wait()))
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(capture_from, "http://camera.invalid/") for _ in range(3)]
        assert all("timed out" in str(future.exception()) for future in futures)
    release_event.set()
    assert len(lookups) == 1


def test_blocking_file_open_times_out(tmp_path):
    os.mkfifo(pipe := tmp_path / "share.jpg")
    with pytest.raises(CaptureError, match="timed out"):
        capture_from(str(pipe))
    pipe.write_bytes(b"")


def test_abort_cancels_running_captures_and_does_not_affect_other_captures():
    with (
        HttpCamera(never_respond) as silent_camera,
        HttpCamera(encode_test_image(64)) as healthy_camera,
        ThreadPoolExecutor(20) as pool,
    ):
        futures = [pool.submit(capture_from, silent_camera.url, "60s") for _ in range(20)]
        wait_until(lambda: len(silent_camera.paths) == 20)
        assert capture_from(healthy_camera.url, "60s").image.width == 64
        assert not any(future.done() for future in futures)
        abort_captures()
        assert {str(future.exception()) for future in futures} == {"the station was stopping"}
        assert capture_from(healthy_camera.url, "60s").image.width == 64
