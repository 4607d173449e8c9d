"""Detects a wrong position or clock from images that keep contradicting the computed elevation of the sun."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, NamedTuple

from pydantic import Field

from weathercam.monitor.config.schema import CameraConfig

MAX_NIGHT_ELEVATION = -12  # degrees; the end of nautical twilight, when no camera sees a bright sky
MIN_DAY_ELEVATION = 10  # degrees; a lower sun may be hidden by terrain or thick cloud
HISTORY_HOURS = 24  # of day, and of night: about two days
MIN_SAMPLE_COUNT = 6
# Fractions of the samples that contradict the sun. A position that moves the night into daylight also moves part of
# the day into darkness, so each half of the day must corroborate the other once it has samples.
MIN_UNCORROBORATED_RATE = 0.8
MIN_CORROBORATED_RATE = 0.5
MIN_CORROBORATING_RATE = 0.2


class HourCounts(NamedTuple):
    """Stored as a JSON array, in this order."""

    epoch_hour: int
    sample_count: int
    contradiction_count: int


@dataclass
class SunCheck:
    """Recent hours of computed day and night at `position`. Aliases are stored keys."""

    position: Annotated[tuple[float | None, float | None], Field(alias="position")] = (None, None)
    day_hours: Annotated[list[HourCounts], Field(alias="day")] = field(default_factory=list)
    night_hours: Annotated[list[HourCounts], Field(alias="night")] = field(default_factory=list)

    def add_sample(
        self, camera: CameraConfig, observed_at: datetime, sun_elevation: float, *, looks_like_night: bool
    ) -> None:
        if self.position != (position := (camera.latitude, camera.longitude)):
            self.position, self.day_hours, self.night_hours = position, [], []
        if MAX_NIGHT_ELEVATION <= sun_elevation <= MIN_DAY_ELEVATION:
            return
        is_night, epoch_hour = sun_elevation < 0, int(observed_at.timestamp()) // 3600
        hours = self.night_hours if is_night else self.day_hours
        _, samples, contradictions = hours.pop() if hours and hours[-1].epoch_hour == epoch_hour else (0, 0, 0)
        hours.append(HourCounts(epoch_hour, samples + 1, contradictions + (looks_like_night != is_night)))
        del hours[:-HISTORY_HOURS]

    def describe_contradiction(self, camera: CameraConfig) -> str | None:
        """Return None if the samples are consistent with `camera`'s position, or were taken for another position.

        A floodlit site is bright by day too, and a covered lens is dark by night too, so neither is reported.
        """
        if self.position != (camera.latitude, camera.longitude):
            return None
        if _is_contradicted(self.night_hours, self.day_hours):
            return "its pictures show daylight while the sun should be far below the horizon"
        if _is_contradicted(self.day_hours, self.night_hours):
            return "its pictures show night while the sun should be high"
        return None


def _is_contradicted(hours: list[HourCounts], other_hours: list[HourCounts]) -> bool:
    if sum(hour.sample_count for hour in hours) < MIN_SAMPLE_COUNT:
        return False
    if not other_hours:
        return _compute_rate(hours) >= MIN_UNCORROBORATED_RATE
    return _compute_rate(hours) >= MIN_CORROBORATED_RATE and _compute_rate(other_hours) >= MIN_CORROBORATING_RATE


def _compute_rate(hours: list[HourCounts]) -> float:
    """Return the fraction of samples that contradict the sun, with equal weight for each hour."""
    return sum(hour.contradiction_count / hour.sample_count for hour in hours) / len(hours)
