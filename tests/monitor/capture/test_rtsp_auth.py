import base64
import hashlib
import socket
import string
from concurrent.futures import ThreadPoolExecutor
from urllib.request import parse_http_list, parse_keqv_list

import pytest
from support.servers import find_free_port

from weathercam.monitor.capture import CaptureError, abort_captures, capture_image
from weathercam.monitor.config.schema import CameraConfig


def get_authorization(password, challenge):
    """Return the parameters of the Authorization header with which a capture answers `challenge`."""
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        source = f"rtsp://127.0.0.1:{server.getsockname()[1]}/live"
        server.settimeout(30)
        pool.submit(capture_image, CameraConfig(name="gate", source=source, username="viewer", password=password))
        with server.accept()[0] as connection, connection.makefile("rb") as lines:
            connection.sendall(
                f"RTSP/1.0 401 Unauthorized\r\nCSeq: 1\r\nWWW-Authenticate: {challenge}\r\n\r\n".encode()
            )
            header = next(line for line in lines if line.startswith(b"Authorization"))
            abort_captures()
    return header.decode().strip().split(" ", 2)[2]


@pytest.mark.parametrize("password", [string.punctuation * 2 + " %41", "ж" * 60], ids=["symbols", "cyrillic"])
def test_long_password_is_sent_unchanged(password):
    assert base64.b64decode(get_authorization(password, 'Basic realm="r"')).decode() == f"viewer:{password}"


def test_password_over_the_limit_is_named_and_not_tried():
    source = f"rtsp://127.0.0.1:{find_free_port()}/live"
    camera = CameraConfig(name="gate", source=source, username="viewer", password="#" * 41)
    with pytest.raises(CaptureError, match="the limit is 126 bytes") as raised:
        capture_image(camera)
    assert not raised.value.is_auth_failure


def test_digest_with_sha_256():
    def hash_text(text):
        return hashlib.sha256(text.encode()).hexdigest()

    header = get_authorization("secret", 'Digest realm="r", nonce="n", algorithm=SHA-256')
    fields = parse_keqv_list(parse_http_list(header))
    assert fields["response"] == hash_text(f"{hash_text('viewer:r:secret')}:n:{hash_text('OPTIONS:' + fields['uri'])}")
