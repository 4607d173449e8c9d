"""Adds the source of a replayed observation, and the onset of an episode in a closed month."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("observations", sa.Column("archive_id", sa.BigInteger()))
    op.add_column("episodes", sa.Column("frozen_onset", sa.Text()))
