"""Combines the class probabilities of a site's cameras, and detects fog that only some of them see.

Each camera contributes a likelihood ratio per class: its probability divided by the class prior. The site's
probability is the prior times the geometric mean of those ratios, raised to the effective number of cameras.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from weathercam.recognition.classes import CLASS_FREQUENCIES, FOG
from weathercam.recognition.models.smoothing import (
    MIN_FRAME_DURATION_S,
    Probabilities,
    compute_gap_timeout_s,
    round_probabilities,
)

AGREEMENT_LIKELIHOOD_RATIO = 2  # a camera that doubles the prior of a class counts as agreeing with it
PATCHY_FOG_MIN_FRAME_COUNT = 2  # one frame of an hourly camera is not sustained


@dataclass(frozen=True)
class SiteParameters:
    """`benchmarks/sites.py` measures other values."""

    custom_class_prior: float = 0.06  # the frequency of a station's own class
    min_likelihood_ratio: float = 0.05  # the floor, which stops one blinded camera from ruling a class out
    error_correlation: float = 0.5  # between two cameras: at 1 they count as one camera, at 0 as two
    patchy_fog_confidence: float = 0.8
    patchy_fog_duration_s: int = 1800  # twice the debounce time, so that general fog reaches the site's record first

    def get_prior(self, weather: str) -> float:
        return CLASS_FREQUENCIES.get(weather, self.custom_class_prior)


DEFAULT_PARAMETERS = SiteParameters()


@dataclass(frozen=True)
class FogRun:
    """Consecutive fog frames of one camera. Field names are stored keys."""

    started_at_s: float
    last_frame_at_s: float
    interval_s: int
    frame_count: int = 0
    duration_s: int = 0
    confidence: float = 0  # of the last frame
    is_sustained: bool = False

    def is_expired(self, timestamp_s: float) -> bool:
        return abs(timestamp_s - self.last_frame_at_s) > compute_gap_timeout_s(self.interval_s)


def combine_probabilities(
    cameras: Sequence[Probabilities], parameters: SiteParameters = DEFAULT_PARAMETERS
) -> dict[str, float]:
    """Return the site's probabilities by class. One camera's are unchanged."""
    if len(cameras) == 1:
        return dict(cameras[0])
    effective_count = len(cameras) / (1 + (len(cameras) - 1) * parameters.error_correlation)
    scores = {}
    for weather in sorted({weather for camera in cameras for weather in camera}):
        prior = parameters.get_prior(weather)
        ratios = [max(camera.get(weather, 0) / prior, parameters.min_likelihood_ratio) for camera in cameras]
        scores[weather] = math.log(prior) + effective_count * math.fsum(map(math.log, ratios)) / len(cameras)
    max_score = max(scores.values())
    weights = {weather: math.exp(score - max_score) for weather, score in scores.items()}
    total_weight = sum(weights.values())
    return round_probabilities({weather: weight / total_weight for weather, weight in weights.items()})


def supports_weather(camera: Probabilities, weather: str, parameters: SiteParameters = DEFAULT_PARAMETERS) -> bool:
    """Return whether the probabilities of one `camera` are evidence for `weather`."""
    return camera.get(weather, 0) >= AGREEMENT_LIKELIHOOD_RATIO * parameters.get_prior(weather)


def advance_fog_run(
    run: FogRun | None,
    timestamp_s: float,
    interval_s: int,
    weather: str | None,
    probabilities: Mapping[str, float],
    parameters: SiteParameters = DEFAULT_PARAMETERS,
) -> FogRun | None:
    """Return `run` after a camera's classified frame, whose smoothed class is `weather`. None means no fog.

    A run needs confident frames until it is sustained, and then lasts for as long as `weather` is fog.
    """
    if run and run.last_frame_at_s == timestamp_s:
        return run
    confidence = probabilities.get(FOG, 0)
    if weather != FOG or (confidence < parameters.patchy_fog_confidence and not (run and run.is_sustained)):
        return None
    run = run or FogRun(timestamp_s, timestamp_s, interval_s)
    frame_count, duration_s = run.frame_count + 1, run.duration_s + max(interval_s, MIN_FRAME_DURATION_S)
    is_sustained = frame_count >= PATCHY_FOG_MIN_FRAME_COUNT and duration_s >= parameters.patchy_fog_duration_s
    return replace(
        run,
        last_frame_at_s=timestamp_s,
        interval_s=interval_s,
        frame_count=frame_count,
        duration_s=duration_s,
        confidence=confidence,
        is_sustained=is_sustained,
    )
