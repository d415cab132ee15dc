"""Keys that only read or give feedback, and keys that expire."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    with op.batch_alter_table("api_keys") as keys:
        keys.add_column(sa.Column("expires_at", sa.DateTime(timezone=True)))
        keys.drop_constraint(op.f("ck_api_keys_scope"), type_="check")
        keys.create_check_constraint(
            op.f("ck_api_keys_scope"), "scope IN ('read', 'predict', 'feedback', 'train', 'admin')"
        )
