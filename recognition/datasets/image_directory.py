"""Image datasets in which a directory name is the label."""

import logging
import re
from collections import Counter
from pathlib import Path

from weathercam.recognition.classes import CLASS_SYNONYMS, CLEAR, NO_FOG
from weathercam.recognition.imaging.formats import (
    IMAGE_SUFFIXES,
    SYSTEM_DIRECTORIES,
    UNSUPPORTED_FORMAT_HINT,
    UNSUPPORTED_SUFFIXES,
)

log = logging.getLogger(__name__)

CLASS_BY_DIRECTORY_NAME = {
    **{synonym: name for name, synonyms in CLASS_SYNONYMS.items() for synonym in (name, *synonyms)},
    "shine": CLEAR,
    **dict.fromkeys((NO_FOG, "nofog", "non_fog", "not_fog", "not_foggy"), NO_FOG),
}


class DatasetError(ValueError):
    """A directory does not contain the required labelled images."""


def list_labelled_files(directory: Path) -> dict[Path, str]:
    """Return the class of each image under `directory`, in natural order of paths.

    The class is the outermost directory on the path that names a weather class, as in `Fog/2024/1.JPG` or
    `north/fog/1.jpg`. Otherwise it is the directory at the depth of those names, or where the paths first diverge.
    """
    if not directory.is_dir():
        raise DatasetError(f"{directory} is not a directory")
    # rglob does not follow symbolic links, so each child is searched separately: a class directory may be a link.
    files = (file.relative_to(directory) for child in directory.iterdir() for file in (child, *child.rglob("*")))
    images = sorted(filter(_is_image_file, files), key=_get_natural_sort_key)
    parents = {
        file: [_normalize_name(name) for name in file.parts[:-1]]
        for file in images
        if file.suffix.lower() in IMAGE_SUFFIXES
    }
    if unsupported_count := len(images) - len(parents):
        log.warning("%s: skipped %d images. %s", directory, unsupported_count, UNSUPPORTED_FORMAT_HINT)

    class_depth = _find_class_depth([names for names in parents.values() if names])
    labels = {}
    for file, names in parents.items():
        known_classes = [CLASS_BY_DIRECTORY_NAME[name] for name in names if name in CLASS_BY_DIRECTORY_NAME]
        if candidates := known_classes or names[class_depth:]:
            labels[directory / file] = candidates[0]
    if not labels:
        raise DatasetError(f"{directory} has no images in class directories, such as {directory / 'fog' / '1.jpg'}")
    if unlabelled_count := len(parents) - len(labels):
        log.warning("%s: skipped %d images outside any class directory", directory, unlabelled_count)
    return labels


def _find_class_depth(paths: list[list[str]]) -> int:
    depths = Counter(depth for names in paths for depth, name in enumerate(names) if name in CLASS_BY_DIRECTORY_NAME)
    if depths:
        return depths.most_common(1)[0][0]
    return next((depth for depth, names in enumerate(zip(*paths, strict=False)) if len(set(names)) > 1), 0)


def _is_image_file(file: Path) -> bool:
    is_hidden = any(part.startswith(".") or part in SYSTEM_DIRECTORIES for part in file.parts)
    return file.suffix.lower() in IMAGE_SUFFIXES + UNSUPPORTED_SUFFIXES and not is_hidden


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def _get_natural_sort_key(file: Path) -> str:
    """Sort 2.jpg before 10.jpg, so that numbered frames stay in time order."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.as_posix().casefold())
