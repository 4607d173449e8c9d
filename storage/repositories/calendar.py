"""The length and the daylight of every day in a camera's months, including days without observations."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from weathercam.storage.database.connection import upsert_rows
from weathercam.storage.database.tables import (
    STATUS_NIGHT,
    STATUS_OK,
    calendar_days,
    calendar_months,
    closed_months,
    daylight_profiles,
)
from weathercam.storage.daylight import count_daylight_seconds
from weathercam.storage.months import format_month, list_month_dates
from weathercam.storage.repositories.cameras import CameraRow


def get_day_bounds(day: date, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """Return the start and the end of the local date `day`, in UTC."""
    midnight = datetime.combine(day, time(), zone)
    return midnight.astimezone(UTC), (midnight + timedelta(days=1)).astimezone(UTC)


def insert_month(connection: sa.Connection, camera: CameraRow, day: date) -> None:
    """Insert the month that contains `day`, with its dates, unless it exists."""
    key = {"camera_id": camera.id, "local_month": format_month(day)}
    if connection.execute(calendar_months.select().filter_by(**key)).first():
        return
    dates = list_month_dates(day)
    bounds = [get_day_bounds(local_date, camera.zone) for local_date in dates]
    daylight_s = [count_daylight_seconds(camera.position, *pair) for pair in bounds] if camera.position else None
    month_row = key | {"first_date": dates[0], "last_date": dates[-1], "daylight_s": daylight_s and sum(daylight_s)}
    month_row |= {"day_count": len(dates), "seconds": int((bounds[-1][1] - bounds[0][0]).total_seconds())}
    connection.execute(calendar_months.insert(), month_row)
    day_rows = [
        key | {"local_date": local_date, "daylight_s": daylight_s[index] if daylight_s else None}
        for index, local_date in enumerate(dates)
    ]
    connection.execute(calendar_days.insert(), day_rows)
    if not camera.position:
        hour_rows = [key | {"clock_hour": f"{hour:02}", "ok_s": 0, "night_s": 0} for hour in range(24)]
        connection.execute(daylight_profiles.insert(), hour_rows)


def add_to_profile(connection: sa.Connection, camera: CameraRow, deltas: Counter[tuple[datetime, str]]) -> None:
    """Add `deltas`, the uncorrected seconds by hour and status, to the profile of a camera without a position."""
    rows = [
        {
            "camera_id": camera.id,
            "local_month": format_month(hour.astimezone(camera.zone)),
            "clock_hour": f"{hour.astimezone(camera.zone):%H}",
            "ok_s": seconds if status == STATUS_OK else 0,
            "night_s": seconds if status == STATUS_NIGHT else 0,
        }
        for (hour, status), seconds in deltas.items()
        if seconds and status in (STATUS_OK, STATUS_NIGHT)
    ]
    upsert_rows(connection, daylight_profiles, rows, increment_columns=("ok_s", "night_s"))


def list_open_months(connection: sa.Connection, camera_id: int) -> list[date]:
    """Return the first date of each of the camera's months that is not closed."""
    row = calendar_months.c
    closed = sa.select(closed_months.c.local_month).filter_by(camera_id=camera_id)
    query = sa.select(row.first_date).where(row.camera_id == camera_id, row.local_month.not_in(closed))
    return list(connection.scalars(query))


def delete_months(connection: sa.Connection, camera_id: int, day: date | None = None) -> None:
    """Delete the month that contains `day`, or all of the camera's months if `day` is None."""
    key = {"camera_id": camera_id} | ({"local_month": format_month(day)} if day else {})
    for table in (daylight_profiles, calendar_days, calendar_months):
        connection.execute(table.delete().filter_by(**key))
