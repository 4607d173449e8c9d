"""Adds the snapshot that keeps a closed month's return unchanged."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("closed_months", sa.Column("report_snapshot", sa.JSON()))
