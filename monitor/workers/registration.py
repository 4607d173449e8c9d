"""Each worker writes a registration file in `data_dir`. If the scheduler can read it, they share the directory."""

import hashlib
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from weathercam.monitor.station import Station

# Every other camera key must match, because it affects what is recorded.
MACHINE_SPECIFIC_KEYS = {"source", "username", "password", "headers", "ca_file", "verify_tls"}


@contextmanager
def register_worker(station: Station) -> Iterator[str]:
    """Yield a unique worker name, whose registration file exists until the block ends."""
    worker = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    path = _get_registration_path(station.config.data_dir, worker)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{station.model.name} {_compute_config_digest(station)}")
    try:
        yield worker
    finally:
        path.unlink(missing_ok=True)


def get_rejection_reason(station: Station, worker: str) -> str | None:
    """Return how `worker` differs from the scheduler's `station`, or None if it matches."""
    try:
        model_name, _, digest = _get_registration_path(station.config.data_dir, worker).read_text().rpartition(" ")
    except OSError:
        return "its `data_dir` is not the directory that `run` uses, so its images would be lost; mount that one"
    if model_name != station.model.name:
        return f"its model is {model_name}, but `run` has {station.model.name}; match release and WEATHERCAM_MODEL"
    if digest != _compute_config_digest(station):
        return "its cameras, alerts or database differ from those of `run`; start both with the same config"
    return None


def _get_registration_path(data_dir: Path, worker: str) -> Path:
    return data_dir / "workers" / Path(worker).name


def _compute_config_digest(station: Station) -> str:
    """Excludes credentials, and the paths and addresses that may differ between machines."""
    cameras = [
        sorted(camera.model_dump(exclude=MACHINE_SPECIFIC_KEYS).items())
        for _, camera in sorted(station.camera_configs.items())
    ]
    alerts = [
        (target.key, target.on, target.cameras, target.min_duration, target.quiet_hours)
        for target in station.config.alerts
    ]
    return hashlib.sha256(repr((cameras, alerts, station.database.url.database)).encode()).hexdigest()
