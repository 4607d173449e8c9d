"""Renaming and muting cameras."""

from datetime import datetime

from weathercam.monitor.errors import StationError
from weathercam.monitor.station import Station
from weathercam.storage.database.connection import Database
from weathercam.storage.repositories import cameras, corrections, observations


def set_muted_until(database: Database, camera_id: int, muted_until: datetime | None) -> None:
    """Suppress the camera's alerts until `muted_until`, or unmute it if that is None."""
    with database.begin_write() as connection:
        cameras.update_camera(connection, camera_id, muted_until=muted_until)


def rename_camera(station: Station, old_name: str, new_name: str) -> None:
    """Rename the row of `old_name`, replacing the row of `new_name` if that has no observations."""
    from weathercam.monitor.pipeline.spool import rename_spooled_camera  # imports the inference libraries

    camera = station.get_camera(old_name)
    record_type, configs = ("site", station.site_configs) if camera.is_site else ("camera", station.camera_configs)
    if old_name in configs or new_name not in configs:
        raise StationError(f'change the {record_type}\'s name from "{old_name}" to "{new_name}" in the config first')
    new_id = station.get_camera(new_name).id
    with station.database.begin_write() as connection:
        if observations.get_time_range(connection, new_id):
            raise StationError(f'cannot rename "{old_name}": "{new_name}" already has observations. Both are unchanged')
        if corrections.has_entries(connection, new_id):
            raise StationError(f'cannot rename "{old_name}": "{new_name}" has a correction log. Both are unchanged')
        cameras.delete_camera(connection, new_id)
        cameras.move_members(connection, new_id, camera.id)
        cameras.update_camera(connection, camera.id, name=new_name)
        # Before the commit, so that the command can be repeated if it is interrupted.
        rename_spooled_camera(station.spool_directory, old_name, new_name)
