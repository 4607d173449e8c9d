"""Loads a camera's labels and stored feature vectors as samples for training and verification."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np

from weathercam.monitor.errors import StationError
from weathercam.recognition.classes import DRY, FOG, infer_label_from_visibility
from weathercam.recognition.datasets.samples import LabelledSamples, Samples, subsample_stratified
from weathercam.recognition.features.layout import decode_vectors
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.storage.database.connection import Database
from weathercam.storage.repositories import features
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.features import FeatureRow
from weathercam.storage.repositories.labels import LabelRow, list_labels

MIN_LABELS = 15
MIN_LABELS_PER_CLASS = 4
MAX_WEATHER_LABELS, MAX_VISIBILITY_LABELS = 4000, 2000  # training time and memory are quadratic in these
PAGE_ROWS = 2000


@dataclass(frozen=True)
class LabelSet:
    """The labels for the classifier and for the regressor, by the frame's Unix time, oldest first."""

    weather: dict[int, str]
    visibility_m: dict[int, int]

    @classmethod
    def from_labels(cls, labels: Sequence[LabelRow]) -> Self:
        label_set = cls({}, {})
        for label in labels:
            timestamp_s, weather = int(label.observed_at.timestamp()), label.weather
            if label.visibility_m is not None:
                label_set.visibility_m[timestamp_s] = label.visibility_m
                inferred = infer_label_from_visibility(label.visibility_m)
                if not weather or (weather == DRY and inferred == FOG):  # a rain gauge also reads dry in fog
                    weather = inferred
            if weather:
                label_set.weather[timestamp_s] = weather
        return label_set

    @property
    def rare_class_counts(self) -> dict[str, int]:
        return {name: count for name, count in Counter(self.weather.values()).items() if count < MIN_LABELS_PER_CLASS}

    def select_trainable(self) -> LabelSet:
        """Drop rare classes, drop a part with fewer than `MIN_LABELS`, and subsample a part with too many labels."""
        rare_classes = self.rare_class_counts
        weather = {timestamp_s: name for timestamp_s, name in self.weather.items() if name not in rare_classes}
        octaves = [int(metres).bit_length() for metres in self.visibility_m.values()]
        return LabelSet(
            _subsample_labels(weather, list(weather.values()), MAX_WEATHER_LABELS),
            _subsample_labels(self.visibility_m, octaves, MAX_VISIBILITY_LABELS),
        )

    def to_json(self) -> list[object]:
        return [list(self.weather.items()), list(self.visibility_m.items())]


@dataclass(frozen=True)
class CameraDataset:
    """Reads the labels and the feature vectors of `camera` that have the feature version of `pretrained`."""

    database: Database
    pretrained: PretrainedModel
    camera: CameraRow

    def load_usable_labels(self) -> tuple[list[LabelRow], list[str]]:
        """Return the labels of frames with current features, and a note for each reason that excludes others."""
        with self.database.begin_read() as connection:
            labels = list_labels(connection, self.camera.id)
        usable = [label for label in labels if label.feature_version == self.pretrained.feature_version]
        unclassified_count = sum(label.feature_version is None for label in labels)
        outdated_count = len(labels) - len(usable) - unclassified_count
        reasons = {
            "were not classified (night, stale or unusable) or are older than `features.keep_days`": unclassified_count,
            "were measured by another network and cannot be measured again": outdated_count,
        }
        notes = [f"Left out: {count} labelled frames that {reason}." for reason, count in reasons.items() if count]
        if not usable:
            hint = "Add some with `weathercam labels import` or `labels fetch`, or correct frames on the review page."
            raise StationError(" ".join([f'"{self.camera.name}" has no labels on daylight frames.', *notes, hint]))
        return usable, notes

    def load_samples(self, labels: Mapping[int, str | int]) -> LabelledSamples:
        """Return the samples at the Unix times that are the keys of `labels`."""
        times = [datetime.fromtimestamp(timestamp_s, UTC) for timestamp_s in labels]
        with self.database.begin_read() as connection:
            rows = features.list_features_at(connection, self.camera.id, self.pretrained.feature_version, times)
        samples = self.build_samples(rows)
        return LabelledSamples(**vars(samples), labels=np.array([labels[key] for key in samples.timestamps_s.tolist()]))

    def build_samples(self, rows: Sequence[FeatureRow]) -> Samples:
        timestamps_s = np.array([row.observed_at.timestamp() for row in rows], np.int64)
        days = np.array([row.local_date.toordinal() for row in rows], np.int64)
        vectors = decode_vectors([row.vector for row in rows])
        return Samples(timestamps_s, days, vectors, self.pretrained.predict_probabilities(vectors))

    def iterate_pages(
        self, *, include_night: bool = False, skip_pruned_days: bool = False
    ) -> Iterator[list[FeatureRow]]:
        """Yield all frames, oldest first, in pages of `PAGE_ROWS`. No transaction is open between pages."""
        after, feature_version = None, self.pretrained.feature_version
        while True:
            with self.database.begin_read() as connection:
                page = features.get_feature_page(
                    connection,
                    self.camera.id,
                    feature_version,
                    after,
                    PAGE_ROWS,
                    include_night=include_night,
                    skip_pruned_days=skip_pruned_days,
                )
            if not page:
                return
            yield page
            after = page[-1].observed_at


def _subsample_labels[Label](labels: dict[int, Label], strata: Sequence[object], max_count: int) -> dict[int, Label]:
    if len(labels) < MIN_LABELS:
        return {}
    items = list(labels.items())
    return dict(items[row] for row in subsample_stratified(np.array(strata), max_count))
