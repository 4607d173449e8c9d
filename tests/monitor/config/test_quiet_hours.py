from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from weathercam.monitor.config.quiet_hours import QuietHours, parse_quiet_hours


@pytest.mark.parametrize("text", ["22:00-06:00", " 22:00 - 6:00 ", "22:00\u201306:00", "22:00 to 06:00"])
def test_range_is_parsed_as_typed(text):
    assert parse_quiet_hours(text) == QuietHours(22 * 60, 6 * 60)


@pytest.mark.parametrize("value", ["", "22:00", "10pm-6am", "24:30-06:00", "22:60-06:00", ["22:00", "06:00"], 22])
def test_invalid_range_is_rejected_with_an_example(value):
    with pytest.raises(ValueError, match="22:00-06:00"):
        parse_quiet_hours(value)


@pytest.mark.parametrize("text", ["06:00-06:00", "00:00-24:00"])
def test_range_with_equal_ends_is_rejected(text):
    with pytest.raises(ValueError, match="two different times"):
        parse_quiet_hours(text)


@pytest.mark.parametrize(
    ("text", "zone", "timestamp", "expected"),
    [
        ("22:00-06:00", "Asia/Kathmandu", "2026-01-15T21:59:59+05:45", "2026-01-15T21:59:59+05:45"),
        ("22:00-06:00", "Asia/Kathmandu", "2026-01-15T22:00:00+05:45", "2026-01-16T06:00+05:45"),
        ("22:00-06:00", "UTC", "2026-01-15T06:00Z", "2026-01-15T06:00Z"),
        ("12:10-13:07", "UTC", "2026-01-15T13:06:30Z", "2026-01-15T13:07Z"),
        ("20:00-24:00", "UTC", "2026-01-15T23:00Z", "2026-01-16T00:00Z"),
        ("22:00-06:00", "Europe/Paris", "2026-03-28T23:00+01:00", "2026-03-29T06:00+02:00"),
        ("22:00-06:00", "Europe/Paris", "2026-10-24T23:00+02:00", "2026-10-25T06:00+01:00"),
        ("22:00-02:30", "Europe/Paris", "2026-03-28T23:00+01:00", "2026-03-29T03:00+02:00"),  # 02:30 does not occur
        ("22:00-02:30", "Europe/Paris", "2026-10-24T23:00+02:00", "2026-10-25T02:30+02:00"),  # 02:30 occurs twice
    ],
)
def test_end_follows_the_wall_clock(text, zone, timestamp, expected):
    end = parse_quiet_hours(text).find_end(datetime.fromisoformat(timestamp), ZoneInfo(zone))
    assert end == datetime.fromisoformat(expected)
