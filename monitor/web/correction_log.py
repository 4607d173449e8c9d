"""One page of a camera's correction log, for the camera page."""

from dataclasses import dataclass

import sqlalchemy as sa
from flask import request

from weathercam.monitor.common.clock import SECOND
from weathercam.monitor.history.attribution import describe_correction, describe_undos
from weathercam.monitor.history.closing import find_closed_month
from weathercam.monitor.web.request_context import get_int_parameter
from weathercam.storage.queries.observations import ObservationRow
from weathercam.storage.repositories import closed_months, corrections
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.corrections import MAX_ENTRY_NUMBER, LogAction, LogEntry

PAGE_SIZE = 20


@dataclass(frozen=True)
class LogPage:
    entries: list[LogEntry]  # newest first
    undone_numbers: set[int]
    undoable_numbers: set[int]
    closed_months: list[str]
    frame_entry: LogEntry | None  # the correction that sets the weather of the selected frame
    message: str | None  # the result of the form that redirected here


def load_log_page(connection: sa.Connection, camera: CameraRow, frame: ObservationRow | None) -> LogPage:
    before = get_int_parameter("before", maximum=MAX_ENTRY_NUMBER)
    entries = corrections.list_entries_before(connection, camera.id, before, PAGE_SIZE)
    undone_numbers = corrections.list_undone_numbers(connection, camera.id, [entry.number for entry in entries])
    months = closed_months.list_closed_months(connection, camera.id)
    open_numbers = {entry.number for entry in entries if entry.is_correction and not find_closed_month(months, entry)}
    frame_entries = []
    if frame and frame.correction:
        frame_entries = corrections.list_undo_candidates(
            connection, camera.id, frame.observed_at, frame.observed_at + SECOND
        )
    return LogPage(
        entries,
        undone_numbers,
        undoable_numbers=open_numbers - undone_numbers,
        closed_months=[month.name for month in months],
        frame_entry=frame_entries[-1] if frame_entries else None,
        message=_build_message(connection, camera),
    )


def _build_message(connection: sa.Connection, camera: CameraRow) -> str | None:
    """Describe the batch in the `logged` parameter. The text comes from the log, so that a link cannot forge it."""
    if "unchanged" in request.args:
        return "There was nothing to undo."
    batch = get_int_parameter("logged", maximum=MAX_ENTRY_NUMBER)
    entries = corrections.list_batch(connection, camera.id, batch) if batch else []
    if entries and entries[0].action == LogAction.UNDO:
        description = describe_undos(entries, camera.zone)
        return f"{description[0].upper()}{description[1:]}."
    if entries and entries[0].is_correction:
        return f"Saved entry {entries[0].number}, {describe_correction(entries[0], camera.zone)}."
    return None
