"""A real worker whose jobs misbehave on request. Run as `python -m tests.support.drills`."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import psutil

from app.db.database import Topic, announce
from app.jobs import queue
from app.jobs.context import Outcome
from app.jobs.duties import Duties
from app.jobs.watching import read_job
from models.notices import Refusal
from tests.support.processes import ForkedModule, eventually

_NICENESS_AT_IMPORT = os.nice(0)
threading.Thread(target=threading.Event().wait, daemon=True).start()  # As BLAS and polars start theirs.


def _counted(context):
    def publish(session):
        announce(session, context.id)
        return Outcome(model="drill@1", result={"pid": os.getpid()})

    return publish


def hold(context):
    """Reports its process id as the stage, and works until the gate is opened."""
    context.progress(0.5, str(os.getpid()))
    while not Path(context.request["gate"]).exists():
        time.sleep(0.01)
    return _counted(context)


def niceness(context):
    threads = {os.getpriority(os.PRIO_PROCESS, thread.id) for thread in psutil.Process().threads()}
    return lambda session: Outcome(result={"at_import": _NICENESS_AT_IMPORT, "at_work": sorted(threads)})


def die(context):
    os.kill(os.getpid(), signal.SIGKILL)


def hoard(context):
    held = b"x" * (400 * 2**20)
    time.sleep(600)
    return held


def refuse(context):
    def publish(session):
        _counted(context)(session)
        raise Refusal("one_class", 'Column "y" has one class.', column="y")

    return publish


def blunder(context):
    raise KeyError("an internal detail")


KINDS = {
    job.__name__: f"tests.support.drills:{job.__name__}"
    for job in (hold, niceness, die, hoard, refuse, blunder)
}


class Drills:
    """Starts such workers, and makes and reads their jobs straight in the database."""

    def __init__(self, folder, runtime, database_url):
        self.folder, self.database, self.gate = folder, runtime.database, folder / "gate"
        self.settings = {"data_dir": runtime.settings.data_dir, "database_url": database_url}
        self.workers = []

    def worker(self, as_for_users=False, **settings):
        """`as_for_users` forks neither it nor its job processes."""
        log_file = self.folder / f"worker-{len(self.workers)}.log"
        worker = ForkedModule([sys.executable, "-m", __name__], log_file, self.settings | settings)
        worker.forks = worker.forks_children = not as_for_users
        self.workers.append(worker)
        return worker.launch()

    def enqueue(self, kind="hold"):
        with self.database.write() as session:
            return queue.enqueue(session, kind, {"gate": str(self.gate)}, None, limit=1000).id

    def open_gate(self):
        self.gate.touch()

    def job(self, job_id):
        return read_job(self.database, job_id)

    def ended(self, job_id):
        eventually(lambda: self.job(job_id).ended)
        return self.job(job_id)

    def process_of(self, job_id, attempt=1):
        """The process of a `hold` job, once that attempt is at work."""

        def pid():
            job = self.job(job_id)
            return job.attempts == attempt and job.progress.stage.isdigit() and int(job.progress.stage)

        return psutil.Process(eventually(pid))

    def publications(self, job_id):
        with self.database.read() as session:
            topic = session.get(Topic, job_id)
        return topic.changes if topic else 0


if __name__ == "__main__":
    from app.service import open_runtime, work
    from app.settings import Settings

    work(open_runtime(Settings()), Duties(KINDS))
