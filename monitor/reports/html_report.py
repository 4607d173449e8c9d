"""The monthly return as one HTML page that loads nothing else."""

import base64
import io
from contextlib import suppress
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from weathercam.monitor.reports.monthly import MonthlyReport
from weathercam.storage.database.views import COUNTED_WEATHER, NAMED_WEATHER
from weathercam.storage.repositories.images import ImageStore

IMAGE_SIZE = (288, 216)  # pixels; about 200 dpi as printed
WEATHER_CODES = {"clear": "CLR", "overcast": "OVC", "fog": "FG", "rain": "RA", "snow": "SN", "mist": "BR"}


def render_html(report: MonthlyReport, image_store: ImageStore) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        hours=_format_hours,
        percent=_format_percent,
        local=lambda timestamp, pattern="%d %b %H:%M": timestamp.astimezone(report.camera.zone).strftime(pattern),
    )
    page = environment.get_template("monthly.html").render(
        report=report,
        classes=(*NAMED_WEATHER, "other"),
        counted_classes=COUNTED_WEATHER,
        codes=WEATHER_CODES,
        episodes=[(row, _load_images(image_store, report.camera.id, times)) for row, times in report.episodes],
    )
    return page.encode()


def _load_images(image_store: ImageStore, camera_id: int, times: list[datetime]) -> dict[datetime, str]:
    """Return data URLs by time, omitting any file that is deleted or damaged."""
    urls = {}
    for observed_at in times:
        with suppress(OSError), Image.open(io.BytesIO(image_store.read_image(camera_id, observed_at) or b"")) as image:
            image.thumbnail(IMAGE_SIZE)
            image.save(buffer := io.BytesIO(), "JPEG")
            urls[observed_at] = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return urls


def _format_hours(minutes: float) -> str:
    return "{}:{:02}".format(*divmod(round(minutes), 60))


def _format_percent(fraction: float) -> str:
    """Round down, so that only a complete period reads 100%."""
    return f"{round(1000 * fraction) // 10}%"
