from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from app.errors import Problem
from app.jobs import queue
from app.jobs.context import Outcome

LONG, EXPIRED = timedelta(hours=1), timedelta(seconds=-1)


def claim(drills, lease=LONG, kinds=("hold",)):
    with drills.database.write() as session:
        queue.recover_abandoned(session)
        return queue.claim(session, list(kinds), lease)


def test_each_job_is_claimed_once_by_racing_workers(drills):
    jobs = [drills.enqueue() for _ in range(40)]

    def drain(_):
        return [claimed.id for claimed in iter(lambda: claim(drills), None)]

    with ThreadPoolExecutor(6) as workers:
        claimed = [job for share in workers.map(drain, range(6)) for job in share]
    assert sorted(claimed) == sorted(jobs)


def test_the_oldest_job_of_a_known_kind_goes_first(drills):
    drills.enqueue("from_a_newer_release")
    first, second = drills.enqueue(), drills.enqueue()
    assert [claim(drills).id, claim(drills).id, claim(drills)] == [first, second, None]


def test_a_worker_whose_lease_ran_out_can_write_nothing(drills):
    job = drills.enqueue()
    stale, fresh = claim(drills, EXPIRED), claim(drills)
    with drills.database.write() as session:
        queue.report(session, stale, 0.9, "stale")
        queue.succeed(session, stale, lambda _: pytest.fail("a stale attempt published"))
        queue.fail(session, stale, Problem(422, "stale", "Stale."))
        queue.hand_back(session, stale)
    assert (drills.job(job).status, drills.job(job).progress.stage) == ("running", "starting")
    with drills.database.write() as session:
        queue.succeed(session, fresh, lambda _: Outcome(model="m@1"))
    assert (drills.job(job).status, drills.job(job).model) == ("succeeded", "m@1")


def test_a_cancelled_job_cannot_publish(drills):
    job = drills.enqueue()
    claimed = claim(drills)
    with drills.database.write() as session:
        queue.cancel(session, job)
    with drills.database.write() as session:
        queue.succeed(session, claimed, lambda _: pytest.fail("a cancelled job published"))
    assert drills.job(job).status == "cancelled"


def test_three_lost_leases_fail_a_job_and_hand_backs_do_not_count(drills):
    job = drills.enqueue()
    for _ in range(4):
        claimed = claim(drills)
        with drills.database.write() as session:
            queue.hand_back(session, claimed)
    assert [claim(drills, EXPIRED).attempt for _ in range(3)] == [5, 6, 7]
    assert claim(drills) is None
    assert "3 tries; the last time, its worker stopped answering" in drills.job(job).error.detail
