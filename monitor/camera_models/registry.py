"""The stored versions of each camera's model: loading, promotion and rollback.

The active version is looked up for every frame, so a change needs no restart.
"""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from threading import Lock
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import sqlalchemy as sa

from weathercam.monitor.camera_models.datasets import LabelSet
from weathercam.monitor.errors import StationError
from weathercam.monitor.station import Station
from weathercam.recognition.classes import Stage
from weathercam.recognition.inference import NamedCameraModel
from weathercam.recognition.models.camera_model import CameraModel
from weathercam.storage.repositories import cameras, models
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.models import ModelRow

CACHE_BYTES = 100_000_000

log = logging.getLogger(__name__)


class _CacheEntry(NamedTuple):
    named_model: NamedCameraModel
    size_bytes: int


_caches: WeakKeyDictionary[Station, dict[int, _CacheEntry]] = WeakKeyDictionary()  # entries by camera id
_lock = Lock()


def format_model_name(version: int) -> str:
    return f"own-{version}"


def load_camera_model(connection: sa.Connection, station: Station, camera: CameraRow) -> NamedCameraModel | None:
    """Return the camera's active model, or None if it has none that is intact and for this feature version."""
    if camera.model_version is None:
        return None
    name = format_model_name(camera.model_version)
    with _lock:
        cache = _caches.setdefault(station, {})
        if camera.id in cache and cache[camera.id].named_model.name == name:
            return cache[camera.id].named_model
        cache.pop(camera.id, None)
    data = models.get_model_blob(connection, camera.id, camera.model_version, station.model.feature_version)
    if data is None:
        return None
    try:
        named_model = NamedCameraModel(name, CameraModel.from_bytes(data))
    except Exception as error:  # zipfile, zlib and NumPy each have their own for damaged data
        _warn_of_damaged_model(camera.name, name, str(error))
        return None
    if tuple(named_model.model.pretrained_classes) != station.model.classes:
        return None
    with _lock:
        # Cameras are polled round-robin, so LRU eviction would always evict the entry that is needed next.
        if sum(entry.size_bytes for entry in cache.values()) + len(data) <= CACHE_BYTES:
            cache[camera.id] = _CacheEntry(named_model, len(data))
    return named_model


@lru_cache(maxsize=1024)  # so that it logs once, and not for every frame
def _warn_of_damaged_model(camera_name: str, model_name: str, cause: str) -> None:
    message = "%s: the model %s is damaged (%s); using the starter model until the camera is trained again"
    log.warning(message, camera_name, model_name, cause)


@dataclass(frozen=True)
class ActiveModel:
    name: str
    version: int | None  # None for the pretrained model
    model: CameraModel
    training_labels: LabelSet

    @classmethod
    def load(cls, station: Station, camera: CameraRow) -> Self:
        with station.database.begin_read() as connection:
            camera = cameras.find_camera(connection, camera.name) or camera
            if camera.model_version and (named_model := load_camera_model(connection, station, camera)):
                stored_labels = models.get_training_labels(connection, camera.id, camera.model_version)
                weather, visibility_m = stored_labels or ((), ())  # None if the JSON is damaged
                labels = LabelSet(dict(weather), dict(visibility_m))
                return cls(named_model.name, camera.model_version, named_model.model, labels)
        return cls(station.model.name, None, CameraModel(np.array(station.model.classes)), LabelSet({}, {}))


def register_model(station: Station, camera: CameraRow, model: CameraModel, labels: LabelSet, report: str) -> str:
    """Store `model` as a new version, activate it and return its name."""
    with station.database.begin_write() as connection:
        previous_version = cameras.lock_camera(connection, camera.id).model_version
        version = 1 + max((row.version for row in models.list_models(connection, camera.id)), default=0)
        row = ModelRow(version, datetime.now(UTC), station.model.feature_version, report.strip())
        models.insert_model(connection, camera.id, row, model.to_bytes(), labels.to_json())
        models.prune_models(connection, camera.id, version, retained_version=previous_version)
        cameras.update_camera(connection, camera.id, model_version=version)
    return format_model_name(version)


def activate_model(station: Station, camera_name: str, requested: str) -> str:
    """Activate `requested`, which is a model's name, its version number or "starter". Return its full name."""
    camera, requested = station.get_camera(camera_name), requested.strip().lower()
    with station.database.begin_write() as connection:
        camera = cameras.lock_camera(connection, camera.id)
        if requested in (Stage.STARTER, station.model.name):
            cameras.update_camera(connection, camera.id, model_version=None)
            return station.model.name
        versions = {format_model_name(row.version): row.version for row in models.list_models(connection, camera.id)}
        name = format_model_name(int(requested)) if requested.isdecimal() else requested
        if name not in versions:
            choices = ", ".join([Stage.STARTER, *versions])
            raise StationError(f'"{camera.name}" has no model "{requested}"; choose from {choices}')
        if not load_camera_model(connection, station, replace(camera, model_version=versions[name])):
            raise StationError(
                f"{name} is damaged, or was trained for another network; run `weathercam train` to retrain it"
            )
        cameras.update_camera(connection, camera.id, model_version=versions[name])
    return name


def roll_back_model(station: Station, camera_name: str) -> str:
    """Activate the newest compatible version before the active one, or else the pretrained model."""
    camera = station.get_camera(camera_name)
    if camera.model_version is None:
        raise StationError(f'"{camera.name}" already uses the starter model')
    with station.database.begin_read() as connection:
        rows = models.list_models(connection, camera.id)
    compatible = [row for row in rows if row.feature_version == station.model.feature_version]
    earlier = [format_model_name(row.version) for row in compatible if row.version < camera.model_version]
    return activate_model(station, camera_name, earlier[-1] if earlier else Stage.STARTER)
