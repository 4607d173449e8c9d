"""The recognition methods behind one interface, so that they are trained, saved and compared in the same way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from weathercam.recognition._typing import FloatArray
from weathercam.recognition.baselines import li2014, yan2009
from weathercam.recognition.classifiers.svm_tree import SvmTree, compute_standard_scale
from weathercam.recognition.evaluation import METHOD_NAMES
from weathercam.recognition.features import li2014 as li2014_features
from weathercam.recognition.features.layout import GROUP_SLICES, assemble_vector
from weathercam.recognition.imaging.decoding import DecodedImage
from weathercam.recognition.imaging.transforms import Box
from weathercam.recognition.inference import select_classes
from weathercam.recognition.models.pretrained import ModelError, PretrainedModel
from weathercam.recognition.picture import read_picture
from weathercam.recognition.serialization import decode_npz, encode_npz

DEFAULT_C = 3.0
BASELINE_FEATURE_VERSION = "1"


@dataclass(frozen=True)
class Answer:
    weather: str
    confidence: float | None  # None from boosting


@dataclass(frozen=True)
class Method:
    """One of `METHOD_NAMES`. Only `default` can predict without training, by using the pretrained model.

    `region` is where yan2009 samples the road. `pretrained` replaces the packaged model for `default`.
    """

    name: str = "default"
    region: Box = yan2009.DEFAULT_REGION
    pretrained: PretrainedModel | None = field(default=None, repr=False)
    classifier: SvmTree | yan2009.BoostedClassifier | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.name not in METHOD_NAMES:
            raise ModelError(f"unknown method {self.name!r}; choose from {', '.join(METHOD_NAMES)}")
        left, top, right, bottom = self.region
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            expected = "left, top, right, bottom in fractions of the frame, such as 0.3 0.7 0.7 0.95"
            raise ModelError(f"invalid region {self.region}: expected {expected}")

    @property
    def can_predict(self) -> bool:
        return (self.classifier or self._algorithm.fallback_classifier) is not None

    def features(self, picture: DecodedImage) -> FloatArray:
        return self._algorithm.extract_features(picture)

    def fit(self, vectors: ArrayLike, labels: Sequence[str], groups: ArrayLike | None = None) -> Self:
        """Return a trained copy. Rows with equal `groups` are held out together to calibrate the confidence."""
        return replace(self, classifier=self._algorithm.fit(np.asarray(vectors, np.float32), labels, groups))

    def predict(self, vectors: ArrayLike) -> list[Answer]:
        if not self.can_predict:
            raise ModelError(f"method {self.name} must be trained first")
        return self._algorithm.predict(self.classifier or self._algorithm.fallback_classifier, vectors)

    def classify(self, picture: DecodedImage | Path | str) -> Answer:
        """Predict the weather in one image or image file, without the night and fault tests."""
        return self.predict([self.features(picture if isinstance(picture, DecodedImage) else read_picture(picture))])[0]

    def save(self, file: Path | str) -> None:
        """Write plain arrays in NumPy's .npz format to `file`, without adding a suffix."""
        if self.classifier is None:
            raise ModelError(f"method {self.name} must be trained before it is saved")
        metadata = {"method": self.name, "region": self.region, "feature_version": self._algorithm.feature_version}
        arrays = {key: np.array(value) for key, value in metadata.items()}
        Path(file).write_bytes(encode_npz(arrays | self.classifier.to_arrays()))

    @classmethod
    def load(cls, file: Path | str, pretrained: PretrainedModel | None = None) -> Self:
        data = Path(file).read_bytes()
        try:
            arrays = decode_npz(data)
            name, feature_version = str(arrays["method"]), str(arrays["feature_version"])
            classifier = _ALGORITHMS[name].classifier_type.from_arrays(arrays)
            method = cls(name, tuple(arrays["region"].tolist()), pretrained, classifier)
        except Exception as error:  # the errors of zipfile, zlib and numpy have no narrower base class
            raise ModelError(f"{file} is damaged, or is not a saved method") from error
        if feature_version != method._algorithm.feature_version:
            raise ModelError(f"{file} was trained on the features of another starter model; train it again")
        return method

    @cached_property
    def _algorithm(self) -> _Algorithm[Any]:
        return _ALGORITHMS[self.name](self)


