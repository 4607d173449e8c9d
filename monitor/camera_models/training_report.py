"""The text that `train` prints and stores with a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from weathercam.monitor.camera_models.datasets import MIN_LABELS, MIN_LABELS_PER_CLASS, LabelSet
from weathercam.recognition.datasets.samples import LabelledSamples
from weathercam.recognition.evaluation.metrics import format_table
from weathercam.recognition.evaluation.model_selection import ClassifierComparison, RegressorComparison
from weathercam.recognition.models.camera_classifier import CameraClassifier
from weathercam.recognition.models.visibility import TOLERANCE_FACTOR

CHANCE_TOLERANCE = 0.1  # a balanced accuracy this close to guessing suggests labels that do not match their frames


@dataclass(frozen=True)
class TrainingReport:
    camera: str
    previous_model: str
    promoted_model: str | None  # None if the previous model stays active
    details: str

    @property
    def outcome(self) -> str:
        if self.promoted_model:
            return f"{self.camera}: {self.promoted_model} is now in service, in place of {self.previous_model}."
        return f"{self.camera}: {self.previous_model} stays in service."

    @property
    def summary(self) -> str:
        return f"{self.details}\n\n{self.outcome}".strip()


class HeldOutScore(NamedTuple):
    label_count: int
    balanced_accuracy: float


def parse_promoted_accuracy(details: str) -> HeldOutScore | None:
    """Return the score of the classifier that the stored report `details` promoted, or None if it promoted none."""
    match = re.search(r"^balanced accuracy +(\d+) +\S+ +([\d.]+) *\nThe new tree is better", details, re.MULTILINE)
    return HeldOutScore(int(match[1]), float(match[2])) if match else None


def parse_blocks(details: str) -> list[list[list[str]]]:
    """Split `details` into runs of rows with equally many cells: tables, and paragraphs whose rows have one cell."""
    rows = [re.split(" {2,}", line.strip()) for line in details.splitlines() if line.strip()]
    return [list(block) for _, block in groupby(rows, len)]


def describe_excluded_labels(available: LabelSet, trainable: LabelSet) -> list[str]:
    lines = [
        f"Left out: {name}, with {count} of the {MIN_LABELS_PER_CLASS} labelled frames that a class needs."
        for name, count in available.rare_class_counts.items()
    ]
    counts = {
        "weather": (len(available.weather) - sum(available.rare_class_counts.values()), len(trainable.weather)),
        "visibility": (len(available.visibility_m), len(trainable.visibility_m)),
    }
    for target, (usable_count, used_count) in counts.items():
        if 0 < used_count < usable_count:
            lines.append(f"Of {usable_count} {target} labels, a stratified sample of {used_count} is used.")
        elif not used_count and (usable_count or target == "weather"):
            lines.append(f"Too few labels to learn {target}: {usable_count} are usable, and it takes {MIN_LABELS}.")
    return lines


def describe_one_sided_labels(trainable: LabelSet, missing_labels: Sequence[str]) -> str:
    present = ", ".join(sorted(set(trainable.weather.values())))
    return (
        f"The labels are one-sided ({present}), so misses and false alarms cannot both be measured, and no tree is "
        f"promoted. Missing: at least {MIN_LABELS_PER_CLASS} labels of {' or '.join(missing_labels)}."
    )


def describe_classifier_comparison(
    comparison: ClassifierComparison, samples: LabelledSamples, classifier: CameraClassifier | None
) -> list[str]:
    active, candidate = comparison.active_scores, comparison.candidate_scores
    rows = [
        [name, int((samples.labels == name).sum()), active.contingency(name).pod, candidate.contingency(name).pod]
        for name in candidate.classes
    ]
    rows.append(["balanced accuracy", candidate.frames, active.balanced_accuracy, candidate.balanced_accuracy])
    lines = [*_format_heading("Weather", samples), format_table(rows, ["recall", "labels", "old", "new"])]
    if candidate.balanced_accuracy <= comparison.chance_threshold:
        outcome = "The new tree is not clearly better than guessing, so the old one is kept."
        is_at_chance = candidate.balanced_accuracy < 1 / len(candidate.classes) + CHANCE_TOLERANCE
        hint = "If the labels were imported, check their times and time zone." if is_at_chance else ""
        return [*lines, f"{outcome} Add labels from more days. {hint}".strip()]
    if not (comparison.is_candidate_better and classifier):
        return [*lines, "The new tree's gain is not beyond noise, so the old one is kept."]
    lines.append(f"The new tree is better. It has C = {classifier.c:g} and gamma = {classifier.gamma:g}.")
    if missing_classes := classifier.missing_classes:
        lines.append(f"The labels lack {', '.join(missing_classes)}, which the starter model still recognises.")
    return lines


def describe_regressor_comparison(comparison: RegressorComparison, samples: LabelledSamples) -> list[str]:
    row = [f"within a factor of {TOLERANCE_FACTOR}", len(samples), comparison.active_score, comparison.candidate_score]
    lines = [*_format_heading("Visibility", samples), format_table([row], ["fraction", "labels", "old", "new"])]
    if comparison.is_candidate_better:
        return [*lines, "The new estimate is used."]
    return [*lines, "The new estimate's gain is not beyond noise, so the old one is kept."]


def describe_single_day_bias(strata: Sequence[str]) -> str:
    return f"Labelled on one day only and tested on its other hours, so optimistically biased: {', '.join(strata)}."


def _format_heading(title: str, samples: LabelledSamples) -> list[str]:
    lines = [f"\n{title}, on held-out days ({len(np.unique(samples.days))} labelled)"]
    if strata := samples.single_day_strata:
        lines.append(describe_single_day_bias(strata))
    return lines
