"""A config together with its database, image store and pretrained model."""

import difflib
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from weathercam.monitor.common.masked_images import MaskedImageStore
from weathercam.monitor.config.schema import CameraConfig, Config
from weathercam.monitor.config.sites import SiteConfig
from weathercam.monitor.errors import StationError
from weathercam.monitor.tracking.rebuild import change_position, change_timezone
from weathercam.storage.database import migration
from weathercam.storage.database.connection import BULK_TIMEOUT_S, LIVE_TIMEOUT_S, Database, OutageError
from weathercam.storage.daylight import Position
from weathercam.storage.repositories import cameras, sites
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.closed_months import list_closed_months
from weathercam.storage.repositories.pruning import ImagePruner

if TYPE_CHECKING:
    from weathercam.recognition.imaging.transforms import Box
    from weathercam.recognition.models.pretrained import PretrainedModel

type RecordConfig = CameraConfig | SiteConfig  # anything that has a row in `cameras`

UNREGISTERED_CAMERA_ID = 0  # ids start at 1, so a query for this one returns no rows

log = logging.getLogger(__name__)


class Station:
    def __init__(self, config: Config, *, register: bool = True) -> None:
        """With `register=False`, opening neither registers a camera nor changes its time zone."""
        self.config = config
        self._register_on_open = register
        self.database = create_database(config)
        self.camera_configs = {camera.name: camera for camera in config.cameras}
        self.site_configs = config.sites
        self.record_configs: dict[str, RecordConfig] = {**self.camera_configs, **self.site_configs}
        # Each database numbers its cameras from 1, so two that share `data_dir` need separate subdirectories.
        subdirectory = "" if self.database.file else f"postgresql-{quote(self.database.url.database or '', safe='')}"
        self.image_store = MaskedImageStore(config.data_dir / "pictures" / subdirectory, self._get_image_mask)
        self.spool_directory = config.data_dir / "held" / subdirectory
        self.camera_ids: dict[str, int] = {}
        self._is_open = False

    def open(self) -> None:
        """Create or upgrade the database. Later calls only look up cameras that another process has yet to register."""
        if not self._is_open:
            self.config.data_dir.mkdir(parents=True, exist_ok=True)
            migration.upgrade_schema(self.database)
            self.reload_cameras()
            self._is_open = True
        elif self.record_configs.keys() - self.camera_ids.keys():
            self.register_cameras(())

    def reload_cameras(self) -> None:
        """Read `camera_ids` again, registering the cameras as opening does."""
        self.register_cameras(self.record_configs.values() if self._register_on_open else ())

    def register_cameras(self, camera_configs: Iterable[RecordConfig]) -> None:
        """Register those that are new, apply their time zones to their histories, and reload `camera_ids`."""
        self.camera_ids = sync_cameras(self.database, camera_configs)

    def register_camera(self, name: str) -> CameraRow:
        """Like `get_camera`, for a command that writes to the camera's record: its config is applied first."""
        if config := self.record_configs.get(name):
            with self.database.begin_read() as connection:
                row = cameras.find_camera(connection, name)
                if row and (conflict := _describe_timezone_conflict(connection, row, config)):
                    raise StationError(conflict)
            site_name = config.site if isinstance(config, CameraConfig) else None
            self.register_cameras([config, self.site_configs[site_name]] if site_name else [config])
        if not (camera := self.get_camera(name)).has_valid_zone:
            raise StationError(f'the stored time zone of "{name}" is invalid; add it to the config with its `timezone`')
        return camera

    @cached_property
    def model(self) -> PretrainedModel:
        return load_pretrained_model()

    def get_camera(self, name: str) -> CameraRow:
        """Return the camera's row, even if the config no longer has it. An unregistered one gets an empty row."""
        with self.database.begin_read() as connection:
            row = cameras.find_camera(connection, name)
            rows = [row] if row else self.list_cameras(connection)
        if match := next((row for row in rows if row.name == name), None):
            return match
        names = [row.name for row in rows]
        suggestions = difflib.get_close_matches(name, names, n=5, cutoff=0)
        hint = f"Try: {', '.join(suggestions)}" if suggestions else "There are none"
        raise StationError(f'no camera is named "{name}". {hint}')

    def list_cameras(self, connection: sa.Connection) -> list[CameraRow]:
        """Return the stored rows, and an empty row for each camera of the config that is not registered, by name."""
        make_row = partial(CameraRow, muted_until=None, model_version=None, last_observed_at=None)
        rows = {
            name: make_row(UNREGISTERED_CAMERA_ID, name, config.timezone, state={}, is_site=name in self.site_configs)
            for name, config in self.record_configs.items()
        }
        rows |= {row.name: row for row in cameras.list_cameras(connection)}
        return [rows[name] for name in sorted(rows)]

    def get_configured_zone(self, camera: CameraRow) -> ZoneInfo:
        """Return the config's time zone, or the stored one if the config no longer has the camera."""
        config = self.record_configs.get(camera.name)
        return config.timezone if config else camera.zone

    def warn_of_pending_timezones(self) -> None:
        for row in self.list_cameras_if_available():
            if (zone := self.get_configured_zone(row)).key != row.zone.key:
                message = "%s: local times stay in %s until `run`, `once` or `replay` applies the config's %s"
                log.warning(message, row.name, row.zone.key, zone.key)

    def list_cameras_if_available(self) -> list[CameraRow]:
        with suppress(OutageError):
            if self._is_open:
                with self.database.begin_read(timeout_s=LIVE_TIMEOUT_S) as connection:
                    return cameras.list_cameras(connection)
        return []

    def get_camera_config(self, name: str) -> CameraConfig:
        if site := self.site_configs.get(name):
            raise StationError(f'"{name}" is a site; name one of its cameras, such as "{site.cameras[0].name}"')
        if self.get_camera(name).name not in self.camera_configs:
            raise StationError(f'the camera "{name}" has a history, but is not in the config')
        return self.camera_configs[name]

    def get_mask(self, camera_id: int) -> tuple[Box, ...]:
        masks = {name: config.mask for name, config in self.camera_configs.items() if config.mask}
        if masks.keys() - self.camera_ids.keys():  # another process may have registered the camera
            self.register_cameras(())
        return next((mask for name, mask in masks.items() if self.camera_ids.get(name) == camera_id), ())

    def _get_image_mask(self, camera_id: int, observed_at: datetime) -> tuple[Box, ...]:
        """A site's image is a copy of one camera's, so that camera's mask applies."""
        if (mask := self.get_mask(camera_id)) or not any(camera.mask for camera in self.config.cameras):
            return mask
        with self.database.begin_read() as connection:
            source_id = sites.find_image_source(connection, camera_id, observed_at)
        return self.get_mask(source_id) if source_id else ()

    def prune_images(self) -> None:
        limits = self.config.pictures
        names = [name for name, config in self.camera_configs.items() if config.airport and name in self.camera_ids]
        pruner = ImagePruner(self.database, self.image_store, [self.camera_ids[name] for name in names])
        pruner.prune_images(limits.keep_days, limits.max_mb * 1_000_000)


