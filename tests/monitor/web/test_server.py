import logging
import socket
import threading

import pytest
import requests
from support.cameras import HttpCamera
from support.servers import find_free_port, is_listening, wait_until
from support.web import create_client, extract_text, run_server

from weathercam.monitor.errors import StationError
from weathercam.monitor.web import server
from weathercam.monitor.web.server import WebServer


@pytest.mark.parametrize("listen", ["0.0.0.0:8080", "[::]:8080", ":8080", "192.0.2.1:8080"])
def test_non_loopback_address_requires_password(sqlite_harness, listen):
    for web, expected_message in (({}, "needs a password"), ({"password": ""}, "`password` is empty")):
        sqlite_harness.configure(web={"listen": listen} | web)
        with pytest.raises(StationError, match=expected_message):
            WebServer(sqlite_harness.station)
    sqlite_harness.configure(web={"listen": listen, "password": "secret"})
    assert WebServer(sqlite_harness.station).url.endswith(":8080/")


def test_server_is_disabled_when_listen_is_false(sqlite_harness):
    with run_server(sqlite_harness, listen=False) as web_server:
        assert web_server.url is None


def test_stop_releases_port_and_threads_despite_open_connection(sqlite_harness):
    initial_threads, port = set(threading.enumerate()), find_free_port()
    with requests.Session() as session:
        with run_server(sqlite_harness, listen=port) as web_server:
            assert session.get(f"{web_server.url}healthz").json() == {"status": "ok"}
        assert not is_listening(port)
        wait_until(lambda: set(threading.enumerate()) <= initial_threads)


def test_stop_immediately_after_start_releases_port(sqlite_harness):
    port = find_free_port()
    with run_server(sqlite_harness, listen=port):
        pass
    assert not is_listening(port)


def test_ipv6_address_with_ephemeral_port_is_served(sqlite_harness):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with run_server(sqlite_harness, listen="[::1]:0") as web_server:
        assert web_server.url.startswith("http://[::1]:")
        assert "north" in extract_text(requests.get(web_server.url))


def test_port_in_use_warns_once_and_is_bound_when_released(sqlite_harness, caplog, monkeypatch):
    monkeypatch.setattr(server, "BIND_RETRY_INTERVAL_S", 0.02)
    caplog.set_level(logging.DEBUG, server.__name__)

    def get_failure_levels():
        return [record.levelname for record in caplog.records if "cannot bind" in record.getMessage()]

    with socket.create_server(("127.0.0.1", 0)) as other_listener:
        port = other_listener.getsockname()[1]
        with run_server(sqlite_harness, listen=port) as web_server:
            wait_until(lambda: len(get_failure_levels()) >= 3)
            other_listener.close()
            wait_until(lambda: is_listening(port))
            assert requests.get(web_server.url).ok
    first_level, *retry_levels = get_failure_levels()
    assert (first_level, set(retry_levels)) == ("WARNING", {"DEBUG"})


def test_camera_url_and_password_are_not_in_responses(sqlite_harness):
    with HttpCamera(404) as camera:
        source = f"{camera.url}/hidden-path?token=hidden-token"
        sqlite_harness.configure(cameras=[{"name": "north", "source": source, "password": "hidden-password"}])
        sqlite_harness.run_command("once")
    client = create_client(sqlite_harness)
    paths = "/", "/cameras/1", "/api/current", "/api/observations?camera=north", "/api/observations.csv"
    for path in paths:
        text = client.get(path).text
        assert "404" in text
        assert not any(secret in text for secret in ("hidden-", "127.0.0.1"))
