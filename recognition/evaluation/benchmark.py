"""Trains, scores and compares methods on directories of labelled images."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from weathercam.recognition._typing import FloatArray, IntArray, StrArray
from weathercam.recognition.classifiers.folds import split_consecutive
from weathercam.recognition.datasets.image_directory import DatasetError, list_labelled_files
from weathercam.recognition.datasets.samples import subsample_stratified
from weathercam.recognition.evaluation.methods import Answer, Method
from weathercam.recognition.evaluation.metrics import Scores, score_predictions
from weathercam.recognition.imaging.decoding import ImageError
from weathercam.recognition.picture import read_picture

log = logging.getLogger(__name__)

RUN_COUNT = 5
MAX_TRAINING_FRAMES = 8000  # the SVM's kernel matrix then takes 0.8 GB; a larger set is subsampled


@dataclass(frozen=True)
class Result:
    method: Method  # untrained if it was cross-validated
    protocol: str  # describes the training data
    scores: Scores


@dataclass(frozen=True)
class DirectorySamples:
    """One method's feature vectors for the images in a directory."""

    directory: Path
    labels: StrArray
    digests: list[bytes]
    vectors: FloatArray

    @property
    def run_indices(self) -> IntArray:
        """Each class is split into `RUN_COUNT` runs of consecutive files, and each run index is one fold."""
        run_indices = np.zeros(len(self.labels), np.int64)
        for name, count in Counter(self.labels).items():
            run_indices[self.labels == name] = split_consecutive(count, RUN_COUNT)
        return run_indices


def train(method: Method | str, folder: Path | str) -> Method:
    """Return `method` fitted to every image in `folder`."""
    method = _resolve_method(method)
    return _fit_method(method, _extract_samples([method], Path(folder))[0])


def evaluate(method: Method | str, folder: Path | str, train_on: Path | str | None = None) -> Result:
    """Score one method as `compare` does."""
    return compare([method], folder, train_on)[0]


def compare(
    methods: Sequence[Method | str], folder: Path | str, train_on: Path | str | None = None, retrain: bool = False
) -> list[Result]:
    """Score `methods` on the images in `folder`.

    With `train_on`, each method is first trained on that directory. Otherwise a method that can already predict is
    scored unchanged, and the others, or all if `retrain` is true, are cross-validated.
    """
    resolved_methods = [_resolve_method(method) for method in methods]
    test_sets = _extract_samples(resolved_methods, Path(folder))
    training_sets = _extract_samples(resolved_methods, Path(train_on)) if train_on else None
    if training_sets and (overlap := len(set(training_sets[0].digests) & set(test_sets[0].digests))):
        log.warning("%d test images are also in %s, so the scores are optimistically biased", overlap, train_on)

    results = []
    for index, (method, test_set) in enumerate(zip(resolved_methods, test_sets, strict=True)):
        if training_sets:
            method, protocol = _fit_method(method, training_sets[index]), f"trained on {train_on}"
            predictions = method.predict(test_set.vectors)
        elif method.can_predict and not retrain:
            protocol = "as trained" if method.classifier else "the starter model"
            predictions = method.predict(test_set.vectors)
        else:
            protocol = f"cross-validated: each class cut into {RUN_COUNT} runs of consecutive files"
            protocol += ", each held out in turn"
            predictions = _cross_validate(method, test_set)
        weather, confidences = [row.weather for row in predictions], [row.confidence for row in predictions]
        results.append(Result(method, protocol, score_predictions(test_set.labels, weather, confidences)))
    return results


def _resolve_method(method: Method | str) -> Method:
    return Method(method) if isinstance(method, str) else method


def _extract_samples(methods: Sequence[Method], directory: Path) -> list[DirectorySamples]:
    """Return the samples for each of `methods`, decoding each image once. An unreadable image is logged and skipped."""
    labels_by_file = list_labelled_files(directory)

    def extract_row(file: Path) -> tuple[str, bytes, list[FloatArray]] | None:
        try:
            image = read_picture(file)
        except ImageError as error:
            log.warning("skipped %s: %s", file, error)
            return None
        return labels_by_file[file], image.digest, [method.features(image) for method in methods]

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        extracted = pool.map(extract_row, labels_by_file)
        rows = [row for row in tqdm(extracted, str(directory), len(labels_by_file), delay=2, leave=False) if row]
    if not rows:
        raise DatasetError(f"none of the images in {directory} can be read")
    labels, digests, vectors_by_image = zip(*rows, strict=True)
    return [
        DirectorySamples(directory, np.array(labels), list(digests), np.array(vectors))
        for vectors in zip(*vectors_by_image, strict=True)
    ]


def _fit_method(method: Method, samples: DirectorySamples, held_out_run: int | None = None) -> Method:
    if len(set(samples.labels)) < 2:
        raise DatasetError(
            f"training needs at least two class directories, and {samples.directory} has only {samples.labels[0]}"
        )
    run_indices = samples.run_indices
    rows = np.flatnonzero(run_indices != held_out_run)
    rows = rows[subsample_stratified(samples.labels[rows], MAX_TRAINING_FRAMES)]
    return method.fit(samples.vectors[rows], samples.labels[rows].tolist(), groups=run_indices[rows])


def _cross_validate(method: Method, samples: DirectorySamples) -> list[Answer]:
    rarest_class, count = Counter(samples.labels).most_common()[-1]
    if count < 2:
        raise DatasetError(f"cross-validation needs at least two images of each class, and {rarest_class} has one")
    predictions: dict[int, Answer] = {}
    run_indices = samples.run_indices
    for run in tqdm(np.unique(run_indices).tolist(), method.name, unit="fold", delay=2, leave=False):
        rows, fold_model = np.flatnonzero(run_indices == run), _fit_method(method, samples, held_out_run=run)
        predictions.update(zip(rows.tolist(), fold_model.predict(samples.vectors[rows]), strict=True))
    return [predictions[row] for row in range(len(run_indices))]
