"""Combines a table's descriptions, codes, flags, cloud cover and precipitation amounts into each row's phenomena."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from weathercam.monitor.labels.readers import gauges, metar
from weathercam.monitor.labels.readers.code_tables import MANNED_STATION_INDICATORS, WEATHER_CODE_TABLES
from weathercam.monitor.labels.readers.columns import (
    CODE_TABLE_ROLES,
    NULL_VALUES,
    PRESENT_WEATHER_ROLES,
    Column,
    split_name_words,
)
from weathercam.monitor.labels.readers.table import Table
from weathercam.monitor.labels.records import UNKNOWN_WORDS
from weathercam.monitor.labels.vocabulary import FROZEN, OBSCURED, UnknownWordsError, Vocabulary
from weathercam.recognition.classes import CLEAR, DRY, FOG, OVERCAST, RAIN, SNOW

UNKNOWN_CODE = "unknown weather codes (name their table with --column ww=NAME for WMO 4677, or wawa=NAME for 4680)"
INVALID_AMOUNT = "the precipitation amount is not a number"
_TRUE_VALUES = {"1", "1.0", "x", "y", "yes", "true", "t", "✓", "✔", "✔\ufe0f", "☑", "✅", "√", "*", "oui", "ja"}
_TRUE_VALUES |= {"light", "slight", "moderate", "heavy", "dense", "thick"}
_FALSE_VALUES = {"0", "0.0", "n", "no", "false", "f", "none", "nil", "-", "\u2013", "\u2014", "☐", "non", "nein"}
_FULL_COVER_BY_UNIT = {r"o[kc]ta|eighths": 8, r"%|percent": 100, r"tenths": 10}
_OKTAS_SKY_OBSCURED = 9

type Phenomena = frozenset[str]


class RowWeather(NamedTuple):
    text: str = ""  # the cells that `phenomena` come from, for messages
    phenomena: Phenomena = frozenset()
    skip_reason: str = ""  # set if a cell that could change the class cannot be read


def parse_description(text: str, vocabulary: Vocabulary) -> RowWeather:
    try:
        return RowWeather(text, vocabulary.parse_phenomena(text))
    except UnknownWordsError:
        return RowWeather(text, skip_reason=UNKNOWN_WORDS)


class WeatherDecoder:
    """Decodes the rows in `times` into `rows`, and lists the columns that it did and did not read."""

    def __init__(self, table: Table, times: gauges.Times, vocabulary: Vocabulary) -> None:
        self.rows = dict.fromkeys(times, RowWeather())
        self.read_columns: list[Column] = []
        self._table, self._times, self._vocabulary = table, times, vocabulary
        self._decode_reports()
        self._decode_cloud_cover()
        # Amounts, and the flags of weather services, cover a period before the row's time.
        if not self._has_present_weather():
            self._decode_occurrences()
        columns = self._get_columns("weather", "precipitation", "flag", "cloud")
        self.unread_columns = [column for column in columns if column not in self.read_columns]

    def _get_columns(self, *roles: str) -> list[Column]:
        return [column for role in roles for column in self._table.columns.get(role, ())]

    def _has_present_weather(self) -> bool:
        roles = [*PRESENT_WEATHER_ROLES, *(["weather"] if self._table.publisher.reports_present_weather else [])]
        columns = self._get_columns(*roles)
        return any(column.cells[index].lower() not in NULL_VALUES for column in columns for index in self._times)

    def _add(self, index: int, weather: RowWeather) -> None:
        row = self.rows[index]
        if not row.text or (weather.skip_reason and not row.skip_reason):
            self.rows[index] = weather
        elif weather.text and not row.skip_reason:
            self.rows[index] = RowWeather(f"{row.text}, {weather.text}", row.phenomena | weather.phenomena)

    def _decode_column(self, column: Column, decode: Callable[[str], RowWeather], *, is_optional: bool) -> None:
        """Leave an optional `column` unread if `decode` fails on most of its values, or it would skip most rows."""
        results = {cell: decode(cell) for cell in {column.cells[index] for index in self._times}}
        failures = [bool(result.skip_reason) for result in results.values() if result.text]
        if is_optional and 2 * sum(failures) > len(failures):
            return
        self.read_columns.append(column)
        for index in self._times:
            self._add(index, results[column.cells[index]])

    def _decode_description(self, cell: str) -> RowWeather:
        return RowWeather() if cell.lower() in NULL_VALUES else parse_description(cell, self._vocabulary)

    def _decode_reports(self) -> None:
        descriptions = self._get_columns("weather")
        for column in descriptions:
            is_numeric = all(gauges.is_amount(cell) for cell in {column.cells[index] for index in self._times} if cell)
            self._decode_column(column, self._decode_description, is_optional=is_numeric and len(descriptions) > 1)
        if columns := self._get_columns("codes", "cover"):
            self.read_columns += columns
            for index in self._times:
                cells = (column.cells[index] for column in columns if column.cells[index].lower() not in NULL_VALUES)
                self._add(index, self._decode_description(metar.parse_weather_groups(cells)))
        indicators, decode_code = self._table.get_cells("ix"), cache(_decode_code)
        for role in sorted(CODE_TABLE_ROLES):
            for column in self._get_columns(role):
                self.read_columns.append(column)
                table_name = "wawa" if re.search(r"4680|wawa", column.caption) else role
                table_name = "ww" if role == "wmo" and "4677" in column.caption else table_name
                for index in self._times:
                    is_manned = indicators[index] in MANNED_STATION_INDICATORS
                    self._add(index, decode_code(column.cells[index], "ww" if is_manned else table_name))

    def _decode_cloud_cover(self) -> None:
        for column in self._get_columns("cloud"):
            numbers = [number for cell in set(column.cells) if (number := gauges.parse_number(cell)) is not None]
            stated = (cover for unit, cover in _FULL_COVER_BY_UNIT.items() if re.search(unit, column.caption))
            full_cover = next(stated, 0)
            if not full_cover and any(10 < number <= 100 for number in numbers) and max(numbers) <= 100:
                full_cover = 100
            if full_cover or not numbers:  # else the numbers could be oktas, tenths or a fraction
                self._decode_column(column, partial(self._decode_cover, full_cover=full_cover), is_optional=True)

    def _decode_cover(self, cell: str, *, full_cover: int) -> RowWeather:
        if match := re.fullmatch(r"(\d{1,3}) ?(?:%|/(8|10))", cell):
            number, full_cover = float(match[1]), int(match[2] or 100)
        elif (parsed_number := gauges.parse_number(cell)) is not None:
            number = parsed_number
        else:
            return self._decode_description(cell.strip("/"))
        if 0 <= number <= full_cover:
            return RowWeather(cell, frozenset({CLEAR if number <= full_cover / 2 else OVERCAST}))
        is_obscured = full_cover == 8 and number == _OKTAS_SKY_OBSCURED
        return RowWeather(cell, frozenset({OBSCURED})) if is_obscured else RowWeather()

    def _decode_occurrences(self) -> None:
        amount_columns = []
        for column in self._get_columns("precipitation"):
            if gauges.has_amounts(column, self._times):
                amount_columns.append(column)
            else:
                self._decode_flags(column)
        for column in self._get_columns("flag"):
            if not re.search(r"\b(?:[cm]m|min|minutes|hours|depth)\b", column.caption):
                self._decode_flags(column)
        self._decode_gauges(amount_columns)

    def _decode_flags(self, column: Column) -> None:
        texts = [*split_name_words(column.name), column.description]
        candidates = (parse_description(text, self._vocabulary).phenomena for text in texts)
        phenomena = next(filter(None, candidates), frozenset({RAIN}))
        values = {column.cells[index].lower() for index in self._times}
        is_blank_false = bool(values & _TRUE_VALUES) and not values & _FALSE_VALUES

        def decode(cell: str) -> RowWeather:
            if cell.lower() in _TRUE_VALUES:
                return RowWeather(column.name, phenomena)
            if cell.lower() in _FALSE_VALUES or (is_blank_false and not cell):
                return RowWeather(f"no {column.name}", frozenset({DRY} if RAIN in phenomena else ()))
            return self._decode_description(cell)

        self._decode_column(column, decode, is_optional=True)

    def _decode_gauges(self, columns: list[Column]) -> None:
        is_only_source = not self._get_columns("weather")
        temperature = self._table.get_column("temperature")
        columns = gauges.select_gauges(columns, self._times)
        self.read_columns += columns
        readings = [
            gauges.decode_gauge(column, self._times, temperature, is_only_source=is_only_source) for column in columns
        ]
        for index, row in self.rows.items():
            measured = {reading[index] for reading in readings if index in reading}
            cells = [cell for column in columns if (cell := column.cells[index]).lower() not in NULL_VALUES]
            if not (cells or measured):
                continue
            if invalid_cells := [cell for cell in cells if not gauges.is_amount(cell)]:
                self._add(index, RowWeather(invalid_cells[0], skip_reason=INVALID_AMOUNT))
                continue
            if row.phenomena & {RAIN, SNOW, FROZEN} or (FOG in row.phenomena and measured <= {DRY, gauges.TRACE}):
                continue
            phenomena = {RAIN if name == gauges.TRACE else name for name in measured}
            if CLEAR in row.phenomena and phenomena - {DRY}:
                phenomena = {OBSCURED}  # no class: the shower may have ended before the row's time
            self._add(index, RowWeather(f"{columns[0].name} {' '.join(cells)}", frozenset(phenomena)))


def _decode_code(cell: str, table_name: str) -> RowWeather:
    if cell.lower() in NULL_VALUES or cell == "-1" or not cell.strip("/"):
        return RowWeather()
    code = gauges.parse_number(cell)
    if code is not None and code.is_integer() and (phenomenon := WEATHER_CODE_TABLES[table_name].get(int(code))):
        return RowWeather(cell, frozenset({phenomenon}))
    return RowWeather(cell, skip_reason=UNKNOWN_CODE)
