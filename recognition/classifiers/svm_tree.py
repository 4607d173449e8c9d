"""The decision-tree SVM of Li, Kong and Xia (2014): classes merged bottom-up, with one RBF SVM at each merge."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from weathercam.recognition._typing import BoolArray, FloatArray
from weathercam.recognition.classifiers.svm import Svm
from weathercam.recognition.serialization import Arrays

MAX_EXPLAINED_FEATURES = 3

type NodeWeighting = Callable[[list[FloatArray], list[FloatArray]], FloatArray]
"""Computes a node's feature weights from the scaled vectors of each class on its left and on its right."""


class Split(NamedTuple):
    """The class indices on each side of a node."""

    left: tuple[int, ...]
    right: tuple[int, ...]

    def select_rows(self, label_matrix: BoolArray) -> tuple[BoolArray, BoolArray]:
        """Return masks of the rows whose label permits only classes on the left, and only classes on the right."""
        is_left, is_right = (
            np.asarray(label_matrix[:, side].any(axis=1) & ~np.delete(label_matrix, side, axis=1).any(axis=1))
            for side in self
        )
        return is_left, is_right


class Node(NamedTuple):
    split: Split
    svm: Svm  # positive for the right side


@dataclass(frozen=True)
class Decision:
    """One node on the path to a class. `attributions` are positive for the features that favour `chosen`."""

    chosen: tuple[str, ...]
    rejected: tuple[str, ...]
    probability: float
    attributions: FloatArray

    def describe(self, feature_names: Sequence[str]) -> str:
        fractions = self.attributions / (abs(self.attributions).sum() or 1)
        largest = [index for index in np.argsort(-fractions)[:MAX_EXPLAINED_FEATURES] if fractions[index] > 0]
        reasons = ", ".join(f"{feature_names[index]} {fractions[index]:.0%}" for index in largest)
        outcome = f"{' or '.join(self.chosen)}, not {' or '.join(self.rejected)} ({self.probability:.2f})"
        return f"{outcome}: {reasons or 'nothing in particular'}"


def merge_classes(distances: FloatArray) -> list[Split]:
    """Cluster the classes by single linkage on the matrix `distances`. Return the splits, root first."""
    clusters: dict[int, tuple[int, ...]] = {index: (index,) for index in range(len(distances))}
    splits = []
    for first, second in sorted(combinations(clusters, 2), key=lambda pair: distances[pair]):
        left, right = clusters[first], clusters[second]
        if left != right:
            splits.append(Split(left, right))
            clusters.update(dict.fromkeys(left + right, tuple(sorted(left + right))))
    return splits[::-1]


def compute_mean_distances(vectors_by_class: Iterable[FloatArray]) -> FloatArray:
    """Return the matrix of Euclidean distances between the class means."""
    means = np.array([vectors.mean(axis=0) for vectors in vectors_by_class])
    return np.asarray(np.linalg.norm(means[:, None] - means, axis=2))


