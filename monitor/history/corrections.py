"""Corrections and undos. Each is appended to the camera's log, applies to every view, and gives `train` labels."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from weathercam.monitor.common.clock import SECOND
from weathercam.monitor.errors import StationError
from weathercam.monitor.history.attribution import UNATTRIBUTED, Attribution, append_to_log
from weathercam.monitor.history.closing import lock_record, require_open_months
from weathercam.monitor.history.weather_classes import parse_weather_class
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.rebuild import apply_correction_log
from weathercam.storage.repositories import corrections, observations, periods
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.corrections import LogAction, LogEntry

MAX_CORRECTION_SPAN = timedelta(days=31)
MAX_END_LEAD = timedelta(minutes=1)  # an entry until "now" may have been typed from a clock that is slightly ahead
MIN_REBUILD_GAP = timedelta(days=1)  # closer entries of a batch share one rebuild of totals and episodes


def correct_observation(
    station: Station, camera_name: str, observed_at: datetime, weather: str, attribution: Attribution = UNATTRIBUTED
) -> LogEntry:
    """Set the weather of the observation at `observed_at`, for as long as it lasts."""
    weather, observed_at = parse_weather_class(station, weather), _normalize_time(observed_at)
    with lock_record(station, camera_name) as (connection, camera):
        frames = list(observations.iter_frames_around(connection, camera.id, observed_at, observed_at + SECOND))
        if frame := next((row for row in periods.iter_frame_periods(frames) if row.frame_at == observed_at), None):
            entry = LogEntry(LogAction.FRAME, observed_at, frame.end, weather)
        elif end := _find_manual_row_end(connection, camera.id, observed_at):
            entry = LogEntry(LogAction.ENTRY, observed_at, end, weather)
        else:
            local_time = observed_at.astimezone(camera.zone)
            raise StationError(f'"{camera.name}" has no observation at {local_time:%Y-%m-%d %H:%M:%S %Z}')
        return apply_entries(connection, camera, [entry], attribution)[0]


def correct_time_range(
    station: Station,
    camera_name: str,
    start: datetime,
    end: datetime,
    weather: str,
    attribution: Attribution = UNATTRIBUTED,
) -> LogEntry:
    """Set the weather from `start` until `end`, including gaps without frames."""
    entry = build_entry(start, end, parse_weather_class(station, weather))
    with lock_record(station, camera_name) as (connection, camera):
        if problem := find_span_problem(entry):
            raise StationError(f"a manual observation {problem}; times are read in {camera.zone.key}")
        return apply_entries(connection, camera, [entry], attribution)[0]


def undo_latest(
    station: Station, camera_name: str, start: datetime, end: datetime | None, attribution: Attribution
) -> list[LogEntry]:
    """Undo the latest correction in [start, end), or at `start` if `end` is None, and return the undo entries.

    An entry is undone as a whole. If it belongs to a batch, so are the batch's other entries in that range.
    """
    start = _normalize_time(start)
    end = _normalize_time(end) if end else start + SECOND
    if end <= start:
        raise StationError("the time range must end after it starts")
    with lock_record(station, camera_name) as (connection, camera):
        entries = corrections.list_undo_candidates(connection, camera.id, start, end)
        latest_entries = [entry for entry in entries if entry.batch == entries[-1].batch]
        return undo_entries(connection, camera, latest_entries, attribution)


def undo_by_number(
    station: Station, camera_name: str, number: int, attribution: Attribution, *, whole_batch: bool = False
) -> list[LogEntry]:
    """Undo the entry `number`, or the batch `number` if `whole_batch`. Return [] if it is not in force."""
    with lock_record(station, camera_name) as (connection, camera):
        entries = corrections.list_active_by_number(connection, camera.id, number, whole_batch=whole_batch)
        return undo_entries(connection, camera, entries, attribution)


def undo_entries(
    connection: sa.Connection, camera: CameraRow, entries: Sequence[LogEntry], attribution: Attribution
) -> list[LogEntry]:
    require_open_months(connection, camera, entries)
    undos = [replace(entry, action=LogAction.UNDO, undoes=entry.number) for entry in entries]
    return _append_and_apply(connection, camera, undos, attribution)


def apply_entries(
    connection: sa.Connection, camera: CameraRow, entries: Sequence[LogEntry], attribution: Attribution
) -> list[LogEntry]:
    """Append `entries` to the log of the locked `camera` as one batch, update its record, and return them numbered."""
    require_open_months(connection, camera, entries)
    return _append_and_apply(connection, camera, entries, attribution)


def build_entry(start: datetime, end: datetime, weather: str) -> LogEntry:
    return LogEntry(LogAction.ENTRY, _normalize_time(start), _normalize_time(end), weather)


def find_span_problem(entry: LogEntry) -> str | None:
    """Return the rule that the time range of `entry` breaks, as the predicate of a sentence."""
    if not timedelta(0) < entry.ended_at - entry.started_at <= MAX_CORRECTION_SPAN:
        return f"must end after it starts, and within {MAX_CORRECTION_SPAN.days} days"
    return "cannot end in the future" if entry.ended_at > datetime.now(UTC) + MAX_END_LEAD else None


def _append_and_apply(
    connection: sa.Connection, camera: CameraRow, entries: Sequence[LogEntry], attribution: Attribution
) -> list[LogEntry]:
    ranges: list[tuple[datetime, datetime]] = []
    for start, end in sorted((entry.started_at, entry.ended_at) for entry in entries):
        if ranges and start - ranges[-1][1] < MIN_REBUILD_GAP:
            ranges[-1] = ranges[-1][0], max(end, ranges[-1][1])
        else:
            ranges.append((start, end))
    numbered = append_to_log(connection, camera, entries, attribution)
    for start, end in ranges:
        apply_correction_log(connection, camera, start, end)
    return numbered


def _find_manual_row_end(connection: sa.Connection, camera_id: int, observed_at: datetime) -> datetime | None:
    for observation, end, _ in list(periods.iter_record(connection, camera_id, observed_at, observed_at + SECOND)):
        if observation.corrected and observation.observed_at == observed_at:
            return end
    return None


def _normalize_time(timestamp: datetime) -> datetime:
    return timestamp.astimezone(UTC).replace(microsecond=0)
