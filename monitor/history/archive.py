"""Scans a directory of archived images and determines the capture time of each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

from PIL import ExifTags, Image

from weathercam.monitor.common.image_files import count_derivative_markers, iter_image_files
from weathercam.monitor.errors import StationError
from weathercam.monitor.timeparse.dates import DateOrder, find_ambiguous_text, select_date_orders
from weathercam.monitor.timeparse.filenames import FilenameTimestamp, parse_filename_timestamp
from weathercam.monitor.timeparse.timezones import count_occurrences, resolve_repeated_hour, resolve_timezone_name
from weathercam.recognition.imaging.decoding import read_exif_tags
from weathercam.recognition.imaging.formats import UNSUPPORTED_FORMAT_HINT, UNSUPPORTED_SUFFIXES

NO_TIMESTAMP = "no date and time in its name or its EXIF data"
INVALID_EXIF_TIME = "no date and time in its name, and its EXIF time is invalid"
SEQUENCE_NUMBER = "the number in its name is a counter and not a time of day, and its EXIF data has no time"
DUPLICATE_TIMESTAMP = "another image has the same time"
DERIVATIVE = "its name marks it as a thumbnail, or as an infrared or annotated copy"
NONEXISTENT_TIME = (
    "clocks in {zone} skipped its time. If the camera keeps standard time all year, "
    'set its `timezone` to a fixed one, such as "Etc/GMT-1" for UTC+1, and replay again'
)
EXIF_TIME_TAGS = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
    (ExifTags.Base.DateTime, ExifTags.Base.OffsetTime),
)
MTIME_TOLERANCE_S = 900  # an mtime this close to a candidate capture time is assumed to be the original
MAX_INVALID_TIME_FRACTION = 0.2  # at least 25% of a long sequence is invalid as a time: 0060 to 0099
SEQUENCE_START_TIMES = (time(0, 1), time(0, 0, 1))  # 0001 and 000001
_DIGIT_MASK = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True, slots=True)
class ArchivedFrame:
    observed_at: datetime
    path: str


@dataclass(frozen=True)
class Archive:
    frames: list[ArchivedFrame]  # strictly ascending by `observed_at`
    skipped: list[tuple[str, str]]  # (path, reason)


def scan_archive(directory: Path, zone: ZoneInfo) -> Archive:
    """Date each image by its path, or else by EXIF. A time without a UTC offset is interpreted in `zone`."""
    dated_frames, repeated_hour_frames, skipped = [], [], []
    for path, timestamp in _read_timestamps(directory, zone):
        if isinstance(timestamp, str):
            skipped.append((path, timestamp))
            continue
        local_time = timestamp.replace(tzinfo=timestamp.tzinfo or zone)
        match count_occurrences(local_time):
            case 0:
                skipped.append((path, NONEXISTENT_TIME.format(zone=zone)))
            case 1:
                dated_frames.append(ArchivedFrame(local_time.astimezone(UTC), path))
            case 2:
                repeated_hour_frames.append(ArchivedFrame(local_time, path))
    if not (dated_frames or repeated_hour_frames or any(reason != UNSUPPORTED_FORMAT_HINT for _, reason in skipped)):
        raise StationError(f"there is no JPEG, PNG, WebP, BMP or GIF image in {directory}")
    dated_frames += _resolve_repeated_hours(repeated_hour_frames)
    min_marker_count = min((count_derivative_markers(frame.path) for frame in dated_frames), default=0)
    derivative_paths = {frame.path for frame in dated_frames if count_derivative_markers(frame.path) > min_marker_count}
    skipped += ((path, DERIVATIVE) for path in sorted(derivative_paths))
    dated_frames = [frame for frame in dated_frames if frame.path not in derivative_paths]
    dated_frames.sort(key=lambda frame: frame.observed_at)
    frames: list[ArchivedFrame] = []
    for _, group in groupby(dated_frames, lambda frame: frame.observed_at):
        if len(copies := list(group)) > 1:  # the original is larger than its thumbnail, and a copy has a longer name
            copies.sort(key=lambda frame: (-Path(frame.path).stat().st_size, len(frame.path)))
        frames.append(copies[0])
        skipped += ((frame.path, DUPLICATE_TIMESTAMP) for frame in copies[1:])
    return Archive(frames, skipped)


def _read_timestamps(directory: Path, zone: ZoneInfo) -> Iterator[tuple[str, datetime | str]]:
    """Yield each image's path with its timestamp or its skip reason. Ambiguous names are resolved together, last."""
    latest = datetime.now(UTC) + timedelta(days=1)
    root = directory.absolute()
    # Parse the last three components of `root` too: they may be the year, the month and the day.
    prefix_length = len(str(root.parents[2] if len(root.parents) > 2 else root.anchor))
    unresolved: dict[str, FilenameTimestamp] = {}
    undated_paths = []
    for path in iter_image_files(root):
        timestamp = parse_filename_timestamp(path[prefix_length:].rpartition(".")[0], latest)
        if path.lower().endswith(UNSUPPORTED_SUFFIXES):
            yield path, UNSUPPORTED_FORMAT_HINT
        elif not (timestamp and timestamp.is_certain) and (exif_time := _read_exif_timestamp(path)):
            yield path, exif_time
        elif not timestamp:
            undated_paths.append(path)
            yield path, INVALID_EXIF_TIME if _read_exif_time_texts(path) else NO_TIMESTAMP
        elif timestamp == FilenameTimestamp({DateOrder.YEAR_FIRST: timestamp.first_candidate}):
            yield path, timestamp.first_candidate
        else:
            unresolved[path] = timestamp
    for path in _find_sequence_numbers(unresolved, undated_paths):
        del unresolved[path]
        yield path, SEQUENCE_NUMBER
    order = _infer_date_order(unresolved)
    # One invalid offset, such as -0099, shows that all negative offsets are sequence numbers.
    has_invalid_offset = any(timestamp.offset_text and not timestamp.fixed_zone for timestamp in unresolved.values())
    for path, timestamp in unresolved.items():
        local_time = timestamp.candidates.get(order, timestamp.first_candidate)
        if abbreviation := timestamp.zone_abbreviation.lower():
            local_time = local_time.replace(tzinfo=resolve_timezone_name(abbreviation, zone, local_time.year))
        elif not (has_invalid_offset and timestamp.offset_text.startswith("-")):
            local_time = local_time.replace(tzinfo=timestamp.fixed_zone)
        yield path, local_time


