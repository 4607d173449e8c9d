"""Seconds of each weather class per local clock hour, updated with every change to the observations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.connection import upsert_rows
from weathercam.storage.database.tables import STATUS_NIGHT, STATUS_OK, totals
from weathercam.storage.daylight import count_daylight_seconds
from weathercam.storage.months import list_month_dates
from weathercam.storage.repositories import calendar, closed_months, corrected_rows, corrections
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.observations import iter_frames_around
from weathercam.storage.repositories.periods import MAX_PERIOD, Period, iter_frame_periods, iter_record

CHANGE_RADIUS = 2 * MAX_PERIOD  # a row affects the periods and the clock hours within this time of it


class TotalsKey(NamedTuple):
    hour: datetime
    status: str
    weather: str
    corrected: bool
    is_daylight: bool  # always False without a position
    is_night_fog: bool = False  # always False with a position, since only the estimate of daylight needs it


_DELETE_EMPTY = totals.delete().where(
    totals.c.camera_id == sa.bindparam("camera"), totals.c.hour == sa.bindparam("at"), totals.c.seconds == 0
)


@contextmanager
def update_totals(connection: sa.Connection, camera: CameraRow, first: datetime, last: datetime) -> Iterator[None]:
    """Apply to the totals the change that the `with` block makes to frames from `first` to `last`.

    Frames that it adds within a corrected time range receive the correction.
    """
    entries = corrections.list_active_corrections(connection, camera.id, first - CHANGE_RADIUS, last + CHANGE_RADIUS)
    if entries:
        corrected_rows.delete_manual_rows(connection, camera.id, first, last)
        yield
        # The rows of an entry are spaced from the end of the previous frame, so all later ones may move.
        apply_corrections(connection, camera, first, max(last, *(entry.ended_at for entry in entries)))
        return

    def aggregate_frames() -> Counter[TotalsKey]:
        return _aggregate_durations(camera, iter_frame_periods(iter_frames_around(connection, camera.id, first, last)))

    previous_durations = aggregate_frames()
    yield
    _replace_durations(connection, camera, previous_durations, aggregate_frames())


def apply_corrections(connection: sa.Connection, camera: CameraRow, first: datetime, last: datetime) -> None:
    """Recompute the corrected rows and the totals from `first` to `last`, from the frames and the log."""
    start, stop = first - CHANGE_RADIUS, last + CHANGE_RADIUS
    corrected_rows.update_corrected_rows(connection, camera, first - MAX_PERIOD, last + MAX_PERIOD)
    stored_durations: Counter[TotalsKey] = Counter()
    for row in connection.execute(totals.select().where(_match_hours(camera, start, stop))):
        key = row.hour, row.status, row.weather, bool(row.corrected)
        stored_durations[TotalsKey(*key, is_daylight=True)] = row.daylight_s
        stored_durations[TotalsKey(*key, is_daylight=False, is_night_fog=True)] = row.night_fog_s
        stored_durations[TotalsKey(*key, is_daylight=False)] = row.seconds - row.daylight_s - row.night_fog_s
    _replace_durations(connection, camera, stored_durations, _aggregate_hours(connection, camera, start, stop))


def rebuild_totals(connection: sa.Connection, camera: CameraRow, first: datetime, last: datetime) -> None:
    """Replace all of a camera's totals by those of its observations from `first` to `last`."""
    connection.execute(totals.delete().where(totals.c.camera_id == camera.id))
    calendar.delete_months(connection, camera.id)
    durations = _aggregate_hours(connection, camera, first - MAX_PERIOD, last + CHANGE_RADIUS)
    _replace_durations(connection, camera, Counter(), durations)


def rebuild_month(connection: sa.Connection, camera: CameraRow, day: date) -> None:
    """Recompute the totals and the calendar of the local month that contains `day`, for `camera.position`."""
    dates = list_month_dates(day)
    start, stop = calendar.get_day_bounds(dates[0], camera.zone)[0], calendar.get_day_bounds(dates[-1], camera.zone)[1]
    connection.execute(totals.delete().where(_match_hours(camera, start, stop)))
    calendar.delete_months(connection, camera.id, day)
    calendar.insert_month(connection, camera, day)
    _add_durations(connection, camera, _aggregate_hours(connection, camera, start, stop))


