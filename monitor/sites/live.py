"""Stores a site's live rounds and raises its alerts, after its cameras' observations have been committed.

It reads everything from the database under the site's row lock, and is idempotent, so any process may call it.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from weathercam.monitor.alerts.outbox import enqueue_alert
from weathercam.monitor.common.clock import MAX_CLOCK_SKEW
from weathercam.monitor.config.sites import SiteConfig
from weathercam.monitor.sites import record
from weathercam.monitor.sites.classification import SiteClassifier
from weathercam.monitor.sites.health_alerts import MemberHealth, update_health_alerts
from weathercam.monitor.sites.rounds import MAX_FRAME_AGE, Round, iter_rounds
from weathercam.monitor.sites.weather_alerts import collect_weather_alerts, list_patchy_frames
from weathercam.monitor.station import Station
from weathercam.monitor.tracking.camera_state import load_state, save_state
from weathercam.monitor.tracking.live import find_overlap_start, save_live_episodes
from weathercam.monitor.tracking.rebuild import get_horizon, lock_intact_camera
from weathercam.recognition.classes import FOG, Status
from weathercam.storage.database.connection import LIVE_TIMEOUT_S, StorageError
from weathercam.storage.database.tables import ORIGIN_LIVE
from weathercam.storage.repositories import cameras, closed_months, observations, sites, totals
from weathercam.storage.repositories.sites import Frame

CATCH_UP_INTERVAL_COUNT = 3  # older frames are history, which only a rebuild combines, and raise no alert

log = logging.getLogger(__name__)


def advance_site(station: Station, site_name: str, since: datetime, *, max_missing_fraction: float = 0) -> bool:
    """Store the rounds that are complete after frames from `since` were stored. Return True if an alert was raised.

    The last round counts as complete if it lacks at most `max_missing_fraction` of the expected cameras. Any error but
    StorageError is only logged, so that a site cannot stop the observation of its cameras.
    """
    try:
        with station.database.begin_write(timeout_s=LIVE_TIMEOUT_S) as connection:
            return _SiteUpdate(connection, station, station.site_configs[site_name]).run(since, max_missing_fraction)
    except StorageError:
        raise
    except Exception:
        log.exception("%s: cannot combine the observations of the site's cameras", site_name)
        return False


class _SiteUpdate:
    """One transaction on one site."""

    def __init__(self, connection: Connection, station: Station, config: SiteConfig) -> None:
        self._connection, self._station, self._config = connection, station, config
        self._site = lock_intact_camera(connection, station.camera_ids[config.name], config.timezone)
        self._state = load_state(self._site)
        self._members = cameras.list_cameras(connection, config.camera_names)
        self._has_alerts = False

    def run(self, since: datetime, max_missing_fraction: float) -> bool:
        # A later time shows that the clock was set back, and that the row has not been written since.
        max_time = max(since, datetime.now(UTC)) + MAX_CLOCK_SKEW
        last_times = [row.last_observed_at for row in self._members if row.last_observed_at]
        until = max((time for time in last_times if time <= max_time), default=since)
        stored_until, start = self._site.last_observed_at, since - CATCH_UP_INTERVAL_COUNT * self._config.interval
        if stored_until and stored_until > max_time:
            stored_until, start = None, since
        elif stored_until:
            start = max(start, min(self._state.site.round_started_at or stored_until, stored_until))

        frames = self._list_live_frames(start, until)
        rounds = [item for item in iter_rounds(frames, start) if not stored_until or item.started_at > stored_until]
        if rounds:
            previous_time = rounds[-2].observed_at if len(rounds) > 1 else stored_until
            previous_time = previous_time if previous_time and previous_time >= start else None
            missing_count = self._count_missing_cameras(rounds[-1], frames, previous_time)
            if missing_count > max_missing_fraction * (missing_count + len(rounds[-1].camera_ids)):
                rounds.pop()
        if rounds:
            self._store_rounds(rounds)
        if rounds or any(frame.observation.status not in (Status.OK, Status.NIGHT) for frame in frames):
            self._report_health(frames, until)
        if rounds or self._has_alerts:
            save_state(self._connection, self._site.id, self._state, last_observed_at=self._site.last_observed_at)
        return self._has_alerts

    def _list_live_frames(self, start: datetime, until: datetime) -> list[Frame]:
        max_age = min(max(camera.interval for camera in self._config.cameras), MAX_FRAME_AGE)
        frames = sites.list_frames(self._connection, [row.id for row in self._members], start - max_age, until)
        return [frame for frame in frames if frame.observation.origin == ORIGIN_LIVE]

    def _count_missing_cameras(self, site_round: Round, frames: Sequence[Frame], previous_time: datetime | None) -> int:
        """Count the cameras that `site_round` waits for. `previous_time` is None if no round directly precedes it.

        It never waits for a camera that is muted, is not due, or missed the previous round. It waits for one whose
        last capture failed only if every other did too.
        """
        latest = {frame.camera_id: frame.observation for frame in frames}
        expected_ids = set()
        for row in self._members:
            if row.id in site_round.camera_ids or row.is_muted(site_round.started_at):
                continue
            if observation := latest.get(row.id):
                due_at = observation.observed_at + timedelta(seconds=observation.interval_s)
                is_slower = self._station.camera_configs[row.name].interval > self._config.interval
                is_due = not is_slower or due_at < site_round.started_at + self._config.interval / 2
                if is_due and not (previous_time and due_at <= previous_time):
                    expected_ids.add(row.id)
            elif not previous_time:
                expected_ids.add(row.id)
        failed_ids = {camera_id for camera_id, observation in latest.items() if observation.status == Status.ERROR}
        has_working_camera = bool((expected_ids | site_round.camera_ids) - failed_ids)
        return len(expected_ids - failed_ids if has_working_camera else expected_ids)

    def _store_rounds(self, rounds: Sequence[Round]) -> None:
        connection, site_id = self._connection, self._site.id
        first, last = rounds[0].observed_at, rounds[-1].observed_at
        used_times = observations.get_observation_times(connection, site_id, first, last)  # from before a clock reset
        months = closed_months.list_closed_months(connection, site_id, first)
        thresholds = self._station.model.manifest.entry_thresholds
        classifier = SiteClassifier(thresholds, record.load_smoothing(connection, site_id), ORIGIN_LIVE)
        for site_round in rounds:
            is_closed = closed_months.find_month(months, site_round.observed_at)
            if site_round.observed_at not in used_times and not is_closed:
                self._store_round(site_round, classifier)
        record.save_smoothing(connection, site_id, classifier.smoothing)

    def _store_round(self, site_round: Round, classifier: SiteClassifier) -> None:
        connection, site, state, observed_at = self._connection, self._site, self._state, site_round.observed_at
        result = classifier.classify_round(site_round)
        observation, horizon = result.observation, get_horizon(observed_at)
        if overlap_start := find_overlap_start(connection, site, observed_at, horizon):
            state.start_capture_tracker(observed_at)
        with totals.update_totals(connection, site, observed_at, observed_at):
            [observation_id] = observations.insert_observations(connection, site, [observation])
        ended = state.apply_observation(observation, auth_backoff=None)
        save_live_episodes(connection, site, state, observation, ended, overlap_start=overlap_start, horizon=horizon)
        self._site, state.site.round_started_at = replace(site, last_observed_at=observed_at), site_round.started_at

        names, image_frames = {row.id: row.name for row in self._members}, result.agreeing_frames
        alerts = collect_weather_alerts(state, site_round, result, ended, names, muted=site.is_muted(observed_at))
        for alert_type, payload in alerts:
            enqueue_alert(connection, self._station.config, site, alert_type, observed_at, payload, observation_id)
            if alert_type == f"{FOG}.started" and payload["patchy"]:
                image_frames = list_patchy_frames(state, site_round)
        record.copy_image(connection, self._station, image_frames, Frame(observation_id, site.id, observation))
        self._has_alerts |= bool(alerts)
        log.info("%s: %s%s", site.name, observation, "".join(f", alert {alert_type}" for alert_type, _ in alerts))

    def _report_health(self, frames: Sequence[Frame], now: datetime) -> None:
        if self._site.is_muted(now):
            return
        configs, latest_ids = self._station.camera_configs, {frame.camera_id: frame.id for frame in frames}
        members = [MemberHealth.from_row(row, configs[row.name].interval) for row in self._members]
        for subject, alert_type, payload in update_health_alerts(self._site, self._state.site, members, now):
            observation_id = latest_ids.get(subject.id)
            enqueue_alert(self._connection, self._station.config, subject, alert_type, now, payload, observation_id)
            self._has_alerts = True
            log.info("%s: alert %s for %s", self._site.name, alert_type, ", ".join(payload["cameras"]))
