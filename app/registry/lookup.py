"""Reading the registry. A name and a number stand for the same model for ever, so either may be cached."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, undefer

from app.errors import Problem
from app.registry.chains import assemble
from app.registry.refs import LIVE, Ref
from app.registry.tables import Alias, Training, Version
from models.model import Model
from models.packing import Packed, pack, unpack

TOPIC = "models"
_ATTEMPTS = 5

# Built once: making a statement costs more than running it, and each learned row runs several.
_NAME = sa.bindparam("name", type_=sa.String)
_HELD = (
    sa.select(Alias.version).where(Alias.name == _NAME, Alias.alias == sa.bindparam("alias")).correlate(None)
)
_MEANT = sa.and_(
    Version.name == _NAME,
    Version.number == sa.func.coalesce(sa.bindparam("number", type_=sa.Integer), _HELD.scalar_subquery()),
)
_NUMBER = sa.select(Version.number).where(_MEANT)
_PACKED = sa.select(
    Version.number, Version.base, Version.base_bytes, Version.format, Version.document, Version.arrays
).where(_MEANT)
_TO_SERVE = (
    _PACKED.add_columns(Version.basis, Training.predictions, Alias.canary, Alias.canary_share, Alias.trial)
    .outerjoin(Training, (Training.name == Version.name) & (Training.number == Version.basis))
    .outerjoin(Alias, (Alias.name == Version.name) & (Alias.alias == sa.bindparam("alias")))
)
_SIZE = sa.select(
    sa.func.coalesce(Version.base_bytes, sa.func.length(Version.document) + sa.func.length(Version.arrays))
).where(_MEANT)
_WHOLE = sa.select(Version).where(_MEANT).options(undefer("*"))


class Canary(NamedTuple):
    version: int
    share: float
    trial: int


class ToServe(NamedTuple):
    number: int
    stored: Packed | Model[Any]
    basis: int
    # Of its predictions' profile.
    cuts: list[float] | None
    canary: Canary | None


def _first(session: Session, query: sa.Executable, ref: Ref) -> Any:
    """One statement, so an alias that moves meanwhile never leads to a version that is gone."""
    row = session.execute(query, {"name": ref.name, "number": ref.number, "alias": ref.alias}).first()
    if row is None:
        raise not_found(session, ref)
    return row


def resolve(session: Session, ref: Ref) -> int:
    return int(_first(session, _NUMBER, ref).number)


def stored_size(session: Session, ref: Ref) -> int:
    """In bytes, without reading them."""
    return int(_first(session, _SIZE, ref)[0])


def _stored(session: Session, query: sa.Executable, ref: Ref) -> tuple[Any, Packed | Model[Any]]:
    """A patch's chain takes a second statement, before which an alias may have moved and its version gone."""
    for _ in range(_ATTEMPTS):
        row = _first(session, query, ref)
        row = row[0] if query is _WHOLE else row
        if row.base is None:
            return row, Packed(row.format, row.document, row.arrays)
        if model := assemble(session, ref.name, row.number, row.base, row.base_bytes):
            return row, model
    raise ValueError(f"a patch that {ref} is made of is missing")


def _unpacked(stored: Packed | Model[Any]) -> Model[Any]:
    return unpack(stored) if isinstance(stored, Packed) else stored


def load_packed(session: Session, ref: Ref) -> tuple[int, Packed]:
    row, stored = _stored(session, _PACKED, ref)
    return row.number, stored if isinstance(stored, Packed) else pack(stored)


def load_to_serve(session: Session, ref: Ref) -> ToServe:
    row, stored = _stored(session, _TO_SERVE, ref)
    canary = row.canary and Canary(row.canary, row.canary_share, row.trial)
    return ToServe(row.number, stored, row.basis, (row.predictions or {}).get("cuts"), canary)


def load(session: Session, ref: Ref) -> tuple[int, Model[Any]]:
    row, stored = _stored(session, _PACKED, ref)
    return row.number, _unpacked(stored)


def load_whole(session: Session, ref: Ref) -> tuple[Version, Model[Any]]:
    version, stored = _stored(session, _WHOLE, ref)
    return version, _unpacked(stored)


def aliases_of(session: Session, names: Collection[str] | None = None) -> dict[str, dict[str, int]]:
    """By name, then by alias: of these models, or of all."""
    query = sa.select(Alias.name, Alias.alias, Alias.version).order_by(Alias.alias)
    aliases: dict[str, dict[str, int]] = {}
    for name, alias, number in session.execute(
        query if names is None else query.where(Alias.name.in_(names))
    ):
        aliases.setdefault(name, {})[alias] = number
    return aliases


def canaries_of(session: Session) -> dict[Ref, Canary]:
    query = sa.select(Alias).where(Alias.canary.is_not(None))
    return {
        Ref(one.name, alias=one.alias): Canary(one.canary or 0, one.canary_share or 0, one.trial or 0)
        for one in session.scalars(query)
    }


def live_number(session: Session, name: str) -> int | None:
    return session.scalar(_HELD, {"name": name, "alias": LIVE})


def current_number(session: Session, name: str) -> int:
    """The live version or, where there is none, the newest."""
    return live_number(session, name) or newest_number(session, name)


def find_version(session: Session, ref: Ref) -> Version:
    """Without its model."""
    version: Version = _first(session, sa.select(Version).where(_MEANT), ref)[0]
    return version


def still_stored(session: Session, versions: Collection[tuple[str, int]]) -> set[tuple[str, int]]:
    """Those of these (name, number) pairs that have not been deleted."""
    query = sa.select(Version.name, Version.number).where(Version.name.in_({name for name, _ in versions}))
    return {(name, number) for name, number in session.execute(query)}.intersection(versions)


def newest_number(session: Session, name: str) -> int:
    newest = session.scalar(sa.select(sa.func.max(Version.number)).where(Version.name == name))
    if newest is None:
        raise Problem(404, "no_such_model", f'There is no model "{name}". GET /v1/models lists them.')
    return newest


def not_found(session: Session, ref: Ref) -> Problem:
    name, newest = ref.name, newest_number(session, ref.name)
    if ref.alias is None:
        detail = f'Model "{name}" has no version {ref.number}. GET /v1/models/{name}/versions lists them.'
        return Problem(404, "no_such_version", detail)
    lacks = "no live version" if ref.alias == LIVE else f'no alias "{ref.alias}"'
    detail = (
        f'Model "{name}" has {lacks}. Name a version, such as {name}@{newest}, '
        f"or set one with PUT /v1/models/{name}/aliases/{ref.alias}."
    )
    return Problem(404, "no_such_alias", detail)
