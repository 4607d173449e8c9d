"""Adds sites: their rows in `cameras`, membership, muted observations and the source of a site's images."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("cameras", sa.Column("is_site", sa.Boolean()))
    op.add_column("cameras", sa.Column("site_id", sa.Integer()))
    op.add_column("observations", sa.Column("is_muted", sa.Boolean()))
    op.add_column("pictures", sa.Column("source_camera_id", sa.Integer()))
