"""The Alerts page: every alert and the state of its deliveries."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from flask import Blueprint, render_template

from weathercam.monitor.alerts.message import format_alert
from weathercam.monitor.alerts.outbox import list_backlogs, list_target_keys
from weathercam.monitor.alerts.sender import compute_retry_delay_s
from weathercam.monitor.alerts.targets import find_subscribers
from weathercam.monitor.config.schema import Config
from weathercam.monitor.web.request_context import get_int_parameter, get_station
from weathercam.storage.repositories import alerts

ALERTS_PER_PAGE = 50

blueprint = Blueprint("alerts", __name__)


@dataclass(frozen=True)
class DeliveryView:
    delivery: alerts.Delivery
    target_name: str
    state: str  # a DeliveryState, or "removed" if the delivery waits for a target that left the config
    next_attempt_at: datetime | None  # None unless it is in the future


@blueprint.get("/alerts")
def show_page() -> str:
    station, before_id = get_station(), get_int_parameter("before")
    with station.database.begin_read() as connection:
        rows = alerts.list_recent_alerts(connection, ALERTS_PER_PAGE + 1, before_id)
        backlogs = list_backlogs(connection, station.config)
    page_rows = [(alert, alert.zone) for alert in rows[:ALERTS_PER_PAGE]]
    return render_template(
        "alerts.html",
        alerts=[(row, zone, format_alert(row.type, json.loads(row.body)["data"], zone)) for row, zone in page_rows],
        backlogs=backlogs,
        before_id=before_id,
        next_before_id=rows[ALERTS_PER_PAGE - 1].id if len(rows) > ALERTS_PER_PAGE else None,
        has_targets=bool(station.config.alerts),
        deliveries={row.id: _list_delivery_views(station.config, row) for row in rows},
    )


def _list_delivery_views(config: Config, alert: alerts.Alert) -> list[DeliveryView]:
    subscribers, views = find_subscribers(config.alerts, alert.camera, alert.type), []
    for delivery in alert.deliveries:
        target, next_attempt_at = subscribers.get(delivery.target), delivery.next_attempt_at
        if delivery.state == "pending" and delivery.last_error:  # the backoff is not stored, so that `once` ignores it
            retry_delay = timedelta(seconds=compute_retry_delay_s(delivery.attempts))
            next_attempt_at = max(next_attempt_at, delivery.attempted_at + retry_delay)
        is_unsent = delivery.state in (*alerts.QUEUED_STATES, *alerts.WAITING_STATES)
        view = DeliveryView(
            delivery,
            target_name=(target and target.name) or delivery.target_name,
            state="removed" if is_unsent and delivery.target not in list_target_keys(config) else delivery.state,
            next_attempt_at=next_attempt_at if next_attempt_at > datetime.now(UTC) else None,
        )
        views.append(view)
    return views