@dataclass(frozen=True)
class SvmTree:
    classes: tuple[str, ...]
    nodes: tuple[Node, ...]  # each before its children

    @classmethod
    def build(
        cls,
        classes: Iterable[str],
        splits: Iterable[Split],
        label_matrix: BoolArray,
        fit_node: Callable[[Split, BoolArray, BoolArray], Svm],
    ) -> Self:
        """Fit one SVM for each of `splits` by calling `fit_node(split, row_mask, is_right[row_mask])`.

        `label_matrix[row, index]` is true if the row's label permits `classes[index]`. A partial label permits
        several classes, and trains only the nodes that have all of them on one side.
        """
        nodes = []
        for split in splits:
            is_left, is_right = split.select_rows(label_matrix)
            row_mask = is_left | is_right
            nodes.append(Node(split, fit_node(split, row_mask, is_right[row_mask])))
        return cls(tuple(map(str, classes)), tuple(nodes))

    @classmethod
    def fit(
        cls,
        vectors: ArrayLike,
        labels: Sequence[str],
        *,
        c: float = 1.0,
        gamma: float = 1.0,
        scale: FloatArray | None = None,
        node_weighting: NodeWeighting | None = None,
        groups: ArrayLike | None = None,
        fold_count: int = 3,
    ) -> Self:
        """Fit with equal total weight for every class.

        `scale` multiplies each feature, by default to unit variance. `gamma` is relative to the variance at each
        node. Probabilities are calibrated on `fold_count` folds of whole `groups`, such as days.
        """
        x = np.asarray(vectors, np.float32)
        classes, y = np.unique(np.asarray(labels), return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"training needs at least two classes, but labels contains {classes.tolist()}")
        feature_scale = compute_standard_scale(x) if scale is None else scale
        weights = len(y) / len(classes) / np.bincount(y)[y]
        group_ids = np.arange(len(y)) if groups is None else np.asarray(groups)
        by_class = [x[y == index] * feature_scale for index in range(len(classes))]

        def fit_node(split: Split, rows: BoolArray, is_right: BoolArray) -> Svm:
            left, right = ([by_class[index] for index in side] for side in split)
            return Svm.fit(
                x[rows],
                is_right,
                scale=feature_scale * node_weighting(left, right) if node_weighting else feature_scale,
                c=c,
                gamma=gamma,
                weights=weights[rows],
                groups=group_ids[rows],
                fold_count=fold_count,
            )

        label_matrix = y[:, None] == np.arange(len(classes))
        return cls.build(classes, merge_classes(compute_mean_distances(by_class)), label_matrix, fit_node)

    def predict_probabilities(self, vectors: ArrayLike, priors: Sequence[FloatArray] | None = None) -> FloatArray:
        """Return a row per vector and a column per class. `priors` has log odds to add at each node, per vector."""
        x = np.asarray(vectors)
        by_node = [node.svm.predict_probability(x, priors[i] if priors else 0) for i, node in enumerate(self.nodes)]
        return self._multiply_along_paths(by_node, len(x))

    def predict_by_sign(self, vectors: ArrayLike) -> list[str]:
        """Predict as the paper does: follow the sign of each margin from the root, ignoring the probabilities."""
        x = np.asarray(vectors)
        by_node = [np.heaviside(node.svm.compute_margins(x), 0) for node in self.nodes]
        return [self.classes[index] for index in self._multiply_along_paths(by_node, len(x)).argmax(axis=1)]

    def trace_decisions(self, vector: ArrayLike, class_name: str) -> list[Decision]:
        """Return the decisions on the path from the root to `class_name`."""
        x, class_index = np.asarray(vector), self.classes.index(class_name)
        decisions = []
        for split, svm in self.nodes:
            left, right = (tuple(self.classes[index] for index in side) for side in split)
            probability, attributions = float(svm.predict_probability(x[None])[0]), svm.compute_attributions(x)
            if class_index in split.right:
                decisions.append(Decision(right, left, probability, attributions))
            elif class_index in split.left:
                decisions.append(Decision(left, right, 1 - probability, -attributions))
        return decisions

    def to_arrays(self, prefix: str = "") -> Arrays:
        arrays: Arrays = {f"{prefix}classes": np.array(self.classes)}
        for index, (split, svm) in enumerate(self.nodes):
            node_prefix = f"{prefix}node{index}."
            arrays |= {f"{node_prefix}left": np.array(split.left), f"{node_prefix}right": np.array(split.right)}
            arrays |= svm.to_arrays(node_prefix)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str = "") -> Self:
        classes = tuple(arrays[f"{prefix}classes"].tolist())
        nodes = []
        for index in range(len(classes) - 1):
            node_prefix = f"{prefix}node{index}."
            split = Split(*(tuple(arrays[node_prefix + side].tolist()) for side in ("left", "right")))
            nodes.append(Node(split, Svm.from_arrays(arrays, node_prefix)))
        return cls(classes, tuple(nodes))

    def _multiply_along_paths(self, right_probabilities: Sequence[FloatArray], row_count: int) -> FloatArray:
        products = np.ones((row_count, len(self.classes)))
        for node, probability in zip(self.nodes, right_probabilities, strict=True):
            products[:, node.split.left] *= 1 - probability[:, None]
            products[:, node.split.right] *= probability[:, None]
        return products


def compute_standard_scale(vectors: FloatArray) -> FloatArray:
    """Return the factor that gives each column unit variance, or 0 for a constant column."""
    std = vectors.std(axis=0, dtype=np.float64)
    return np.asarray(np.divide(1, std, out=np.zeros_like(std), where=std > 1e-6))
