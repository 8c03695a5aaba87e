"""A record says when its place in the queue means little."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("records", sa.Column("caution", sa.Text))
