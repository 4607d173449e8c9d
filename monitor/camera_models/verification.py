"""Scores a camera's active model against its labels, on days that are held out from training."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from weathercam.monitor.camera_models.datasets import CameraDataset, LabelSet
from weathercam.monitor.camera_models.episode_metrics import EpisodeScores, score_episodes, simulate_alerts
from weathercam.monitor.camera_models.feature_backfill import backfill_features
from weathercam.monitor.camera_models.registry import ActiveModel
from weathercam.monitor.camera_models.training_report import describe_single_day_bias
from weathercam.monitor.errors import StationError
from weathercam.monitor.station import Station
from weathercam.recognition.evaluation.cross_validation import FoldModels
from weathercam.recognition.evaluation.metrics import Scores, score_predictions
from weathercam.recognition.inference import decide_sequence, get_entry_thresholds, map_to_classes
from weathercam.recognition.models.smoothing import SmoothingState
from weathercam.recognition.models.visibility import compute_fraction_within_tolerance
from weathercam.storage.repositories.features import FeatureRow
from weathercam.storage.repositories.observations import EffectiveObservation


@dataclass(frozen=True)
class Verification:
    camera: str
    model: str
    unseen_day_count: int
    refitted_day_count: int  # days in the model's training set, which fold models predicted
    notes: list[str]
    scores: Scores | None
    scores_by_month: dict[str, Scores]
    episodes: dict[str, EpisodeScores]
    visibility_frame_count: int
    visibility_within_tolerance: float | None


class _HeldOutPrediction(NamedTuple):
    row: FeatureRow
    weather: str
    confidence: float
    is_confirmed: bool
    visibility_m: float  # NaN without a regressor

    @property
    def timestamp_s(self) -> int:
        return int(self.row.observed_at.timestamp())

    def to_observation(self) -> EffectiveObservation:
        observation = self.row.observation.to_effective()
        return observation._replace(weather=self.weather, confidence=self.confidence, is_confirmed=self.is_confirmed)


def verify_camera(station: Station, camera_name: str, first_day: date | None, last_day: date | None) -> Verification:
    camera = station.get_camera(camera_name)
    backfill_features(station, camera)
    dataset, active = CameraDataset(station.database, station.model, camera), ActiveModel.load(station, camera)
    label_rows, notes = dataset.load_usable_labels()
    label_rows = [row for row in label_rows if (first_day or date.min) <= row.local_date <= (last_day or date.max)]
    if not label_rows:
        raise StationError(f'"{camera_name}" has no labels on those days')
    labels, days = LabelSet.from_labels(label_rows), {row.local_date for row in label_rows}

    classifiers = FoldModels.fit_classifiers(active.model, dataset.load_samples(active.training_labels.weather))
    regressors = FoldModels.fit_regressors(active.model, dataset.load_samples(active.training_labels.visibility_m))
    entry_thresholds = get_entry_thresholds(station.model, active.model)
    predictions = list(_predict_held_out(dataset, days, classifiers, regressors, entry_thresholds))
    training_sets = [models.folds.samples for models in (classifiers, regressors) if models.folds]
    refitted_days = days & {date.fromordinal(day) for samples in training_sets for day in samples.days.tolist()}
    if refitted_days and (strata := [name for samples in training_sets for name in samples.single_day_strata]):
        notes.append(describe_single_day_bias(strata))

    labelled = [prediction for prediction in predictions if prediction.timestamp_s in labels.weather]
    by_month: dict[str, list[_HeldOutPrediction]] = {}
    for prediction in labelled:
        by_month.setdefault(f"{prediction.row.local_date:%Y-%m}", []).append(prediction)
    timeline = [(prediction.row.observed_at, labels.weather[prediction.timestamp_s]) for prediction in labelled]
    metres = [
        (prediction.visibility_m, labels.visibility_m[prediction.timestamp_s])
        for prediction in predictions
        if prediction.timestamp_s in labels.visibility_m and not np.isnan(prediction.visibility_m)
    ]
    return Verification(
        camera=camera_name,
        model=active.name,
        unseen_day_count=len(days - refitted_days),
        refitted_day_count=len(refitted_days),
        notes=notes,
        scores=_score_weather(labelled, labels) if labelled else None,
        scores_by_month={month: _score_weather(subset, labels) for month, subset in by_month.items()},
        episodes=score_episodes(timeline, simulate_alerts(prediction.to_observation() for prediction in predictions)),
        visibility_frame_count=len(metres),
        visibility_within_tolerance=compute_fraction_within_tolerance(*np.array(metres).T) if metres else None,
    )


def _predict_held_out(
    dataset: CameraDataset,
    days: set[date],
    classifiers: FoldModels,
    regressors: FoldModels,
    entry_thresholds: Mapping[str, float],
) -> Iterator[_HeldOutPrediction]:
    """Predict every frame of `days`, and smooth from the day before, because earlier frames affect the weather."""
    smoothing, smoothed_days = SmoothingState(), days | {day - timedelta(days=1) for day in days}
    for page in dataset.iterate_pages():
        if rows := [row for row in page if row.local_date in smoothed_days]:
            samples, times = dataset.build_samples(rows), [row.observed_at for row in rows]
            probabilities = map_to_classes(classifiers.predict_probabilities(samples), classifiers.classes)
            decisions, smoothing = decide_sequence(times, probabilities, smoothing, entry_thresholds)
            metres = regressors.predict_metres(samples, np.array([decision.weather for decision in decisions]))
            for row, decision, visibility_m in zip(rows, decisions, metres.tolist(), strict=True):
                if row.local_date in days:
                    yield _HeldOutPrediction(row, *decision, visibility_m)


def _score_weather(predictions: list[_HeldOutPrediction], labels: LabelSet) -> Scores:
    return score_predictions(
        [labels.weather[prediction.timestamp_s] for prediction in predictions],
        [prediction.weather for prediction in predictions],
        [prediction.confidence for prediction in predictions],
    )
