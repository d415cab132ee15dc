"""Faults, on real processes."""

import os
import signal
import sys

import pytest

from tests.support.drills import Drills
from tests.support.postgres import Postgres
from tests.support.processes import eventually, has_ended

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


def test_one_niced_process_serves_job_after_job_however_they_end(drills):
    worker, first = drills.worker(job_processes=1), drills.enqueue()
    process = drills.process_of(first)
    assert process.nice() == min(os.nice(0) + 15, 19)
    refused, blundered, last = drills.enqueue("refuse"), drills.enqueue("blunder"), drills.enqueue()
    drills.open_gate()

    done = drills.ended(first)
    assert (done.status, done.model, done.progress.fraction, done.error) == ("succeeded", "drill@1", 1, None)
    error = drills.ended(refused).error
    assert (error.code, error.detail, error.errors[0].column) == (
        "one_class",
        'Column "y" has one class.',
        "y",
    )
    assert drills.publications(refused) == 0
    assert "internal detail" not in drills.ended(blundered).error.detail
    assert "internal detail" in worker.events("job_raised")[0]["exception"]
    assert drills.ended(last).result == {"pid": process.pid}

    process.kill()
    eventually(lambda: has_ended(process))
    assert drills.ended(drills.enqueue()).status == "succeeded"


@on_sqlite
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a thread has no priority of its own")
def test_a_process_imports_at_full_priority_and_then_lowers_that_of_every_thread(drills):
    drills.worker(as_for_users=True, job_processes=1)
    job = drills.ended(drills.enqueue("niceness"))
    assert job.result == {"at_import": os.nice(0), "at_work": [min(os.nice(0) + 15, 19)]}


@on_sqlite
def test_cancelling_kills_the_work_and_spares_the_job_beside_it(drills, serve):
    drills.worker()
    doomed, spared = drills.enqueue(), drills.enqueue()
    api = serve("--no-jobs")
    process, other = drills.process_of(doomed), drills.process_of(spared)
    assert api.http.post(f"/v1/jobs/{doomed}/cancel").json()["status"] == "cancelled"
    eventually(lambda: has_ended(process))
    drills.open_gate()
    assert drills.ended(spared).result == {"pid": other.pid}
    assert (drills.job(doomed).status, drills.publications(doomed)) == ("cancelled", 0)
    assert api.http.post(f"/v1/jobs/{spared}/cancel").json()["status"] == "succeeded"


@on_sqlite
def test_a_job_that_keeps_killing_its_process_fails_after_three_tries(drills):
    drills.worker(job_processes=1)
    job = drills.ended(drills.enqueue("die"))
    assert (job.status, job.attempts, job.error.code) == ("failed", 3, "job_crashed")
    assert "3 tries; the last time, its process " in job.error.detail


@on_sqlite
@pytest.mark.parametrize(
    ("kind", "limit", "code"),
    [("hold", {"job_seconds": 1}, "job_timed_out"), ("hoard", {"job_memory_mb": 300}, "job_out_of_memory")],
)
def test_a_job_past_a_limit_is_stopped_and_names_the_setting(drills, kind, limit, code):
    drills.worker(**limit)
    job = drills.ended(drills.enqueue(kind))
    assert (job.status, job.attempts, job.error.code) == ("failed", 1, code)
    assert f"PLAINFIT_{next(iter(limit)).upper()}" in job.error.detail


def test_a_killed_workers_children_die_and_another_publishes_once(drills):
    first, job = drills.worker(as_for_users=True, job_lease_seconds=2), drills.enqueue()
    drills.process_of(job)
    children = first.children()
    first.process.kill()
    drills.worker()
    eventually(lambda: all(map(has_ended, children)))
    second_try = drills.process_of(job, attempt=2)
    drills.open_gate()
    assert drills.ended(job).result == {"pid": second_try.pid}
    assert drills.publications(job) == 1


@on_postgres
def test_a_frozen_worker_that_wakes_is_fenced_out(drills):
    frozen, job = drills.worker(job_lease_seconds=2), drills.enqueue()
    drills.process_of(job)
    os.killpg(frozen.process.pid, signal.SIGSTOP)
    drills.worker()
    second_try = drills.process_of(job, attempt=2)
    second_try.suspend()
    drills.open_gate()
    os.killpg(frozen.process.pid, signal.SIGCONT)
    eventually(lambda: frozen.events("job_finished") or frozen.events("job_withdrawn"))
    assert drills.publications(job) == 0
    second_try.resume()
    assert drills.ended(job).result == {"pid": second_try.pid}
    assert drills.publications(job) == 1


@on_sqlite
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_sigterm_hands_the_job_back(drills, send):
    worker, job = drills.worker(as_for_users=True, job_lease_seconds=3600), drills.enqueue()
    process = drills.process_of(job)
    send(worker.process.pid, signal.SIGTERM)
    assert worker.process.wait(60) == 0
    assert drills.job(job).status == "queued"
    assert has_ended(process)
    assert len(worker.events("job_handed_back")) == 1


@pytest.fixture
def drills_on_own_postgres(tmp_path, open_runtime):
    with Postgres() as cluster:
        url = cluster.new_database()
        drills = Drills(tmp_path, open_runtime(url), url)
        yield drills, cluster
        for worker in drills.workers:
            worker.kill()


def test_work_done_in_an_outage_is_published_after_it(drills_on_own_postgres):
    drills, postgres = drills_on_own_postgres
    worker, job = drills.worker(), drills.enqueue()
    process = drills.process_of(job)
    postgres.stop()
    drills.open_gate()
    eventually(lambda: worker.events("database_away"))
    postgres.start()
    assert drills.ended(job).result == {"pid": process.pid}
    assert (drills.job(job).attempts, drills.publications(job)) == (1, 1)
    assert drills.ended(drills.enqueue()).status == "succeeded"
