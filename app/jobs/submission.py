"""How a route makes a job and answers with it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Response
from starlette.concurrency import run_in_threadpool

from app.errors import DATABASE_TROUBLE
from app.http.idempotency import Idempotency, IdempotencyDep
from app.jobs import queue
from app.jobs.schemas import JobOut
from app.jobs.watching import follow, read_job
from app.process.runtime import Runtime, RuntimeDep

MAX_WAIT_SECONDS = 3600
JOB_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": JobOut, "description": "The job ended within `wait`. Its `status` says how."},
    202: {"description": "The job goes on. Follow it at `Location`."},
}


@dataclass(frozen=True)
class Submission:
    runtime: Runtime
    once: Idempotency
    response: Response
    wait: float

    async def submit(
        self, kind: str, prepare: Callable[[], dict[str, Any]], model: str | None = None
    ) -> JobOut:
        """`prepare` runs in a thread, may refuse, and gives the request that the handler will get."""
        job = await run_in_threadpool(self._enqueue, kind, prepare, model)
        # The job is stored, so an outage from here on must not look like a refusal.
        with suppress(*DATABASE_TROUBLE):
            async for latest in follow(self.runtime, job, self.wait):
                job = latest
        self.response.status_code = 200 if self.wait and job.ended else 202
        self.response.headers["Location"] = f"{self.runtime.settings.url_prefix}/v1/jobs/{job.id}"
        return job

    def _enqueue(self, kind: str, prepare: Callable[[], dict[str, Any]], model: str | None) -> JobOut:
        database = self.runtime.database
        # A retry skips `prepare`: the dataset that the first request named may be gone by now.
        with database.read() as session:
            first = self.once.replay(session)
        if first is None:
            request = prepare()
            with database.write() as session:
                first = self.once.replay(session)
                if first is None:
                    job = queue.enqueue(session, kind, request, model, self.runtime.settings.max_queued_jobs)
                    self.once.remember(session, {"job": job.id})
                    return JobOut.of(job)
        return read_job(database, first["job"])


async def _submission(
    runtime: RuntimeDep,
    once: IdempotencyDep,
    response: Response,
    wait: Annotated[
        float,
        Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end.", examples=[60]),
    ] = 0,
) -> Submission:
    return Submission(runtime, once, response, wait)


SubmissionDep = Annotated[Submission, Depends(_submission)]
