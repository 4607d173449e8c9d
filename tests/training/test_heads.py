"""The network's heads, fitted to simulated features in which each class adds a fixed vector to its camera's own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from training.dataset import CLASSES_BY_LABEL, Camera, Frame, MissingClassError
from training.network.heads import EMBEDDING_SIZE, FeatureSet, fit_heads
from training.synthesis.sampler import GROUP_SIZE, TARGET_DTYPE
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.recognition.features.network import FLAG_NAMES, SCORE_NAMES

CAMERA_COUNT, FEATURE_COUNT, GROUP_COUNT = 5, 150, 6  # groups for each camera
CLASS_INDICES = np.arange(GROUP_COUNT * GROUP_SIZE) % len(WEATHER_CLASSES)  # of each camera's frames
SEEN_CAMERAS = range(CAMERA_COUNT - 1)
UNSEEN_ROWS = np.s_[-len(CLASS_INDICES) :]


def make_feature_set(labels=WEATHER_CLASSES):
    rng, frame_count = np.random.default_rng(0), CAMERA_COUNT * len(CLASS_INDICES)
    frames = tuple(Frame(Path(), labels[index], CLASSES_BY_LABEL[labels[index]]) for index in CLASS_INDICES)
    camera_indices = np.arange(CAMERA_COUNT).repeat(len(CLASS_INDICES))
    class_indices = np.tile(CLASS_INDICES, CAMERA_COUNT)

    def draw_features():
        scenes, classes = (rng.normal(size=(count, FEATURE_COUNT)) for count in (CAMERA_COUNT, len(WEATHER_CLASSES)))
        noise = rng.normal(size=(frame_count, FEATURE_COUNT))
        return (3 * scenes[camera_indices] + classes[class_indices] + noise).astype(np.float16)

    targets = np.zeros(frame_count, TARGET_DTYPE)
    targets["camera_index"], targets["frame_index"] = camera_indices, np.arange(frame_count)
    targets["possible_classes"] = np.eye(len(WEATHER_CLASSES), dtype=bool)[class_indices]
    targets["flags"] = rng.random((frame_count, len(FLAG_NAMES))) < 0.2
    features = draw_features()
    sample_features = features.copy()
    sample_features[:, : len(FLAG_NAMES)] += 20 * targets["flags"]
    cameras = [Camera(f"site{index}", frames) for index in range(CAMERA_COUNT)]
    groups = sample_features.reshape(-1, GROUP_SIZE, FEATURE_COUNT), targets.reshape(-1, GROUP_SIZE)
    return FeatureSet(cameras, features, draw_features(), *groups)


def apply_heads(heads, features):
    return ((features - heads.mean) / heads.scale @ heads.weights + heads.bias)[:, EMBEDDING_SIZE:]


def test_relative_terms_and_flags_separate_the_classes_of_an_unseen_camera():
    feature_set = make_feature_set()
    heads = fit_heads(feature_set, SEEN_CAMERAS)
    terms = apply_heads(heads, feature_set.frame_features[UNSEEN_ROWS])[:, len(SCORE_NAMES) :]
    for index, weather in enumerate(WEATHER_CLASSES):
        other_index = WEATHER_CLASSES.index("clear" if weather == "overcast" else "overcast")
        assert terms[index == CLASS_INDICES, index].min() > terms[other_index == CLASS_INDICES, index].max()
    scores = apply_heads(heads, feature_set.sample_features[-GROUP_COUNT:].reshape(-1, FEATURE_COUNT))
    flags = feature_set.targets["flags"][-GROUP_COUNT:].reshape(len(scores), -1) == 1
    for logits, is_flagged in zip(scores[:, len(WEATHER_CLASSES) : len(SCORE_NAMES)].T, flags.T, strict=True):
        assert np.median(logits[is_flagged]) > logits[~is_flagged].max()


def test_a_camera_that_is_left_out_has_no_effect_on_the_heads():
    feature_set, changed = make_feature_set(), make_feature_set()
    for values in (changed.frame_features[UNSEEN_ROWS], changed.teacher_embeddings[UNSEEN_ROWS]):
        values *= -2
    changed.sample_features[-GROUP_COUNT:] *= -2
    relabelled = Camera("other", changed.cameras[-1].frames[::-1])
    changed = replace(changed, cameras=[*changed.cameras[:-1], relabelled])
    first, second = (vars(fit_heads(each, SEEN_CAMERAS)) for each in (feature_set, changed))
    for name, values in first.items():
        assert np.array_equal(values, second[name])


def test_data_without_a_class_is_refused_by_name():
    with pytest.raises(MissingClassError, match="snow"):
        fit_heads(make_feature_set(("clear", "overcast", "fog", "rain", "rain")), SEEN_CAMERAS)
