"""Real processes that a test starts, watches and ends."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.forking import Fork

ROOT = Path(__file__).parents[2]
PLAINFIT = str(Path(sys.executable).with_name("plainfit"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(look, seconds=60):
    """The first true value of `look()`."""
    started = time.monotonic()
    while not (value := look()):
        waited = time.monotonic() - started
        assert waited < seconds, f"still false after {seconds} s: {look}"
        time.sleep(min(0.02 + waited / 20, 0.2))  # Looking takes the cores from what is awaited.
    return value


def environment(settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PLAINFIT_")}
    return inherited | {f"PLAINFIT_{name.upper()}": str(v) for name, v in settings.items() if v is not None}


def plainfit(*arguments, **settings):
    """Run a command to its end."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = Fork([PLAINFIT, *arguments], Path.cwd(), environment(settings), *outputs)
        try:
            return subprocess.CompletedProcess(process.args, process.wait(120), *map(Path.read_text, outputs))
        finally:
            process.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    except psutil.NoSuchProcess:
        return True


class Process:
    """A command in a process group of its own, with its output in a file."""

    forks = False
    # A test of how job and reader processes start or end turns this off.
    forks_children = False

    def __init__(self, command, log_file, settings):
        self.command, self.log_file, self.settings = command, log_file, settings
        self.process = None

    def can_fork(self):
        return self.command[0] == PLAINFIT and "--workers" not in self.command

    def launch(self):
        if self.forks and self.can_fork():
            outputs = self.log_file, self.log_file
            self.process = Fork(self.command, ROOT, environment(self.settings), *outputs, self.forks_children)
            return self
        with self.log_file.open("ab") as output:
            self.process = subprocess.Popen(
                self.command,
                cwd=ROOT,
                env=environment(self.settings),
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        return self

    def stop(self):
        """SIGTERM. Gives the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """SIGKILL, to the whole group."""
        if self.process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()  # It may have no group yet.
            self.process.wait()
            self.process = None

    def children(self):
        parent = psutil.Process(self.process.pid)
        children = parent.children(recursive=True)
        if isinstance(self.process, Fork) and self.forks_children and children:
            # The eldest is the copy that the others are forked from.
            children.remove(min(parent.children(), key=psutil.Process.create_time))
        return children

    def log(self):
        return self.log_file.read_text()

    def events(self, name):
        whole_lines = self.log().split("\n")[:-1]
        entries = [json.loads(line) for line in whole_lines if line.startswith("{")]
        return [entry for entry in entries if entry["event"] == name]


class ForkedModule(Process):
    """`python -m`, with the imports of the service done."""

    def can_fork(self):
        return True
