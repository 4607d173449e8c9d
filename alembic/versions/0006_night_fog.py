"""Marks the frames that the night fog test judged, and their share of the totals."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("observations", sa.Column("has_night_verdict", sa.Boolean()))
    op.add_column("totals", sa.Column("night_fog_s", sa.Integer(), nullable=False, server_default="0"))
