"""Converts a table's date and time columns to UTC. A row that cannot be converted gets its skip reason, a string."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple

from weathercam.monitor.errors import StationError
from weathercam.monitor.timeparse import timezones
from weathercam.monitor.timeparse.dates import parse_dates
from weathercam.monitor.timeparse.time_of_day import TimeOfDay, TimestampParts, parse_time_of_day, split_date_and_time

INVALID_TIMESTAMP = "the date or time cannot be read"
NO_TIME_OF_DAY = "no time of day can be read"
DST_TRANSITION = "a time that the clock change skipped or repeated"
MAX_SPAN = timedelta(days=31)
INVALID_SPAN = f"the end is before the start, or over {MAX_SPAN.days} days after it"


class TimeSpan(NamedTuple):
    start: datetime
    end: datetime | None = None


class TimestampDefaults(NamedTuple):
    zone: tzinfo
    is_standard_time: bool  # ignore the DST of `zone`
    date_order: str | None
    abbreviation: str = ""  # such as "PST", which must be one of `zone`
    requires_zone: bool = False  # `zone` is only a guess, so each cell must state its own


def split_timestamp_cells(date_cells: Sequence[str], time_cells: Sequence[str]) -> list[TimestampParts]:
    """Return each row's date text and time of day, from whichever of its two cells has them."""
    if any(len(cell) in (3, 4) and cell.isdigit() for cell in time_cells):
        time_cells = [cell.zfill(4) if cell.isdigit() else cell for cell in time_cells]  # spreadsheets store 0010 as 10

    @cache
    def split_time_cell(cell: str) -> TimestampParts:
        time_of_day = parse_time_of_day(cell) if len(cell) < 20 else None
        return TimestampParts(time=time_of_day) if time_of_day else split_date_and_time(cell)

    rows = list(map(split_time_cell, time_cells) if any(time_cells) else map(split_date_and_time, date_cells))
    if 2 * sum(map(all, rows)) >= sum(map(any, rows)):
        # Most cells have both a date and a time. In such a column, spreadsheets omit the time 00:00.
        return [row._replace(time=TimeOfDay(timedelta())) if row.date_text and not row.time else row for row in rows]
    split_date_cell = cache(split_date_and_time)
    return [
        TimestampParts(split_date_cell(cell).date_text, row.time) if cell and not all(row) else row
        for cell, row in zip(date_cells, rows, strict=True)
    ]


def apply_zone_cells(rows: list[TimestampParts], zone_cells: Sequence[str]) -> list[TimestampParts]:
    """Give each time that has no zone the one in its cell of `zone_cells`."""
    return [
        row._replace(time=row.time._replace(zone_name=cell if "/" in cell else cell.lower()))
        if row.time and not row.time.zone_name and cell and not cell.lower().startswith("local")
        else row
        for row, cell in zip(rows, zone_cells, strict=False)
    ]


def parse_time_spans(
    starts: list[TimestampParts], ends: list[TimestampParts], defaults: TimestampDefaults
) -> list[TimeSpan | str]:
    """Return each row's span or skip reason. `ends` is empty for a table without end times."""
    dates = parse_dates((parts.date_text for parts in (*starts, *ends) if parts.date_text), defaults.date_order)
    days: list[date | None] = []
    for parts in starts:  # forward fill: a logbook has the date only on the first row of each day
        days.append(dates.get(parts.date_text) if parts.date_text or not days else days[-1])
    if defaults.is_standard_time:
        _check_standard_offset(defaults.zone, set(dates.values()))
    start_times = _convert_to_utc(days, starts, defaults)
    if not ends:
        return [start if isinstance(start, str) else TimeSpan(start) for start in start_times]
    end_days = [_infer_end_day(day, start, end, dates) for day, start, end in zip(days, starts, ends, strict=True)]
    spans: list[TimeSpan | str] = []
    for start, end, end_parts in zip(start_times, _convert_to_utc(end_days, ends, defaults), ends, strict=True):
        if isinstance(start, str):
            spans.append(start)
        elif not any(end_parts) or end == start:
            spans.append(TimeSpan(start))
        elif isinstance(end, str):
            spans.append(end)
        else:
            spans.append(TimeSpan(start, end) if start < end <= start + MAX_SPAN else INVALID_SPAN)
    return spans


