"""The classifier of Li et al. (2014): an SVM tree with weighted features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from weathercam.recognition._typing import FloatArray
from weathercam.recognition.classifiers.svm_tree import SvmTree

RETAINED_WEIGHT = 0.95
C, GAMMA = 10.0, 1.0  # not given in the paper; common defaults for an RBF SVM, not tuned


def compute_node_weights(left: list[FloatArray], right: list[FloatArray]) -> FloatArray:
    """Return between-side over within-side deviation, keeping the largest weights that sum to 0.95 (eq. 15).

    The vectors in `left` and `right` are already divided by the mean of the class means, so that mean is 1.
    """
    between = sum(
        np.average([abs(rows.mean(axis=0) - 1) for rows in side], axis=0, weights=[len(rows) for rows in side])
        for side in (left, right)
    )
    within = sum(_compute_relative_deviation(np.concatenate(side)) for side in (left, right))
    varies = np.ptp(np.concatenate(left + right), axis=0) > 0
    weights = varies * between / np.maximum(within, 1e-3)
    weights = weights / (weights.sum() or 1)
    order = np.argsort(-weights)
    weights[order[np.cumsum(weights[order]) - weights[order] >= RETAINED_WEIGHT]] = 0
    return np.asarray(weights)


def fit_tree(vectors: ArrayLike, labels: Sequence[str], groups: ArrayLike | None = None) -> SvmTree:
    """Fit the paper's tree: features relative to the mean of the class means, and weighted at each node."""
    x, y = np.asarray(vectors), np.asarray(labels)
    scale = _compute_reciprocal(np.mean([x[y == name].mean(axis=0) for name in np.unique(y)], axis=0))
    return SvmTree.fit(x, labels, c=C, gamma=GAMMA, scale=scale, node_weighting=compute_node_weights, groups=groups)


def _compute_relative_deviation(rows: FloatArray) -> FloatArray:
    mean = rows.mean(axis=0)
    return np.asarray(abs(rows - mean).mean(axis=0) * _compute_reciprocal(mean))


def _compute_reciprocal(values: FloatArray) -> FloatArray:
    """Return 1 / |values|, and 0 for a feature that is always zero, such as an empty saturation bin."""
    return np.asarray(np.divide(1, abs(values), out=np.zeros_like(values), where=abs(values) > 1e-9))
