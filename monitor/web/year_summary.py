"""A camera's totals for one year, by month and day."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import sqlalchemy as sa

from weathercam.recognition.classes import SNOW, WEATHER_CLASSES
from weathercam.storage.database.views import COUNTED_WEATHER
from weathercam.storage.months import list_month_dates
from weathercam.storage.queries import history
from weathercam.storage.repositories.cameras import CameraRow

CLASSES = (*WEATHER_CLASSES, "other")
RARE_CLASSES = (SNOW, "other")


@dataclass(frozen=True)
class DaySummary:
    date: date
    totals: history.ViewRow | None
    episode_classes: list[str]

    def get_minutes(self, column: str) -> float:
        """`column` is one of CLASSES, "observed", "night", "unobserved" or "corrected"."""
        return float(getattr(self.totals, f"{column}_minutes")) if self.totals else 0.0

    @property
    def amounts(self) -> dict[str, float]:
        """The minutes of fog, rain and snow, without those that did not occur."""
        return {weather: minutes for weather in COUNTED_WEATHER if (minutes := self.get_minutes(weather))}


@dataclass(frozen=True)
class MonthSummary:
    days: list[DaySummary]

    @property
    def first_date(self) -> date:
        return self.days[0].date

    @property
    def observed_days(self) -> list[DaySummary]:
        return [day for day in self.days if day.get_minutes("observed")]

    @cached_property
    def minutes(self) -> dict[str, float]:
        return {column: sum(day.get_minutes(column) for day in self.days) for column in ("observed", *CLASSES)}

    def iter_bar_segments(self) -> Iterator[tuple[str, float, float]]:
        """Yield (weather class, left edge, width) for a stacked bar, in percent of the observed time."""
        left = 0.0
        for weather in filter(self.minutes.get, CLASSES):
            width = 100 * self.minutes[weather] / self.minutes["observed"]
            yield weather, round(left, 2), round(width, 2)
            left += width


def get_max_amount_minutes(months: list[MonthSummary]) -> float:
    return max(sum(day.amounts.values()) for month in months for day in month.days)


def select_columns(months: list[MonthSummary]) -> list[str]:
    """Return the columns of the monthly totals, without the RARE_CLASSES that never occurred."""
    absent = {weather for weather in RARE_CLASSES if not any(month.minutes[weather] for month in months)}
    return [column for column in months[0].minutes if column not in absent]


def summarize_year(connection: sa.Connection, camera: CameraRow, year: int) -> list[MonthSummary]:
    first_day, last_day = date(year, 1, 1), date(year, 12, 31)
    totals = history.get_daily_rows(connection, camera, first_day, last_day)
    episode_classes = history.get_episode_classes_by_date(connection, camera, first_day, last_day)

    def summarize_month(month: int) -> MonthSummary:
        days = list_month_dates(date(year, month, 1))
        return MonthSummary([DaySummary(day, totals.get(day), episode_classes.get(day, [])) for day in days])

    return [summarize_month(month) for month in range(1, 13)]
