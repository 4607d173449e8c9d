from dataclasses import replace

import numpy as np
import pytest
from support.samples import PRETRAINED_CLASSES, make_samples

from weathercam.recognition.evaluation.model_selection import compare_classifiers, find_missing_labels
from weathercam.recognition.models.camera_classifier import CameraClassifier
from weathercam.recognition.models.camera_model import CameraModel

PRETRAINED = CameraModel(PRETRAINED_CLASSES)


def compare_with_pretrained(samples):
    return compare_classifiers(PRETRAINED, samples[np.zeros(len(samples), bool)], samples)


def test_candidate_that_corrects_the_pretrained_model_is_better():
    comparison = compare_with_pretrained(make_samples(["clear", "rain"], pretrained_predictions={"rain": "clear"}))
    assert (comparison.active_scores.balanced_accuracy, comparison.candidate_scores.balanced_accuracy) == (0.5, 1)
    assert comparison.is_candidate_better


def test_candidate_is_not_better_on_a_tie():
    assert not compare_with_pretrained(make_samples(["clear", "rain"])).is_candidate_better


def test_gain_below_one_rare_frame_is_not_an_improvement():
    samples = make_samples(["clear", "fog"])
    fog = np.flatnonzero(samples.labels == "fog")
    samples = samples[np.setdiff1d(np.arange(len(samples)), np.setdiff1d(fog, fog[:: len(fog) // 6]))]
    samples.pretrained_probabilities[np.argmax(samples.labels == "clear")] = PRETRAINED_CLASSES == "fog"
    comparison = compare_with_pretrained(samples)
    assert comparison.candidate_scores.balanced_accuracy > max(
        comparison.active_scores.balanced_accuracy, comparison.chance_threshold
    )
    assert not comparison.is_candidate_better


def test_gain_on_a_single_day_is_noise():
    samples = make_samples(["clear", "rain"], day_count=8)
    samples.pretrained_probabilities[(samples.days == 3) & (samples.labels == "rain")] = PRETRAINED_CLASSES == "clear"
    comparison = compare_with_pretrained(samples)
    gain = comparison.candidate_scores.balanced_accuracy - comparison.active_scores.balanced_accuracy
    assert gain > comparison.min_improvement
    assert not comparison.is_candidate_better


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["rain", "fog"], ("clear", "overcast", "dry")),
        (["rain", "not fog"], ("clear", "overcast", "dry")),
        (["not fog"], ("fog",)),
        (["overcast", "dry"], ("fog", "rain", "snow")),
        (["rain", "dry"], ()),
        (["fog", "not fog"], ()),
        (["clear", "overcast"], ()),
    ],
)
def test_one_sided_labels_name_what_is_missing(labels, expected):
    assert find_missing_labels(labels) == expected


@pytest.mark.parametrize("seed", range(4))
def test_candidate_is_not_better_on_shuffled_labels(seed):
    samples = make_samples(["clear", "overcast", "rain"])
    assert not compare_with_pretrained(
        replace(samples, labels=np.random.default_rng(seed).permutation(samples.labels))
    ).is_candidate_better


def test_active_model_is_not_scored_on_its_training_days():
    """Each day is a separate cluster, so a model can predict only the days that it was trained on."""
    days = [
        make_samples([f"cluster {day}"], first_day=day, day_count=1, pretrained_predictions={f"cluster {day}": "clear"})
        for day in range(12)
    ]
    columns = {name: np.concatenate([vars(day)[name] for day in days]) for name in vars(days[0])}
    samples = replace(days[0], **columns | {"labels": np.where(columns["days"] % 2, "clear", "rain")})
    training_set = samples[samples.days < 11]
    active = CameraModel(PRETRAINED_CLASSES, CameraClassifier.fit(training_set, PRETRAINED_CLASSES))
    assert compare_classifiers(active, training_set, samples).active_scores.balanced_accuracy < 0.75
