from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, column_property, mapped_column

from app.db.database import Base, now
from models.model import Task

Origin = Literal["train", "learn", "forget", "import"]
Action = Literal["created", "moved", "deleted"]
Cause = Literal[Origin, "request", "pruning"]


class ModelName(Base):
    """It outlives its versions, so that `name@3` can never come to mean another fit."""

    __tablename__ = "model_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]


class Training(Base):
    """What a training job knew beside the model. It stays while any version that was learned from it does."""

    __tablename__ = "trainings"

    name: Mapped[str] = mapped_column(sa.ForeignKey(ModelName.name), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    note: Mapped[str | None]
    dataset_rows: Mapped[int] = mapped_column(sa.BigInteger)
    # Of a retrain: how many records it took in, which are those whose first outcome had come by then.
    records: Mapped[int] = mapped_column(sa.BigInteger)
    outcomes_until: Mapped[datetime | None]
    # A `PredictionProfile`.
    predictions: Mapped[dict[str, Any] | None] = mapped_column(sa.JSON(none_as_null=True))


class Version(Base):
    """Never updated. The columns that are not deferred are all that a list needs."""

    __tablename__ = "versions"

    name: Mapped[str] = mapped_column(sa.ForeignKey(ModelName.name), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    origin: Mapped[Origin] = mapped_column(sa.String)
    # Of a learned version: the one that it changed, and the one whose metrics it shows.
    parent: Mapped[int | None]
    metrics_from: Mapped[int | None] = mapped_column()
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
    # Where `document` is a patch of the parent: the whole version that the chain starts from, that one's
    # size, and what the chain has cost so far.
    base: Mapped[int | None]
    base_bytes: Mapped[int | None] = mapped_column(sa.BigInteger)
    chain_bytes: Mapped[int | None] = mapped_column(sa.BigInteger)

    # The trained or imported version that it was learned from, or else itself.
    basis: Mapped[int] = column_property(sa.func.coalesce(metrics_from, number))
    note: Mapped[str | None] = column_property(
        sa.select(Training.note).where(Training.name == name, Training.number == number).scalar_subquery()
    )
    records: Mapped[int | None] = column_property(
        sa.select(Training.records).where(Training.name == name, Training.number == number).scalar_subquery()
    )


class Ancestor(Base):
    """What was stored of a deleted version, for as long as a remaining one is a patch of it."""

    __tablename__ = "ancestors"

    name: Mapped[str] = mapped_column(sa.ForeignKey(ModelName.name), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    parent: Mapped[int | None]
    base: Mapped[int | None]
    format: Mapped[int]
    document: Mapped[bytes]
    arrays: Mapped[bytes]


class Alias(Base):
    __tablename__ = "aliases"
    __table_args__ = (sa.ForeignKeyConstraint(["name", "version"], [Version.name, Version.number]),)

    name: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
    # What it held before its last move other than by learning: the version to roll back to.
    previous: Mapped[int | None]
    canary: Mapped[int | None]
    canary_share: Mapped[float | None] = mapped_column(sa.Double)
    # The number of the event that began the canary. What its two sides answer is counted under it.
    trial: Mapped[int | None]


class Event(Base):
    __tablename__ = "history"

    name: Mapped[str] = mapped_column(sa.ForeignKey(ModelName.name), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime]
    action: Mapped[Action] = mapped_column(sa.String)
    cause: Mapped[Cause] = mapped_column(sa.String)
    alias: Mapped[str | None]
    version: Mapped[int | None]
    previous: Mapped[int | None]
    canary: Mapped[int | None]
    canary_share: Mapped[float | None] = mapped_column(sa.Double)
    key: Mapped[str | None]
