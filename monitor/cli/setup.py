"""The `init` and `check` commands."""

import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import click

from weathercam.monitor.cli.options import config_option, get_config_path, with_config
from weathercam.monitor.errors import StationError

if TYPE_CHECKING:
    from weathercam.monitor.config.schema import Config


@click.command("init")
@config_option
@click.option("--source", help="The camera: a snapshot or RTSP URL, an image file or a directory.")
@click.option("--name", help="The camera's name.  [default: north]")
@click.option("--latitude", type=float, help="Degrees north.")
@click.option("--longitude", type=float, help="Degrees east.")
@click.option("--timezone", help="Such as America/Vancouver.  [default: the zone at the position, or else UTC]")
def init_config(**camera: str | float | None) -> None:
    """Write a commented config."""
    from weathercam.monitor.config.loader import parse_config
    from weathercam.monitor.config.position import find_timezone_name
    from weathercam.monitor.config.validators import SCHEMELESS_URL

    path, text = get_config_path(), files("weathercam.monitor.config").joinpath("template.toml").read_text()
    if path.exists() and path.read_bytes() != text.encode():  # an unedited template may be overwritten
        raise StationError(f"{path} exists already and was not changed. Edit it, or specify another --config")
    if isinstance(source := camera["source"], str) and "://" not in source and not SCHEMELESS_URL.match(source):
        camera["source"] = str(Path(source).expanduser().absolute())
    text = _set_values(text, camera)
    [parsed] = parse_config(text, path).cameras
    if camera["timezone"] is None and parsed.latitude is not None and parsed.longitude is not None:
        zone_name = find_timezone_name(parsed.latitude, parsed.longitude)
        text = _set_values(text, {"timezone": zone_name})
        click.echo(f"The position is in {zone_name}. If that time zone is wrong, check the signs: west is negative.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    path.chmod(0o600)  # the config may contain passwords
    path.write_text(text, encoding="utf-8")
    next_step = "Try it" if source else "Set the camera's `source` in it, then try it"
    click.echo(f"Wrote {path}. {next_step} with `weathercam check`, and start it with `weathercam run`.")


def _set_values(template: str, values: Mapping[str, str | float | None]) -> str:
    """Replace and uncomment the first assignment of each key whose value is not None."""
    for key, value in values.items():
        if value is not None:
            line = f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\\", r"\\")
            template = re.sub(rf'^(# )?{key} = ("[^"]*"|\S+)', line, template, count=1, flags=re.MULTILINE)
    return template


@click.command("check")
@click.argument("cameras", nargs=-1)
@click.option("--alerts", "send_alerts", is_flag=True, help="Also test each alert target, MQTT and the heartbeat.")
@with_config
def check_setup(config: Config, cameras: tuple[str, ...], send_alerts: bool) -> None:
    """Test the database and the cameras, and report what to fix.

    Saves each camera's frame and shows its result, but stores no observation. Exits 1 if anything fails.
    """
    from weathercam.monitor.service import diagnostics

    has_failed = False
    for result in diagnostics.run_checks(config, cameras, send_alerts):
        click.echo(result)
        has_failed |= not result.passed
    if has_failed:
        raise SystemExit(1)