def _match_hours(camera: CameraRow, start: datetime, stop: datetime) -> sa.ColumnElement[bool]:
    return (totals.c.camera_id == camera.id) & (totals.c.hour >= start) & (totals.c.hour < stop)


def _replace_durations(
    connection: sa.Connection, camera: CameraRow, previous: Counter[TotalsKey], current: Counter[TotalsKey]
) -> None:
    """Add `current` minus `previous` to the totals, except in closed months."""
    deltas = current.copy()
    deltas.subtract(previous)
    if not deltas:
        return
    if months := closed_months.list_closed_months(connection, camera.id, min(key.hour for key in deltas)):
        deltas = Counter({key: deltas[key] for key in deltas if not closed_months.find_month(months, key.hour)})
    for first_date in _get_first_dates(camera, deltas) - _get_first_dates(camera, previous):
        calendar.insert_month(connection, camera, first_date)
    _add_durations(connection, camera, deltas)


def _aggregate_hours(
    connection: sa.Connection, camera: CameraRow, start: datetime, stop: datetime
) -> Counter[TotalsKey]:
    """Return the durations in the clock hours that begin in [start, stop)."""
    durations = _aggregate_durations(camera, iter_record(connection, camera.id, start, stop + MAX_PERIOD))
    return Counter({key: seconds for key, seconds in durations.items() if start <= key.hour < stop})


def _get_first_dates(camera: CameraRow, keys: Iterable[TotalsKey]) -> set[date]:
    """Return the first date of each local month of `keys`."""
    return {key.hour.astimezone(camera.zone).date().replace(day=1) for key in keys}


def _aggregate_durations(camera: CameraRow, periods: Iterable[Period]) -> Counter[TotalsKey]:
    seconds: Counter[TotalsKey] = Counter()
    for observation, end, _ in periods:
        start = observation.observed_at
        is_night_fog = observation.has_night_verdict and observation.status == STATUS_OK
        is_night_fog &= not (observation.corrected or camera.position)
        while start < end:
            local_time = start.astimezone(camera.zone)
            hour = start - timedelta(minutes=local_time.minute, seconds=local_time.second)
            stop = min(end, hour + timedelta(hours=1))
            key = hour, observation.status, observation.weather or "", observation.corrected
            daylight_s = count_daylight_seconds(camera.position, start, stop) if camera.position else 0
            seconds[TotalsKey(*key, is_daylight=True)] += daylight_s
            remaining_s = (stop - start).seconds - daylight_s
            seconds[TotalsKey(*key, is_daylight=False, is_night_fog=is_night_fog)] += remaining_s
            start = stop
    return seconds


def _add_durations(connection: sa.Connection, camera: CameraRow, deltas: Counter[TotalsKey]) -> None:
    rows = [_build_row(camera, key, seconds) for key, seconds in deltas.items() if seconds]
    upsert_rows(connection, totals, rows, increment_columns=("seconds", "daylight_s", "night_fog_s"))
    if not camera.position:
        uncorrected: Counter[tuple[datetime, str]] = Counter()
        for key, seconds in deltas.items():
            uncorrected[key.hour, STATUS_NIGHT if key.is_night_fog else key.status] += 0 if key.corrected else seconds
        calendar.add_to_profile(connection, camera, uncorrected)
    if reduced_hours := {hour for (hour, *_), seconds in deltas.items() if seconds < 0}:
        connection.execute(_DELETE_EMPTY, [{"camera": camera.id, "at": hour} for hour in reduced_hours])


def _build_row(camera: CameraRow, key: TotalsKey, seconds: int) -> dict[str, object]:
    hour, status, weather, corrected, is_daylight, is_night_fog = key
    local_hour = hour.astimezone(camera.zone)
    day_start, day_end = calendar.get_day_bounds(local_hour.date(), camera.zone)
    return {
        "camera_id": camera.id,
        "hour": hour,
        "status": status,
        "weather": weather,
        "corrected": int(corrected),
        "local_date": local_hour.date(),
        "local_hour": local_hour.isoformat(),
        "day_s": int((day_end - day_start).total_seconds()),
        "seconds": seconds,
        "daylight_s": seconds if is_daylight else 0,
        "night_fog_s": seconds if is_night_fog else 0,
    }
