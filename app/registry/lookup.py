"""Reading the registry. A name and a number stand for the same model for ever, so either may be cached."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session, undefer

from app.errors import Problem
from app.registry.refs import LIVE, Ref
from app.registry.tables import Alias, Version
from models.model import Model
from models.packing import Packed, unpack

TOPIC = "models"


def find_version(session: Session, ref: Ref) -> Version:
    """Its row, without the model itself."""
    version = session.scalar(sa.select(Version).where(_is(ref)))
    if version is None:
        raise not_found(session, ref)
    return version


def resolve(session: Session, ref: Ref) -> int:
    return find_version(session, ref).number


def load_packed(session: Session, ref: Ref) -> tuple[int, Packed]:
    """One statement, so an alias that moves meanwhile never leads to a version that is gone."""
    query = sa.select(Version.number, Version.format, Version.document, Version.arrays).where(_is(ref))
    row = session.execute(query).first()
    if row is None:
        raise not_found(session, ref)
    return row.number, Packed(row.format, row.document, row.arrays)


def load(session: Session, ref: Ref) -> tuple[int, Model[Any]]:
    number, packed = load_packed(session, ref)
    return number, unpack(packed)


def load_whole(session: Session, ref: Ref) -> tuple[Version, Model[Any]]:
    version = session.scalar(sa.select(Version).where(_is(ref)).options(undefer("*")))
    if version is None:
        raise not_found(session, ref)
    return version, unpack(Packed(version.format, version.document, version.arrays))


def _is(ref: Ref) -> sa.ColumnElement[bool]:
    held = sa.select(Alias.version).where(Alias.name == ref.name, Alias.alias == ref.alias)
    number = ref.number if ref.alias is None else held.scalar_subquery()
    return sa.and_(Version.name == ref.name, Version.number == number)


def aliases_of(session: Session, names: Collection[str] | None = None) -> dict[str, dict[str, int]]:
    """By name, then by alias: of these models, or of all."""
    query = sa.select(Alias.name, Alias.alias, Alias.version).order_by(Alias.alias)
    aliases: dict[str, dict[str, int]] = {}
    for name, alias, number in session.execute(
        query if names is None else query.where(Alias.name.in_(names))
    ):
        aliases.setdefault(name, {})[alias] = number
    return aliases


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
