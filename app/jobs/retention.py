"""The chore that deletes old jobs."""

from datetime import timedelta

import sqlalchemy as sa

from app.db.database import now
from app.jobs import queue
from app.jobs.tables import Job
from app.process.runtime import Runtime

_AT_ONCE = 200


def delete_old_jobs(runtime: Runtime) -> None:
    if (days := runtime.settings.keep_jobs_days) is None:
        return
    cutoff = now() - timedelta(days)
    old = sa.select(Job.id).where(Job.created_at < cutoff, Job.finished_at < cutoff).limit(_AT_ONCE)
    while not runtime.stopping.is_set():
        with runtime.database.write(urgent=True) as session:
            found = session.scalars(old.with_for_update(skip_locked=True)).all()
            for job_id in found:
                queue.delete(session, job_id)
        if len(found) < _AT_ONCE:
            return
