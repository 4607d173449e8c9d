"""Delivers one target's alerts in order, with retries and exponential backoff.

The process that holds the lease on the oldest delivery is the target's only sender. Delivery is at least once: a crash
between the target's acknowledgement and the database update repeats the message, with the same id.
"""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from threading import Event

from weathercam.monitor.alerts.message import DeliveryError, FailureCause, Message
from weathercam.monitor.alerts.policy import compute_due_time
from weathercam.monitor.alerts.targets import find_subscribers
from weathercam.monitor.alerts.transports import send_message
from weathercam.monitor.config.schema import AlertTargetConfig
from weathercam.storage.database.connection import Database, StorageError
from weathercam.storage.repositories import alerts
from weathercam.storage.repositories.alerts import Delivery, DeliveryState
from weathercam.storage.repositories.images import ImageStore

LEASE_S = 6  # renewed while sending; a killed sender blocks its target for this long
INITIAL_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 1, 60
MAX_ATTEMPTS = 4320  # three days at MAX_RETRY_DELAY_S
# A poison message is one that the target never accepts. After every N attempts that fail with one of these causes, up
# to POISON_CHECK_DEPTH later messages are sent, to distinguish a poison message from a failing target.
POISON_CHECK_INTERVALS: dict[FailureCause, int] = {"rejected": 3, "unknown": 10}
POISON_CHECK_DEPTH = 20
TERMINAL_STATES: dict[FailureCause, DeliveryState] = {"gone": "stopped", "partial": "failed"}

log = logging.getLogger(__name__)


class AlertSender:
    def __init__(
        self, database: Database, image_store: ImageStore, sections: Sequence[AlertTargetConfig], stop_event: Event
    ) -> None:
        """`sections` are the [[alerts]] sections that have the target's URL."""
        self._database, self._image_store, self._stop_event = database, image_store, stop_event
        self._sections, self._target = sections, sections[0]
        self._leased_at = 0.0

    def send_next(self) -> float | None:
        """Attempt the oldest delivery. Return the seconds to wait before the next call, or None if none is pending."""
        with self._database.begin_read() as connection:
            queue = alerts.list_queued_deliveries(connection, self._target.key, 1 + POISON_CHECK_DEPTH)
        if not queue or queue[0].state == "stopped":
            return None
        head = _defer_delivery(replace(queue[0], state="pending", attempts=queue[0].attempts + 1), LEASE_S)
        if not (_is_due(queue[0]) and self._compare_and_swap(queue[0], head)):
            return INITIAL_RETRY_DELAY_S
        self._leased_at = time.monotonic()
        error = self._send_delivery(head, head)
        check_interval = error and POISON_CHECK_INTERVALS.get(error.cause)
        if check_interval and head.attempts % check_interval == 0 and self._skip_poison_messages(head, queue[1:]):
            return 0
        if self._record_outcome(head, error, is_final=head.attempts >= MAX_ATTEMPTS) != "pending":
            return 0
        return compute_retry_delay_s(head.attempts)

    def _skip_poison_messages(self, head: Delivery, later: list[Delivery]) -> bool:
        """If the target accepts one of `later`, make a final attempt at each delivery before it and return True."""
        for index, delivery in enumerate(later):
            error = self._send_delivery(delivery, head)
            if not error or error.cause == "partial":
                self._record_outcome(delivery, error)
                for skipped in [head, *later[:index]]:
                    error = self._send_delivery(skipped, head)
                    is_poison = error is not None and error.cause in POISON_CHECK_INTERVALS
                    self._record_outcome(skipped, error, is_final=is_poison)
                return True
            if error.cause not in POISON_CHECK_INTERVALS:
                break
        return False

    def _send_delivery(self, delivery: Delivery, head: Delivery) -> DeliveryError | None:
        """Send `delivery` while renewing the lease on `head`, and return the error if it fails."""
        with self._database.begin_read() as connection:
            alert = alerts.get_alert(connection, delivery.alert_id)
        jpeg = self._image_store.read_image(alert.camera_id, alert.observed_at) if alert.observed_at else None
        zone = alert.zone
        section = find_subscribers(self._sections, alert.camera, alert.type).get(delivery.target, self._target)
        due_at = compute_due_time(section, alert.created_at, json.loads(alert.body)["data"], zone)
        message = Message(alert.message_id, alert.body, zone, jpeg, due_at)
        try:
            send_message(self._target, message, on_poll=lambda: self._renew_lease(head))
        except DeliveryError as error:
            if head.attempts.bit_count() == 1:  # attempts 1, 2, 4, ...: an unreachable target must not flood the log
                log.warning("%s for %s did not reach %s: %s", alert.type, alert.camera, head.target_name, error)
            return error
        log.info("%s for %s reached %s", alert.type, alert.camera, head.target_name)
        return None

    def _renew_lease(self, head: Delivery) -> None:
        if time.monotonic() - self._leased_at > LEASE_S / 3:
            with suppress(StorageError):
                self._compare_and_swap(head, _defer_delivery(head, LEASE_S))
                self._leased_at = time.monotonic()

    def _record_outcome(self, delivery: Delivery, error: DeliveryError | None, is_final: bool = False) -> DeliveryState:
        """Store the outcome, retrying through a database outage, since a lost outcome causes a duplicate alert."""
        if not error:
            outcome = replace(delivery, state="delivered", delivered_at=datetime.now(UTC), last_error=None)
        else:
            state = TERMINAL_STATES.get(error.cause, "failed" if is_final else "pending")
            outcome = _defer_delivery(replace(delivery, state=state, last_error=str(error)), error.retry_after_s)
        while True:
            with suppress(StorageError):
                self._compare_and_swap(delivery, outcome)
                break
            if self._stop_event.wait(INITIAL_RETRY_DELAY_S):
                break
        return outcome.state

    def _compare_and_swap(self, old: Delivery, new: Delivery) -> bool:
        with self._database.begin_write() as connection:
            is_updated = alerts.update_delivery(connection, old, new)
            if is_updated and new.state == "stopped":
                alerts.set_delivery_states(connection, new.target, ["pending"], "stopped")
        return is_updated


def compute_retry_delay_s(attempt_count: int) -> float:
    return min(INITIAL_RETRY_DELAY_S * 2.0 ** min(attempt_count - 1, 16), MAX_RETRY_DELAY_S)


def _is_due(delivery: Delivery) -> bool:
    """True if `next_attempt_at` has passed, or the system clock was set back to before `attempted_at`."""
    return not delivery.attempted_at - timedelta(seconds=LEASE_S) <= datetime.now(UTC) < delivery.next_attempt_at


def _defer_delivery(delivery: Delivery, delay_s: float) -> Delivery:
    now = datetime.now(UTC)
    padded_delay_s = delay_s + 1 if delay_s else 0  # the database truncates timestamps to seconds
    return replace(delivery, attempted_at=now, next_attempt_at=now + timedelta(seconds=padded_delay_s))
