"""Invariants of the fault-injection test. Each check yields one message for each violation."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import cycle, islice, pairwise

from benchmarks.drill.cameras import PERMANENT_FAULTS, get_behaviour
from benchmarks.drill.passwords import contains_password
from benchmarks.drill.scenario import DrillResult
from benchmarks.drill.service import ResourceUsage
from benchmarks.drill.snapshot import EpisodeRow
from weathercam.monitor.tracking.auth_backoff import BACKOFF_DELAYS
from weathercam.monitor.tracking.episodes import EpisodeTracker
from weathercam.storage.repositories.observations import EffectiveObservation

ALLOWED_GROWTH = ResourceUsage(memory_mb=10, threads=15, open_files=15)


def check_committed_rows(result: DrillResult) -> Iterator[str]:
    for row in result.committed - set(result.snapshot.rows):
        yield f"lost or changed: {row}"


def check_one_row_per_slot(result: DrillResult) -> Iterator[str]:
    """A gap is allowed around a kill, but not during the database outage."""
    for camera, rows in result.snapshot.group_by_camera().items():
        for before, after in pairwise(row.timestamp_s for row in rows):
            if after <= before:
                yield f"{camera}: slot {after} is duplicated or out of order"
            elif after > before + 1 and not any(before < kill < after + 1 for kill in result.killed_at):
                yield f"{camera}: no row between {before} and {after}"


def check_ok_rows_have_fresh_frames(result: DrillResult) -> Iterator[str]:
    """This also catches a frame that was stored twice, under two times."""
    for camera, count in Counter(row.camera for row in result.snapshot.rows if row.status == "ok").items():
        if count > result.fresh_frame_counts[camera]:
            yield f"{camera}: {count} ok rows from {result.fresh_frame_counts[camera]} fresh frames"


def check_stopped_worker(result: DrillResult) -> Iterator[str]:
    for (camera, timestamp_s), status in result.worker_frame_statuses.items():
        if status in (None, "error"):
            yield f"{camera}: the frame spooled at {timestamp_s} has {'an error row' if status else 'no row'}"


def check_no_database_error_rows(result: DrillResult) -> Iterator[str]:
    for row in result.snapshot.rows:
        if (row.reason or "").startswith("cannot judge"):
            yield f"{row.camera}: {row.reason}"


def check_episodes(result: DrillResult) -> Iterator[str]:
    expected: Counter[EpisodeRow] = Counter()
    for camera, rows in result.snapshot.group_by_camera().items():
        tracker, episodes = EpisodeTracker(), []
        for row in rows:
            at = datetime.fromtimestamp(row.timestamp_s, UTC)
            episodes += tracker.advance(
                EffectiveObservation(at, 1, "live", row.status, row.weather, row.confidence, False, row.is_confirmed)
            )
        for episode in episodes + tracker.open_episodes:
            start_s = int(episode.started_at.timestamp())
            expected[EpisodeRow(camera, episode.weather, start_s, is_open=not episode.end_reason)] += 1
    stored = Counter(result.snapshot.episodes)
    yield from (f"lost: {span}" for span in expected - stored)
    yield from (f"duplicated or unexpected: {span}" for span in stored - expected)


def check_alert_delivery(result: DrillResult) -> Iterator[str]:
    for received in result.received:
        yield from (f"{key} never arrived" for key in result.due_alerts - set(dict(received)))
        yield from (f"{key} is not as stored" for key, body in received if result.snapshot.alerts.get(key) != body)


def check_alert_order(result: DrillResult) -> Iterator[str]:
    """Start and end alerts must alternate at each receiver, after deduplication by id."""
    for received in result.received:
        transitions: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for alert in map(json.loads, dict(received).values()):
            subject, change = alert["type"].split(".")
            transitions[alert["data"]["camera"], subject].append(change)
        for (camera, subject), changes in transitions.items():
            expected_cycle = ["down", "recovered"] if subject == "camera" else ["started", "ended"]
            expected_count = 1 if get_behaviour(camera) in PERMANENT_FAULTS else len(changes)
            if changes != list(islice(cycle(expected_cycle), expected_count)):
                yield f"{camera}: {subject} {', '.join(changes)}"


def check_auth_backoff(result: DrillResult) -> Iterator[str]:
    """Each kill may lose authentication failures that were not yet committed."""
    for camera, attempt_count in result.requests.items():
        if get_behaviour(camera) == "unauthorized" and attempt_count > len(BACKOFF_DELAYS) + 2 * len(result.killed_at):
            yield f"{camera}: {attempt_count} logins"


def check_password_redaction(result: DrillResult) -> Iterator[str]:
    yield from (f"in the {source}" for source, content in result.texts.items() if contains_password(content))


def check_resource_growth(result: DrillResult) -> Iterator[str]:
    minima = compute_usage_minima(result.usage)
    for name, early, late, allowed in zip(ResourceUsage._fields, *minima, ALLOWED_GROWTH, strict=True):
        if late - early > allowed:
            yield f"{name} grew from {early} to {late}"


def check_clean_exit(result: DrillResult) -> Iterator[str]:
    if b"Traceback" in result.texts["log"]:
        yield "the log has a traceback"
    if result.exit_code:
        yield f"exit code after SIGTERM: {result.exit_code}"


def compute_usage_minima(usage: list[ResourceUsage]) -> tuple[ResourceUsage, ResourceUsage]:
    """Return the minima of the second and last quarters of `usage`. A leak raises the minimum; a spike does not."""
    quarter = len(usage) // 4
    parts = usage[quarter : 2 * quarter], usage[-quarter:]
    early, late = (ResourceUsage(*map(min, zip(*part, strict=True))) for part in parts)
    return early, late


CHECKS = (
    check_committed_rows,
    check_one_row_per_slot,
    check_ok_rows_have_fresh_frames,
    check_stopped_worker,
    check_no_database_error_rows,
    check_episodes,
    check_alert_delivery,
    check_alert_order,
    check_auth_backoff,
    check_password_redaction,
    check_resource_growth,
    check_clean_exit,
)
