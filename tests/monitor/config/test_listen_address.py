from pathlib import Path

import pytest

from weathercam.monitor.config.loader import parse_config
from weathercam.monitor.errors import StationError


def load_listen_address(toml_value):
    return parse_config(f"web.listen = {toml_value}", Path("config.toml")).web.listen


@pytest.mark.parametrize(
    ("toml_value", "expected"),
    [
        ('"127.0.0.1:8080"', "127.0.0.1:8080"),
        ('"8080"', "127.0.0.1:8080"),
        ("8081", "127.0.0.1:8081"),
        ('" LocalHost:0 "', "127.0.0.1:0"),
        ('"http://127.0.0.1:81/"', "127.0.0.1:81"),
        ('"[::1]:8080"', "[::1]:8080"),
        ('":8080"', "0.0.0.0:8080"),
    ],
)
def test_address_formats_are_parsed(toml_value, expected):
    assert str(load_listen_address(toml_value)) == expected


def test_default_is_loopback_and_false_disables_server():
    assert str(parse_config("", Path("config.toml")).web.listen) == "127.0.0.1:8080"
    assert load_listen_address("false") is None


@pytest.mark.parametrize(
    "toml_value", ['""', '"127.0.0.1"', '"127.0.0.1:65536"', '"::1:8080"', '"station:8080"', '":http"', "true"]
)
def test_invalid_address_is_rejected_when_config_loads(toml_value):
    with pytest.raises(StationError, match=r"`web\.listen`: expected an IP address and a port, such as"):
        load_listen_address(toml_value)
