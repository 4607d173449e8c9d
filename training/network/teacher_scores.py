"""The scores that the network learns to predict: the teacher's opinion of each frame, corrected by its label.

Few sites have rain or fog, so a map that is fitted to their labels learns those sites. The labels therefore fit a
strongly regularised map of the teacher's embedding, which scores every frame, labelled or not.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.dataset import ALL_CLASSES, PHOTO_SITE, Camera, Frame, MissingClassError
from training.network.ridge import solve_ridge
from weathercam.recognition._typing import BoolArray, Float32Array, IntArray
from weathercam.recognition.classes import (
    CLASS_FREQUENCIES,
    CLEAR,
    FAIR_WEATHER,
    FOG,
    OVERCAST,
    RAIN,
    SNOW,
    WEATHER_CLASSES,
)

# Each score separates a class from the classes beside it. Fog is told from rain too, which also hides the distance.
CONTRASTS = {CLEAR: {OVERCAST}, FOG: ALL_CLASSES - {FOG}, RAIN: set(FAIR_WEATHER), SNOW: ALL_CLASSES - {SNOW}}
TEACHER_PENALTY = 1.0  # of ridge regression, on standardised inputs
MIN_STRATUM_SIZE = 50  # a site's side of a contrast with fewer frames weighs less
# How far a label moves the teacher's score of its frame. Labels of rain come from few sites, and are the noisiest.
LABEL_WEIGHTS = (0.5, 0.5, 0.15, 0)  # by contrast
SNOW_COLUMN = list(CONTRASTS).index(SNOW)


@dataclass(frozen=True)
class FrameLabels:
    """A row for each daylight frame, with a weight of 0 for those of the cameras that are left out."""

    frames: Sequence[Frame]
    views: IntArray  # each camera is one view, and so are all photos together
    is_included: BoolArray
    labels: Float32Array  # by contrast: 1 for its class, else 0
    weights: Float32Array  # by contrast; equal for each site and side, and 0 if the label decides neither side


def collect_frame_labels(cameras: Sequence[Camera], camera_indices: Sequence[int]) -> FrameLabels:
    rows = [(index, frame) for index, camera in enumerate(cameras) for frame in camera.frames if frame.light == "day"]
    frames, sites = [frame for _, frame in rows], [cameras[index].site for index, _ in rows]
    is_included = np.isin([index for index, _ in rows], camera_indices)
    labels = np.array([[frame.possible_classes == {name} for name in CONTRASTS] for frame in frames])
    is_decided = labels | [[frame.possible_classes <= others for others in CONTRASTS.values()] for frame in frames]
    weights = np.zeros(labels.shape, np.float32)
    for column, name in enumerate(CONTRASTS):
        indices = np.flatnonzero(is_decided[:, column] & is_included)
        if len(set(labels[indices, column])) < 2:
            raise MissingClassError(f"too few sites have daylight frames both with and without the label {name}")
        strata = [(sites[index], labels[index, column]) for index in indices]
        sizes = Counter(strata)
        weights[indices, column] = [1 / max(sizes[stratum], MIN_STRATUM_SIZE) for stratum in strata]
    views = np.array([-1 if site == PHOTO_SITE else index for (index, _), site in zip(rows, sites, strict=True)])
    return FrameLabels(frames, views, is_included, labels.astype(np.float32), weights)


def subtract_view_means(values: Float32Array, frames: FrameLabels) -> Float32Array:
    """Subtract from each row the mean of its view's frames that may be dry, as the service does with a reference."""
    may_be_dry = np.array([not frame.possible_classes.isdisjoint(FAIR_WEATHER) for frame in frames.frames])
    is_reference, differences = may_be_dry & frames.is_included, values.copy()
    for view in np.unique(frames.views[is_reference]):
        is_view = frames.views == view
        differences[is_view] -= values[is_view & is_reference].mean(axis=0)
    return differences


def compute_frame_scores(embeddings: Float32Array, frames: FrameLabels, *, is_relative: bool) -> Float32Array:
    """Return a column for each of CONTRASTS, from the teacher's standardised `embeddings`."""
    frame_scores = np.empty(frames.labels.shape, np.float32)
    groups = frames.views if is_relative else np.zeros_like(frames.views)
    for column, (labels, weights) in enumerate(zip(frames.labels.T, frames.weights.T, strict=True)):
        scores = embeddings @ solve_ridge(embeddings, labels[:, None], weights, TEACHER_PENALTY)[:, 0]
        for group in np.unique(groups[weights > 0]):
            rows = (groups == group) & (weights > 0)
            residuals = labels[rows] - scores[rows]
            scores[rows] += LABEL_WEIGHTS[column] * (residuals - residuals.mean())
        frame_scores[:, column] = scores
    frame_scores[:, SNOW_COLUMN] = frames.labels[:, SNOW_COLUMN]  # too rare for the teacher's map
    return frame_scores


def estimate_sample_scores(frame_scores: Float32Array, frames: FrameLabels, targets: NDArray[Any]) -> Float32Array:
    """Give each sample its frame's scores. Simulated weather shifts them by the typical difference of the classes."""
    frame_classes = np.array([[name in frame.possible_classes for name in WEATHER_CLASSES] for frame in frames.frames])
    members = frame_classes & (frame_classes.sum(axis=1, keepdims=True) == 1) & frames.is_included[:, None]
    class_means = members.T @ frame_scores / np.maximum(members.sum(axis=0), 1)[:, None]
    class_means[WEATHER_CLASSES.index(SNOW), SNOW_COLUMN] = 1
    frequencies = np.array([CLASS_FREQUENCIES[name] for name in WEATHER_CLASSES])

    def compute_expected_scores(possible_classes: BoolArray) -> Float32Array:
        weights = possible_classes * frequencies
        return np.asarray(weights @ class_means / (weights.sum(axis=-1, keepdims=True) + 1e-9), np.float32)

    indices = targets["frame_index"]
    shifts = compute_expected_scores(targets["possible_classes"]) - compute_expected_scores(frame_classes[indices])
    return np.asarray(frame_scores[indices] + shifts * targets["is_simulated"][..., None])
