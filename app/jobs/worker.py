"""Claims jobs while it has an idle process, and does the chores."""

import pkgutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Self

import structlog

from app.errors import is_database_away
from app.jobs import queue
from app.jobs.attempt import Attempt
from app.jobs.duties import Duties
from app.jobs.process import JobProcess
from app.jobs.queue import Claim
from app.process.runtime import Runtime

_LOOK_SECONDS = 1
_CHORE_SECONDS = 60
log = structlog.get_logger()


class Worker:
    """Works inside its `with` block. Leaving the block hands the running jobs back."""

    def __init__(self, runtime: Runtime, duties: Duties) -> None:
        settings = runtime.settings
        self._runtime, self._duties = runtime, duties
        self._lease = timedelta(seconds=settings.job_lease_seconds)
        # A stack: the warm process is reused, and another starts only when two jobs overlap.
        self._idle = [JobProcess(settings, duties) for _ in range(settings.job_processes)]
        # Linux ties a child's life to the thread that started it, and these threads last.
        self._attempts = ThreadPoolExecutor(settings.job_processes, "attempt")
        self._dispatcher = threading.Thread(target=self._dispatch, name="dispatcher")
        # Their leases may lapse while the machine sleeps or another writer holds SQLite's lock.
        self._running: list[str] = []
        self._wake = threading.Event()
        self._trust_leases_from = 0.0

    def __enter__(self) -> Self:
        self._runtime.database.changes.subscribe(queue.TOPIC, self._wake.set)
        self._idle[-1].start()
        self._dispatcher.start()
        self._runtime.start_thread(self._do_chores)
        return self

    def __exit__(self, *_: object) -> None:
        self._runtime.stopping.set()
        self._wake.set()
        self._dispatcher.join()
        self._attempts.shutdown()
        for process in self._idle:
            process.kill()

    def _dispatch(self) -> None:
        while not self._runtime.stopping.is_set():
            self._wake.clear()
            if self._idle and (claim := self._next_claim()):
                self._running.append(claim.id)
                self._attempts.submit(self._attempt, claim, self._idle.pop())
            else:
                self._wake.wait(_LOOK_SECONDS)

    def _next_claim(self) -> Claim | None:
        database, kinds = self._runtime.database, list(self._duties.kinds)
        try:
            with database.read() as session:
                if not queue.has_work(session, kinds):
                    return None
            with database.write() as session:
                if time.monotonic() >= self._trust_leases_from:
                    for job_id in queue.recover_abandoned(session, alive=list(self._running)):
                        log.warning("job_abandoned", job=job_id)
                return queue.claim(session, kinds, self._lease)
        except Exception as error:
            # Nobody could renew a lease meanwhile. Workers that are alive get time to do so.
            self._trust_leases_from = time.monotonic() + self._lease.total_seconds()
            if not is_database_away(error):
                log.exception("claim_failed")
            return None

    def _attempt(self, claim: Claim, process: JobProcess) -> None:
        try:
            Attempt(self._runtime, claim, process).run()
            if not self._runtime.stopping.is_set():
                process.start()
        except Exception:
            log.exception("attempt_failed", job=claim.id)
            process.kill()
        finally:
            self._running.remove(claim.id)
            self._idle.append(process)
            self._wake.set()

    def _do_chores(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            for chore in self._duties.chores:
                try:
                    pkgutil.resolve_name(chore)(self._runtime)
                except Exception as error:
                    if not is_database_away(error):
                        log.exception("chore_failed", chore=chore)
            stopping.wait(_CHORE_SECONDS)
