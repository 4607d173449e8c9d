"""The dashboard, titled Now: the latest status of every camera, grouped by site."""

from collections import Counter
from math import ceil

from flask import Blueprint, render_template, request

from weathercam.monitor.status.cameras import CameraHealth, CameraStatus, list_camera_statuses
from weathercam.monitor.web.request_context import get_int_parameter, get_station
from weathercam.monitor.web.wall import MAX_DETAILED_CARDS, build_layout, get_priority, sort_cameras
from weathercam.storage.queries.latest_images import get_latest_image_times

CARDS_PER_PAGE = 60

blueprint = Blueprint("dashboard", __name__)


@blueprint.get("/")
def show_page() -> str:
    statuses = list_camera_statuses(get_station())
    sites = {status.name: status for status in statuses if status.is_site}
    cameras = [status for status in statuses if not status.is_site]
    search, category = request.args.get("q", "").strip(), request.args.get("show") or None
    matches = [
        status
        for status in sort_cameras(cameras, sites)
        if any(search.casefold() in name.casefold() for name in (status.name, status.site or ""))
        and category in (None, _get_category(status))
    ]
    page_count = max(1, ceil(len(matches) / CARDS_PER_PAGE))
    page_number = min(get_int_parameter("page") or 1, page_count)
    page_cameras = matches[(page_number - 1) * CARDS_PER_PAGE : page_number * CARDS_PER_PAGE]
    with get_station().database.begin_read() as connection:
        image_times = get_latest_image_times(connection, [status.id for status in page_cameras])
    return render_template(
        "dashboard.html",
        layout=build_layout(page_cameras, sites),
        image_times=image_times,
        camera_count=len(cameras),
        has_filters=len(cameras) > MAX_DETAILED_CARDS,
        categories=Counter(map(_get_category, sorted(cameras, key=get_priority))).items(),
        search=search,
        selected_category=category,
        page_number=page_number,
        page_count=page_count,
    )


def _get_category(status: CameraStatus) -> str:
    """Return the latest weather class or status of a working camera, and the health of any other."""
    if status.health == CameraHealth.OK and status.latest:
        return status.latest.weather or status.latest.status
    return status.health
