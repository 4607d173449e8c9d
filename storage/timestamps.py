"""The text format of timestamps."""

from datetime import UTC, datetime


def format_timestamp(timestamp: datetime) -> str:
    """Format `timestamp` as in the views and JSON: 2026-01-31T07:05:00Z."""
    return timestamp.astimezone(UTC).isoformat(timespec="seconds")[:-6] + "Z"
