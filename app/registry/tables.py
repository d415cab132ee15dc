from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from app.db.database import Base, now
from models.model import Task

Origin = Literal["train", "learn", "forget", "import"]


class ModelName(Base):
    """It outlives its versions, so that `name@3` can never come to mean another fit."""

    __tablename__ = "model_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]


class Version(Base):
    """Never updated. The columns that are not deferred are all that a list needs."""

    __tablename__ = "versions"

    name: Mapped[str] = mapped_column(sa.ForeignKey(ModelName.name), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    origin: Mapped[Origin] = mapped_column(sa.String)
    # Of a learned version: the one that it changed, and the one whose metrics it shows.
    parent: Mapped[int | None]
    metrics_from: Mapped[int | None]
    dataset: Mapped[str | None]
    algorithm: Mapped[str]
    task: Mapped[Task] = mapped_column(sa.String)
    target: Mapped[str]
    rows: Mapped[int] = mapped_column(sa.BigInteger)
    headline: Mapped[dict[str, float | None] | None] = mapped_column(sa.JSON(none_as_null=True))
    request: Mapped[dict[str, Any] | None] = mapped_column(sa.JSON(none_as_null=True), deferred=True)
    format: Mapped[int] = mapped_column(deferred=True)
    document: Mapped[bytes] = mapped_column(deferred=True)
    arrays: Mapped[bytes] = mapped_column(deferred=True)


class Alias(Base):
    __tablename__ = "aliases"
    __table_args__ = (sa.ForeignKeyConstraint(["name", "version"], [Version.name, Version.number]),)

    name: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
