"""Real AdaBoost on small CARTs, as in Yan, Luo and Zheng (2009). Scikit-learn has only discrete AdaBoost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from weathercam.recognition._typing import BoolArray, FloatArray, IntArray
from weathercam.recognition.serialization import ArrayRecord

ROUND_COUNT = 200
SPLIT_COUNT = 3  # "a CART with three nodes", interpreted as three decision nodes


@dataclass(frozen=True)
class AdaBoost(ArrayRecord):
    """One row per round. A tree is stored as its three tests and an output for each of their eight joint outcomes."""

    feature_indices: IntArray
    thresholds: FloatArray
    outputs: FloatArray

    STORED_KEYS: ClassVar[Mapping[str, str]] = {
        "feature_indices": "features",
        "thresholds": "thresholds",
        "outputs": "outputs",
    }

    @classmethod
    def fit(cls, x: FloatArray, y: BoolArray, round_count: int = ROUND_COUNT) -> Self:
        """Fit with equal initial total weight for both classes, because the paper's classes have equal sizes."""
        from sklearn.tree import DecisionTreeClassifier

        x = x.astype(np.float32)
        weights = 0.5 / np.where(y, y.sum(), (~y).sum())
        epsilon = 1 / len(x)
        feature_indices = np.zeros((round_count, SPLIT_COUNT), np.int64)
        thresholds = np.full((round_count, SPLIT_COUNT), np.inf)
        outputs = np.zeros((round_count, 2**SPLIT_COUNT))
        for round_index in range(round_count):
            cart = DecisionTreeClassifier(max_leaf_nodes=SPLIT_COUNT + 1, random_state=0).fit(x, y, weights)
            tree, leaves = cart.tree_, cart.apply(x)
            positive, negative = (np.bincount(leaves, weights * mask, tree.node_count) for mask in (y, ~y))
            leaf_outputs = 0.5 * np.log((positive + epsilon) / (negative + epsilon))
            weights = weights * np.exp(np.where(y, -1, 1) * leaf_outputs[leaves])
            weights /= weights.sum()

            split_nodes = np.flatnonzero(tree.children_left >= 0).tolist()
            feature_indices[round_index, : len(split_nodes)] = tree.feature[split_nodes]
            thresholds[round_index, : len(split_nodes)] = tree.threshold[split_nodes]
            for outcome in range(2**SPLIT_COUNT):  # bit i is the result of the test at split_nodes[i]
                node = 0
                while node in split_nodes:
                    node = (tree.children_right if outcome >> split_nodes.index(node) & 1 else tree.children_left)[node]
                outputs[round_index, outcome] = leaf_outputs[node]
        return cls(feature_indices, thresholds, outputs)

    def compute_scores(self, x: FloatArray) -> FloatArray:
        """Return the sum over all rounds for each row of `x`. Its sign is the predicted class."""
        outcomes = np.packbits(x[:, self.feature_indices] > self.thresholds, axis=2, bitorder="little")[..., 0]
        return np.asarray(self.outputs[np.arange(len(self.outputs)), outcomes].sum(axis=1))
