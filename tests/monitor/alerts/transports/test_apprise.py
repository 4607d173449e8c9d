import base64
import email.policy
import json
from datetime import UTC, datetime

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from support.alerting import FOG_PAYLOAD, drain_alerts
from support.servers import find_free_port
from support.webhook import Webhook

from weathercam.monitor.alerts.message import DeliveryError, Message
from weathercam.monitor.alerts.outbox import build_webhook_body
from weathercam.monitor.alerts.transports import send_message, to_apprise_url
from weathercam.monitor.config.schema import AlertTargetConfig
from weathercam.monitor.status.report import build_status_report

FRAME = b"\xff\xd8 a frame \xff\xd9"
NAME_WITH_MARKUP = "@everyone <!channel> <@123> [x](https://x.example) *a* _b_ `c`"
TOKEN = "t" * 64
CHAT_URLS = [
    f"https://discord.com/api/webhooks/123456789012345678/{TOKEN}",
    "https://hooks.slack.com/services/T0000000/B0000000/XXXXXXXXXXXXXXXXXXXXXXXX",
]


def send_fog_alert(url, camera="north"):
    body = build_webhook_body("fog.started", datetime.now(UTC), FOG_PAYLOAD | {"camera": camera})
    send_message(AlertTargetConfig(url=url), Message("msg_1", body, jpeg=FRAME))


class Mailbox:
    def __init__(self):
        self.port, self.mails = find_free_port(), []
        self.url = f"mailto://127.0.0.1:{self.port}?from=station@example.com&to=ann@example.com"

    async def handle_DATA(self, _server, _session, envelope):
        if "nobody@example.com" in envelope.rcpt_tos:
            return "550 no such user"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost")
    server.start()
    yield mailbox
    server.stop()


@pytest.fixture
def service(monkeypatch):
    """A loopback server that replaces the Slack and Discord hosts."""
    with Webhook() as receiver:
        monkeypatch.setattr(NotifyDiscord, "notify_url", receiver.url)
        monkeypatch.setattr(NotifySlack, "webhook_url", receiver.url)
        yield receiver


def test_email_has_frame_attached(mailbox):
    send_fog_alert(mailbox.url, "Côte <b>nord")
    [mail] = mailbox.mails
    assert mail["Subject"].startswith("Fog at Côte")
    assert "<b>" not in mail.get_body().get_content()
    assert [part.get_content() for part in mail.walk() if part.get_content_type() == "image/jpeg"] == [FRAME]


def test_partial_delivery_is_not_retried(mailbox, alert_harness):
    alert_harness.configure(mailbox.url + ",nobody@example.com")
    alert_harness.enqueue_alerts("fog.started")
    alert_harness.drain()
    alert_harness.drain()
    assert len(mailbox.mails) == 1
    assert alert_harness.backlog == [("failed", 1)]


def test_correcting_url_clears_failure_and_reverting_it_sends_no_duplicate(mailbox, sqlite_harness):
    def drain_and_get_states(url):
        sqlite_harness.configure(alerts=[{"url": url}])
        drain_alerts(sqlite_harness.station)
        return [backlog.state for backlog in build_status_report(sqlite_harness.station).undelivered]

    mistyped = mailbox.url + ",nobody@example.com"
    drain_and_get_states(mistyped)
    sqlite_harness.observe("fog", "fog", "fog")
    assert drain_and_get_states(mistyped) == ["failed"]
    assert drain_and_get_states(mailbox.url) == []
    sqlite_harness.configure(alerts=[{"url": mistyped}])
    sqlite_harness.observe("clear", "clear", "clear")
    drain_and_get_states(mailbox.url)
    drain_and_get_states(mistyped)
    assert ["cleared" in mail["Subject"] for mail in mailbox.mails] == [False, True]


def test_ordinary_names_are_not_escaped():
    with Webhook() as receiver:
        send_fog_alert(f"json://127.0.0.1:{receiver.port}/", "north_gate @ Hwy #1 (A & B)")
    [body] = receiver.bodies
    assert body["title"] == "Fog at north_gate @ Hwy #1 (A & B)"
    assert base64.b64decode(body["attachments"][0]["base64"]) == FRAME


def test_http_error_raises_delivery_error_with_status():
    with Webhook(500) as receiver, pytest.raises(DeliveryError, match="500"):
        send_fog_alert(f"json://127.0.0.1:{receiver.port}/")


def test_discord_url_receives_plain_text_and_frame(service):
    send_fog_alert(
        f"https://canary.discord.com/api/v10/webhooks/123456789012345678/{TOKEN}?thread_id=42", NAME_WITH_MARKUP
    )
    text, frame = service.requests
    assert text.path == f"/hook/123456789012345678/{TOKEN}?thread_id=42"
    [embed] = text.json["embeds"]
    message_text = embed["title"] + embed["description"] + text.json.get("content", "")
    assert "Confidence 93%" in message_text
    assert not any(markup in message_text for markup in ("@everyone", "<@", "](", "://", "*", "_b_", "`"))
    assert FRAME in frame.content


def test_slack_url_receives_plain_text(service):
    service.content = b"ok"
    send_fog_alert("https://hooks.slack.com/services/T0000000/B0000000/XXXXXXXXXXXXXXXXXXXXXXXX", NAME_WITH_MARKUP)
    [request] = service.requests
    assert request.path == "/hook/T0000000/B0000000/XXXXXXXXXXXXXXXXXXXXXXXX"
    assert "channel" not in request.json  # the URL's own channel is kept
    assert "Confidence 93%" in json.dumps(request.json)
    assert not any(markup in json.dumps(request.json) for markup in ("@everyone", "<!", "<@", "*a*"))


@pytest.mark.parametrize("url", ["https://hooks.slack.com.example/services/A/B/C", "https://x.example/discord.com/"])
def test_similar_urls_remain_webhooks(url):
    assert to_apprise_url(url) is None


def test_late_alert_is_marked_and_has_its_frame_attached(sqlite_harness):
    with Webhook() as receiver:
        sqlite_harness.configure(alerts=[{"url": f"json://127.0.0.1:{receiver.port}/"}])
        sqlite_harness.observe("fog", "fog", "fog", jpeg=FRAME)
        drain_alerts(sqlite_harness.station)
    [body] = receiver.bodies
    assert body["title"] == "Late: Fog at north"
    assert base64.b64decode(body["attachments"][0]["base64"]) == FRAME


@pytest.mark.parametrize("url", CHAT_URLS, ids=["discord", "slack"])
def test_deleted_chat_webhook_is_stopped(service, alert_harness, url):
    service.status = 404
    alert_harness.configure(url)
    alert_harness.enqueue_alerts("fog.started", "fog.started")
    alert_harness.drain()
    alert_harness.drain()
    assert (len(service.requests), alert_harness.backlog) == (1, [("stopped", 2)])


@pytest.mark.parametrize("url", CHAT_URLS, ids=["discord", "slack"])
def test_rate_limited_chat_webhook_waits_for_retry_after(service, alert_harness, url):
    service.status = (429, {"Retry-After": "30"})
    alert_harness.configure(url)
    alert_harness.enqueue_alerts("fog.started")
    alert_harness.drain()
    [delivery] = alert_harness.deliveries
    assert (len(service.requests), delivery.state) == (1, "pending")
    assert 30 <= (delivery.next_attempt_at - delivery.attempted_at).total_seconds() <= 32
