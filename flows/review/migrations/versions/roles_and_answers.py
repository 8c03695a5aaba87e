"""Roles, with every existing account an inspector of all specs, and append-only answers to findings."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("accounts", sa.Column("role", sa.Text, nullable=False, server_default="inspector"))
    op.add_column("accounts", sa.Column("specs", sa.JSON, nullable=False, server_default="[]"))
    texts = ("spec", "finding", "state", "owner", "text", "account", "summary", "severity", "run_id")
    op.create_table(
        "answers",
        sa.Column("number", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        sa.Column("due", sa.Date),
        sa.Column("until", sa.Date),
        sa.Column("size", sa.Double),
        sa.Column("given_at", sa.DateTime, nullable=False),
        sa.Index("answers_by_finding", "spec", "finding", "number"),
    )
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER answers_refuse_{change.lower()} BEFORE {change} ON answers "
                "BEGIN SELECT RAISE(ABORT, 'answers are append-only'); END"
            )
    else:
        op.execute(
            "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' are append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER answers_refuse_change BEFORE UPDATE OR DELETE OR TRUNCATE ON answers "
            "EXECUTE FUNCTION refuse_change()"
        )
