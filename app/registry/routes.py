from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Path

from app.access.scopes import CAN_TRAIN
from app.http.paging import Page, PagingDep
from app.process.runtime import DatabaseDep
from app.registry import lookup, publishing, views
from app.registry.refs import NamePath, RefPath, check_alias, parse_name, parse_ref
from app.registry.schemas import (
    AliasOut,
    AliasRequest,
    CanaryOut,
    EventOut,
    ModelOut,
    ModelSummary,
    MovedAlias,
    VersionSummary,
)
from app.registry.tables import Alias

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])

AliasPath = Annotated[
    str,
    Path(
        description="`live` is the one that a bare name means.",
        openapi_examples={"staging": {"value": "staging"}},
    ),
]


@router.get("", summary="List models, by name")
def list_models(database: DatabaseDep, paging: PagingDep, name: str | None = None) -> Page[ModelSummary]:
    with database.read() as session:
        return views.list_models(session, paging, name)


@router.get("/{ref}", summary="Read a version: its metrics, diagnostics and warnings")
def get_model(ref: RefPath, database: DatabaseDep) -> ModelOut:
    with database.read() as session:
        return views.model_out(session, parse_ref(ref))


@router.get("/{name}/versions", summary="List a model's versions, oldest first")
def list_versions(name: NamePath, database: DatabaseDep, paging: PagingDep) -> Page[VersionSummary]:
    with database.read() as session:
        return views.list_versions(session, parse_name(name), paging)


@router.get("/{name}/aliases", summary="List a model's aliases")
def list_aliases(name: NamePath, database: DatabaseDep, paging: PagingDep) -> Page[AliasOut]:
    with database.read() as session:
        lookup.newest_number(session, parse_name(name))
        aliases, cursor = paging.fetch(session, sa.select(Alias).where(Alias.name == name), Alias.alias)
    items = [
        AliasOut(
            model=name,
            alias=one.alias,
            version=one.version,
            canary=CanaryOut.of(one.canary, one.canary_share),
        )
        for one in aliases
    ]
    return Page(items=items, next=cursor)


@router.get("/{name}/history", summary="List what was done to a model and by whom, newest first")
def list_history(name: NamePath, database: DatabaseDep, paging: PagingDep) -> Page[EventOut]:
    with database.read() as session:
        return views.list_history(session, parse_name(name), paging)


@router.put("/{name}/aliases/{alias}", summary="Point an alias at a version: stage, deploy or roll back")
def put_alias(name: NamePath, alias: AliasPath, body: AliasRequest, database: DatabaseDep) -> MovedAlias:
    check_alias(alias)
    canary = (body.canary.version, body.canary.share) if body.canary else None
    with database.write() as session:
        previous = publishing.point_alias(
            session, parse_name(name), alias, body.version, canary, body.if_version
        )
    shown = CanaryOut.of(*canary) if canary else None
    return MovedAlias(model=name, alias=alias, version=body.version, previous=previous, canary=shown)


@router.delete("/{name}/aliases/{alias}", status_code=204, summary="Delete an alias")
def delete_alias(name: NamePath, alias: AliasPath, database: DatabaseDep) -> None:
    """Its version stays. Without `live`, the bare name answers 404."""
    check_alias(alias)
    with database.write(urgent=True) as session:
        publishing.delete_alias(session, parse_name(name), alias)


@router.delete("/{ref}", status_code=204, summary="Delete a version, or a whole model")
def delete_model(ref: RefPath, database: DatabaseDep) -> None:
    """A bare name deletes every version, with the model's records, counts and history. A version that an
    alias holds is a 409. No number is used again."""
    wanted = parse_ref(ref)
    with database.write(urgent=True) as session:
        if ref == wanted.name:
            publishing.delete_model(session, ref)
        else:
            publishing.delete_version(session, wanted)
