from datetime import date, datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from app.db.database import Base

Kind = Literal["traffic", "quality"]
_WAITING, _SETTLED = sa.text("actual IS NULL"), sa.text("actual IS NOT NULL")


class RecordRow(Base):
    """`prediction`, `actual` and `cells` are JSON, as bytes: Postgres takes no NUL in text."""

    __tablename__ = "records"
    __table_args__ = (
        sa.Index(
            "ix_records_waiting", "name", "created_at", sqlite_where=_WAITING, postgresql_where=_WAITING
        ),
        sa.Index(
            "ix_records_settled", "name", "created_at", "id", sqlite_where=_SETTLED, postgresql_where=_SETTLED
        ),
    )

    name: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime]
    # These four are a `Source`.
    version: Mapped[int]
    basis: Mapped[int]
    trial: Mapped[int]
    predicts: Mapped[str]
    # Where the model abstained, what it would have said.
    prediction: Mapped[bytes]
    abstained: Mapped[bool]
    actual: Mapped[bytes | None]
    # Of its first outcome, by the shared clock and under the records' lock, so these follow the commits.
    outcome_at: Mapped[datetime | None]
    learned_by: Mapped[int | None]
    probabilities: Mapped[bytes | None]
    cells: Mapped[bytes]


class TallyRow(Base):
    """The `Traffic` or the `Quality` of one source's predictions of one day, in UTC, as MessagePack."""

    __tablename__ = "tallies"

    name: Mapped[str] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    # The tallies of deleted versions are merged, under minus their basis.
    version: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    trial: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    kind: Mapped[Kind] = mapped_column(sa.String, primary_key=True)
    basis: Mapped[int]
    predicts: Mapped[str]
    sums: Mapped[bytes]
