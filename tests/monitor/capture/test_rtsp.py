import base64
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from support.rtsp import RtspServer
from support.servers import find_free_port, wait_until

from weathercam.monitor.capture import CaptureError, abort_captures, capture_image
from weathercam.monitor.config.schema import CameraConfig

PASSWORD = "p#s@s/w%d&+"  # mediamtx accepts no password with a colon
RED, GREEN, BLUE = (30, 40, 220), (60, 180, 50), (210, 90, 20)


def make_two_colour_frame(top, bottom):
    return np.repeat(np.array([[top] * 320, [bottom] * 320], np.uint8), 90, axis=0)


def capture_from(source, **options):
    return capture_image(
        CameraConfig(name="gate", source=source, **{"username": "viewer", "password": PASSWORD} | options)
    )


def matches_pixels(captured, pixels):
    return np.abs(captured.image.pixels.astype(int) - pixels).mean() < 4


def list_capture_processes():
    return [child for child in psutil.Process().children() if child.name() != "mediamtx"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with RtspServer(tmp_path_factory.mktemp("rtsp"), credentials=("viewer", PASSWORD)) as server:
        yield server


@pytest.fixture(scope="module")
def stream(server):
    with server.publish_stream("still", lambda: make_two_colour_frame(BLUE, GREEN)) as url:
        yield url


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_each_capture_returns_the_current_complete_frame(server, codec):
    scenes, sent_frames = [make_two_colour_frame(BLUE, GREEN)], []

    def get_scene():
        sent_frames.append(scenes[-1])
        return sent_frames[-1]

    with server.publish_stream(codec, get_scene, codec, keyframe_interval=20) as url:
        assert matches_pixels(capture_from(url), scenes[0])
        scenes.append(make_two_colour_frame(RED, BLUE))
        wait_until(lambda: sent_frames[-1] is scenes[1])
        assert matches_pixels(capture_from(url), scenes[1])


def test_digest_credentials_are_read_from_the_url(tmp_path):
    with (
        RtspServer(tmp_path, credentials=("viewer", "a@b#c+d"), method="digest") as server,
        server.publish_stream("yard", lambda: make_two_colour_frame(RED, GREEN)) as url,
    ):
        source = url.replace("://", "://viewer:a%40b%23c+d@")
        assert matches_pixels(capture_from(source, username=None, password=None), make_two_colour_frame(RED, GREEN))


def test_special_characters_in_password_are_sent_unchanged():
    challenge = b'RTSP/1.0 401 Unauthorized\r\nCSeq: 1\r\nWWW-Authenticate: Basic realm="r"\r\n\r\n'
    with socket.create_server(("127.0.0.1", 0)) as camera, ThreadPoolExecutor() as pool:
        pool.submit(
            capture_from, f"rtsp://127.0.0.1:{camera.getsockname()[1]}/live", password="p#s@s/w:%d&+ é", timeout="9s"
        )
        with camera.accept()[0] as connection, connection.makefile("rb") as lines:
            connection.sendall(challenge)
            header = next(line for line in lines if line.startswith(b"Authorization"))
            abort_captures()
    assert base64.b64decode(header.split()[-1]).decode() == "viewer:p#s@s/w:%d&+ é"


def test_wrong_password_is_reported_but_not_quoted(stream):
    with pytest.raises(CaptureError, match="wrong credentials") as raised:
        capture_from(stream, password="not-this-one")
    assert raised.value.is_auth_failure
    assert "not-this-one" not in str(raised.value)


def test_unknown_path_is_reported(stream):
    with pytest.raises(CaptureError, match="check the path"):
        capture_from(stream + "-typo")


def test_refused_connection_is_reported():
    with pytest.raises(CaptureError, match="Connection refused"):
        capture_from(f"rtsp://127.0.0.1:{find_free_port()}/live")


def test_dns_failure_is_reported(monkeypatch):
    def fail_lookup(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)
    with pytest.raises(CaptureError, match="cannot find the camera's address"):
        capture_from("rtsp://localhost/live")


def test_certificate_is_verified_unless_verify_tls_is_false(server, stream):
    url = f"rtsps://localhost:{server.tls_port}/still"
    with pytest.raises(CaptureError, match=r"ca_file.*verify_tls"):
        capture_from(url)
    with pytest.raises(CaptureError, match="not trusted"):
        capture_from(url.replace("localhost", "127.0.0.1"), ca_file=server.ca_file)
    assert matches_pixels(capture_from(url, ca_file=server.ca_file), make_two_colour_frame(BLUE, GREEN))
    assert matches_pixels(capture_from(url, verify_tls=False), make_two_colour_frame(BLUE, GREEN))


def test_silent_stream_times_out_without_leaking_a_process(server):
    initial_processes, frames = list_capture_processes(), iter([make_two_colour_frame(RED, RED)])
    with (
        server.publish_stream("silent", lambda: next(frames, None)) as url,
        pytest.raises(CaptureError, match="timed out"),
    ):
        capture_from(url, timeout="1s")
    assert list_capture_processes() == initial_processes


def test_abort_kills_the_subprocess_whose_arguments_contain_no_credentials():
    initial_processes = list_capture_processes()
    with socket.create_server(("127.0.0.1", 0)) as silent_camera, ThreadPoolExecutor() as pool:
        future = pool.submit(capture_from, f"rtsp://127.0.0.1:{silent_camera.getsockname()[1]}/live")
        with silent_camera.accept()[0]:
            (process,) = wait_until(lambda: set(list_capture_processes()) - set(initial_processes))
            assert "viewer" not in " ".join(process.cmdline())
            abort_captures()
            assert "stopping" in str(future.exception())
    assert list_capture_processes() == initial_processes
