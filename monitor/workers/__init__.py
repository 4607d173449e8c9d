"""Distributed capture: `run` sends slots to workers through Celery. Imported only if the config has [workers]."""

from importlib.util import find_spec

from weathercam.monitor.errors import StationError

if not all(map(find_spec, ("celery", "redis"))):
    raise StationError("workers need Celery and its Redis client: pip install 'weathercam[workers]'")
