"""A server on one core, and wrk on the other."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.environments import ROOT

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
ROUNDS, SECONDS = 3, 1
_HTTP = httpx.Client(trust_env=False, timeout=60)


@dataclass(frozen=True)
class Call:
    """A request, sent to one of `paths` at random. Under load, `$ID` in its body is new each time."""

    port: int
    paths: Sequence[str]
    body: bytes
    headers: Mapping[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})
    connections: int = 16

    def send(self) -> httpx.Response:
        url = f"http://127.0.0.1:{self.port}{self.paths[0]}"
        return _HTTP.post(url, content=self.body, headers=self.headers).raise_for_status()

    def json(self) -> Any:
        return self.send().json()


@dataclass(frozen=True)
class Load:
    rate: float
    p99_ms: float


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    seconds_to_ready: float

    @property
    def megabytes(self) -> float:
        return self.process.memory_info().rss / 2**20


@contextmanager
def serving(command: Sequence[object], first: Call, **environment: str) -> Iterator[Server]:
    """A server is ready when it has answered `first`."""
    pinned, start = ["taskset", "-c", str(SERVER_CORE), *map(str, command)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(pinned, cwd=ROOT, env=os.environ | environment, stdout=log, stderr=log)
        try:
            while not _answers(first):
                if process.poll() is not None or time.perf_counter() > start + 60:
                    log.seek(0)
                    raise SystemExit(f"{pinned} never answered:\n{log.read()[-2000:]}")
                time.sleep(0.01)
            yield Server(psutil.Process(process.pid), time.perf_counter() - start)
        finally:
            process.terminate()
            process.wait()


def _answers(call: Call) -> bool:
    with suppress(httpx.HTTPError):
        return call.send().is_success
    return False


def load(*calls: Call, seconds: int = SECONDS, rest: float = 0) -> list[Load]:
    """The median of each call's rounds after a warm-up. They take turns, so that noise hits them alike.

    `rest` is the seconds that a server is given after each round, to finish what it has put off.
    """
    _, *rounds = ([_wrk(call, length, rest) for call in calls] for length in (1, *[seconds] * ROUNDS))
    return [
        Load(statistics.median(run.rate for run in runs), statistics.median(run.p99_ms for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def per_cpu_second(*loads: tuple[Call, Server], seconds: int) -> list[float]:
    """Requests for each second of a server's processor time, the median of the rounds after a warm-up.

    The servers are loaded at once and without a pause, so that even brief noise hits them alike.
    """

    def measure(call: Call, server: Server) -> float:
        before = sum(server.process.cpu_times()[:2])
        requests = _wrk(call, seconds, 0).rate * seconds
        return requests / (sum(server.process.cpu_times()[:2]) - before)

    with ThreadPoolExecutor(len(loads)) as pool:
        _, *rounds = (list(pool.map(lambda each: measure(*each), loads)) for _ in range(1 + ROUNDS))
    return [statistics.median(rates) for rates in zip(*rounds, strict=True)]


def _wrk(call: Call, seconds: int, rest: float) -> Load:
    with tempfile.TemporaryDirectory() as folder:
        body, paths = Path(folder, "body"), Path(folder, "paths")
        body.write_bytes(call.body)
        paths.write_text("\n".join(call.paths))
        script, url = Path(__file__).with_suffix(".lua"), f"http://127.0.0.1:{call.port}"
        options = ["-t1", f"-c{call.connections}", f"-d{seconds}", "--timeout", 10, "-s", script]
        wrk = ["taskset", "-c", CLIENT_CORE, "wrk", *options, url, "--"]
        headers = [text for header in call.headers.items() for text in header]
        output = subprocess.check_output([*map(str, [*wrk, body, paths]), *headers], text=True)
    time.sleep(rest)
    result = json.loads(output.splitlines()[-1])
    if result.pop("errors"):
        raise SystemExit(f"Requests to {call.paths[0]} failed:\n{output}")
    return Load(**result)
