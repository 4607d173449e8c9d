"""Cross-validation folds of whole days, so that no model is tested on a day that it was trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import IntArray
from weathercam.recognition.classifiers.folds import split_consecutive, split_groups
from weathercam.recognition.datasets.samples import LabelledSamples, Samples

FOLD_COUNT = 4
NO_FOLD = -1  # the fold index of a frame on a day without labels
DAY_STRIDE_S = 2**36  # exceeds any Unix time, so that frames of different days are never nearest neighbours


@dataclass(frozen=True)
class Folds:
    samples: LabelledSamples
    fold_indices: IntArray  # one for each row of `samples`

    @classmethod
    def split_by_day(cls, samples: LabelledSamples) -> Self:
        """Split whole days, stratified by class. A class seen on one day only is split into consecutive runs."""
        groups = samples.days.copy()
        for name in samples.single_day_strata:
            rows = np.flatnonzero(samples.strata == name)
            groups[rows] = groups.max() + 1 + split_consecutive(len(rows), FOLD_COUNT)
        return cls(samples, split_groups(samples.strata, groups, FOLD_COUNT))

    def assign_folds(self, samples: Samples) -> IntArray:
        """Return for each row of `samples` the fold of the nearest labelled frame of the same day, or `NO_FOLD`."""
        known, queried = (rows.days * DAY_STRIDE_S + rows.timestamps_s for rows in (self.samples, samples))
        nearest = np.searchsorted((known[:-1] + known[1:]) // 2, queried)
        return np.where(self.samples.days[nearest] == samples.days, self.fold_indices[nearest], NO_FOLD)

    def fit_fold_models[Model](
        self, fit: Callable[[LabelledSamples], Model], samples: LabelledSamples
    ) -> dict[int, Model]:
        """Return, by fold index, the result of `fit` on the rows of `samples` outside that fold."""
        fold_indices = self.assign_folds(samples)
        return {int(fold): fit(samples[fold_indices != fold]) for fold in np.unique(self.fold_indices)}

    def predict_held_out[Model](
        self, models: dict[int, Model], predict: Callable[[Model, Samples], NDArray[Any]], samples: Samples
    ) -> NDArray[Any]:
        """Predict each row of `samples` with the model of its fold. The result has the order of `samples`."""
        fold_indices = self.assign_folds(samples)
        by_fold = [predict(models[fold], samples[fold_indices == fold]) for fold in np.unique(fold_indices).tolist()]
        return np.concatenate(by_fold)[np.argsort(np.argsort(fold_indices, kind="stable"))]
