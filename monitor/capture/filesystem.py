"""Reads an image file, or the newest complete image in a directory that a camera uploads to."""

import heapq
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from PIL import Image

from weathercam.monitor.capture.base import SHORT_RETRY_DELAYS_S, CapturedImage, CaptureError, decode_captured_image
from weathercam.monitor.common.image_files import count_derivative_markers, is_derivative_directory, scan_directory
from weathercam.recognition.imaging.decoding import FORMATS, MAX_BYTES

MAX_CANDIDATES = 8  # newest files to try until one is complete and is not a derivative
MIN_THUMBNAIL_REDUCTION = 1.5  # in both width and height
MAX_FULL_SCAN_FILES = 5000  # beyond this count, directory mtimes decide which files are examined
MAX_UPLOAD_DURATION_S = 60
MAX_THUMBNAIL_DELAY_S = 10  # after its original; a smaller image that arrives later has a new resolution

type Candidate = tuple[float, str]  # arrival time and path


def read_uploaded_image(source: str) -> CapturedImage:
    try:
        return _read_newest_complete_image(source) if Path(source).is_dir() else _read_image_file(source)
    except OSError as error:
        reason = f"cannot read {error.filename or source}: {error.strerror}"
        raise CaptureError(reason, retry_delays_s=SHORT_RETRY_DELAYS_S) from None


def _read_image_file(path: str) -> CapturedImage:
    with Path(path).open("rb") as file:
        stat = os.fstat(file.fileno())
        data = file.read(min(stat.st_size, MAX_BYTES) + 1)
    return CapturedImage(decode_captured_image(data), datetime.fromtimestamp(stat.st_mtime, UTC))


def _read_newest_complete_image(directory: str) -> CapturedImage:
    errors: list[Exception] = []
    candidates = _NewestImageSearch(directory).candidates
    for _, path in _exclude_derivatives(candidates):
        try:
            return _read_image_file(path)
        except (CaptureError, FileNotFoundError) as error:  # still being written, or moved since the scan
            errors.append(error)
    raise errors[0] if errors else CaptureError(f"there is no image in {directory}")


def _exclude_derivatives(candidates: list[Candidate]) -> Iterator[Candidate]:
    """Omit files that are named as derivatives, and those much smaller than an image that arrived with them."""
    min_marker_count = min((count_derivative_markers(path) for _, path in candidates), default=0)
    originals = [candidate for candidate in candidates if count_derivative_markers(candidate[1]) == min_marker_count]
    for index, (arrived_at, path) in enumerate(originals):
        earlier_paths = [other for time, other in originals[index + 1 :] if arrived_at - time < MAX_THUMBNAIL_DELAY_S]
        if not any(_is_reduced_copy(path, other) for other in earlier_paths):
            yield arrived_at, path


def _is_reduced_copy(path: str, original_path: str) -> bool:
    try:
        with Image.open(path, formats=FORMATS) as image, Image.open(original_path, formats=FORMATS) as original:
            return min(original.width / image.width, original.height / image.height) >= MIN_THUMBNAIL_REDUCTION
    except OSError, ValueError, Image.DecompressionBombError:
        return False


class _NewestImageSearch:
    """Finds the newest images without calling `stat` on every old file."""

    def __init__(self, root: str) -> None:
        self.candidates: list[Candidate] = []  # newest first
        self._scanned_count = 0
        self._scan_directory(root, Path(root).stat())

    def _scan_directory(self, directory: str, directory_stat: os.stat_result) -> None:
        subdirectories, image_paths = scan_directory(directory)
        if not self._is_older_than_candidates(directory_stat):
            self._scanned_count += len(image_paths)
            newest_files = _find_newest_files(image_paths, directory_stat)
            self.candidates = heapq.nlargest(MAX_CANDIDATES, self.candidates + newest_files)
        # On filesystems where st_nlink is 2 plus the number of subdirectories, it identifies leaf directories.
        has_link_counts = directory_stat.st_nlink == 2 + len(subdirectories)
        stats = dict(_stat_files(subdirectories))
        for path in sorted(stats, key=lambda path: (stats[path].st_mtime, path), reverse=True):
            if image_paths and is_derivative_directory(path):  # a batch of thumbnails would displace every original
                continue
            if not (has_link_counts and stats[path].st_nlink == 2 and self._is_older_than_candidates(stats[path])):
                with suppress(FileNotFoundError, PermissionError):  # deleted since the scan, or lost+found
                    self._scan_directory(path, stats[path])

    def _is_older_than_candidates(self, directory_stat: os.stat_result) -> bool:
        if self._scanned_count <= MAX_FULL_SCAN_FILES or not self.candidates:
            return False
        oldest_arrival, _ = self.candidates[-1]
        return directory_stat.st_mtime < oldest_arrival


def _find_newest_files(paths: list[str], directory_stat: os.stat_result) -> list[Candidate]:
    if len(paths) > MAX_FULL_SCAN_FILES:
        last_by_name = list(_stat_files(heapq.nlargest(MAX_CANDIDATES, paths)))
        # Names sort by time if the directory has not changed since one of the last files by name was written.
        written_at = (min(stat.st_ctime, stat.st_mtime + MAX_UPLOAD_DURATION_S) for _, stat in last_by_name)
        if any(directory_stat.st_mtime <= timestamp for timestamp in written_at):
            return [(_get_arrival_time(stat), path) for path, stat in last_by_name]
    return heapq.nlargest(MAX_CANDIDATES, ((_get_arrival_time(stat), path) for path, stat in _stat_files(paths)))


def _get_arrival_time(stat: os.stat_result) -> float:
    """Cap the mtime at the ctime, so that a file dated in the future does not hide later uploads."""
    return min(stat.st_mtime, stat.st_ctime)


def _stat_files(paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    for path in paths:
        try:
            yield path, os.stat(path)  # noqa: PTH116 (a Path for each would triple the time)
        except FileNotFoundError:
            continue
