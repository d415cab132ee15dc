"""Every change to the registry. Each runs inside the caller's write, under the lock of the model's name."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.access.scopes import acting_key
from app.db.database import announce, lock, now
from app.errors import Problem
from app.jobs.tables import UNFINISHED, Job
from app.registry.chains import delete_versions
from app.registry.lookup import TOPIC, find_version, newest_number, not_found, resolve
from app.registry.refs import Ref
from app.registry.tables import Action, Alias, Cause, Event, Origin, Training, Version
from models.evaluation.metrics import METRICS
from models.model import Model
from models.packing import pack

_COUNT = sa.text(
    "INSERT INTO model_names (name, last_version) VALUES (:name, 1) "
    "ON CONFLICT (name) DO UPDATE SET last_version = model_names.last_version + 1 RETURNING last_version"
)
_LAST_EVENT = sa.select(sa.func.max(Event.number)).where(Event.name == sa.bindparam("model"))
_NOTE = (
    sa.insert(Event)
    .values(name=sa.bindparam("model"), number=sa.func.coalesce(_LAST_EVENT.scalar_subquery(), 0) + 1)
    .returning(Event.number)
)
# The tables, of this folder and of those that stand on it, whose rows go with their model.
_BELONGINGS = ("aliases", "versions", "ancestors", "trainings", "history", "records", "tallies")
_LEARNED = sa.alias(Version.__table__)
_OLD = (
    sa.select(_LEARNED.c.number)
    .where(_LEARNED.c.name == sa.bindparam("model"), _LEARNED.c.parent.is_not(None))
    .order_by(_LEARNED.c.number.desc())
    .offset(sa.bindparam("keep"))
)
_PRUNE = sa.select(Version.number).where(
    Version.name == sa.bindparam("model"),
    Version.number.in_(_OLD),
    ~sa.exists().where(
        Alias.name == Version.name, Version.number.in_([Alias.version, Alias.previous, Alias.canary])
    ),
    ~sa.exists().where(
        Job.status.in_(UNFINISHED), Job.model == Version.name + "@" + sa.cast(Version.number, sa.String)
    ),
)


def draft(
    model: Model[Any],
    origin: Origin,
    dataset: str | None = None,
    request: dict[str, Any] | None = None,
    patch: dict[str, Any] | None = None,
) -> Version:
    """A version without a name or a number. Packing takes time, so do this before the write begins."""
    metrics = model.assessment.metrics
    return Version(
        origin=origin,
        dataset=dataset,
        request=request,
        algorithm=model.algorithm,
        task=model.target.task,
        target=model.target.column.name,
        rows=model.rows,
        headline=None if metrics is None else _headline(metrics),
        **(patch or asdict(pack(model))),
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


def lock_records(session: Session, name: str) -> None:
    """For a change to its records or its tallies. Whoever needs the model's lock too takes that first."""
    lock(session, f"records:{name}")


def _note(session: Session, name: str, action: Action, cause: Cause, **facts: object) -> int:
    event = {"model": name, "at": now(), "action": action, "cause": cause, "key": acting_key.get(), **facts}
    return session.connection().execute(_NOTE, event).scalar_one()


def _move(
    session: Session,
    name: str,
    alias: str,
    number: int,
    cause: Cause,
    canary: tuple[int, float] | None = None,
) -> int | None:
    stored = session.get(Alias, (name, alias), populate_existing=True) or Alias(name=name, alias=alias)
    held: int | None = stored.version
    is_same_trial = canary and (held, stored.canary) == (number, canary[0])
    is_learning = cause in ("learn", "forget")
    if not is_learning:
        stored.canary, stored.canary_share = canary or (None, None)
        stored.previous = stored.previous if held == number else held
    facts = {"previous": held, "canary": stored.canary, "canary_share": stored.canary_share}
    event = _note(session, name, "moved", cause, alias=alias, version=number, **facts)
    if not is_learning and not is_same_trial:
        stored.trial = event if canary else None
    stored.version = number
    session.add(stored)
    session.flush()
    return held


