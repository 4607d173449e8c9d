"""A camera's record as consecutive periods: the duration of each frame, with the correction log applied in order."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from weathercam.storage.database.tables import ORIGIN_MANUAL, STATUS_OK
from weathercam.storage.repositories import corrections, observations
from weathercam.storage.repositories.corrections import LogAction, LogEntry
from weathercam.storage.repositories.observations import EffectiveObservation

MAX_OBSERVATION_DURATION_S = 3600  # one frame is weak evidence of the weather more than an hour later
MAX_PERIOD = timedelta(seconds=MAX_OBSERVATION_DURATION_S)
MIN_TIME, MAX_TIME = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Period(NamedTuple):
    observation: EffectiveObservation  # its `observed_at` is the start of the period
    end: datetime
    frame_at: datetime | None  # of the frame that the period is part of; None for an entry where there is no frame


class _Segment(NamedTuple):
    """A time range in which `entry` is the latest of the entries that cover it."""

    start: datetime
    end: datetime
    entry: LogEntry


def get_end_time(observation: EffectiveObservation, following: EffectiveObservation | None = None) -> datetime:
    """An observation lasts until `following`, or for `interval_s` if frames are missing between the two."""
    if observation.until:
        return observation.until
    duration_s = observation.interval_s
    if following:
        gap_s = int((following.observed_at - observation.observed_at).total_seconds())
        duration_s = gap_s if gap_s < 2 * duration_s and observation.origin != ORIGIN_MANUAL else min(gap_s, duration_s)
    return observation.observed_at + timedelta(seconds=min(duration_s, MAX_OBSERVATION_DURATION_S))


def iter_frame_periods(frames: Iterable[EffectiveObservation]) -> Iterator[Period]:
    """Yield the period of each of `frames`, without corrections."""
    for frame, following in pairwise(chain(frames, [None])):
        if frame:
            yield Period(frame, get_end_time(frame, following), frame.observed_at)


def iter_record(connection: sa.Connection, camera_id: int, start: datetime, stop: datetime) -> Iterator[Period]:
    """Yield the periods that overlap [start, stop). Their bounds do not depend on `start` and `stop`."""
    entries = corrections.list_active_corrections(connection, camera_id, start - MAX_PERIOD, stop + MAX_PERIOD)
    periods = iter_frame_periods(observations.iter_frames_around(connection, camera_id, start, stop))
    periods = _apply_entries(periods, entries) if entries else periods
    return (period for period in periods if period.end > start and period.observation.observed_at < stop)


def iter_record_in_pages(
    connection: sa.Connection, camera_id: int, start: datetime, stop: datetime
) -> Iterator[Period]:
    """Yield the periods that start in [start, stop). No cursor is open between them, so the caller may stop early."""
    while start < stop:
        page_stop = min(stop, observations.find_page_end(connection, camera_id, start) or stop)
        page = iter_record(connection, camera_id, start, page_stop)
        yield from [period for period in page if period.observation.observed_at >= start]
        start = page_stop


def _apply_entries(periods: Iterable[Period], entries: Sequence[LogEntry]) -> Iterator[Period]:
    frame_entries = {entry.started_at: entry for entry in entries if entry.action == LogAction.FRAME}
    segments = _flatten_entries([entry for entry in entries if entry.action == LogAction.ENTRY])
    gap_start = MIN_TIME
    for period in periods:
        frame_at = period.observation.observed_at
        yield from _fill_gap(_clip_segments(segments, gap_start, frame_at), gap_start)
        yield from _split_period(period, frame_entries.get(frame_at), _clip_segments(segments, frame_at, period.end))
        gap_start = period.end
    yield from _fill_gap(_clip_segments(segments, gap_start, MAX_TIME), gap_start)


def _flatten_entries(entries: Sequence[LogEntry]) -> list[_Segment]:
    """Return disjoint segments in time order, by a sweep over the bounds of `entries`."""
    pending = sorted(entries, key=attrgetter("started_at"), reverse=True)
    covering: list[tuple[int, LogEntry]] = []  # a heap with the highest `number` first
    segments: list[_Segment] = []
    for start, end in pairwise(sorted({bound for entry in entries for bound in (entry.started_at, entry.ended_at)})):
        while pending and pending[-1].started_at <= start:
            heapq.heappush(covering, (-pending[-1].number, pending.pop()))
        while covering and covering[0][1].ended_at <= start:
            heapq.heappop(covering)
        if covering:
            entry = covering[0][1]
            is_continued = segments and segments[-1].entry is entry
            segments.append(_Segment(segments.pop().start if is_continued else start, end, entry))
    return segments


def _clip_segments(segments: Sequence[_Segment], start: datetime, stop: datetime) -> list[_Segment]:
    first_index = bisect_right(segments, start, key=attrgetter("end"))
    stop_index = bisect_left(segments, stop, key=attrgetter("start"))
    return [
        _Segment(max(segment.start, start), min(segment.end, stop), segment.entry)
        for segment in segments[first_index:stop_index]
        if start < stop
    ]


def _fill_gap(segments: Iterable[_Segment], gap_start: datetime) -> Iterator[Period]:
    """Yield the entries in a gap between frames, split at each MAX_PERIOD from the start of the entry or the gap."""
    for start, end, entry in segments:
        anchor = max(entry.started_at, gap_start)
        while start < end:
            stop = min(end, start + MAX_PERIOD - (start - anchor) % MAX_PERIOD)
            base = EffectiveObservation(start, (stop - start).seconds, ORIGIN_MANUAL, STATUS_OK, None, None)
            yield Period(_apply_entry(base, entry)._replace(until=stop), stop, frame_at=None)
            start = stop


def _split_period(period: Period, frame_entry: LogEntry | None, segments: Sequence[_Segment]) -> Iterator[Period]:
    """Yield the parts of a frame's period: each of `segments`, and the frame's own weather between them."""
    frame, frame_at = period.observation, period.observation.observed_at
    if frame_entry:
        frame = _apply_entry(frame, frame_entry)
        segments = [segment for segment in segments if segment.entry.number > frame_entry.number]
    if not segments:
        yield period._replace(observation=frame)
        return

    def make_part(observation: EffectiveObservation, start: datetime, end: datetime) -> Period:
        return Period(observation._replace(observed_at=start, until=end), end, frame_at)

    cursor = frame_at
    for start, end, entry in segments:
        if cursor < start:
            yield make_part(frame, cursor, start)
        yield make_part(_apply_entry(frame, entry), start, end)
        cursor = end
    if cursor < period.end:
        yield make_part(frame, cursor, period.end)


def _apply_entry(observation: EffectiveObservation, entry: LogEntry) -> EffectiveObservation:
    is_entry = entry.action == LogAction.ENTRY
    return observation._replace(
        status=STATUS_OK, weather=entry.weather, confidence=None, corrected=True, is_confirmed=False, is_entry=is_entry
    )
