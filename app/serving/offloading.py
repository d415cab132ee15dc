"""Large requests are answered by side processes, while the HTTP process only passes bytes on.

A thread would not do. Parsing and encoding hold the interpreter's lock for as long as they take, a thread
cannot be stopped when its caller leaves, and its memory is the process's own.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import re
import signal
import socket
import struct
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qs

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import DATABASE_TROUBLE, Problem
from app.http.bodies import UPLOAD_PATH
from app.process.logs import request_id
from app.process.runtime import Runtime
from app.registry import lookup
from app.registry.refs import parse_ref
from app.settings import MEGABYTE, Settings

# The lengths of a pickled `Piece`, and of the bytes of the answer that follow it.
FRAME = struct.Struct("!II")
_MOST_AT_ONCE = 4
# The others are sending answers, perhaps to slow readers.
_MOST_PROCESSES = 12
# Behind small requests, and ahead of jobs.
_NICENESS = 7
_IDLE_SECONDS = 600
_STALL_SECONDS = 20
_SCOPE = ("type", "http_version", "method", "scheme", "server", "path", "query_string", "headers")


@dataclass(frozen=True)
class Piece:
    """What a side process says of the next bytes. Both ends of this pickle are our own processes."""

    start: Message | None = None
    more: bool = False
    route: str | None = None
    problem: Problem | None = None


class _SideProcess:
    def __init__(self, settings: Settings) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            # -P keeps the working folder off the path. The child ends when its input closes.
            command = [sys.executable, "-P", "-m", "app.serving.side_process", str(theirs.fileno())]
            # It inherits the mask: a signal to the whole group must not cut short the requests being drained.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
            try:
                self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.setpriority(os.PRIO_PROCESS, self.process.pid, os.nice(0) + _NICENESS)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._version: weakref.ref[Any] | None = None
        self.expiry: asyncio.TimerHandle | None = None
        self.started = asyncio.ensure_future(self._greet(settings))

    async def _greet(self, settings: Settings) -> None:
        with suppress(OSError):  # The first request finds out.
            self._streams = await asyncio.open_unix_connection(sock=self._socket, limit=MEGABYTE)
            self._streams[1].write(pickle.dumps(settings))
            await self._streams[0].read(1)

    def holds(self, version: object) -> bool:
        return self._version is not None and self._version() is version

    async def ask(self, scope: Scope, body: list[bytes], version: object) -> None:
        """`body` is emptied as it is sent."""
        if not self._streams:
            raise EOFError
        request = {key: scope.get(key) for key in (*_SCOPE, "principal", "template", "trial")}
        head = [pickle.dumps((request, request_id.get(), sum(map(len, body))))]
        if version is None or self.holds(version):
            head.append(pickle.dumps(None))
        else:
            # Written frame by frame, through Python code, so that other threads get their turns.
            frames = SimpleNamespace(write=lambda frame: head.append(bytes(frame)))
            await asyncio.to_thread(pickle.dump, version, frames, 4)
            self._version = weakref.ref(version)
        for parts in (head, body):
            parts.reverse()
            while parts:
                self._streams[1].write(parts.pop())
                await self._streams[1].drain()
                await asyncio.sleep(0)  # `drain` gives no one a turn while the other end keeps up.

    async def next_piece(self) -> tuple[Piece, bytes]:
        assert self._streams
        read = self._streams[0].readexactly
        head, size = FRAME.unpack(await read(FRAME.size))
        return pickle.loads(await read(head)), await read(size)

    def stop(self) -> None:
        self.process.kill()
        if self._streams:
            self._streams[1].close()
        else:
            self._socket.close()
        threading.Thread(target=self.process.communicate, daemon=True).start()  # Reaps it.


class SideProcesses:
    """Started when first needed, and kept while they are used."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._places, self._turns = asyncio.Semaphore(_MOST_PROCESSES), asyncio.Semaphore(_MOST_AT_ONCE)
        self._idle: list[_SideProcess] = []

    async def read(
        self, scope: Scope, receive: Receive, send: Send, body: list[bytes], version: object = None
    ) -> None:
        """For a request that changes nothing: its work ends when its caller leaves.

        A prediction brings its loaded `version` along, so it needs no database here either.
        """

        async def answer() -> None:
            for message in await self._relay(scope, send, body, version):
                await send(message)

        work, gone = asyncio.ensure_future(answer()), asyncio.ensure_future(_disconnect(receive))
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise ClientDisconnect
            work.result()
        finally:
            work.cancel()
            gone.cancel()

    async def write(self, scope: Scope, send: Send, body: list[bytes]) -> None:
        """A change is finished even if its caller leaves, who may retry with an `Idempotency-Key`."""
        messages = await self._relay(scope, send, body, None)
        # Whoever hears of a new version may predict next, and must not be served from a stale cache.
        with suppress(*DATABASE_TROUBLE):
            await run_in_threadpool(self._runtime.database.changes.poll)
        for message in messages:
            await send(message)

    async def _relay(self, scope: Scope, send: Send, body: list[bytes], version: object) -> list[Message]:
        """Gives the last messages unsent: the process need not wait for their reader."""
        async with self._places:
            async with self._turns:
                side = await self._take(version)
                with _stopping(side):
                    await side.ask(scope, body, version)
                    piece, content = await side.next_piece()
            with _stopping(side):
                while True:
                    scope["template"] = piece.route or scope.get("template")
                    messages = [piece.start] if piece.start else []
                    messages.append({"type": "http.response.body", "body": content, "more_body": piece.more})
                    if not piece.more:
                        break
                    for message in messages:
                        await self._pass_on(send, message)
                    piece, content = await side.next_piece()
            self._keep(side)
        if piece.problem:
            raise piece.problem
        return messages

    async def _pass_on(self, send: Send, message: Message) -> None:
        """A caller who has stopped reading keeps a process only while another is free."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_STALL_SECONDS):
                    return await send(message)
            if self._places.locked():
                raise ClientDisconnect

    async def _take(self, version: object) -> _SideProcess:
        side = self._take_idle(version) or _SideProcess(self._runtime.settings)
        try:
            await asyncio.shield(side.started)
        except asyncio.CancelledError:
            # Else a caller whose timeout is shorter than a start would never get an answer.
            self._keep(side)
            raise
        return side

    def _take_idle(self, version: object) -> _SideProcess | None:
        self._idle.sort(key=lambda side: side.holds(version))
        while self._idle:
            side = self._idle.pop()
            assert side.expiry
            side.expiry.cancel()
            if side.process.poll() is None:
                return side
            side.stop()
        return None

    def _keep(self, side: _SideProcess) -> None:
        def expire() -> None:
            self._idle.remove(side)
            side.stop()

        side.expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, expire)
        self._idle.append(side)


@contextmanager
def _stopping(side: _SideProcess) -> Iterator[None]:
    """A process that is left in the middle of a request cannot take another."""
    try:
        yield
    except BaseException as error:
        side.stop()
        if not isinstance(error, EOFError | OSError | RuntimeError):  # uvloop's word for a closed socket.
            raise
        detail = (
            "The process that worked on this request was stopped, perhaps for want of memory, and a change "
            "may or may not have been made. Send it again, or split it."
        )
        raise Problem(503, "request_stopped", detail, headers={"Retry-After": "1"}) from error


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def read_parts(receive: Receive) -> list[bytes]:
    """A body as it arrived. Joining a large one would hold it twice."""
    parts: list[bytes] = []
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return parts


_model_path = re.compile(r"/v1/models/([^/]+)(?:/([a-z]+))?").fullmatch
# By a route's last word: the stored size from which its work on a version takes tens of milliseconds.
_LARGE_VERSION: dict[str, dict[str | None, int]] = {
    "GET": {None: MEGABYTE, **dict.fromkeys(("parameters", "export", "boundary", "report"), MEGABYTE // 4)},
    "POST": {
        "sample": MEGABYTE // 4,
        **dict.fromkeys(("influence", "learn", "forget", "outcomes"), MEGABYTE),
    },
}
_LARGE_BODY = MEGABYTE // 4
# The work of these is a job's, and their bodies are only read.
_starts_job = re.compile(r"/v1/models/[^/]+/(train|score|evaluate)").fullmatch
_LARGE_JOB_REQUEST = 4 * MEGABYTE
# Rows × the stored size, which grows with what each row is expanded to.
_LARGE_FEEDBACK = 100 * MEGABYTE
# Of the stored size, for each byte of feedback that is all new words or levels.
_GROWTH = 32
_FEW_SAMPLES = 100
_asks_to_learn = re.compile(rb'"learn"\s*:\s*true').search


class _SampleSize(msgspec.Struct):
    n: int = 0


class Offloading:
    """Takes large requests past the router. A side process runs the same routes, with the same checks."""

    def __init__(self, runtime: Runtime, router: ASGIApp) -> None:
        self._router, self._database = router, runtime.database
        self._sides = runtime.state(SideProcesses)
        self._writers: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        found = _model_path(path)
        ref, verb = found.groups() if found else (path, "")
        large_version = _LARGE_VERSION.get(method, {}).get(verb)
        has_json = method in ("POST", "PUT") and path.startswith("/v1/") and not path.startswith(UPLOAD_PATH)
        if large_version is None and not has_json:
            return await self._router(scope, receive, send)
        parts = await read_parts(receive)
        if sum(map(len, parts)) <= (_LARGE_JOB_REQUEST if _starts_job(path) else _LARGE_BODY):
            body = b"".join(parts)
            if large_version is None or not await self._is_large(scope, ref, verb, body, large_version):
                return await self._router(scope, _replaying(body, receive), send)
        if method == "GET" or verb in ("sample", "influence"):
            return await self._sides.read(scope, receive, send, parts)
        # Changes to one model take turns anyway, and would wait for them in a process each.
        async with self._writers.setdefault(ref.partition("@")[0], asyncio.Lock()):
            return await self._sides.write(scope, send, parts)

    async def _is_large(self, scope: Scope, ref: str, verb: str, body: bytes, large_version: int) -> bool:
        if verb == "outcomes" and not _asks_to_learn(body):
            return False
        size = await run_in_threadpool(self._stored_size, ref)
        if size is None or size > large_version:
            return size is not None
        query = parse_qs(scope["query_string"].decode("latin-1"))
        match verb:
            case "export":  # The other formats load large libraries, and build their trees slowly.
                return query.get("format", ["json"]) != ["json"]
            case "boundary":
                return query.get("resolution", ["50"]) != ["50"] and size > large_version // 8
            case "sample":
                try:
                    return msgspec.json.decode(body or b"{}", type=_SampleSize).n > _FEW_SAMPLES
                except (ValueError, RecursionError):
                    return True  # The route is more lenient: it takes "1000" and a byte order mark.
        return (body.count(b"{") + body.count(b"[")) * (size + _GROWTH * len(body)) > _LARGE_FEEDBACK

    def _stored_size(self, ref: str) -> int | None:
        """None where the route will answer 404."""
        with suppress(Problem), self._database.read() as session:
            return lookup.stored_size(session, parse_ref(ref))
        return None


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
