"""Synthetic feature vectors: one cluster for each class, with a small offset for each day."""

import zlib

import numpy as np

from weathercam.recognition.datasets.samples import LabelledSamples
from weathercam.recognition.features.layout import FEATURE_NAMES

VECTOR_SIZE = len(FEATURE_NAMES) + 128  # with an embedding
PRETRAINED_CLASSES = np.array(["clear", "fog", "overcast", "rain"])


def _make_centroid(name):
    return np.random.default_rng(zlib.crc32(str(name).encode())).normal(size=VECTOR_SIZE)


def make_samples(clusters, *, labels=None, pretrained_predictions=None, day_count=6, rows_per_day=4, first_day=0):
    """Return `rows_per_day` samples of each cluster on each day.

    A cluster's name is its label and the pretrained model's prediction, unless the two mappings override it.
    """
    rng = np.random.default_rng(first_day)
    rows = [(first_day + day, name) for day in range(day_count) for name in clusters for _ in range(rows_per_day)]
    vectors = [_make_centroid(name) + 0.3 * _make_centroid(day) + rng.normal(0, 0.5, VECTOR_SIZE) for day, name in rows]
    predicted = np.array([(pretrained_predictions or {}).get(name, name) for _, name in rows])
    days = np.array([day for day, _ in rows])
    return LabelledSamples(
        timestamps_s=days * 86_400 + np.arange(len(rows)),
        days=days,
        vectors=np.array(vectors, np.float16),
        pretrained_probabilities=np.where(predicted[:, None] == PRETRAINED_CLASSES, 0.85, 0.05),
        labels=np.array([(labels or {}).get(name, name) for _, name in rows]),
    )
