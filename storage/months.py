"""Local calendar months, which the views name as YYYY-MM."""

from calendar import monthrange
from datetime import date

VALID_YEARS = range(1800, 9000)  # date arithmetic overflows near years 1 and 9999


def format_month(day: date) -> str:
    return day.isoformat()[:7]


def list_month_dates(day: date) -> list[date]:
    """Return every date of the month that contains `day`."""
    return [day.replace(day=1 + index) for index in range(monthrange(day.year, day.month)[1])]
