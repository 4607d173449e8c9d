"""Assigns rows to cross-validation folds."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from weathercam.recognition._typing import IntArray


def split_groups(strata: ArrayLike, groups: ArrayLike, fold_count: int) -> IntArray:
    """Return each row's fold index. A group stays in one fold, and each stratum is spread over the folds.

    There are fewer than `fold_count` folds if there are too few groups or rows to fill them.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    _, stratum_indices, counts = np.unique(strata, return_inverse=True, return_counts=True)
    fold_indices = np.zeros(len(stratum_indices), np.int64)
    fold_count = min(fold_count, len(np.unique(groups)), int(counts.max()))
    if fold_count < 2:
        return fold_indices
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # callers handle a fold that lacks a class
        splits = StratifiedGroupKFold(fold_count).split(stratum_indices, stratum_indices, groups)
        for fold, (_, test_rows) in enumerate(splits):
            fold_indices[test_rows] = fold
    return fold_indices


def split_consecutive(row_count: int, run_count: int) -> IntArray:
    """Return each row's run index, for `run_count` runs of consecutive rows. Neighbouring frames stay together."""
    return np.arange(row_count) * run_count // row_count