def publish(session: Session, name: str, version: Version, alias: str | None) -> int:
    """Store a draft under the name's next number, and move `alias` to it."""
    lock_model(session, name)
    number: int = session.execute(_COUNT, {"name": name}).scalar_one()
    version.name, version.number = name, number
    session.add(version)
    session.flush()
    _note(session, name, "created", version.origin, version=number)
    if alias:
        _move(session, name, alias, number, version.origin)
    return number


def point_alias(
    session: Session,
    name: str,
    alias: str,
    number: int,
    canary: tuple[int, float] | None = None,
    if_version: int | None = None,
) -> int | None:
    """Gives the version that the alias held before. `canary` is a version and its share of the requests."""
    lock_model(session, name)
    resolve(session, Ref(name, number))
    if canary:
        check_canary(session, name, number, canary[0])
    previous = _move(session, name, alias, number, "request", canary)
    if if_version not in (None, previous):
        holds = "does not exist" if previous is None else f"holds version {previous}"
        detail = (
            f'The alias "{alias}" {holds}, and "if_version" is {if_version}, so nothing was changed. '
            f"GET /v1/models/{name}/history shows who moved it."
        )
        raise Problem(409, "alias_moved", detail)
    return previous


def check_canary(session: Session, name: str, number: int, canary: int) -> None:
    main, other = (find_version(session, Ref(name, each)) for each in (number, canary))
    if number == canary:
        raise Problem(422, "invalid_canary", 'The canary must be another version than "version".')
    if (main.task, main.target) != (other.task, other.target):
        detail = (
            f'Version {number} is a {main.task} of "{main.target}", and version {canary} a {other.task} of '
            f'"{other.target}". A canary must predict the same.'
        )
        raise Problem(422, "invalid_canary", detail)


def delete_alias(session: Session, name: str, alias: str) -> None:
    lock_model(session, name)
    stored = session.get(Alias, (name, alias))
    if stored is None:
        raise not_found(session, Ref(name, alias=alias))
    _note(session, name, "moved", "request", alias=alias, previous=stored.version)
    session.delete(stored)


def delete_version(session: Session, ref: Ref) -> None:
    lock_model(session, ref.name)
    number = resolve(session, ref)
    aliases = session.scalars(sa.select(Alias).where(Alias.name == ref.name).order_by(Alias.alias))
    holding = (one for one in aliases if number in (one.version, one.canary))
    if holders := [f'"{one.alias}"' + " (as its canary)" * (one.version != number) for one in holding]:
        detail = (
            f"{ref.name}@{number} is held by the alias {' and '.join(holders)}. "
            f"Move or delete the alias first, or delete the whole model with DELETE /v1/models/{ref.name}."
        )
        raise Problem(409, "version_in_use", detail)
    delete_versions(session, ref.name, [number])
    is_needed = sa.exists().where(Version.name == Training.name, Version.basis == Training.number)
    session.execute(sa.delete(Training).where(Training.name == ref.name, ~is_needed))
    _note(session, ref.name, "deleted", "request", version=number)


def delete_model(session: Session, name: str) -> None:
    lock_model(session, name)
    newest_number(session, name)
    lock_records(session, name)
    for table in _BELONGINGS:
        session.execute(sa.delete(sa.table(table)).where(sa.column("name") == name))


def prune_learned(session: Session, name: str, keep: int) -> None:
    """Delete all but the newest `keep` learned versions, but for those that a job needs, and those that
    an alias holds, tries as its canary or would roll back to."""
    lock_model(session, name)
    if numbers := sorted(session.connection().scalars(_PRUNE, {"model": name, "keep": keep})):
        delete_versions(session, name, numbers)
    for number in numbers:
        _note(session, name, "deleted", "pruning", version=number)
