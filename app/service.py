"""What any `plainfit` process does to start, and the life of one that only runs jobs."""

import signal

import structlog

from app.db.migrate import REVISIONS, migrate
from app.jobs.duties import Duties
from app.jobs.worker import Worker
from app.process.logs import configure_logs
from app.process.runtime import Runtime
from app.settings import Settings, misspelled_variables

DUTIES = Duties(
    kinds={
        "train": "app.releasing.job:run",
        "score": "app.batch.jobs:score",
        "evaluate": "app.batch.jobs:evaluate",
    },
    chores=[
        "app.datasets.sweeping:sweep",
        "app.http.idempotency:forget_old_answers",
        "app.jobs.retention:delete_old_jobs",
        "app.records.retention:delete_old_records",
        "app.records.retention:merge_old_tallies",
    ],
    preload=["polars", "scipy.linalg", "scipy.sparse", "scipy.special"],
)
log = structlog.get_logger()


def open_runtime(settings: Settings) -> Runtime:
    configure_logs(settings)
    for variable, near in misspelled_variables().items():
        log.warning("unknown_setting", ignored=variable, did_you_mean=near)
    settings.data_dir.mkdir(parents=True, exist_ok=True)
    runtime = Runtime(settings)
    with runtime.database.room():  # Even reading SQLite makes a file.
        if migrate(runtime.database, settings.database_wait_seconds):
            log.info("migrated", schema=REVISIONS[-1])
    return runtime


def begin(runtime: Runtime) -> None:
    """Stop on a signal, and follow what other processes change."""
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: runtime.stopping.set())
    runtime.database.changes.poll()
    runtime.start_thread(runtime.database.changes.watch)


def work(runtime: Runtime, duties: Duties) -> None:
    begin(runtime)
    with Worker(runtime, duties):
        log.info("working", processes=runtime.settings.job_processes)
        runtime.stopping.wait()
    log.info("stopped")
