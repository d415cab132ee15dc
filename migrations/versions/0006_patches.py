"""Learned versions stored as patches."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("versions", sa.Column("base", sa.Integer))
    op.add_column("versions", sa.Column("base_bytes", sa.BigInteger))
    op.add_column("versions", sa.Column("chain_bytes", sa.BigInteger))
    op.create_table(
        "ancestors",
        sa.Column("name", sa.String, sa.ForeignKey("model_names.name"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("parent", sa.Integer),
        sa.Column("base", sa.Integer),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("document", sa.LargeBinary, nullable=False),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
