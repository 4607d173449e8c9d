"""/healthz and /metrics, computed from the database on each request."""

from collections.abc import Iterator
from typing import Any

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_LATEST, PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from weathercam.monitor.alerts.outbox import list_backlogs
from weathercam.monitor.status.cameras import CameraHealth, CameraStatus, list_camera_statuses
from weathercam.monitor.web.request_context import get_station

GAUGES = {
    "camera_up": ("1 if the camera gives usable pictures on time.", "camera"),
    "camera_info": ("The camera's health and stage.", "camera", "health", "stage"),
    "last_observation_timestamp_seconds": ("When the camera was last observed.", "camera"),
    "weather": ("1 for the weather now; absent while it is unknown.", "camera", "weather"),
    "confidence": ("The confidence in that weather, from 0 to 1.", "camera"),
    "visibility_meters": ("The estimated visibility now.", "camera"),
    "episode_start_timestamp_seconds": ("When an episode that is under way began.", "camera", "weather"),
    "alerts_undelivered": ("Alerts that have not reached a target.", "target", "state"),
}

Sample = tuple[str, list[str], float | None]  # gauge, label values, value

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/healthz")
def check_health() -> tuple[dict[str, Any], int]:
    """Return 503 only if every camera is overdue. A camera that is down still produces observations."""
    states = {status.health for status in list_camera_statuses(get_station())}
    states -= {CameraHealth.RETIRED, CameraHealth.WAITING}
    return ({"status": "not observing"}, 503) if states == {CameraHealth.OVERDUE} else ({"status": "ok"}, 200)


@blueprint.get("/metrics")
def get_metrics() -> Response:
    return Response(generate_latest(_StationCollector()), content_type=CONTENT_TYPE_LATEST)


class _StationCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"weathercam_{name}", help_text, labels=labels)
            for name, (help_text, *labels) in GAUGES.items()
        }
        for name, labels, value in _collect_samples():
            if value is not None:
                gauges[name].add_metric(labels, value)
        yield from gauges.values()
        yield from PROCESS_COLLECTOR.collect()


def _collect_samples() -> Iterator[Sample]:
    for status in list_camera_statuses(get_station()):
        if status.health != CameraHealth.RETIRED:
            yield from _collect_camera_samples(status)
    with get_station().database.begin_read() as connection:
        backlogs = list_backlogs(connection, get_station().config)
    for backlog in backlogs:
        yield "alerts_undelivered", [backlog.target_name, backlog.state], backlog.count


def _collect_camera_samples(status: CameraStatus) -> Iterator[Sample]:
    name, latest = status.name, status.latest
    yield "camera_up", [name], status.health == CameraHealth.OK
    yield "camera_info", [name, status.health, status.stage], 1
    if latest:
        yield "last_observation_timestamp_seconds", [name], latest.observed_at.timestamp()
    if latest and latest.weather and status.health != CameraHealth.OVERDUE:
        yield "weather", [name, latest.weather], 1
        yield "confidence", [name], latest.confidence
        yield "visibility_meters", [name], latest.visibility_m
    for episode in status.episodes:
        yield "episode_start_timestamp_seconds", [name, episode.weather], episode.started_at.timestamp()
