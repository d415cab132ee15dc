from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from app.db.database import Base, now

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        sa.CheckConstraint("status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", "status"),
        sa.CheckConstraint("(status = 'running') = (lease_until IS NOT NULL)", "lease"),
        sa.CheckConstraint("(status IN ('queued', 'running')) = (finished_at IS NULL)", "finished"),
        sa.CheckConstraint("(status = 'failed') = (error IS NOT NULL)", "error"),
        sa.Index(None, "status", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    request: Mapped[dict[str, Any]] = mapped_column(sa.JSON, deferred=True)
    model: Mapped[str | None]
    status: Mapped[Status] = mapped_column(sa.String, default="queued")
    fraction: Mapped[float] = mapped_column(sa.Double, default=0)
    stage: Mapped[str] = mapped_column(default="queued")
    result: Mapped[dict[str, Any] | None] = mapped_column(sa.JSON(none_as_null=True))
    error: Mapped[dict[str, Any] | None] = mapped_column(sa.JSON(none_as_null=True))
    # Rises with each claim. A worker may write only while it is still the number that it claimed.
    attempt: Mapped[int] = mapped_column(default=0)
    # The attempts that ended in a dead process. One that was handed back does not count.
    crashes: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]


class DeletedJobs(Base):
    """How many there were, so that the metrics' totals never fall."""

    __tablename__ = "deleted_jobs"

    kind: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[Status] = mapped_column(sa.String, primary_key=True)
    jobs: Mapped[int] = mapped_column(sa.BigInteger)
