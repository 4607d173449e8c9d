"""Stores label records on a camera's frames."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from operator import attrgetter

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.matching import NO_FRAME, FrameMatcher, SkipReasons
from weathercam.monitor.labels.plausibility import describe_implausible_labels
from weathercam.monitor.labels.readers.files import LabelReader
from weathercam.monitor.labels.records import LabelRecord
from weathercam.recognition.classes import DRY, FAIR_WEATHER, FOG, FOG_BELOW_M, Status, infer_label_from_visibility
from weathercam.storage.database.connection import Database
from weathercam.storage.repositories import cameras, labels, observations
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.labels import ObservationLabels
from weathercam.storage.timestamps import format_timestamp

MORE_SPECIFIC_LABEL = "dry, where the frame has a more specific label"


def get_frame_time_range(database: Database, camera: CameraRow) -> tuple[datetime, datetime]:
    """Return `observed_at` of the first and the last frame of `camera`."""
    with database.begin_read() as connection:
        if time_range := observations.get_time_range(connection, camera.id):
            return time_range
    raise StationError(f'"{camera.name}" has no frames to label yet. Use `weathercam replay` or `run` first.')


def import_labels(
    database: Database,
    camera: CameraRow,
    reader: LabelReader,
    *,
    tolerance: timedelta,
    dry_run: bool,
    confirm: Callable[[str], bool] | None = None,
    entered_records: Collection[LabelRecord] = (),
    replace_existing: bool = True,
) -> list[str]:
    """Store `reader.records` on the matching frames in one transaction, and return the summary lines.

    Implausible labels raise StationError, unless `confirm` returns True for the warning that describes them.
    `entered_records` also go into the camera's record, so they are not reported as skipped if they match no frame.
    Without `replace_existing`, frames that already have a label are left as they are.
    """
    if entered_records:
        with database.begin_read() as connection:
            if not observations.get_time_range(connection, camera.id):
                return reader.summary_lines + reader.skipped.format_lines()
    first_frame_at, last_frame_at = get_frame_time_range(database, camera)
    start = min((record.observed_at for record in reader.records), default=first_frame_at)
    end = max((record.ended_at or record.observed_at for record in reader.records), default=first_frame_at)
    with database.begin_read() as connection:
        frames = labels.list_observation_labels(connection, camera.id, start - tolerance, end + tolerance)
    matcher = FrameMatcher(frames, tolerance)
    visibility, visibility_skips = matcher.match_records(reader.records, attrgetter("visibility_m"))
    weather, weather_skips = _match_weather(matcher, reader.records, visibility)
    if not replace_existing:
        labelled_frames = {frame for frame in frames if frame.weather or frame.visibility_m is not None}
        weather = {frame: value for frame, value in weather.items() if frame not in labelled_frames}
        visibility = {frame: value for frame, value in visibility.items() if frame not in labelled_frames}
    new_weather = {frame.id: value for frame, value in weather.items() if value != frame.weather}
    new_visibility = {frame.id: value for frame, value in visibility.items() if value != frame.visibility_m}
    warning = describe_implausible_labels(reader.records, weather, visibility)
    if (new_weather or new_visibility) and not dry_run:
        if warning and not (confirm and confirm(warning)):
            raise StationError(f"{warning} Nothing was imported. If the labels are correct, repeat with --yes.")
        with database.begin_write() as connection:
            cameras.lock_camera(connection, camera.id)
            labels.set_weather_labels(connection, new_weather)
            labels.set_visibility_labels(connection, new_visibility)

    for record in reader.records:
        if record not in entered_records and (reason := _get_skip_reason(record, weather_skips, visibility_skips)):
            reader.skipped.add(reason)
    bands = {frame: infer_label_from_visibility(metres) or "mist" for frame, metres in visibility.items()}
    lines = reader.summary_lines + _summarize_labels("Weather", weather, changed_count=len(new_weather))
    lines += _summarize_labels("Visibility", bands, changed_count=len(new_visibility))
    if warning:
        lines.append(f"Warning: {warning}")
    if not (weather or visibility):
        lines.append("No frame was labelled.")
        if NO_FRAME in {*weather_skips.values(), *visibility_skips.values()}:
            for name, first_at, last_at in (("reports", start, end), ("frames", first_frame_at, last_frame_at)):
                lines.append(f"The {name} run from {format_timestamp(first_at)} to {format_timestamp(last_at)}.")
    if skipped_lines := reader.skipped.format_lines():
        lines += ["Skipped:", *skipped_lines]
    return [*lines, "This was a dry run: nothing was stored."] if dry_run else lines


def _match_weather(
    matcher: FrameMatcher, records: Sequence[LabelRecord], visibility: dict[ObservationLabels, int]
) -> tuple[dict[ObservationLabels, str], SkipReasons]:
    """Match the weather of `records`. A gauge detects neither fog nor cloud, so `DRY` never replaces those labels."""
    dry_records = [record for record in records if record.weather == DRY]
    other_records = [record for record in records if record.weather != DRY]
    weather, skip_reasons = matcher.match_records(other_records, attrgetter("weather"))
    dry_matches, dry_skip_reasons = matcher.match_records(dry_records, lambda record: record)
    used_records = set()
    for frame, record in dry_matches.items():
        visibility_m = visibility.get(frame, frame.visibility_m)
        is_foggy = visibility_m is not None and visibility_m < FOG_BELOW_M
        if not (frame in weather or is_foggy or frame.weather in (*FAIR_WEATHER, FOG)):
            weather[frame] = DRY
            used_records.add(record)
    dry_skip_reasons |= dict.fromkeys(set(dry_matches.values()) - used_records, MORE_SPECIFIC_LABEL)
    return weather, skip_reasons | dry_skip_reasons


def _get_skip_reason(record: LabelRecord, weather_skips: SkipReasons, visibility_skips: SkipReasons) -> str | None:
    """Return None if the weather or the visibility of `record` labelled a frame."""
    is_weather_used = record.weather and record not in weather_skips
    is_visibility_used = record.visibility_m is not None and record not in visibility_skips
    return None if is_weather_used or is_visibility_used else weather_skips.get(record) or visibility_skips.get(record)


def _summarize_labels(title: str, frame_labels: dict[ObservationLabels, str], *, changed_count: int) -> list[str]:
    if not (counts := Counter(frame_labels.values())):
        return []
    lines = [f"{title}: {counts.total():,} frames labelled, {changed_count:,} changed: {_format_counts(counts)}"]
    if statuses := Counter(frame.status for frame in frame_labels if frame.status != Status.OK):
        lines.append(f"  Training skips {statuses.total():,} of these frames: {_format_counts(statuses)}")
    return lines


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
