"""Jobs, keys, change counters and the answers kept for Idempotency-Key."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    moment = sa.DateTime(timezone=True)
    op.create_table(
        "topics",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("changes", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "first_answers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("body_hash", sa.String, nullable=False),
        sa.Column("answer", sa.JSON, nullable=False),
        sa.Column("created_at", moment, nullable=False, index=True),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("digest", sa.String, nullable=False, unique=True),
        sa.Column("scope", sa.String, nullable=False),
        sa.Column("models", sa.JSON),
        sa.Column("created_at", moment, nullable=False),
        sa.Column("revoked_at", moment),
        sa.CheckConstraint("scope IN ('predict', 'train', 'admin')", "scope"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("model", sa.String),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("stage", sa.String, nullable=False),
        sa.Column("result", sa.JSON),
        sa.Column("error", sa.JSON),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("lease_until", moment),
        sa.Column("created_at", moment, nullable=False, index=True),
        sa.Column("started_at", moment),
        sa.Column("finished_at", moment),
        sa.CheckConstraint("status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", "status"),
        sa.CheckConstraint("(status = 'running') = (lease_until IS NOT NULL)", "lease"),
        sa.CheckConstraint("(status IN ('queued', 'running')) = (finished_at IS NULL)", "finished"),
        sa.CheckConstraint("(status = 'failed') = (error IS NOT NULL)", "error"),
    )
    op.create_index("ix_jobs_status_created_at", "jobs", ["status", "created_at"])
    op.create_table(
        "deleted_jobs",
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("status", sa.String, primary_key=True),
        sa.Column("jobs", sa.BigInteger, nullable=False),
    )
