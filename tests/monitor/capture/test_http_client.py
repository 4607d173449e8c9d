import ssl

import pytest
import trustme
from support.cameras import HttpCamera, encode_test_image, make_raw_response, make_response

from weathercam.monitor.capture import CaptureError, capture_image
from weathercam.monitor.config.loader import parse_config
from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.config.schema import CameraConfig
from weathercam.monitor.errors import StationError

JPEG = encode_test_image(64)
HEADERS = {"Referer": "https://roads.example/", "Authorization": "Bearer first-token"}
BEARER_CHALLENGE = make_response(status=401, headers={"WWW-Authenticate": 'Bearer realm="api"'})


def capture_width(source, **options):
    return capture_image(CameraConfig(name="gate", source=source, **options)).image.width


def test_headers_follow_only_a_same_origin_redirect():
    received_headers = []

    def record_headers(response):
        def respond(request):
            received_headers.append({name: request.headers[name] for name in HEADERS if name in request.headers})
            response(request)

        return respond

    with HttpCamera(record_headers(make_response(JPEG))) as other_server:
        redirects = [make_response(status=302, headers={"Location": url}) for url in ("/now.jpg", other_server.url)]
        with HttpCamera(*map(record_headers, redirects)) as camera:
            assert capture_width(camera.url, headers=HEADERS) == 64
    assert received_headers == [HEADERS, HEADERS, {}]


def test_header_values_are_redacted(tmp_path):
    headers = 'headers = { Authorization = "Bearer abc.def.ghi", Cookie = "a=1; sid=0123abcd4567", X-Key = "k-4711" }'
    config = parse_config(f'[[cameras]]\nname = "a"\nsource = "http://a.example/"\n{headers}', tmp_path / "a.toml")
    assert redact_secrets("abc.def.ghi 0123abcd4567 k-4711") == "*** *** ***"
    assert "k-4711" not in repr(config)


@pytest.mark.parametrize(
    ("source", "headers", "message"),
    [
        ("http://a.example/", '["X-Key: hunter2"]', "expected a table"),
        ("http://a.example/", '{ "X-Key: hunter2" = "1" }', "without a colon"),
        ("http://a.example/", '{ X-Key = "hunter2\\r\\nHost: b" }', "one non-empty line"),
        ("rtsp://a.example/", '{ X-Key = "hunter2" }', "requires an http"),
    ],
)
def test_invalid_headers_are_rejected_without_quoting_them(tmp_path, source, headers, message):
    with pytest.raises(StationError, match=message) as raised:
        parse_config(f'[[cameras]]\nname = "a"\nsource = "{source}"\nheaders = {headers}', tmp_path / "a.toml")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("response", "options", "reason", "is_auth_failure"),
    [
        (make_response(JPEG, 401), {}, "401 without a Basic or Digest challenge.*Referer", False),
        (403, {}, "403.*Referer", False),
        (BEARER_CHALLENGE, {}, "requires a Bearer token", False),
        (BEARER_CHALLENGE, {"username": "viewer", "password": "secret"}, "requires a Bearer token", False),
        (BEARER_CHALLENGE, {"headers": HEADERS}, "rejected the Authorization in `headers`", True),
        (b'[{"error": {"rspCode": -6}}]', {}, "login token in `source`, which may have expired", False),
    ],
    ids=["no challenge", "forbidden", "no token", "password for a token", "rejected token", "expired query token"],
)
def test_refusal_names_what_the_camera_requires(response, options, reason, is_auth_failure):
    with HttpCamera(response) as camera, pytest.raises(CaptureError, match=reason) as raised:
        capture_width(camera.url + "?token=1234", **options)
    assert raised.value.is_auth_failure == ("wrong credentials" in raised.value.reason) == is_auth_failure


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")
def test_outdated_tls_is_named_and_works_without_verification():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with HttpCamera(JPEG, tls=context) as camera:
        with pytest.raises(CaptureError, match=r"too old or weak.*verify_tls = false"):
            capture_width(camera.url)
        assert capture_width(camera.url, verify_tls=False) == 64


def test_https_to_a_plain_port_is_named():
    with HttpCamera(make_raw_response()) as camera:
        camera.finish_request = lambda connection, _: connection.sendall(connection.recv(9999) and b"HTTP/1.1 400\r\n")
        with pytest.raises(CaptureError, match="serves HTTPS"):
            capture_width(camera.url.replace("http", "https"))
