"""Form handlers that correct one frame, set the weather for a time range, or undo either."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain, repeat
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, abort, redirect, request, url_for
from werkzeug import Response

from weathercam.monitor.history import corrections
from weathercam.monitor.history.attribution import Attribution, parse_attribution
from weathercam.monitor.timeparse import timezones
from weathercam.monitor.web.request_context import (
    get_camera_or_404,
    get_date_parameter,
    get_datetime_parameter,
    get_frame_or_404,
    get_int_parameter,
    get_station,
)
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.storage.queries import history
from weathercam.storage.queries.observations import ObservationRow
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.corrections import MAX_ENTRY_NUMBER, LogEntry
from weathercam.storage.timestamps import format_timestamp

DEFAULT_AUTHOR = "web page"

blueprint = Blueprint("corrections", __name__)


def list_weather_choices(connection: sa.Connection, camera_id: int) -> list[tuple[str, str]]:
    """Return (weather class, shortcut key) pairs. The key is the initial letter, or a digit for a custom class."""
    names = history.list_recent_classes(connection, camera_id).union(get_station().config.classes)
    custom = sorted(names.difference(WEATHER_CLASSES))
    return [*((name, name[0]) for name in WEATHER_CLASSES), *zip(custom, chain("123456789", repeat("")), strict=False)]


def correct_frame(frame: ObservationRow) -> LogEntry:
    camera, weather = get_camera_or_404(frame.camera_id), request.form.get("weather", "")
    return corrections.correct_observation(get_station(), camera.name, frame.observed_at, weather, _get_attribution())


def undo_frame_correction(frame: ObservationRow, number: int | None) -> list[LogEntry]:
    """Undo the entry `number`, which the page showed for `frame`. Without it, undo the frame's latest correction."""
    camera = get_camera_or_404(frame.camera_id)
    if number:
        return corrections.undo_by_number(get_station(), camera.name, number, _get_attribution())
    return corrections.undo_latest(get_station(), camera.name, frame.observed_at, None, _get_attribution())


@blueprint.post("/corrections")
def submit_correction() -> Response:
    frame = get_frame_or_404(get_int_parameter("frame") or 0)
    timestamp = format_timestamp(frame.observed_at)
    if "undo" in request.form:
        undos = undo_frame_correction(frame, get_int_parameter("number", maximum=MAX_ENTRY_NUMBER))
        return _redirect_to_log(frame.camera_id, undos, at=timestamp)
    correct_frame(frame)
    return redirect(url_for("camera.show_page", camera_id=frame.camera_id, at=timestamp, _anchor="frame"), 303)


@blueprint.post("/cameras/<int:camera_id>/entries")
def submit_time_range(camera_id: int) -> Response:
    camera, weather = get_camera_or_404(camera_id), request.form.get("weather", "")
    start, end = _get_local_time_parameter("from", camera), _get_local_time_parameter("to", camera)
    entry = corrections.correct_time_range(get_station(), camera.name, start, end, weather, _get_attribution())
    return _redirect_to_log(camera.id, [entry], day=start.date())


@blueprint.post("/cameras/<int:camera_id>/undo")
def submit_undo(camera_id: int) -> Response:
    camera, day = get_camera_or_404(camera_id), get_date_parameter("day")
    batch = get_int_parameter("batch", maximum=MAX_ENTRY_NUMBER)
    number = batch or get_int_parameter("number", maximum=MAX_ENTRY_NUMBER)
    if not number:
        abort(400, "An undo needs the `number` of an entry, or a `batch`.")
    undos = corrections.undo_by_number(get_station(), camera.name, number, _get_attribution(), whole_batch=bool(batch))
    return _redirect_to_log(camera.id, undos, day=day)


def _redirect_to_log(camera_id: int, entries: Sequence[LogEntry], **selection: Any) -> Response:
    result: dict[str, Any] = {"logged": entries[0].batch} if entries else {"unchanged": 1}
    return redirect(url_for("camera.show_page", camera_id=camera_id, _anchor="log", **selection, **result), 303)


def _get_attribution() -> Attribution:
    """The author is the form's `author`, or else the user name of the browser's login."""
    login_name = request.authorization.username if request.authorization else None
    author = request.form.get("author", "").strip() or login_name or DEFAULT_AUTHOR
    return parse_attribution(author, request.form.get("note"))


def _get_local_time_parameter(name: str, camera: CameraRow) -> datetime:
    timestamp = get_datetime_parameter(name) or abort(400, f"An entry needs a `{name}` time.")
    return timezones.localize_time(timestamp, camera.zone)
