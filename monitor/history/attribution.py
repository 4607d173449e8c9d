"""The author and the note of a log entry, and its description for users."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from weathercam.monitor.errors import StationError
from weathercam.storage.repositories import corrections
from weathercam.storage.repositories.cameras import CameraRow
from weathercam.storage.repositories.corrections import LogAction, LogEntry

MAX_AUTHOR_LENGTH, MAX_NOTE_LENGTH = 100, 1000


@dataclass(frozen=True)
class Attribution:
    author: str | None
    note: str | None = None


UNATTRIBUTED = Attribution(author=None)


def parse_attribution(author: str, note: str | None) -> Attribution:
    return Attribution(_parse_text("author", author, MAX_AUTHOR_LENGTH), _parse_text("note", note, MAX_NOTE_LENGTH))


def append_to_log(
    connection: sa.Connection, camera: CameraRow, entries: Sequence[LogEntry], attribution: Attribution
) -> list[LogEntry]:
    """Append `entries` to the log of the locked `camera` as one batch, and return them numbered."""
    attributed = [replace(entry, author=attribution.author, note=attribution.note) for entry in entries]
    return corrections.append_entries(connection, camera, attributed, datetime.now(UTC)) if entries else []


def describe_correction(entry: LogEntry, zone: ZoneInfo) -> str:
    """Return text such as "fog from 2026-01-31 22:00 to 2026-02-01 06:00"."""
    start, end = (_format_local_time(timestamp, zone) for timestamp in (entry.started_at, entry.ended_at))
    if entry.action == LogAction.FRAME:
        return f"{entry.weather} for the observation at {start}"
    return f"{entry.weather} from {start} to {end}"


def describe_undos(undos: Sequence[LogEntry], zone: ZoneInfo) -> str:
    if not undos:
        return "there was nothing to undo"
    if len(undos) == 1:
        return f"undid entry {undos[0].undoes}, {describe_correction(undos[0], zone)}"
    return f"undid {len(undos):,} entries, numbered from {undos[0].undoes} to {undos[-1].undoes}"


def _format_local_time(timestamp: datetime, zone: ZoneInfo) -> str:
    return f"{timestamp.astimezone(zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def _parse_text(name: str, text: str | None, max_length: int) -> str | None:
    """Return `text` on one line, or None if it is blank."""
    text = " ".join((text or "").split())
    if len(text) > max_length:
        raise StationError(f"the {name} has {len(text):,} characters; the maximum is {max_length:,}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise StationError(f"the {name} contains a control character or is not valid UTF-8")
    return text or None
