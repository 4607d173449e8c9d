"""Scores each site with a model that did not learn from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean

import numpy as np

from training.classifiers.samples import SIMULATED_SITE, Sample
from training.dataset import CLASSES_BY_LABEL
from weathercam.recognition.classes import FOG, RAIN, SNOW
from weathercam.recognition.evaluation.metrics import format_table
from weathercam.recognition.inference import decide_sequence, map_to_classes
from weathercam.recognition.models.pretrained import PretrainedModel
from weathercam.recognition.models.smoothing import SmoothingState

WARM_UP_DAYS = 3


def format_site_scores(samples: Sequence[Sample], models_by_camera: Mapping[str, PretrainedModel]) -> str:
    """Return a table of the labelled daylight frames. The gate is not applied."""
    predictions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for sample, weather in _predict_weather(samples, models_by_camera):
        if sample.label not in ("", SNOW) and sample.frame.light == "day":
            predictions[sample.site][sample.label].append(weather)
    rows = []
    for site, by_label in sorted(predictions.items()):
        recalls = {
            label: fmean(weather in CLASSES_BY_LABEL[label] for weather in by_label[label])
            for label in sorted(by_label)
        }
        false_rates = []
        for name in (RAIN, FOG):
            negatives = [
                weather for label in by_label if name not in CLASSES_BY_LABEL[label] for weather in by_label[label]
            ]
            false_rates.append(negatives.count(name) / len(negatives) if negatives else None)
        recall_text = ", ".join(f"{label} {recall:.2f}" for label, recall in recalls.items())
        rows.append([site, sum(map(len, by_label.values())), fmean(recalls.values()), *false_rates, recall_text])
    return format_table(rows, ["site", "frames", "balanced accuracy", "false rain", "false fog", "recalls"])


def _predict_weather(
    samples: Sequence[Sample], models_by_camera: Mapping[str, PretrainedModel]
) -> Iterator[tuple[Sample, str]]:
    """Yield each camera's frames after its first WARM_UP_DAYS dates, with the weather that the service would decide."""
    lit = (sample for sample in samples if sample.site != SIMULATED_SITE and sample.frame.light != "night")
    for camera, members in groupby(lit, lambda sample: sample.camera):
        timed = [(sample.frame.observed_at, sample) for sample in members if sample.frame.observed_at]
        if not timed:
            continue
        model, times = models_by_camera[camera], [observed_at for observed_at, _ in timed]
        probabilities = model.predict_probabilities(np.array([sample.vector for _, sample in timed]))
        decisions, _ = decide_sequence(
            times, map_to_classes(probabilities, model.classes), SmoothingState(), model.manifest.entry_thresholds
        )
        warm_up_dates = sorted({observed_at.date() for observed_at in times})[:WARM_UP_DAYS]
        for (observed_at, sample), decision in zip(timed, decisions, strict=True):
            if observed_at.date() not in warm_up_dates:
                yield sample, decision.weather
