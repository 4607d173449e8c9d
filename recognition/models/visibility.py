"""Visibility in metres: support-vector regression on its logarithm, with intervals from errors on held-out days."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weathercam.recognition._typing import BoolArray, FloatArray, StrArray
from weathercam.recognition.classes import FAIR_WEATHER, FOG, FOG_BELOW_M
from weathercam.recognition.classifiers.svm import Svm
from weathercam.recognition.datasets.samples import LabelledSamples
from weathercam.recognition.datasets.splits import Folds
from weathercam.recognition.models.pca import Projection
from weathercam.recognition.serialization import Arrays

C, GAMMA, EPSILON = 3, 0.6, 0.1  # the middle of a broad plateau in cross-validation by day
MIN_VISIBILITY_M = 10
TOLERANCE_FACTOR = 1.5
INTERVAL_QUANTILES = (0.1, 0.9)
MIN_LOG_ERROR = np.log(1.1)  # the accuracy of visibility sensors
SAMPLES_PER_BAND, MAX_BANDS = 60, 5
DEFAULT_FOG_M, DENSE_FOG_M = 700, 200


@dataclass(frozen=True)
class VisibilityRegressor:
    projection: Projection
    svm: Svm
    log_limits: FloatArray  # the logarithms of the smallest and the largest label
    error_bands: FloatArray  # rows of (log estimate, lower error quantile, upper error quantile)

    @classmethod
    def fit(cls, samples: LabelledSamples) -> Self:
        folds = Folds.split_by_day(samples)
        models = folds.fit_fold_models(cls.fit_without_intervals, samples)
        estimates_m = folds.predict_held_out(models, lambda model, test: model.predict_metres(test.vectors), samples)
        log_estimates = np.log(estimates_m)
        errors = _compute_log_metres(samples.labels) - log_estimates
        bands = np.array_split(np.argsort(log_estimates), np.clip(len(samples) // SAMPLES_PER_BAND, 1, MAX_BANDS))
        rows = [[np.median(log_estimates[band]), *np.quantile(errors[band], INTERVAL_QUANTILES)] for band in bands]
        return replace(cls.fit_without_intervals(samples), error_bands=np.array(rows))

    @classmethod
    def fit_without_intervals(cls, samples: LabelledSamples) -> Self:
        from sklearn.svm import SVR

        projection, targets = Projection.fit(samples.vectors), _compute_log_metres(samples.labels)
        points = projection.transform(samples.vectors)
        scale = np.full(points.shape[1], np.sqrt(GAMMA / (points.var(axis=0).sum() or 1)), np.float32)
        svr = SVR(C=C, gamma=1, epsilon=EPSILON).fit(points * scale, targets)
        support_vectors = points[svr.support_] * scale
        svm = Svm(
            centre=np.zeros_like(scale),
            scale=scale,
            support_vectors=support_vectors,
            support_norms=np.square(support_vectors).sum(axis=1),
            coefficients=svr.dual_coef_[0].astype(np.float32),
            intercept=float(svr.intercept_[0]),
        )
        return cls(projection, svm, log_limits=np.array([targets.min(), targets.max()]), error_bands=np.zeros((1, 3)))

    def predict_metres(self, vectors: FloatArray) -> FloatArray:
        log_estimates = self.svm.compute_margins(self.projection.transform(vectors))
        return np.asarray(np.exp(np.clip(log_estimates, *self.log_limits)))

    def predict_intervals(self, vectors: FloatArray, weather: StrArray) -> FloatArray:
        """Return rows of (estimate, low, high) in metres.

        An estimate that contradicts the row's `weather` is replaced by a consistent one, with a wider interval.
        """
        metres = self.predict_metres(vectors)
        log_centres, lower_errors, upper_errors = self.error_bands.T
        low = metres * np.exp(np.minimum(np.interp(np.log(metres), log_centres, lower_errors), -MIN_LOG_ERROR))
        high = metres * np.exp(np.maximum(np.interp(np.log(metres), log_centres, upper_errors), MIN_LOG_ERROR))
        too_far = (weather == FOG) & (metres.round() >= FOG_BELOW_M)
        metres[too_far], low[too_far] = DEFAULT_FOG_M, np.minimum(low[too_far], DENSE_FOG_M)
        too_near = np.isin(weather, FAIR_WEATHER) & (metres < FOG_BELOW_M)
        metres[too_near], high[too_near] = FOG_BELOW_M, np.maximum(high[too_near], 2 * FOG_BELOW_M)
        return np.column_stack([metres, low, high])

    def to_arrays(self, prefix: str) -> Arrays:
        return {
            **self.projection.to_arrays(f"{prefix}projection/"),
            **self.svm.to_arrays(f"{prefix}svm/"),
            f"{prefix}limits": self.log_limits,
            f"{prefix}bands": self.error_bands,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        return cls(
            projection=Projection.from_arrays(arrays, f"{prefix}projection/"),
            svm=Svm.from_arrays(arrays, f"{prefix}svm/"),
            log_limits=arrays[f"{prefix}limits"],
            error_bands=arrays[f"{prefix}bands"],
        )


def compute_fraction_within_tolerance(estimates_m: FloatArray, labels_m: FloatArray) -> float:
    """Return the fraction of `estimates_m` that are within `TOLERANCE_FACTOR` of `labels_m`."""
    return float(np.mean(is_within_tolerance(estimates_m, labels_m)))


def is_within_tolerance(estimates_m: FloatArray, labels_m: FloatArray) -> BoolArray:
    errors = np.abs(_compute_log_metres(estimates_m) - _compute_log_metres(labels_m))
    return np.asarray(errors <= np.log(TOLERANCE_FACTOR))


def _compute_log_metres(metres: FloatArray) -> FloatArray:
    return np.asarray(np.log(np.maximum(metres, MIN_VISIBILITY_M)))
