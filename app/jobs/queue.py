"""Every change to a job's row.

queued ──claim──► running ──► succeeded, failed
   ▲                 │
   └── handed back, or its process died          Either can be cancelled.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.db.database import announce, lock, now, shared_clock
from app.errors import Problem
from app.jobs.context import Publish
from app.jobs.tables import UNFINISHED, Job, Status

TOPIC = "jobs"
MAX_TRIES = 3
SEE_LOG = "The worker's log may have the cause."
_WORKER_LOST = "See why the worker is killed, frozen or cut off from the database, and send the job again."

_COUNT_DELETED = sa.text(
    "INSERT INTO deleted_jobs (kind, status, jobs) VALUES (:kind, :status, 1) "
    "ON CONFLICT (kind, status) DO UPDATE SET jobs = deleted_jobs.jobs + 1"
)


@dataclass(frozen=True)
class Claim:
    """One attempt at a job."""

    id: str
    attempt: int
    kind: str
    request: dict[str, Any]

    def holds(self) -> sa.ColumnElement[bool]:
        return sa.and_(Job.id == self.id, Job.attempt == self.attempt, Job.status == "running")


def enqueue(session: Session, kind: str, request: dict[str, Any], model: str | None, limit: int) -> Job:
    lock(session, TOPIC)
    if session.execute(sa.select(sa.func.count()).where(Job.status == "queued")).scalar_one() >= limit:
        detail = f"The queue is full, at {limit} jobs. Wait, cancel some, or raise PLAINFIT_MAX_QUEUED_JOBS."
        raise Problem(429, "queue_full", detail, headers={"Retry-After": "10"})
    job = Job(id=f"job_{secrets.token_hex(8)}", kind=kind, request=request, model=model)
    session.add(job)
    session.flush()
    announce(session, TOPIC)
    return job


def find(session: Session, job_id: str, for_update: bool = False) -> Job:
    job = session.get(Job, job_id, with_for_update=for_update)
    if job is None:
        raise Problem(
            404, "no_such_job", f'There is no job "{job_id}", or no longer. GET /v1/jobs lists them.'
        )
    return job


def cancel(session: Session, job_id: str) -> Job:
    """The worker sees that it has lost its claim, and kills the process."""
    job = find(session, job_id, for_update=True)
    if job.status in UNFINISHED:
        _end(job, "cancelled")
    return job


def delete(session: Session, job_id: str) -> None:
    job = find(session, job_id, for_update=True)
    if job.status in UNFINISHED:
        detail = f"The job is {job.status}. Wait for it to end, or POST /v1/jobs/{job.id}/cancel first."
        raise Problem(409, "job_not_ended", detail)
    session.execute(_COUNT_DELETED, {"kind": job.kind, "status": job.status})
    session.delete(job)


def has_work(session: Session, kinds: list[str]) -> bool:
    """A look that takes no write lock."""
    due = sa.or_(_waiting(kinds), _expired(session))
    return session.scalar(sa.select(Job.id).where(due).limit(1)) is not None


def claim(session: Session, kinds: list[str], lease: timedelta) -> Claim | None:
    oldest = (
        sa.select(Job.id)
        .where(_waiting(kinds))
        .order_by(Job.created_at)
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    row = session.execute(
        sa.update(Job)
        .where(Job.id == oldest.scalar_subquery())
        .values(status="running", stage="starting", attempt=Job.attempt + 1)
        .values(lease_until=shared_clock(session) + lease, started_at=now())
        .returning(Job.id, Job.attempt, Job.kind, Job.request)
    ).first()
    return Claim(*row) if row else None


def is_held(session: Session, claim: Claim) -> bool:
    return session.scalar(sa.select(Job.id).where(claim.holds())) is not None


def renew(session: Session, claim: Claim, lease: timedelta) -> None:
    session.execute(sa.update(Job).where(claim.holds()).values(lease_until=shared_clock(session) + lease))


def report(session: Session, claim: Claim, fraction: float, stage: str) -> None:
    session.execute(sa.update(Job).where(claim.holds()).values(fraction=fraction, stage=stage))


def succeed(session: Session, claim: Claim, publish: Publish) -> None:
    if job := _held(session, claim):
        outcome = publish(session)
        job.model, job.result = outcome.model or job.model, outcome.result
        _end(job, "succeeded")
        job.fraction, job.stage = 1, "done"


def fail(session: Session, claim: Claim, problem: Problem) -> None:
    if job := _held(session, claim):
        _end(job, "failed", problem)


def hand_back(session: Session, claim: Claim) -> None:
    if job := _held(session, claim):
        _requeue(session, job)


def crashed(session: Session, claim: Claim, cause: str, advice: str = SEE_LOG) -> None:
    if job := _held(session, claim):
        _count_crash(session, job, cause, advice)


def recover_abandoned(session: Session, alive: Sequence[str] = ()) -> list[str]:
    """Put back the jobs whose lease ran out, but for those known to be `alive`, and name them."""
    abandoned = sa.select(Job).where(_expired(session), Job.id.not_in(alive))
    jobs = session.scalars(abandoned.with_for_update(skip_locked=True)).all()
    for job in jobs:
        _count_crash(session, job, "its worker stopped answering", _WORKER_LOST)
    return [job.id for job in jobs]


def _held(session: Session, claim: Claim) -> Job | None:
    return session.scalar(sa.select(Job).where(claim.holds()).with_for_update())


def _count_crash(session: Session, job: Job, cause: str, advice: str) -> None:
    job.crashes += 1
    if job.crashes < MAX_TRIES:
        _requeue(session, job)
        return
    detail = f"The job was given up after {MAX_TRIES} tries; the last time, {cause}. {advice}"
    _end(job, "failed", Problem(500, "job_crashed", detail))


def _requeue(session: Session, job: Job) -> None:
    job.status, job.stage, job.fraction, job.lease_until = "queued", "queued", 0, None
    announce(session, TOPIC)


def _end(job: Job, status: Status, problem: Problem | None = None) -> None:
    job.status, job.stage, job.lease_until, job.finished_at = status, status, None, now()
    job.error = problem.details().model_dump() if problem else None


def _waiting(kinds: list[str]) -> sa.ColumnElement[bool]:
    # A worker of an older release leaves the kinds that it does not know to the others.
    return sa.and_(Job.status == "queued", Job.kind.in_(kinds))


def _expired(session: Session) -> sa.ColumnElement[bool]:
    return sa.and_(Job.status == "running", Job.lease_until < shared_clock(session))
