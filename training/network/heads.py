"""Fits the linear map from the backbone's features to the network's outputs. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from training.dataset import Camera, MissingClassError
from training.network.ridge import solve_ridge
from training.network.teacher_scores import (
    CONTRASTS,
    FrameLabels,
    collect_frame_labels,
    compute_frame_scores,
    estimate_sample_scores,
    subtract_view_means,
)
from weathercam.recognition._typing import Float32Array
from weathercam.recognition.classes import (
    CLASS_FREQUENCIES,
    CLEAR,
    OVERCAST,
    WEATHER_CLASSES,
)
from weathercam.recognition.features.network import FLAG_NAMES

EMBEDDING_SIZE = 128
PENALTY = 0.4  # of ridge regression, on standardised inputs
NIGHT_FOG_PENALTY = 100  # most of its examples are simulated, and only their coarse features carry over
MIN_RELATIVE_STD = 0.1  # of the median; a nearly constant feature must not be amplified
MAX_FLAG_SAMPLES = 5000  # with a flag, and without it
FLAG_LOGIT_RANGE = 10  # between a flag's two targets


@dataclass(frozen=True)
class LinearMap:
    """Maps features to `(features - mean) / scale @ weights + bias`."""

    mean: Float32Array
    scale: Float32Array
    weights: Float32Array
    bias: Float32Array


@dataclass(frozen=True)
class FeatureSet:
    """The backbone's features of the daylight frames as they are, and of the sampler's groups."""

    cameras: Sequence[Camera]
    frame_features: NDArray[np.float16]  # in the order of `list_daylight_frames`
    teacher_embeddings: NDArray[np.float16]  # likewise
    sample_features: NDArray[np.float16]  # laid out (group, sample, feature)
    targets: NDArray[Any]  # of the sampler's TARGET_DTYPE


def fit_heads(feature_set: FeatureSet, camera_indices: Sequence[int]) -> LinearMap:
    """Return the map to the embedding, the scores and the relative terms, from the cameras at `camera_indices`."""
    frames = collect_frame_labels(feature_set.cameras, camera_indices)
    is_drawn = np.isin(feature_set.targets["camera_index"][:, 0], camera_indices)
    targets = feature_set.targets[is_drawn]
    frame_features = feature_set.frame_features.astype(np.float32)
    mean = frame_features[frames.is_included].mean(axis=0)
    scale = subtract_view_means(frame_features, frames)[frames.is_included].std(axis=0)
    scale += MIN_RELATIVE_STD * np.median(scale)
    frame_features = (frame_features - mean) / scale
    sample_features = (feature_set.sample_features[is_drawn] - mean) / scale
    embeddings = feature_set.teacher_embeddings.astype(np.float32)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6

    absolute, absolute_bias = _distil_scores(
        frame_features, sample_features, embeddings, frames, targets, is_relative=False
    )
    relative, _ = _distil_scores(frame_features, sample_features, embeddings, frames, targets, is_relative=True)
    flags, flag_bias = _fit_flags(sample_features.reshape(targets.size, -1), targets["flags"].reshape(targets.size, -1))
    class_count = len(WEATHER_CLASSES)
    weights = np.hstack([relative[:, class_count:], absolute, flags, relative[:, :class_count]])
    bias = np.r_[np.zeros(EMBEDDING_SIZE), absolute_bias, flag_bias, np.zeros(class_count)]
    return LinearMap(mean, scale, weights, bias.astype(np.float32))


def _distil_scores(
    frame_features: Float32Array,
    sample_features: Float32Array,
    embeddings: Float32Array,
    frames: FrameLabels,
    targets: NDArray[Any],
    *,
    is_relative: bool,
) -> tuple[Float32Array, Float32Array]:
    """Return the weights and the bias of the logits of WEATHER_CLASSES. If `is_relative`, the embedding's follow."""
    if is_relative:
        frame_features, embeddings = (subtract_view_means(values, frames) for values in (frame_features, embeddings))
    included = embeddings[frames.is_included]
    embeddings = (embeddings - included.mean(axis=0)) / included.std()
    frame_scores = compute_frame_scores(embeddings, frames, is_relative=is_relative)
    sample_scores = estimate_sample_scores(frame_scores, frames, targets)
    is_scene = (targets["frame_index"] >= 0) & targets["possible_classes"].any(axis=-1)
    if is_relative:
        # Within one camera, what varies is the weather and the light, and not the scene.
        is_camera = frames.is_included & (frames.views >= 0)
        axes = np.linalg.eigh(np.cov(embeddings[is_camera].T)).eigenvectors
        components = embeddings @ np.flip(axes[:, -EMBEDDING_SIZE:], axis=1)
        frame_scores = np.hstack([frame_scores, components])
        sample_scores = np.dstack([sample_scores, components[targets["frame_index"]]])
        reference_weights = (is_scene / np.maximum(is_scene.sum(axis=1, keepdims=True), 1)).astype(np.float32)[:, None]
        sample_features, sample_scores = (
            values - reference_weights @ values.astype(np.float32) for values in (sample_features, sample_scores)
        )
    # The frames as they are keep the fine textures, and the samples add other crops, optics and simulated weather.
    weights = solve_ridge(
        np.vstack([frame_features, sample_features[is_scene]]),
        np.vstack([frame_scores, sample_scores[is_scene]]),
        np.r_[frames.is_included / frames.is_included.sum(), np.full(is_scene.sum(), 1 / is_scene.sum())],
        PENALTY,
    )
    logit_weights, bias = _calibrate_scores(weights[:, : len(CONTRASTS)], frame_features, frames)
    return np.hstack([logit_weights, weights[:, len(CONTRASTS) :] / np.sqrt(embeddings.shape[1])]), bias


