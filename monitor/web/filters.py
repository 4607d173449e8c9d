"""Jinja filters that format values for display."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from weathercam.recognition.classes import WEATHER_CLASSES, Status
from weathercam.storage.timestamps import format_timestamp

FAULT_LABELS: dict[str, str] = {
    Status.STALE: "Stale picture",
    Status.UNUSABLE: "Unusable picture",
    Status.ERROR: "No picture",
}


def format_condition(condition: str) -> str:
    """Return the label of a weather class or a status."""
    return FAULT_LABELS.get(condition) or condition.capitalize()


def get_css_class(condition: str) -> str:
    """Return the CSS class, which is also the icon name, of a weather class or a status."""
    if condition in FAULT_LABELS:
        return "fault"
    return condition if condition in (*WEATHER_CLASSES, Status.NIGHT) else "other"


def format_duration(total_minutes: float) -> str:
    if 0 < total_minutes < 1:
        return f"{total_minutes * 60:.0f} s"
    hours, minutes = divmod(round(total_minutes), 60)
    if not hours:
        return f"{minutes} min"
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def format_hours(minutes: float) -> str:
    if not minutes:
        return "0"
    return f"{minutes / 60:.1f}" if minutes >= 3 else "<0.1"


def format_age_s(timestamp: datetime) -> str:
    return f"{(datetime.now(UTC) - timestamp).total_seconds():.1f}"


def format_age(timestamp: datetime) -> str:
    """`formatAge` in refresh.js continues this text in the browser."""
    elapsed = datetime.now(UTC) - timestamp
    if elapsed < -timedelta(minutes=1):
        return "dated in the future"
    elapsed_s = max(0, int(elapsed.total_seconds()))
    for unit, unit_s in (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)):
        if elapsed_s >= 2 * unit_s:
            return f"{elapsed_s // unit_s} {unit} ago"
    return f"{elapsed_s} s ago"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage. A value below 1 is never rounded up to 100%."""
    return f"{fraction if fraction == 1 else min(fraction, 0.99):.0%}"


def format_distance(distance_m: int) -> str:
    return f"{distance_m / 1000:.1f} km" if distance_m >= 1000 else f"{distance_m} m"


FILTERS: dict[str, Callable[..., str]] = {
    "age": format_age,
    "age_s": format_age_s,
    "condition": format_condition,
    "css_class": get_css_class,
    "distance": format_distance,
    "duration": format_duration,
    "hours": format_hours,
    "percent": format_percent,
    "timestamp": format_timestamp,
}
