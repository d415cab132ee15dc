from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from app.access.scopes import KeyScope
from app.db.database import Base, now


class Key(Base):
    """A revoked key keeps its row, so that revoking the last one does not open the service."""

    __tablename__ = "api_keys"
    __table_args__ = (
        sa.CheckConstraint("scope IN ('read', 'predict', 'feedback', 'train', 'admin')", name="scope"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    scope: Mapped[KeyScope] = mapped_column(sa.String)
    models: Mapped[list[str] | None] = mapped_column(sa.JSON(none_as_null=True))
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]
    expires_at: Mapped[datetime | None]
