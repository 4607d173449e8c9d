"""The monthly return as one table, with a row for each day."""

import csv
import io
from datetime import datetime, timedelta

from weathercam.monitor.reports.monthly import MonthlyReport, ReportDay
from weathercam.storage.database.views import NAMED_WEATHER
from weathercam.storage.queries.csv_export import FORMULA_PREFIXES
from weathercam.storage.queries.history import ViewRow
from weathercam.storage.repositories.calendar import get_day_bounds

MINUTES_COLUMNS = [f"{name}_minutes" for name in (*NAMED_WEATHER, "other", "observed", "night", "corrected")]


def render_csv(report: MonthlyReport) -> bytes:
    """Return UTF-8, with a byte-order mark if Excel needs one to read it."""
    rows = [_build_row(report, day) for day in report.days]
    writer = csv.DictWriter(buffer := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _escape_formula(value) for name, value in row.items()} for row in rows)
    text = buffer.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _build_row(report: MonthlyReport, day: ReportDay) -> dict[str, object]:
    """The minutes of a day without observations are empty, since 0 would state that there was no fog."""
    start, stop = get_day_bounds(day.date, report.camera.zone)
    synoptic_pairs = zip(report.synoptic_times, day.synoptic_observations, strict=True)
    return {
        "camera": report.camera.name,
        "local_date": day.date,
        "weather": day.totals and day.totals.weather,
        **{name: day.totals and getattr(day.totals, name) for name in MINUTES_COLUMNS},
        "completeness": day.completeness,
        **{f"weather_{at:%H}z": row and (row.weather or row.status) for at, row in synoptic_pairs},
        "episodes": "; ".join(_describe_episode(report, episode) for episode in day.episodes),
        "corrections": "; ".join(
            _describe_log_row(report, row)
            for row in report.log_rows
            if row.started_at < stop and row.ended_at > start and row.action not in ("close", "reopen")
        ),
        "models": "; ".join(f"{model.name} ({model.accuracy})" for model in report.models if day.date in model.dates),
        "closed": int(report.is_closed),
    }


def _describe_episode(report: MonthlyReport, episode: ViewRow) -> str:
    span = _format_span(report, episode.started_at, episode.started_at + timedelta(minutes=episode.minutes))
    return f"{episode.weather} {span} (onset {episode.onset}, {episode.end_reason or 'under way'})"


def _describe_log_row(report: MonthlyReport, row: ViewRow) -> str:
    change = f"undo of #{row.undoes}" if row.undoes else row.weather or row.action
    text = f"#{row.number} {change} {_format_span(report, row.started_at, row.ended_at)}"
    return text + (f" by {row.author}" if row.author else "") + (f": {row.note}" if row.note else "")


def _format_span(report: MonthlyReport, start: datetime, end: datetime) -> str:
    return " to ".join(f"{at.astimezone(report.camera.zone):%Y-%m-%d %H:%M}" for at in (start, end))


def _escape_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_PREFIXES) else value
