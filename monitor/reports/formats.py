"""The entry point for the `report` command and the web page."""

from datetime import date

from weathercam.monitor.reports.csv_report import render_csv
from weathercam.monitor.reports.html_report import render_html
from weathercam.monitor.reports.monthly import build_monthly_report
from weathercam.monitor.station import Station
from weathercam.storage.repositories.cameras import CameraRow


def render_report(station: Station, camera: CameraRow, day: date, *, as_csv: bool) -> bytes:
    """Return the monthly return for the local month that contains `day`, as CSV or else as HTML."""
    with station.database.begin_read() as connection:
        report = build_monthly_report(connection, camera, day)
    return render_csv(report) if as_csv else render_html(report, station.image_store)
