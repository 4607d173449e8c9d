"""Adds class probabilities, the state of temporal smoothing, and the outcome of a training attempt."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("observations", sa.Column("probabilities", sa.LargeBinary()))
    op.add_column("observations", sa.Column("is_confirmed", sa.Boolean()))
    op.add_column("memories", sa.Column("smoothing", sa.LargeBinary()))
    op.add_column("trainings", sa.Column("upgrade_feature_version", sa.Text()))
    op.add_column("trainings", sa.Column("upgrade_attempt_count", sa.Integer()))
    op.add_column("trainings", sa.Column("upgrade_outcome", sa.Text()))
