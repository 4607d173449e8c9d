"""The position of the sun."""

from datetime import datetime

from astral import Observer
from astral.sun import elevation

from weathercam.monitor.config.schema import CameraConfig


def compute_sun_elevation(camera: CameraConfig, observed_at: datetime) -> float | None:
    """Return degrees above the horizon, without refraction as twilight is defined. None if there is no position."""
    if camera.latitude is None or camera.longitude is None:
        return None
    return elevation(Observer(camera.latitude, camera.longitude), observed_at, with_refraction=False)
