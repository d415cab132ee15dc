"""Watching over one attempt at a job: its lease, its limits, and the record of how it ended."""

import signal
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

import psutil
import structlog
from pebble import ProcessExpired
from sqlalchemy.orm import Session

from app.errors import DATABASE_TROUBLE, Problem
from app.jobs import queue
from app.jobs.execution import out_of_memory
from app.jobs.process import JobProcess
from app.jobs.queue import Claim
from app.process.runtime import Runtime
from app.settings import MEGABYTE

Result = TypeVar("Result")
Record = Callable[[Session, Claim], None]

_LOOK_SECONDS = 0.1
_RENEWALS_PER_LEASE = 5
_WARM_UP_SECONDS = 120
# Allocators keep what a big job freed. Past this, a fresh process is worth its start-up.
_MOST_IDLE_MB = 1024
_SHORT_OF_MEMORY = "The usual cause is a machine short of memory: add more, or use fewer rows or features."
_TOO_BUSY = "The machine is too busy, or its disk too slow. Give the worker more processor time."
log = structlog.get_logger()


class _Interrupted(Exception):
    def __init__(self, event: str, record: Record | None) -> None:
        self.event, self.record = event, record


class Attempt:
    def __init__(self, runtime: Runtime, claim: Claim, process: JobProcess) -> None:
        self._runtime, self._claim, self._process = runtime, claim, process
        self._settings = runtime.settings
        self._lease = timedelta(seconds=self._settings.job_lease_seconds)
        self._started = self._renewed = time.monotonic()
        self._pid: int | None = None
        self._log = log.bind(job=claim.id, kind=claim.kind, attempt=claim.attempt)

    def run(self) -> None:
        self._log.info("job_started")
        try:
            event, record = self._complete()
        except _Interrupted as interruption:
            event, record = interruption.event, interruption.record
            self._process.kill()
        if record:
            self._store(record)
        self._log.info(event, seconds=round(time.monotonic() - self._started, 3))

    def _complete(self) -> tuple[str, Record | None]:
        self._pid = self._await(self._process.start())
        self._started = time.monotonic()
        problem = self._await(self._process.run(self._claim))
        if (self._memory_mb() or 0) > min(_MOST_IDLE_MB, self._settings.job_memory_mb / 2):
            self._process.kill()
        if problem is None:
            return "job_finished", None
        if problem.code == "database_unavailable":
            return "job_handed_back", queue.hand_back
        return "job_failed", partial(queue.fail, problem=problem)

    def _await(self, future: Future[Result]) -> Result:
        while not wait([future], _LOOK_SECONDS).done:
            try:
                self._check()
            except _Interrupted as interruption:
                # A job that has just published has no claim either, and a death's exit code is on its way.
                if interruption.event == "job_failed" or not wait([future], 2 * _LOOK_SECONDS).done:
                    raise
        try:
            return future.result()
        except ProcessExpired as death:
            code = death.exitcode
            how = f"got signal {-code}" if code < 0 else f"exited with code {code}"
            raise self._crash(how, _SHORT_OF_MEMORY if code == -signal.SIGKILL else queue.SEE_LOG) from death
        except Exception as error:
            self._log.exception("job_process_failed")
            raise self._crash("broke down", queue.SEE_LOG) from error

    def _check(self) -> None:
        if self._runtime.stopping.is_set():
            raise _Interrupted("job_handed_back", queue.hand_back)
        elapsed = time.monotonic() - self._started
        if self._pid is not None:
            self._check_limits(elapsed)
        elif elapsed > _WARM_UP_SECONDS:
            raise self._crash(f"did not start within {_WARM_UP_SECONDS} seconds", _TOO_BUSY)
        # In an outage the work goes on. If the lease runs out meanwhile, the attempt number fences it out.
        with suppress(*DATABASE_TROUBLE):
            self._keep_claim()

    def _check_limits(self, elapsed: float) -> None:
        memory = self._memory_mb()
        if memory is None:
            raise self._crash("was killed", _SHORT_OF_MEMORY)
        if memory > self._settings.job_memory_mb:
            raise _Interrupted("job_failed", partial(queue.fail, problem=out_of_memory(self._settings)))
        if elapsed > self._settings.job_seconds:
            detail = (
                f"The job ran past its limit of {self._settings.job_seconds:g} seconds. "
                "Use fewer rows or a simpler model, or raise PLAINFIT_JOB_SECONDS."
            )
            raise _Interrupted(
                "job_failed", partial(queue.fail, problem=Problem(413, "job_timed_out", detail))
            )

    def _keep_claim(self) -> None:
        database = self._runtime.database
        with database.read() as session:
            if not queue.is_held(session, self._claim):
                raise _Interrupted("job_withdrawn", None)
        if time.monotonic() - self._renewed > self._lease.total_seconds() / _RENEWALS_PER_LEASE:
            with database.write() as session:
                queue.renew(session, self._claim, self._lease)
            self._renewed = time.monotonic()

    def _memory_mb(self) -> float | None:
        """None for a process that is gone. Mapped files do not count: the system can drop their pages."""
        try:
            memory = psutil.Process(self._pid).memory_info()
        except psutil.NoSuchProcess:
            return None
        return (memory.rss - getattr(memory, "shared", 0)) / MEGABYTE

    def _crash(self, how: str, advice: str) -> _Interrupted:
        # A service manager signals the whole process group, and that is no fault of the job.
        if self._runtime.stopping.is_set():
            return _Interrupted("job_handed_back", queue.hand_back)
        return _Interrupted("job_crashed", partial(queue.crashed, cause=f"its process {how}", advice=advice))

    def _store(self, record: Record) -> None:
        """Outlasts an outage. A worker that stops first leaves it to the lease."""
        while True:
            with suppress(*DATABASE_TROUBLE):
                with self._runtime.database.write(urgent=True) as session:
                    record(session, self._claim)
                return
            if self._runtime.stopping.wait(0.5):
                return
