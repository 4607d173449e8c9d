from datetime import UTC, datetime, timedelta

import pytest
from astral import Observer
from astral.sun import elevation
from hypothesis import given
from hypothesis import strategies as st

from weathercam.storage.daylight import SUNRISE_ELEVATION, Position, count_daylight_seconds

STEP, STEP_COUNT = timedelta(minutes=10), 144


@given(st.floats(-65, 65), st.floats(-180, 180), st.integers(0, 365 * 24))
def test_daylight_matches_sampled_sun_elevation_and_is_additive(latitude, longitude, start_hour):
    position, start = Position(latitude, longitude), datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=start_hour)
    times = [start + index * STEP for index in range(STEP_COUNT)]
    sun_up_count = sum(elevation(Observer(*position), at + STEP / 2, False) > SUNRISE_ELEVATION for at in times)
    daylight_s = count_daylight_seconds(position, start, start + STEP_COUNT * STEP)
    assert daylight_s == pytest.approx(sun_up_count * STEP.seconds, abs=1.5 * STEP.seconds)
    assert daylight_s == sum(count_daylight_seconds(position, at, at + STEP) for at in times)
