"""The models that classified a month's frames, with their verified accuracy."""

from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from weathercam.monitor.camera_models.registry import format_model_name
from weathercam.monitor.camera_models.training_report import parse_promoted_accuracy
from weathercam.recognition.classes import PARTIAL_LABELS, Stage
from weathercam.storage.queries import monthly
from weathercam.storage.queries.monthly import PredictionCount
from weathercam.storage.repositories.models import list_models


@dataclass(frozen=True)
class ModelUsage:
    name: str
    dates: list[date]  # ascending
    frame_count: int
    accuracy: str  # the figure and how it was verified


def list_model_usage(connection: sa.Connection, camera_id: int, first: date, last: date) -> list[ModelUsage]:
    counts_by_model: dict[str, list[PredictionCount]] = {}
    for count in monthly.count_predictions(connection, camera_id, first, last):
        counts_by_model.setdefault(count.model, []).append(count)
    reports = {format_model_name(row.version): row.report for row in list_models(connection, camera_id)}
    return [
        ModelUsage(
            name,
            dates=sorted({count.local_date for count in counts}),
            frame_count=sum(count.frame_count for count in counts),
            accuracy=_describe_accuracy(name, counts, reports.get(name, "")),
        )
        for name, counts in counts_by_model.items()
    ]


def _describe_accuracy(name: str, counts: list[PredictionCount], training_report: str) -> str:
    """A camera's own model may have been trained on the month's labels, so only its held-out score is a test."""
    if score := parse_promoted_accuracy(training_report):
        return f"balanced accuracy {score.balanced_accuracy:.0%} on {score.label_count:,} labels of held-out days"
    labelled = [count for count in counts if count.label not in (None, *PARTIAL_LABELS)]
    if not (labelled and name.startswith(Stage.STARTER)):
        return "not verified"
    label_count = sum(count.frame_count for count in labelled)
    match_count = sum(count.frame_count for count in labelled if count.weather == count.label)
    return f"agrees with {match_count / label_count:.0%} of this month's {label_count:,} imported labels"
