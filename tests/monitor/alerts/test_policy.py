import re
from datetime import datetime, timedelta

import pytest
from support.alerting import drain_alerts
from support.harness import NORTH
from support.web import create_client, extract_text
from support.webhook import Webhook

from weathercam.monitor.alerts import policy, sender
from weathercam.monitor.config.schema import Config
from weathercam.monitor.status.report import build_status_report
from weathercam.monitor.web.routes import alerts as alerts_page

QUIET = {"quiet_hours": "22:00-06:00"}
INTERVAL = timedelta(minutes=5)


class PolicyScenario:
    """One camera in Tokyo and one webhook, on a simulated clock. Each frame is followed by a delivery round."""

    def __init__(self, harness, webhook, monkeypatch):
        self.harness, self.webhook = harness, webhook
        scenario = self

        class SimulatedDatetime(datetime):
            @classmethod
            def now(cls, zone):
                return scenario.now.astimezone(zone)

        for module in (policy, sender, alerts_page):
            monkeypatch.setattr(module, "datetime", SimulatedDatetime)

    def configure(self, *sections):
        """Restart the station with `sections`, which default to the webhook's URL."""
        targets = [{"url": self.webhook.url} | section for section in sections]
        self.harness.configure(cameras=[NORTH | {"timezone": "Asia/Tokyo"}], alerts=targets)

    def set_clock(self, local_time):
        self.now = self.harness.now = datetime.fromisoformat(f"2026-01-{local_time}+09:00")

    def observe(self, *outcomes):
        for outcome in outcomes:
            self.now = self.harness.now
            self.harness.observe(outcome, interval=INTERVAL)
            self.drain()

    def drain(self):
        drain_alerts(self.harness.station)

    def get_page_text(self):
        return extract_text(create_client(self.harness).get("/alerts"))


@pytest.fixture
def scenario(sqlite_harness, monkeypatch):
    with Webhook() as webhook:
        yield PolicyScenario(sqlite_harness, webhook, monkeypatch)


def test_short_event_is_skipped_and_long_event_is_sent_at_min_duration(harness, monkeypatch):
    with Webhook() as webhook, Webhook() as unfiltered:
        scenario = PolicyScenario(harness, webhook, monkeypatch)
        scenario.configure({"min_duration": "30m"}, {"url": unfiltered.url})
        scenario.set_clock("15T12:00")
        # The rain lasts 25 minutes, and its end alert is raised after 35.
        scenario.observe(*["rain"] * 5, *["fog"] * 6)
        assert (webhook.types, unfiltered.types) == ([], ["rain.started", "rain.ended", "fog.started"])
        scenario.observe("fog")
        assert webhook.types == ["fog.started"]
        scenario.observe("clear", "clear", "clear")
    assert webhook.types == ["fog.started", "fog.ended"]


def test_min_duration_applies_to_camera_down(scenario):
    scenario.configure({"min_duration": "35m"})
    scenario.set_clock("15T12:00")
    scenario.observe(*["error"] * 6, *["clear"] * 3, *["error"] * 7)
    assert scenario.webhook.types == []
    scenario.observe("error")
    assert scenario.webhook.types == ["camera.down"]


def test_only_what_still_holds_is_sent_when_quiet_hours_end_across_a_restart(scenario):
    scenario.configure(QUIET | {"name": "duty officer"})
    scenario.set_clock("15T05:28")
    scenario.observe("rain", "rain", "rain", "fog", "fog", "fog", "fog")
    report = build_status_report(scenario.harness.station)
    assert (scenario.webhook.types, report.undelivered, report.problems) == ([], [], ["north is overdue"])
    text = scenario.get_page_text()
    assert "Held duty officer Due 15 Jan 2026, 06:00:00 JST , if it still holds" in text
    assert text.count("Skipped duty officer") == 2
    scenario.configure(QUIET | {"name": "duty officer"})
    scenario.set_clock("15T06:00")
    scenario.drain()
    assert scenario.webhook.types == ["fog.started"]
    assert "Delivered duty officer 15 Jan 2026, 06:00:00 JST" in scenario.get_page_text()