def _find_sequence_numbers(timestamps: dict[str, FilenameTimestamp], undated_paths: list[str]) -> Iterator[str]:
    """Yield the paths whose apparent time of day is a sequence number, as in 2024-05-21/0001.jpg.

    Among paths that differ only in digits, a short sequence starts at 1 and stays within hour 0, and a long one
    includes numbers that are invalid as times.
    """
    times_by_pattern: defaultdict[str, dict[str, time]] = defaultdict(dict)
    for path, timestamp in timestamps.items():
        if not timestamp.is_certain and not timestamp.offset_text:
            times_by_pattern[path.translate(_DIGIT_MASK)][path] = timestamp.first_candidate.time()
    invalid_counts = Counter(path.translate(_DIGIT_MASK) for path in undated_paths)
    for pattern, times in times_by_pattern.items():
        is_short = max(times.values()).hour == 0 and any(start in times.values() for start in SEQUENCE_START_TIMES)
        if is_short or invalid_counts[pattern] > MAX_INVALID_TIME_FRACTION * (invalid_counts[pattern] + len(times)):
            yield from times


def _infer_date_order(timestamps: dict[str, FilenameTimestamp]) -> DateOrder:
    """Return the only order that is valid for all `timestamps`. EXIF data breaks a tie."""
    candidates = {path: timestamp.candidates for path, timestamp in timestamps.items()}
    if not (ambiguous_path := find_ambiguous_text(candidates)):
        return DateOrder.YEAR_FIRST
    times = candidates[ambiguous_path]
    orders = select_date_orders(set(times), candidates)
    if len(orders) > 1 and (exif_time := _read_exif_timestamp(ambiguous_path)):
        orders = {order for order in orders if abs(times[order] - exif_time.replace(tzinfo=None)) < timedelta(days=1)}
    if len(orders) != 1:
        dates = " or ".join(f"{day:%d %B %Y} ({order.name.replace('_', ' ').lower()})" for order, day in times.items())
        raise StationError(
            f"the date order is ambiguous: {ambiguous_path} could be {dates}, and the other file names do not "
            "determine it; rename the files year first, as in 2026-01-31_07-05-00.jpg"
        )
    return orders.pop()


def _read_exif_timestamp(path: str) -> datetime | None:
    for text in _read_exif_time_texts(path):
        if timestamp := parse_filename_timestamp(text.replace(":", "-"), datetime.now(UTC)):
            return timestamp.first_candidate.replace(tzinfo=timestamp.fixed_zone)
    return None


def _read_exif_time_texts(path: str) -> list[str]:
    """Return the values of the EXIF_TIME_TAGS that are present, each followed by its offset."""
    try:
        with Image.open(path) as image:
            tags = read_exif_tags(image, [tag for tag_pair in EXIF_TIME_TAGS for tag in tag_pair])
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return []
    texts = ("".join(str(tags.get(tag, "")).strip("\0 ") for tag in tag_pair) for tag_pair in EXIF_TIME_TAGS)
    return [text for text in texts if text]


def _resolve_repeated_hours(frames: list[ArchivedFrame]) -> Iterator[ArchivedFrame]:
    """Convert `frames` in the hour that repeats at the end of DST to UTC, by mtime if it matches either occurrence.

    Otherwise the paths give the recording order: sequence numbers, or the suffix added to avoid a name collision.
    """
    frames.sort(key=lambda frame: (frame.observed_at.date(), len(frame.path), frame.path))
    for _, group in groupby(frames, lambda frame: frame.observed_at.date()):
        day_frames = list(group)
        fallback_times = resolve_repeated_hour([frame.observed_at for frame in day_frames])
        for frame, fallback_time in zip(day_frames, fallback_times, strict=True):
            mtime_s = Path(frame.path).stat().st_mtime
            occurrences = (frame.observed_at.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
            matching = (utc_time for utc_time in occurrences if abs(utc_time.timestamp() - mtime_s) < MTIME_TOLERANCE_S)
            yield ArchivedFrame(next(matching, fallback_time), frame.path)
