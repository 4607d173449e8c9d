"""A two-class RBF SVM with calibrated probabilities: fitted by scikit-learn, applied in plain numpy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import BoolArray, FloatArray, IntArray
from weathercam.recognition.classifiers.folds import split_groups
from weathercam.recognition.serialization import ArrayRecord

BATCH_ROWS = 2048  # bounds the size of the kernel matrix during prediction
DEFAULT_PLATT_PARAMETERS = (2.0, 0.0)  # slope and offset that map a margin of 1 to a probability of 0.88
MIN_SLOPE = 0.25  # a few misclassified held-out rows must not invert the SVM's decision


@dataclass(frozen=True, kw_only=True)
class Svm(ArrayRecord):
    """The kernel is exp(-|a - b|²) between vectors mapped by (vector - centre) * scale, so `scale` includes gamma."""

    centre: FloatArray
    scale: FloatArray
    support_vectors: FloatArray
    support_norms: FloatArray
    coefficients: FloatArray
    intercept: float
    platt_slope: float = 1
    platt_offset: float = 0

    STORED_KEYS: ClassVar[Mapping[str, str]] = {
        "centre": "centre",
        "scale": "scale",
        "support_vectors": "support",
        "support_norms": "support_norms",
        "coefficients": "coefficients",
        "intercept": "intercept",
        "platt_slope": "slope",
        "platt_offset": "offset",
    }

    @classmethod
    def fit(
        cls,
        x: FloatArray,
        y: BoolArray,
        *,
        scale: FloatArray,
        c: float,
        gamma: float,
        weights: FloatArray,
        groups: NDArray[Any],
        fold_count: int,
    ) -> Self:
        """Fit, and calibrate on `fold_count` folds of `groups`. The kernel matrix takes 12 bytes per pair of rows."""
        centre = np.average(x, axis=0, weights=weights).astype(np.float32)
        variance = np.average(((x - centre) * scale) ** 2, axis=0, weights=weights).sum()
        scale = (scale * np.sqrt(gamma / (variance or 1))).astype(np.float32)
        mapped = (x - centre) * scale
        norms = _compute_squared_norms(mapped)
        gram = _compute_kernel(mapped, mapped, norms).astype(np.float64)
        solution = _solve_dual(gram, y, c, weights)
        margins = _compute_held_out_margins(gram, y, c, weights, split_groups(y, groups, fold_count))
        slope, offset = _fit_platt_scaling(margins, y, weights)
        return cls(
            centre=centre,
            scale=scale,
            support_vectors=mapped[solution.support_rows],
            support_norms=norms[solution.support_rows],
            coefficients=solution.coefficients,
            intercept=solution.intercept,
            platt_slope=slope,
            platt_offset=offset,
        )

    def compute_margins(self, x: FloatArray) -> FloatArray:
        margins = np.empty(len(x))
        for start in range(0, len(x), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            mapped = (x[batch].astype(np.float32) - self.centre) * self.scale
            margins[batch] = _compute_kernel(mapped, self.support_vectors, self.support_norms) @ self.coefficients
        return margins + self.intercept

    def predict_probability(self, x: FloatArray, prior_log_odds: FloatArray | float = 0) -> FloatArray:
        """Return the probability of the positive class for each row of `x`."""
        log_odds = self.platt_slope * self.compute_margins(x) + self.platt_offset + prior_log_odds
        return 0.5 + 0.5 * np.tanh(log_odds / 2)

    def compute_attributions(self, vector: FloatArray) -> FloatArray:
        """Return each feature's part of the change in margin from `centre` to `vector` (integrated gradients)."""
        mapped = (vector - self.centre) * self.scale
        path = np.linspace(1 / 16, 15 / 16, 8)[:, None] * mapped
        terms = _compute_kernel(path, self.support_vectors, self.support_norms) * self.coefficients
        gradients = 2 * (terms @ self.support_vectors - terms.sum(axis=1, keepdims=True) * path)
        return np.asarray(gradients.mean(axis=0) * mapped)


class _DualSolution(NamedTuple):
    support_rows: IntArray
    coefficients: FloatArray
    intercept: float


def _compute_squared_norms(rows: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _compute_kernel(rows: FloatArray, support_vectors: FloatArray, support_norms: FloatArray) -> FloatArray:
    exponent = rows @ support_vectors.T
    exponent *= 2
    exponent -= support_norms
    exponent -= _compute_squared_norms(rows)[:, None]
    return np.asarray(np.exp(exponent, out=exponent))


def _solve_dual(gram: FloatArray, y: BoolArray, c: float, weights: FloatArray) -> _DualSolution:
    from sklearn.svm import SVC

    svc = SVC(C=c, kernel="precomputed").fit(gram, y, sample_weight=weights)
    return _DualSolution(svc.support_, svc.dual_coef_[0].astype(np.float32), float(svc.intercept_[0]))


def _compute_held_out_margins(
    gram: FloatArray, y: BoolArray, c: float, weights: FloatArray, fold_indices: IntArray
) -> FloatArray:
    """Return cross-validated margins, with NaN for a fold whose training rows lack one of the two classes."""
    margins = np.full(len(y), np.nan)
    for fold in np.unique(fold_indices):
        test, train = np.flatnonzero(fold_indices == fold), np.flatnonzero(fold_indices != fold)
        if len(set(y[train])) == 2:
            support_rows, coefficients, intercept = _solve_dual(gram[np.ix_(train, train)], y[train], c, weights[train])
            margins[test] = gram[np.ix_(test, train[support_rows])] @ coefficients + intercept
    return margins


def _fit_platt_scaling(margins: FloatArray, y: BoolArray, weights: FloatArray) -> tuple[float, float]:
    """Return the slope and offset of a logistic curve. Platt's smoothed targets limit confidence from few rows."""
    from scipy.optimize import minimize

    has_margin = ~np.isnan(margins)
    counts = np.bincount(y[has_margin], minlength=2)
    if counts.min() < 2:
        return DEFAULT_PLATT_PARAMETERS
    labels = y[has_margin].astype(int)
    class_correction = np.bincount(y, weights) / np.bincount(labels, weights[has_margin])
    row_weights = weights[has_margin] * class_correction[labels] / weights.sum()
    targets = np.where(labels, (counts[1] + 1) / (counts[1] + 2), 1 / (counts[0] + 2))

    def compute_loss(parameters: FloatArray) -> float:
        logits = parameters[0] * margins[has_margin] + parameters[1]
        return float(row_weights @ (np.logaddexp(0, logits) - targets * logits))

    slope, offset = minimize(compute_loss, DEFAULT_PLATT_PARAMETERS, bounds=[(MIN_SLOPE, None), (None, None)]).x
    return float(slope), float(offset)
