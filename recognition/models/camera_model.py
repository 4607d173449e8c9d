"""A camera's own model: a weather classifier, a visibility regressor, or both."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from weathercam.recognition._typing import FloatArray, StrArray
from weathercam.recognition.models.camera_classifier import CameraClassifier
from weathercam.recognition.models.pretrained import ModelError
from weathercam.recognition.models.visibility import VisibilityRegressor
from weathercam.recognition.serialization import Arrays, decode_npz, encode_npz

CLASSES_KEY, CLASSIFIER_PREFIX, REGRESSOR_PREFIX = "starter_classes", "tree/", "gauge/"


@dataclass(frozen=True)
class CameraModel:
    pretrained_classes: StrArray
    classifier: CameraClassifier | None = None
    regressor: VisibilityRegressor | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes if self.classifier else tuple(self.pretrained_classes.tolist())

    def predict_probabilities(self, vectors: ArrayLike, pretrained_probabilities: FloatArray) -> FloatArray:
        """Return a row for each vector and a column for each of `classes`."""
        if not self.classifier:
            return pretrained_probabilities
        return self.classifier.predict_probabilities(np.asarray(vectors), pretrained_probabilities)

    def estimate_visibility(self, vectors: ArrayLike, weather: ArrayLike) -> FloatArray | None:
        """Return rows of (estimate, low, high) in metres that agree with `weather`, or None without a regressor."""
        return self.regressor.predict_intervals(np.asarray(vectors), np.asarray(weather)) if self.regressor else None

    def to_bytes(self) -> bytes:
        return encode_npz(self._to_arrays(), compress=False)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raise `ModelError` for a missing or unknown key, so that no part of a stored model is lost silently."""
        arrays = decode_npz(data)
        classifier = regressor = None
        try:
            if any(key.startswith(CLASSIFIER_PREFIX) for key in arrays):
                classifier = CameraClassifier.from_arrays(arrays, CLASSIFIER_PREFIX)
            if any(key.startswith(REGRESSOR_PREFIX) for key in arrays):
                regressor = VisibilityRegressor.from_arrays(arrays, REGRESSOR_PREFIX)
            model = cls(arrays[CLASSES_KEY], classifier, regressor)
        except KeyError as error:
            raise ModelError(f"the stored camera model lacks the array {error}") from error
        if unknown_keys := arrays.keys() - model._to_arrays().keys():
            raise ModelError(f"the stored camera model has unknown arrays: {', '.join(sorted(unknown_keys))}")
        return model

    def _to_arrays(self) -> Arrays:
        arrays: Arrays = {CLASSES_KEY: self.pretrained_classes}
        if self.classifier:
            arrays |= self.classifier.to_arrays(CLASSIFIER_PREFIX)
        if self.regressor:
            arrays |= self.regressor.to_arrays(REGRESSOR_PREFIX)
        return arrays