def create_database(config: Config) -> Database:
    """Return the `Database` of `config`, without connecting to it or creating its file."""
    return Database(config.database or sa.URL.create("sqlite", database=str(config.data_dir / "weathercam.db")))


def open_station(config: Config, *, register: bool = True) -> Station:
    station = Station(config, register=register)
    station.open()
    return station


def open_for_observing(config: Config) -> Station:
    """Like `open_station`, but tolerate an outage if the spool directory shows that the database has worked before."""
    station = Station(config)
    try:
        station.open()
    except OutageError:
        if not station.spool_directory.is_dir():
            raise
    with suppress(OSError):
        station.spool_directory.mkdir(parents=True, exist_ok=True)
    return station


def sync_cameras(database: Database, camera_configs: Iterable[RecordConfig]) -> dict[str, int]:
    """Register new cameras, apply changed time zones and positions to their histories, and return all ids by name."""
    with database.begin_read(timeout_s=LIVE_TIMEOUT_S) as connection:
        rows = {row.name: row for row in cameras.list_cameras(connection)}
    if changed := [camera for camera in camera_configs if not _is_registered(camera, rows)]:
        has_history = any(camera.name in rows for camera in changed)
        with database.begin_write(timeout_s=BULK_TIMEOUT_S if has_history else LIVE_TIMEOUT_S) as connection:
            for camera in sorted(changed, key=lambda camera: camera.name):
                _apply_camera_config(connection, rows.get(camera.name), camera)
            rows = {row.name: row for row in cameras.list_cameras(connection)}
            for camera in changed:
                _apply_membership(connection, camera, rows)
    return {name: row.id for name, row in rows.items()}


