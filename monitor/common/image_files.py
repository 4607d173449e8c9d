"""Lists the image files in a directory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from weathercam.monitor.errors import StationError
from weathercam.recognition.imaging.formats import IMAGE_SUFFIXES, SYSTEM_DIRECTORIES, UNSUPPORTED_SUFFIXES

# Words in a path that mark a thumbnail, a near-infrared twin (PhenoCam) or an annotated copy (ZoneMinder).
_DERIVATIVE_MARKER = re.compile(
    r"(?<![a-z])(?:thumb(?:nail)?s?|tn|previews?|n?ir|infrared|ndvi|analyse)(?![a-z])", re.IGNORECASE
)


class DirectoryListing(NamedTuple):
    subdirectories: list[str]
    image_paths: list[str]


def scan_directory(directory: str, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> DirectoryListing:
    """List one directory, skipping hidden entries and symbolic links to directories."""
    subdirectories, image_paths = [], []
    with os.scandir(directory) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                continue
            if name.lower().endswith(suffixes) and entry.is_file():
                image_paths.append(entry.path)
            elif entry.is_dir(follow_symlinks=False) and name not in SYSTEM_DIRECTORIES:
                subdirectories.append(entry.path)
    return DirectoryListing(subdirectories, image_paths)


def count_derivative_markers(path: str) -> int:
    """Among a camera's images, the originals have the lowest count. It is above 0 if the camera's name is a marker."""
    return len(_DERIVATIVE_MARKER.findall(path))


def is_derivative_directory(path: str) -> bool:
    return bool(_DERIVATIVE_MARKER.fullmatch(path.rpartition(os.sep)[2]))


def iter_image_files(directory: Path) -> Iterator[str]:
    """Yield the path of every image under `directory`, sorted by name, including unsupported formats."""
    pending_directories = [str(directory)]
    while pending_directories:
        try:
            listing = scan_directory(pending_directories.pop(), IMAGE_SUFFIXES + UNSUPPORTED_SUFFIXES)
        except OSError as error:
            raise StationError(f"cannot read the directory {error.filename}: {error.strerror}") from None
        yield from sorted(listing.image_paths)
        pending_directories += sorted(listing.subdirectories, reverse=True)
