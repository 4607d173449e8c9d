import gzip
import io
import ssl

import pytest
import trustme
from PIL import Image
from support.cameras import HttpCamera, encode_test_image, make_raw_response, make_response
from support.servers import find_free_port

from weathercam.monitor.capture import CaptureError, capture_image
from weathercam.monitor.config.schema import CameraConfig

JPEG = encode_test_image(64)
OK = b"HTTP/1.1 200 OK\r\n"
MULTIPART = OK + b"Content-Type: multipart/x-mixed-replace; boundary=misstated\r\n\r\n"
PART = b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + JPEG + b"\r\n"


def capture_width(source, **options):
    return capture_image(CameraConfig(name="gate", source=source, **options)).image.width


@pytest.mark.parametrize(
    "response",
    [
        pytest.param(JPEG, id="no content type"),
        pytest.param(make_response(JPEG, headers={"Content-Type": "text/html"}), id="wrong content type"),
        pytest.param(encode_test_image(64, "PNG"), id="png"),
        pytest.param(encode_test_image(64, "WEBP"), id="webp"),
        pytest.param(make_response(gzip.compress(JPEG), headers={"Content-Encoding": "gzip"}), id="gzip"),
        pytest.param(JPEG[:-2], id="no end marker"),
        pytest.param(make_raw_response(OK + b"\r\n" + JPEG[:-2]), id="no end marker or length"),
        pytest.param(make_raw_response(OK + b"Content-Length: 99999\r\n\r\n" + JPEG), id="overstated length"),
        pytest.param(make_raw_response(OK + b"\r\n" + JPEG, b"\r\n", 0.1), id="never disconnects"),
        pytest.param(make_raw_response(MULTIPART, PART, 0.01), id="mjpeg"),
        pytest.param(make_raw_response(MULTIPART + JPEG[700:], PART, 0.01), id="mjpeg joined mid-frame"),
        pytest.param(make_raw_response(OK + b"\r\n", PART, 0.01), id="mjpeg with no content type"),
        pytest.param(
            make_raw_response(
                MULTIPART[:-2] + b"Transfer-Encoding: chunked\r\n\r\n", b"%x\r\n%b\r\n" % (len(PART), PART), 0.01
            ),
            id="chunked mjpeg",
        ),
    ],
)
def test_response_variant_yields_a_frame(response):
    with HttpCamera(response) as camera:
        assert capture_width(camera.url) == 64
    assert len(camera.paths) == 1


@pytest.mark.parametrize(
    "first_response", [503, b"", make_raw_response(), JPEG[:900]], ids=["busy", "empty", "disconnects", "truncated"]
)
def test_transient_failure_is_retried(first_response):
    with HttpCamera(first_response, JPEG) as camera:
        assert capture_width(camera.url) == 64


def build_oversized_jpeg():
    size_offset = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:size_offset] + (30000).to_bytes(2) * 2 + JPEG[size_offset + 4 :]


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (b"<html><form>Password</form></html>", "login page"),
        (b'{"error": "no such channel"}', "JSON"),
        (404, "HTTP 404 Not Found"),
        (make_response(status=503, headers={"Retry-After": "600"}), "HTTP 503"),
        (make_raw_response(OK + b"\r\n", bytes(10**6)), "over the limit of 50 MB"),
        (make_raw_response(OK + b"Content-Length: 50000001\r\n\r\n", b"x", 0.1), "over the limit of 50 MB"),
        (make_raw_response(b"HTTP/1.1 404 Not Found\r\n\r\n", b"x", 0.1), "HTTP 404"),
        (build_oversized_jpeg(), "100 megapixels"),
        (make_raw_response(b"RTSP/1.0 400 Bad Request\r\n\r\n"), "not valid HTTP"),
        (make_response(status=302, headers={"Location": "file:///picture.jpg"}), "not a valid HTTP address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_permanent_failure_is_reported_without_retry(response, reason):
    with HttpCamera(response) as camera, pytest.raises(CaptureError, match=reason) as raised:
        capture_width(camera.url)
    assert len(camera.paths) == 1
    assert not raised.value.is_auth_failure


def test_truncated_jpeg_is_an_error():
    file = io.BytesIO()
    Image.effect_noise((320, 240), 60).save(file, "JPEG")
    with HttpCamera(file.getvalue()[: file.tell() // 2]) as camera, pytest.raises(CaptureError, match="cut off"):
        capture_width(camera.url)


def test_connection_error_omits_the_query_string():
    with pytest.raises(CaptureError, match="connection refused") as raised:
        capture_width(f"http://127.0.0.1:{find_free_port()}/snap?user=admin&password=hunter2")
    assert "hunter2" not in str(raised.value)


def test_redirects_are_followed_up_to_the_limit():
    redirect = make_response(status=302, headers={"Location": "/now.jpg"})
    with HttpCamera(redirect, JPEG, redirect) as camera:
        assert capture_width(camera.url) == 64
        with pytest.raises(CaptureError, match="more than 5 times"):
            capture_width(camera.url)


def test_certificate_is_verified_unless_verify_tls_is_false(tmp_path):
    authority, tls, ca_file = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), tmp_path / "ca.pem"
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file)
    with HttpCamera(JPEG, tls=tls, credentials=("viewer", "secret"), schemes=["Basic"]) as camera:
        url = camera.url.replace("://", "://viewer:secret@")
        assert capture_width(url, verify_tls=False) == capture_width(url, ca_file=ca_file) == 64
        with pytest.raises(CaptureError, match=r"ca_file.*verify_tls"):
            capture_width(url)
        with pytest.raises(CaptureError, match="mismatch"):
            capture_width(url.replace("127.0.0.1", "localhost"), ca_file=ca_file)
        with pytest.raises(CaptureError, match=r"cannot use `ca_file`.*No such file"):
            capture_width(url, ca_file=tmp_path / "absent.pem")
    assert len(camera.authorizations) == 2
