"""A learned version as a chain of patches, back to a version that is stored whole: its base."""

import threading
from collections import OrderedDict
from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.registry.tables import Ancestor, Version
from app.settings import MEGABYTE
from models.model import Model
from models.packing import FORMAT, Packed, unpack
from models.patches import apply_patches, make_patch

# A smaller version is always stored whole. So is one whose chain would be longer, or outweigh its base.
_SMALL, _LONGEST_CHAIN = 16_384, 256
_REMEMBERED_BYTES = 64 * MEGABYTE
_COPIED = ("name", "number", "parent", "base", "format", "document", "arrays")


def _of_both(*names: str, where: Any) -> sa.CompoundSelect[Any]:
    """One statement, so that it sees a version either before its deletion or after."""
    tables = (Version.__table__, Ancestor.__table__)
    return sa.union_all(
        *(
            sa.select(*table.c[names]).where(table.c.name == sa.bindparam("model"), where(table.c))
            for table in tables
        )
    )


_CHAIN = _of_both(
    *_COPIED,
    where=lambda c: (
        (sa.func.coalesce(c.base, c.number) == sa.bindparam("first"))
        & c.number.between(sa.bindparam("least"), sa.bindparam("most"))
    ),
)
_LINKS = _of_both("number", "parent", where=lambda c: c.base.is_not(None))
_PATCHED = sa.select(Version.number).where(Version.name == sa.bindparam("model"), Version.base.is_not(None))
_KEPT = sa.select(Ancestor.number).where(Ancestor.name == sa.bindparam("model"))


class _Latest:
    """The model last put together under each of a few names, from which the next is one patch away."""

    def __init__(self) -> None:
        self._models: OrderedDict[str, tuple[int, Model[Any], int]] = OrderedDict()
        self._changing = threading.Lock()

    def get(self, name: str) -> tuple[int, Model[Any]] | None:
        found = self._models.get(name)
        return found[:2] if found else None

    def put(self, name: str, number: int, model: Model[Any], size: int) -> None:
        with self._changing:
            self._models[name] = number, model, size
            self._models.move_to_end(name)
            while len(self._models) > 1 and sum(own[2] for own in self._models.values()) > _REMEMBERED_BYTES:
                self._models.popitem(last=False)


_latest: WeakKeyDictionary[sa.Engine, _Latest] = WeakKeyDictionary()


def assemble(session: Session, name: str, number: int, base: int, size: int) -> Model[Any] | None:
    """None if the version has been deleted meanwhile."""
    latest = _latest.setdefault(session.get_bind().engine, _Latest())
    known, model = latest.get(name) or (0, None)
    if known == number:
        return model
    for least in dict.fromkeys([known + 1 if base <= known < number else base, base]):
        found = session.execute(_CHAIN, {"model": name, "first": base, "least": least, "most": number})
        rows, patches, at = {row.number: row for row in found}, [], number
        while at != known and at in rows and rows[at].base is not None:
            if rows[at].format > FORMAT:
                raise ValueError(f"format {rows[at].format} is from a newer release")
            patches.append(rows[at].document)
            at = rows[at].parent
        if at == known or at in rows:
            start = (
                model if at == known else unpack(Packed(rows[at].format, rows[at].document, rows[at].arrays))
            )
            assert start
            latest.put(name, number, model := apply_patches(start, reversed(patches)), size)
            return model
    return None


def as_patch(parent: Version, before: Model[Any], after: Model[Any]) -> dict[str, Any] | None:
    """The stored fields of a version that is learned from `parent`, or None where it should be whole."""
    size = parent.base_bytes or len(parent.document) + len(parent.arrays)
    if size < _SMALL or 4 * len(patch := make_patch(before, after)) > size:
        return None
    chain = (parent.chain_bytes or 0) + max(len(patch), size // _LONGEST_CHAIN)
    links = {"base": parent.base or parent.number, "base_bytes": size, "chain_bytes": chain}
    return None if chain > size else {"format": FORMAT, "document": patch, "arrays": b"", **links}


def delete_versions(session: Session, name: str, numbers: Collection[int]) -> None:
    """What a remaining version is made of stays as an ancestor, and goes with the last that needs it."""
    execute, model = session.connection().execute, {"model": name}
    parents, needed = {row.number: row.parent for row in execute(_LINKS, model)}, set[int]()
    for at in set(execute(_PATCHED, model).scalars()).difference(numbers) if parents else ():
        while at in parents and (at := parents[at]) not in needed:
            needed.add(at)
    if kept := needed.intersection(numbers):
        rows = sa.select(*Version.__table__.c[_COPIED]).where(Version.name == name, Version.number.in_(kept))
        execute(sa.insert(Ancestor).from_select(_COPIED, rows))
    if unused := set(execute(_KEPT, model).scalars()) - needed if parents else None:
        execute(sa.delete(Ancestor).where(Ancestor.name == name, Ancestor.number.in_(unused)))
    execute(sa.delete(Version).where(Version.name == name, Version.number.in_(numbers)))
