from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
import sqlalchemy as sa

from app.db.database import Topic, announce, lock, now
from app.http.idempotency import FirstAnswer, Idempotency, forget_old_answers
from tests.support.processes import eventually


def test_a_locked_read_then_write_loses_no_update(runtime):
    with runtime.database.write() as session:
        session.add(Topic(name="tally", changes=0))

    def add_one(_):
        with runtime.database.write() as session:
            lock(session, "tally")
            session.get(Topic, "tally").changes += 1

    with ThreadPoolExecutor(8) as writers:
        list(writers.map(add_one, range(80)))
    with runtime.database.read() as session:
        assert session.get(Topic, "tally").changes == 80


def test_a_change_reaches_the_writer_at_once_and_others_soon(open_runtime, database_url):
    writer, other, heard = open_runtime(database_url), open_runtime(database_url), []
    writer.database.changes.subscribe("news", lambda: heard.append("writer"))
    other.database.changes.subscribe("news", lambda: heard.append("other"))

    def write(fails):
        with writer.database.write() as session:
            announce(session, "news")
            assert not fails

    with pytest.raises(AssertionError):
        write(fails=True)
    other.database.changes.poll()
    assert heard == []
    write(fails=False)
    assert heard == ["writer"]
    other.start_thread(other.database.changes.watch)
    eventually(lambda: len(heard) == 2)
    writer.database.changes.poll()
    assert heard == ["writer", "other"]


def test_a_subscriber_that_failed_is_called_again(runtime):
    failures = [False, True]

    def reload():
        if failures.pop():
            raise sa.exc.TimeoutError

    runtime.database.changes.subscribe("news", reload)
    with runtime.database.write() as session:
        announce(session, "news")
    runtime.database.changes.poll()
    assert failures == []


def test_times_come_back_in_utc(runtime):
    noon_in_tokyo = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=9)))
    with runtime.database.write() as session:
        session.add(FirstAnswer(id="a", body_hash="", answer={}, created_at=noon_in_tokyo))
    with runtime.database.read() as session:
        stored = session.get(FirstAnswer, "a").created_at
    assert (stored.hour, stored.tzinfo) == (3, UTC)


def test_a_first_answer_lasts_a_day(runtime):
    with runtime.database.write() as session:
        for key, hours in (("fresh", 23), ("stale", 25)):
            made = now() - timedelta(hours=hours)
            session.add(FirstAnswer(id=key, body_hash="", answer={"n": 1}, created_at=made))
    with runtime.database.read() as session:
        assert [Idempotency(key).replay(session) for key in ("fresh", "stale")] == [{"n": 1}, None]
    forget_old_answers(runtime)
    with runtime.database.read() as session:
        assert session.scalars(sa.select(FirstAnswer.id)).all() == ["fresh"]
