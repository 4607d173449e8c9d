"""The `replay` command."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import attribution_options, get_attribution, parse_time, with_station
from weathercam.monitor.cli.record import print_closed_counts
from weathercam.monitor.errors import StationError

if TYPE_CHECKING:
    from weathercam.monitor.history.attribution import Attribution
    from weathercam.monitor.station import Station

MAX_PATHS_PER_REASON = 3


@click.command("replay")
@click.argument("camera")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--start", metavar="TIME", help='The time of the first frame of a video, such as "2026-01-31 07:00".')
@click.option("--remove", is_flag=True, help="Delete the observations that replays of PATH stored for this camera.")
@click.option("--yes", "assume_yes", is_flag=True, help="With --remove: do not ask for confirmation.")
@attribution_options
@with_station
def replay_frames(
    station: Station,
    *,
    camera: str,
    path: Path,
    start: str | None,
    remove: bool,
    assume_yes: bool,
    author: str | None,
    note: str | None,
) -> None:
    """Observe a directory of images, each at its own time, or a video file at the camera's interval.

    It can be repeated or resumed, and sends no alerts.
    """
    from weathercam.monitor.history.replay import replay_archive, replay_video

    if remove:
        attribution = get_attribution(author, note or click.format_filename(path))
        _remove_replay(station, camera, path, attribution, assume_yes=assume_yes)
        return
    if assume_yes or author or note:
        raise click.UsageError("--yes, --author and --note require --remove")
    if start is None and path.is_file():
        raise StationError(f'{path} is not a directory. For a video, add its start, as in --start "2026-01-31 07:00"')
    if start is not None and path.is_dir():
        raise StationError(f"--start requires a video file, but {path} is a directory")
    start_time = None if start is None else parse_time(start)
    station.register_camera(camera)
    summary = replay_video(station, camera, path, start_time) if start_time else replay_archive(station, camera, path)
    _print_files_by_reason("Skipped", summary.skipped_files)
    _print_files_by_reason("Recorded an error for", summary.damaged_files)
    if summary.deleted_count:
        notice = f"{summary.deleted_count} observations from a replay in another time zone were replaced"
        click.echo(f"{notice}. If they had labels, import those again", err=True)
    print_closed_counts(summary.closed_counts)
    if not summary.stored_count + summary.existing_count + summary.closed_counts.total():
        time_source = "; check --start" if start_time else ", in its name or in EXIF"
        raise StationError(f"no frame in {path} has a usable time{time_source}")
    counts = f"{summary.stored_count} frames stored, {summary.existing_count} already there"
    click.echo(f"{camera}: {counts}, {len(summary.skipped_files)} skipped")


def _remove_replay(
    station: Station, camera_name: str, path: Path, attribution: Attribution, *, assume_yes: bool
) -> None:
    from weathercam.monitor.history.replay_removal import plan_removal, remove_replay

    camera = station.get_camera(camera_name)
    plan = plan_removal(station, camera, path)
    print_closed_counts(plan.closed_counts)
    if not plan.rows:
        raise StationError(f'"{camera.name}" has no observation from a replay of {path} in an open month')
    first, last = (f"{plan.rows[index].observed_at.astimezone(camera.zone):%Y-%m-%d %H:%M}" for index in (0, -1))
    question = (
        f'Delete {len(plan.rows):,} observations of "{camera.name}", {first} to {last}, with their pictures and labels?'
    )
    if not assume_yes:
        click.confirm(question, abort=True)
    click.echo(f"{camera.name}: {remove_replay(station, camera, plan.rows, attribution):,} observations removed")


def _print_files_by_reason(prefix: str, files: Sequence[tuple[str, str]]) -> None:
    paths_by_reason = defaultdict(list)
    for path, reason in files:
        paths_by_reason[reason].append(click.format_filename(path))
    for reason, paths in paths_by_reason.items():
        listed = [*paths[:MAX_PATHS_PER_REASON], "..."] if len(paths) > MAX_PATHS_PER_REASON else paths
        click.echo("\n  ".join([f"{prefix} {len(paths):,}: {reason}", *listed]), err=True)
