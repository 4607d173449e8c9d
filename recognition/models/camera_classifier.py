"""A camera's own decision-tree SVM, which uses the pretrained model as its prior and for unlabelled classes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from weathercam.recognition._typing import BoolArray, FloatArray, StrArray
from weathercam.recognition.classes import (
    DRY,
    DRY_LABELS,
    FAIR_WEATHER,
    FOG,
    NOT_FOG,
    PARTIAL_LABELS,
    is_correct_prediction,
)
from weathercam.recognition.classifiers.svm import Svm
from weathercam.recognition.classifiers.svm_tree import Split, SvmTree, compute_mean_distances, merge_classes
from weathercam.recognition.datasets.samples import LabelledSamples, Samples, subsample_stratified
from weathercam.recognition.datasets.splits import FOLD_COUNT, Folds
from weathercam.recognition.models.exemplars import Exemplars
from weathercam.recognition.models.pca import Projection
from weathercam.recognition.serialization import Arrays

PROBABILITY_FLOOR = 0.01  # added to the pretrained model's probabilities, to bound their log odds
# (C, gamma), along the ridge where cross-validation finds the best fits. The first is the default.
HYPERPARAMETER_GRID = ((5, 0.3), (10, 0.1), (1, 0.3), (2, 1.0), (2, 0.1), (15, 0.3))
MIN_GAIN_OVER_DEFAULT = 0.01  # in balanced accuracy; a smaller gain is noise
MAX_SEARCH_SAMPLES = 800
COMMON_CLASS_FRACTION = 0.1  # more frequent classes have equal weight; rarer ones less, to limit false alarms
HALF_PRIOR_LABEL_COUNT = 5  # with this many labels on a node's smaller side, the prior has a weight of 0.5


@dataclass(frozen=True)
class CameraClassifier:
    pretrained_classes: StrArray
    projection: Projection
    tree: SvmTree
    prior_weights: FloatArray  # of the pretrained model's log odds at each node; near 1 if a side had few labels
    exemplars: Exemplars
    c: float
    gamma: float

    @classmethod
    def fit(cls, samples: LabelledSamples, pretrained_classes: StrArray) -> Self:
        """Fit to `samples`, which must not be empty. C and gamma are chosen by cross-validation on days."""
        projection = Projection.fit(samples.vectors)
        projected = replace(samples, vectors=projection.transform(samples.vectors))
        folds = Folds.split_by_day(projected[subsample_stratified(samples.labels, MAX_SEARCH_SAMPLES)])
        recalls = [_compute_held_out_recall(folds, c, gamma) for c, gamma in HYPERPARAMETER_GRID]
        c, gamma = HYPERPARAMETER_GRID[np.argmax([recalls[0] + MIN_GAIN_OVER_DEFAULT, *recalls[1:]])]
        tree = _fit_tree(projected, c, gamma, calibration_fold_count=FOLD_COUNT)
        leaves = np.array(tree.classes)
        leaf_matrix = _map_classes_to_leaves(pretrained_classes, leaves, pretrained_classes)
        label_matrix = _match_labels_to_leaves(samples.labels, leaves)
        weights = [_compute_prior_weight(node.split, label_matrix, leaf_matrix) for node in tree.nodes]
        exemplars = Exemplars.fit(projected, pretrained_classes, is_unlabelled_class=leaf_matrix.sum(axis=1) == 0)
        return cls(pretrained_classes, projection, tree, np.array(weights), exemplars, c, gamma)

    @property
    def classes(self) -> tuple[str, ...]:
        added = [name for name in self.tree.classes if name not in (*PARTIAL_LABELS, *self.pretrained_classes)]
        return (*self.pretrained_classes.tolist(), *added)

    @property
    def missing_classes(self) -> list[str]:
        """The pretrained model's classes that the training labels lacked."""
        matrix = _map_classes_to_leaves(self.pretrained_classes, np.array(self.tree.classes), self.pretrained_classes)
        return [str(name) for name in self.pretrained_classes[~matrix.any(axis=1)]]

    def predict_probabilities(self, vectors: FloatArray, pretrained_probabilities: FloatArray) -> FloatArray:
        """Return a column for each of `classes`. A row whose pretrained prediction is a missing class is unchanged."""
        points = self.projection.transform(vectors)
        leaf_matrix = _map_classes_to_leaves(
            np.array(self.classes), np.array(self.tree.classes), self.pretrained_classes
        )
        prior = np.pad(pretrained_probabilities, ((0, 0), (0, len(self.classes) - len(self.pretrained_classes))))
        fraction_of_leaf = (prior + 1e-9) / ((prior + 1e-9) @ leaf_matrix @ leaf_matrix.T + 1e-30)
        leaf_prior, prior_log_odds = prior @ leaf_matrix, []
        for node, weight in zip(self.tree.nodes, self.prior_weights, strict=True):
            left, right = (leaf_prior[:, side].sum(axis=1) + PROBABILITY_FLOOR for side in node.split)
            prior_log_odds.append(weight * np.log(right / left))
        posterior = self.tree.predict_probabilities(points, prior_log_odds) @ leaf_matrix.T * fraction_of_leaf
        has_leaf = leaf_matrix[pretrained_probabilities.argmax(axis=1)].any(axis=1)
        uses_tree = has_leaf | self.exemplars.match_samples(points, pretrained_probabilities)
        return np.where(uses_tree[:, None], posterior, prior)

    def to_arrays(self, prefix: str) -> Arrays:
        return {
            f"{prefix}starter_classes": self.pretrained_classes,
            **self.projection.to_arrays(f"{prefix}projection/"),
            **self.tree.to_arrays(f"{prefix}tree/"),
            f"{prefix}trust": self.prior_weights,
            **self.exemplars.to_arrays(f"{prefix}precedents/"),
            f"{prefix}c": np.array(self.c),
            f"{prefix}gamma": np.array(self.gamma),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        return cls(
            pretrained_classes=arrays[f"{prefix}starter_classes"],
            projection=Projection.from_arrays(arrays, f"{prefix}projection/"),
            tree=SvmTree.from_arrays(arrays, f"{prefix}tree/"),
            prior_weights=arrays[f"{prefix}trust"],
            exemplars=Exemplars.from_arrays(arrays, f"{prefix}precedents/"),
            c=arrays[f"{prefix}c"].item(),
            gamma=arrays[f"{prefix}gamma"].item(),
        )


def _fit_tree(samples: LabelledSamples, c: float, gamma: float, calibration_fold_count: int) -> SvmTree:
    names, name_indices, counts = np.unique(samples.labels, return_inverse=True, return_counts=True)
    leaves = _select_leaves(names)
    if len(leaves) < 2:
        return SvmTree(tuple(leaves.tolist()), nodes=())
    weights = (np.sqrt(np.minimum(counts / len(samples), COMMON_CLASS_FRACTION)) / counts)[name_indices]
    label_matrix = _match_labels_to_leaves(samples.labels, leaves)
    has_one_leaf = label_matrix.sum(axis=1) == 1
    distances = compute_mean_distances(samples.vectors[rows & has_one_leaf] for rows in label_matrix.T)
    # A partial label that is no leaf trains only the nodes that have all of its classes on one side.
    if DRY in names:
        is_fair = np.isin(leaves, FAIR_WEATHER)
        distances[np.ix_(is_fair, is_fair)] = 0
    if NOT_FOG in names:
        distances[leaves == FOG] = distances[:, leaves == FOG] = np.inf
    groups = Folds.split_by_day(samples).fold_indices if calibration_fold_count else samples.days

    def fit_node(_: Split, rows: BoolArray, is_right: BoolArray) -> Svm:
        return Svm.fit(
            samples.vectors[rows],
            is_right,
            scale=np.ones(samples.vectors.shape[1]),
            c=c,
            gamma=gamma,
            weights=weights[rows] / weights[rows].mean(),
            groups=groups[rows],
            fold_count=calibration_fold_count,
        )

    return SvmTree.build(leaves, merge_classes(distances), label_matrix, fit_node)


def _select_leaves(label_names: StrArray) -> StrArray:
    """Return the tree's classes. A partial label is one only if no more specific labels cover its classes."""
    names = set(label_names.tolist())
    if names & set(DRY_LABELS):
        names.discard(NOT_FOG)
    if DRY in names:
        names -= {DRY} if names >= set(FAIR_WEATHER) else set(FAIR_WEATHER)
    return np.array(sorted(names), str)


def _map_classes_to_leaves(classes: StrArray, leaves: StrArray, pretrained_classes: StrArray) -> BoolArray:
    """Return a class-by-leaf matrix. A partial label's leaf has the pretrained classes it permits that have no leaf."""
    can_share_leaf = np.isin(classes, pretrained_classes) & ~np.isin(classes, leaves)
    is_permitted = np.array([[is_correct_prediction(leaf, name) for leaf in leaves] for name in classes], bool)
    return np.asarray((classes[:, None] == leaves) | (can_share_leaf[:, None] & is_permitted))


def _match_labels_to_leaves(labels: StrArray, leaves: StrArray) -> BoolArray:
    """Return a row-by-leaf matrix of the leaves that each label permits. One that has a leaf permits only that."""
    names, name_indices = np.unique(labels, return_inverse=True)
    rows = [leaves == name if name in leaves else [_permits_leaf(name, leaf) for leaf in leaves] for name in names]
    return np.asarray(np.array(rows, bool)[name_indices])


def _permits_leaf(label: str, leaf: str) -> bool:
    return is_correct_prediction(label, leaf) or (leaf == DRY and label in FAIR_WEATHER)


def _compute_prior_weight(split: Split, label_matrix: BoolArray, leaf_matrix: BoolArray) -> float:
    if not all(leaf_matrix[:, side].any() for side in split):
        return 0  # the pretrained model has no class on one side
    label_count = min(int(rows.sum()) for rows in split.select_rows(label_matrix))
    return HALF_PRIOR_LABEL_COUNT / (HALF_PRIOR_LABEL_COUNT + label_count)


def _compute_held_out_recall(folds: Folds, c: float, gamma: float) -> float:
    def predict(tree: SvmTree, test: Samples) -> StrArray:
        return np.array(tree.predict_by_sign(test.vectors) if tree.classes else [""] * len(test))

    fit = partial(_fit_tree, c=c, gamma=gamma, calibration_fold_count=0)
    labels = folds.samples.labels
    predicted = folds.predict_held_out(folds.fit_fold_models(fit, folds.samples), predict, folds.samples)
    is_correct = np.array(list(map(_permits_leaf, labels.tolist(), predicted.tolist(), strict=True)))
    return float(np.mean([is_correct[labels == name].mean() for name in np.unique(labels)]))
