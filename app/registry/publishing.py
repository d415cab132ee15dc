"""Every change to the registry. Each runs inside the caller's write, under the lock of the model's name."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.db.database import announce, lock
from app.errors import Problem
from app.jobs.tables import UNFINISHED, Job
from app.registry.lookup import TOPIC, aliases_of, newest_number, not_found, resolve
from app.registry.refs import Ref
from app.registry.tables import Alias, Origin, Version
from models.evaluation.metrics import METRICS
from models.model import Model
from models.packing import pack

_COUNT = sa.text(
    "INSERT INTO model_names (name, last_version) VALUES (:name, 1) "
    "ON CONFLICT (name) DO UPDATE SET last_version = model_names.last_version + 1 RETURNING last_version"
)
_POINT = sa.text(
    "INSERT INTO aliases (name, alias, version) VALUES (:name, :alias, :version) "
    "ON CONFLICT (name, alias) DO UPDATE SET version = excluded.version"
)
_LEARNED = sa.alias(Version.__table__)
_OLD = (
    sa.select(_LEARNED.c.number)
    .where(_LEARNED.c.name == sa.bindparam("model"), _LEARNED.c.parent.is_not(None))
    .order_by(_LEARNED.c.number.desc())
    .offset(sa.bindparam("keep"))
)
_PRUNE = sa.delete(Version).where(
    Version.name == sa.bindparam("model"),
    Version.number.in_(_OLD),
    ~sa.exists().where(Alias.name == Version.name, Alias.version == Version.number),
    ~sa.exists().where(
        Job.status.in_(UNFINISHED), Job.model == Version.name + "@" + sa.cast(Version.number, sa.String)
    ),
)


def draft(
    model: Model[Any], origin: Origin, dataset: str | None = None, request: dict[str, Any] | None = None
) -> Version:
    """A version without a name or a number. Packing takes time, so do this before the write begins."""
    packed, metrics = pack(model), model.assessment.metrics
    return Version(
        origin=origin,
        dataset=dataset,
        request=request,
        algorithm=model.algorithm,
        task=model.target.task,
        target=model.target.column.name,
        rows=model.rows,
        headline=None if metrics is None else _headline(metrics),
        format=packed.format,
        document=packed.document,
        arrays=packed.arrays,
    )


def _headline(metrics: dict[str, Any]) -> dict[str, float | None]:
    # An imported model's metrics may hold anything.
    return {
        name: float(metrics[name]) if isinstance(metrics[name], float) or metrics[name] in (0, 1) else None
        for name in METRICS
        if name in metrics
    }


def lock_model(session: Session, name: str) -> None:
    lock(session, f"model:{name}")
    announce(session, TOPIC)


def publish(session: Session, name: str, version: Version, alias: str | None) -> int:
    """Store a draft under the name's next number, and move `alias` to it."""
    lock_model(session, name)
    number: int = session.execute(_COUNT, {"name": name}).scalar_one()
    version.name, version.number = name, number
    session.add(version)
    session.flush()
    if alias:
        session.execute(_POINT, {"name": name, "alias": alias, "version": number})
    return number


def point_alias(session: Session, name: str, alias: str, number: int) -> int | None:
    """Gives the version that the alias held before."""
    lock_model(session, name)
    resolve(session, Ref(name, number))
    previous = aliases_of(session, [name]).get(name, {}).get(alias)
    session.execute(_POINT, {"name": name, "alias": alias, "version": number})
    return previous


def delete_alias(session: Session, name: str, alias: str) -> None:
    lock_model(session, name)
    stored = session.get(Alias, (name, alias))
    if stored is None:
        raise not_found(session, Ref(name, alias=alias))
    session.delete(stored)


def delete_version(session: Session, ref: Ref) -> None:
    lock_model(session, ref.name)
    number = resolve(session, ref)
    aliases = aliases_of(session, [ref.name]).get(ref.name, {})
    if holders := [f'"{alias}"' for alias, held in aliases.items() if held == number]:
        detail = (
            f"{ref.name}@{number} is held by the alias {' and '.join(holders)}. "
            f"Move or delete the alias first, or delete the whole model with DELETE /v1/models/{ref.name}."
        )
        raise Problem(409, "version_in_use", detail)
    session.execute(sa.delete(Version).where(Version.name == ref.name, Version.number == number))


def delete_model(session: Session, name: str) -> None:
    lock_model(session, name)
    newest_number(session, name)
    session.execute(sa.delete(Alias).where(Alias.name == name))
    session.execute(sa.delete(Version).where(Version.name == name))


def prune_learned(session: Session, name: str, keep: int) -> None:
    """Delete all but the newest `keep` learned versions, sparing those that an alias or a job needs."""
    lock_model(session, name)
    session.connection().execute(_PRUNE, {"model": name, "keep": keep})
