"""A short run of the fault-injection test, and proof that each of its checks can fail."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from support.servers import require_program

from benchmarks.drill import checks
from benchmarks.drill.passwords import BASIC_TOKEN, ENCODED_PASSWORD
from benchmarks.drill.scenario import DrillOptions, DrillResult, run_drill
from benchmarks.drill.service import ResourceUsage
from benchmarks.drill.snapshot import DatabaseSnapshot, EpisodeRow, ObservationRow

FOG = [ObservationRow("healthy-1", timestamp_s, timestamp_s, "ok", None, "fog", 0.9) for timestamp_s in (1, 2, 3)]
FOG_EPISODE = EpisodeRow("healthy-1", "fog", 1, True)
STARTED = json.dumps({"type": "fog.started", "data": {"camera": "healthy-1"}})
CLEAN = DrillResult(
    DatabaseSnapshot(FOG, [FOG_EPISODE], {"a": STARTED}),
    committed=set(FOG),
    due_alerts={"a"},
    received=[[("a", STARTED), ("a", STARTED)]],
    usage=[ResourceUsage(200, 20, 20)] * 8,
    texts={"log": b""},
    fresh_frame_counts=Counter({"healthy-1": 3}),
)


def run_checks(result):
    return {check: failures for check in checks.CHECKS if (failures := list(check(result)))}


def test_station_passes_short_fault_injection_run(database_url, tmp_path):
    if database_url:
        require_program("pgbouncer")
    result = run_drill(DrillOptions(cameras=12, faulty=10, seconds=12, kills=2, database=database_url), tmp_path)
    assert result.committed
    assert run_checks(result) == {}


@pytest.mark.parametrize(
    ("check", "changes"),
    [
        (checks.check_committed_rows, {"snapshot": replace(CLEAN.snapshot, rows=FOG[:2])}),
        (checks.check_one_row_per_slot, {"snapshot": replace(CLEAN.snapshot, rows=[*FOG, FOG[2]])}),
        (checks.check_one_row_per_slot, {"snapshot": replace(CLEAN.snapshot, rows=FOG[::2]), "killed_at": [9.0]}),
        (checks.check_ok_rows_have_fresh_frames, {"fresh_frame_counts": Counter({"healthy-1": 2})}),
        (checks.check_episodes, {"snapshot": replace(CLEAN.snapshot, episodes=[])}),
        (checks.check_episodes, {"snapshot": replace(CLEAN.snapshot, episodes=[FOG_EPISODE] * 2)}),
        (checks.check_stopped_worker, {"worker_frame_statuses": {("healthy-1", 1): "error"}}),
        (
            checks.check_no_database_error_rows,
            {"snapshot": replace(CLEAN.snapshot, rows=[FOG[0]._replace(reason="cannot judge the picture")])},
        ),
        (checks.check_alert_delivery, {"received": [*CLEAN.received, []]}),
        (checks.check_alert_order, {"received": [[("a", STARTED), ("b", STARTED)]]}),
        (checks.check_auth_backoff, {"requests": Counter({"unauthorized-1": 5})}),
        (checks.check_password_redaction, {"texts": {"log": ENCODED_PASSWORD.encode()}}),
        (checks.check_password_redaction, {"texts": {"log": b"", "page /": BASIC_TOKEN.encode()}}),
        (checks.check_resource_growth, {"usage": [ResourceUsage(200, 20, 20 + 5 * step) for step in range(8)]}),
        (checks.check_clean_exit, {"exit_code": 1}),
    ],
)
def test_each_check_detects_its_fault(check, changes):
    assert run_checks(CLEAN) == {}
    assert check in run_checks(replace(CLEAN, **changes))
