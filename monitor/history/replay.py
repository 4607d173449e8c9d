"""Runs an archive of frames through the same pipeline as live captures."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import batched, pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

from tqdm import tqdm

from weathercam.monitor.common.clock import MAX_TIMESTAMP_LEAD
from weathercam.monitor.common.concurrency import map_in_parallel
from weathercam.monitor.common.intervals import select_quantile_gap
from weathercam.monitor.history.archive import Archive, ArchivedFrame, scan_archive
from weathercam.monitor.history.misdated import MAX_TIMEZONE_ERROR, ORIGIN_PREFIX, remove_misdated_observations
from weathercam.monitor.history.replay_removal import compute_archive_id
from weathercam.monitor.pipeline.acquisition import AcquisitionResult, NoImage, analyze_image
from weathercam.monitor.pipeline.ingestion import ingest_past_results
from weathercam.monitor.sites.rebuild import rebuild_site_of_camera
from weathercam.monitor.station import Station
from weathercam.monitor.timeparse.timezones import localize_time
from weathercam.monitor.tracking.camera_state import MAX_INTERVAL_S
from weathercam.monitor.tracking.rebuild import modify_history
from weathercam.recognition.classes import Status
from weathercam.recognition.imaging.decoding import DecodedImage, ImageError
from weathercam.recognition.picture import read_picture
from weathercam.storage.repositories import closed_months, observations, replayed_rows

REPLAY_BATCH_SIZE = 100  # frames per transaction, short enough for a running service to wait for
BATCHES_PER_PRUNE = 100  # about 200 MB of images
INTERVAL_WINDOW_RADIUS = 4  # frames on each side from which a frame's interval is estimated
FUTURE_TIME = "its time is in the future. Check this machine's clock and the camera's `timezone`, which is {zone}"


@dataclass(frozen=True)
class ReplaySummary:
    stored_count: int
    existing_count: int
    skipped_files: list[tuple[str, str]]  # path and reason
    deleted_count: int = 0  # rows of the same frames from a replay in another time zone
    damaged_files: Sequence[tuple[str, str]] = ()  # path and reason; each has an `error` row
    closed_counts: Counter[str] = field(default_factory=Counter)  # of the frames left out, by closed month


def replay_archive(station: Station, camera_name: str, directory: Path) -> ReplaySummary:
    return _replay_frames(
        station, camera_name, directory, partial(scan_archive, directory), lambda frame: read_picture(frame.path)
    )


def replay_video(station: Station, camera_name: str, path: Path, start: datetime) -> ReplaySummary:
    """Sample the video at the camera's interval. `start` is the time of its first frame, in local time if naive."""
    from weathercam.monitor.history.video_file import open_video_file  # only this function needs FFmpeg

    config = station.get_camera_config(camera_name)
    start = start.replace(microsecond=0)
    start_utc = localize_time(start, config.timezone).astimezone(UTC)
    with open_video_file(path) as video:
        offsets_s = video.get_sample_offsets_s(int(config.interval.total_seconds()))
        offsets = [timedelta(seconds=offset_s) for offset_s in offsets_s]

        def scan_in_zone(zone: ZoneInfo) -> Archive:
            first_time = start.replace(tzinfo=start.tzinfo or zone).astimezone(UTC)
            return Archive([ArchivedFrame(first_time + offset, f"{path} at {offset}") for offset in offsets], [])

        def read_frame(frame: ArchivedFrame) -> DecodedImage:
            return video.read_frame((frame.observed_at - start_utc).total_seconds(), max_delay_s=offsets_s.step)

        return _replay_frames(station, camera_name, path, scan_in_zone, read_frame)


