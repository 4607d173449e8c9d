"""The `backup` and `restore` commands."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import with_station

if TYPE_CHECKING:
    from weathercam.monitor.station import Station


@click.command("backup")
@click.argument("output_path", type=click.Path(path_type=Path), required=False)
@with_station
def back_up_station(station: Station, output_path: Path | None) -> None:
    """Save the database and images as one zip file.

    OUTPUT_PATH is a new file or a directory, by default `backups` in `data_dir`. The service can keep running.
    """
    from weathercam.monitor.history.backup import create_backup

    summary = create_backup(station.database, station.image_store, output_path or station.config.data_dir / "backups")
    click.echo(f"Saved {summary} in {summary.path}")
    if summary.missing_image_count:
        message = (
            f"{summary.missing_image_count} recorded pictures are missing from {station.image_store.directory}, and so "
            "from the backup. Check that the directory is mounted, and has not been renamed"
        )
        if not summary.image_count:
            raise click.ClickException(message)
        click.echo(f"Warning: {message}", err=True)


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path, exists=True, dir_okay=False))
@with_station
def restore_station(station: Station, file: Path) -> None:
    """Load a backup into a station that has no observations."""
    from weathercam.monitor.history.backup import restore_backup

    summary = restore_backup(station.database, station.image_store, file, data_dir=station.config.data_dir)
    click.echo(f"Restored {summary} into {station.database}")
