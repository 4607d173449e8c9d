"""The `status`, `mute`, `unmute`, `rename` and `mask` commands."""

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import with_station
from weathercam.monitor.errors import StationError

if TYPE_CHECKING:
    from weathercam.monitor.station import Station


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_station
def show_status(station: Station, as_json: bool) -> None:
    """Show each camera's last observation, stage and health, and undelivered alerts.

    Exits 0 when all is well, and 1 when something needs attention.
    """
    from weathercam.monitor.status.report import build_status_report

    station.warn_of_pending_timezones()
    report = build_status_report(station)
    click.echo(json.dumps(report.to_json()) if as_json else report)
    if report.problems:
        raise SystemExit(1)


@click.command("mute")
@click.argument("camera")
@click.option("--for", "duration", default="2h", show_default=True, help="How long until it unmutes automatically.")
@with_station
def mute_camera(station: Station, camera: str, duration: str) -> None:
    """Send no alerts for a camera during maintenance. It is still observed."""
    from weathercam.monitor.config.validators import parse_duration
    from weathercam.monitor.history.cameras import set_muted_until
    from weathercam.storage.timestamps import format_timestamp

    try:
        until = datetime.now(UTC) + parse_duration(duration)
    except ValueError as error:
        raise StationError(f"--for: {error}") from None
    row = station.get_camera(camera) if camera in station.camera_ids else station.register_camera(camera)
    set_muted_until(station.database, row.id, until)
    click.echo(f"{camera} is muted until {format_timestamp(until)}")


@click.command("unmute")
@click.argument("camera")
@with_station
def unmute_camera(station: Station, camera: str) -> None:
    """End a camera's maintenance early."""
    from weathercam.monitor.history.cameras import set_muted_until

    set_muted_until(station.database, station.get_camera(camera).id, None)
    click.echo(f"{camera} is not muted")


@click.command("rename")
@click.argument("old")
@click.argument("new")
@with_station
def rename_camera(station: Station, old: str, new: str) -> None:
    """Carry a camera's history and training over to a new name.

    Change the name in the config first, and run this before the station observes under it.
    """
    from weathercam.monitor.history import cameras

    cameras.rename_camera(station, old, new)
    click.echo(f"The history of {old} continues as {new}. Restart the service if it is running")


@click.command("mask")
@click.argument("camera")
@click.option("--yes", "assume_yes", is_flag=True, help="Do not ask for confirmation.")
@with_station
def mask_images(station: Station, camera: str, assume_yes: bool) -> None:
    """Erase a camera's masked areas from the pictures that were stored before its `mask` was set."""
    from weathercam.monitor.history.masking import mask_stored_images

    if not station.get_camera_config(camera).mask:
        raise StationError(f'the camera "{camera}" has no `mask` in the config')
    if not assume_yes:
        click.confirm(f"Erase the masked areas from all stored pictures of {camera}? This cannot be undone", abort=True)
    file_count = mask_stored_images(station, station.register_camera(camera).id)
    click.echo(f"Masked {file_count} pictures of {camera}. Earlier backups are unchanged")
