"""Run by Alembic, inside the transaction that `flows.review.database` opened."""

from alembic import context

# A version table of its own lets the review tables share a database with another Alembic user.
context.configure(connection=context.config.attributes["connection"], version_table="review_version")
context.run_migrations()
