"""The time between sunrise and sunset at a position."""

from datetime import UTC, datetime
from functools import lru_cache
from math import acos, cos, radians, sin, tau
from typing import NamedTuple

from astral.julian import julianday, julianday_to_juliancentury
from astral.sun import eq_of_time, sun_declination

SUNRISE_ELEVATION = -0.833  # degrees: the upper limb on the horizon, with refraction
DAY_S = 86_400


class Position(NamedTuple):
    latitude: float
    longitude: float


def count_daylight_seconds(position: Position, start: datetime, stop: datetime) -> int:
    """Return the seconds from `start` to `stop` with the sun up. The results for adjacent ranges add up exactly."""
    start_s, stop_s, offset_s = int(start.timestamp()), int(stop.timestamp()), _get_solar_offset_s(position)
    solar_days = range((start_s + offset_s) // DAY_S, (stop_s + offset_s) // DAY_S + 1)
    periods = (_compute_sunrise_and_sunset(position, solar_day) for solar_day in solar_days)
    return sum(max(0, min(stop_s, sunset_s) - max(start_s, sunrise_s)) for sunrise_s, sunset_s in periods)


def _get_solar_offset_s(position: Position) -> int:
    """Return local mean solar time minus UTC."""
    return round(position.longitude / 360 * DAY_S)


@lru_cache(maxsize=4096)
def _compute_sunrise_and_sunset(position: Position, solar_day: int) -> tuple[int, int]:
    """Return both as Unix times within the mean solar day `solar_day` since 1970, by the sunrise equation.

    astral's `sunrise` raises an exception in the polar day and night. Here they span the whole day and none of it.
    """
    midnight_s = solar_day * DAY_S - _get_solar_offset_s(position)
    mean_noon_s = midnight_s + DAY_S // 2
    century = julianday_to_juliancentury(julianday(datetime.fromtimestamp(mean_noon_s, UTC)))
    latitude, declination = radians(position.latitude), radians(sun_declination(century))
    numerator = sin(radians(SUNRISE_ELEVATION)) - sin(latitude) * sin(declination)
    cos_hour_angle = numerator / (cos(latitude) * cos(declination))
    if cos_hour_angle <= -1:
        return midnight_s, midnight_s + DAY_S
    noon_s = mean_noon_s - round(60 * eq_of_time(century))
    half_day_s = round(acos(min(cos_hour_angle, 1)) / tau * DAY_S)
    return max(noon_s - half_day_s, midnight_s), min(noon_s + half_day_s, midnight_s + DAY_S)
