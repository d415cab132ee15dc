"""Inside a job process: run the handler, and publish what it made."""

import math
import pkgutil
import time
from contextlib import suppress
from functools import cache

import structlog

from app.db.database import Database
from app.errors import DATABASE_TROUBLE, Problem, as_problem, is_database_away
from app.jobs import queue
from app.jobs.context import Handler, JobContext, Publish
from app.jobs.queue import Claim
from app.process.heap import release_freed
from app.process.logs import configure_logs
from app.process.runtime import Runtime
from app.settings import Settings

_REPORT_SECONDS = 0.2
_RETRY_SECONDS = 0.5
log = structlog.get_logger()


@cache
def runtime_of(settings: Settings) -> Runtime:
    return Runtime(settings)


def prepare(settings: Settings, names: list[str]) -> None:
    configure_logs(settings)
    runtime_of(settings)
    for name in names:
        try:
            pkgutil.resolve_name(name)
        except Exception:
            # The jobs that need it will fail, and say so. The others can run.
            log.exception("preload_failed", name=name)


def execute(settings: Settings, handler_name: str, claim: Claim) -> Problem | None:
    """Gives the reason of a failure, for the worker to record."""
    runtime = runtime_of(settings)
    context = JobContext(claim.id, claim.request, runtime, _Reporter(runtime.database, claim))
    with structlog.contextvars.bound_contextvars(job=claim.id):
        try:
            runtime.database.changes.poll()
            handler: Handler = pkgutil.resolve_name(handler_name)
            _publish(runtime.database, claim, handler(context))
        except MemoryError:
            return out_of_memory(settings)
        except Exception as error:
            problem = as_problem(error)
            if problem.needs_a_trace:
                log.exception("job_raised")
            return problem
        finally:
            release_freed()
    return None


def out_of_memory(settings: Settings) -> Problem:
    detail = (
        f"The job needed more than its {settings.job_memory_mb} MB of memory. "
        "Use fewer rows or features, or raise PLAINFIT_JOB_MEMORY_MB."
    )
    return Problem(413, "job_out_of_memory", detail)


def _publish(database: Database, claim: Claim, publish: Publish) -> None:
    """Finished work waits out an outage, for as long as the job's time limit allows."""
    while True:
        try:
            with database.write() as session:
                queue.succeed(session, claim, publish)
            return
        except Exception as error:
            if not is_database_away(error):
                raise
            time.sleep(_RETRY_SECONDS)


class _Reporter:
    """Stores each new stage, and within a stage a few fractions a second."""

    def __init__(self, database: Database, claim: Claim) -> None:
        self._database, self._claim = database, claim
        self._stage, self._quiet_until = "", -math.inf

    def __call__(self, fraction: float, stage: str) -> None:
        if stage == self._stage and time.monotonic() < self._quiet_until:
            return
        with suppress(*DATABASE_TROUBLE), self._database.write() as session:
            queue.report(session, self._claim, min(1.0, max(0.0, float(fraction))), stage)
        self._stage, self._quiet_until = stage, time.monotonic() + _REPORT_SECONDS
