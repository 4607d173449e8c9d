"""Applies the active model to a camera's history. First reports and corrections are kept, and no alert is sent."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from tqdm import tqdm

from weathercam.monitor.camera_models import weather_days
from weathercam.monitor.camera_models.datasets import CameraDataset
from weathercam.monitor.camera_models.feature_backfill import BackfillSummary, backfill_features
from weathercam.monitor.camera_models.registry import ActiveModel
from weathercam.monitor.common.observations import apply_recognition
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.rebuild import modify_history
from weathercam.recognition.classes import FOG
from weathercam.recognition.features.layout import decode_vectors
from weathercam.recognition.inference import FrameEvidence, NamedCameraModel, classify_frames
from weathercam.recognition.models.probability_codec import decode_probabilities
from weathercam.recognition.models.smoothing import SmoothingState
from weathercam.storage.database.tables import SCOPE_LIVE
from weathercam.storage.repositories import cameras, closed_months, observations
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.feature_retention import count_pruned_frames
from weathercam.storage.repositories.features import FeatureRow
from weathercam.storage.repositories.observations import Observation
from weathercam.storage.repositories.recognition_state import load_recognition_state, save_recognition_state


@dataclass(frozen=True)
class ReclassificationSummary:
    model: str
    frame_count: int
    changed_count: int  # frames whose weather class changed
    backfill: BackfillSummary
    closed_counts: Counter[str]  # of the frames left as they are, by closed month
    changed_days: list[str]  # see `describe_changed_days`
    pruned_count: int  # frames left as they are because of `features.keep_days`


class _Change(NamedTuple):
    row: FeatureRow
    prediction: Observation


def reclassify_history(station: Station, camera_name: str, *, dry_run: bool = False) -> ReclassificationSummary:
    """With `dry_run`, only outdated feature vectors are rewritten, which no view shows."""
    camera = station.get_camera(camera_name)
    backfill = backfill_features(station, camera)
    days_before = weather_days.load_weather_days(station, camera)
    run = _Reclassification(station, camera)
    if dry_run:
        changes = (change for page in run.iterate_changes() for change in page)
        predictions = (change.prediction for change in changes)
        days_after = weather_days.predict_weather_days(station, camera, predictions)
        deque(predictions, maxlen=0)  # count the frames after the last change too
    else:
        for page in run.iterate_changes():
            _store_changes(station, camera, page)
        if run.frame_count:
            _replace_live_smoothing(station, camera, run.smoothing)
        days_after = weather_days.load_weather_days(station, camera)
    changed_days = weather_days.describe_changed_days(days_before, days_after)
    with station.database.begin_read() as connection:
        pruned_count = count_pruned_frames(connection, camera.id)
    return ReclassificationSummary(
        run.active.name, run.frame_count, run.changed_count, backfill, run.closed_counts, changed_days, pruned_count
    )


class _Reclassification:
    """One pass over a camera's frames, with its counts."""

    def __init__(self, station: Station, camera: CameraRow) -> None:
        self._station, self._camera = station, camera
        self.active = ActiveModel.load(station, camera)
        self.frame_count = self.changed_count = 0
        self.closed_counts: Counter[str] = Counter()
        self.smoothing = SmoothingState()

    def iterate_changes(self) -> Iterator[list[_Change]]:
        """Yield pages of changed predictions. Frames in closed months are classified only to carry the smoothing."""
        station, active = self._station, self.active
        camera_model = NamedCameraModel(active.name, active.model) if active.version else None
        with station.database.begin_read() as connection:
            months = closed_months.list_closed_months(connection, self._camera.id)
        with tqdm(desc=self._camera.name, unit=" frames", delay=1) as progress:
            # Reclassifying the one frame an hour that remains would mix two models' results within each hour.
            dataset = CameraDataset(station.database, station.model, self._camera)
            for page in dataset.iterate_pages(include_night=True, skip_pruned_days=True):
                frames = map(_decode_frame, page)
                results, self.smoothing = classify_frames(frames, self.smoothing, station.model, camera_model)
                changes = []
                for row, result in zip(page, results, strict=True):
                    prediction = apply_recognition(row.observation, result)
                    if month := closed_months.find_month(months, row.observed_at):
                        self.closed_counts[month.name] += 1
                        continue
                    self.frame_count += 1
                    self.changed_count += prediction.weather != row.observation.weather
                    if prediction != row.observation:
                        changes.append(_Change(row, prediction))
                progress.update(len(page))
                if changes:
                    yield changes


def _store_changes(station: Station, camera: CameraRow, changes: list[_Change]) -> None:
    """Use one short transaction per page, so that a running service can write and an interruption is safe."""
    start, end = changes[0].row.observed_at, changes[-1].row.observed_at
    with station.database.begin_write() as connection, modify_history(connection, camera, start, end):
        observations.update_observations(connection, {row.id: prediction for row, prediction in changes})


def _replace_live_smoothing(station: Station, camera: CameraRow, smoothing: SmoothingState) -> None:
    """Let live frames continue from the reclassified history, unless the live state is at another frame."""
    with station.database.begin_write() as connection:
        cameras.lock_camera(connection, camera.id)
        blobs = load_recognition_state(connection, camera.id, SCOPE_LIVE)
        if blobs.smoothing and SmoothingState.from_bytes(blobs.smoothing).timestamp_s == smoothing.timestamp_s:
            save_recognition_state(
                connection, camera.id, SCOPE_LIVE, quality=blobs.quality, reference=None, smoothing=smoothing.to_bytes()
            )


def _decode_frame(row: FeatureRow) -> tuple[datetime, FrameEvidence]:
    """A night frame has no feature vector. It keeps its probability and its model, and is only smoothed again."""
    if row.vector:
        return row.observed_at, decode_vectors([row.vector])[0]
    return row.observed_at, decode_probabilities(row.observation.probabilities or b"")[FOG]
