from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Query
from fastapi.sse import EventSourceResponse

from app.access.scopes import CAN_TRAIN
from app.errors import DATABASE_TROUBLE, Problem
from app.http.paging import Page, PagingDep
from app.jobs import queue
from app.jobs.schemas import JobOut
from app.jobs.tables import Job, Status
from app.jobs.watching import describe, follow, read_job
from app.process.runtime import DatabaseDep, RuntimeDep

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"], dependencies=[CAN_TRAIN])


@router.get("", summary="List jobs, newest first")
def list_jobs(
    database: DatabaseDep,
    paging: PagingDep,
    status: Status | None = None,
    model: Annotated[str | None, Query(description="A name, or one version as `name@3`.")] = None,
) -> Page[JobOut]:
    query = sa.select(Job).where(Job.status == status) if status else sa.select(Job)
    if model is not None:
        # Not LIKE, which ignores case on SQLite.
        is_of_it = (Job.model == model) | (sa.func.substr(Job.model, 1, len(model) + 1) == f"{model}@")
        query = query.where(is_of_it if model.isprintable() else sa.false())
    with database.read() as session:
        jobs, cursor = paging.fetch(session, query, Job.created_at, Job.id, descending=True)
    return Page(items=describe(database, *jobs), next=cursor)


@router.get("/{id}", summary="Read a job")
def get_job(id: str, database: DatabaseDep) -> JobOut:
    return read_job(database, id)


@router.get("/{id}/events", summary="Follow a job", response_class=EventSourceResponse)
async def job_events(job: Annotated[JobOut, Depends(get_job)], runtime: RuntimeDep) -> AsyncIterable[JobOut]:
    """Server-sent events: the job as it stands, then each change until it ends."""
    yield job
    # A stream cannot turn into a 503 or a 404. It ends, and the client connects again.
    with suppress(*DATABASE_TROUBLE, Problem):
        async for latest in follow(runtime, job):
            yield latest


@router.post("/{id}/cancel", summary="Cancel a job")
def cancel_job(id: str, database: DatabaseDep) -> JobOut:
    """Stops the work, and nothing is published. A job that has already ended stays as it is."""
    with database.write(urgent=True) as session:
        job = queue.cancel(session, id)
    return describe(database, job)[0]


@router.delete("/{id}", status_code=204, summary="Delete a job that has ended")
def delete_job(id: str, database: DatabaseDep) -> None:
    """Its request, result and error go, which may quote the data. What it published stays."""
    with database.write(urgent=True) as session:
        queue.delete(session, id)
