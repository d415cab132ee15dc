"""Lists that continue from a cursor, so that rows added meanwhile neither repeat nor hide others."""

import base64
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import sqlalchemy as sa
from fastapi import Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.errors import Problem

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


@dataclass(frozen=True)
class Paging:
    cursor: str | None
    limit: int

    def fetch(
        self,
        session: Session,
        query: sa.Select[Item],
        *keys: InstrumentedAttribute[Any],
        descending: bool = False,
    ) -> tuple[list[Item], str | None]:
        """One page in the order of `keys`, which are unique together, and the cursor of the next."""
        if self.cursor:
            position, last = sa.tuple_(*keys), _decode(self.cursor, keys)
            query = query.where(position < last if descending else position > last)
        query = query.order_by(*(key.desc() if descending else key for key in keys))
        rows = list(session.scalars(query.limit(self.limit + 1)))
        if len(rows) <= self.limit:
            return rows, None
        values = [getattr(rows[self.limit - 1], key.key) for key in keys]
        return rows[: self.limit], base64.urlsafe_b64encode(msgspec.json.encode(values)).decode()


def _decode(cursor: str, keys: tuple[InstrumentedAttribute[Any], ...]) -> tuple[Any, ...]:
    stored_integer = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    kinds = [stored_integer if key.type.python_type is int else key.type.python_type for key in keys]
    try:
        values = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=list)
        return tuple(msgspec.convert(value, kind) for value, kind in zip(values, kinds, strict=True))
    except (ValueError, RecursionError) as error:
        detail = 'Parameter "cursor" is not one of this list. Pass the "next" of the page before.'
        raise Problem(422, "invalid_cursor", detail) from error


async def _paging(
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")] = 100,
) -> Paging:
    return Paging(cursor, limit)


PagingDep = Annotated[Paging, Depends(_paging)]
