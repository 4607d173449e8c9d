"""Time zone names, UTC offsets, and local times that a DST transition skips or repeats."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from weathercam.monitor.errors import StationError

LOCAL_STANDARD_TIME = "lst"
_UTC_OFFSET = re.compile(r"Z|(?P<sign>[-+\u2212])(?P<hours>[01]?\d)(?:[:_-]?(?P<minutes>[0-5]\d))?")
_UTC_IN_TEXT = re.compile(r"(?<![a-z])(?:utc|gmt|zulu|z)(?![a-z]) ?(?P<offset>[-+\u2212][01]?\d(?::?[0-5]\d)?)?")


def parse_utc_offset(text: str) -> timezone | None:
    """Parse "Z", "+2", "+05:30" or "-0700". Return None for any other `text`."""
    if not (match := _UTC_OFFSET.fullmatch(text)):
        return None
    offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    return timezone(offset if match["sign"] == "+" else -offset)


def find_timezone(text: str) -> tzinfo | None:
    """Search `text` for a zone, as in "Time (UTC)", "All times GMT+8" or "Time Zone -> America/Chicago"."""
    if match := re.search(r"\b[A-Z][a-z]+(?:/[A-Z][\w+-]+){1,2}", text):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(match[0])
    match = _UTC_IN_TEXT.search(text.lower())
    return parse_utc_offset(match["offset"] or "Z") if match else None


@lru_cache(maxsize=256)
def resolve_timezone_name(name: str, local_zone: tzinfo, year: int) -> tzinfo | None:
    """Resolve a lowercase offset or abbreviation. Abbreviations are not unique, so only `local_zone`'s are accepted."""
    for day in (datetime(year, month, 1, tzinfo=local_zone) for month in (1, 7, 12)):
        if name == (day.tzname() or "").lower():
            return timezone(day.utcoffset() or timedelta())
    return find_timezone(f"utc{name}" if name[0] in "+-" else name)


@lru_cache(maxsize=1024)
def get_standard_offset(zone: tzinfo, day: date) -> timedelta:
    """Return the UTC offset of `zone` on `day`, without daylight saving time."""
    january = datetime(day.year, 1, 1, tzinfo=zone)
    if (january.dst() or timedelta()) < timedelta():  # the tz database gives Ireland a negative DST in winter
        return january.utcoffset() or timedelta()
    noon = datetime.combine(day, time(12), zone)
    return (noon.utcoffset() or timedelta()) - max(noon.dst() or timedelta(), timedelta())


def count_occurrences(local_time: datetime) -> int:
    """Return 0 if a DST transition skips the aware `local_time`, 2 if one repeats it, and otherwise 1."""
    first_s, second_s = local_time.replace(fold=0).timestamp(), local_time.replace(fold=1).timestamp()
    if first_s == second_s:
        return 1
    return 2 if first_s < second_s else 0


def find_clock_rollbacks(local_times: Sequence[datetime]) -> list[int]:
    """Return each index at which `local_times`, in recording order, fail to increase."""
    return [index for index, (previous, current) in enumerate(pairwise(local_times), start=1) if current <= previous]


def resolve_repeated_hour(local_times: Sequence[datetime]) -> list[datetime]:
    """Convert the times of one repeated hour to UTC. Those from the first clock rollback on get `fold=1`."""
    rollback_index = min(find_clock_rollbacks(local_times), default=len(local_times))
    return [value.replace(fold=index >= rollback_index).astimezone(UTC) for index, value in enumerate(local_times)]


def localize_time(timestamp: datetime, zone: ZoneInfo) -> datetime:
    """Return `timestamp` in `zone`. A naive `timestamp` is local time, and must occur exactly once."""
    if timestamp.tzinfo:
        return timestamp.astimezone(zone)
    local_time = timestamp.replace(tzinfo=zone)
    if count_occurrences(local_time) != 1:
        raise StationError(
            f"the clocks changed over {local_time:%H:%M} on {local_time:%Y-%m-%d} in {zone.key}; "
            f"choose a time outside that hour, or add its UTC offset, as in {local_time.isoformat()}"
        )
    return local_time
