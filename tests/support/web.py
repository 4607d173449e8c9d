"""The web application, driven in process or served on loopback."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from html import unescape
from re import sub

from support.harness import NORTH

from weathercam.monitor.web.app import create_app
from weathercam.monitor.web.server import WebServer

SPECIAL_CHARACTER_NAME = """=Côte <b>"nord"</b>/../é & ?#%'"""


def create_client(harness):
    """Return a test client that sends a same-origin Origin header."""
    web = create_app(harness.station).test_client()
    web.environ_base["HTTP_ORIGIN"] = "http://localhost"
    return web


@contextmanager
def run_server(harness, cameras=(NORTH,), **web):
    harness.configure(cameras=list(cameras), web={"listen": "127.0.0.1:0"} | web)
    web_server = WebServer(harness.station)
    web_server.start()
    try:
        yield web_server
    finally:
        web_server.stop()


def extract_text(response):
    """Return the text of a page without its markup."""
    assert response.status_code == 200, response.text
    return " ".join(unescape(sub(r"<[^>]+>", " ", response.text)).split())


def get_time_minutes_ago(minutes):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=minutes)
