"""Streams a view as CSV."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from datetime import date
from typing import Any

import sqlalchemy as sa
from sqlalchemy import func

from weathercam.storage.database import tables
from weathercam.storage.database.connection import BULK_TIMEOUT_S, Database
from weathercam.storage.database.tables import UtcDateTime
from weathercam.storage.database.views import NAMED_WEATHER, QUERIES, VIEWS
from weathercam.storage.months import format_month
from weathercam.storage.repositories import cameras

CHUNK_ROWS = 5000
SORT_COLUMNS = {
    "observations": "observed_at",
    "hourly": "hour",
    "daily": "local_date",
    "monthly": "local_month",
    "episodes": "started_at",
    "corrections": "number",
}
USER_TEXT_COLUMNS = ("weather", "first_weather", "reason", "author", "note")
FORMULA_PREFIXES = tuple("=+-@\t\r")
UNQUOTED_CHARACTERS = "earoclstingfvhubdjkmpqwxyz0123456789_"  # text of only these needs no quotes
BYTE_ORDER_MARK = "\ufeff".encode()

_COMMA = sa.literal_column("','", sa.Text)
_IS_SELECTED_CAMERA = tables.cameras.c.id == sa.bindparam("camera_id", type_=sa.Integer)


def stream_csv(
    database: Database,
    view: str,
    camera: str | None = None,
    first: date | None = None,
    last: date | None = None,
    for_excel: bool = True,
) -> Iterator[bytes]:
    """Yield UTF-8 CSV ordered by camera and time, for the local dates `first` to `last` inclusive.

    Excel needs a byte-order mark for non-ASCII text, and other CSV readers may treat it as data, so it is written
    only if `for_excel` is set and a camera's name is not ASCII.
    """
    with database.begin_read(timeout_s=BULK_TIMEOUT_S) as connection:
        camera_rows = cameras.list_cameras(connection, [camera] if camera else None)
        prefix = BYTE_ORDER_MARK if for_excel and not all(row.name.isascii() for row in camera_rows) else b""
        yield prefix + f"{','.join(VIEWS[view].c.keys())}\n".encode()
        query = _select_lines(view, first, last, is_postgres=not database.file)
        select_camera_cell = sa.select(_quote_text(tables.cameras.c.name)).where(_IS_SELECTED_CAMERA)
        if not database.file:
            connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
        for row in camera_rows:
            camera_cell = f"{connection.scalar(select_camera_cell, {'camera_id': row.id})},"
            with closing(_fetch_chunks(connection, query.params(camera_id=row.id))) as chunks:
                for lines in chunks:
                    yield (camera_cell + f"\n{camera_cell}".join(lines) + "\n").encode()


def match_local_dates(view: sa.FromClause, first: date | None, last: date | None) -> list[sa.ColumnElement[bool]]:
    """Return the conditions for the local dates `first` to `last` inclusive, or for the months that contain them."""
    if "local_month" in view.c:
        return [view.c.local_month.between(format_month(first or date.min), format_month(last or date.max))]
    lower_bounds = [view.c.local_date >= first] if first else []
    return [*lower_bounds, view.c.local_date <= last] if last else lower_bounds


def _select_lines(view: str, first: date | None, last: date | None, *, is_postgres: bool) -> sa.Select[Any]:
    """Select the lines of the camera with the parameter `camera_id`, without their first cell, which is its name."""
    # Selected by name from the view, PostgreSQL would sort the rows instead of reading them in index order.
    rows = QUERIES[view].where(_IS_SELECTED_CAMERA).subquery()
    query = sa.select(_format_line(list(rows.c)[1:], is_postgres)).where(*match_local_dates(rows, first, last))
    return query.order_by(rows.c[SORT_COLUMNS[view]])


def _fetch_chunks(connection: sa.Connection, query: sa.Select[Any]) -> Generator[Sequence[str]]:
    if connection.dialect.name == "sqlite":
        yield from connection.scalars(query.execution_options(yield_per=CHUNK_ROWS)).partitions()
    else:
        from weathercam.storage.database.postgres import stream_scalars

        yield from stream_scalars(connection, query, CHUNK_ROWS)


def _format_line(columns: Sequence[sa.ColumnElement[Any]], is_postgres: bool) -> sa.ColumnElement[str]:
    """Format each line in SQL, which takes half as long as fetching the cells for the csv module."""
    cells = [_format_cell(column, is_postgres) for column in columns]
    # Both functions write NULL as nothing.
    if is_postgres:  # `format` would look up each cell's output function for every row
        return func.concat(*[part for cell in cells for part in (_COMMA, cell)][1:], type_=sa.Text)
    return func.printf(",".join(["%s"] * len(cells)), *cells, type_=sa.Text)


def _format_cell(column: sa.ColumnElement[Any], is_postgres: bool) -> sa.ColumnElement[Any]:
    if column.name in USER_TEXT_COLUMNS:
        return _quote_text(column)
    if is_postgres and isinstance(column.type, UtcDateTime):
        return func.to_char(func.timezone("UTC", column), 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
    if is_postgres and isinstance(column.type, sa.Double):  # SQLite writes 60.0, and PostgreSQL 60
        return sa.cast(column, sa.Text) + sa.case((column == func.trunc(column), ".0"), else_="")
    return column


def _quote_text(text: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    """Quote `text`. A leading apostrophe prevents formula injection in spreadsheets."""
    escaped = sa.case((func.substr(text, 1, 1).in_(FORMULA_PREFIXES), "'" + text), else_=text)
    needs_no_quotes = text.is_(None) | text.in_(NAMED_WEATHER) | (func.ltrim(text, UNQUOTED_CHARACTERS) == "")
    return sa.case((needs_no_quotes, text), else_='"' + func.replace(escaped, '"', '""', type_=sa.Text) + '"')
