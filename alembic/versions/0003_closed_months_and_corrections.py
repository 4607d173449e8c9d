"""Adds closed months and the correction log, and enters the existing corrections into the log."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TIMESTAMP = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")
MAX_OBSERVATION_DURATION_S = 3600
SELECT_CORRECTED_ROWS = sa.text(
    "SELECT camera_id, observed_at, local_date, origin, spacing_s, correction, (SELECT min(later.observed_at) "
    "FROM observations AS later WHERE later.camera_id = o.camera_id AND later.observed_at > o.observed_at) AS next_at "
    "FROM observations AS o WHERE correction IS NOT NULL ORDER BY camera_id, observed_at"
).columns(local_date=sa.Date())


def upgrade() -> None:
    op.create_table(
        "closed_months",
        sa.Column("camera_id", sa.Integer(), sa.ForeignKey("cameras.id"), primary_key=True),
        sa.Column("local_month", sa.Text(), primary_key=True),
        sa.Column("started_at", TIMESTAMP, nullable=False),
        sa.Column("ended_at", TIMESTAMP, nullable=False),
    )
    corrections = op.create_table(
        "corrections",
        sa.Column("camera_id", sa.Integer(), sa.ForeignKey("cameras.id"), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("batch", sa.Integer(), nullable=False),
        sa.Column("logged_at", TIMESTAMP),
        sa.Column("author", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("started_at", TIMESTAMP, nullable=False),
        sa.Column("ended_at", TIMESTAMP, nullable=False),
        sa.Column("local_date", sa.Date(), nullable=False),
        sa.Column("weather", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("undoes", sa.Integer()),
    )
    op.create_index("corrections_by_end", "corrections", ["camera_id", "ended_at"])
    op.create_index("corrections_by_target", "corrections", ["camera_id", "undoes"], unique=True)
    entries = _build_entries(op.get_bind())
    if op.get_bind().dialect.name == "sqlite":
        for entry in entries:
            entry.update({key: f"{entry[key]:%Y-%m-%dT%H:%M:%SZ}" for key in ("started_at", "ended_at")})
    op.bulk_insert(corrections, entries)


def _build_entries(connection: sa.Connection) -> list[dict[str, Any]]:
    """Return one entry for each run of adjacent observations with the same correction."""
    entries: list[dict[str, Any]] = []
    for row, started_at, ended_at in _iter_corrected_periods(connection):
        previous = entries[-1] if entries and entries[-1]["camera_id"] == row.camera_id else None
        if previous and (previous["ended_at"], previous["weather"]) == (started_at, row.correction):
            previous.update(ended_at=ended_at, action="entry")
            continue
        number = previous["number"] + 1 if previous else 1
        entries.append(
            {
                "camera_id": row.camera_id,
                "number": number,
                "batch": number,
                "action": "entry" if row.origin == "entry" else "frame",
                "started_at": started_at,
                "ended_at": ended_at,
                "local_date": row.local_date,
                "weather": row.correction,
                "note": "made before the log existed",
            }
        )
    return entries


def _iter_corrected_periods(connection: sa.Connection) -> Iterator[tuple[sa.Row[Any], datetime, datetime]]:
    """Yield each corrected row with the start and end that the totals of schema 0001 gave it."""
    for row in connection.execute(SELECT_CORRECTED_ROWS):
        started_at, duration_s = _parse_timestamp(row.observed_at), row.spacing_s
        if row.next_at:
            gap_s = int((_parse_timestamp(row.next_at) - started_at).total_seconds())
            duration_s = gap_s if gap_s < 2 * duration_s and row.origin != "entry" else min(gap_s, duration_s)
        yield row, started_at, started_at + timedelta(seconds=min(duration_s, MAX_OBSERVATION_DURATION_S))


def _parse_timestamp(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value.astimezone(UTC)
