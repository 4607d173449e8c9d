"""Current conditions and history as JSON, and the CSV downloads."""

from collections.abc import Callable, Iterator
from datetime import date, datetime
from functools import partial
from typing import Any

from flask import Blueprint, Response, abort, request, url_for
from flask.json.provider import DefaultJSONProvider

from weathercam.monitor.errors import StationError
from weathercam.monitor.status.cameras import list_camera_statuses
from weathercam.monitor.status.serialization import serialize_status
from weathercam.monitor.web.request_context import (
    get_date_parameter,
    get_int_parameter,
    get_month_parameter,
    get_station,
    get_timestamp_parameter,
)
from weathercam.monitor.web.routes.downloads import build_csv_headers
from weathercam.storage.database.views import VIEWS
from weathercam.storage.queries import csv_export, history
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.corrections import MAX_ENTRY_NUMBER
from weathercam.storage.timestamps import format_timestamp

DEFAULT_ROW_LIMIT, MAX_ROW_LIMIT = 100, 1000
CURSOR_PARSERS: dict[str, Callable[[str], date | int | None]] = {
    "daily": get_date_parameter,
    "monthly": get_month_parameter,
    "corrections": partial(get_int_parameter, maximum=MAX_ENTRY_NUMBER),
}  # the others sort by a timestamp
VIEW_PATTERN = f"<any({', '.join(VIEWS)}):view>"

blueprint = Blueprint("api", __name__, url_prefix="/api")


def _format_date_or_timestamp(value: date) -> str:
    return format_timestamp(value) if isinstance(value, datetime) else value.isoformat()


class JsonProvider(DefaultJSONProvider):
    """Uses the timestamp format and column order of the CSV exports."""

    default = staticmethod(_format_date_or_timestamp)
    sort_keys = False


@blueprint.get("/current")
def get_current_conditions() -> dict[str, Any]:
    camera, statuses = _get_requested_camera(), list_camera_statuses(get_station())
    return {"cameras": [serialize_status(status) for status in statuses if not camera or status.id == camera.id]}


@blueprint.get(f"/{VIEW_PATTERN}")
def list_rows(view: str) -> dict[str, Any]:
    camera = _get_requested_camera() or abort(400, "Name a camera with `?camera=`; /api/current lists them.")
    first, last = _parse_date_range()
    limit = get_int_parameter("limit", maximum=MAX_ROW_LIMIT) or DEFAULT_ROW_LIMIT
    after = CURSOR_PARSERS.get(view, get_timestamp_parameter)("after")
    with get_station().database.begin_read() as connection:
        rows = history.get_view_page(connection, view, camera, first=first, last=last, after=after, limit=limit + 1)
    page_rows, next_url = [row._asdict() for row in rows[:limit]], None
    if len(rows) > limit:
        sort_key = page_rows[-1][csv_export.SORT_COLUMNS[view]]
        cursor = _format_date_or_timestamp(sort_key) if isinstance(sort_key, date) else sort_key
        parameters: dict[str, Any] = {"from": first, "to": last, "after": cursor}
        next_url = url_for(".list_rows", view=view, camera=camera.name, limit=limit, **parameters)
    return {"rows": page_rows, "next": next_url}


@blueprint.get(f"/{VIEW_PATTERN}.csv")
def download_csv(view: str) -> Response:
    camera, (first, last) = _get_requested_camera(), _parse_date_range()
    camera_name = camera.name if camera else None
    chunks = csv_export.stream_csv(get_station().database, view, camera_name, first, last)
    header = next(chunks)  # read before responding, so that an unavailable database gives 503 and not an empty file

    def stream_body() -> Iterator[bytes]:
        yield header
        yield from chunks

    return Response(stream_body(), mimetype="text/csv", headers=build_csv_headers(camera_name, view, first, last))


def _get_requested_camera() -> CameraRow | None:
    if not (name := request.args.get("camera", "")):
        return None
    if "\0" in name:  # PostgreSQL rejects NUL in a query parameter
        abort(400, "`camera` must contain only printable characters.")
    try:
        return get_station().get_camera(name)
    except StationError as error:
        abort(404, str(error))


def _parse_date_range() -> tuple[date | None, date | None]:
    first, last = get_date_parameter("from"), get_date_parameter("to")
    if first and last and first > last:
        abort(400, f"`from` ({first}) is later than `to` ({last}).")
    return first, last
