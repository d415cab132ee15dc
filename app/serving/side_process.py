"""A process that answers an HTTP process's large requests, one at a time. See `offloading`."""

import asyncio
import gc
import os
import pickle
import socket
import sys
import threading
from contextlib import suppress
from functools import cached_property
from importlib import import_module

import structlog
from starlette.types import ASGIApp, Message, Scope

from app.errors import as_problem
from app.process.heap import keep_freed, release_freed
from app.process.logs import configure_logs, request_id
from app.process.runtime import Runtime
from app.serving.fast import stream_prediction
from app.serving.offloading import FRAME, Piece
from app.serving.replies import PIECE_BYTES, WHOLE_BYTES
from app.serving.served import Served
from app.serving.watching import Watcher
from app.settings import Settings

_FREED_MB_KEPT = 64
log = structlog.get_logger()


class _Answer:
    """Holds an answer back while it is short, so that it can state its length or still become a refusal."""

    def __init__(self, connection: socket.socket, scope: Scope) -> None:
        self._connection, self._scope = connection, scope
        self._start: Message | None = None
        self._held: list[bytes] = []
        self._size = 0
        self.complete = False

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        body = message.get("body", b"")
        self._held.append(body)
        self._size += len(body)
        self.complete = not message.get("more_body")
        if self._size > WHOLE_BYTES:
            # The last piece waits: a caller who has every byte may leave, which would end this process.
            views = [memoryview(held) for held in self._held]
            pieces = [
                view[at : at + PIECE_BYTES] for view in views for at in range(0, len(view), PIECE_BYTES)
            ]
            self._held = [bytes(pieces.pop())]
            for piece in pieces:
                self._write(piece, more=True)

    def finish(self) -> None:
        if self._start and b"content-length" not in dict(self._start["headers"]) and self._size:
            self._start["headers"] = [*self._start["headers"], (b"content-length", b"%d" % self._size)]
        self._write(b"".join(self._held), more=False)

    def fail(self, error: Exception) -> None:
        self._frame(Piece(problem=as_problem(error)), b"")

    def _write(self, content: bytes | memoryview, *, more: bool) -> None:
        start, self._start = self._start, None
        self._frame(Piece(start, more, getattr(self._scope.get("route"), "path", None)), content)

    def _frame(self, piece: Piece, content: bytes | memoryview) -> None:
        head = pickle.dumps(piece)
        self._connection.sendall(FRAME.pack(len(head), len(content)) + head)
        self._connection.sendall(content)


class _Side:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._requests = connection, connection.makefile("rb")
        self._settings: Settings = pickle.load(self._requests)
        self._served: Served | None = None
        configure_logs(self._settings)

    @cached_property
    def _runtime(self) -> Runtime:
        return Runtime(self._settings)

    @cached_property
    def _router(self) -> ASGIApp:
        # By name, as the routes stand above this folder. A prediction needs none of them.
        main = import_module("app.main")
        router: ASGIApp = main.routing(main.create_api(self._runtime), self._settings)
        return router

    async def answer_next(self) -> None:
        scope, identifier, size = pickle.load(self._requests)
        request_id.set(identifier)
        self._served = pickle.load(self._requests) or self._served
        unread: list[Message] = [{"type": "http.request", "body": self._requests.read(size)}]

        async def receive() -> Message:
            return unread.pop() if unread else await asyncio.Future()

        answer = _Answer(self._connection, scope)
        try:
            if scope["template"] and self._served:
                watcher = self._runtime.state(Watcher)
                await stream_prediction(
                    self._served, scope, unread.pop()["body"], answer.send, self._settings, watcher
                )
            else:
                await self._router(scope, receive, answer.send)
        except Exception as error:  # The router raises again what it has already answered.
            if as_problem(error).needs_a_trace:
                log.exception("request_failed")
            if not answer.complete:
                return answer.fail(error)
        return answer.finish()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(connection: socket.socket) -> None:
    keep_freed(_FREED_MB_KEPT)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    side = _Side(connection)
    gc.freeze()
    connection.sendall(b"+")  # Ready.
    with asyncio.Runner() as runner:
        while True:
            runner.run(side.answer_next())
            gc.collect()
            release_freed()


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        main(socket.socket(fileno=int(sys.argv[1])))
