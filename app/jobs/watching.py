"""Following a job from an HTTP process. It may run on any machine, so its row is all there is to watch."""

import asyncio
import math
import time
from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool

from app.db.database import Database
from app.jobs import queue
from app.jobs.schemas import JobOut
from app.jobs.tables import Job
from app.process.runtime import Runtime


def describe(database: Database, *jobs: Job) -> list[JobOut]:
    # Whoever hears of a success may predict next, and must not be served from a stale cache.
    if any(job.status == "succeeded" for job in jobs):
        database.changes.poll()
    return [JobOut.of(job) for job in jobs]


def read_job(database: Database, job_id: str) -> JobOut:
    with database.read() as session:
        job = queue.find(session, job_id)
    return describe(database, job)[0]


async def follow(runtime: Runtime, job: JobOut, seconds: float = math.inf) -> AsyncIterator[JobOut]:
    """Each new state, until the job ends, the time is up or this process is told to stop."""
    started = time.monotonic()
    while not job.ended and not runtime.stopping.is_set():
        waited = time.monotonic() - started
        if waited >= seconds:
            return
        # Looking often at first keeps a short job's answer prompt; a long one loses at most 5%.
        await asyncio.sleep(min(max(waited / 20, 0.015), 0.25, seconds - waited))
        latest = await run_in_threadpool(read_job, runtime.database, job.id)
        if latest != job:
            yield (job := latest)
