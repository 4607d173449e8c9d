"""Removes the observations that replays of one directory or video file stored."""

import os
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from weathercam.monitor.common.clock import SECOND
from weathercam.monitor.history import corrections
from weathercam.monitor.history.archive import scan_archive
from weathercam.monitor.history.attribution import Attribution, append_to_log
from weathercam.monitor.history.misdated import BATCH_SIZE, parse_origin
from weathercam.monitor.sites.rebuild import rebuild_site_of_camera
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.camera_state import load_state, save_state
from weathercam.monitor.tracking.rebuild import lock_intact_camera, modify_history
from weathercam.monitor.tracking.sun_check import SunCheck
from weathercam.storage.database.connection import BULK_TIMEOUT_S
from weathercam.storage.database.tables import SCOPE_ARCHIVE, SCOPE_LIVE
from weathercam.storage.repositories import closed_months, observations, replayed_rows
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.corrections import LogAction, LogEntry, list_active_corrections
from weathercam.storage.repositories.recognition_state import save_recognition_state
from weathercam.storage.repositories.replayed_rows import ReplayedRow


@dataclass(frozen=True)
class RemovalPlan:
    rows: list[ReplayedRow]  # in time order
    closed_counts: Counter[str]  # of the rows that remain, by closed month


def compute_archive_id(path: Path) -> int:
    return zlib.crc32(os.fsencode(path.resolve()))


def plan_removal(station: Station, camera: CameraRow, path: Path) -> RemovalPlan:
    """Select the rows that replays of `path` stored.

    If `path` is a directory, select only the frames that it has now: a mount point may have held other archives.
    Release 0.1.0 stored no `archive_id`, so its rows are matched by time alone.
    """
    archive_id = compute_archive_id(path)
    with station.database.begin_read() as connection:
        rows = replayed_rows.list_replayed_rows(connection, camera.id, archive_id, include_unknown=path.is_dir())
        months = closed_months.list_closed_months(connection, camera.id)
    if path.is_dir():
        times_by_origin = {origin: _scan_times(path, origin) for origin in {row.origin for row in rows}}
        rows = [row for row in rows if row.observed_at in times_by_origin[row.origin]]
    plan = RemovalPlan([], Counter())
    for row in rows:
        if month := closed_months.find_month(months, row.observed_at):
            plan.closed_counts[month.name] += 1
        else:
            plan.rows.append(row)
    return plan


def remove_replay(station: Station, camera: CameraRow, rows: Sequence[ReplayedRow], attribution: Attribution) -> int:
    """Delete `rows` with their features, labels and images, and undo their frame corrections. Return their number."""
    first, last = rows[0].observed_at, rows[-1].observed_at
    with station.database.begin_write(timeout_s=BULK_TIMEOUT_S) as connection:
        camera = lock_intact_camera(connection, camera.id)
        times = {row.observed_at for row in rows}
        entries = list_active_corrections(connection, camera.id, first, last + SECOND)
        frame_entries = [entry for entry in entries if entry.action == LogAction.FRAME and entry.started_at in times]
        corrections.undo_entries(connection, camera, frame_entries, attribution)
        append_to_log(connection, camera, [LogEntry(LogAction.REMOVE, first, last + SECOND)], attribution)
        _reset_recognition_state(connection, camera, rows)
    deleted_count = 0
    for batch in batched((row.observed_at for row in rows), BATCH_SIZE, strict=False):
        with station.database.begin_write() as connection, modify_history(connection, camera, batch[0], batch[-1]):
            deleted_times = observations.delete_observations(connection, camera.id, batch)
        for observed_at in deleted_times:
            station.image_store.delete_file(camera.id, observed_at)
        deleted_count += len(deleted_times)
    rebuild_site_of_camera(station, camera.name, first, last)
    return deleted_count


def _reset_recognition_state(connection: sa.Connection, camera: CameraRow, rows: Sequence[ReplayedRow]) -> None:
    """Discard the reference view that `rows` contributed to. Frames older than the newest leave the live one intact."""
    save_recognition_state(connection, camera.id, SCOPE_ARCHIVE)
    if not replayed_rows.was_stored_out_of_order(connection, camera.id, rows[-1]):
        save_recognition_state(connection, camera.id, SCOPE_LIVE)
        state = load_state(camera)
        state.sun_check = SunCheck()
        save_state(connection, camera.id, state)


def _scan_times(directory: Path, origin: str) -> set[datetime]:
    zone_key, offset = parse_origin(origin)
    return {frame.observed_at + offset for frame in scan_archive(directory, ZoneInfo(zone_key)).frames}
