"""Model names, versions and aliases."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "model_names",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("name", sa.String, sa.ForeignKey("model_names.name"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("origin", sa.String, nullable=False),
        sa.Column("parent", sa.Integer),
        sa.Column("metrics_from", sa.Integer),
        sa.Column("dataset", sa.String),
        sa.Column("algorithm", sa.String, nullable=False),
        sa.Column("task", sa.String, nullable=False),
        sa.Column("target", sa.String, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("headline", sa.JSON),
        sa.Column("request", sa.JSON),
        sa.Column("format", sa.Integer, nullable=False),
        # Last, because SQLite must step over a large value to read the columns behind it.
        sa.Column("document", sa.LargeBinary, nullable=False),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "aliases",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("alias", sa.String, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.number"]),
    )