def _replay_frames(
    station: Station,
    camera_name: str,
    path: Path,
    scan_in_zone: Callable[[ZoneInfo], Archive],
    read_frame: Callable[[ArchivedFrame], DecodedImage],
) -> ReplaySummary:
    config, model = station.get_camera_config(camera_name), station.model
    archive = scan_in_zone(config.timezone)
    latest_allowed = datetime.now(UTC) + MAX_TIMESTAMP_LEAD
    frames = [frame for frame in archive.frames if frame.observed_at < latest_allowed]
    future_files = [(frame.path, FUTURE_TIME.format(zone=config.timezone)) for frame in archive.frames[len(frames) :]]
    skipped_files = [*archive.skipped, *future_files]
    if not frames:
        return ReplaySummary(stored_count=0, existing_count=0, skipped_files=skipped_files)
    camera, time_range = station.get_camera(camera_name), (frames[0].observed_at, frames[-1].observed_at)
    deleted_count = remove_misdated_observations(station, camera, scan_in_zone, frames)
    with station.database.begin_read() as connection:
        error_times = observations.get_uncorrected_times(connection, camera.id, *time_range, status=Status.ERROR)
        existing_times = observations.get_observation_times(connection, camera.id, *time_range) - error_times
        months = closed_months.list_closed_months(connection, camera.id)
    indices, closed_counts, archive_id = [], Counter[str](), compute_archive_id(path)
    for index, frame in enumerate(frames):
        if month := closed_months.find_month(months, frame.observed_at):
            closed_counts[month.name] += 1
        elif frame.observed_at not in existing_times:
            indices.append(index)
    damaged_files = []

    def analyze_archived_frame(index: int) -> AcquisitionResult:
        frame, interval_s = frames[index], _estimate_frame_interval_s(frames, index, config.interval)
        try:
            return analyze_image(model, config, frame.observed_at, interval_s, read_frame(frame))
        except ImageError as error:
            damaged_files.append((frame.path, str(error)))
            return AcquisitionResult(config, frame.observed_at, interval_s, NoImage(str(error)))

    stored_count = 0
    results = map_in_parallel(analyze_archived_frame, indices, buffer_size=REPLAY_BATCH_SIZE)
    progress = tqdm(results, desc=camera_name, total=len(indices), unit=" frames", delay=1, mininterval=0.5)
    for batch_number, batch in enumerate(batched(progress, REPLAY_BATCH_SIZE, strict=False), start=1):
        image_times = {result.observed_at for result in batch if not isinstance(result.outcome, NoImage)}
        with station.database.begin_write() as connection:
            if replaced_times := sorted(image_times & error_times):
                with modify_history(connection, camera, replaced_times[0], replaced_times[-1]):
                    observations.delete_observations(connection, camera.id, replaced_times, status=Status.ERROR)
            stored_count += ingest_past_results(connection, station, batch, ORIGIN_PREFIX + config.timezone.key)
            new_times = {result.observed_at for result in batch} - (error_times - image_times)
            replayed_rows.set_archive_id(connection, camera.id, new_times, archive_id)
        if batch_number % BATCHES_PER_PRUNE == 0:
            station.prune_images()
    margin = MAX_TIMEZONE_ERROR if deleted_count else timedelta(0)
    rebuild_site_of_camera(station, camera_name, time_range[0] - margin, time_range[1] + margin)
    station.prune_images()
    existing_count = len(frames) - stored_count - closed_counts.total()
    return ReplaySummary(
        stored_count, existing_count, skipped_files, deleted_count, sorted(damaged_files), closed_counts
    )


def _estimate_frame_interval_s(frames: Sequence[ArchivedFrame], index: int, default: timedelta) -> int:
    """Return the upper quartile of nearby gaps, which follows an irregular archive but ignores nights and outages."""
    window = frames[max(0, index - INTERVAL_WINDOW_RADIUS) : index + INTERVAL_WINDOW_RADIUS + 1]
    gaps = [later.observed_at - earlier.observed_at for earlier, later in pairwise(window)] or [default]
    return min(select_quantile_gap((int(gap.total_seconds()) for gap in gaps), quantile=0.75), MAX_INTERVAL_S)
