"""Matches label records to frames by time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from weathercam.monitor.labels.records import LabelRecord
from weathercam.recognition.classes import Status
from weathercam.storage.repositories.labels import ObservationLabels

NO_FRAME = "no frame within the tolerance"
NO_IMAGE = "the camera gave no picture at that time"
SUPERSEDED = "another report is nearer to the frame"
CONTRADICTED = "another report for the same time disagrees"

type SkipReasons = dict[LabelRecord, str]


class FrameMatcher:
    """Matches records to one camera's `frames`, which are in ascending order of `observed_at`."""

    def __init__(self, frames: Sequence[ObservationLabels], tolerance: timedelta) -> None:
        self._all = _FrameIndex(frames, tolerance)
        self._with_image = _FrameIndex([frame for frame in frames if frame.status != Status.ERROR], tolerance)
        self._classified = _FrameIndex([frame for frame in frames if frame.status == Status.OK], tolerance)

    def match_records[Value](
        self, records: Sequence[LabelRecord], get_value: Callable[[LabelRecord], Value | None]
    ) -> tuple[dict[ObservationLabels, Value], SkipReasons]:
        """Return the value for each matched frame, and the skip reason for each unmatched record that has a value.

        A span labels all its frames, and a shorter span overrides a longer one. Any other record labels only the
        nearest frame, preferring a classified one.
        """
        records_by_time: defaultdict[tuple[datetime, datetime | None], list[LabelRecord]] = defaultdict(list)
        for record in records:
            if get_value(record) is not None:
                records_by_time[record.observed_at, record.ended_at].append(record)
        skip_reasons: SkipReasons = {}
        consistent_records = []
        for group in records_by_time.values():
            if len(group) == 1 or len(set(map(get_value, group))) == 1:
                consistent_records.append(group[0])
                skip_reasons |= dict.fromkeys(group, SUPERSEDED)
            else:
                skip_reasons |= dict.fromkeys(group, CONTRADICTED)
        matches = self._match_spans(consistent_records, skip_reasons)
        for record in consistent_records:
            if not record.ended_at and (frame := self._match_instant(record, skip_reasons)):
                current = matches.get(frame)
                if not current or _rank_match(record, frame) < _rank_match(current, frame):
                    matches[frame] = record
        for record in matches.values():
            skip_reasons.pop(record, None)
        values = {frame: value for frame, record in matches.items() if (value := get_value(record)) is not None}
        return values, skip_reasons

    def _match_spans(self, records: list[LabelRecord], reasons: SkipReasons) -> dict[ObservationLabels, LabelRecord]:
        assigned: list[LabelRecord | None] = [None] * len(self._with_image.frames)
        spans = [(end - span.observed_at, span.observed_at, span) for span in records if (end := span.ended_at)]
        for duration, start, record in sorted(spans, reverse=True):
            first, stop = self._with_image.find_index(start), self._with_image.find_index(start + duration)
            assigned[first:stop] = [record] * (stop - first)
            if first == stop:
                has_frames = self._all.find_index(start) < self._all.find_index(start + duration)
                reasons[record] = NO_IMAGE if has_frames else NO_FRAME
        return {frame: record for frame, record in zip(self._with_image.frames, assigned, strict=True) if record}

    def _match_instant(self, record: LabelRecord, reasons: SkipReasons) -> ObservationLabels | None:
        for index in (self._classified, self._with_image):
            if frame := index.find_nearest(record.observed_at):
                return frame
        reasons[record] = NO_IMAGE if self._all.find_nearest(record.observed_at) else NO_FRAME
        return None


class _FrameIndex:
    def __init__(self, frames: Sequence[ObservationLabels], tolerance: timedelta) -> None:
        self.frames, self._tolerance = frames, tolerance
        self._timestamps = [frame.observed_at for frame in frames]

    def find_index(self, timestamp: datetime) -> int:
        return bisect_left(self._timestamps, timestamp)

    def find_nearest(self, timestamp: datetime) -> ObservationLabels | None:
        index = self.find_index(timestamp)
        neighbours = self.frames[max(index - 1, 0) : index + 1]
        nearest = min(neighbours, key=lambda frame: abs(frame.observed_at - timestamp), default=None)
        return nearest if nearest and abs(nearest.observed_at - timestamp) <= self._tolerance else None


def _rank_match(record: LabelRecord, frame: ObservationLabels) -> tuple[timedelta, bool, datetime]:
    """Return a sort key independent of file order: the distance, then an instant before a span, then the time."""
    distance = timedelta() if record.ended_at else abs(record.observed_at - frame.observed_at)
    return distance, bool(record.ended_at), record.observed_at
