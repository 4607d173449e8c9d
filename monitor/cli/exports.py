"""The `export` and `report` commands, and the --output option that they share with `labels export`."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from weathercam.monitor.cli.options import month_option, with_day_range, with_station
from weathercam.monitor.errors import StationError

if TYPE_CHECKING:
    from weathercam.monitor.station import Station

VIEW_NAMES = ("observations", "hourly", "daily", "monthly", "episodes", "corrections")

output_option = partial(click.option, "--output", "-o", default="-", type=click.Path(dir_okay=False, allow_dash=True))


@click.command("export")
@click.argument("view", type=click.Choice(VIEW_NAMES, case_sensitive=False))
@click.option("--camera", help="Only this camera.")
@with_day_range
@output_option(help="A file to write.")
@with_station
def export_view(
    station: Station, view: str, camera: str | None, first_day: date | None, last_day: date | None, output: str
) -> None:
    """Write a view of the history as CSV."""
    from tqdm import tqdm

    from weathercam.storage.queries.csv_export import stream_csv

    station.warn_of_pending_timezones()
    camera_name = camera and station.get_camera(camera).name
    chunks = stream_csv(station.database, view, camera_name, first_day, last_day, for_excel=output != "-")
    is_tty = output == "-" and sys.stdout.isatty()
    with (
        open_output(station, output) as file,
        tqdm(unit="B", unit_scale=True, delay=2, disable=is_tty) as progress,
    ):
        for chunk in chunks:
            progress.update(file.write(chunk))


@click.command("report")
@click.argument("camera")
@month_option
@output_option(help="A .html or .csv file to write.  [default: HTML on standard output]")
@with_station
def write_report(station: Station, camera: str, month: date, output: str) -> None:
    """Write a camera's monthly return, as a page to print or as CSV."""
    from weathercam.monitor.reports.formats import render_report

    suffix = Path(output).suffix.lower()
    if suffix not in (".csv", ".html", ".htm", ""):
        raise StationError(f"--output {output} must end in .html or .csv. For a PDF, print the page from a browser")
    station.warn_of_pending_timezones()
    content = render_report(station, station.get_camera(camera), month, as_csv=suffix == ".csv")
    with open_output(station, output) as file:
        file.write(content)


@contextmanager
def open_output(station: Station, output: str, *, as_text: bool = False) -> Iterator[IO[Any]]:
    """Replace `output` only on success. Click's `atomic=True` also replaces it after an exception."""
    path, (mode, encoding) = Path(output), ("w", "utf-8") if as_text else ("wb", None)
    if station.database.file and path.resolve() == station.database.file.resolve():
        raise StationError(f"--output {output} is the database file")
    if output == "-" or output.startswith("/dev/") or (path.exists() and not path.is_file()):
        with click.open_file(output, mode, encoding) as stream:
            yield stream
        return
    path = path.resolve()
    temporary_path = path.with_name(f".weathercam-{os.getpid()}.partial")
    try:
        with temporary_path.open(mode, encoding=encoding) as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            yield file
        temporary_path.replace(path)
    except OSError as error:
        raise StationError(f"cannot write {output}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()
