import threading
import time
from email.utils import formatdate

import pytest
import standardwebhooks
from support.webhook import Webhook

from weathercam.monitor.alerts import transports
from weathercam.monitor.alerts.message import DeliveryError, Message
from weathercam.monitor.alerts.transports import webhook
from weathercam.monitor.config.schema import AlertTargetConfig

MESSAGE = Message("msg_1", '{"type": "fog.started", "data": {"camera": "Côte"}}')


def get_delivery_error(*responses):
    with Webhook(*responses) as receiver, pytest.raises(DeliveryError) as raised:
        transports.send_message(AlertTargetConfig(url=receiver.url), MESSAGE)
    assert len(receiver.requests) == 1
    return raised.value


@pytest.mark.parametrize("secret", ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "dW5wYWRkZWQga2V5IQ"])
def test_signature_verifies_with_reference_library(secret):
    with Webhook() as receiver:
        transports.send_message(AlertTargetConfig(url=receiver.url, secret=secret), MESSAGE)
    [request] = receiver.requests
    assert standardwebhooks.Webhook(secret).verify(request.content, request.headers)["data"] == {"camera": "Côte"}
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(secret).verify(request.content + b" ", request.headers)


@pytest.mark.parametrize("secret", ["", "whsec_", "abcde", "é"])
def test_invalid_secret_is_rejected(secret):
    with pytest.raises(ValueError, match="must be base64"):
        AlertTargetConfig(url="http://127.0.0.1/", secret=secret)


def test_redirect_fails_and_is_not_followed():
    assert "redirects" in str(get_delivery_error((307, {"Location": "/elsewhere"})))


@pytest.mark.parametrize(("header", "seconds"), [("120", 120), ("soon", 0), ("-5", 0), ("9" * 30, 3600)])
def test_retry_after_is_parsed_as_seconds(header, seconds):
    assert get_delivery_error((503, {"Retry-After": header})).retry_after_s == seconds


def test_retry_after_is_parsed_as_date():
    assert (
        200
        < get_delivery_error((429, {"Retry-After": formatdate(time.time() + 300, usegmt=True)})).retry_after_s
        <= 300
    )


@pytest.mark.parametrize("response", ["hang", "trickle"])
def test_missing_or_slow_response_times_out(monkeypatch, response):
    monkeypatch.setattr(webhook, "RESPONSE_TIMEOUT_S", 0.3)
    assert str(get_delivery_error(response)) == "request timed out (limits: 5 s to connect, 0.3 s to respond)"


def test_timed_out_task_is_awaited_again_and_not_restarted(monkeypatch):
    monkeypatch.setattr(transports, "DELIVERY_TIMEOUT_S", 0)
    starts, finish = [], threading.Event()

    def task():
        starts.append(1)
        finish.wait()

    with pytest.raises(DeliveryError, match="no response within 0 s"):
        transports.run_with_timeout(("slow", "msg_1"), task)
    monkeypatch.undo()
    transports.run_with_timeout(("slow", "msg_1"), task, on_poll=finish.set)
    assert starts == [1]
