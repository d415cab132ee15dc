"""`Idempotency-Key`: the first answer is stored in the transaction that does the work, and given again."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
import sqlalchemy as sa
from fastapi import Depends, Header, Request
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.db.database import Base, lock, now
from app.errors import Problem
from app.process.runtime import Runtime

KEPT_FOR = timedelta(days=1)


class FirstAnswer(Base):
    __tablename__ = "first_answers"

    id: Mapped[str] = mapped_column(primary_key=True)
    body_hash: Mapped[str]
    answer: Mapped[dict[str, Any]] = mapped_column(sa.JSON)
    created_at: Mapped[datetime] = mapped_column(index=True)


@dataclass(frozen=True)
class Idempotency:
    """Does nothing for a request without the header, whose `id` is None."""

    id: str | None = None
    body_hash: str = ""

    def replay(self, session: Session) -> dict[str, Any] | None:
        """The first answer, if any. In a write, a concurrent retry waits here until this one commits."""
        if self.id is None:
            return None
        lock(session, f"idempotency:{self.id}")
        first = session.get(FirstAnswer, self.id)
        if first is None or first.created_at < now() - KEPT_FOR:
            return None
        if first.body_hash != self.body_hash:
            detail = "This Idempotency-Key was used with another body. Give each new request a new key."
            raise Problem(422, "idempotency_key_reused", detail)
        return first.answer

    def remember(self, session: Session, answer: dict[str, Any]) -> None:
        if self.id is not None:
            session.merge(FirstAnswer(id=self.id, body_hash=self.body_hash, answer=answer, created_at=now()))


def forget_old_answers(runtime: Runtime) -> None:
    with runtime.database.write() as session:
        session.execute(sa.delete(FirstAnswer).where(FirstAnswer.created_at < now() - KEPT_FOR))


async def _idempotency(
    request: Request,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            max_length=255,
            description="For a day, the same key on this route gives the first answer again.",
        ),
    ] = None,
) -> Idempotency:
    if not key:
        return Idempotency()
    # A retry may order or space its fields in another way.
    body = msgspec.json.encode(await request.json() if await request.body() else None, order="sorted")
    route_and_key = msgspec.json.encode([request.path_params, request.scope["route"].path, key])
    return Idempotency(hashlib.sha256(route_and_key).hexdigest(), hashlib.sha256(body).hexdigest())


IdempotencyDep = Annotated[Idempotency, Depends(_idempotency)]
