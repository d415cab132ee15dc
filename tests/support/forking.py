"""Commands, forked from a process that has done their imports, which are most of a start.

A command's job and reader processes can be forked too, from a copy of it that is made before it starts a
thread. The shared SQLite server, the manual's commands and the confined servers start as they do for users.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection
from types import SimpleNamespace
from unittest.mock import patch

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


def _run(command, folder, variables, outputs, forks_children):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for stream, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    if forks_children:
        _fork_children()
    try:
        if command[1] == "-m":
            sys.argv = list(map(str, command[2:]))
            runpy.run_module(command[2], run_name="__main__")
        else:
            from app.cli import main

            sys.argv = list(map(str, command))
            main(prog_name="plainfit")
    finally:
        atexit._run_exitfuncs()


def _fork_children():
    from app.datasets import readers
    from app.jobs import process

    _context.set_forkserver_preload([])
    with patch("multiprocessing.util.spawnv_passfds", _fork_instead):
        forkserver.ensure_running()
    process.multiprocessing = SimpleNamespace(get_context=lambda _: _context)
    readers.subprocess = SimpleNamespace(Popen=_ForkedReader, PIPE=subprocess.PIPE)


def _fork_instead(_python, arguments, descriptors):
    """Runs `python -c CODE` in a copy of this process."""
    kept = [2, *sorted({*descriptors, resource_tracker.getfd()}), 1024]
    if pid := os.fork():
        return pid
    try:
        sys.stdin.close()
        for below, above in pairwise(kept):
            os.closerange(below + 1, above)
        exec(arguments[-1], {})
    finally:
        os._exit(0)


def _read(connection, stdin):
    from app.datasets import reader_process

    os.dup2(stdin.fileno(), sys.stdin.fileno())
    with suppress(EOFError, ConnectionError):
        reader_process.main(connection)


class _Popen:
    """As much of `subprocess.Popen` as is used."""

    def __init__(self, command, target, *arguments):
        self._process = _context.Process(target=target, args=arguments)
        self._process.start()
        self.args, self.pid = command, self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()


class Fork(_Popen):
    """`plainfit ...`, or `python -m ...`."""

    def __init__(self, command, cwd, env, stdout, stderr, forks_children=False):
        for path in (stdout, stderr):
            path.touch()
        super().__init__(command, _run, command, cwd, env, (stdout, stderr), forks_children)


class _ForkedReader(_Popen):
    def __init__(self, command, stdin, pass_fds):
        theirs, self.stdin = _context.Pipe(duplex=False)
        with theirs, Connection(os.dup(*pass_fds)) as connection:
            super().__init__(command, _read, connection, theirs)
        # An exit would wait for it, while it waits for the exit.
        multiprocessing.process._children.discard(self._process)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdin.close()
        self.wait()
