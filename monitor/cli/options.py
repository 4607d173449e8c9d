"""Options that several commands share. --config is accepted before or after the command name."""

import getpass
from collections.abc import Callable
from contextlib import suppress
from datetime import MAXYEAR, date, datetime
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from weathercam.monitor.errors import StationError
from weathercam.storage.months import VALID_YEARS, format_month

if TYPE_CHECKING:
    from weathercam.monitor.config.schema import Config
    from weathercam.monitor.history.attribution import Attribution

Command = Callable[..., Any]
DATE_TYPE = click.DateTime(["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"])
MONTH_TYPE = click.DateTime(["%Y-%m"])


def combine_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Return one decorator that adds `options`, in this order in the help."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def make_callback(parse: Callable[[Any], object]) -> Callable[[click.Context, click.Parameter, Any], object]:
    """Return a Click callback that applies `parse` to a given value, and reports its ValueError as a usage error."""

    def callback(_: click.Context, __: click.Parameter, value: Any) -> object:
        try:
            return None if value is None else parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return callback


def _parse_month(start: datetime) -> date:
    if start.year not in VALID_YEARS:
        years = f"{VALID_YEARS[0]} to {VALID_YEARS[-1]}"
        raise StationError(f"--month {format_month(start.date())} is out of range: it must have a year from {years}")
    return start.date()


def _store_config_path(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta["config"] = path


config_option = click.option(
    "--config",
    "-c",
    type=click.Path(path_type=Path, dir_okay=False),
    callback=_store_config_path,
    expose_value=False,
    help="The config file.  [default: config.toml]",
)
month_option = click.option(
    "--month",
    required=True,
    type=MONTH_TYPE,
    callback=make_callback(_parse_month),
    metavar="YYYY-MM",
    help="A local month.",
)
attribution_options = combine_options(
    click.option("--author", metavar="NAME", help="For the correction log.  [default: the login name]"),
    click.option("--note", metavar="TEXT", help="The reason, for the correction log."),
)


def with_day_range(command: Command) -> Command:
    """Pass --from and --to as the dates `first_day` and `last_day`."""

    @click.option("--from", "first", type=DATE_TYPE, metavar="DATE", help="The first day, in the camera's time zone.")
    @click.option("--to", "last", type=DATE_TYPE, metavar="DATE", help="The last day, which is included.")
    @wraps(command)
    def call_with_days(first: datetime | None, last: datetime | None, **options: Any) -> Any:
        if first and last and first > last:
            raise StationError(f"--from {first.date()} is later than --to {last.date()}")
        return command(first_day=first and first.date(), last_day=last and last.date(), **options)

    return call_with_days


def get_config_path() -> Path:
    return Path(click.get_current_context().meta.get("config", "config.toml"))


def load_current_config() -> Config:
    from weathercam.monitor.config.loader import load_config

    return load_config(get_config_path())


def with_config(command: Command) -> Command:
    """Pass the Config as the first argument."""

    @wraps(command)
    def call_with_config(**options: Any) -> Any:
        return command(load_current_config(), **options)

    return config_option(call_with_config)


def with_station(command: Command) -> Command:
    """Pass the open Station as the first argument. A command that writes to a record calls `register_camera`."""

    @wraps(command)
    def call_with_station(config: Config, **options: Any) -> Any:
        from weathercam.monitor.station import open_station

        station = open_station(config, register=False)
        click.get_current_context().call_on_close(station.database.close)
        return command(station, **options)

    return with_config(call_with_station)


def get_attribution(author: str | None, note: str | None) -> Attribution:
    from weathercam.monitor.history.attribution import parse_attribution

    with suppress(OSError):  # a container's user may have no name
        author = (author or "").strip() or getpass.getuser()
    return parse_attribution(author or "", note)


def parse_time(text: str) -> datetime:
    try:
        timestamp = datetime.fromisoformat(text.strip())
        if not 1 < timestamp.year < MAXYEAR:
            raise ValueError
    except ValueError:
        raise StationError(f'cannot read the time "{text}"; write it like "2026-01-31 22:00"') from None
    return timestamp
