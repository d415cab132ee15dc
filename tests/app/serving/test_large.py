"""A large request gets what its rows would get in small ones, from a process of its own."""

import gzip
import json
import socket
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
import tritonclient.http as triton
from pytest import approx

from tests.support.lines import post, slope_of, train_line
from tests.support.processes import eventually, has_ended
from tests.support.service import body_of, problem_of

# The database makes no difference to what is passed on.
on_sqlite = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
ROWS = 60_000


def side_processes(api):
    found = []
    for child in api.children():
        with suppress(psutil.Error):
            found += [child] * ("app.serving.side_process" in child.cmdline())
    return found


@pytest.fixture
def documents(trained):
    """Each has 30,000 words."""
    table = "text,y\n" + "".join(f"{'alpha beta gamma ' * 10_000}{label},{label}\n" for label in "aabb")
    return trained(table, "y", "naive_bayes", types={"text": "text"}, validation="none")


@pytest.fixture
def unread(api, documents):
    """A connection on which an answer of 1.7 GB has begun, and the process that makes it."""
    with socket.create_connection(("127.0.0.1", api.port)) as connection:
        head = f"POST /v1/models/{documents}/sample HTTP/1.1\r\nHost: localhost\r\nContent-Length: 11\r\n\r\n"
        connection.sendall(head.encode() + b'{"n":10000}')
        assert connection.recv(12) == b"HTTP/1.1 200"
        yield connection, side_processes(api)


@on_sqlite
def test_a_large_answer_is_streamed_and_equals_the_small_ones(api, penguins, birds):
    answer = post(api, penguins, "predict", rows=birds * 4000, explain=True)
    assert answer.headers["transfer-encoding"] == "chunked"
    found, expected = body_of(answer)["predictions"], api.predict(penguins, birds, explain=True)
    assert [row["prediction"] for row in found] == [row["prediction"] for row in expected] * 4000
    for row, alone in zip(found[-3:], expected, strict=True):
        assert row["warnings"] == alone["warnings"]
        assert row["probabilities"] == approx(alone["probabilities"])
        assert row["explanation"]["score"] == approx(alone["explanation"]["score"])


@on_sqlite
def test_a_fault_in_the_last_row_is_refused_before_the_answer_begins(api, plane):
    rows = [[1, 1]] * ROWS + [[1e308, 1]]
    answer = post(api, plane, "predict", rows=rows, columns=["price", "quantity"], explain=True)
    assert problem_of(answer, 422)["errors"][0]["row"] == ROWS + 1


@on_sqlite
def test_every_protocol_takes_a_large_request(api, plane):
    rows = np.arange(2.0 * ROWS).reshape(ROWS, 2)
    expected = rows @ [10, 1]
    for path in (f"/endpoints/{plane}/invocations", f"/v1/models/{plane}:predict"):
        answer = body_of(api.http.post(path, json={"instances": rows.tolist()}))
        np.testing.assert_allclose(answer["predictions"], expected)
    tensor = {"name": "x", "shape": [ROWS, 2], "datatype": "FP64", "data": rows.tolist()}
    packed = gzip.compress(json.dumps({"inputs": [tensor]}).encode(), 1)
    answer = api.http.post(f"/v2/models/{plane}/infer", content=packed, headers={"Content-Encoding": "gzip"})
    np.testing.assert_allclose(body_of(answer)["outputs"][0]["data"], expected)


@on_sqlite
def test_tritons_client_reads_a_streamed_answer_of_both_kinds_of_tensor(api, labelled):
    low, high = "l" * 99, "h" * 100
    x = triton.InferInput("x", [ROWS, 1], "FP64").set_data_from_numpy(np.tile([[1.0], [9.0]], (ROWS // 2, 1)))
    outputs = [triton.InferRequestedOutput("prediction"), triton.InferRequestedOutput("probabilities", False)]
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as client:
        result = client.infer(labelled(low, high), [x], outputs=outputs)
    assert result.as_numpy("prediction").ravel().tolist() == [low.encode(), high.encode()] * (ROWS // 2)
    np.testing.assert_allclose(result.as_numpy("probabilities").sum(axis=1), np.ones(ROWS))


@on_sqlite
def test_an_answer_too_large_for_any_caller_is_refused_at_once(api, plane, documents):
    echoed = post(api, plane, "predict", columns=["price", "k" * 100_000], rows=[[1, 1]] * 100_000)
    for answer in (echoed, post(api, documents, "sample", n=100_000)):
        assert "PLAINFIT_MAX_ANSWER_MB" in problem_of(answer, 413)["detail"]


def test_a_large_lesson_is_live_when_answered_and_is_learned_once(api):
    name = train_line(api, 2)
    assert slope_of(api, name) == 2
    lesson = {"columns": ["x", "y"], "rows": [[-1000, -5000], [1000, 5000]] * 15_000}
    first = body_of(post(api, name, "learn", key="once", **lesson))
    assert slope_of(api, name) == approx(5, abs=0.001)
    assert body_of(post(api, name, "learn", key="once", **lesson)) == first
    assert (first["version"], first["rows"]) == (2, 30_003)


@on_sqlite
def test_the_work_ends_when_its_caller_leaves(unread):
    connection, sides = unread
    connection.close()
    eventually(lambda: any(map(has_ended, sides)), seconds=10)


@on_sqlite
def test_a_killed_process_leaves_its_answer_unfinished_and_is_replaced(api, documents, unread):
    connection, sides = unread
    assert len(body_of(post(api, documents, "sample", n=101))["rows"]) == 101
    for side in sides:
        side.kill()
    assert not connection.makefile("rb").read().endswith(b"\r\n0\r\n\r\n")
    assert api.http.get(f"/v1/models/{documents}/export?format=sql").status_code == 409


@on_sqlite
def test_readers_who_stall_keep_no_other_large_request_waiting(api, documents):
    head = f"POST /v1/models/{documents}/sample HTTP/1.1\r\nHost: localhost\r\nContent-Length: 11\r\n\r\n"
    with ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", api.port))) for _ in range(5)]
        for connection in stalled:
            connection.sendall(head.encode() + b'{"n":10000}')
        assert [connection.recv(12) for connection in stalled] == [b"HTTP/1.1 200"] * 5
        assert len(side_processes(api)) >= 5
