"""Enters the time ranges of a label file into a camera's record, as one batch of the correction log."""

from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from weathercam.monitor.history import corrections
from weathercam.monitor.history.attribution import Attribution
from weathercam.monitor.history.closing import find_closed_month, lock_record
from weathercam.monitor.history.weather_classes import parse_weather_class
from weathercam.monitor.labels.records import LabelRecord
from weathercam.monitor.station import Station
from weathercam.recognition.classes import PARTIAL_LABELS
from weathercam.storage.repositories import closed_months
from weathercam.storage.repositories.corrections import LogAction, LogEntry, list_active_corrections

NO_END_TIME = "reports with no end time"
NO_WEATHER_CLASS = "spans that name no weather class, such as dry or a visibility alone"
DUPLICATE = "spans that are already in the record"


class LogbookImport:
    """Construction validates `records`, so that an unknown class is refused before any label is stored."""

    def __init__(self, station: Station, camera_name: str, records: Sequence[LabelRecord]) -> None:
        self._station, self._camera_name = station, camera_name
        self._skip_counts: Counter[str] = Counter()
        self.entries: dict[LabelRecord, LogEntry] = {}
        # Among nested spans the inner one is entered last, and so takes precedence, as it does for labels.
        for record in sorted(
            records, key=lambda record: (record.observed_at, -(record.ended_at or record.observed_at).timestamp())
        ):
            if not record.ended_at:
                self._skip_counts[NO_END_TIME] += 1
            elif not record.weather or record.weather in PARTIAL_LABELS:
                self._skip_counts[NO_WEATHER_CLASS] += 1
            else:
                entry = corrections.build_entry(record.observed_at, record.ended_at, record.weather)
                if problem := corrections.find_span_problem(entry):
                    self._skip_counts[f"invalid spans: a span {problem}"] += 1
                else:
                    self.entries[record] = entry
        for weather in sorted({entry.weather for entry in self.entries.values() if entry.weather}):
            parse_weather_class(station, weather)

    def enter_spans(self, attribution: Attribution, *, dry_run: bool) -> list[str]:
        """Enter the spans that are new and in open months. Return the summary lines."""
        entries, camera = list(self.entries.values()), self._station.get_camera(self._camera_name)
        if entries and dry_run:
            with self._station.database.begin_read() as connection:
                entries = self._select_new_entries(connection, camera.id, entries)
        elif entries:
            with lock_record(self._station, self._camera_name) as (connection, camera):
                new_entries = self._select_new_entries(connection, camera.id, entries)
                entries = corrections.apply_entries(connection, camera, new_entries, attribution)
        lines = [f"Record: {len(entries):,} spans {'would be ' if dry_run else ''}entered"]
        if entries:
            counts = Counter(entry.weather for entry in entries).most_common()
            lines[0] += ": " + ", ".join(f"{count:,} {weather}" for weather, count in counts)
        if entries and not dry_run:
            lines.append(f"  To undo them: weathercam correct CAMERA --undo --batch {entries[0].batch}")
        return lines + [f"  Not entered: {count:,} {reason}" for reason, count in self._skip_counts.items()]

    def _select_new_entries(self, connection: sa.Connection, camera_id: int, entries: list[LogEntry]) -> list[LogEntry]:
        months = closed_months.list_closed_months(connection, camera_id)
        start, stop = min(entry.started_at for entry in entries), max(entry.ended_at for entry in entries)
        existing = {
            LogEntry(LogAction.ENTRY, entry.started_at, entry.ended_at, entry.weather)
            for entry in list_active_corrections(connection, camera_id, start, stop)
            if entry.action == LogAction.ENTRY
        }
        new_entries = []
        for entry in entries:
            if entry in existing:
                self._skip_counts[DUPLICATE] += 1
            elif month := find_closed_month(months, entry):
                self._skip_counts[f"spans in {month.name}, which is closed"] += 1
            else:
                new_entries.append(entry)
                existing.add(entry)
        return new_entries
