"""Time zones by position, for `init` and `check`. The service never imports this module or its boundary data."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import tzfpy

MAX_OFFSET_DIFFERENCE_H = 1.5  # allows a neighbouring zone, for an approximate position near a border
ANTARCTIC_LATITUDE = -60  # stations south of it keep the time of their supply base
MIN_MIRROR_LATITUDE = 5  # closer to the equator, the sign of the latitude hardly changes the sun's elevation


def find_timezone_name(latitude: float, longitude: float) -> str:
    """Return the IANA zone at the position, which at sea is a nautical one such as Etc/GMT+10."""
    return tzfpy.get_tz(longitude, latitude)


def describe_timezone_conflict(latitude: float, longitude: float, zone: ZoneInfo) -> str | None:
    """Return how the position contradicts `zone`, or None. UTC is the default everywhere, so it contradicts nothing."""
    if zone.tzname(None) == "UTC":
        return None
    if _has_offset_of(latitude, longitude, zone):
        is_mirrored = zone.key in tzfpy.get_tzs(longitude, -latitude) and abs(latitude) > MIN_MIRROR_LATITUDE
        if not is_mirrored or zone.key.startswith("Etc/") or zone.key in tzfpy.get_tzs(longitude, latitude):
            return None
        hint = f"Set `latitude = {-latitude}`: south is negative"
    elif _has_offset_of(latitude, -longitude, zone):
        hint = f"Did you mean `longitude = {-longitude}`? West is negative"
    else:
        hint = "Correct `latitude`, `longitude` or `timezone`"
    return (
        f"the position (latitude {latitude}, longitude {longitude}) contradicts the time zone {zone.key}: "
        f"it is in {find_timezone_name(latitude, longitude)}. {hint}"
    )


def _has_offset_of(latitude: float, longitude: float, zone: ZoneInfo) -> bool:
    """Return True if the standard time of `zone` is close to the position's solar time or to its legal time."""
    legal_offsets_h = [_get_standard_offset_h(ZoneInfo(name)) for name in tzfpy.get_tzs(longitude, latitude)]
    differences_h = (offset_h - _get_standard_offset_h(zone) for offset_h in (longitude / 15, *legal_offsets_h))
    is_close = any(abs((hours + 12) % 24 - 12) <= MAX_OFFSET_DIFFERENCE_H for hours in differences_h)
    return is_close or latitude < ANTARCTIC_LATITUDE


def _get_standard_offset_h(zone: ZoneInfo) -> float:
    offsets = (zone.utcoffset(datetime.now(UTC).replace(month=month, day=1, tzinfo=None)) for month in (1, 7))
    return min(offset.total_seconds() for offset in offsets if offset is not None) / 3600
