"""Duplicate, late and misdated results."""

from datetime import UTC, datetime, timedelta

from support.harness import START

from weathercam.monitor.pipeline.acquisition import acquire_frame
from weathercam.monitor.service.scheduler import get_latest_slot

INTERVAL = timedelta(minutes=5)


def test_duplicate_slot_is_stored_once(harness):
    harness.observe("fog", "fog", "fog")
    harness.observe("fog", "fog", "fog", start=START)
    assert (len(harness.export_rows()), harness.alert_types) == (3, ["fog.started"])


def test_late_frame_is_stored_in_time_order(harness):
    harness.observe("clear")
    harness.observe("clear", start=START + 2 * INTERVAL)
    harness.observe("rain", start=START + INTERVAL)
    assert [row["weather"] for row in harness.export_rows()] == ["clear", "rain", "clear"]


def test_observations_and_alerts_continue_after_clock_is_set_back(harness):
    now = get_latest_slot(datetime.now(UTC), INTERVAL)
    harness.observe(*["clear"] * 12, start=now - 2 * INTERVAL)
    harness.observe("fog", "fog", "fog", start=now - 2 * INTERVAL)
    assert (len(harness.export_rows()), harness.alert_types) == (15, ["fog.started"])


def test_alerts_continue_after_clock_jumps_ten_years_and_back(harness):
    harness.observe("clear", start=datetime.now(UTC).replace(microsecond=0) + timedelta(days=3650))
    harness.observe("fog", "fog", "fog", start=START)
    assert harness.alert_types == ["fog.started"]


def test_slot_is_missed_when_it_exceeds_grace_period(sqlite_harness):
    station = sqlite_harness.station
    result = acquire_frame(station.model, station.camera_configs["north"], datetime.now(UTC) - 2 * INTERVAL, None)
    assert result.outcome.reason.startswith("missed")
