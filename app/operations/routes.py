from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import BaseModel

from app.access.scopes import CAN_TRAIN
from app.db.migrate import REVISIONS, revision_of
from app.errors import Problem
from app.operations.metrics import Metrics
from app.process.runtime import DatabaseDep, provided

router = APIRouter(tags=["Operations"])


class Health(BaseModel):
    status: Literal["ok"]


# Many monitors probe with HEAD.
@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", summary="Is this process alive?")
async def alive() -> Health:
    return Health(status="ok")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", summary="Is the database reachable and migrated?")
def ready(database: DatabaseDep) -> Health:
    with database.read() as session:
        revision = revision_of(session)
    # A later schema is fine: in a rolling upgrade this process serves until it is replaced.
    if revision is None or revision < REVISIONS[-1]:
        raise Problem(
            503, "database_not_migrated", "The database lacks this release's tables. Restart the service."
        )
    return Health(status="ok")


@router.get(
    "/metrics", summary="Prometheus metrics", response_class=PlainTextResponse, dependencies=[CAN_TRAIN]
)
def metrics(collector: Annotated[Metrics, provided(Metrics)]) -> PlainTextResponse:
    return PlainTextResponse(generate_latest(collector), media_type="text/plain; version=0.0.4")
