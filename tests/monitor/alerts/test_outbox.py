import pytest

from weathercam.monitor.config.schema import AlertTargetConfig
from weathercam.storage.repositories import alerts

URL = "http://127.0.0.1:1/hook"
TYPES = ["fog.started", "fog.ended", "snow.started", "camera.down"]


def list_alerts(alert_harness, *page):
    with alert_harness.station.database.begin_read() as connection:
        return alerts.list_recent_alerts(connection, *page)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["fog.started", "fog.ended", "snow.started", "camera.down"]),
        ({"on": ["fog", "rain"]}, ["fog.started", "fog.ended"]),
        ({"on": ["Fog.Started", "snow"]}, ["fog.started", "snow.started"]),
        ({"on": "camera", "cameras": "north"}, ["camera.down"]),
        ({"cameras": ["south"]}, []),
    ],
)
def test_target_receives_subscribed_alerts_and_all_alerts_are_stored(alert_harness, settings, expected):
    alert_harness.configure({"url": URL} | settings)
    alert_harness.enqueue_alerts(*TYPES)
    stored = list_alerts(alert_harness, 10)[::-1]
    assert [alert.type for alert in stored] == TYPES
    assert [alert.type for alert in stored if alert.deliveries] == expected


@pytest.mark.parametrize(
    ("subscription", "suggestion"),
    [("Foggy", '"fog"'), ("cameras", '"camera"'), ("rain.start", "rain.started"), ("all", "list each")],
)
def test_invalid_subscription_is_rejected_with_suggestion(subscription, suggestion):
    with pytest.raises(ValueError, match=suggestion):
        AlertTargetConfig(url=URL, on=[subscription])


def test_duplicate_url_gets_one_delivery(alert_harness):
    alert_harness.configure(URL, {"url": URL, "on": "fog"})
    alert_harness.enqueue_alerts("fog.started")
    assert alert_harness.states == ["pending"]


def test_alerts_are_paginated_newest_first(alert_harness, on_each_database):
    alert_harness.configure(URL)
    alert_harness.enqueue_alerts(*TYPES)
    first_page = list_alerts(alert_harness, 3)
    assert [alert.type for alert in first_page + list_alerts(alert_harness, 3, first_page[-1].id)] == TYPES[::-1]
