from urllib.parse import parse_qs, quote, urlsplit

import pytest
from support.cameras import HttpCamera, encode_test_image, make_raw_response, make_response
from support.servers import find_free_port

from weathercam.monitor.capture import CaptureError, capture_image
from weathercam.monitor.capture.base import Credentials
from weathercam.monitor.capture.http_auth import build_authorization_header, parse_challenges
from weathercam.monitor.config.schema import CameraConfig

JPEG = encode_test_image(64)
PASSWORD = "p#s@s/w:%d&+ é€"
CREDENTIALS = ("viewer", PASSWORD)


def capture_width(source, username="viewer", password=PASSWORD):
    return capture_image(CameraConfig(name="gate", source=source, username=username, password=password)).image.width


@pytest.mark.parametrize(
    ("schemes", "expected_scheme"),
    [
        (["Basic"], "Basic"),
        (["MD5"], "Digest"),
        (["SHA-256"], "Digest"),
        (["Basic", "MD5"], "Digest"),
        (["MD5", "Basic"], "Digest"),
        (["SHA3-256", "SHA-256", "MD5"], "Digest"),
    ],
)
def test_each_capture_authenticates_once_with_the_strongest_scheme(schemes, expected_scheme):
    with HttpCamera(JPEG, credentials=CREDENTIALS, schemes=schemes) as camera:
        assert [capture_width(camera.url + "?channel=1&name=é x") for _ in range(3)] == [64] * 3
    assert [header.split()[0] for header in camera.authorizations] == [expected_scheme] * 3


def test_multiple_challenges_are_parsed_separately():
    header = 'Negotiate, Basic realm="a, Digest b", digest Realm = "c\\"d",nonce="e==",stale=FALSE'
    assert parse_challenges(header) == [
        ("negotiate", {}),
        ("basic", {"realm": "a, Digest b"}),
        ("digest", {"realm": 'c"d', "nonce": "e==", "stale": "FALSE"}),
    ]


@pytest.mark.parametrize(
    ("algorithm", "response"),
    [
        ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
        ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
    ],
)
def test_digest_matches_rfc_7616_example(monkeypatch, algorithm, response):
    monkeypatch.setattr("secrets.token_hex", lambda _: "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ")
    challenge = f'Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm={algorithm}, opaque="kept", '
    challenge += 'nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v"'
    ((_, parameters),) = parse_challenges(
        build_authorization_header(challenge, "/dir/index.html", Credentials("Mufasa", "Circle of Life"))
    )
    assert (parameters["response"], parameters["opaque"]) == (response, "kept")


def test_disconnect_after_challenge_is_retried():
    with HttpCamera(401, make_raw_response(), JPEG) as camera:
        assert capture_width(camera.url) == 64
    assert len(camera.authorizations) == 2


def test_credentials_are_read_from_the_url():
    with HttpCamera(JPEG, credentials=CREDENTIALS) as camera:
        assert capture_width(camera.url.replace("://", f"://viewer:{quote(PASSWORD, safe='')}@"), None, None) == 64


def test_credentials_fill_query_placeholders():
    with HttpCamera(JPEG) as camera:
        capture_width(camera.url + "?user={username}&password={password}")
    assert parse_qs(urlsplit(camera.paths[0]).query) == {"user": ["viewer"], "password": [PASSWORD]}


def test_stale_nonce_is_retried():
    fresh, stale = (
        make_response(
            status=401, headers={"WWW-Authenticate": f'Digest realm="r", nonce="{is_stale}", stale={is_stale}'}
        )
        for is_stale in ("false", "true")
    )
    with HttpCamera(fresh, stale, JPEG) as camera:
        assert capture_width(camera.url) == 64


@pytest.mark.parametrize("schemes", [["Basic"], ["MD5", "Basic"]])
def test_wrong_password_is_tried_once(schemes):
    with HttpCamera(JPEG, credentials=CREDENTIALS, schemes=schemes) as camera, pytest.raises(CaptureError) as raised:
        capture_width(camera.url, password="guess")
    assert raised.value.is_auth_failure
    assert "wrong credentials" in raised.value.reason
    assert len(camera.authorizations) == 1


def test_json_rejection_is_an_auth_failure():
    body = b'[{"cmd": "Snap", "code": 1, "error": {"detail": "login failed", "rspCode": -7}}]'
    with HttpCamera(body) as camera, pytest.raises(CaptureError, match="JSON") as raised:
        capture_width(camera.url)
    assert raised.value.is_auth_failure


def test_credentials_follow_a_same_origin_redirect():
    with HttpCamera(
        make_response(status=302, headers={"Location": "/now.jpg"}), JPEG, credentials=CREDENTIALS
    ) as camera:
        assert capture_width(camera.url) == 64


def test_credentials_are_not_sent_cross_origin():
    with (
        HttpCamera(JPEG, credentials=CREDENTIALS, schemes=["Basic"]) as other_server,
        HttpCamera(
            make_response(status=302, headers={"Location": other_server.url}),
            credentials=CREDENTIALS,
            schemes=["Basic"],
        ) as camera,
        pytest.raises(CaptureError, match="another address"),
    ):
        capture_width(camera.url)
    assert other_server.paths
    assert not other_server.authorizations


def test_proxy_and_netrc_in_the_environment_are_ignored(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with HttpCamera(JPEG) as camera:
        assert capture_width(camera.url) == 64
    assert not camera.authorizations
