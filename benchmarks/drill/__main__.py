"""Runs the fault-injection test and prints the result of each check."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.drill.cameras import get_behaviour
from benchmarks.drill.checks import CHECKS, compute_usage_minima
from benchmarks.drill.scenario import DrillOptions, DrillResult, run_drill
from benchmarks.drill.service import DrillError
from weathercam.storage.database.connection import StorageError


@click.command(context_settings={"show_default": True})
@click.option("--cameras", type=click.IntRange(1, 500), default=50)
@click.option("--faulty", type=click.IntRange(0), help="How many cameras are faulty.  [default: a fifth]")
@click.option("--seconds", type=click.IntRange(10), default=600, help="Restarts and the last alerts add to it.")
@click.option("--kills", type=click.IntRange(0), default=20)
@click.option("--database", metavar="URL", help="An empty PostgreSQL database.  [default: SQLite]")
def main(cameras: int, faulty: int | None, seconds: int, kills: int, database: str | None) -> None:
    """Run `weathercam run` with faulty cameras, kill -9, database faults and an unavailable webhook."""
    faulty = cameras // 5 if faulty is None else faulty
    options = DrillOptions(cameras, faulty, seconds, kills, database, stop_worker=True)
    if options.faulty >= cameras:
        raise click.UsageError(f"--faulty ({options.faulty}) must be less than --cameras ({cameras})")
    directory = Path(tempfile.mkdtemp(prefix="weathercam-drill-"))
    click.echo(f"The station and its log are in {directory}", err=True)
    try:
        result = run_drill(options, directory)
    except (DrillError, StorageError) as error:
        raise click.ClickException(str(error)) from None
    click.echo("\n".join(summarize_result(result)))
    failures_by_check = {check.__name__.replace("_", " "): list(check(result)) for check in CHECKS}
    for check_name, failures in failures_by_check.items():
        click.echo("\n      ".join([f"{'FAIL' if failures else 'pass'}  {check_name}", *failures[:5]]))
    raise SystemExit(any(failures_by_check.values()))


def summarize_result(result: DrillResult) -> Iterator[str]:
    snapshot = result.snapshot
    for group, is_healthy in (("healthy", True), ("faulty", False)):
        if rows := [row for row in snapshot.rows if (get_behaviour(row.camera) == "healthy") == is_healthy]:
            seconds = {row.timestamp_s for row in rows}
            slots = (max(seconds) - min(seconds) + 1) * len({row.camera for row in rows})
            status_counts = Counter("missed" if (row.reason or "").startswith("missed") else row.status for row in rows)
            yield f"{group} cameras: {slots} slots, {slots - len(rows)} without a row; rows {dict(status_counts)}"
    yield f"{len(result.killed_at)} kills; {len(result.committed)} rows seen before one or before the outage"
    repeats = sum(len(received) - len(dict(received)) for received in result.received)
    yield f"{len(snapshot.episodes)} episodes, {len(snapshot.alerts)} alerts, {repeats} deliveries repeated"
    yield f"searched {len(result.texts)} logs, tables, exports and pages for the password"
    if result.worker_frame_statuses:
        yield f"rows of the frames that the stopped worker spooled: {Counter(result.worker_frame_statuses.values())}"
    yield "steady state: early {}, late {}".format(*compute_usage_minima(result.usage))


if __name__ == "__main__":
    main()
