"""Converts the rows of a logbook, sensor log or weather service table to label records."""

from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from functools import cached_property
from typing import NamedTuple

from weathercam.monitor.common.formatting import quote_value
from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.readers import metar, preamble, timestamps, visibility
from weathercam.monitor.labels.readers.columns import NULL_VALUES
from weathercam.monitor.labels.readers.table import Table
from weathercam.monitor.labels.readers.timestamps import TimeSpan, TimestampDefaults
from weathercam.monitor.labels.readers.weather import RowWeather, WeatherDecoder, parse_description
from weathercam.monitor.labels.records import ImportOptions, LabelRecord, SkipCounter
from weathercam.monitor.labels.vocabulary import Vocabulary, select_class
from weathercam.monitor.timeparse.time_of_day import TimeOfDay, split_time_ranges
from weathercam.recognition.classes import DRY, FAIR_WEATHER, FOG, FOG_BELOW_M

OTHER_STATION = "from another station"
_NOON = TimeOfDay(timedelta(hours=12))
_TIME_ROLES = ("time", "hour", "date")


class _Row(NamedTuple):
    span: TimeSpan | str  # or the skip reason
    weather: RowWeather
    visibility_text: str


@dataclass
class RowParser:
    table: Table
    camera_zone: tzinfo
    options: ImportOptions
    vocabulary: Vocabulary
    skipped: SkipCounter

    def describe_table(self) -> str:
        """Return the row count, the columns used and not used, and the assumed zone, for the user to verify."""
        columns = [self.table.get_column(role) for role in ("date", "time", "hour", "end", "metar")]
        columns += [*self._decoder.read_columns, self.table.get_column("visibility")]
        names = ", ".join(quote_value(column.name) for column in columns if column.name)
        zone = self._defaults.abbreviation or str(self._defaults.zone)
        zone += " standard time" if self._defaults.is_standard_time else ""
        row_count = len(self.table.line_numbers)
        summary = f"{row_count:,} rows, read from {names or 'METAR'}; times in {zone} unless they say otherwise"
        if unread_names := [*(column.name for column in self._decoder.unread_columns), *self.table.unread_names]:
            names = ", ".join(map(quote_value, unread_names))
            summary += f"\n  Not read, but may describe the weather (see --column): {names}"
        return summary

    def parse_records(self) -> list[LabelRecord]:
        if not (rows := self._parse_rows()):
            raise StationError("the table has no rows under its header.")
        if not (visibility_cells := [row.visibility_text for row in rows if isinstance(row.span, TimeSpan)]):
            raise StationError(f"no row has a valid time. The first is {self._describe_row(0)}: {rows[0].span}.")
        column = self.table.get_column("visibility")
        unit = visibility.find_column_unit(column.name, column.description, self.options.unit)
        metres_by_cell = visibility.parse_visibility_column(visibility_cells, unit, self.options)
        records = []
        for index, row in enumerate(rows):
            if isinstance(row.span, str):
                self.skipped.add(row.span, "" if row.span == OTHER_STATION else self._describe_row(index))
            elif not (row.weather.text or row.visibility_text):
                self.skipped.add("no weather or visibility given")
            else:
                if (visibility_m := metres_by_cell.get(row.visibility_text)) is None and row.visibility_text:
                    self.skipped.add("no usable visibility in", quote_value(row.visibility_text))
                weather = self._select_weather(row.weather, visibility_m) if row.weather.text else None
                if weather or visibility_m is not None:
                    records.append(LabelRecord(row.span.start, weather, visibility_m, row.span.end))
        return records

    def _select_weather(self, row: RowWeather, visibility_m: int | None) -> str | None:
        if row.skip_reason or not (weather := select_class(row.phenomena)):
            self.skipped.add(row.skip_reason or "words that name no class", quote_value(row.text))
        elif visibility_m is not None and weather == FOG and visibility_m > FOG_BELOW_M:
            self.skipped.add("fog with a visibility over 1 km, which is mist (the visibility is kept)")
        elif visibility_m is not None and weather in (*FAIR_WEATHER, DRY) and visibility_m < FOG_BELOW_M:
            self.skipped.add("a state of the sky with a visibility under 1 km (the visibility is kept)")
        else:
            return weather
        return None

    def _parse_rows(self) -> list[_Row]:
        weather = (self._decoder.rows.get(index, RowWeather()) for index in range(len(self._spans)))
        distances = ["" if cell.lower() in NULL_VALUES else cell for cell in self.table.get_cells("visibility")]
        rows = map(_Row, self._spans, weather, distances, strict=True)
        return list(map(self._apply_metar, rows, self.table.get_cells("metar"), strict=True))

    def _apply_metar(self, row: _Row, text: str) -> _Row:
        """If `text` is a METAR, replace the fields of `row` by its UTC time, weather and visibility."""
        if isinstance(row.span, str) or not metar.contains_metar(text):
            return row
        if not (decoded := metar.decode_metar(text.upper(), row.span.start)):
            return row._replace(span="not a METAR of that date")
        observed_at, conditions = decoded
        weather = parse_description(conditions.weather, self.vocabulary)
        return _Row(TimeSpan(observed_at), weather, conditions.visibility)

    @cached_property
    def _decoder(self) -> WeatherDecoder:
        times = {index: span.start for index, span in enumerate(self._spans) if isinstance(span, TimeSpan)}
        return WeatherDecoder(self.table, dict(sorted(times.items(), key=lambda item: item[1])), self.vocabulary)

    @cached_property
    def _spans(self) -> list[TimeSpan | str]:
        """Each row's span or skip reason."""
        roles, get_cells = self.table.columns.keys(), self.table.get_cells
        dates, times = get_cells("date" if "date" in roles else "day"), get_cells("time")
        if "date" not in roles and roles >= {"year", "month", "day"}:
            dates = ["-".join(fields) for fields in zip(get_cells("year"), get_cells("month"), dates, strict=True)]
        if "time" not in roles:
            hours_and_minutes = zip(get_cells("hour"), get_cells("minute"), strict=True)
            times = [f"{hour}:{minute:0>2}" if minute else hour for hour, minute in hours_and_minutes]
        times, range_ends = split_time_ranges(times)
        starts = timestamps.split_timestamp_cells(dates, times)
        if not any(start.time for start in starts):  # a placeholder time, which _apply_metar replaces
            pairs = zip(starts, get_cells("metar"), strict=True)
            starts = [start._replace(time=_NOON) if metar.contains_metar(text) else start for start, text in pairs]
        end_dates, end_times = get_cells("end-date"), get_cells("end") if "end" in roles else range_ends
        ends = timestamps.split_timestamp_cells(end_dates, end_times) if any(end_dates) or any(end_times) else []
        if "zone" in roles:
            starts, ends = (timestamps.apply_zone_cells(parts, get_cells("zone")) for parts in (starts, ends))
        return self._select_station(timestamps.parse_time_spans(starts, ends, self._defaults))

    @cached_property
    def _defaults(self) -> TimestampDefaults:
        """The zone that the file states, else --timezone, else that of the publisher's format, else the camera's."""
        columns = [self.table.get_column(role) for role in _TIME_ROLES]
        date_order = preamble.find_date_order(" ".join(column.caption for column in columns)) or self.options.date_order
        texts = [column.name.replace("_", " ") for column in columns]
        texts += [column.description for column in columns if not preamble.contains_timestamp(column.description)]
        statement = preamble.find_zone_statement([*texts, *self.table.zone_lines])
        is_guess = statement is None and not self.options.zone and str(self.camera_zone) != "UTC"
        if statement is None:
            statement = preamble.find_zone_statement([self.table.publisher.zone_statement]) or preamble.ZoneStatement()
            statement = statement._replace(zone=self.options.zone or statement.zone)
        zone = statement.zone or self.options.zone or self.camera_zone
        if self.options.zone and not statement.zone and isinstance(zone, timezone):
            statement = statement._replace(abbreviation="")  # a fixed offset says what the abbreviation means
        requires_zone = is_guess and self.table.publisher.requires_zone
        return TimestampDefaults(zone, statement.is_standard_time, date_order, statement.abbreviation, requires_zone)

    def _select_station(self, spans: list[TimeSpan | str]) -> list[TimeSpan | str]:
        row_ids = [metar.normalize_station_id(cell) for cell in self.table.get_cells("station")]
        found_ids = {name for name, span in zip(row_ids, spans, strict=True) if name and isinstance(span, TimeSpan)}
        requested_id = metar.normalize_station_id(self.options.station_id or "")
        if found_ids and requested_id not in found_ids and (requested_id or len(found_ids) > 1):
            names = ", ".join(map(quote_value, sorted(found_ids)[:10]))
            raise StationError(f"the file has reports from {names}. Select one with --station.")
        return [
            OTHER_STATION if requested_id and row_id and row_id != requested_id else span
            for row_id, span in zip(row_ids, spans, strict=True)
        ]

    def _describe_row(self, index: int) -> str:
        roles = [role for role in ("date", "time", "hour", "end", "metar") if role in self.table.columns]
        cells = " ".join(self.table.get_cells(role)[index] for role in roles)
        return f"{quote_value(cells.strip())} on line {self.table.line_numbers[index]}"
