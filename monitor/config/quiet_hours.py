"""The `quiet_hours` of an alert target: a daily range of wall-clock time."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

MINUTES_PER_DAY = 24 * 60
OFFSET_STEP_MINUTES = 15  # every change of UTC offset occurs at a multiple of this
_TIME = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_RANGE = re.compile(rf"\s*{_TIME}\s*(?:[-\u2010-\u2015\u2212]|to)\s*{_TIME}\s*")


@dataclass(frozen=True)
class QuietHours:
    start_minute: int  # since local midnight
    end_minute: int  # exclusive; less than `start_minute` if the range crosses midnight

    def contains(self, timestamp: datetime, zone: tzinfo) -> bool:
        return self._get_remaining_minutes(timestamp, zone) > 0

    def find_end(self, timestamp: datetime, zone: tzinfo) -> datetime:
        """Return the first time from `timestamp` at which the wall clock of `zone` is outside the range."""
        timestamp = timestamp.astimezone(UTC)
        while remaining_minutes := self._get_remaining_minutes(timestamp, zone):
            step_minutes = min(remaining_minutes, OFFSET_STEP_MINUTES - timestamp.minute % OFFSET_STEP_MINUTES)
            timestamp = timestamp.replace(second=0, microsecond=0) + timedelta(minutes=step_minutes)
        return timestamp

    def _get_remaining_minutes(self, timestamp: datetime, zone: tzinfo) -> int:
        local_time = timestamp.astimezone(zone)
        elapsed_minutes = (60 * local_time.hour + local_time.minute - self.start_minute) % MINUTES_PER_DAY
        return max(0, (self.end_minute - self.start_minute) % MINUTES_PER_DAY - elapsed_minutes)


def parse_quiet_hours(value: object) -> QuietHours | None:
    if value is None or isinstance(value, QuietHours):
        return value
    if not (match := _RANGE.fullmatch(str(value))):
        raise ValueError('expected one range of 24-hour times, such as "22:00-06:00"')
    start, end = ((60 * int(match[index]) + int(match[index + 1])) % MINUTES_PER_DAY for index in (1, 3))
    if start == end:
        raise ValueError("the range is empty or covers the whole day; set two different times")
    return QuietHours(start, end)
