"""The timeline of a camera's local day: weather segments and thumbnails."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from math import ceil

import sqlalchemy as sa

from weathercam.storage.queries import observations
from weathercam.storage.queries.observations import ObservationRow
from weathercam.storage.repositories.calendar import get_day_bounds
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.observations import Observation
from weathercam.storage.repositories.periods import Period, iter_frame_periods, iter_record

MAX_SAMPLES = 320  # every frame of a 25-hour day at the default interval
MAX_THUMBNAILS = 36
MAX_TICKS = 9
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


@dataclass(frozen=True)
class Segment:
    """Consecutive frames with the same condition and correction."""

    first_frame: ObservationRow
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    segments: list[Segment]
    frames: list[ObservationRow]

    def to_percent(self, timestamp: datetime) -> float:
        return round(100 * (timestamp - self.start) / (self.end - self.start), 3)

    @property
    def thumbnails(self) -> list[ObservationRow]:
        with_image = [frame for frame in self.frames if frame.has_image]
        return with_image[:: ceil(len(with_image) / MAX_THUMBNAILS) or 1]

    def find_nearest_thumbnail(self, timestamp: datetime) -> ObservationRow:
        return min(self.thumbnails, key=lambda frame: abs(frame.observed_at - timestamp))

    @property
    def is_zoomed(self) -> bool:
        return self.end - self.start <= HOUR

    @property
    def ticks(self) -> list[datetime]:
        duration = self.end - self.start
        step = MINUTE * ceil(duration / MINUTE / MAX_TICKS) if self.is_zoomed else HOUR
        return [self.start + step * index for index in range(duration // step)]


def build_timeline(connection: sa.Connection, camera: CameraRow, day: date) -> Timeline:
    start, end = get_day_bounds(day, camera.zone)
    rows, step_s = observations.list_observations(connection, camera.id, start, end, MAX_SAMPLES + 1), 1
    if len(rows) > MAX_SAMPLES and (last := observations.find_observation_before(connection, camera.id, end)):
        step_s = ceil((last.observed_at - rows[0].observed_at).total_seconds() / MAX_SAMPLES)
        rows = observations.sample_observations(connection, camera.id, rows[0].observed_at, last.observed_at, step_s)
    previous = observations.find_observation_before(connection, camera.id, start)
    if rows and rows[-1].interval_s < MINUTE.seconds and rows[-1].observed_at - rows[0].observed_at < HOUR - MINUTE:
        # Zoom in: a few minutes of frames at short intervals, as in the demo, are too narrow on a 24-hour axis.
        start, end = rows[0].observed_at.replace(second=0), rows[-1].observed_at.replace(second=0) + MINUTE
    frames = [previous, *rows] if previous else rows
    periods = iter_record(connection, camera.id, start, end) if step_s == 1 else _iter_sampled_periods(frames, step_s)
    return Timeline(start, end, _build_segments(frames, periods, start, end), rows)


def _iter_sampled_periods(frames: list[ObservationRow], step_s: int) -> Iterable[Period]:
    return iter_frame_periods(
        Observation(frame.observed_at, frame.origin, max(frame.interval_s, step_s), frame.status)
        .to_effective()
        ._replace(weather=frame.correction or frame.weather, corrected=bool(frame.correction))
        for frame in frames
    )


def _build_segments(
    frames: list[ObservationRow], periods: Iterable[Period], start: datetime, end: datetime
) -> list[Segment]:
    """A period without a row of its own, where a frame's weather resumes after an entry, links to the previous row."""
    times, segments = [frame.observed_at for frame in frames], list[Segment]()
    for observation, period_end, _ in periods:
        frame = replace(
            frames[max(bisect_right(times, observation.observed_at) - 1, 0)],
            condition=observation.weather or observation.status,
            correction=observation.weather if observation.corrected else None,
        )
        segment = Segment(frame, max(start, observation.observed_at), min(end, period_end))
        if segments and _can_merge(segments[-1], segment):
            segments[-1] = replace(segments[-1], end=segment.end)
        elif period_end > start:
            segments.append(segment)
    return segments


def _can_merge(earlier: Segment, later: Segment) -> bool:
    left, right = earlier.first_frame, later.first_frame
    return earlier.end == later.start and (left.condition, left.correction) == (right.condition, right.correction)