class _Algorithm[Classifier](ABC):
    """The parts of `Method` that depend on its name."""

    classifier_type: type[SvmTree | yan2009.BoostedClassifier] = SvmTree
    fallback_classifier: Classifier | None = None  # predicts until the method is trained
    feature_version = BASELINE_FEATURE_VERSION

    def __init__(self, method: Method) -> None:
        self.region = method.region

    @abstractmethod
    def extract_features(self, image: DecodedImage) -> FloatArray: ...

    @abstractmethod
    def fit(self, x: FloatArray, labels: Sequence[str], groups: ArrayLike | None) -> Classifier: ...

    @abstractmethod
    def predict(self, classifier: Classifier, vectors: ArrayLike) -> list[Answer]: ...


class _Default(_Algorithm[SvmTree | PretrainedModel]):
    def __init__(self, method: Method) -> None:
        self.fallback_classifier = self.pretrained = method.pretrained or PretrainedModel.load()
        self.feature_version = self.pretrained.feature_version

    def extract_features(self, image: DecodedImage) -> FloatArray:
        return assemble_vector(self.pretrained.extract_frame_features(image), None, None)

    def fit(self, x: FloatArray, labels: Sequence[str], groups: ArrayLike | None) -> SvmTree:
        scale = compute_standard_scale(x)
        for columns in GROUP_SLICES.values():  # equal total variance for each feature group
            scale[columns] /= np.sqrt(len(scale[columns]))
        return SvmTree.fit(x, labels, c=DEFAULT_C, scale=scale, groups=groups)

    def predict(self, classifier: SvmTree | PretrainedModel, vectors: ArrayLike) -> list[Answer]:
        weather, confidence = select_classes(classifier.predict_probabilities(vectors), classifier.classes)
        return list(map(Answer, weather.tolist(), confidence.tolist(), strict=True))


class _Li2014(_Algorithm[SvmTree]):
    def extract_features(self, image: DecodedImage) -> FloatArray:
        return li2014_features.extract_features(image.pixels)

    def fit(self, x: FloatArray, labels: Sequence[str], groups: ArrayLike | None) -> SvmTree:
        return li2014.fit_tree(x, labels, groups)

    def predict(self, classifier: SvmTree, vectors: ArrayLike) -> list[Answer]:
        rows = zip(classifier.predict_by_sign(vectors), classifier.predict_probabilities(vectors), strict=True)
        return [Answer(name, float(probabilities[classifier.classes.index(name)])) for name, probabilities in rows]


class _Yan2009(_Algorithm[yan2009.BoostedClassifier]):
    classifier_type = yan2009.BoostedClassifier
    one_vs_all = False

    def extract_features(self, image: DecodedImage) -> FloatArray:
        return yan2009.extract_features(image.pixels, self.region)

    def fit(self, x: FloatArray, labels: Sequence[str], groups: ArrayLike | None) -> yan2009.BoostedClassifier:
        return yan2009.BoostedClassifier.fit(x, labels, one_vs_all=self.one_vs_all)

    def predict(self, classifier: yan2009.BoostedClassifier, vectors: ArrayLike) -> list[Answer]:
        return [Answer(weather, confidence=None) for weather in classifier.predict(vectors)]


class _Yan2009OneVsAll(_Yan2009):
    one_vs_all = True


_ALGORITHMS: dict[str, type[_Algorithm[Any]]] = dict(
    zip(METHOD_NAMES, (_Default, _Li2014, _Yan2009, _Yan2009OneVsAll), strict=True)
)
