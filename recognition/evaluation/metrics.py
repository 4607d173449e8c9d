"""Verification scores as weather services report them, and the reliability of confidence values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np
from tabulate import tabulate

from weathercam.recognition.classes import DRY, FAIR_WEATHER, FOG, NOT_FOG_LABELS, is_correct_prediction

RELIABILITY_BINS = 10


@dataclass(frozen=True)
class Contingency:
    """One class against the rest, for frames or episodes. A score whose denominator is 0 is None."""

    hits: int
    misses: int
    false_alarms: int
    has_negatives: bool = True  # false if no label rules the class out, so that no false alarm can be detected

    @property
    def pod(self) -> float | None:
        """Probability of detection, which is recall."""
        return _divide(self.hits, self.hits + self.misses)

    @property
    def far(self) -> float | None:
        """False alarm ratio: the fraction of predictions of the class that were wrong."""
        return _divide(self.false_alarms, self.hits + self.false_alarms) if self.has_negatives else None

    @property
    def csi(self) -> float | None:
        """Critical success index."""
        return _divide(self.hits, self.hits + self.misses + self.false_alarms) if self.has_negatives else None

    @property
    def bias(self) -> float | None:
        """Frequency bias: predictions of the class divided by its occurrences."""
        return _divide(self.hits + self.false_alarms, self.hits + self.misses) if self.has_negatives else None

    def to_json(self) -> dict[str, float | None]:
        counts = {"hits": self.hits, "misses": self.misses, "false_alarms": self.false_alarms}
        return {**counts, "recall": self.pod, "pod": self.pod, "far": self.far, "csi": self.csi, "bias": self.bias}


@dataclass(frozen=True)
class ReliabilityBin:
    confidence: float  # the mean within the bin
    accuracy: float
    frames: int

    def to_json(self) -> dict[str, float]:
        return {"confidence": self.confidence, "accuracy": self.accuracy, "frames": self.frames}


@dataclass(frozen=True)
class Scores:
    counts: Counter[tuple[str, str]]  # by (label, prediction)
    reliability: tuple[ReliabilityBin, ...] = ()

    @classmethod
    def of(cls, truth: Iterable[str], said: Iterable[str], confidence: Iterable[float | None] | None = None) -> Self:
        """Score the predictions `said` against the labels `truth`. One that is no label, such as `night`, is wrong."""
        pairs = [(str(label), str(predicted)) for label, predicted in zip(truth, said, strict=True)]
        if not pairs:
            raise ValueError("truth is empty: there are no labelled frames to score")
        if confidence is None:
            return cls(Counter(pairs))
        is_correct = [label == predicted for label, predicted in pairs]
        return cls(Counter(pairs), _compute_reliability(list(confidence), is_correct))

    @property
    def classes(self) -> list[str]:
        """The classes that occur in the labels."""
        return sorted({label for label, _ in self.counts})

    @property
    def predicted_classes(self) -> list[str]:
        """`classes`, followed by the values that occur only in the predictions."""
        return self.classes + sorted({predicted for _, predicted in self.counts} - set(self.classes))

    @property
    def frames(self) -> int:
        return self.counts.total()

    @property
    def confusion(self) -> list[list[int]]:
        """A row for each of `classes` and a column for each of `predicted_classes`."""
        return [[self.counts[label, predicted] for predicted in self.predicted_classes] for label in self.classes]

    @property
    def accuracy(self) -> float:
        return sum(self.counts[name, name] for name in self.classes) / self.frames

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes."""
        return fmean(self.contingency(name).pod or 0 for name in select_scored_classes(self.classes))

    def contingency(self, name: str) -> Contingency:
        hits = self.counts[name, name]
        label_count = sum(self.counts[name, predicted] for predicted in self.predicted_classes)
        prediction_count = sum(self.counts[label, name] for label in self.classes)
        has_negatives = is_ruled_out(name, self.classes)
        return Contingency(hits, label_count - hits, false_alarms=prediction_count - hits, has_negatives=has_negatives)

    @property
    def notes(self) -> list[str]:
        """A sentence for each class whose false alarms cannot be counted."""
        return [
            f"The false-alarm ratio of {name} is not measurable: no labels {_describe_absence(name)}."
            for name in self.classes
            if not is_ruled_out(name, self.classes)
        ]

    def to_json(self) -> dict[str, Any]:
        columns = self.predicted_classes
        return {
            "frames": self.frames,
            "balanced_accuracy": self.balanced_accuracy,
            "accuracy": self.accuracy,
            "confusion": {label: {name: self.counts[label, name] for name in columns} for label in self.classes},
            "classes": {name: self.contingency(name).to_json() for name in columns},
            "reliability": [confidence_bin.to_json() for confidence_bin in self.reliability],
        }

    def __str__(self) -> str:
        rows = []
        for name, counts in zip(self.classes, self.confusion, strict=True):
            scores = self.contingency(name)
            rows.append([name, *counts, scores.pod, scores.far, scores.csi, scores.bias])
        headers = ["truth \\ said", *self.predicted_classes, "recall (POD)", "FAR", "CSI", "bias"]
        summary = f"balanced accuracy {self.balanced_accuracy:.3f}, accuracy {self.accuracy:.3f}, {self.frames} frames"
        return "\n".join([format_table(rows, headers), summary, *self.notes])


