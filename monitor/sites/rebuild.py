"""Recomputes a site's record from the stored observations of its cameras. It raises no alerts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import batched

from sqlalchemy import Connection

from weathercam.monitor.common.clock import SECOND
from weathercam.monitor.sites import record
from weathercam.monitor.sites.classification import RoundResult, SiteClassifier
from weathercam.monitor.sites.rounds import MAX_FRAME_AGE, Round, iter_rounds
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.camera_state import load_state, save_state
from weathercam.monitor.tracking.rebuild import get_horizon, lock_intact_camera, modify_history
from weathercam.recognition.models.smoothing import SmoothingState
from weathercam.storage.database.connection import BULK_TIMEOUT_S
from weathercam.storage.database.tables import ORIGIN_LIVE, ORIGIN_REBUILD
from weathercam.storage.repositories import cameras, closed_months, observations, sites
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.sites import Frame

type RoundResults = Mapping[datetime, RoundResult]  # by `observed_at`

WARM_UP_ROW_COUNT = 30  # reread before a change; the weight of earlier rounds in the smoothing is then below 1e-9


def rebuild_site_of_camera(station: Station, camera_name: str, first: datetime, last: datetime) -> None:
    """Update the camera's site, if it has one, after frames from `first` to `last` were added or removed."""
    if (config := station.camera_configs.get(camera_name)) and config.site:
        _SiteRebuild(station, config.site, keep_first_reports=False).run(first, last)


def rebuild_site(station: Station, site_name: str) -> int:
    """Recompute the whole record, keeping what was first reported. Return the number of rows that changed."""
    rebuild = _SiteRebuild(station, site_name, keep_first_reports=True)
    with station.database.begin_read() as connection:
        ranges = [observations.get_time_range(connection, camera_id) for camera_id in rebuild.camera_ids]
    if times := [time for time_range in ranges for time in time_range or ()]:
        rebuild.run(min(times), max(times))
    return rebuild.changed_count


class _SiteRebuild:
    """Reads and writes each page of frames in one transaction, so that concurrent replays and `run` are safe."""

    def __init__(self, station: Station, site_name: str, *, keep_first_reports: bool) -> None:
        self._station, self._keep_first_reports = station, keep_first_reports
        self._site_id, camera_names = (
            station.register_camera(site_name).id,
            station.site_configs[site_name].camera_names,
        )
        with station.database.begin_read() as connection:
            rows = cameras.list_cameras(connection)
        removed_rows = [row for row in rows if row.site_id == self._site_id and row.name not in station.camera_configs]
        self.camera_ids = [row.id for row in rows if row.name in camera_names] + [row.id for row in removed_rows]
        self._classifier = SiteClassifier(station.model.manifest.entry_thresholds, SmoothingState(), ORIGIN_REBUILD)
        self.changed_count = 0

    def run(self, first: datetime, last: datetime) -> None:
        """Continue after `last` until a page has no change, since each round depends on earlier ones."""
        write_from = first - MAX_FRAME_AGE
        with self._station.database.begin_read() as connection:
            start = observations.get_time_before(connection, self._site_id, write_from, WARM_UP_ROW_COUNT)
        page_start: datetime | None = start - MAX_FRAME_AGE
        while page_start:
            previous_count, is_after_change = self.changed_count, page_start > last + MAX_FRAME_AGE
            with self._station.database.begin_write(timeout_s=BULK_TIMEOUT_S) as connection:
                page_start = self._rebuild_page(connection, page_start, write_from)
            if is_after_change and self.changed_count == previous_count:
                return

    def _rebuild_page(self, connection: Connection, start: datetime, write_from: datetime) -> datetime | None:
        """Return the start of the next page, or None after the last."""
        site, horizon = lock_intact_camera(connection, self._site_id), get_horizon()
        page_ends = (observations.find_page_end(connection, camera_id, start) for camera_id in self.camera_ids)
        page_end = min([horizon, *filter(None, page_ends)])
        frames = sites.list_frames(connection, self.camera_ids, start - MAX_FRAME_AGE, page_end)
        rounds, next_start = list(iter_rounds(frames, start)), None
        if page_end < horizon:  # the last round may continue on the next page
            next_start = rounds.pop().started_at if len(rounds) > 1 else page_end + SECOND
        results = {site_round.observed_at: self._classifier.classify_round(site_round) for site_round in rounds}
        self._write_results(connection, site, results, max(start, write_from), (next_start or horizon) - SECOND)
        if rounds and rounds[-1].observed_at >= write_from:
            self._save_live_state(connection, rounds[-1])
        return next_start

    def _write_results(
        self, connection: Connection, site: CameraRow, results: RoundResults, first: datetime, last: datetime
    ) -> None:
        """Make the site's rows from `first` to `last` equal to `results`, except in closed months."""
        months = closed_months.list_closed_months(connection, site.id, first)
        stored = {row.observation.observed_at: row for row in sites.list_frames(connection, [site.id], first, last)}
        changed_times = sorted(
            time
            for time in stored.keys() | results.keys()
            if time >= first
            and not closed_months.find_month(months, time)
            and not _is_unchanged(stored.get(time), results.get(time))
        )
        if not changed_times:
            return
        with modify_history(connection, site, changed_times[0], changed_times[-1]):
            self._delete_rows(connection, [time for time in changed_times if time not in results])
            new_times = [time for time in changed_times if time not in stored]
            new_ids = observations.insert_observations(connection, site, [results[t].observation for t in new_times])
            updated = {time: stored[time] for time in changed_times if time in stored and time in results}
            self._update_rows(connection, updated, results)
        row_ids = dict(zip(new_times, new_ids, strict=True)) | {time: row.id for time, row in updated.items()}
        for time, row_id in row_ids.items():
            observation, agreeing_frames = results[time]
            record.copy_image(connection, self._station, agreeing_frames, Frame(row_id, site.id, observation))
        self.changed_count += len(row_ids)

    def _delete_rows(self, connection: Connection, times: Sequence[datetime]) -> None:
        for batch in batched(times, observations.PAGE_ROWS, strict=False):
            for time in observations.delete_observations(connection, self._site_id, batch):
                self._station.image_store.delete_file(self._site_id, time)
                self.changed_count += 1

    def _update_rows(self, connection: Connection, rows: Mapping[datetime, Frame], results: RoundResults) -> None:
        """A replay replaces the first reports of earlier replays, so that the order of cameras does not matter."""
        for origin in (ORIGIN_LIVE, ORIGIN_REBUILD):
            by_id = {
                row.id: results[time].observation for time, row in rows.items() if row.observation.origin == origin
            }
            is_replaced = origin == ORIGIN_REBUILD and not self._keep_first_reports
            observations.update_observations(connection, by_id, replace_first_report=is_replaced)

    def _save_live_state(self, connection: Connection, last_round: Round) -> None:
        """Let live rounds continue from `last_round`, unless the site has a later observation."""
        site = cameras.lock_camera(connection, self._site_id)
        if not site.last_observed_at or site.last_observed_at <= last_round.observed_at:
            state = load_state(site)
            state.site.round_started_at = last_round.started_at
            state.stage = self._classifier.stage or state.stage
            save_state(connection, site.id, state, last_observed_at=last_round.observed_at)
            record.save_smoothing(connection, site.id, self._classifier.smoothing)


def _is_unchanged(row: Frame | None, result: RoundResult | None) -> bool:
    return bool(row and result and row.observation == replace(result.observation, origin=row.observation.origin))
