from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner
from support.harness import NORTH

from weathercam.monitor.cli.main import cli
from weathercam.monitor.config.loader import load_config
from weathercam.monitor.config.position import describe_timezone_conflict
from weathercam.recognition.datasets.synthetic import render_jpeg


@pytest.mark.parametrize(
    ("latitude", "longitude", "zone_name"),
    [
        (49.28, -123.13, "America/Vancouver"),
        (49.28, -123.13, "UTC"),
        (49.28, -123.13, "Etc/GMT+8"),
        (39.47, 75.99, "Asia/Shanghai"),  # three hours from solar time
        (42.24, -8.72, "Europe/Madrid"),
        (1.87, -157.43, "Pacific/Kiritimati"),  # across the date line
        (57.0, 2.0, "Europe/London"),  # offshore
        (-90.0, 0.0, "Pacific/Auckland"),
    ],
)
def test_plausible_position_has_no_conflict(latitude, longitude, zone_name):
    assert describe_timezone_conflict(latitude, longitude, ZoneInfo(zone_name)) is None


@pytest.mark.parametrize(
    ("latitude", "longitude", "zone_name", "expected_hint"),
    [
        (49.28, 123.13, "America/Vancouver", "longitude = -123.13"),
        (52.52, -13.4, "Europe/Berlin", "longitude = 13.4"),
        (33.87, 151.21, "Australia/Sydney", "latitude = -33.87"),
        (48.85, 2.35, "Asia/Tokyo", "it is in Europe/Paris"),
    ],
)
def test_conflict_names_the_likely_mistake(latitude, longitude, zone_name, expected_hint):
    assert expected_hint in describe_timezone_conflict(latitude, longitude, ZoneInfo(zone_name))


def test_check_fails_when_position_contradicts_timezone(sqlite_harness):
    (sqlite_harness.directory / "frame.jpg").write_bytes(render_jpeg("clear"))
    camera = NORTH | {"latitude": 49.28, "longitude": 123.13, "timezone": "America/Vancouver"}
    sqlite_harness.configure(cameras=[camera])
    assert "FAIL  position of north" in sqlite_harness.run_command("check", exit_code=1).stdout


@pytest.mark.parametrize(("options", "expected_zone"), [((), "America/Vancouver"), (("--timezone", "UTC"), "UTC")])
def test_init_derives_timezone_unless_it_is_given(tmp_path, options, expected_zone):
    path = tmp_path / "config.toml"
    arguments = ["init", "--config", str(path), "--latitude", "49.28", "--longitude", "-123.13", *options]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    assert load_config(path).cameras[0].timezone.key == expected_zone
