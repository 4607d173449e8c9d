"""Date parsing. The order of day, month and year is inferred from all dates of a column or an archive together."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from enum import StrEnum

from dateutil import parser

from weathercam.monitor.common.formatting import quote_value
from weathercam.monitor.errors import StationError

MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
VALID_YEARS = range(1900, 2200)
MAX_DATE_LENGTH = 50
_NUMERIC_DATE = re.compile(r"\D*?(\d{1,4})[-/. 年]+(\d{1,2})[-/. 月]+(\d{1,4})\D*")
_NO_WORD_BUT_WEEKDAY = re.compile(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[^a-z])*+")


class DateOrder(StrEnum):
    YEAR_FIRST = "ymd"
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


def build_date(fields: Sequence[str], order: DateOrder) -> date:
    """Interpret three `fields` in `order`, or raise ValueError. A two-digit year is in 1970 to 2069."""
    year_text, month_text, day_text = (fields[order.index(letter)] for letter in "ymd")
    if (year := int(year_text)) < 100:
        year += 1900 if year >= 70 else 2000
    month = int(month_text) if month_text.isdecimal() else MONTH_NAMES.index(month_text[:3].lower()) + 1
    return date(year, month, int(day_text))


def find_ambiguous_text(candidates: Mapping[str, Mapping[DateOrder, date]]) -> str | None:
    """Return the first key of `candidates` whose date depends on the order."""
    return next((text for text, by_order in candidates.items() if len(set(by_order.values())) > 1), None)


def select_date_orders(orders: set[DateOrder], candidates: Mapping[str, Mapping[DateOrder, date]]) -> set[DateOrder]:
    """Return those of `orders` that are valid for all `candidates`, ignoring candidates for which none is valid."""
    return orders.intersection(*(by_order for by_order in candidates.values() if not orders.isdisjoint(by_order)))


def parse_dates(texts: Iterable[str], date_order: str | None) -> dict[str, date]:
    """Map each of `texts` that is a date to that date. If `date_order` is None, infer "dmy" or "mdy"."""
    orders = {DateOrder(date_order)} if date_order else {DateOrder.DAY_FIRST, DateOrder.MONTH_FIRST}
    candidates = {text: by_order for text in dict.fromkeys(texts) if (by_order := _parse_candidates(text, orders))}
    orders = select_date_orders(orders, candidates)
    if not orders:
        day_first = next(text for text in candidates if DateOrder.MONTH_FIRST not in candidates[text])
        month_first = next(text for text in candidates if DateOrder.DAY_FIRST not in candidates[text])
        problem = f"{quote_value(day_first)} has the day first, but {quote_value(month_first)} has the month first"
    elif len(orders) > 1 and (ambiguous_text := find_ambiguous_text(candidates)):
        problem = f"{quote_value(ambiguous_text)} could have the day or the month first"
    else:
        order = min(orders)
        return {text: by_order[order] for text, by_order in candidates.items()}
    raise StationError(f"the date {problem}. Specify --date-order dmy or --date-order mdy.")


def _parse_candidates(text: str, orders: set[DateOrder]) -> dict[DateOrder, date]:
    candidates = {}
    for order in orders:
        with suppress(ValueError, OverflowError):
            if len(text) <= MAX_DATE_LENGTH and (day := _parse_date(text, order)).year in VALID_YEARS:
                candidates[order] = day
    return candidates


def _parse_date(text: str, order: DateOrder) -> date:
    if (match := _NUMERIC_DATE.fullmatch(text)) and _NO_WORD_BUT_WEEKDAY.fullmatch(text):
        return build_date(match.groups(), DateOrder.YEAR_FIRST if len(match[1]) == 4 else order)
    if not re.search("[a-z]{3}", text):
        return date.fromisoformat(text)
    # dateutil takes missing fields from `default`, so `text` is complete only if two defaults give the same result.
    first, second = (
        parser.parse(text, default=default, yearfirst=order == DateOrder.YEAR_FIRST, ignoretz=True)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
    )
    if first != second or first.hour or first.minute:
        raise ValueError(f"{text!r} is not a complete date without a time")
    return first.date()