def _check_standard_offset(zone: tzinfo, days: set[date]) -> None:
    """Raise StationError if `zone` changed its standard time on one of `days`, because a station may not follow it."""
    offsets = sorted(
        {timezones.get_standard_offset(zone, day + timedelta(days=shift)) for day in days for shift in (-1, 0)}
    )
    if len(offsets) > 1:
        first, second = map(timezone, offsets[:2])
        raise StationError(
            f"the times are in local standard time, which is ambiguous: {zone} used both {first} and {second} as its "
            f"standard time in this period. Specify the station's offset, as in --timezone {first}."
        )


def _resolve_zone(time_of_day: TimeOfDay, day: date, defaults: TimestampDefaults) -> tzinfo | None:
    name = time_of_day.zone_name
    if name == timezones.LOCAL_STANDARD_TIME or (not name and defaults.is_standard_time):
        return timezone(timezones.get_standard_offset(defaults.zone, day))
    if name:
        return timezones.resolve_timezone_name(name, defaults.zone, day.year)
    if defaults.requires_zone:
        raise StationError("the times could be UTC or local. Specify their zone with --timezone, as in --timezone UTC.")
    if not defaults.abbreviation:
        return defaults.zone
    if zone := timezones.resolve_timezone_name(defaults.abbreviation.lower(), defaults.zone, day.year):
        return zone
    raise StationError(
        f"the times are in {defaults.abbreviation}, which {defaults.zone} did not use in {day.year}. "
        "Specify their zone with --timezone, as in Europe/Paris or UTC-5."
    )


def _infer_end_day(day: date | None, start: TimestampParts, end: TimestampParts, dates: dict[str, date]) -> date | None:
    if end.date_text or not (day and start.time and end.time):
        return dates.get(end.date_text)
    # 22:00 to 02:00 crosses midnight, but 11:00 to 1:00 more probably lacks a "pm".
    is_overnight = end.time.since_midnight < start.time.since_midnight >= timedelta(hours=13)
    return day + timedelta(days=1) if is_overnight else day


def _convert_to_utc(
    days: list[date | None], rows: list[TimestampParts], defaults: TimestampDefaults
) -> list[datetime | str]:
    results: list[datetime | str] = []
    repeated_hours: defaultdict[date, dict[int, datetime]] = defaultdict(dict)  # day: row index: local time
    for index, (day, (_, time_of_day)) in enumerate(zip(days, rows, strict=True)):
        if not (day and time_of_day):
            results.append(NO_TIME_OF_DAY if day else INVALID_TIMESTAMP)
            continue
        if not (zone := _resolve_zone(time_of_day, day, defaults)):
            results.append(INVALID_TIMESTAMP)
            continue
        local_time = datetime.combine(day, time(), zone) + time_of_day.since_midnight
        if (occurrence_count := timezones.count_occurrences(local_time)) == 2:
            repeated_hours[day][index] = local_time
        results.append(local_time.astimezone(UTC) if occurrence_count == 1 else DST_TRANSITION)
    utc_times = [result for result in results if isinstance(result, datetime)]
    for times_by_index in repeated_hours.values():
        indices = sorted(times_by_index, reverse=bool(utc_times) and utc_times[0] > utc_times[-1])
        local_times = [times_by_index[index] for index in indices]
        if len(timezones.find_clock_rollbacks(local_times)) == 1:  # else the row order does not identify the fold
            for index, utc_time in zip(indices, timezones.resolve_repeated_hour(local_times), strict=True):
                results[index] = utc_time
    return results
