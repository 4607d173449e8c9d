"""Stores a site's last round without the cameras that are late for it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from weathercam.monitor.sites.live import advance_site
from weathercam.monitor.station import Station
from weathercam.storage.database.connection import StorageError

CHECK_INTERVAL = timedelta(seconds=5)  # a round is stored after one to two intervals without a new frame
MAX_MISSING_FRACTION = 0.5  # with more cameras missing, the station is more likely to be slow than they are


class PendingRound(NamedTuple):
    site_name: str
    is_first: bool  # the site has no observation
    frame_times: tuple[datetime, ...]  # of each camera's last frame


class RoundDeadline:
    """Call `check_rounds` every CHECK_INTERVAL. It calls `after_commit` with True if an alert was raised."""

    def __init__(self, station: Station, after_commit: Callable[[bool], None]) -> None:
        self._station, self._after_commit = station, after_commit
        self._check_counts: dict[PendingRound, int] = {}

    def check_rounds(self) -> None:
        self._check_counts = {item: self._check_counts.get(item, 0) + 1 for item in _iter_pending_rounds(self._station)}
        for pending, check_count in self._check_counts.items():
            if check_count == 2:  # unchanged for one CHECK_INTERVAL
                with suppress(StorageError):  # the writer logs the outage
                    self._after_commit(_store_round(self._station, pending, MAX_MISSING_FRACTION))


def store_pending_rounds(station: Station, *, include_new_sites: bool) -> None:
    """Store each site's last round, for which no further frame can arrive. The next call retries after an outage."""
    with suppress(StorageError):
        for pending in _iter_pending_rounds(station):
            if include_new_sites or not pending.is_first:
                _store_round(station, pending, max_missing_fraction=1)


def _store_round(station: Station, pending: PendingRound, max_missing_fraction: float) -> bool:
    return advance_site(station, pending.site_name, max(pending.frame_times), max_missing_fraction=max_missing_fraction)


def _iter_pending_rounds(station: Station) -> Iterator[PendingRound]:
    rows = station.list_cameras_if_available() if station.site_configs else []
    last_times = {row.name: row.last_observed_at for row in rows if row.last_observed_at}
    for site in station.site_configs.values():
        frame_times = tuple(last_times[name] for name in site.camera_names if name in last_times)
        stored_until = last_times.get(site.name)
        if frame_times and (not stored_until or max(frame_times) > stored_until):
            yield PendingRound(site.name, not stored_until, frame_times)
