"""Weighted ridge regression in float32, which halves the memory of the feature matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from weathercam.recognition._typing import Float32Array


def solve_ridge(x: Float32Array, y: Float32Array, weights: NDArray[Any], penalty: float) -> Float32Array:
    """Return the coefficients of a regression with an intercept that minimises the weighted mean squared error."""
    rows = weights > 0
    x, y, weights = x[rows], y[rows].astype(np.float32), (weights[rows] / weights.sum()).astype(np.float32)
    x -= weights @ x
    x *= np.sqrt(weights)[:, None]
    gram = x.T @ x
    gram[np.diag_indices_from(gram)] += penalty
    return np.asarray(solve(gram, x.T @ (y * np.sqrt(weights)[:, None]), assume_a="pos", overwrite_a=True))
