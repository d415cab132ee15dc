import asyncio
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from pytest import approx

from app.errors import Problem
from app.process.runtime import Runtime
from app.registry import publishing
from app.registry.refs import LIVE, Ref
from app.serving import answering
from app.serving import cache as cache_module
from app.serving.cache import ModelCache
from app.serving.replies import Reply
from app.serving.served import Served
from app.settings import MEGABYTE
from models.packing import pack
from tests.models.prediction.specimens import SPECIMENS, complete_records, specimen
from tests.support.postgres import Postgres
from tests.support.processes import eventually
from tests.support.service import body_of, problem_of


def publish(runtime, name, alias=LIVE):
    version = publishing.draft(specimen("numbers"), "import")
    with runtime.database.write() as session:
        publishing.publish(session, name, version, alias)


def change(runtime, how, *arguments):
    with runtime.database.write() as session:
        how(session, *arguments)


def statements_of(runtime):
    statements = []
    sa.event.listen(
        runtime.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2])
    )
    return statements


def test_a_hit_makes_no_database_call_even_after_a_deploy(runtime):
    cache = ModelCache(runtime)
    publish(runtime, "m")
    assert cache.load("m") is cache.load("m@1")
    publish(runtime, "m")
    statements = statements_of(runtime)
    assert [cache.load(ref).version for ref in ("m", "m@1")] == [2, 1]
    assert statements == []


def test_what_is_deleted_stops_answering_at_once(runtime):
    cache = ModelCache(runtime)
    for alias in (None, "staging", LIVE):
        publish(runtime, "m", alias)
    for ref, *deletion in [
        ("m@1", publishing.delete_version, Ref("m", 1)),
        ("m@staging", publishing.delete_alias, "m", "staging"),
        ("m", publishing.delete_model, "m"),
    ]:
        cache.load(ref)
        change(runtime, *deletion)
        with pytest.raises(Problem):
            cache.load(ref)
    assert cache.nbytes == 0


def test_the_old_version_answers_while_the_new_one_loads(runtime, monkeypatch):
    cache, meanwhile = ModelCache(runtime), []
    publish(runtime, "m")
    cache.load("m")
    monkeypatch.setattr(
        cache_module, "Served", lambda *parts: meanwhile.append(cache.load("m").version) or Served(*parts)
    )
    publish(runtime, "m")
    assert (meanwhile, cache.load("m").version) == ([1], 2)


def test_a_deploy_during_a_load_is_not_lost(runtime, monkeypatch):
    def overtaken(*parts):
        monkeypatch.undo()
        publish(runtime, "m")
        return Served(*parts)

    cache = ModelCache(runtime)
    publish(runtime, "m")
    monkeypatch.setattr(cache_module, "Served", overtaken)
    assert [cache.load("m").version for _ in range(2)] == [1, 2]


def test_requests_that_miss_together_share_one_load(runtime):
    async def together():
        return await asyncio.gather(*(cache.get("m") for _ in range(20)))

    cache = ModelCache(runtime)
    publish(runtime, "m")
    statements = statements_of(runtime)
    assert len(set(asyncio.run(together()))) == 1
    assert sum("SELECT" in statement for statement in statements) == 1


@pytest.mark.parametrize("room", [0.5, 4.5])
def test_the_cache_keeps_to_its_size_and_keeps_what_is_used(runtime, room):
    size = Served("m", 1, pack(specimen("numbers"))).nbytes
    small = Runtime(runtime.settings.model_copy(update={"model_cache_mb": room * size / MEGABYTE}))
    cache, busy = ModelCache(small), set()
    publish(runtime, "busy")
    for number in range(12):
        publish(runtime, f"m{number}")
        assert cache.load(f"m{number}").name == f"m{number}"
        busy.add(cache.load("busy"))
        assert cache.nbytes == size * len(cache.by_ref) <= size * max(1, room)
    assert len(busy) == (12 if room < 1 else 1)
    small.database.engine.dispose()


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_version_takes_no_more_memory_than_is_counted(name):
    def used():
        served = Served("m", 1, packed)
        request = answering.PredictRequest(rows=complete_records(served.model, 3), explain=True)
        answering.respond(served, request, answering.Settings())
        return served

    packed = pack(specimen(name))
    used()
    tracemalloc.start()
    held = [used() for _ in range(3)]
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert taken < sum(served.nbytes for served in held)


@pytest.mark.parametrize(
    ("name", "body", "on_the_loop"),
    [
        ("gaussian", b'{"rows": [{}]}', True),
        ("gaussian", b'{"rows": [{}], "explain": true}', False),
        ("gaussian", b'{"rows": [%b{}]}' % (b"{}," * 500), False),
        ("gaussian", b'{"rows": [{}]}' + b" " * 20_000, False),
        ("word counts", b'{"rows": [{}]}', False),
    ],
    ids=["small", "explained", "many rows", "large body", "text"],
)
def test_slow_work_leaves_the_event_loop(monkeypatch, name, body, on_the_loop):
    monkeypatch.setattr(answering, "reply_to", lambda *_: Reply([], [b"%d" % threading.get_ident()]))
    thread = asyncio.run(answering.answer(Served("m", 1, pack(specimen(name))), body, answering.Settings()))
    assert (int(thread) == threading.get_ident()) == on_the_loop


def line(api, slope):
    table = f"x,y\n1,{slope}\n2,{2 * slope}\n4,{4 * slope}\n"
    api.train(table, "y", "linear_regression", name="line", validation="none")


def ask(api, ref="line"):
    return api.http.post(f"/v1/models/{ref}/predict", json={"rows": [{"x": 1}]})


def test_another_server_follows_swaps_and_outlasts_the_database(serve):
    with Postgres() as postgres:
        url = postgres.new_database()
        writer, reader = serve(database_url=url), serve("--no-jobs", database_url=url)
        for slope in (1, 2):
            line(writer, slope)
        with ThreadPoolExecutor(3) as pool:
            calls = [pool.submit(ask, server) for server in (writer, reader) * 150]
            for version in (1, 2) * 10 + (1,):
                body_of(writer.http.put("/v1/models/line/aliases/live", json={"version": version}))
                assert body_of(ask(writer))["version"] == version
        for answer in (body_of(call.result()) for call in calls):
            assert answer["predictions"][0]["prediction"] == approx(answer["version"])
        line(writer, 3)
        eventually(lambda: body_of(ask(reader))["version"] == 3)

        postgres.stop()
        eventually(lambda: "database_away" in reader.log())
        assert body_of(ask(reader))["version"] == 3
        problem_of(ask(reader, "line@1"), 503)

        postgres.start()
        eventually(lambda: writer.http.delete("/v1/models/line").is_success)
        eventually(lambda: ask(reader).status_code == 404)
