"""The message and error types that all transports share, and the text of a notification."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple

FailureCause = Literal[
    "unavailable",  # the target currently accepts no message
    "rejected",  # the target rejects this message
    "unknown",  # "unavailable" or "rejected"
    "partial",  # some recipients received it, so a retry would send them a duplicate
    "gone",  # the target has unsubscribed (HTTP 410)
]

TEST_ALERT_TYPE = "station.test"
MAX_LISTED_CAMERAS = 12  # in a notification's text; the webhook's `cameras` has all
LATE_THRESHOLD = timedelta(minutes=10)


@dataclass(frozen=True)
class Message:
    id: str
    body: str  # the webhook's JSON
    zone: tzinfo = UTC
    jpeg: bytes | None = None
    due_at: datetime | None = None  # when the target's policy first allowed it


class AlertText(NamedTuple):
    title: str
    text: str


class DeliveryError(Exception):
    """A failed delivery. `reason` contains no part of the target's URL, so it is safe to store and display."""

    def __init__(self, reason: str, cause: FailureCause = "unknown", retry_after_s: float = 0) -> None:
        super().__init__(reason)
        self.cause = cause
        self.retry_after_s = retry_after_s


def format_alert(alert_type: str, data: dict[str, Any], zone: tzinfo) -> AlertText:
    """Describe the alert whose payload is `data`, with times in `zone`."""
    if alert_type == TEST_ALERT_TYPE:
        return AlertText("Test from weathercam", "Alerts will arrive here.")
    camera, since = data["camera"], _format_local_time(data["since"], zone)
    if alert_type.startswith("camera."):
        return _format_health_alert(alert_type, data, since)
    weather = data["weather"].capitalize()
    if alert_type.endswith(".started"):
        title, text = f"{weather} at {camera}", f"{weather} at {camera} since {since}."
    else:
        duration = _format_duration(datetime.fromisoformat(data["until"]) - datetime.fromisoformat(data["since"]))
        text = f"{weather} at {camera} from {since} to {_format_local_time(data['until'], zone)} ({duration})."
        title = f"{weather} has cleared at {camera}"
        if data["reason"] != "cleared":
            title = f"{weather} is no longer observed at {camera}"
            text += " The camera can no longer judge the weather, so it may be going on."
    if names := data.get("cameras"):
        text += f" {'Patchy: seen only' if data.get('patchy') else 'Seen'} by {_format_names(names)}."
    text += f" Confidence {data['confidence']:.0%}."
    if data.get("visibility_m") is not None:
        text += f" Visibility about {data['visibility_m']} m."
    if data["provisional"]:
        text += " Provisional: this camera is still learning its view."
    return AlertText(title, text)


def format_notification(body: dict[str, Any], zone: tzinfo, now: datetime, due_at: datetime | None = None) -> AlertText:
    """Describe the webhook `body`, and state its delay after `due_at` if that reaches LATE_THRESHOLD."""
    title, text = format_alert(body["type"], body["data"], zone)
    delay = now - (due_at or datetime.fromisoformat(body["timestamp"]))
    if delay < LATE_THRESHOLD:
        return AlertText(title, text)
    raised_at = _format_local_time(body["timestamp"], zone)
    warning = f"Delivered {_format_duration(delay)} late: this alert was raised {raised_at}."
    return AlertText(f"Late: {title}", f"{warning}\n{text}")


def _format_health_alert(alert_type: str, data: dict[str, Any], since: str) -> AlertText:
    names, cause = data.get("cameras") or [data["camera"]], data.get("reason") or data.get("status")
    subject = f"{len(names)} cameras at {data['camera']}" if names[1:] else f"Camera {names[0]}"
    listed = _format_names(names)
    if alert_type == "camera.down":
        title = f"{subject} {'are' if names[1:] else 'is'} down"
        return AlertText(title, f"No usable picture from {listed} since {since}: {cause}")
    if names[1:]:
        return AlertText(f"{subject} have recovered", f"{listed} give pictures again. They were down from {since}.")
    return AlertText(f"{subject} has recovered", f"{listed} gives pictures again. It was down from {since}.")


def _format_names(names: list[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_CAMERAS
    return ", ".join(names[:MAX_LISTED_CAMERAS]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


def _format_local_time(timestamp: str, zone: tzinfo) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone(zone):%Y-%m-%d %H:%M %Z}"


def _format_duration(duration: timedelta) -> str:
    hours, minutes = divmod(duration // timedelta(minutes=1), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
