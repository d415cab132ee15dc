from fastapi import APIRouter

from app.access.keys import ACTIVE_KEYS, create_key, revoke_key
from app.access.schemas import KeyOut, KeyRequest, NewKey
from app.access.scopes import CAN_ADMIN
from app.access.tables import Key
from app.http.paging import Page, PagingDep
from app.process.runtime import DatabaseDep

router = APIRouter(prefix="/v1/keys", tags=["Keys"], dependencies=[CAN_ADMIN])


@router.post("", status_code=201, summary="Make a key")
def make_key(body: KeyRequest, database: DatabaseDep) -> NewKey:
    """It is shown once. From the first key on, **every request needs one**, so begin with an admin key."""
    with database.write() as session:
        return create_key(session, body)


@router.get("", summary="List the keys in use")
def list_keys(database: DatabaseDep, paging: PagingDep) -> Page[KeyOut]:
    with database.read() as session:
        keys, cursor = paging.fetch(session, ACTIVE_KEYS, Key.created_at, Key.id, descending=True)
    return Page(items=[KeyOut.model_validate(key) for key in keys], next=cursor)


@router.delete("/{id}", status_code=204, summary="Revoke a key")
def delete_key(id: str, database: DatabaseDep) -> None:
    with database.write(urgent=True) as session:
        revoke_key(session, id)
