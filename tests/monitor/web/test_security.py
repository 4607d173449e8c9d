import socket

import pytest
import requests
from support.web import create_client, run_server

from weathercam.monitor.web import login_limiter

PASSWORD = "p#s@s:wörd"
WRITE_PATHS = (
    "/corrections?frame=1",
    "/review?frame=1",
    "/review/retrain?train=1",
    "/cameras/1/entries",
    "/cameras/1/undo?number=1",
)


@pytest.fixture
def protected_client(sqlite_harness):
    sqlite_harness.configure(web={"password": PASSWORD})
    return create_client(sqlite_harness)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8080", 200),
        ("127.0.0.1:9000", 200),
        ("[::1]:8080", 200),
        ("Weather.Example", 200),
        ("other.example:8080", 400),
        ("localhost.other.example", 400),
        ("192.0.2.1:8080", 400),
        ("[broken", 400),
    ],
)
def test_only_allowed_hosts_are_served(sqlite_harness, host, status):
    sqlite_harness.configure(web={"hosts": ["https://weather.example:8443"]})
    response = create_client(sqlite_harness).get("/api/current", environ_overrides={"HTTP_HOST": host})
    assert (response.status_code, "north" in response.text) == (status, status == 200)


def test_password_also_allows_machine_name_and_ip_addresses(protected_client):
    hosts = "192.0.2.1:8080", socket.gethostname(), "other.example"
    statuses = [protected_client.get("/", headers={"Host": host}, auth=("", PASSWORD)).status_code for host in hosts]
    assert statuses == [200, 200, 400]


def test_every_route_except_healthz_requires_password(protected_client):
    routes = protected_client.application.url_map
    values = {"camera_id": 1, "view": "daily", "filename": "base.css", "extension": "html"}
    for rule in routes.iter_rules():
        method = "POST" if "POST" in rule.methods else "GET"
        path = routes.bind("localhost").build(rule.endpoint, values, method, append_unknown=False)
        response = protected_client.open(path, method=method)
        assert response.status_code == (200 if path == "/healthz" else 401), path
        assert "north" not in response.text


def test_password_is_accepted_as_basic_or_bearer(sqlite_harness):
    sqlite_harness.configure(web={"password": "open-sesame"})
    client = create_client(sqlite_harness)
    assert client.get("/").www_authenticate.type == "basic"
    assert client.get("/", auth=("anyone", "open-sesame")).status_code == 200
    assert client.get("/", auth=("open-sesame", "wrong")).status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer open-sesame"}).status_code == 200


def test_bearer_password_may_contain_any_character(sqlite_harness):
    sqlite_harness.configure(web={"password": "a=b, é"})
    header = "Bearer a=b, é".encode().decode("latin-1")
    assert create_client(sqlite_harness).get("/metrics", headers={"Authorization": header}).status_code == 200


def test_failed_logins_are_rate_limited_per_address(protected_client, monkeypatch):
    monkeypatch.setattr(login_limiter, "monotonic", lambda: 0)
    statuses = [protected_client.get("/", auth=("", f"guess {index}")).status_code for index in range(11)]
    assert statuses == [401] * 10 + [429]
    assert protected_client.get("/", auth=("", PASSWORD)).status_code == 429
    assert (
        protected_client.get("/", auth=("", PASSWORD), environ_overrides={"REMOTE_ADDR": "127.0.0.2"}).status_code
        == 200
    )
    monkeypatch.setattr(login_limiter, "monotonic", lambda: 60)
    assert protected_client.get("/", auth=("", PASSWORD)).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9000"},
        {"Origin": "http://localhost", "Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_cross_origin_write_is_rejected(sqlite_harness, headers):
    sqlite_harness.observe("clear")
    client = create_client(sqlite_harness).application.test_client()
    form = {"weather": "fog", "from": "2026-01-15T09:00", "to": "2026-01-15T11:00"}
    assert [client.post(path, data=form, headers=headers).status_code for path in WRITE_PATHS] == [403] * 5
    assert sqlite_harness.query("SELECT weather FROM weather_observations") == [("clear",)]


def test_csp_forbids_framing_and_external_resources(sqlite_harness):
    for path in ("/", "/missing"):
        policy = create_client(sqlite_harness).get(path).headers["Content-Security-Policy"]
        assert {source for rule in policy.split("; ") for source in rule.split()[1:]} == {"'self'", "'none'"}
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy


@pytest.mark.parametrize("value", ["", " "])
def test_empty_password_refuses_to_start(sqlite_harness, monkeypatch, value):
    monkeypatch.setenv("WEB_PASSWORD", value)
    sqlite_harness.configure(web={"listen": "127.0.0.1:0", "password": "${WEB_PASSWORD}"})
    assert "`password` is empty" in sqlite_harness.run_command("status", exit_code=1).stderr


def test_only_the_guessing_client_behind_a_proxy_is_limited(sqlite_harness, monkeypatch):
    monkeypatch.setattr(login_limiter, "monotonic", lambda: 0)

    def get_status(password, forwarded_for):
        headers = {"X-Forwarded-For": forwarded_for}
        return requests.get(server.url, auth=("", password), headers=headers, timeout=30).status_code

    with run_server(sqlite_harness, password="open-sesame") as server:
        statuses = [get_status(f"guess {index}", f"198.51.100.{index}, 192.0.2.1") for index in range(11)]
        assert statuses == [401] * 10 + [429]
        assert get_status("open-sesame", "192.0.2.2") == 200


def test_forged_client_addresses_are_limited_but_a_signed_in_browser_is_not(protected_client, monkeypatch):
    monkeypatch.setattr(login_limiter, "monotonic", lambda: 0)
    monkeypatch.setattr(login_limiter, "MAX_FAILURES_PER_PEER", 15)
    assert protected_client.get("/", auth=("", PASSWORD)).status_code == 200
    guesser = protected_client.application.test_client()
    statuses = [
        guesser.get("/", auth=("", f"guess {index}"), headers={"X-Forwarded-For": f"192.0.2.{index}"}).status_code
        for index in range(16)
    ]
    assert statuses == [401] * 15 + [429]
    assert protected_client.get("/", auth=("", PASSWORD)).status_code == 200
    assert protected_client.get("/").status_code == 401


def test_repeated_old_password_does_not_lock_out_its_address(protected_client, monkeypatch):
    monkeypatch.setattr(login_limiter, "monotonic", lambda: 0)
    assert {protected_client.get("/", auth=("", "the old one")).status_code for _ in range(12)} == {401}
    assert protected_client.get("/", auth=("", PASSWORD)).status_code == 200
