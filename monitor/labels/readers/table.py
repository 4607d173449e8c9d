"""Finds the header row of a table, and reads the columns that have a role."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import NamedTuple

from weathercam.monitor.errors import StationError
from weathercam.monitor.labels.readers import preamble
from weathercam.monitor.labels.readers.columns import (
    REPEATABLE_ROLES,
    TIME_ROLES,
    VALUE_ROLES,
    WEATHER_ROLES,
    Column,
    infer_role,
    may_describe_weather,
    normalize_name,
)
from weathercam.monitor.labels.readers.layouts import Layout, find_layout
from weathercam.monitor.labels.readers.publishers import PublisherFormat, find_publisher_format
from weathercam.monitor.labels.readers.spreadsheets import NumberedRows, normalize_cell
from weathercam.monitor.labels.records import ImportOptions, SkipCounter
from weathercam.monitor.labels.vocabulary import Vocabulary
from weathercam.recognition.classes import DRY, FAIR_WEATHER

HEADER_SEARCH_ROWS = 400  # the preamble of a MIDAS file has about 280
MAX_ROWS = 1_100_000  # a full spreadsheet, or two years at one row per minute
MAX_COLUMNS = 1000
MAX_NAME_LENGTH = 200
MAX_COLUMNS_PER_ROLE = 12
MAX_UNIT_ROWS = 2  # TOA5 has a row of units and a row of processing types
MAX_FOOTNOTES = 20
_SUSPECT_QUALITY_CODES = {"2", "3", "6", "7"}  # in the Integrated Surface Database


class Header(NamedTuple):
    row_index: int
    cells: list[str]
    layout: Layout
    descriptions: list[str]  # for each of `layout.names`
    publisher: PublisherFormat
    column_indices: dict[str, list[int]]  # by role


class _Body(NamedTuple):
    line_numbers: list[int]
    footnotes: deque[list[str]]  # the last rows that have only text in their first cell


@dataclass(frozen=True)
class Table:
    line_numbers: list[int]
    columns: dict[str, list[Column]]  # by role
    zone_lines: Sequence[str] = ()  # from above and below the table
    publisher: PublisherFormat = field(default_factory=PublisherFormat)
    unread_names: Sequence[str] = ()  # of columns that have no role, but could change a row's class

    def get_column(self, role: str) -> Column:
        """Return the first column with `role`, or a column of empty cells."""
        return self.columns[role][0] if role in self.columns else Column("", cells=[""] * len(self.line_numbers))

    def get_cells(self, role: str) -> list[str]:
        return self.get_column(role).cells


def read_table(
    rows: NumberedRows, options: ImportOptions, vocabulary: Vocabulary, skipped: SkipCounter
) -> Table | None:
    """Return the columns of `rows` that have a role, or None if no header is found."""
    first_rows = list(islice(rows, HEADER_SEARCH_ROWS))
    first_cells = [cells for _, cells in first_rows]
    if not (header := find_header(first_cells, options, vocabulary)):
        return None
    for role, name in options.column_names.items():
        if name and _normalize_option(name) not in map(normalize_name, header.layout.names):
            raise StationError(f'the header has no column "{name}", which --column specifies for the {role}.')
    body_index = header.row_index + 1
    unit_rows = _find_unit_rows(first_cells[body_index:], header, vocabulary)
    columns = [
        Column(name, " ".join([*(_get_cell(cells, index) for cells in unit_rows), header.descriptions[index]]).strip())
        for index, name in enumerate(header.layout.names)
    ]
    body = _read_body(chain(first_rows[body_index + len(unit_rows) :], rows), header, columns, skipped)
    # The legend of one column, such as "sunrise: UTC", does not apply to the whole table.
    names = {normalize_name(column.name) for column in columns} - {"timezone", "time zone"}
    notes = [cells for cells in first_cells[: header.row_index] if names.isdisjoint(preamble.parse_legend_entry(cells))]
    notes += body.footnotes
    for index in header.column_indices.get("visibility", ()):
        description = columns[index].description or preamble.find_visibility_note(notes)
        columns[index] = replace(columns[index], description=description)
    if header.layout.reports:  # unpivoting replaced the column names, which may state a zone
        notes += ([name] for name in header.cells)
    return Table(
        body.line_numbers,
        {role: [columns[index] for index in indices] for role, indices in header.column_indices.items()},
        preamble.list_zone_lines(notes),
        header.publisher,
        _list_unread_names(columns, header, first_cells[body_index:], vocabulary),
    )


def _read_body(rows: NumberedRows, header: Header, columns: list[Column], skipped: SkipCounter) -> _Body:
    """Append the cells of `rows` to those of `columns` that have a role."""
    body = _Body(line_numbers=[], footnotes=deque(maxlen=MAX_FOOTNOTES))
    indices = set(chain(*header.column_indices.values()))
    for line_number, cells in rows:
        if max(line_number, len(body.line_numbers)) > MAX_ROWS:
            raise StationError(f"the file exceeds {MAX_ROWS:,} rows. Split it.")
        if not (text := "".join(cells).strip("# \t")):
            continue
        if any(map(str.strip, cells[len(header.cells) :])):
            skipped.add("more cells than the header has (quote a cell that holds the separator)", f"line {line_number}")
            continue
        if not text[0].isdigit() and not any(map(str.strip, cells[1:])):
            body.footnotes.append(cells)
        for report_cells in header.layout.split_row(cells):
            body.line_numbers.append(line_number)
            for index in indices:
                columns[index].cells.append(_get_cell(report_cells, index))
    if header.publisher.has_quality_suffix:
        for index in chain(*(header.column_indices.get(role, ()) for role in VALUE_ROLES - {"metar"})):
            columns[index].cells[:] = map(_remove_quality_suffix, columns[index].cells)
    return body


def _list_unread_names(
    columns: list[Column], header: Header, sample_rows: list[list[str]], vocabulary: Vocabulary
) -> list[str]:
    read_indices = set(chain(*header.column_indices.values()))
    sample_rows = _split_rows(sample_rows, header.layout)
    return [
        column.name
        for index, column in enumerate(columns)
        if index not in read_indices
        and (may_describe_weather(column) or _has_adverse_weather(sample_rows, index, vocabulary))
    ] + list(header.layout.omitted_names)


def find_header(rows: list[list[str]], options: ImportOptions, vocabulary: Vocabulary) -> Header | None:
    """Return the first row that names a time and a value, or else the last that names a time above weather cells."""
    header = None
    for header in _iter_time_headers(rows, options, vocabulary):
        if header.column_indices.keys() & VALUE_ROLES:
            break
    if not header:
        return None
    if not header.column_indices.keys() & WEATHER_ROLES and options.column_names.get("weather") != "":
        body = _split_rows(rows[header.row_index + 1 :], header.layout)
        indices = set(range(len(header.layout.names))).difference(*header.column_indices.values())
        if len(indices := {index for index in indices if _is_weather_column(body, index, vocabulary)}) == 1:
            header.column_indices["weather"] = list(indices)
    return header if header.column_indices.keys() & VALUE_ROLES else None


def _iter_time_headers(rows: list[list[str]], options: ImportOptions, vocabulary: Vocabulary) -> Iterator[Header]:
    """Yield a Header for each of `rows` that names a time column."""
    legend: dict[str, str] = {}
    for row_index, cells in enumerate(rows):
        layout = find_layout([normalize_cell(cell[:MAX_NAME_LENGTH]) for cell in cells[:MAX_COLUMNS]], vocabulary)
        names = list(map(normalize_name, layout.names))
        publisher = find_publisher_format(names)
        roles = [publisher.roles.get(name, infer_role(name)) for name in names]
        # The legend gives only the roles that no name gives.
        legend_roles = [infer_role(legend.get(name, "")[:MAX_NAME_LENGTH]) for name in names]
        roles = [
            legend_role if role is None and legend_role not in roles else role
            for role, legend_role in zip(roles, legend_roles, strict=True)
        ]
        if (column_indices := _assign_roles(names, roles, options.column_names)).keys() & TIME_ROLES:
            descriptions = [publisher.descriptions.get(name) or legend.get(name, "") for name in names]
            yield Header(row_index, cells, layout, descriptions, publisher, column_indices)
        legend |= preamble.parse_legend_entry(cells)


def _assign_roles(names: list[str], roles: list[str | None], column_names: Mapping[str, str]) -> dict[str, list[int]]:
    """Return the column indices by role. `column_names` overrides the inferred `roles`; "" removes a role."""
    requested_names = {role: _normalize_option(name) for role, name in column_names.items() if name}
    explicit = {role: [names.index(name)] for role, name in requested_names.items() if name in names}
    inferred: dict[str, list[int]] = {}
    for index, role in enumerate(roles):
        if role and [index] not in explicit.values():
            inferred.setdefault(role, []).append(index)
    if (start := inferred.pop("start", None)) and ("end" in inferred or "time" not in inferred):
        inferred["time"] = start
    inferred = {
        role: found[: MAX_COLUMNS_PER_ROLE if role in REPEATABLE_ROLES else 1] for role, found in inferred.items()
    }
    return {role: indices for role, indices in (inferred | explicit).items() if column_names.get(role) != ""}


def _find_unit_rows(body: list[list[str]], header: Header, vocabulary: Vocabulary) -> list[list[str]]:
    """Return the first rows of `body` that have neither a time nor weather, and so continue the header."""
    time_indices = [index for role in TIME_ROLES for index in header.column_indices.get(role, ())]
    unit_rows = []
    for cells in () if header.layout.reports else body[:MAX_UNIT_ROWS]:
        has_time = any(re.search(r"\d\d|\d$", _get_cell(cells, index)) for index in time_indices)
        if has_time or any(map(vocabulary.parse_weather, cells)):
            break
        unit_rows.append(cells)
    return unit_rows


def _split_rows(rows: list[list[str]], layout: Layout) -> list[list[str]]:
    return [report_cells for cells in rows if any(cells) for report_cells in layout.split_row(cells)]


def _get_cell(cells: Sequence[str], index: int) -> str:
    return normalize_cell(cells[index]) if index < len(cells) else ""


def _normalize_option(name: str) -> str:
    return normalize_name(normalize_cell(name))


def _remove_quality_suffix(cell: str) -> str:
    value, *flags = cell.split(",")
    return "" if _SUSPECT_QUALITY_CODES.intersection(flags[:1]) else value


def _is_weather_column(rows: list[list[str]], index: int, vocabulary: Vocabulary) -> bool:
    """Return True if the cell at `index` names a weather class in more than half of `rows`."""
    return 2 * sum(bool(vocabulary.parse_weather(_get_cell(cells, index))) for cells in rows) > len(rows)


def _has_adverse_weather(rows: list[list[str]], index: int, vocabulary: Vocabulary) -> bool:
    """Return True if a word of any cell at `index` names fog, precipitation or a user-defined class."""
    words = {word for cells in rows for word in re.findall(r"[^\W\d_]{3,}", _get_cell(cells, index))}
    return any(vocabulary.parse_weather(word) not in (None, DRY, *FAIR_WEATHER) for word in words)
