"""Nested cross-validation of a camera model.

The active model was usually trained on the labels that are to score it. So for each fold of days it is refitted,
hyperparameter search included, on its training samples outside that fold, and that fold model predicts the fold.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weathercam.recognition._typing import FloatArray, StrArray
from weathercam.recognition.datasets.samples import LabelledSamples, Samples
from weathercam.recognition.datasets.splits import NO_FOLD, Folds
from weathercam.recognition.inference import ClassSelection, select_classes
from weathercam.recognition.models.camera_classifier import CameraClassifier
from weathercam.recognition.models.camera_model import CameraModel
from weathercam.recognition.models.visibility import VisibilityRegressor


@dataclass(frozen=True)
class FoldModels:
    folds: Folds | None  # None if the model has no training samples
    models: dict[int, CameraModel]  # by fold index; `NO_FOLD` has the original model

    @classmethod
    def fit_classifiers(cls, model: CameraModel, training_set: LabelledSamples, folds: Folds | None = None) -> Self:
        def refit(samples: LabelledSamples) -> CameraModel:
            classifier = CameraClassifier.fit(samples, model.pretrained_classes) if len(samples) else None
            return replace(model, classifier=classifier)

        return cls._fit(model, training_set, refit, folds)

    @classmethod
    def fit_regressors(cls, model: CameraModel, training_set: LabelledSamples, folds: Folds | None = None) -> Self:
        def refit(samples: LabelledSamples) -> CameraModel:
            regressor = VisibilityRegressor.fit_without_intervals(samples) if len(samples) else None
            return replace(model, regressor=regressor)

        return cls._fit(model, training_set, refit, folds)

    @property
    def classes(self) -> list[str]:
        """The classes of all fold models. One lacks an added class if all of its labels are in that fold."""
        return list(dict.fromkeys(name for model in self.models.values() for name in model.classes))

    def predict_weather(self, samples: Samples) -> ClassSelection:
        """Return the most probable class of each frame alone, for samples that are not consecutive frames."""
        return select_classes(self.predict_probabilities(samples), self.classes)

    def predict_probabilities(self, samples: Samples) -> FloatArray:
        """Return a column for each of `classes`."""
        classes = self.classes

        def predict(model: CameraModel, test: Samples) -> FloatArray:
            probabilities = np.zeros((len(test), len(classes)))
            columns = [classes.index(name) for name in model.classes]
            probabilities[:, columns] = model.predict_probabilities(test.vectors, test.pretrained_probabilities)
            return probabilities

        return self._predict(predict, samples)

    def predict_metres(self, samples: Samples, weather: StrArray | None = None) -> FloatArray:
        """Return visibilities, consistent with `weather` if it is given, and NaN where the model has no regressor."""
        classes = np.full(len(samples), "") if weather is None else weather

        def predict(model: CameraModel, test: Samples) -> FloatArray:
            rows = np.searchsorted(samples.timestamps_s, test.timestamps_s)
            intervals = model.estimate_visibility(test.vectors, classes[rows])
            return np.full(len(test), np.nan) if intervals is None else intervals[:, 0]

        return self._predict(predict, samples)

    @classmethod
    def _fit(
        cls,
        model: CameraModel,
        training_set: LabelledSamples,
        refit: Callable[[LabelledSamples], CameraModel],
        folds: Folds | None,
    ) -> Self:
        if not len(training_set):
            return cls(None, {NO_FOLD: model})
        folds = folds or Folds.split_by_day(training_set)
        return cls(folds, folds.fit_fold_models(refit, training_set) | {NO_FOLD: model})

    def _predict(self, predict: Callable[[CameraModel, Samples], NDArray[Any]], samples: Samples) -> NDArray[Any]:
        if self.folds is None:
            return predict(self.models[NO_FOLD], samples)
        return self.folds.predict_held_out(self.models, predict, samples)
