"""Selects the transport for a target's URL and enforces the delivery timeout."""

import re
from collections.abc import Callable
from functools import partial

from weathercam.monitor.alerts.message import DeliveryError, Message
from weathercam.monitor.alerts.transports import webhook
from weathercam.monitor.common.concurrency import call_with_timeout
from weathercam.monitor.config.schema import AlertTargetConfig

DELIVERY_TIMEOUT_S = 30
_SLACK_URL = re.compile(r"https://hooks\.slack(-gov)?\.com/", re.IGNORECASE)
_DISCORD_URL = re.compile(r"https://(?:\w+\.)?discord(?:app)?\.com/api(?:/v\d+)?/webhooks/(\d+/[\w-]+)", re.IGNORECASE)


def send_message(target: AlertTargetConfig, message: Message, on_poll: Callable[[], None] = lambda: None) -> None:
    """Send `message`, or raise DeliveryError. See `run_with_timeout` for `on_poll`."""
    if url := to_apprise_url(target.url):
        from weathercam.monitor.alerts.transports.apprise import send_notification

        task = partial(send_notification, url, message)
    else:
        task = partial(webhook.post_message, target, message)
    run_with_timeout((target.url, message.id), task, on_poll)


def to_apprise_url(url: str) -> str | None:
    """Return None for a JSON webhook. Slack and Discord URLs are HTTPS too, but require their own body formats."""
    if discord := _DISCORD_URL.match(url):
        thread = re.search(r"[?&]thread_id=(\d+)", url)
        return f"discord://{discord[1]}" + (f"?thread={thread[1]}" if thread else "")
    return url if _SLACK_URL.match(url) or not url.startswith(("http://", "https://")) else None


def run_with_timeout(
    key: tuple[str, str], task: Callable[[], None], on_poll: Callable[[], None] = lambda: None
) -> None:
    """Run `task` for at most DELIVERY_TIMEOUT_S, calling `on_poll` twice a second. Raises DeliveryError.

    A retry of the same `key` waits for the call that timed out, so a slow target does not get the message twice.
    """
    try:
        future = call_with_timeout(task, key=key, timeout_s=DELIVERY_TIMEOUT_S, on_poll=on_poll, reuse_late_result=True)
    except TimeoutError:
        raise DeliveryError(f"delivery timed out: no response within {DELIVERY_TIMEOUT_S} s", "unavailable") from None
    if isinstance(error := future.exception(), DeliveryError):
        raise error
    if error:  # its message may quote the URL
        raise DeliveryError(f"sending failed with {type(error).__name__}")
