"""Commands that train, select and apply a camera's own model."""

from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import with_station
from weathercam.monitor.cli.record import print_closed_counts
from weathercam.monitor.errors import StationError

if TYPE_CHECKING:
    from weathercam.monitor.station import Station

RECLASSIFY_HINT = "New frames use it at once. `weathercam reclassify` applies it to the history."


@click.command("train")
@click.argument("camera")
@with_station
def train_model(station: Station, camera: str) -> None:
    """Fit a camera's own model to its labels.

    Old and new are compared on held-out days, and the new one goes into service only if it is better.
    A site's name selects all of its cameras.
    """
    from weathercam.monitor.camera_models.trainer import train_camera_model

    site, errors = station.site_configs.get(camera), []
    for name in site.camera_names if site else [camera]:
        try:
            report = train_camera_model(station, name)
        except StationError as error:
            errors.append(str(error))
            continue
        summary = f"{report.summary} {RECLASSIFY_HINT}" if report.promoted_model else report.summary
        click.echo(f"{name}: {summary}" if site else summary)
    if errors:
        raise StationError("\n".join(errors))


@click.command("reclassify")
@click.argument("camera")
@click.option("--dry-run", is_flag=True, help="Print what would change, and leave the record as it is.")
@with_station
def reclassify_camera(station: Station, camera: str, dry_run: bool) -> None:
    """Apply the model in service to a camera's history.

    Totals and episodes follow. No alert is sent, and corrections and what was first reported are kept.
    Closed months are skipped. A site's name selects all of its cameras. Their site is then rebuilt.
    """
    site, config = station.site_configs.get(camera), station.camera_configs.get(camera)
    for name in site.camera_names if site else [camera]:
        _reclassify_one_camera(station, name, dry_run=dry_run)
    if dry_run:
        click.echo("This was a dry run: the record is unchanged")
    elif site_name := site.name if site else config and config.site:
        _rebuild_site(station, site_name)


def _rebuild_site(station: Station, site_name: str) -> None:
    from weathercam.monitor.camera_models.weather_days import describe_changed_days, load_weather_days
    from weathercam.monitor.sites.rebuild import rebuild_site

    site = station.register_camera(site_name)
    days_before = load_weather_days(station, site)
    click.echo(f"{site_name}: rebuilt from its cameras; {rebuild_site(station, site_name)} observations changed")
    for line in describe_changed_days(days_before, load_weather_days(station, site)):
        click.echo(line)


def _reclassify_one_camera(station: Station, camera: str, *, dry_run: bool) -> None:
    from weathercam.monitor.camera_models.reclassification import reclassify_history

    summary = reclassify_history(station, camera, dry_run=dry_run)
    classified = f"{summary.frame_count} frames classified by {summary.model}"
    click.echo(
        f"{camera}: {classified}; the weather {'would change' if dry_run else 'changed'} in {summary.changed_count}"
    )
    click.echo("\n".join(summary.changed_days or ["The fog, rain and snow days are unchanged"]))
    print_closed_counts(summary.closed_counts)
    if count := summary.backfill.backfilled_count:
        click.echo(f"{count} of them were measured again from their pictures, for a new network")
    if count := summary.backfill.outdated_count:
        click.echo(f"{count} more are left as they were: another network measured them, and no usable picture is kept")
    if count := summary.pruned_count:
        click.echo(f"{count} more are left as they were: their features were pruned after `features.keep_days`")


@click.command("models")
@click.argument("camera")
@click.option("--rollback", is_flag=True, help="Go back one version, or from the first to the starter.")
@click.option("--use", metavar="MODEL", help='Put this one in service: a name such as own-2, or "starter".')
@with_station
def manage_models(station: Station, camera: str, rollback: bool, use: str | None) -> None:
    """List a camera's models, or roll back to an earlier one."""
    from weathercam.monitor.camera_models import registry

    if rollback and use:
        raise click.UsageError("give either --rollback or --use")
    if rollback or use:
        name = registry.activate_model(station, camera, use) if use else registry.roll_back_model(station, camera)
        click.echo(f"{camera}: {name} is now in service. {RECLASSIFY_HINT}")
    else:
        click.echo(_format_model_list(station, camera))


def _format_model_list(station: Station, camera_name: str) -> str:
    """Return each version, oldest first, with its training report."""
    from weathercam.monitor.camera_models.registry import ActiveModel, format_model_name
    from weathercam.storage.repositories.models import list_models

    camera = station.get_camera(camera_name)
    active_version = ActiveModel.load(station, camera).version
    with station.database.begin_read() as connection:
        rows = list_models(connection, camera.id)
    entries = [station.model.name if active_version else f"{station.model.name}  (in service)"]
    for row in rows:
        heading = f"{format_model_name(row.version)}  {row.created_at.astimezone(camera.zone):%Y-%m-%d %H:%M}"
        if row.version == active_version:
            heading += "  (in service)"
        elif row.feature_version != station.model.feature_version:
            heading += "  (for another network)"
        entries.append("\n".join([heading, *(f"    {line}" for line in row.report.splitlines() if line)]))
    return "\n\n".join(entries)
