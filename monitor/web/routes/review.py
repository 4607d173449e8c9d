"""The Review page. The queue position and the undo stack are URL parameters, so each browser tab has its own."""

import re

from flask import Blueprint, abort, current_app, redirect, render_template, request, url_for
from werkzeug import Response

from weathercam.monitor.camera_models.training_report import parse_blocks
from weathercam.monitor.web.request_context import (
    get_camera_or_404,
    get_frame_or_404,
    get_int_parameter,
    get_station,
)
from weathercam.monitor.web.routes import corrections, images
from weathercam.storage.queries import observations
from weathercam.storage.repositories import cameras, models

QUEUE_PREVIEW_COUNT = 6
UNDO_DEPTH = 20
UNDO_STACK_ITEM = re.compile(r"([0-9]{1,18})-([0-9]{1,9})")  # a frame id and the number of its log entry

blueprint = Blueprint("review", __name__, url_prefix="/review")


@blueprint.get("")
def show_page() -> str:
    camera_id, start_id = get_int_parameter("camera"), get_int_parameter("start")
    selected_camera = get_camera_or_404(camera_id) if camera_id else None
    entry_numbers = _get_entry_numbers()
    with get_station().database.begin_read() as connection:
        start_frame = observations.get_observation(connection, start_id) if start_id else None
        queue = observations.list_review_candidates(connection, camera_id, start_frame, 1 + QUEUE_PREVIEW_COUNT)
        cameras_by_id = {camera.id: camera for camera in cameras.list_cameras(connection)}
        camera = cameras_by_id[queue[0].camera_id] if queue else selected_camera
        last_labelled = observations.get_observation(connection, [*entry_numbers][-1]) if entry_numbers else None
        training_camera = camera or (cameras_by_id[last_labelled.camera_id] if last_labelled else None)
        if len(cameras_by_id) == 1:
            [training_camera] = cameras_by_id.values()
        report = models.get_training_report(connection, training_camera.id) if training_camera else None
        return render_template(
            "review.html",
            cameras=cameras_by_id,
            camera_id=camera_id,
            camera=camera,
            queue=queue,
            start_frame=start_frame,
            undo_stack=_format_undo_stack(entry_numbers),
            last_labelled=last_labelled,
            choices=corrections.list_weather_choices(connection, camera.id) if camera else [],
            has_reference=camera and images.load_reference_image(connection, camera.id) is not None,
            run=current_app.extensions["trainer"].last_run,
            training_camera=training_camera,
            report=report,
            report_blocks=parse_blocks(report.details) if report else [],
        )


@blueprint.post("")
def submit_label() -> Response:
    frame = get_frame_or_404(get_int_parameter("frame") or 0)
    entry_numbers = _get_entry_numbers()
    own_number = entry_numbers.pop(frame.id, None)
    if "undo" in request.form:
        corrections.undo_frame_correction(frame, own_number)
    else:
        entry_numbers[frame.id] = corrections.correct_frame(frame).number
    camera_id, undo_stack = get_int_parameter("camera"), _format_undo_stack(entry_numbers)
    return redirect(url_for(".show_page", camera=camera_id, start=frame.id, done=undo_stack, _anchor="queue"), 303)


@blueprint.post("/retrain")
def start_training() -> Response:
    camera = get_camera_or_404(get_int_parameter("train") or abort(400, "Choose a camera to retrain."))
    current_app.extensions["trainer"].start(camera.name)
    return redirect(url_for(".show_page", camera=camera.id, _anchor="training"), 303)


def _get_entry_numbers() -> dict[int, int]:
    """Return the log entries that this tab made by frame id, oldest first, so that it undoes only its own."""
    matches = map(UNDO_STACK_ITEM.fullmatch, request.args.getlist("done"))
    return {int(match[1]): int(match[2]) for match in matches if match}


def _format_undo_stack(entry_numbers: dict[int, int]) -> list[str]:
    return [f"{frame_id}-{number}" for frame_id, number in entry_numbers.items()][-UNDO_DEPTH:]
