"""Reduces feature vectors to the principal components of one camera's frames, which keeps its model small."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from weathercam.recognition._typing import FloatArray
from weathercam.recognition.features.layout import GROUP_SLICES
from weathercam.recognition.serialization import ArrayRecord

MAX_COMPONENTS = 96
# Each feature group's weight in the squared distance between frames, whatever its size. The default is 1.
GROUP_WEIGHTS = {"embedding": 2, "colour": 2, "li2014": 0.3, "li2014_change": 0.1, "sun": 0.1, "calibrated": 0}
MIN_RELATIVE_STD = 0.1  # of the group's median: a feature that was constant in training must not dominate later


@dataclass(frozen=True)
class Projection(ArrayRecord):
    centre: FloatArray
    scale: FloatArray
    basis: FloatArray  # one column per component

    STORED_KEYS: ClassVar[Mapping[str, str]] = {"centre": "centre", "scale": "scale", "basis": "basis"}

    @classmethod
    def fit(cls, vectors: FloatArray) -> Self:
        from sklearn.decomposition import PCA

        x = vectors.astype(np.float32)
        centre, std = x.mean(axis=0), x.std(axis=0)
        scale = np.zeros_like(centre)
        for group, columns in GROUP_SLICES.items():
            if (median_std := np.median(std[columns])) > 1e-4:
                column_weight = GROUP_WEIGHTS.get(group, 1) / len(std[columns])
                scale[columns] = np.sqrt(column_weight) / np.maximum(std[columns], MIN_RELATIVE_STD * median_std)
        pca = PCA(min(MAX_COMPONENTS, *x.shape), svd_solver="full" if len(x) < len(centre) else "covariance_eigh")
        with np.errstate(invalid="ignore"):  # the unused explained-variance ratio is 0 / 0 for identical rows
            pca.fit((x - centre) * scale)
        return cls(centre, scale, np.ascontiguousarray(pca.components_.T))

    def transform(self, vectors: FloatArray) -> FloatArray:
        """Return the components, and last the norm of the residual, so that a novel frame stays distant."""
        scaled = (vectors.astype(np.float32) - self.centre) * self.scale
        components = scaled @ self.basis
        squared_residual = np.square(scaled).sum(axis=1) - np.square(components).sum(axis=1)
        return np.column_stack([components, np.sqrt(np.maximum(squared_residual, 0))])
