"""The monthly return, and the handler of the camera page's download form."""

import re
from typing import Any
from urllib.parse import quote

from flask import Blueprint, Response, abort, redirect, request, url_for
from werkzeug import Response as Redirect
from werkzeug.utils import secure_filename

from weathercam.monitor.reports.formats import render_report
from weathercam.monitor.web.request_context import (
    get_camera_or_404,
    get_date_parameter,
    get_month_parameter,
    get_station,
)
from weathercam.storage.database.views import VIEWS
from weathercam.storage.months import format_month

# The return is self-contained: its styles and images are inline, and it has no script.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
RESERVED_CHARACTERS = re.compile(r'[\\/:*?"<>|]')  # in a file name on Windows

blueprint = Blueprint("downloads", __name__, url_prefix="/cameras/<int:camera_id>")


@blueprint.get("/report.<any(html, csv):extension>")
def get_report(camera_id: int, extension: str) -> Response:
    camera = get_camera_or_404(camera_id)
    month = get_month_parameter("month") or abort(400, "`month` must be a month such as 2026-01.")
    content = render_report(get_station(), camera, month, as_csv=extension == "csv")
    if extension == "csv":
        headers = build_csv_headers(camera.name, "return", format_month(month))
        return Response(content, mimetype="text/csv", headers=headers)
    return Response(content, mimetype="text/html", headers={"Content-Security-Policy": REPORT_POLICY})


@blueprint.get("/download")
def submit_download(camera_id: int) -> Redirect:
    """Redirect to the CSV export or, if the dates are reversed, back to the form, which then says so."""
    camera, view = get_camera_or_404(camera_id), request.args.get("view")
    first, last = get_date_parameter("from"), get_date_parameter("to")
    if view not in VIEWS:
        abort(400, f"`view` must be one of {', '.join(VIEWS)}.")
    dates: dict[str, Any] = {"from": first, "to": last}
    if first and last and first > last:
        return redirect(url_for("camera.show_page", camera_id=camera.id, _anchor="download", **dates), 303)
    return redirect(url_for("api.download_csv", view=view, camera=camera.name, **dates), 303)


def build_csv_headers(*name_parts: object) -> dict[str, str]:
    """Name the download after `name_parts`, in ASCII and, as RFC 6266 specifies, in UTF-8."""
    name = "-".join(str(part) for part in name_parts if part) + ".csv"
    encoded_name = quote(RESERVED_CHARACTERS.sub("_", name), safe="")
    ascii_name = secure_filename(name).lstrip("-")
    return {"Content-Disposition": f"attachment; filename={ascii_name}; filename*=UTF-8''{encoded_name}"}
