"""Unique timestamps for a camera's frames, from a clock that may be set back."""

from collections.abc import Container
from datetime import datetime, timedelta

SECOND = timedelta(seconds=1)  # the resolution of stored timestamps
MAX_CLOCK_SKEW = timedelta(minutes=1)  # between machines; a last observation further ahead means the clock went back
# How far a timestamp may be ahead of the clock. It exceeds MAX_CLOCK_SKEW, so that ingestion detects any longer step.
MAX_TIMESTAMP_LEAD = timedelta(minutes=2)
MAX_COLLISION_OFFSET = timedelta(minutes=1)


def make_monotonic(timestamp: datetime, previous: datetime | None) -> datetime:
    """Return `timestamp`, or one second after `previous` if the clock is at most MAX_TIMESTAMP_LEAD behind that."""
    if previous and timestamp <= previous < timestamp + MAX_TIMESTAMP_LEAD:
        return previous + SECOND
    return timestamp


def find_free_timestamp(slot: datetime, interval: timedelta, used: Container[datetime]) -> datetime | None:
    """Return the first second from `slot` that is not in `used`, within `interval` and MAX_COLLISION_OFFSET."""
    candidates = (slot + index * SECOND for index in range(min(interval, MAX_COLLISION_OFFSET) // SECOND))
    return next((timestamp for timestamp in candidates if timestamp not in used), None)
