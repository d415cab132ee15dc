"""The processes that read files, so that an HTTP process neither loads polars nor waits for it."""

import asyncio
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Annotated, Any

import psutil
from starlette.concurrency import run_in_threadpool

from app.datasets.limits import memory_limit, out_of_memory
from app.errors import Problem
from app.process.runtime import Runtime, provided
from app.settings import MEGABYTE, Settings
from models.notices import Refusal

_MOST_AT_ONCE = 4
_KEPT = 2
_WATCH_SECONDS = 0.05
# A process that a large file has left with this much memory is replaced.
_BLOATED = 600 * MEGABYTE


class _Reader:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # -P keeps the working folder off the path. The child ends when its input closes.
            command = [sys.executable, "-P", "-m", "app.datasets.reader_process", str(theirs.fileno())]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])
        self._connection = Connection(ours.detach())

    def call(self, settings: Settings, task: str, arguments: tuple[object, ...]) -> tuple[bool, Any]:
        """Whether the task succeeded, and its result or its exception."""
        deadline = time.monotonic() + settings.job_seconds
        try:
            self._connection.send((task, (settings, *arguments)))
            while not self._connection.poll(_WATCH_SECONDS):
                if self.memory() > memory_limit(settings):
                    raise out_of_memory(settings)
                if time.monotonic() > deadline:
                    detail = "Reading the file took too long. Send fewer rows, or raise PLAINFIT_JOB_SECONDS."
                    raise Problem(413, "upload_too_slow", detail)
            succeeded, outcome = self._connection.recv()
        except (EOFError, ConnectionError) as error:
            raise self._death() from error
        return succeeded, outcome

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss
        return 0

    def stop(self) -> None:
        with self.process:
            self.process.kill()
        self._connection.close()

    def _death(self) -> Exception:
        if -self.process.wait() in (signal.SIGABRT, signal.SIGSEGV):
            message = "The file is damaged, or claims more cells than memory holds. Save it again, as CSV."
            return Refusal("unreadable_file", message)
        detail = "The process that reads files was stopped, and nothing was changed. Try again."
        return Problem(503, "reader_stopped", detail, headers={"Retry-After": "1"})


class Readers:
    """Keeps one process warm, and starts more while several requests need one."""

    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.settings
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._idle = [_Reader()]

    async def run(self, task: str, *arguments: object) -> Any:
        """The result of a task of `reader_process`, which is given the settings and then `arguments`."""
        async with self._turns:
            succeeded, outcome = await run_in_threadpool(self._run, task, arguments)
        if not succeeded:
            raise outcome
        return outcome

    def _run(self, task: str, arguments: tuple[object, ...]) -> tuple[bool, Any]:
        reader = self._take()
        try:
            answer = reader.call(self._settings, task, arguments)
        except BaseException:
            reader.stop()
            raise
        if len(self._idle) >= _KEPT:
            reader.stop()
        elif reader.memory() > _BLOATED:
            reader.stop()
            self._idle.append(_Reader())
        else:
            self._idle.append(reader)
        return answer

    def _take(self) -> _Reader:
        with suppress(IndexError):
            while (reader := self._idle.pop()).process.poll() is not None:
                reader.stop()
            return reader
        return _Reader()


ReadersDep = Annotated[Readers, provided(Readers)]
