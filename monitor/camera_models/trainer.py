"""Trains a camera's own model on its labels, and promotes it if it is better than the active model."""

from dataclasses import replace
from datetime import UTC, datetime

import sqlalchemy as sa

from weathercam.monitor.camera_models import registry, training_report
from weathercam.monitor.camera_models.datasets import CameraDataset, LabelSet
from weathercam.monitor.camera_models.feature_backfill import backfill_features
from weathercam.monitor.camera_models.registry import ActiveModel
from weathercam.monitor.camera_models.training_report import TrainingReport
from weathercam.monitor.station import Station
from weathercam.recognition.classes import FOG_BELOW_M, Stage
from weathercam.recognition.evaluation.model_selection import (
    compare_classifiers,
    compare_regressors,
    find_missing_labels,
)
from weathercam.recognition.models.camera_classifier import CameraClassifier
from weathercam.recognition.models.visibility import VisibilityRegressor
from weathercam.storage.repositories import models
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.labels import compute_labels_digest


def train_camera_model(station: Station, camera_name: str) -> TrainingReport:
    camera, now = station.get_camera(camera_name), datetime.now(UTC)
    with station.database.begin_write() as connection:
        digest = compute_labels_digest(connection, camera.id, station.model.feature_version)
        if digest:  # an empty digest lets scheduled retraining retry if this attempt fails
            _save_attempt(connection, camera, now, labels_digest="")
    backfill_features(station, camera)
    report = _train_and_promote(station, camera)
    with station.database.begin_write() as connection:
        _save_attempt(connection, camera, now, labels_digest=digest or "")
        if camera.name in station.camera_ids:
            stored_report = models.StoredReport(datetime.now(UTC), report.outcome, report.details)
            models.save_training_report(connection, camera.id, stored_report)
    return report


def _save_attempt(connection: sa.Connection, camera: CameraRow, attempted_at: datetime, *, labels_digest: str) -> None:
    """Keep the `upgrade_` fields only while the automatic retraining that they describe is running."""
    attempt = models.get_last_training_attempt(connection, camera.id)
    if not attempt or attempt.upgrade_outcome:
        attempt = models.TrainingAttempt(attempted_at, labels_digest)
    attempt = replace(attempt, attempted_at=attempted_at, labels_digest=labels_digest)
    models.save_training_attempt(connection, camera.id, attempt)


def _train_and_promote(station: Station, camera: CameraRow) -> TrainingReport:
    """Replace the classifier and the regressor independently, each only on a gain beyond noise."""
    dataset, active = CameraDataset(station.database, station.model, camera), ActiveModel.load(station, camera)
    label_rows, notes = dataset.load_usable_labels()
    available = LabelSet.from_labels(label_rows)
    trainable, model, training_labels = available.select_trainable(), active.model, active.training_labels
    lines = [*notes, *training_report.describe_excluded_labels(available, trainable)]

    if trainable.weather and (missing_labels := find_missing_labels(trainable.weather.values())):
        lines.append(training_report.describe_one_sided_labels(trainable, missing_labels))
    elif trainable.weather:
        samples = dataset.load_samples(trainable.weather)
        classifiers = compare_classifiers(active.model, dataset.load_samples(training_labels.weather), samples)
        if classifiers.is_candidate_better:
            model = replace(model, classifier=CameraClassifier.fit(samples, model.pretrained_classes))
            training_labels = replace(training_labels, weather=trainable.weather)
        lines += training_report.describe_classifier_comparison(classifiers, samples, model.classifier)
    if trainable.visibility_m and max(trainable.visibility_m.values()) < FOG_BELOW_M:
        lines.append(f"Visibility is not learned: all labels are under {FOG_BELOW_M} m. Add some without fog.")
    elif trainable.visibility_m:
        samples = dataset.load_samples(trainable.visibility_m)
        regressors = compare_regressors(active.model, dataset.load_samples(training_labels.visibility_m), samples)
        if regressors.is_candidate_better:
            model = replace(model, regressor=VisibilityRegressor.fit(samples))
            training_labels = replace(training_labels, visibility_m=trainable.visibility_m)
        lines += training_report.describe_regressor_comparison(regressors, samples)

    details, promoted_name = "\n".join(lines), None
    if model is not active.model:
        promoted_name = registry.register_model(station, camera, model, training_labels, details)
    elif camera.model_version and not active.version:  # the stored version is for another network
        registry.activate_model(station, camera.name, Stage.STARTER)
    return TrainingReport(camera.name, active.name, promoted_name, details)
