"""Chat, e-mail and push notifications through Apprise."""

import json
import logging
import re
from datetime import UTC, datetime
from urllib.parse import unquote

import apprise
from apprise.attachment.memory import AttachMemory

from weathercam.monitor.alerts.message import DeliveryError, Message, format_notification
from weathercam.monitor.alerts.transports.response_recorder import record_responses
from weathercam.monitor.alerts.transports.webhook import convert_error_response
from weathercam.monitor.config.redaction import MIN_SECRET_LENGTH, REDACTED

# Many services parse mentions, links and emphasis in plain text, and they share no escape syntax. A character's
# full-width form looks similar and is markup in none of them. "A @ B" and "north_gate" do not match.
_MARKUP_PATTERN = re.compile(r"[@<](?=\S)|[*~`\\]|\](?=\()|\|(?=\|)|:(?=//)|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH_OFFSET = 0xFEE0
SERVICES_GONE_ON_404 = ("Discord", "Slack")  # their response for a deleted webhook

# Only Apprise's log reports partial delivery and non-HTTP failures. It quotes URLs, so it must not propagate.
apprise.logger.setLevel(logging.INFO)
apprise.logger.propagate = False


def create_service(url: str) -> apprise.NotifyBase:
    # With service_timeout=0 Apprise sends in the calling thread; in its shared pool a blocked target delays the others.
    asset = apprise.AppriseAsset(app_id="weathercam", app_desc="weathercam", async_mode=False, service_timeout=0)
    service = apprise.Apprise.instantiate(url, asset=asset)
    if service is None:
        raise DeliveryError("Apprise cannot use this URL; compare it with the service's page in Apprise's docs")
    return service


def send_notification(url: str, message: Message) -> None:
    service = create_service(url)
    notification = format_notification(json.loads(message.body), message.zone, datetime.now(UTC), message.due_at)
    title, text = map(_escape_markup, notification)
    attachment = None
    if message.jpeg and service.attachment_support:
        attachment = AttachMemory(message.jpeg, name="frame.jpg", mimetype="image/jpeg")
    notifier = apprise.Apprise(service)
    with record_responses() as responses:
        result = notifier.notify(text, title, body_format="text", attach=attachment, log_level=logging.INFO)
    if result:
        return
    entries = list(result.logs())
    warnings = [_redact_url_parts(url, entry.message) for entry in entries if entry.level != "INFO"]
    reason = warnings[-1] if warnings else f"{service.service_name} did not accept the message"
    if any(entry.message.startswith("Sent ") for entry in entries):
        raise DeliveryError(f"partial delivery: {reason}", "partial")
    if not responses or responses[-1].ok:
        raise DeliveryError(reason)
    if responses[-1].status_code == 404 and service.service_name in SERVICES_GONE_ON_404:
        raise DeliveryError(f"{service.service_name} returned HTTP 404: the webhook does not exist", "gone")
    raise convert_error_response(responses[-1])


def _escape_markup(text: str) -> str:
    return _MARKUP_PATTERN.sub(lambda match: chr(ord(match[0]) + _FULL_WIDTH_OFFSET), text)


def _redact_url_parts(url: str, text: str) -> str:
    """Redact every component of `url` in `text`, since any of them may be a token."""
    parts = re.split(r"[/:@?&=]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) > MIN_SECRET_LENGTH:
            text = text.replace(part, REDACTED)
    return text
