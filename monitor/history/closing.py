"""Closing and reopening a camera's months."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime

import sqlalchemy as sa

from weathercam.monitor.common.clock import SECOND
from weathercam.monitor.errors import StationError
from weathercam.monitor.history.attribution import Attribution, append_to_log
from weathercam.monitor.pipeline.spool import count_spooled_frames
from weathercam.monitor.reports.monthly import collect_snapshot, get_local_month
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.rebuild import apply_correction_log, lock_intact_camera, rebuild_episodes
from weathercam.storage.database.connection import BULK_TIMEOUT_S
from weathercam.storage.repositories import closed_months, episodes, totals
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.closed_months import LocalMonth
from weathercam.storage.repositories.corrections import LogAction, LogEntry


def close_month(station: Station, camera_name: str, first_date: date, attribution: Attribution) -> bool:
    """Close the month that starts on `first_date`. Return False if it was already closed."""
    with lock_record(station, camera_name) as (connection, camera):
        month = get_local_month(camera, first_date)
        if month in closed_months.list_closed_months(connection, camera.id):
            return False
        if month.ended_at > datetime.now(UTC):
            raise StationError(f"{month.name} cannot be closed until it has ended in {camera.zone.key}")
        _require_no_spooled_frames(station, camera.name, month)
        if started_at := episodes.find_open_episode_start(connection, camera.id, month.ended_at):
            rebuild_episodes(connection, camera.id, started_at, started_at)  # ends it if the camera has stopped
        if started_at := episodes.find_open_episode_start(connection, camera.id, month.ended_at):
            raise StationError(
                f"{month.name} cannot be closed yet: the episode that started at "
                f"{started_at.astimezone(camera.zone):%Y-%m-%d %H:%M} has not ended"
            )
        append_to_log(connection, camera, [LogEntry(LogAction.CLOSE, month.started_at, month.ended_at)], attribution)
        snapshot = collect_snapshot(connection, camera, first_date)
        closed_months.insert_closed_month(connection, camera.id, month, snapshot)
        episodes.update_frozen_onsets(connection, camera.id)
    return True


def reopen_month(station: Station, camera_name: str, first_date: date, attribution: Attribution) -> None:
    """Reopen the month, and apply what has changed since in its neighbours and in the camera's position."""
    with lock_record(station, camera_name) as (connection, camera):
        month, closed = get_local_month(camera, first_date), closed_months.list_closed_months(connection, camera.id)
        if month not in closed:
            names = ", ".join(closed_month.name for closed_month in closed) or "none"
            raise StationError(f'{month.name} is not closed. The closed months of "{camera.name}" are: {names}')
        closed_months.delete_closed_month(connection, camera.id, month)
        episodes.update_frozen_onsets(connection, camera.id)
        totals.rebuild_month(connection, camera, first_date)
        apply_correction_log(connection, camera, month.started_at, month.ended_at)
        append_to_log(connection, camera, [LogEntry(LogAction.REOPEN, month.started_at, month.ended_at)], attribution)


@contextmanager
def lock_record(station: Station, camera_name: str) -> Iterator[tuple[sa.Connection, CameraRow]]:
    camera_id = station.get_camera(camera_name).id
    with station.database.begin_write(timeout_s=BULK_TIMEOUT_S) as connection:
        yield connection, lock_intact_camera(connection, camera_id)


def find_closed_month(months: Iterable[LocalMonth], entry: LogEntry) -> LocalMonth | None:
    """Return the first of `months` that `entry` would change. A frame belongs to the month in which it was taken."""
    end = entry.started_at + SECOND if entry.action == LogAction.FRAME else entry.ended_at
    return next((month for month in months if month.overlaps(entry.started_at, end)), None)


def require_open_months(connection: sa.Connection, camera: CameraRow, entries: Sequence[LogEntry]) -> None:
    months = closed_months.list_closed_months(connection, camera.id)
    for entry in entries:
        if month := find_closed_month(months, entry):
            raise StationError(
                f'{month.name} is closed for "{camera.name}", so nothing was changed. '
                f"Reopen it first: weathercam close CAMERA --month {month.name} --reopen"
            )


def _require_no_spooled_frames(station: Station, camera_name: str, month: LocalMonth) -> None:
    """Ingestion discards the frames of a closed month, so closing it first would lose them."""
    site = station.config.sites.get(camera_name)
    camera_names = site.camera_names if site else (camera_name,)
    if frame_count := count_spooled_frames(station.spool_directory, camera_names, month.started_at, month.ended_at):
        raise StationError(
            f"{month.name} cannot be closed yet: the spool in {station.spool_directory} has {frame_count:,} of its "
            "frames. `weathercam run` or `weathercam once` stores them"
        )
