"""Derives precipitation from the amounts, rates and running totals of a rain gauge."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import pairwise
from statistics import median

from weathercam.monitor.labels.readers.columns import Column, normalize_name
from weathercam.monitor.labels.vocabulary import FROZEN
from weathercam.recognition.classes import DRY, RAIN, SNOW

TRACE = "(trace)"  # at most one tip of a bucket, which fog can also cause
MAX_TRACE_MM = 0.3
MAX_AMOUNT = 900  # a larger amount is a logger's missing-value code. A running total can be larger.
MAX_ACCUMULATION = timedelta(hours=2)  # a total over a longer period does not say whether it rained at its end
MIN_SERIES_LENGTH = 5  # readings; fewer do not establish the logging interval
MAX_TIP_INTERVAL = timedelta(minutes=30)  # light rain of 0.4 mm/h tips a bucket this often
MAX_SNOW_TEMPERATURE_C = 1.0  # up to this, precipitation may be snow, which an unheated gauge records late
MIN_PLATEAU_COUNT = 3
_DST_HOUR_DIFFERENCES = (0, 1, 23)  # between the UTC hours of one local hour
_MISSING_TEMPERATURE = -99
_MISSING_AMOUNTS = {999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 32767, 65535, 99999}  # also in a running total
_TRACE_VALUES = {"t", "tr", "trace"}
_AMOUNT = re.compile(r"<? ?(?P<number>-?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d\d?)?) ?(?:mm|cm|in|\"|s)?(?:/hr?)?")
_UNIT = re.compile(r"\b(?:mm|cm|inch(?:es)?|rate|intensity|amount)\b|\bin(?=\W*$|/)")
_LONG_PERIOD = re.compile(r"\b(?:[3-9]|[1-9]\d)[ -]?(?:h|hrs?|hours?)\b")
_RUNNING_TOTAL = re.compile(r"\b(?:daily|today|since|event|weekly|monthly|yearly|counter|cumulative)\b")

type Times = Mapping[int, datetime]  # by row index, in ascending order of time


class _GaugeType(IntEnum):
    """In descending order of time resolution."""

    RATE_OR_INTERVAL = 0
    RUNNING_TOTAL = 1
    LAST_HOUR = 2


def parse_number(cell: str) -> float | None:
    match = _AMOUNT.fullmatch(cell.lower())
    return float(match["number"].replace(",", ".")) if match else None


def is_amount(cell: str) -> bool:
    return cell.lower() in _TRACE_VALUES or parse_number(cell) is not None


def has_amounts(column: Column, times: Times) -> bool:
    """Return True if `column` holds amounts, and not flags such as "yes" or 1."""
    numbers = {cell for index in times if parse_number(cell := column.cells[index]) is not None}
    return bool(numbers - {"0", "1"} or (numbers and _UNIT.search(column.caption)))


def select_gauges(columns: Sequence[Column], times: Times) -> list[Column]:
    """Return the snowfall columns, and the rain columns with the best time resolution."""
    columns = [column for column in columns if not _LONG_PERIOD.search(column.caption)]
    types = [None if _is_snowfall(column) else _infer_type(column, times) for column in columns]
    best_type = min((gauge_type for gauge_type in types if gauge_type is not None), default=None)
    return [column for column, gauge_type in zip(columns, types, strict=True) if gauge_type in (None, best_type)]


def decode_gauge(column: Column, times: Times, temperature: Column, *, is_only_source: bool) -> dict[int, str]:
    """Return DRY, TRACE, RAIN, SNOW or FROZEN by row index, for the rows whose reading says which."""
    amounts_mm = _read_amounts_mm(column, times)
    if _is_snowfall(column):
        return {index: SNOW for index, amount_mm in amounts_mm.items() if amount_mm}
    is_rate = _is_rate(column)
    intervals_s = [(current - previous).total_seconds() for previous, current in pairwise(times.values())]
    is_long_total = len(times) >= MIN_SERIES_LENGTH and median(intervals_s) > MAX_ACCUMULATION.total_seconds()
    phenomena = {}
    for index, amount_mm in amounts_mm.items():
        if not amount_mm:
            phenomena[index] = DRY
        elif is_rate or not (is_long_total and is_only_source):
            wet_phenomenon = RAIN if amount_mm > MAX_TRACE_MM else TRACE
            phenomena[index] = FROZEN if _may_be_snow(temperature, index) else wet_phenomenon
    if not is_rate:
        _remove_pauses(phenomena, times)
    return phenomena


def _read_amounts_mm(column: Column, times: Times) -> dict[int, float]:
    scale_mm = 25.4 if re.search(r"\binch|\bin(?=\W*$|/)", column.caption) else 1.0
    scale_mm *= 0.1 if re.search(r"\b0[.,]1 ?mm|tenths", column.caption) else 1.0
    values = _read_values(column, times)
    if _infer_type(column, times) == _GaugeType.RUNNING_TOTAL:
        values = {  # a decrease is a reset of the total
            current: values[current] - values[previous] if values[current] >= values[previous] else values[current]
            for previous, current in pairwise(values)
            if times[current] - times[previous] <= MAX_ACCUMULATION
        }
    amounts_mm = {index: value * scale_mm for index, value in values.items() if value <= MAX_AMOUNT}
    return {
        index: amounts_mm.get(index, MAX_TRACE_MM)
        for index in times
        if index in amounts_mm or column.cells[index].lower() in _TRACE_VALUES
    }


def _read_values(column: Column, times: Times) -> dict[int, float]:
    numbers = {cell: 0 if cell.lower() in ("nil", "none") else parse_number(cell) for cell in set(column.cells)}
    values = {index: value for index in times if (value := numbers[column.cells[index]]) is not None}
    return {index: value for index, value in values.items() if value >= 0 and value not in _MISSING_AMOUNTS}


def _infer_type(column: Column, times: Times) -> _GaugeType:
    name = normalize_name(column.name)
    if _is_rate(column):
        return _GaugeType.RATE_OR_INTERVAL
    if _RUNNING_TOTAL.search(name):
        return _GaugeType.RUNNING_TOTAL
    if "hour" in name:
        return _GaugeType.LAST_HOUR
    # A running total is reset at one time of day, and stays constant at more than one tip between showers.
    values = _read_values(column, times)
    reset_indices = [current for previous, current in pairwise(values) if values[current] < values[previous]]
    reset_hours = {times[index].hour for index in reset_indices}
    if reset_hours and max(reset_hours) - min(reset_hours) not in _DST_HOUR_DIFFERENCES:
        return _GaugeType.RATE_OR_INTERVAL
    smallest = min(filter(None, values.values()), default=0)
    plateau_count = sum(previous == current > smallest for previous, current in pairwise(values.values()))
    is_named_total = bool(re.search(r"\b(?:total|accum)", name)) and not reset_indices and len(values) > 2
    has_plateaus = plateau_count >= max(MIN_PLATEAU_COUNT, sum(map(bool, values.values())) / 4)
    return _GaugeType.RUNNING_TOTAL if is_named_total or has_plateaus else _GaugeType.RATE_OR_INTERVAL


def _remove_pauses(phenomena: dict[int, str], times: Times) -> None:
    """Remove DRY between two tips of a bucket, because light rain continues while the bucket fills."""
    last_wet_at = None
    dry_indices: list[int] = []
    for index, phenomenon in list(phenomena.items()):
        if phenomenon == DRY:
            dry_indices.append(index)
            continue
        if last_wet_at and times[index] - last_wet_at <= MAX_TIP_INTERVAL:
            for dry_index in dry_indices:
                del phenomena[dry_index]
        last_wet_at, dry_indices = times[index], []


def _is_rate(column: Column) -> bool:
    return bool(re.search(r"rate|intensity|/h", column.caption))


def _is_snowfall(column: Column) -> bool:
    return "snow" in normalize_name(column.name)


def _may_be_snow(temperature: Column, index: int) -> bool:
    if (degrees := parse_number(temperature.cells[index])) is None or degrees <= _MISSING_TEMPERATURE:
        return False
    is_fahrenheit = bool(re.search(r"(?:\b|deg|temp)f\b", temperature.caption))
    return ((degrees - 32) / 1.8 if is_fahrenheit else degrees) <= MAX_SNOW_TEMPERATURE_C
