"""Queues, records, append-only verdicts and accounts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def required(kind: Any, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "queues",
        *required(sa.Text, "name", "run_id"),
        *required(sa.DateTime, "published_at"),
        *required(sa.JSON, "levels"),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "records",
        *required(sa.Text, "reference", "queue", "key", "fingerprint", "status", "run_id"),
        *required(sa.Integer, "row", "copies"),
        *required(sa.Double, "score"),
        sa.Column("id", sa.Text),
        sa.Column("suggested", sa.Text),
        *required(sa.Text, "column", "declared", "kind", "reasons"),
        sa.Column("caution", sa.Text),
        *required(sa.JSON, "details", "similar", "values"),
        sa.PrimaryKeyConstraint("reference"),
        sa.ForeignKeyConstraint(["queue"], ["queues.name"]),
        sa.Index("records_by_status", "queue", "status", "score", "reference"),
        sa.Index("records_by_category", "queue", "status", "declared", "score", "reference"),
        sa.Index("records_by_id", "queue", "id"),
        sa.Index("records_by_key", "queue", "key"),
    )
    op.create_table(
        "tallies",
        *required(sa.Text, "queue", "declared", "status"),
        *required(sa.Integer, "records"),
        sa.PrimaryKeyConstraint("queue", "declared", "status"),
        sa.ForeignKeyConstraint(["queue"], ["queues.name"]),
    )
    op.create_table(
        "verdicts",
        *required(sa.Integer, "number"),
        *required(sa.Text, "reference", "verdict", "note", "inspector", "source"),
        sa.Column("true_category", sa.Text),
        *required(sa.DateTime, "given_at"),
        sa.PrimaryKeyConstraint("number"),
        sa.ForeignKeyConstraint(["reference"], ["records.reference"]),
        sa.Index("ix_verdicts_reference", "reference"),
    )
    op.create_table("accounts", *required(sa.Text, "name", "password_hash"), sa.PrimaryKeyConstraint("name"))
    op.create_table(
        "sign_ins",
        *required(sa.Text, "token_hash", "account"),
        *required(sa.DateTime, "expires_at"),
        sa.PrimaryKeyConstraint("token_hash"),
        sa.ForeignKeyConstraint(["account"], ["accounts.name"], ondelete="CASCADE"),
    )
    make_verdicts_append_only()


def make_verdicts_append_only() -> None:
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER verdicts_refuse_{change.lower()} BEFORE {change} ON verdicts "
                "BEGIN SELECT RAISE(ABORT, 'verdicts are append-only'); END"
            )
    else:
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE EXCEPTION 'verdicts are append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER verdicts_refuse_change BEFORE UPDATE OR DELETE OR TRUNCATE ON verdicts "
            "EXECUTE FUNCTION refuse_change()"
        )
