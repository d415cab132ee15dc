"""Versions as the API shows them."""

from collections.abc import Mapping
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.access.tables import Key
from app.http.paging import Page, Paging
from app.registry import lookup
from app.registry.refs import LIVE, Ref
from app.registry.schemas import (
    CanaryOut,
    EventOut,
    ModelOut,
    ModelSummary,
    ModelWarning,
    VersionFacts,
    VersionSummary,
)
from app.registry.tables import Alias, Event, ModelName, Version
from models.model import Model
from models.notices import Notice
from models.prediction.points import card_of
from models.training.remedies import with_whole_remedy


def model_out(session: Session, ref: Ref) -> ModelOut:
    return version_out(session, *lookup.load_whole(session, ref))


def version_out(session: Session, version: Version, model: Model[Any]) -> ModelOut:
    target, assessment = model.target, model.assessment
    aliases = lookup.aliases_of(session, [version.name]).get(version.name, {})
    notices = (*model.warnings, *model.fit.warnings, *_inherited_metrics(version, model))
    return ModelOut(
        **dict(_facts(version, aliases)),
        params=model.fit.params,
        classes=target.labels or None,
        positive=None if target.positive is None else target.labels[target.positive],
        threshold=target.threshold,
        costs=msgspec.to_builtins(target.costs),
        points=msgspec.to_builtins(target.points),
        scorecard=card_of(model) is not None,
        features=[column.name for column in model.features if not column.is_exposure],
        unused=list(model.unused),
        exposure=model.exposure,
        types={column.name: column.type for column in model.features},
        request=version.request,
        validation=assessment.validation,
        metrics=assessment.metrics,
        diagnostics=model.fit.diagnostics,
        warnings=[ModelWarning.of(with_whole_remedy(notice, version.request)) for notice in notices],
        leaderboard=assessment.leaderboard,
        learning_curve=assessment.learning_curve,
    )


def _inherited_metrics(version: Version, model: Model[Any]) -> list[Notice]:
    if version.metrics_from is None or model.assessment.metrics is None:
        return []
    message = (
        f"The metrics are this version's parent's: they were measured for {version.name}@"
        f"{version.metrics_from}, before rows were learned or forgotten. POST /evaluate measures this one."
    )
    return [Notice("inherited_metrics", message)]


def list_versions(session: Session, name: str, paging: Paging) -> Page[VersionSummary]:
    lookup.newest_number(session, name)
    versions, cursor = paging.fetch(session, sa.select(Version).where(Version.name == name), Version.number)
    aliases = lookup.aliases_of(session, [name]).get(name, {})
    items = [VersionSummary(**dict(_facts(one, aliases)), metrics=one.headline) for one in versions]
    return Page(items=items, next=cursor)


def list_models(session: Session, paging: Paging, name: str | None = None) -> Page[ModelSummary]:
    stored = sa.select(ModelName).where(sa.exists().where(Version.name == ModelName.name))
    if name is not None:
        stored = stored.where(ModelName.name == name if name.isprintable() else sa.false())
    page, cursor = paging.fetch(session, stored, ModelName.name)
    names = [one.name for one in page]
    counts = (
        sa.select(Version.name, sa.func.count().label("stored"), sa.func.max(Version.number).label("newest"))
        .where(Version.name.in_(names))
        .group_by(Version.name)
        .subquery()
    )
    live = sa.select(Alias.version).where(Alias.name == counts.c.name, Alias.alias == LIVE).scalar_subquery()
    shown = sa.and_(Version.name == counts.c.name, Version.number == sa.func.coalesce(live, counts.c.newest))
    query = sa.select(Version, counts.c.stored, counts.c.newest).join(counts, shown).order_by(Version.name)
    aliases = lookup.aliases_of(session, names)
    items = [
        ModelSummary(
            **dict(_facts(version, aliases.get(version.name, {}))),
            metrics=version.headline,
            versions=count,
            newest_version=newest,
        )
        for version, count, newest in session.execute(query)
    ]
    return Page(items=items, next=cursor)


def list_history(session: Session, name: str, paging: Paging) -> Page[EventOut]:
    lookup.newest_number(session, name)
    events, cursor = paging.fetch(
        session, sa.select(Event).where(Event.name == name), Event.number, descending=True
    )
    keys = session.scalars(sa.select(Key).where(Key.id.in_({event.key for event in events})))
    names: dict[str | None, str] = {key.id: key.name for key in keys}
    items = [
        EventOut(
            at=event.at,
            action=event.action,
            cause=event.cause,
            alias=event.alias,
            version=event.version,
            previous=event.previous,
            canary=CanaryOut.of(event.canary, event.canary_share),
            key=event.key,
            key_name=names.get(event.key),
        )
        for event in events
    ]
    return Page(items=items, next=cursor)


def _facts(version: Version, aliases: Mapping[str, int]) -> VersionFacts:
    return VersionFacts(
        name=version.name,
        version=version.number,
        aliases=[alias for alias, number in aliases.items() if number == version.number],
        algorithm=version.algorithm,
        task=version.task,
        target=version.target,
        rows=version.rows,
        dataset=version.dataset,
        origin=version.origin,
        parent=version.parent,
        metrics_from=version.metrics_from,
        created_at=version.created_at,
        note=version.note,
        records=version.records or 0,
    )
