"""Adds the calendar that `weather_monthly` reads, the evidence flag, and the last training report and airport fetch."""

from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TIMESTAMP = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")
SELECT_MONTHS = sa.text(
    "SELECT DISTINCT camera_id, timezone, substr(local_hour, 1, 7) FROM totals JOIN cameras ON cameras.id = camera_id"
)
SELECT_PROFILE = sa.text(
    "SELECT camera_id, substr(local_hour, 1, 7), substr(local_hour, 12, 2), status, sum(seconds) FROM totals "
    "WHERE corrected = 0 GROUP BY 1, 2, 3, 4"
)
SELECT_EPISODES = sa.text(
    "SELECT camera_id, started_at, weather, seconds, timezone FROM episodes JOIN cameras ON cameras.id = camera_id"
)
UPDATE_EPISODE = sa.text(
    "UPDATE episodes SET last_date = :last_date WHERE camera_id = :id AND started_at = :at AND weather = :weather"
).bindparams(sa.bindparam("last_date", type_=sa.Date()))


def upgrade() -> None:
    op.add_column("cameras", sa.Column("latitude", sa.Double()))
    op.add_column("cameras", sa.Column("longitude", sa.Double()))
    op.add_column("totals", sa.Column("daylight_s", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("pictures", sa.Column("is_evidence", sa.Integer(), nullable=False, server_default="0"))
    op.drop_index("pictures_by_age", "pictures")
    op.create_index("pictures_by_age", "pictures", ["is_evidence", "kept_on", "observation_id"])
    op.add_column("episodes", sa.Column("last_date", sa.Date()))
    _set_last_dates(op.get_bind())
    op.create_index("episodes_by_last_date", "episodes", ["camera_id", "weather", "last_date", "local_date"])
    months = op.create_table(
        "calendar_months",
        _make_camera_id_column(),
        sa.Column("local_month", sa.Text(), primary_key=True),
        sa.Column("first_date", sa.Date(), nullable=False),
        sa.Column("last_date", sa.Date(), nullable=False),
        sa.Column("day_count", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Integer(), nullable=False),
        sa.Column("daylight_s", sa.Integer()),
    )
    days = op.create_table(
        "calendar_days",
        _make_camera_id_column(),
        sa.Column("local_date", sa.Date(), primary_key=True),
        sa.Column("local_month", sa.Text(), nullable=False),
        sa.Column("daylight_s", sa.Integer()),
    )
    profiles = op.create_table(
        "daylight_profiles",
        _make_camera_id_column(),
        sa.Column("local_month", sa.Text(), primary_key=True),
        sa.Column("clock_hour", sa.Text(), primary_key=True),
        sa.Column("ok_s", sa.Integer(), nullable=False),
        sa.Column("night_s", sa.Integer(), nullable=False),
    )
    _insert_months(op.get_bind(), months, days, profiles)
    op.create_table(
        "training_reports",
        _make_camera_id_column(),
        sa.Column("finished_at", TIMESTAMP, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
    )
    op.create_table(
        "airport_fetches",
        _make_camera_id_column(),
        sa.Column("airport", sa.Text(), nullable=False),
        sa.Column("attempted_at", TIMESTAMP, nullable=False),
        sa.Column("fetched_from", TIMESTAMP),
        sa.Column("fetched_until", TIMESTAMP),
        sa.Column("error", sa.Text()),
    )


def _make_camera_id_column() -> sa.Column[int]:
    return sa.Column("camera_id", sa.Integer(), sa.ForeignKey("cameras.id", ondelete="CASCADE"), primary_key=True)


def _load_zone(key: str) -> ZoneInfo:
    """An invalid `key` must not fail the upgrade. Registering the camera recomputes its dates for the config's zone."""
    try:
        return ZoneInfo(key)
    except ZoneInfoNotFoundError, ValueError, TypeError, OSError:
        return ZoneInfo("UTC")


def _set_last_dates(connection: sa.Connection) -> None:
    rows = []
    for camera_id, started_at, weather, seconds, timezone in connection.execute(SELECT_EPISODES):
        start = datetime.fromisoformat(str(started_at)).astimezone(UTC)
        last_date = (start + timedelta(seconds=max(seconds - 1, 0))).astimezone(_load_zone(timezone)).date()
        rows.append({"id": camera_id, "at": started_at, "weather": weather, "last_date": last_date})
    if rows:
        connection.execute(UPDATE_EPISODE, rows)


def _insert_months(connection: sa.Connection, months: sa.Table, days: sa.Table, profiles: sa.Table) -> None:
    """Insert each month as for a camera without a position, which only the config holds until the next registration."""
    seconds = {tuple(row[:4]): row[4] for row in connection.execute(SELECT_PROFILE)}
    for camera_id, timezone, local_month in connection.execute(SELECT_MONTHS).all():
        key, first_date = {"camera_id": camera_id, "local_month": local_month}, date.fromisoformat(f"{local_month}-01")
        day_count = monthrange(first_date.year, first_date.month)[1]
        dates = [first_date + timedelta(days=index) for index in range(day_count)]
        start = datetime.combine(first_date, time(), _load_zone(timezone))
        length_s = int((start + timedelta(days=day_count)).timestamp() - start.timestamp())
        month_row = key | {"first_date": first_date, "last_date": dates[-1], "day_count": day_count}
        connection.execute(months.insert(), month_row | {"seconds": length_s})
        connection.execute(days.insert(), [key | {"local_date": day} for day in dates])
        hour_rows = [
            key
            | {"clock_hour": hour}
            | {f"{status}_s": seconds.get((camera_id, local_month, hour, status), 0) for status in ("ok", "night")}
            for hour in map("{:02}".format, range(24))
        ]
        connection.execute(profiles.insert(), hour_rows)
