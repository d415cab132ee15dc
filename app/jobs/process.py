"""A niced process that runs one job after another, with the fitting code already imported."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

import pebble
import psutil

from app.jobs.duties import Duties
from app.process.heap import keep_freed
from app.process.lifetime import die_with_parent
from app.process.starting import collector_paused
from app.settings import Settings

if TYPE_CHECKING:
    from app.errors import Problem
    from app.jobs.queue import Claim

# At 10, a job that shares a core with a busy server still delays more than one request in a hundred.
_NICENESS = 15


class JobProcess:
    """A pool of one. After a kill it is replaced whole, as the victim may have held the pool's locks."""

    def __init__(self, settings: Settings, duties: Duties) -> None:
        self._settings, self._duties = settings, duties
        self._pool: pebble.ProcessPool | None = None

    def start(self) -> Future[int]:
        """Resolves to the process's id, once it is warm."""
        return self._running_pool().schedule(os.getpid)

    def run(self, claim: "Claim") -> Future["Problem | None"]:
        from app.jobs.execution import execute

        return self._running_pool().schedule(execute, [self._settings, self._duties.kinds[claim.kind], claim])

    def kill(self) -> None:
        if self._pool is not None:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()
            self._pool = None

    def _running_pool(self) -> pebble.ProcessPool:
        if self._pool is None or not self._pool.active:
            self.kill()
            self._pool = pebble.ProcessPool(
                max_workers=1,
                initializer=_warm_up,
                initargs=[self._settings, self._duties],
                context=multiprocessing.get_context("spawn"),
            )
        return self._pool


def _warm_up(settings: Settings, duties: Duties) -> None:
    """This module imports little, so that the allocator is set before the heavy imports start threads."""
    die_with_parent()
    keep_freed(settings.job_memory_mb // 8)
    signal.signal(
        signal.SIGTERM, signal.SIG_DFL
    )  # pebble's own handler would wait for native code to return.

    with collector_paused():
        from app.jobs.execution import prepare

        prepare(settings, [*duties.preload, *duties.kinds.values()])
    # Only now: on a busy host, a niced process can take minutes over its imports.
    _lower_priority()


def _lower_priority() -> None:
    """On Linux each thread has its own, and the imports have started some."""
    niceness = os.nice(_NICENESS)
    for thread in psutil.Process().threads() if sys.platform == "linux" else ():
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, thread.id, niceness)
