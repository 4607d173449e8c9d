"""Reads the data directory, `photos/SET/WEATHER/*.jpg` and `cameras/NAME/{frames,truth.csv}`, and splits it by site."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import cycle
from pathlib import Path

import click
import numpy as np

from weathercam.recognition.classes import FAIR_WEATHER, FOG, NO_FOG, RAIN, SNOW, WEATHER_CLASSES

ALL_CLASSES = frozenset(WEATHER_CLASSES)
CLASSES_BY_LABEL = {name: frozenset({name}) for name in WEATHER_CLASSES} | {
    "dry": frozenset(FAIR_WEATHER),
    NO_FOG: ALL_CLASSES - {FOG},
}
# A crowd's "fog" includes mist and its "rain" a dark sky, so high scores prove nothing. Scores under these rule out.
MAX_CROWD_SCORES = {"score_fog": (0.4, {FOG}), "score_rain": (0.25, {RAIN, SNOW})}
MAX_CAMERAS_AT_ONE_LOCATION = 20  # a "site" with more cameras is a collection of unrelated ones
MAX_FRAMES_PER_LABEL = 100  # of one camera; more frames of one view add little, and the teacher is slow
PHOTO_SITE = "photos"
PHOTO_BATCH_COUNT = 24  # photos enter the folds in batches, each of which is treated like a camera


class MissingClassError(click.ClickException):
    """The data has no example of a weather class or a flag."""


@dataclass(frozen=True)
class Frame:
    path: Path
    label: str  # a weather class, `dry`, `no_fog`, or empty
    possible_classes: frozenset[str]
    light: str = "day"  # or `twilight` or `night`
    observed_at: datetime | None = None  # None for a photo


@dataclass(frozen=True)
class Camera:
    """A fixed camera's frames, oldest first, or a batch of unrelated photos."""

    name: str
    frames: tuple[Frame, ...]

    @property
    def site(self) -> str:
        return self.name.partition("-")[0]

    @property
    def is_fixed(self) -> bool:
        return self.site != PHOTO_SITE


def read_dataset(data_directory: Path, photo_sets: Sequence[str]) -> list[Camera]:
    cameras = [read_camera(path.parent) for path in sorted(data_directory.glob("cameras/*/truth.csv"))]
    photos = [
        Frame(path, path.parent.name, CLASSES_BY_LABEL[path.parent.name])
        for name in photo_sets
        for path in sorted((data_directory / "photos" / name).glob("*/*.jpg"))
        if path.parent.name in WEATHER_CLASSES
    ]
    batches = (tuple(photos[index::PHOTO_BATCH_COUNT]) for index in range(min(PHOTO_BATCH_COUNT, len(photos))))
    return cameras + [Camera(f"{PHOTO_SITE}-{index:02}", batch) for index, batch in enumerate(batches)]


def read_camera(camera_directory: Path) -> Camera:
    with (camera_directory / "truth.csv").open(newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: datetime.fromisoformat(row["observed_at"]))
    return Camera(camera_directory.name, tuple(_parse_row(row, camera_directory / "frames") for row in rows))


def select_training_frames(cameras: Sequence[Camera]) -> list[Camera]:
    """Return `cameras` with at most MAX_FRAMES_PER_LABEL evenly spaced daylight frames of each label."""
    selected = []
    for camera in cameras:
        frames_by_label = defaultdict(list)
        for frame in camera.frames:
            if frame.light == "day":
                frames_by_label[frame.label].append(frame)
        kept = {
            frames[index]
            for frames in frames_by_label.values()
            for index in np.linspace(0, len(frames) - 1, MAX_FRAMES_PER_LABEL).round().astype(int)
        }
        selected.append(Camera(camera.name, tuple(f for f in camera.frames if f.light != "day" or f in kept)))
    return selected


def list_daylight_frames(cameras: Sequence[Camera]) -> list[Frame]:
    """Return the frames that the teacher embeds. A sample's `frame_index` refers to this list."""
    return [frame for camera in cameras for frame in camera.frames if frame.light == "day"]


def assign_folds(cameras: Sequence[Camera], fold_count: int) -> dict[str, int]:
    """Return each camera's fold. A site stays whole, and sites with rain or fog are spread over the folds."""
    cameras_by_site = defaultdict(list)
    for camera in cameras:
        cameras_by_site[camera.site].append(camera)
    units: list[list[Camera]] = []
    for site, members in cameras_by_site.items():
        is_collection = site == PHOTO_SITE or len(members) > MAX_CAMERAS_AT_ONE_LOCATION
        units += [[camera] for camera in members] if is_collection else [members]

    def get_priority(unit: list[Camera]) -> tuple[bool, bool, bool, int]:
        labels = [frame.label for camera in unit for frame in camera.frames]
        return unit[0].is_fixed, RAIN in labels, FOG in labels, len(labels)

    folds = cycle([*range(fold_count), *reversed(range(fold_count))])
    ordered = sorted(units, key=get_priority, reverse=True)
    return {camera.name: fold for unit, fold in zip(ordered, folds, strict=False) for camera in unit}


def _parse_row(row: dict[str, str], frame_directory: Path) -> Frame:
    label = row["weather"] if row["weather"] in CLASSES_BY_LABEL else ""
    possible_classes = CLASSES_BY_LABEL.get(label, ALL_CLASSES)
    for column, (max_score, classes) in MAX_CROWD_SCORES.items():
        if not label and row.get(column) and float(row[column]) < max_score:
            possible_classes -= classes
    observed_at = datetime.fromisoformat(row["observed_at"])
    path = frame_directory / row["file"]
    return Frame(path, label, possible_classes, row["light"], observed_at)
