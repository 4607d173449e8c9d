"""The `correct` and `close` commands."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import attribution_options, get_attribution, month_option, parse_time, with_station

if TYPE_CHECKING:
    from weathercam.monitor.station import Station

MAX_ENTRY_NUMBER = 2**31 - 1  # as in storage.repositories.corrections, which is too slow to import for --help


@click.command("correct")
@click.argument("camera")
@click.argument("weather", required=False)
@click.option("--from", "--at", "start", metavar="TIME", help='Such as "2026-01-31 22:00".')
@click.option("--to", "end", metavar="TIME", help="The end of a time range, which need not have frames.")
@click.option("--undo", is_flag=True, help="Undo the latest correction at that time, or in that range.")
@click.option(
    "--batch", type=click.IntRange(1, MAX_ENTRY_NUMBER), metavar="NUMBER", help="With --undo: this batch of the log."
)
@attribution_options
@with_station
def correct_weather(
    station: Station,
    *,
    camera: str,
    weather: str | None,
    start: str | None,
    end: str | None,
    undo: bool,
    batch: int | None,
    author: str | None,
    note: str | None,
) -> None:
    """Correct an observation, or enter the weather for a night or an outage.

    Times are read in the camera's time zone unless they state one. `export corrections` shows the log.
    """
    from weathercam.monitor.history import corrections
    from weathercam.monitor.history.attribution import describe_correction, describe_undos
    from weathercam.monitor.timeparse.timezones import localize_time

    if undo == bool(weather):
        raise click.UsageError("give either the WEATHER or --undo")
    if batch and (weather or start or end):
        raise click.UsageError("--batch requires --undo, and no time")
    if not (batch or start):
        raise click.UsageError("give the time with --at, or with --from and --to")
    attribution, zone = get_attribution(author, note), station.register_camera(camera).zone
    start_time, end_time = (localize_time(parse_time(text), zone) if text else None for text in (start, end))
    if not start_time:
        undos = corrections.undo_by_number(station, camera, batch or 0, attribution, whole_batch=True)
        message = describe_undos(undos, zone)
    elif not weather:
        message = describe_undos(corrections.undo_latest(station, camera, start_time, end_time, attribution), zone)
    else:
        if end_time:
            entry = corrections.correct_time_range(station, camera, start_time, end_time, weather, attribution)
        else:
            entry = corrections.correct_observation(station, camera, start_time, weather, attribution)
        message = f"entry {entry.number}, {describe_correction(entry, zone)}"
    click.echo(f"{camera}: {message}")


@click.command("close")
@click.argument("camera")
@month_option
@click.option("--reopen", is_flag=True, help="Allow changes to the month again.")
@attribution_options
@with_station
def close_month(
    station: Station, *, camera: str, month: date, reopen: bool, author: str | None, note: str | None
) -> None:
    """Freeze a month of a camera's record.

    Until --reopen, corrections to it are refused, and `reclassify` and replays skip it. Both steps are logged.
    """
    from weathercam.monitor.history import closing

    attribution = get_attribution(author, note)
    if camera not in station.camera_ids:
        station.register_camera(camera)
    if reopen:
        closing.reopen_month(station, camera, month, attribution)
        state = "reopened"
    else:
        state = "closed" if closing.close_month(station, camera, month, attribution) else "already closed"
    click.echo(f"{camera}: {month:%Y-%m} is {state}")


def print_closed_counts(frame_counts: Mapping[str, int]) -> None:
    for month, frame_count in sorted(frame_counts.items()):
        click.echo(f"{month} is closed and was left as it is: {frame_count:,} frames skipped")