def _is_registered(config: RecordConfig, rows: dict[str, CameraRow]) -> bool:
    if not (row := rows.get(config.name)):
        return False
    expected = config.timezone.key, _get_position(config), isinstance(config, SiteConfig), _get_site_id(config, rows)
    return row.has_valid_zone and (row.zone.key, row.position, row.is_site, row.site_id) == expected


def _get_site_id(config: RecordConfig, rows: dict[str, CameraRow]) -> int | None:
    if isinstance(config, SiteConfig) or not config.site:
        return None
    return rows[config.site].id if config.site in rows else UNREGISTERED_CAMERA_ID


def _apply_membership(connection: sa.Connection, config: RecordConfig, rows: dict[str, CameraRow]) -> None:
    row, is_site = rows[config.name], isinstance(config, SiteConfig)
    if row.is_site != is_site and row.last_observed_at:
        old_type, new_type = ("camera", "site") if is_site else ("site", "camera")
        raise StationError(
            f'the {new_type} "{row.name}" has the name of a former {old_type} with observations. Choose another name, '
            f"or carry that history over to another {old_type} with `weathercam rename`"
        )
    if (row.is_site, row.site_id) != (is_site, site_id := _get_site_id(config, rows)):
        cameras.update_camera(connection, row.id, is_site=is_site, site_id=site_id)


def _apply_camera_config(connection: sa.Connection, row: CameraRow | None, config: RecordConfig) -> None:
    position = _get_position(config)
    if not row:
        cameras.register_camera(connection, config.name, config.timezone, position)
        return
    if not row.has_valid_zone and list_closed_months(connection, row.id):  # their totals cannot be recomputed
        cameras.update_camera(connection, row.id, timezone=config.timezone.key)
    elif not row.has_valid_zone or row.zone.key != config.timezone.key:
        if conflict := _describe_timezone_conflict(connection, cameras.lock_camera(connection, row.id), config):
            log.warning("%s", conflict)  # not an error, which would stop the observation of every camera
        else:
            change_timezone(connection, row.id, config.timezone)
    if row.position != position:
        change_position(connection, row.id, position)


def _describe_timezone_conflict(connection: sa.Connection, row: CameraRow, config: RecordConfig) -> str | None:
    """Return why the time zone of `config` cannot be applied: it would move the bounds of closed months."""
    is_changed = row.has_valid_zone and row.zone.key != config.timezone.key
    if not (is_changed and (months := list_closed_months(connection, row.id))):
        return None
    month_names = ", ".join(month.name for month in months)
    return (
        f'"{row.name}" stays in {row.zone.key}, because it has closed months: {month_names}. To apply '
        f"{config.timezone.key}, reopen them with `weathercam close --reopen`; otherwise restore its `timezone`"
    )


def _get_position(config: RecordConfig) -> Position | None:
    return None if config.latitude is None or config.longitude is None else Position(config.latitude, config.longitude)


def load_pretrained_model() -> PretrainedModel:
    """Load the shipped model, or the one in the directory WEATHERCAM_MODEL."""
    # Imported here, so that commands such as `export` do not load the inference libraries.
    from weathercam.recognition.models.pretrained import ModelError, PretrainedModel

    directory = os.environ.get("WEATHERCAM_MODEL")
    try:
        return PretrainedModel.load(Path(directory) if directory else None)
    except ModelError as error:
        raise StationError(f"WEATHERCAM_MODEL: {error}" if directory else str(error)) from error
