"""Adds the date before which a camera's feature vectors have been pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("cameras", sa.Column("features_pruned_before", sa.Date()))
