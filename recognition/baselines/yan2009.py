"""Yan, Luo and Zheng, "Weather Recognition Based on Images Captured by Vision System in Vehicle", ISNN 2009."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from weathercam.recognition._typing import FloatArray, Pixels
from weathercam.recognition.baselines.adaboost import AdaBoost
from weathercam.recognition.classes import CLASS_SYNONYMS, WEATHER_CLASSES
from weathercam.recognition.imaging.transforms import Box, convert_to_grey
from weathercam.recognition.serialization import Arrays

GRADIENT_BINS = 32  # the paper gives no count
GRADIENT_BIN_WIDTH = 8  # in Sobel amplitude; the last bin takes everything above it
HSV_BINS = (2, 3, 5)
PATCH_SIDE = 11
ROAD_COLUMNS, ROAD_ROWS = 5, 2
DEFAULT_REGION: Box = (0.3, 0.7, 0.7, 0.95)
CLASS_ORDER = tuple(synonym for name in WEATHER_CLASSES for synonym in (name, *CLASS_SYNONYMS[name]))


def extract_features(pixels: Pixels, region: Box = DEFAULT_REGION) -> FloatArray:
    """Return the HGA (32 values), HSV (30) and Road (10) features of a BGR image."""
    grey = convert_to_grey(pixels)
    parts = [compute_gradient_histogram(grey), compute_hsv_histogram(pixels), sample_road_patches(grey, region)]
    return np.concatenate(parts, dtype=np.float32)


def compute_gradient_histogram(grey: Pixels) -> FloatArray:
    """Return the HGA: the fraction of pixels at each gradient amplitude."""
    amplitude = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    max_amplitude = GRADIENT_BINS * GRADIENT_BIN_WIDTH
    counts = cv2.calcHist([cv2.convertScaleAbs(amplitude)], [0], None, [GRADIENT_BINS], [0, max_amplitude])
    return np.asarray(counts.ravel() / grey.size)


def compute_hsv_histogram(pixels: Pixels) -> FloatArray:
    """Return the joint histogram of hue, saturation and value, flattened in that order."""
    hsv = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, list(HSV_BINS), [0, 180, 0, 256, 0, 256])
    return np.asarray(counts.ravel() / counts.sum())


def sample_road_patches(grey: Pixels, region: Box) -> FloatArray:
    """Return the mean grey of 11x11 patches at ten points spread evenly over `region`, row by row."""
    left, top, right, bottom = region
    columns = np.linspace(left, right, 2 * ROAD_COLUMNS + 1)[1::2] * grey.shape[1]
    rows = np.linspace(top, bottom, 2 * ROAD_ROWS + 1)[1::2] * grey.shape[0]
    size = (PATCH_SIDE, PATCH_SIDE)
    return np.array([cv2.mean(cv2.getRectSubPix(grey, size, (int(x), int(y))))[0] for y in rows for x in columns])


def list_class_pairs(first: int, last: int) -> list[tuple[int, int]]:
    """Return the pairs of class indices to compare: `first` and `last`, then recursively the ends of each half."""
    if first == last:
        return []
    lower, upper = _split_range(first, last)
    return [(first, last), *list_class_pairs(*lower), *list_class_pairs(*upper)]


def _split_range(first: int, last: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return both halves. A middle class belongs to both, as cloudy does between sunny and rainy."""
    return (first, (first + last) // 2), ((first + last + 1) // 2, last)


@dataclass(frozen=True)
class BoostedClassifier:
    """Binary ensembles between ordered classes (the category structure), or one per class against all others."""

    classes: tuple[str, ...]
    ensembles: tuple[AdaBoost, ...]
    one_vs_all: bool

    @classmethod
    def fit(cls, vectors: ArrayLike, labels: Sequence[str], one_vs_all: bool = False) -> Self:
        """Fit with the classes in `CLASS_ORDER`, followed by any others in alphabetical order."""
        x, y = np.asarray(vectors), np.asarray(labels)
        present = set(map(str, labels))
        if len(present) < 2:
            raise ValueError(f"training needs at least two classes, but labels contains {sorted(present)}")
        classes = (*(name for name in CLASS_ORDER if name in present), *sorted(present - set(CLASS_ORDER)))
        if one_vs_all:
            return cls(classes, tuple(AdaBoost.fit(x, y == name) for name in classes), one_vs_all)
        ensembles = []
        for first, last in list_class_pairs(0, len(classes) - 1):
            rows = np.isin(y, (classes[first], classes[last]))
            ensembles.append(AdaBoost.fit(x[rows], y[rows] == classes[last]))
        return cls(classes, tuple(ensembles), one_vs_all)

    def predict(self, vectors: ArrayLike) -> list[str]:
        scores = np.column_stack([ensemble.compute_scores(np.asarray(vectors)) for ensemble in self.ensembles])
        if self.one_vs_all:
            return [self.classes[index] for index in scores.argmax(axis=1)]
        pairs = list_class_pairs(0, len(self.classes) - 1)
        predictions = []
        for row in scores:
            span = pairs[0]
            while span[0] != span[1]:
                span = _split_range(*span)[int(row[pairs.index(span)] > 0)]
            predictions.append(self.classes[span[0]])
        return predictions

    def to_arrays(self) -> Arrays:
        """Return each array of `AdaBoost` stacked over the ensembles, with the classes and the mode."""
        by_ensemble = [ensemble.to_arrays() for ensemble in self.ensembles]
        stacked = {key: np.stack([arrays[key] for arrays in by_ensemble]) for key in by_ensemble[0]}
        return stacked | {"classes": np.array(self.classes), "one_vs_all": np.array(self.one_vs_all)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        keys = AdaBoost.STORED_KEYS.values()
        by_ensemble = zip(*(arrays[key] for key in keys), strict=True)
        ensembles = tuple(AdaBoost.from_arrays(dict(zip(keys, values, strict=True))) for values in by_ensemble)
        return cls(tuple(arrays["classes"].tolist()), ensembles, bool(arrays["one_vs_all"]))
