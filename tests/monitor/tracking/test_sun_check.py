from datetime import timedelta

import pytest
from support.harness import NORTH, START

from weathercam.monitor.common.solar import compute_sun_elevation
from weathercam.monitor.config.schema import CameraConfig
from weathercam.monitor.tracking.sun_check import SunCheck

HOUR = timedelta(hours=1)


def make_camera(longitude):
    return CameraConfig(name="north", source="http://camera.example/", latitude=35, longitude=longitude)


def collect_samples(camera, looks_like_night):
    check = SunCheck()
    for time in (START + index * HOUR for index in range(72)):
        check.add_sample(camera, time, compute_sun_elevation(camera, time), looks_like_night=looks_like_night(time))
    return check


def is_night_at(longitude):
    return lambda time: compute_sun_elevation(make_camera(longitude), time) < -3


@pytest.mark.parametrize("longitude", [-123, -74, 60, 140])
def test_wrong_longitude_sign_is_reported_until_it_is_corrected(longitude):
    check = collect_samples(make_camera(-longitude), is_night_at(longitude))
    assert check.describe_contradiction(make_camera(-longitude))
    assert check.describe_contradiction(make_camera(longitude)) is None


@pytest.mark.parametrize(
    "looks_like_night",
    [is_night_at(-123), lambda _: False, lambda _: True, lambda time: time.hour == 20],
    ids=["unlit", "floodlit", "covered lens", "floodlit with a dark noon"],
)
def test_correct_position_is_not_reported(looks_like_night):
    assert collect_samples(make_camera(-123), looks_like_night).describe_contradiction(make_camera(-123)) is None


@pytest.mark.parametrize(
    ("scene", "longitude", "expected_text"), [("clear", -150, "show daylight"), ("night", 0, "show night")]
)
def test_status_reports_images_that_contradict_the_sun(sqlite_harness, scene, longitude, expected_text):
    sqlite_harness.configure(cameras=[NORTH | {"latitude": 10, "longitude": longitude}])
    directory = sqlite_harness.write_archive(*[scene] * 6, start=START - 2 * HOUR, interval=HOUR)
    sqlite_harness.run_command("replay", "north", directory)
    assert expected_text in sqlite_harness.run_command("status", exit_code=1).stdout
