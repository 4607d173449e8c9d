"""Rows that an earlier replay stored at the wrong times, because the camera had another time zone."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import batched
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from weathercam.monitor.common.clock import MAX_COLLISION_OFFSET, SECOND, find_free_timestamp
from weathercam.monitor.history.archive import Archive, ArchivedFrame
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.rebuild import modify_history
from weathercam.storage.repositories import observations
from weathercam.storage.repositories.cameras import CameraRow

ORIGIN_PREFIX = "replay "  # followed by the zone in which the timestamps were read and, for a moved row, " +SECONDS"
MAX_TIMEZONE_ERROR = timedelta(hours=27)  # offsets range from UTC-12 to UTC+14
BATCH_SIZE = 100  # rows per transaction


def remove_misdated_observations(
    station: Station, camera: CameraRow, scan_in_zone: Callable[[ZoneInfo], Archive], frames: Sequence[ArchivedFrame]
) -> int:
    """Delete the rows from a replay of `frames` in another time zone, and return their number.

    A misdated row of another directory may occupy the correct time of a frame. It is moved by a second or so, and
    remains until that directory is replayed.
    """
    deleted_count, correct_frames, reserved_times = 0, set(frames), {frame.observed_at for frame in frames}
    with station.database.begin_read() as connection:
        start, end = frames[0].observed_at - MAX_TIMEZONE_ERROR, frames[-1].observed_at + MAX_TIMEZONE_ERROR
        origins = observations.get_uncorrected_origins(connection, camera.id, start, end)
    for origin in sorted(origin for origin in origins if origin.startswith(ORIGIN_PREFIX)):
        zone_key, offset = parse_origin(origin)
        if zone_key == camera.zone.key and not offset:
            continue
        old_frames = scan_in_zone(ZoneInfo(zone_key)).frames
        moved_frames = {ArchivedFrame(frame.observed_at + offset, frame.path) for frame in old_frames}
        misdated_times = sorted(frame.observed_at for frame in moved_frames - correct_frames)
        for times in batched(misdated_times, BATCH_SIZE, strict=False):
            with station.database.begin_write() as connection, modify_history(connection, camera, times[0], times[-1]):
                deleted_count += _delete_rows(connection, station, camera, times, origin)
        with station.database.begin_read() as connection:
            occupied_times = observations.get_uncorrected_times(connection, camera.id, start, end, origin=origin)
        blocked_times = occupied_times & {frame.observed_at for frame in correct_frames - moved_frames}
        for times in batched(sorted(blocked_times), BATCH_SIZE, strict=False):
            deleted_count += _vacate_times(station, camera, times, origin, reserved_times)
    return deleted_count


def _vacate_times(
    station: Station, camera: CameraRow, times: Sequence[datetime], origin: str, reserved_times: set[datetime]
) -> int:
    """Move the rows at `times` to free seconds. Delete those that have none, and return their number."""
    deleted_count, (zone_key, offset), end = 0, parse_origin(origin), times[-1] + MAX_COLLISION_OFFSET
    with station.database.begin_write() as connection, modify_history(connection, camera, times[0], end):
        used_times = observations.get_observation_times(connection, camera.id, times[0], end)
        used_times |= {time for time in reserved_times if times[0] <= time <= end}
        for old_time in times:
            if new_time := find_free_timestamp(old_time, MAX_COLLISION_OFFSET, used_times):
                new_origin = f"{ORIGIN_PREFIX}{zone_key} +{(offset + new_time - old_time) // SECOND}"
                observations.move_observation(connection, camera, old_time, new_time, new_origin)
                station.image_store.move_file(camera.id, old_time, new_time)
                used_times.add(new_time)
            else:
                deleted_count += _delete_rows(connection, station, camera, [old_time], origin)
    return deleted_count


def _delete_rows(
    connection: sa.Connection, station: Station, camera: CameraRow, times: Sequence[datetime], origin: str
) -> int:
    deleted_times = observations.delete_observations(connection, camera.id, times, origin=origin)
    for observed_at in deleted_times:
        station.image_store.delete_file(camera.id, observed_at)
    return len(deleted_times)


def parse_origin(origin: str) -> tuple[str, timedelta]:
    """Return the zone's key, and the offset by which the row has been moved."""
    zone_key, _, offset_s = origin.removeprefix(ORIGIN_PREFIX).partition(" +")
    return zone_key, int(offset_s or 0) * SECOND