def _calibrate_scores(
    weights: Float32Array, frame_features: Float32Array, frames: FrameLabels
) -> tuple[Float32Array, Float32Array]:
    """Convert `weights` of the CONTRASTS to those of WEATHER_CLASSES' logits, at typical frequencies, and a bias."""
    logits = {}
    for (name, others), column, labels, row_weights in zip(
        CONTRASTS.items(), weights.T, frames.labels.T, frames.weights.T, strict=True
    ):
        scores = frame_features @ column
        # The two sides are taken as normal with one variance, which is stable even if a side has few frames.
        sides = [(labels == side) & (row_weights > 0) for side in (0, 1)]
        means = [np.average(scores[side], weights=row_weights[side]) for side in sides]
        variance = np.mean(
            [
                np.average((scores[side] - mean) ** 2, weights=row_weights[side])
                for side, mean in zip(sides, means, strict=True)
            ]
        )
        slope = (means[1] - means[0]) / variance
        prior = np.log(CLASS_FREQUENCIES[name] / sum(CLASS_FREQUENCIES[other] for other in others))
        logits[name] = np.r_[slope * column, prior - slope * np.mean(means)]
    logits[OVERCAST] = -logits[CLEAR]
    matrix = np.column_stack([logits[name] for name in WEATHER_CLASSES])
    return matrix[:-1], matrix[-1]


def _fit_flags(features: Float32Array, flags: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the weights and the bias of a logit for each column of `flags`, which is NaN where it is unknown."""
    weights, biases = [], []
    for name, column in zip(FLAG_NAMES, flags.T, strict=True):
        sides = [np.flatnonzero(column == side)[:MAX_FLAG_SAMPLES] for side in (0, 1)]
        if not all(map(len, sides)):
            raise MissingClassError(f"the samples need both values of the flag {name!r}; increase --samples")
        rows, penalty = np.concatenate(sides), NIGHT_FOG_PENALTY if name == "night_fog" else PENALTY
        row_weights = np.concatenate([np.full(len(side), 0.5 / len(side), np.float32) for side in sides])
        weights.append(FLAG_LOGIT_RANGE * solve_ridge(features[rows], column[rows, None], row_weights, penalty))
        biases.append(-row_weights @ features[rows] @ weights[-1])
    return np.hstack(weights), np.concatenate(biases)
