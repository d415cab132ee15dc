"""Every change to the registry. Each runs inside the caller's write, under the lock of the model's name."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.database import announce, lock
from app.errors import Problem
from app.jobs.tables import UNFINISHED, Job
from app.registry.lookup import TOPIC, aliases_of, newest_number, not_found, resolve
from app.registry.refs import Ref
from app.registry.tables import Alias, ModelName, Origin, Version
from models.model import Model
from models.packing import pack

_HEADLINE_METRICS = ("accuracy", "log_loss", "roc_auc", "rmse", "mae", "r2")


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
        for name in _HEADLINE_METRICS
        if name in metrics
    }


def lock_model(session: Session, name: str) -> None:
    lock(session, f"model:{name}")
    announce(session, TOPIC)


def publish(session: Session, name: str, version: Version, alias: str | None) -> int:
    """Store a draft under the name's next number, and move `alias` to it."""
    lock_model(session, name)
    counter = session.get(ModelName, name) or ModelName(name=name, last_version=0)
    counter.last_version += 1
    session.add(counter)
    session.flush()
    version.name, version.number = name, counter.last_version
    session.add(version)
    session.flush()
    if alias:
        session.merge(Alias(name=name, alias=alias, version=version.number))
    return version.number


def point_alias(session: Session, name: str, alias: str, number: int) -> int | None:
    """Gives the version that the alias held before."""
    lock_model(session, name)
    resolve(session, Ref(name, number))
    previous = aliases_of(session, [name]).get(name, {}).get(alias)
    session.merge(Alias(name=name, alias=alias, version=number))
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
    learned = sa.select(Version.number).where(Version.name == name, Version.parent.is_not(None))
    old = set(session.scalars(learned.order_by(Version.number.desc()).offset(keep)))
    if not old:
        return
    old -= set(session.scalars(sa.select(Alias.version).where(Alias.name == name)))
    in_jobs = set(session.scalars(sa.select(Job.model).where(Job.status.in_(UNFINISHED))))
    unheld = [number for number in old if str(Ref(name, number)) not in in_jobs]
    session.execute(sa.delete(Version).where(Version.name == name, Version.number.in_(unheld)))
