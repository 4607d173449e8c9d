import pytest
from support.webhook import Webhook

from weathercam.monitor.status.report import build_status_report


@pytest.mark.parametrize("status", [404, 410])
def test_waiting_alerts_go_to_the_corrected_url_and_are_reported_until_then(alert_harness, on_each_database, status):
    with Webhook(status=status) as mistyped, Webhook() as corrected, Webhook() as unchanged:
        alert_harness.configure(mistyped.url, unchanged.url)
        alert_harness.enqueue_alerts("fog.started", "rain.started")
        alert_harness.drain()
        station = alert_harness.configure(unchanged.url, corrected.url)
        assert "target 1 (http) is failing" in build_status_report(station).problems
        alert_harness.enqueue_alerts("fog.started")
        alert_harness.drain()
    assert corrected.types == unchanged.types == ["fog.started", "rain.started", "fog.started"]
    assert build_status_report(station).undelivered == []


def test_alerts_of_a_removed_target_do_not_go_to_one_that_does_not_subscribe(alert_harness):
    with Webhook() as removed, Webhook() as added:
        alert_harness.configure(removed.url)
        alert_harness.enqueue_alerts("fog.started")
        alert_harness.configure({"url": added.url, "cameras": ["south"]})
        alert_harness.drain()
    assert (added.requests, alert_harness.states) == ([], ["pending"])