def score_predictions(labels: Iterable[str], predictions: Iterable[str], confidences: Iterable[float | None]) -> Scores:
    """Score as `Scores.of` does, but count a prediction that a partial label permits as that label.

    If the labels are only fog and `not fog`, a missed fog also counts as `not fog`; likewise `dry` stands for clear
    and overcast if neither is a label. A prediction that is counted so has no confidence, because the confidence in
    `clear` is not a confidence in `not fog`.
    """
    labels = list(labels)
    other_labels = set(labels) - {FOG}
    is_dry_a_class = DRY in other_labels and other_labels.isdisjoint(FAIR_WEATHER)
    binary_label = other_labels.pop() if len(other_labels) == 1 and other_labels <= set(NOT_FOG_LABELS) else None
    scored_predictions, scored_confidences = [], []
    for label, predicted, confidence in zip(labels, predictions, confidences, strict=True):
        target = binary_label or label
        scored = target if is_correct_prediction(target, predicted) else predicted
        if is_dry_a_class and scored in FAIR_WEATHER:
            scored = DRY
        scored_predictions.append(scored)
        scored_confidences.append(confidence if scored == predicted else None)
    return Scores.of(labels, scored_predictions, scored_confidences)


def is_ruled_out(name: str, labels: Iterable[str]) -> bool:
    """Return whether any of `labels` contradicts a prediction of `name`, which may itself be a partial label."""
    return any(not is_correct_prediction(label, name) and not is_correct_prediction(name, label) for label in labels)


def select_scored_classes(classes: list[str]) -> list[str]:
    """Omit `not fog` if clear and overcast are labelled too: its near-perfect recall would inflate the mean."""
    return [name for name in classes if name not in NOT_FOG_LABELS or not set(FAIR_WEATHER) <= set(classes)]


def format_table(rows: Sequence[Sequence[object]], headers: Sequence[str] = ()) -> str:
    """Return aligned columns, with floats to three decimals and a dash for None."""
    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    return tabulate(rows, headers, "plain", floatfmt=".3f", missingval="-", colalign=alignment, disable_numparse=[0])


def _compute_reliability(confidences: list[float | None], is_correct: list[bool]) -> tuple[ReliabilityBin, ...]:
    """Return the accuracy within each tenth of the confidence range, omitting empty bins and missing confidences."""
    values = np.array(confidences, float)  # None becomes NaN, which equals no bin index
    bin_indices = np.minimum(np.floor(values * RELIABILITY_BINS), RELIABILITY_BINS - 1)
    return tuple(
        ReliabilityBin(float(values[rows].mean()), float(np.array(is_correct)[rows].mean()), int(rows.sum()))
        for index in range(RELIABILITY_BINS)
        if (rows := bin_indices == index).any()
    )


def _describe_absence(name: str) -> str:
    if name in NOT_FOG_LABELS:
        return "with fog"
    return "with fog, rain or snow" if name == DRY else f"without {name}"


def _divide(numerator: int, denominator: int) -> float | None:
    return numerator / denominator if denominator else None
