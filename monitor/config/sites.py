"""The config of a site, which is derived from the cameras that name it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    from weathercam.monitor.config.schema import CameraConfig


@dataclass(frozen=True)
class SiteConfig:
    name: str
    cameras: tuple[CameraConfig, ...]
    timezone: ZoneInfo
    latitude: float | None  # of the first camera that has a position
    longitude: float | None
    interval: timedelta  # the shortest of its cameras
    timeout: timedelta  # the longest

    @property
    def camera_names(self) -> tuple[str, ...]:
        return tuple(camera.name for camera in self.cameras)


def build_site_configs(cameras: Sequence[CameraConfig]) -> dict[str, SiteConfig]:
    """Return the sites by name. Raise ValueError if a name is ambiguous or a site has two time zones."""
    members: defaultdict[str, list[CameraConfig]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for camera in cameras:
        if camera.site:
            if (spelling := spellings.setdefault(camera.site.casefold(), camera.site)) != camera.site:
                raise ValueError(f'the sites "{spelling}" and "{camera.site}" differ only in case; use one spelling')
            members[camera.site].append(camera)
    if clashes := members.keys() & {camera.name for camera in cameras}:
        raise ValueError(f'"{min(clashes)}" is the name of both a camera and a `site`; the names must differ')
    return {name: _build_site_config(name, site_cameras) for name, site_cameras in members.items()}


def expand_site_names(names: Sequence[str], sites: dict[str, SiteConfig]) -> tuple[str, ...]:
    """Return `names` with the cameras of each site in it, and the site of each camera in it."""
    expanded = list(names)
    for site in sites.values():
        if site.name in names:
            expanded += site.camera_names
        elif not set(names).isdisjoint(site.camera_names):
            expanded.append(site.name)
    return tuple(dict.fromkeys(expanded))


def _build_site_config(name: str, cameras: Sequence[CameraConfig]) -> SiteConfig:
    first, *others = [camera for camera in cameras if "timezone" in camera.model_fields_set] or cameras
    if other := next((camera for camera in others if camera.timezone.key != first.timezone.key), None):
        zones = f'"{first.name}" is in {first.timezone.key} and "{other.name}" in {other.timezone.key}'
        raise ValueError(f'the cameras of the site "{name}" must share one `timezone`, but {zones}')
    located = next((camera for camera in cameras if camera.latitude is not None), first)
    return SiteConfig(
        name,
        tuple(cameras),
        first.timezone,
        located.latitude,
        located.longitude,
        interval=min(camera.interval for camera in cameras),
        timeout=max(camera.timeout for camera in cameras),
    )
