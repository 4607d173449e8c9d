"""Compares the active model with a candidate on held-out days, for the classifier and the regressor separately."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from weathercam.recognition._typing import BoolArray
from weathercam.recognition.classes import (
    DRY,
    DRY_LABELS,
    FAIR_WEATHER,
    FOG,
    NOT_FOG,
    RAIN,
    SNOW,
    is_correct_prediction,
)
from weathercam.recognition.datasets.samples import LabelledSamples
from weathercam.recognition.datasets.splits import FOLD_COUNT, Folds
from weathercam.recognition.evaluation.cross_validation import FoldModels
from weathercam.recognition.evaluation.metrics import Scores, score_predictions, select_scored_classes
from weathercam.recognition.models.camera_model import CameraModel
from weathercam.recognition.models.visibility import is_within_tolerance

MAX_CHANCE_THRESHOLD = 0.9
# Limits of the smallest gain that counts, as a mean recall.
MIN_REQUIRED_IMPROVEMENT, MAX_REQUIRED_IMPROVEMENT = 0.01, 0.05
BOOTSTRAP_RESAMPLE_COUNT = 2000
SIGNIFICANCE_LEVEL = 0.05  # one-sided


@dataclass(frozen=True)
class ClassifierComparison:
    """Cross-validated scores of the active and the candidate classifier, on the same folds."""

    active_scores: Scores
    candidate_scores: Scores
    chance_threshold: float  # with labels unrelated to the images, either model may score higher by chance
    min_improvement: float  # in balanced accuracy
    gain_lower_bound: float  # of the candidate's gain, at SIGNIFICANCE_LEVEL

    @property
    def is_candidate_better(self) -> bool:
        required_accuracy = max(self.active_scores.balanced_accuracy + self.min_improvement, self.chance_threshold)
        return self.candidate_scores.balanced_accuracy > required_accuracy and self.gain_lower_bound > 0


@dataclass(frozen=True)
class RegressorComparison:
    """Cross-validated fractions of visibility estimates within tolerance."""

    active_score: float | None  # None if the active model has no regressor
    candidate_score: float
    gain_lower_bound: float  # of the candidate's gain, at SIGNIFICANCE_LEVEL

    @property
    def is_candidate_better(self) -> bool:
        if self.active_score is None:
            return True
        return self.candidate_score > self.active_score + MIN_REQUIRED_IMPROVEMENT and self.gain_lower_bound > 0


def find_missing_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Return labels of which one is needed to measure both misses and false alarms, or () if `labels` suffice."""
    names = set(labels)
    if {FOG, NOT_FOG} <= names or set(FAIR_WEATHER) <= names:
        return ()
    if names <= {*DRY_LABELS, NOT_FOG}:
        return (FOG,) if names == {NOT_FOG} else (FOG, RAIN, SNOW)
    return (*FAIR_WEATHER, DRY) if names.isdisjoint(DRY_LABELS) else ()


def compare_classifiers(
    model: CameraModel, active_training_set: LabelledSamples, samples: LabelledSamples
) -> ClassifierComparison:
    """Score on `samples` both `model`, trained on `active_training_set`, and a candidate trained on `samples`."""
    folds = Folds.split_by_day(samples)

    def cross_validate(training_set: LabelledSamples) -> tuple[Scores, BoolArray]:
        weather, confidence = FoldModels.fit_classifiers(model, training_set, folds).predict_weather(samples)
        is_correct = np.array(list(map(is_correct_prediction, samples.labels, weather, strict=True)))
        return score_predictions(samples.labels, weather, confidence), is_correct

    candidate_scores, is_candidate_correct = candidate = cross_validate(samples)
    is_unchanged = _have_same_labels(active_training_set, samples)
    active_scores, is_active_correct = candidate if is_unchanged else cross_validate(active_training_set)
    return ClassifierComparison(
        active_scores,
        candidate_scores,
        chance_threshold=_compute_chance_threshold(samples),
        min_improvement=_compute_min_improvement(samples),
        gain_lower_bound=compute_gain_lower_bound(folds, is_active_correct, is_candidate_correct),
    )


def compare_regressors(
    model: CameraModel, active_training_set: LabelledSamples, samples: LabelledSamples
) -> RegressorComparison:
    folds = Folds.split_by_day(samples)

    def cross_validate(training_set: LabelledSamples) -> BoolArray:
        estimates_m = FoldModels.fit_regressors(model, training_set, folds).predict_metres(samples)
        return is_within_tolerance(estimates_m, samples.labels)

    is_candidate_correct = cross_validate(samples)
    is_active_correct = cross_validate(active_training_set) if model.regressor else np.zeros(len(samples), bool)
    return RegressorComparison(
        active_score=float(is_active_correct.mean()) if model.regressor else None,
        candidate_score=float(is_candidate_correct.mean()),
        gain_lower_bound=compute_gain_lower_bound(folds, is_active_correct, is_candidate_correct),
    )


def compute_gain_lower_bound(folds: Folds, is_active_correct: BoolArray, is_candidate_correct: BoolArray) -> float:
    """Return a lower confidence bound of the gain in mean recall, by a paired bootstrap over each class's days.

    Frames of one day are correlated, so days are resampled whole. A day that `folds` splits counts once per fold.
    """
    strata, groups = folds.samples.strata, folds.samples.days * FOLD_COUNT + folds.fold_indices
    gains, rng = is_candidate_correct.astype(int) - is_active_correct, np.random.default_rng(0)
    recall_gains = []
    for name in select_scored_classes(np.unique(strata).tolist()):
        group_indices = np.unique_inverse(groups[strata == name]).inverse_indices
        gain_sums, frame_counts = np.bincount(group_indices, gains[strata == name]), np.bincount(group_indices)
        draws = rng.integers(len(frame_counts), size=(BOOTSTRAP_RESAMPLE_COUNT, len(frame_counts)))
        recall_gains.append(gain_sums[draws].sum(axis=1) / frame_counts[draws].sum(axis=1))
    return float(np.quantile(np.mean(recall_gains, axis=0), SIGNIFICANCE_LEVEL))


def _compute_chance_threshold(samples: LabelledSamples) -> float:
    """Return the balanced accuracy of random guessing plus two standard errors.

    Frames of one day are correlated, so n of them count as sqrt(n) independent trials.
    """
    classes = select_scored_classes(np.unique(samples.labels).tolist())
    if len(classes) < 2:
        return 0
    daily_counts = [np.unique_counts(samples.days[samples.labels == name]).counts for name in classes]
    trial_counts = np.array([np.sqrt(counts).sum() for counts in daily_counts])
    chance = 1 / len(classes)
    standard_error = np.sqrt((chance * (1 - chance) / trial_counts).sum()) / len(classes)
    return float(min(chance + 2 * standard_error, MAX_CHANCE_THRESHOLD))


def _compute_min_improvement(samples: LabelledSamples) -> float:
    """Return the gain in balanced accuracy from one more correct frame of the rarest class.

    The bootstrap cannot detect noise of that size if the class has labels on only a day or two.
    """
    counts = np.unique_counts(samples.labels).counts
    return float(np.clip(1 / (len(counts) * counts.min()), MIN_REQUIRED_IMPROVEMENT, MAX_REQUIRED_IMPROVEMENT))


def _have_same_labels(first: LabelledSamples, second: LabelledSamples) -> bool:
    return np.array_equal(first.timestamps_s, second.timestamps_s) and np.array_equal(first.labels, second.labels)
