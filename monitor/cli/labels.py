"""`labels import`, `fetch`, `export` and `clear`."""

import sys
from collections.abc import Callable
from datetime import date, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

import click

from weathercam.monitor.cli.exports import open_output, output_option
from weathercam.monitor.cli.options import (
    MONTH_TYPE,
    attribution_options,
    combine_options,
    get_attribution,
    make_callback,
    with_day_range,
    with_station,
)

if TYPE_CHECKING:
    from weathercam.monitor.station import Station

MAX_FILE_NAMES_IN_NOTE = 3
MAX_TOLERANCE = timedelta(hours=12)
_WEATHER_ROLES = ("precipitation", "flag", "cloud", "ww", "wawa")
COLUMN_ROLES = ("time", "date", "end", "end-date", "weather", "visibility", "metar", "station", *_WEATHER_ROLES)

_camera_argument = click.argument("camera_name", metavar="CAMERA")


def _make_choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


def _parse_tolerance(text: str) -> timedelta:
    from weathercam.monitor.config.validators import parse_duration

    if (tolerance := parse_duration(text)) > MAX_TOLERANCE:
        raise ValueError('the maximum is "12h"')
    return tolerance


def _parse_timezone_option(text: str) -> tzinfo:
    from weathercam.monitor.config.validators import parse_timezone
    from weathercam.monitor.timeparse.timezones import find_timezone

    return find_timezone(text) or parse_timezone(text)


def _parse_pairs(texts: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts]
    if not all(key.strip() for key, _, _ in pairs):
        raise ValueError("expected KEY=VALUE")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _parse_columns(texts: tuple[str, ...]) -> dict[str, str]:
    columns = {role.lower(): name for role, name in _parse_pairs(texts).items()}
    if not columns.keys() <= set(COLUMN_ROLES):
        raise ValueError(f"ROLE must be one of {', '.join(COLUMN_ROLES)}")
    return columns


def _make_confirmation(*, assume_yes: bool) -> Callable[[str], bool]:
    """Return a callback that accepts implausible labels after --yes or a prompt. Without a terminal it refuses."""
    return lambda warning: assume_yes or (sys.stdin.isatty() and click.confirm(f"{warning}\nStore these labels?"))


_matching_options = combine_options(
    click.option(
        "--tolerance",
        default="15m",
        show_default=True,
        callback=make_callback(_parse_tolerance),
        metavar="DURATION",
        help="The maximum time between a report and its frame.",
    ),
    click.option(
        "--word",
        "phrase_classes",
        multiple=True,
        callback=make_callback(_parse_pairs),
        metavar="WORDS=CLASS",
        help='What words mean, as in "pea soup=fog". A new class is added; an empty one ignores the words.',
    ),
    click.option("--dry-run", is_flag=True, help="Print the summary, and store nothing."),
    click.option("--yes", "assume_yes", is_flag=True, help="Store implausible labels without asking."),
)


@click.group("labels")
def manage_labels() -> None:
    """Manage a camera's ground-truth weather labels, which `train` uses."""


