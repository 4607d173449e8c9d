"""Labels each camera that has an `airport` with that airport's new reports, once a day."""

import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from weathercam.monitor.config.redaction import redact_secrets
from weathercam.monitor.errors import StationError
from weathercam.monitor.labels import importer
from weathercam.monitor.labels.readers import mesonet
from weathercam.monitor.labels.readers.files import LabelReader
from weathercam.monitor.labels.records import ImportOptions
from weathercam.monitor.station import Station
from weathercam.storage.repositories import observations
from weathercam.storage.repositories.airport_fetches import AirportFetch, get_last_fetches, save_fetch

FETCH_PERIOD, RETRY_PERIOD = timedelta(days=1), timedelta(hours=3)
OVERLAP = timedelta(days=2)  # fetched again, because reports can reach the archive late
TOLERANCE = timedelta(minutes=15)  # between a report and its frame, as in `labels fetch`
FETCH_BUDGET = timedelta(minutes=2)  # for one call; the remaining cameras wait for the next

log = logging.getLogger(__name__)


def fetch_due_reports(station: Station) -> None:
    """Fetch for each camera that is due. A failure is stored for `status`, and the next attempt covers its period."""
    airports = _get_airports(station)
    if not airports:
        return
    with station.database.begin_read() as connection:
        last_fetches = get_last_fetches(connection)
    started_at, has_requested = datetime.now(UTC), False
    for name, airport in airports.items():
        last_fetch = last_fetches.get(station.camera_ids[name])
        if not last_fetch or last_fetch.airport != airport:
            last_fetch = AirportFetch(airport, started_at)
        elif abs(started_at - last_fetch.attempted_at) < (RETRY_PERIOD if last_fetch.error else FETCH_PERIOD):
            continue
        if datetime.now(UTC) - started_at > FETCH_BUDGET:
            return
        with station.database.begin_read() as connection:
            frame_range = observations.get_time_range(connection, station.camera_ids[name])
        # A shorter history may have no report yet, which would look like a wrong airport code.
        if not frame_range or started_at - frame_range[0] < RETRY_PERIOD:
            continue
        if has_requested:
            mesonet.wait_between_requests()
        has_requested = True
        fetch = _fetch_reports(station, name, replace(last_fetch, attempted_at=started_at), *frame_range)
        with station.database.begin_write() as connection:
            save_fetch(connection, station.camera_ids[name], fetch)


def list_fetch_errors(station: Station) -> dict[str, AirportFetch]:
    """Return the last attempt of each camera for which it failed, by camera name."""
    with station.database.begin_read() as connection:
        last_fetches = get_last_fetches(connection)
    return {
        name: fetch
        for name, airport in _get_airports(station).items()
        if (fetch := last_fetches.get(station.camera_ids[name])) and fetch.error and fetch.airport == airport
    }


def _get_airports(station: Station) -> dict[str, str]:
    configs = station.camera_configs
    return {name: config.airport for name, config in configs.items() if config.airport and name in station.camera_ids}


def _fetch_reports(
    station: Station, name: str, fetch: AirportFetch, first_frame_at: datetime, last_frame_at: datetime
) -> AirportFetch:
    start, camera = first_frame_at, station.get_camera(name)
    last_frame_at = min(last_frame_at, fetch.attempted_at)  # a wrong clock may have dated frames in the future
    if fetch.fetched_from and fetch.fetched_until and fetch.fetched_from <= first_frame_at:  # no older archive is new
        start = max(start, min(fetch.fetched_until, last_frame_at) - OVERLAP)
    reader = LabelReader(camera.zone, ImportOptions())
    try:
        url, period = station.config.airport_url, (start - TOLERANCE, last_frame_at + TOLERANCE)
        mesonet.fetch_metar_reports(reader, url, fetch.airport, *period, max_attempts=1)
        lines = importer.import_labels(
            station.database, camera, reader, tolerance=TOLERANCE, dry_run=False, replace_existing=False
        )
    except StationError as error:
        log.warning("%s: cannot import the reports of %s: %s", name, fetch.airport, error)
        return replace(fetch, error=redact_secrets(str(error)).replace("repeat with --yes", "use `labels fetch --yes`"))
    log.info("%s: %s", name, " ".join(lines))
    return replace(fetch, fetched_from=first_frame_at, fetched_until=last_frame_at, error=None)
