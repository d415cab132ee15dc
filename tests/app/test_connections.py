"""Gathering writes must lose no byte, and change no order, however a connection is used or ended."""

import re
import socket

import pytest

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture
def connection(api):
    with socket.create_connection(("127.0.0.1", api.port), timeout=30) as opened:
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
