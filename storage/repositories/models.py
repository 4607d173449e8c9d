"""The stored versions of each camera's model, and its last training attempt."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from weathercam.storage.database.connection import upsert_rows
from weathercam.storage.database.tables import cameras, models, training_reports, trainings

MAX_RETAINED_VERSIONS = 20

_row = models.c


@dataclass(frozen=True)
class ModelRow:
    version: int
    created_at: datetime
    feature_version: str
    report: str


@dataclass(frozen=True)
class TrainingAttempt:
    attempted_at: datetime
    labels_digest: str
    # Set by automatic retraining after a change of the pretrained model.
    upgrade_feature_version: str | None = None
    upgrade_attempt_count: int | None = None
    upgrade_outcome: str | None = None  # None while it runs


@dataclass(frozen=True)
class StoredReport:
    finished_at: datetime
    outcome: str
    details: str


def list_models(connection: sa.Connection, camera_id: int) -> list[ModelRow]:
    """Return the models of `camera_id` in ascending order of `version`."""
    query = sa.select(_row.version, _row.created_at, _row.feature_version, _row.report).order_by(_row.version)
    return [ModelRow(*row) for row in connection.execute(query.where(_row.camera_id == camera_id))]


def get_model_blob(connection: sa.Connection, camera_id: int, version: int, feature_version: str) -> bytes | None:
    """Return the model's .npz bytes, or None if no row matches `camera_id`, `version` and `feature_version`."""
    query = sa.select(_row.arrays).filter_by(camera_id=camera_id, version=version, feature_version=feature_version)
    blob: bytes | None = connection.scalar(query)
    return blob


def list_compatible_camera_ids(connection: sa.Connection, feature_version: str) -> set[int]:
    """Return the cameras whose active model has `feature_version`."""
    is_active = (_row.camera_id == cameras.c.id) & (_row.version == cameras.c.model_version)
    return set(connection.scalars(sa.select(cameras.c.id).where(is_active, _row.feature_version == feature_version)))


def get_training_labels(connection: sa.Connection, camera_id: int, version: int) -> Any:
    return connection.scalar(sa.select(_row.lessons).where(_row.camera_id == camera_id, _row.version == version))


def insert_model(connection: sa.Connection, camera_id: int, model: ModelRow, blob: bytes, labels: object) -> None:
    connection.execute(models.insert(), asdict(model) | {"camera_id": camera_id, "arrays": blob, "lessons": labels})


def prune_models(connection: sa.Connection, camera_id: int, newest_version: int, retained_version: int | None) -> None:
    is_old = _row.version <= newest_version - MAX_RETAINED_VERSIONS
    is_expired = is_old & _row.version.is_distinct_from(retained_version)
    connection.execute(models.delete().where(_row.camera_id == camera_id, is_expired))


def get_last_training_attempt(connection: sa.Connection, camera_id: int) -> TrainingAttempt | None:
    query = sa.select(*(trainings.c[field.name] for field in fields(TrainingAttempt)))
    row = connection.execute(query.where(trainings.c.camera_id == camera_id)).first()
    return TrainingAttempt(*row) if row else None


def get_training_report(connection: sa.Connection, camera_id: int) -> StoredReport | None:
    query = sa.select(*training_reports.c["finished_at", "outcome", "details"]).filter_by(camera_id=camera_id)
    row = connection.execute(query).first()
    return StoredReport(*row) if row else None


def save_training_report(connection: sa.Connection, camera_id: int, report: StoredReport) -> None:
    upsert_rows(connection, training_reports, [asdict(report) | {"camera_id": camera_id}])


def save_training_attempt(connection: sa.Connection, camera_id: int, attempt: TrainingAttempt) -> None:
    upsert_rows(connection, trainings, [asdict(attempt) | {"camera_id": camera_id}])
