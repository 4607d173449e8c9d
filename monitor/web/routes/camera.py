"""The camera page: one day's timeline, a selected frame, and the year's totals."""

from datetime import UTC, date, datetime, timedelta

import sqlalchemy as sa
from flask import Blueprint, abort, render_template

from weathercam.monitor.common.clock import SECOND
from weathercam.monitor.status.cameras import list_camera_statuses
from weathercam.monitor.web import year_summary
from weathercam.monitor.web.correction_log import load_log_page
from weathercam.monitor.web.request_context import get_date_parameter, get_station, get_timestamp_parameter
from weathercam.monitor.web.routes import corrections, images
from weathercam.monitor.web.timeline import Timeline, build_timeline
from weathercam.recognition.classes import Status
from weathercam.storage.queries import history, observations
from weathercam.storage.queries.latest_images import get_latest_image_times
from weathercam.storage.queries.observations import ObservationRow
from weathercam.storage.repositories.calendar import get_day_bounds
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.observations import get_time_range

MAX_LISTED_EPISODES = 10

blueprint = Blueprint("camera", __name__)


@blueprint.get("/cameras/<int:camera_id>")
def show_page(camera_id: int) -> str:
    status = next((status for status in list_camera_statuses(get_station()) if status.id == camera_id), None)
    if not status:
        abort(404, "There is no such camera.")
    camera = status.camera
    with get_station().database.begin_read() as connection:
        time_range = get_time_range(connection, camera.id)
        day, frame = _resolve_selection(connection, camera, time_range[1] if time_range else datetime.now(UTC))
        timeline = build_timeline(connection, camera, day)
        frame = frame or _find_midday_frame(timeline)
        start, end = (frame.observed_at, frame.observed_at + SECOND) if frame else (timeline.start, timeline.end)
        months = year_summary.summarize_year(connection, camera, day.year)
        return render_template(
            "camera.html",
            status=status,
            camera=camera,
            date_range=time_range and [timestamp.astimezone(camera.zone).date() for timestamp in time_range],
            day=months[day.month - 1].days[day.day - 1],
            adjacent_days=(day - timedelta(days=1), day + timedelta(days=1)),
            timeline=timeline,
            frame=frame,
            previous_frame=observations.find_observation_before(connection, camera.id, start),
            next_frame=observations.find_observation_from(connection, camera.id, end),
            has_reference=images.load_reference_image(connection, camera.id) is not None,
            choices=corrections.list_weather_choices(connection, camera.id),
            log=load_log_page(connection, camera, frame),
            months=months,
            max_amount_minutes=year_summary.get_max_amount_minutes(months),
            download_dates=(get_date_parameter("from"), get_date_parameter("to")),
            classes=year_summary.CLASSES,
            columns=year_summary.select_columns(months),
            episodes=history.list_episodes_before(connection, camera, timeline.end, MAX_LISTED_EPISODES),
        )


def _resolve_selection(
    connection: sa.Connection, camera: CameraRow, latest_at: datetime
) -> tuple[date, ObservationRow | None]:
    """Return the requested day and frame. The default is the latest image, since the latest day may have none yet."""
    if day := get_date_parameter("day"):
        return day, None
    if selected_at := get_timestamp_parameter("at"):
        frame = _find_nearest_frame(connection, camera, selected_at)
    else:
        image_time = get_latest_image_times(connection, [camera.id]).get(camera.id)
        frame = observations.find_observation_from(connection, camera.id, image_time or latest_at)
        selected_at = frame.observed_at if frame else latest_at
    return selected_at.astimezone(camera.zone).date(), frame


def _find_nearest_frame(connection: sa.Connection, camera: CameraRow, at: datetime) -> ObservationRow | None:
    """Return the frame of the local day of `at` that is nearest to it."""
    start, stop = get_day_bounds(at.astimezone(camera.zone).date(), camera.zone)
    neighbours = (
        observations.find_observation_before(connection, camera.id, at),
        observations.find_observation_from(connection, camera.id, at),
    )
    frames = [frame for frame in neighbours if frame and start <= frame.observed_at < stop]
    return min(frames, key=lambda frame: abs(frame.observed_at - at), default=None)


def _find_midday_frame(timeline: Timeline) -> ObservationRow | None:
    return min(
        timeline.frames,
        key=lambda row: (not row.has_image, row.status != Status.OK, abs(timeline.to_percent(row.observed_at) - 50)),
        default=None,
    )
