"""Groups a camera's observations into episodes, as a pure function, so that history and live frames agree.

A frame that temporal smoothing has confirmed starts or ends an episode at once. Frames are counted only where there
is no confirmation: for corrected frames, for rows of release 0.1.0, and while the smoothing state is being rebuilt.
A time range that a person entered starts and ends episodes at exactly its bounds.
A night frame that shows no fog counts against fog only.
"""

from collections.abc import Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import not_
from typing import Annotated

from pydantic import Field

from weathercam.recognition.classes import FAIR_WEATHER, FOG
from weathercam.recognition.models.smoothing import MIN_CONFIDENCE, MIN_GAP_TIMEOUT_S, compute_gap_timeout_s
from weathercam.storage.database.tables import ORIGIN_MANUAL
from weathercam.storage.repositories.episodes import EndReason, Episode
from weathercam.storage.repositories.observations import EffectiveObservation
from weathercam.storage.repositories.periods import get_end_time

FRAMES_TO_START = 3  # unconfirmed frames with at least MIN_CONFIDENCE
FRAMES_TO_END = 3


@dataclass
class WeatherRun:
    """A run of frames of one weather class, which is an episode once `is_open`. Aliases are stored keys."""

    started_at: Annotated[datetime, Field(alias="since")]
    until: Annotated[datetime, Field(alias="until")]
    is_open: Annotated[bool, Field(alias="open")] = False
    frame_count: Annotated[int, Field(alias="frames")] = 0
    confident_frame_count: Annotated[int, Field(alias="sure_frames")] = 0
    confidence_sum: Annotated[float, Field(alias="confidence_sum")] = 0.0
    mismatch_count: Annotated[int, Field(alias="frames_against")] = 0  # consecutive frames of another class
    corrected: Annotated[bool, Field(alias="corrected")] = False
    ends_with_entry: Annotated[bool, Field(alias="ends_with_entry", exclude_if=not_)] = False

    def to_episode(self, weather: str, end_reason: EndReason | None = None) -> Episode:
        confidence = round(self.confidence_sum / self.frame_count, 3)
        until = max(self.started_at, self.until)
        return Episode(weather, self.started_at, until, end_reason, confidence, self.corrected)


@dataclass
class EpisodeTracker:
    runs: Annotated[dict[str, WeatherRun], Field(alias="spells")] = field(default_factory=dict)
    last_classified_at: Annotated[datetime | None, Field(alias="last_seen_at")] = None
    gap_timeout_s: Annotated[int, Field(alias="patience_s")] = MIN_GAP_TIMEOUT_S

    @property
    def open_episodes(self) -> list[Episode]:
        return [run.to_episode(weather) for weather, run in self.runs.items() if run.is_open]

    def advance(self, observation: EffectiveObservation) -> list[Episode]:
        """Consume the next observation and return the episodes that it ends."""
        ended = self.expire_runs(observation.observed_at)
        if observation.weather:
            run = self.runs.get(observation.weather)
            if run and run.ends_with_entry and observation.is_entry and run.until < observation.observed_at:
                ended.append(self.runs.pop(observation.weather).to_episode(observation.weather, EndReason.UNOBSERVED))
            ended += self._count_mismatches(observation, self.runs.keys() - {observation.weather})
            if observation.weather not in FAIR_WEATHER:
                self._extend_run(observation.weather, observation)
            self.last_classified_at = observation.observed_at
            self.gap_timeout_s = compute_gap_timeout_s(observation.interval_s)
            if observation.origin == ORIGIN_MANUAL:  # its `interval_s` is its duration
                self.gap_timeout_s = observation.interval_s + MIN_GAP_TIMEOUT_S
        elif observation.has_night_verdict:
            ended += self._count_mismatches(observation, {FOG})
        return ended

    def expire_runs(self, now: datetime) -> list[Episode]:
        """End all runs after `gap_timeout_s` without weather. Night or an outage does not show that fog cleared."""
        if not self.last_classified_at or abs(now - self.last_classified_at) <= timedelta(seconds=self.gap_timeout_s):
            return []
        runs, self.runs = self.runs, {}
        return [run.to_episode(weather, EndReason.UNOBSERVED) for weather, run in runs.items() if run.is_open]

    def _extend_run(self, weather: str, observation: EffectiveObservation) -> None:
        confidence = 1.0 if observation.corrected else observation.confidence or 0
        starts_episode = observation.is_confirmed or observation.corrected
        if weather not in self.runs and not starts_episode and confidence < MIN_CONFIDENCE:
            return
        run = self.runs.setdefault(weather, WeatherRun(observation.observed_at, observation.observed_at))
        run.until, run.mismatch_count = get_end_time(observation), 0
        run.ends_with_entry = observation.is_entry
        run.frame_count += 1
        run.confident_frame_count += confidence >= MIN_CONFIDENCE
        run.confidence_sum += confidence
        run.corrected |= observation.corrected
        run.is_open |= starts_episode or run.confident_frame_count >= FRAMES_TO_START

    def _count_mismatches(self, observation: EffectiveObservation, ruled_out: Set[str]) -> list[Episode]:
        """Count `observation` against the runs of the classes `ruled_out`, and return the episodes that this ends."""
        ended = []
        for weather, run in list(self.runs.items()):
            if weather not in ruled_out:
                continue
            if not run.mismatch_count:
                run.until = min(run.until, observation.observed_at)
            run.mismatch_count += 1
            run.corrected |= observation.corrected
            is_certain = observation.is_confirmed or observation.is_entry or run.ends_with_entry
            if not run.is_open:
                del self.runs[weather]
            elif is_certain or run.mismatch_count >= FRAMES_TO_END:
                ended.append(self.runs.pop(weather).to_episode(weather, EndReason.CLEARED))
        return ended
