"""Labelled frames for which the pretrained model predicted a class that the camera's labels lack."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from weathercam.recognition._typing import BoolArray, FloatArray, IntArray, StrArray
from weathercam.recognition.classes import DRY, FAIR_WEATHER, FOG, PARTIAL_LABELS, RAIN, SNOW, is_correct_prediction
from weathercam.recognition.datasets.samples import LabelledSamples, subsample_stratified
from weathercam.recognition.datasets.splits import Folds
from weathercam.recognition.serialization import ArrayRecord

MAX_EXEMPLARS = 400
# Radii, in multiples of the median nearest-neighbour distance within the exemplar's class.
ADDED_CLASS_RADIUS = 1.3
DEFAULT_RADIUS = 1.5  # a radius of 1 matches only half of the similar frames, by its definition
FALSE_FOG_RADIUS = 1  # small, because true fog resembles the haze that was taken for it
# Precipitation outranks fog. A larger radius also hides thin fog.
PRECIPITATION_IN_FOG_RADIUS = 2
PROBABILITY_TOLERANCE = 0.03


@dataclass(frozen=True)
class Exemplars(ArrayRecord):
    """The pretrained model's prediction of an unlabelled class is used, unless the frame is near an exemplar.

    An exemplar is a frame whose label contradicts such a prediction. A false prediction of fog, rain or snow matches
    only frames with no higher probability of that class, so that stronger evidence is still reported.
    """

    points: FloatArray
    radii: FloatArray
    predicted_indices: IntArray  # the class index that the pretrained model predicted
    max_probabilities: FloatArray  # a frame with a higher probability of that class does not match

    STORED_KEYS: ClassVar[Mapping[str, str]] = {
        "points": "points",
        "radii": "reach",
        "predicted_indices": "said",
        "max_probabilities": "surest",
    }

    @classmethod
    def fit(cls, projected: LabelledSamples, pretrained_classes: StrArray, is_unlabelled_class: BoolArray) -> Self:
        labels, points, probabilities = projected.labels, projected.vectors, projected.pretrained_probabilities
        predicted = probabilities.argmax(axis=1)
        is_added_class = ~np.isin(labels, [*pretrained_classes, *PARTIAL_LABELS])
        is_predicted_fog = pretrained_classes[predicted] == FOG
        is_correct = np.array(list(map(is_correct_prediction, labels, pretrained_classes[predicted], strict=True)))
        is_possible_fog = is_predicted_fog & (labels == DRY)  # a rain gauge also reads dry in fog
        rows = np.flatnonzero(is_unlabelled_class[predicted] & ~is_correct & ~is_possible_fog)
        rows = rows[subsample_stratified(labels[rows], MAX_EXEMPLARS)]
        radii = np.select(
            [is_added_class & ~is_predicted_fog, is_added_class | ~is_predicted_fog, np.isin(labels, (RAIN, SNOW))],
            [ADDED_CLASS_RADIUS, DEFAULT_RADIUS, PRECIPITATION_IN_FOG_RADIUS],
            default=FALSE_FOG_RADIUS,
        )
        fold_indices = Folds.split_by_day(projected).fold_indices
        for name in np.unique(labels[rows]):
            radii[labels == name] *= _compute_median_distance(points[labels == name], fold_indices[labels == name])
        is_missed = np.isin(pretrained_classes[predicted], FAIR_WEATHER) & ~np.isin(labels, FAIR_WEATHER)
        max_probabilities = np.where(is_added_class | is_missed, 1, probabilities.max(axis=1) + PROBABILITY_TOLERANCE)
        return cls(points[rows], radii[rows], predicted[rows], max_probabilities[rows])

    def match_samples(self, points: FloatArray, pretrained_probabilities: FloatArray) -> BoolArray:
        """Return a mask of the rows of `points` that match any exemplar."""
        is_same_class = pretrained_probabilities.argmax(axis=1)[:, None] == self.predicted_indices
        is_less_confident = pretrained_probabilities.max(axis=1)[:, None] <= self.max_probabilities
        is_near = _compute_distances(points, self.points) <= self.radii
        return np.asarray((is_same_class & is_less_confident & is_near).any(axis=1))


def _compute_median_distance(points: FloatArray, fold_indices: IntArray) -> float:
    """Return the median distance from a point to its nearest neighbour in another fold."""
    if np.ptp(fold_indices) == 0:
        return 0
    nearest = [
        _compute_distances(points[fold_indices == fold], points[fold_indices != fold]).min(axis=1)
        for fold in np.unique(fold_indices)
    ]
    return float(np.median(np.concatenate(nearest)))


def _compute_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1) - 2 * first @ second.T
    return np.asarray(np.sqrt(np.maximum(squares, 0)))
