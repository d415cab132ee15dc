"""Gathering writes must lose no byte, and change no order, however a connection is used or ended."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from pathlib import Path

import pytest

from app.http.connections import MOST_HEAD_BYTES
from tests.support.lines import train_line
from tests.support.service import unique_name

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


def connect(api):
    return socket.create_connection(("127.0.0.1", api.port), timeout=30)


def post(path, body):
    return b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (
        path.encode(),
        len(body),
        body,
    )


def answer_on(connection):
    answer = HTTPResponse(connection)
    answer.begin()
    return answer


@pytest.fixture
def connection(api):
    with connect(api) as opened:
        yield opened


def test_small_and_large_answers_keep_their_order_and_arrive_before_the_close(api, connection):
    large = b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n"
    connection.sendall(HEALTH + b"\r\n" + large + HEALTH + b"Connection: close\r\n\r\n")
    _, *bodies = re.split(rb"HTTP/1.1 200 OK\r\n.*?\r\n\r\n", connection.makefile("rb").read(), flags=re.S)
    assert bodies == [b'{"status":"ok"}', api.http.get("/openapi.json").content, b'{"status":"ok"}']


def test_a_client_that_waits_for_leave_to_send_gets_it(connection):
    connection.sendall(
        b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8\r\nExpect: 100-continue\r\n\r\n"
    )
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(b"x\n1\n2\n3\n")
    assert connection.recv(100).startswith(b"HTTP/1.1 201")


def test_a_client_that_closes_its_half_still_gets_a_prediction(api, connection):
    name = train_line(api, 2)
    expected = api.predict(name, [{"x": 1}])
    connection.sendall(post(f"/v1/models/{name}/predict", b'{"rows": [{"x": 1}]}'))
    connection.shutdown(socket.SHUT_WR)
    assert json.load(answer_on(connection))["predictions"] == expected


def test_each_head_may_fill_the_limit_and_an_endless_one_is_refused(connection):
    full = (HEALTH + b"Padding: ").ljust(MOST_HEAD_BYTES - 4, b"a") + b"\r\n\r\n"
    for _ in range(3):
        for start in range(0, len(full), 1000):
            connection.sendall(full[start : start + 1000])
        assert json.load(answer_on(connection)) == {"status": "ok"}
    with suppress(ConnectionError):
        connection.sendall(HEALTH + b"Padding: " + b"a" * 2**20)
    refusal = answer_on(connection)
    assert (refusal.status, json.load(refusal)["code"]) == (431, "head_too_large")


def test_endless_trailers_are_refused_and_short_ones_pass(connection):
    start = b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    start += b"8\r\nx\n1\n2\n3\n\r\n0\r\n"
    connection.sendall(start + b"Checksum: 1\r\n\r\n")
    assert json.load(answer_on(connection))["rows"] == 3
    with suppress(ConnectionError):
        connection.sendall(start + b"Padding: a\r\n" * 2**17)
    refusal = answer_on(connection)
    assert (refusal.status, json.load(refusal)["code"]) == (431, "head_too_large")


@pytest.mark.parametrize("piece", [1, 7, 10_000])
def test_an_offer_to_upgrade_is_ignored_however_the_request_is_cut(api, connection, piece):
    name, rows = train_line(api, 2), b'{"rows": [{"x": 1}]}'
    offer = b"POST /v1/models/%b/predict HTTP/1.1\r\nHost: localhost\r\nUpgrade: h2c\r\n" % name.encode()
    sized = offer + b"Connection: Upgrade\r\nContent-Length: 20\r\n\r\n" + rows
    chunked = offer + b"Connection: Upgrade, close\r\nTransfer-Encoding: chunked\r\n\r\n"
    sent = sized * 2 + chunked + b"14\r\n%b\r\n0\r\n\r\n" % rows
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for start in range(0, len(sent), piece):
        connection.sendall(sent[start : start + piece])
    _, *bodies = re.split(rb"HTTP/1.1 200 OK\r\n.*?\r\n\r\n", connection.makefile("rb").read(), flags=re.S)
    assert [json.loads(body)["predictions"] for body in bodies] == [api.predict(name, [{"x": 1}])] * 3


def test_a_tunnel_is_refused(connection):
    connection.sendall(b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert answer_on(connection).status == 400


@pytest.mark.skipif(not (shutil.which("javac") or os.environ.get("REQUIRE_JAVA")), reason="needs a JDK")
@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_javas_default_client_uploads_trains_and_predicts(api):
    program = Path(__file__).with_name("Caller.java")
    printed = subprocess.check_output(["java", program, api.url, unique_name()], text=True, timeout=120)
    assert json.loads(printed)["predictions"][0]["prediction"] == pytest.approx(8)


def test_after_sigterm_a_slow_reader_gets_every_byte(serve):
    api = serve(drain_seconds=3600)
    path = f"/v1/models/{train_line(api, 2)}/predict"
    # Each answer is several times what the system's buffers hold.
    api.upload("text\n" + "".join(f"{row} {'word ' * 200}end\n" for row in range(20_000)), name="long")
    rows = json.dumps({"rows": [{}] * 100_000}).encode()
    expected = [api.http.get("/v1/datasets/long/download").content, api.http.post(path, content=rows).content]
    with ExitStack() as stack:
        download, prediction, idle = (stack.enter_context(connect(api)) for _ in range(3))
        download.sendall(b"GET /v1/datasets/long/download HTTP/1.1\r\nHost: localhost\r\n\r\n")
        prediction.sendall(post(path, rows))
        idle.sendall(HEALTH + b"\r\n")
        answers = [answer_on(download), answer_on(prediction)]
        answer_on(idle).read()
        api.process.terminate()
        assert idle.recv(1) == b""
        assert [answer.read() for answer in answers] == expected
    assert api.process.wait(60) == 0


def test_a_request_that_outlasts_the_drain_is_told_to_come_again(serve):
    api = serve("--no-jobs", drain_seconds=1)
    with connect(api) as connection:
        connection.sendall(
            b"POST /v1/keys HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        assert api.stop() == 0
        refusal = answer_on(connection)
        assert (refusal.status, refusal.headers["retry-after"]) == (503, "2")
        assert json.load(refusal)["code"] == "server_stopping"
    assert "Traceback" not in api.log()
