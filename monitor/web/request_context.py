"""Access to the current request's station, database rows and typed parameters."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime

from flask import abort, current_app, request
from werkzeug.exceptions import BadRequest

from weathercam.monitor.station import Station
from weathercam.storage.months import VALID_YEARS
from weathercam.storage.queries import observations
from weathercam.storage.queries.observations import ObservationRow
from weathercam.storage.repositories import cameras
from weathercam.storage.repositories.cameras import CameraRow

MAX_INTEGER = 2**62


def get_station() -> Station:
    station: Station = current_app.extensions["station"]
    return station


def get_camera_or_404(camera_id: int) -> CameraRow:
    """URLs identify a camera by `camera_id`, since its name may contain any character."""
    with get_station().database.begin_read() as connection:
        cameras_by_id = {camera.id: camera for camera in cameras.list_cameras(connection)}
    return cameras_by_id.get(camera_id) or abort(404, "There is no such camera.")


def get_frame_or_404(frame_id: int) -> ObservationRow:
    with get_station().database.begin_read() as connection:
        return observations.get_observation(connection, frame_id) or abort(404, "There is no such observation.")


def get_int_parameter(name: str, maximum: int = MAX_INTEGER) -> int | None:
    expected = "a positive integer" if maximum == MAX_INTEGER else f"an integer from 1 to {maximum}"
    return _parse_parameter(name, int, lambda value: 1 <= value <= maximum, expected)


def get_date_parameter(name: str) -> date | None:
    return _parse_parameter(name, date.fromisoformat, _has_valid_year, "a date such as 2026-01-31")


def get_month_parameter(name: str) -> date | None:
    """Return the first date of the month."""
    return _parse_parameter(name, lambda text: date.strptime(text, "%Y-%m"), _has_valid_year, "a month such as 2026-01")


def get_datetime_parameter(name: str) -> datetime | None:
    """The result is naive unless the parameter has a UTC offset."""
    return _parse_parameter(name, datetime.fromisoformat, _has_valid_year, "a time such as 2026-01-31T07:05")


def get_timestamp_parameter(name: str) -> datetime | None:
    timestamp = get_datetime_parameter(name)
    return timestamp and timestamp.replace(tzinfo=timestamp.tzinfo or UTC)


def _has_valid_year(value: date) -> bool:
    return value.year in VALID_YEARS


def _parse_parameter[T](name: str, parse: Callable[[str], T], is_valid: Callable[[T], bool], expected: str) -> T | None:
    if not (text := request.values.get(name, "").strip()):
        return None
    with suppress(ValueError):
        if is_valid(value := parse(text)):
            return value
    raise BadRequest(f"`{name}` must be {expected}.")