@manage_labels.command("import")
@_camera_argument
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@_matching_options
@click.option(
    "--column",
    "column_names",
    multiple=True,
    callback=make_callback(_parse_columns),
    metavar="ROLE=NAME",
    help=f"The column for a role ({', '.join(COLUMN_ROLES)}); no name ignores it. Repeatable.",
)
@click.option("--date-order", type=_make_choice("dmy", "mdy", "ymd"), help="For dates like 01/02/2026.")
@click.option(
    "--timezone",
    "zone",
    callback=make_callback(_parse_timezone_option),
    metavar="ZONE",
    help="For times without a zone, as in Europe/Paris or UTC-8.  [default: the camera's]",
)
@click.option(
    "--unit",
    type=_make_choice("m", "dam", "hm", "km", "mi", "nm", "ft", "yd", "code"),
    help="For visibilities without a unit. `code` is WMO table 4377.",
)
@click.option("--decimal", "decimal_mark", type=_make_choice("point", "comma"), help="The decimal mark, for 1.200 m.")
@click.option("--month", type=MONTH_TYPE, metavar="YYYY-MM", help="Of the oldest undated METAR.")
@click.option("--station", "station_id", metavar="NAME", help="The station to read from a file with several.")
@click.option("--record", is_flag=True, help="Also enter the file's time ranges into the record, nights included.")
@attribution_options
@with_station
def import_labels(
    station: Station,
    camera_name: str,
    paths: tuple[Path, ...],
    tolerance: timedelta,
    dry_run: bool,
    assume_yes: bool,
    *,
    record: bool,
    author: str | None,
    note: str | None,
    **options: Any,
) -> None:
    """Label frames from logbooks, visibility sensors or station reports (CSV, a workbook or raw METAR)."""
    from weathercam.monitor.history.logbook import LogbookImport
    from weathercam.monitor.labels import importer
    from weathercam.monitor.labels.readers.files import LabelReader
    from weathercam.monitor.labels.records import ImportOptions

    if (author or note) and not record:
        raise click.UsageError("--author and --note require --record")
    file_names = ", ".join(click.format_filename(path.name) for path in paths[:MAX_FILE_NAMES_IN_NOTE])
    attribution = get_attribution(author, note or f"imported from {file_names}") if record else None
    options["phrase_classes"] = {name: name for name in station.config.classes} | options["phrase_classes"]
    camera = station.get_camera(camera_name) if dry_run else station.register_camera(camera_name)
    reader = LabelReader(station.get_configured_zone(camera), ImportOptions(**options))
    for path in paths:
        reader.read_file(path)
    logbook = LogbookImport(station, camera.name, reader.records) if record else None
    summary_lines = importer.import_labels(
        station.database,
        camera,
        reader,
        tolerance=tolerance,
        dry_run=dry_run,
        confirm=_make_confirmation(assume_yes=assume_yes),
        entered_records=logbook.entries.keys() if logbook else (),
    )
    if logbook and attribution:
        summary_lines += logbook.enter_spans(attribution, dry_run=dry_run)
    click.echo("\n".join(summary_lines))


@manage_labels.command("fetch")
@_camera_argument
@click.option("--station", "station_id", required=True, metavar="CODE", help="The airport's ICAO code, as in CYVR.")
@_matching_options
@click.option("--url", help="The archive's address.  [default: the config's `airport_url`]")
@with_station
def fetch_labels(
    station: Station,
    camera_name: str,
    station_id: str,
    tolerance: timedelta,
    dry_run: bool,
    assume_yes: bool,
    url: str | None,
    **options: Any,
) -> None:
    """Label a camera's whole history with an airport's reports, from the Iowa Environmental Mesonet."""
    from weathercam.monitor.labels import importer
    from weathercam.monitor.labels.readers.files import LabelReader
    from weathercam.monitor.labels.readers.mesonet import fetch_metar_reports
    from weathercam.monitor.labels.records import ImportOptions

    camera = station.get_camera(camera_name)
    reader = LabelReader(camera.zone, ImportOptions(**options))
    first_frame_at, last_frame_at = importer.get_frame_time_range(station.database, camera)
    url = url or station.config.airport_url
    fetch_metar_reports(reader, url, station_id, first_frame_at - tolerance, last_frame_at + tolerance)
    confirm = _make_confirmation(assume_yes=assume_yes)
    summary_lines = importer.import_labels(
        station.database, camera, reader, tolerance=tolerance, dry_run=dry_run, confirm=confirm
    )
    click.echo("\n".join(summary_lines))


@manage_labels.command("export")
@_camera_argument
@with_day_range
@output_option(help="A CSV file.")
@with_station
def export_labels(
    station: Station, camera_name: str, first_day: date | None, last_day: date | None, output: str
) -> None:
    """Write a camera's imported labels as CSV."""
    from weathercam.monitor.labels import management

    camera = station.get_camera(camera_name)
    with open_output(station, output, as_text=True) as file:
        management.export_labels(station.database, camera.id, first_day, last_day, cast(TextIO, file))


@manage_labels.command("clear")
@_camera_argument
@with_day_range
@click.option("--only", type=_make_choice("weather", "visibility"), help="Keep the other type of label.")
@click.confirmation_option(prompt="Remove these labels? Their pictures may then be pruned.")
@with_station
def clear_labels(
    station: Station, camera_name: str, first_day: date | None, last_day: date | None, only: str | None
) -> None:
    """Remove imported labels. Manual corrections are not removed."""
    from weathercam.monitor.labels import management

    frame_count, camera = 0, station.get_camera(camera_name)
    if camera.name in station.camera_ids:
        frame_count = management.clear_labels(station.database, camera.id, first_day, last_day, only)
    click.echo(f"Removed the labels of {frame_count:,} frames.")
