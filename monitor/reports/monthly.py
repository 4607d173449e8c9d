"""Collects one camera's month from the record. The result depends on the stored data alone, not on the clock."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from weathercam.monitor.common.clock import SECOND
from weathercam.monitor.reports.model_usage import ModelUsage, list_model_usage
from weathercam.storage.daylight import Position
from weathercam.storage.months import format_month, list_month_dates
from weathercam.storage.queries import history, monthly
from weathercam.storage.queries.history import ViewRow
from weathercam.storage.repositories import closed_months
from weathercam.storage.repositories.calendar import get_day_bounds
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.closed_months import LocalMonth
from weathercam.storage.repositories.images import list_image_times
from weathercam.storage.repositories.periods import iter_record

SYNOPTIC_INTERVAL = timedelta(hours=3)  # the main and intermediate synoptic hours: 00, 03 ... 21 UTC
SYNOPTIC_HOURS_PER_DAY = 8


class SynopticObservation(NamedTuple):
    """A snapshot stores these fields by position."""

    status: str
    weather: str | None
    corrected: bool


@dataclass(frozen=True)
class ReportDay:
    date: date
    totals: ViewRow | None  # of `weather_daily`; None for a day without observations
    synoptic_observations: list[SynopticObservation | None]  # in the order of `MonthlyReport.synoptic_times`
    episodes: list[ViewRow]

    @property
    def completeness(self) -> float:
        return float(self.totals.completeness) if self.totals else 0.0


@dataclass(frozen=True)
class MonthlyReport:
    camera: CameraRow
    totals: ViewRow | None  # of `weather_monthly`; None for a month without observations
    is_closed: bool
    synoptic_times: list[datetime]  # of the first day
    days: list[ReportDay]
    episodes: list[tuple[ViewRow, list[datetime]]]  # each with the times of its first and last stored images
    log_rows: list[ViewRow]
    models: list[ModelUsage]


def build_monthly_report(connection: sa.Connection, camera: CameraRow, day: date) -> MonthlyReport:
    """Return the report of the local month that contains `day`."""
    dates, month = list_month_dates(day), get_local_month(camera, day)
    stored_snapshot = closed_months.find_report_snapshot(connection, camera.id, month)
    snapshot = stored_snapshot or collect_snapshot(connection, camera, day)
    daily_rows = history.get_daily_rows(connection, camera, dates[0], dates[-1])
    episodes = monthly.list_overlapping_episodes(connection, camera, dates[0], dates[-1])
    days = [
        ReportDay(
            local_date,
            daily_rows.get(local_date),
            [fields and SynopticObservation(*fields) for fields in synoptic_fields],
            [episode for episode in episodes if episode.local_date <= local_date <= episode.last_date],
        )
        for local_date, synoptic_fields in zip(dates, snapshot["synoptic"], strict=True)
    ]
    log_rows = monthly.list_log_rows(connection, camera.id, month.started_at, month.ended_at)
    return MonthlyReport(
        replace(camera, position=snapshot["position"] and Position(*snapshot["position"])),
        monthly.find_monthly_row(connection, camera, day),
        is_closed=month in closed_months.list_closed_months(connection, camera.id),
        synoptic_times=_list_synoptic_times(month.started_at),
        days=days,
        episodes=[(episode, _list_boundary_image_times(connection, camera, episode)) for episode in episodes],
        log_rows=log_rows[: snapshot["log_row_count"]],
        models=[
            ModelUsage(name, list(map(date.fromisoformat, model_dates)), frame_count, accuracy)
            for name, model_dates, frame_count, accuracy in snapshot["models"]
        ],
    )


def collect_snapshot(connection: sa.Connection, camera: CameraRow, day: date) -> dict[str, Any]:
    """Return, as JSON, the parts of the report that `close` must store because their sources can still change.

    Those are the labels, the camera's models and position, and the frames and corrections of the adjacent months.
    """
    dates, month = list_month_dates(day), get_local_month(camera, day)
    synoptic_times = _list_synoptic_times(month.started_at)
    return {
        "position": camera.position,
        "synoptic": [
            [_find_observation_at(connection, camera, at + timedelta(days=index)) for at in synoptic_times]
            for index in range(len(dates))
        ],
        "log_row_count": len(monthly.list_log_rows(connection, camera.id, month.started_at, month.ended_at)),
        "models": [
            (model.name, list(map(str, model.dates)), model.frame_count, model.accuracy)
            for model in list_model_usage(connection, camera.id, dates[0], dates[-1])
        ],
    }


def get_local_month(camera: CameraRow, day: date) -> LocalMonth:
    first, *_, last = list_month_dates(day)
    return LocalMonth(format_month(day), get_day_bounds(first, camera.zone)[0], get_day_bounds(last, camera.zone)[1])


def _list_boundary_image_times(connection: sa.Connection, camera: CameraRow, episode: ViewRow) -> list[datetime]:
    end = episode.ended_at or episode.started_at + timedelta(minutes=episode.minutes)
    times = list_image_times(connection, camera.id, episode.started_at, end)
    return times[:1] + times[-1:]


def _list_synoptic_times(day_start: datetime) -> list[datetime]:
    """Return the synoptic hours of the 24 hours from `day_start`, which is in UTC."""
    first = day_start + (datetime.combine(day_start.date(), time(), UTC) - day_start) % SYNOPTIC_INTERVAL
    return [first + index * SYNOPTIC_INTERVAL for index in range(SYNOPTIC_HOURS_PER_DAY)]


def _find_observation_at(connection: sa.Connection, camera: CameraRow, at: datetime) -> SynopticObservation | None:
    """Return the observation to which the totals assign the time `at`."""
    if not (periods := list(iter_record(connection, camera.id, at, at + SECOND))):
        return None
    observation = periods[0].observation
    return SynopticObservation(observation.status, observation.weather, observation.corrected)