def test_end_of_a_sent_start_is_sent_after_quiet_hours_before_the_next_start(scenario):
    scenario.configure(QUIET)
    scenario.set_clock("15T21:45")
    scenario.observe(*["fog"] * 3, *["clear"] * 3)
    scenario.set_clock("16T05:45")
    scenario.observe(*["fog"] * 3)
    assert scenario.webhook.types == ["fog.started"]
    scenario.observe("fog")
    assert scenario.webhook.types == ["fog.started", "fog.ended", "fog.started"]


def test_start_is_not_released_before_a_restarted_station_observes_again(scenario):
    scenario.configure(QUIET)
    scenario.set_clock("15T23:00")
    scenario.observe(*["fog"] * 3)
    scenario.set_clock("16T09:00")
    scenario.drain()
    scenario.observe("clear")
    assert (scenario.harness.alert_types, scenario.webhook.types) == (["fog.started", "fog.ended"], [])


def test_start_is_not_released_while_flap_suppression_delays_its_end(scenario):
    scenario.configure(QUIET)
    scenario.set_clock("15T04:25")
    scenario.observe(*(["fog"] * 3 + ["clear"] * 3) * 3, "clear", "clear")
    assert (scenario.harness.alert_types[-1], scenario.now.hour, scenario.webhook.types) == ("fog.started", 6, [])


def test_retry_waits_for_the_end_of_quiet_hours_and_the_page_shows_no_past_retry(scenario):
    scenario.webhook.responses = [503]
    scenario.configure(QUIET)
    scenario.set_clock("15T21:45")
    scenario.observe(*["fog"] * 3)
    assert "Next attempt 15 Jan 2026, 21:55:01 JST" in scenario.get_page_text()
    scenario.set_clock("15T21:57")
    assert "The next attempt is due now" in scenario.get_page_text()
    scenario.set_clock("15T22:00")
    scenario.observe(*["clear"] * 3)
    assert len(scenario.webhook.requests) == 1
    scenario.set_clock("16T06:00")
    scenario.drain()
    assert scenario.webhook.types == ["fog.started", "fog.ended"]


def test_held_alert_blocks_no_other_alert_to_the_same_url(scenario):
    scenario.configure({"on": "camera"} | QUIET, {"on": "fog"})
    scenario.set_clock("15T23:00")
    scenario.observe(*["error"] * 6, *["fog"] * 2)
    assert scenario.harness.query("SELECT state FROM deliveries") == [("held",)]
    scenario.configure({"on": "camera", "min_duration": "5h"}, {"on": "fog"})
    scenario.observe("error", "fog")
    assert (scenario.harness.alert_types, scenario.webhook.types) == (["camera.down", "fog.started"], ["fog.started"])


@pytest.mark.parametrize("alert_type", ["fog.started", "fog.ended"])
def test_min_duration_applies_to_a_target_that_takes_one_type(scenario, alert_type):
    scenario.configure({"on": alert_type, "min_duration": "20m"})
    scenario.set_clock("15T12:00")
    scenario.observe(*["fog"] * 3, *["clear"] * 3, *["fog"] * 5, *["clear"] * 3)
    assert [(body["type"], body["data"]["since"]) for body in scenario.webhook.bodies] == [
        (alert_type, "2026-01-15T03:30:00Z")
    ]


def test_held_alert_follows_a_corrected_url_and_stays_held(scenario):
    scenario.configure(QUIET | {"url": f"{scenario.webhook.url}/mistyped"})
    scenario.set_clock("15T05:40")
    scenario.observe(*["fog"] * 3)
    scenario.configure(QUIET)
    scenario.observe("fog")
    assert scenario.webhook.requests == []
    scenario.observe("fog")
    assert [request.path for request in scenario.webhook.requests] == ["/hook"]


def test_end_is_sent_if_any_of_the_starts_that_it_resolves_was_sent(alert_harness, on_each_database):
    url = "http://127.0.0.1:1/hook"
    alert_harness.configure(url)
    alert_harness.enqueue_alerts("camera.down")
    alert_harness.configure({"url": url, "min_duration": "99999d"})
    alert_harness.enqueue_alerts("camera.down", "camera.recovered", "camera.down", "camera.recovered")
    assert alert_harness.states == ["pending", "skipped", "pending", "skipped", "skipped"]


def test_target_names_must_be_unique():
    with pytest.raises(ValueError, match=re.escape('two alert targets are named "ops"')):
        Config(alerts=[{"url": f"http://127.0.0.1:1/{path}", "name": "ops"} for path in "ab"])
