"""The `run`, `once`, `worker` and `demo` commands."""

import threading
from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import with_config, with_station

if TYPE_CHECKING:
    from weathercam.monitor.config.schema import Config
    from weathercam.monitor.station import Station


@click.command("run")
@with_config
def run_station(config: Config) -> None:
    """Run the station: scheduler, alerts and web page."""
    from weathercam.monitor.service import runner

    stop_event = runner.install_stop_handlers()
    runner.run_service(_open_station_for_observing(config), stop_event)


@click.command("once")
@with_config
def observe_once(config: Config) -> None:
    """Observe every camera once and send its alerts, for cron.

    Exits 0 when the round was recorded, even if a camera failed.
    """
    from weathercam.monitor.service import runner

    runner.run_once(_open_station_for_observing(config))


@click.command("worker")
@with_station
def start_worker(station: Station) -> None:
    """Observe the slots that `run` assigns, if the config has [workers]. Start one worker per core."""
    from weathercam.monitor.service.runner import install_stop_handlers
    from weathercam.monitor.workers.worker import run_worker

    run_worker(station, install_stop_handlers())


@click.command("demo")
@click.option("--listen", default="127.0.0.1:8080", show_default=True, help="The address of the web page.")
@click.option("--seconds", type=click.IntRange(1), help="Stop after this long.")
def start_demo(listen: str, seconds: int | None) -> None:
    """Run the station on a simulated camera, in a temporary directory."""
    from weathercam.monitor.service.demo import run_demo
    from weathercam.monitor.service.runner import install_stop_handlers

    stop_event = install_stop_handlers()
    if seconds:
        timer = threading.Timer(seconds, stop_event.set)
        timer.daemon = True
        timer.start()
    run_demo(listen, stop_event, click.echo)


def _open_station_for_observing(config: Config) -> Station:
    from weathercam.monitor.station import open_for_observing

    station = open_for_observing(config)
    click.get_current_context().call_on_close(station.database.close)
    return station
