"""The model that every camera starts with: a network, and two decision-tree SVMs that read its output."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from weathercam.recognition._typing import FloatArray, IntArray
from weathercam.recognition.classifiers.svm_tree import SvmTree
from weathercam.recognition.features.layout import FEATURE_NAMES, is_calibrated
from weathercam.recognition.features.network import Manifest
from weathercam.recognition.models.extractor import SHORT_DIGEST_LENGTH, FeatureExtractor, compute_digest
from weathercam.recognition.serialization import Arrays, decode_npz

PACKAGED_MODEL_DIRECTORY = Path(__file__).parent / "starter"
NETWORK_FILE, TREES_FILE, MANIFEST_FILE = "network.onnx", "trees.npz", "manifest.json"


class ModelError(ValueError):
    """A model or a saved method cannot be loaded or used."""


@dataclass(frozen=True)
class PretrainedClassifier:
    starter: SvmTree  # for a frame alone
    calibrated: SvmTree  # for a frame that was compared with its camera's reference view
    columns: IntArray  # of the feature vector, which the trees read
    limits: FloatArray  # each column's lowest and highest value; an RBF kernel cannot extrapolate beyond its samples
    feature_version: str

    def predict_probabilities(self, vectors: FloatArray) -> FloatArray:
        probabilities = np.empty((len(vectors), len(self.starter.classes)))
        inputs, has_reference = self._select_inputs(vectors), is_calibrated(vectors)
        for tree, rows in ((self.starter, ~has_reference), (self.calibrated, has_reference)):
            if rows.any():
                probabilities[rows] = tree.predict_probabilities(inputs[rows])
        return probabilities

    def explain(self, vector: FloatArray, weather: str) -> str:
        tree = self.calibrated if is_calibrated(vector) else self.starter
        names = [FEATURE_NAMES[column] for column in self.columns]
        return "\n".join(
            decision.describe(names) for decision in tree.trace_decisions(self._select_inputs(vector), weather)
        )

    def to_arrays(self) -> Arrays:
        inputs = {"columns": self.columns, "limits": self.limits, "feature_version": np.array(self.feature_version)}
        return self.starter.to_arrays("starter.") | self.calibrated.to_arrays("calibrated.") | inputs

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        starter, calibrated = (SvmTree.from_arrays(arrays, prefix) for prefix in ("starter.", "calibrated."))
        return cls(starter, calibrated, arrays["columns"], arrays["limits"], str(arrays["feature_version"]))

    def _select_inputs(self, vectors: FloatArray) -> FloatArray:
        return np.asarray(vectors[..., self.columns].astype(np.float32).clip(*self.limits))


class PretrainedModel(FeatureExtractor):
    def __init__(self, graph: bytes, trees: bytes, manifest: Manifest) -> None:
        super().__init__(graph, manifest)
        self._classifier = PretrainedClassifier.from_arrays(decode_npz(trees))
        if self._classifier.feature_version != self.feature_version:
            raise ValueError(f"{TREES_FILE} was fitted to the features of another network")
        self.name = f"starter-{compute_digest(manifest.model_dump_json().encode() + trees)[:SHORT_DIGEST_LENGTH]}"
        self.classes = self._classifier.starter.classes

    @classmethod
    def load(cls, directory: Path | None = None) -> Self:
        """Load the packaged model, or one that `training/` wrote to `directory`."""
        directory = directory or PACKAGED_MODEL_DIRECTORY
        hint = "build it again with `python -m training`, or unset WEATHERCAM_MODEL"
        try:
            graph, trees, manifest = (
                (directory / name).read_bytes() for name in (NETWORK_FILE, TREES_FILE, MANIFEST_FILE)
            )
        except OSError as error:
            raise ModelError(f"cannot read the model file {error.filename}: {error.strerror}; {hint}") from error
        try:
            return cls(graph, trees, Manifest.model_validate_json(manifest))
        except Exception as error:  # the errors of ONNX Runtime, zipfile and numpy have no narrower base class
            cause = str(error).partition("\n")[0]
            raise ModelError(
                f"the model in {directory} is damaged or is for another release ({cause}); {hint}"
            ) from error

    def predict_probabilities(self, vectors: ArrayLike) -> FloatArray:
        """Return a row for each vector and a column for each of `classes`."""
        return self._classifier.predict_probabilities(np.asarray(vectors))

    def explain(self, vector: ArrayLike, weather: str) -> str:
        """Return one line for each decision on the path to the class `weather`."""
        return self._classifier.explain(np.asarray(vector), weather)
