"""`plainfit` commands, forked from a process that has done their imports, which are most of a start.

The shared servers, the manual's commands and the confined servers start the installed command.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["app.cli", "app.server", "app.service", "app.main"])


def _run(command, folder, variables, outputs):
    from app.cli import main

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for stream, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    sys.argv = list(map(str, command))
    try:
        main(prog_name="plainfit")
    finally:
        atexit._run_exitfuncs()


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, command, cwd, env, stdout, stderr):
        for path in (stdout, stderr):
            path.touch()
        self._process = _context.Process(target=_run, args=(command, cwd, env, (stdout, stderr)))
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
