"""What one large request, within the default limits, does to the latency of small ones and to memory."""

import http.client
import json
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from app.settings import MEGABYTE
from benchmarks import data
from benchmarks.report import figure, print_header, print_row
from tests.support.service import Service

ROWS = 100_000
PROBE_SECONDS, LEAST_SECONDS = 0.005, 3
MOST_MB, MOST_MS, MOST_RATIO = 500, 50, 10


@dataclass(frozen=True)
class Case:
    name: str
    path: str
    body: Callable[[], object] | None = None
    # So many callers send the request, and leave without its answer.
    leavers: int = 0


def run(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as caller:
        caller.submit(int).result()  # Forked while this process is small.
        api = Service(Path(scratch)).start()
        try:
            _measure(api, caller, [case for case in _cases(api) if options.only in case.name])
        finally:
            api.stop()


def _cases(api: Service) -> Iterator[Case]:
    for name, width in (("narrow", 50), ("wide", 240)):
        table = pl.DataFrame(data.table(1000, width, 0)).drop("amount")
        api.train(table.write_csv(), "label", "gda", name, validation="none")
    # 400 documents of 1,000 words each, from 200,000.
    words = np.random.default_rng(0).integers(0, 200_000, (400, 1000)).tolist()
    texts = [" ".join(f"w{word}" for word in text) for text in words]
    documents = pl.DataFrame({"text": texts, "label": [f"topic {at % 4}" for at in range(400)]})
    api.train(
        documents.write_csv(), "label", "naive_bayes", "text", validation="none", types={"text": "text"}
    )

    def compact(width: int) -> dict[str, list[object]]:
        rows = data.numbers(1000, width)[0].round(4).tolist()
        return {"columns": [f"x{at}" for at in range(width)], "rows": rows * (ROWS // 1000)}

    def tensor() -> object:
        flat = [cell for row in compact(50)["rows"] for cell in row]
        return {"inputs": [{"name": "x", "shape": [ROWS, 50], "datatype": "FP64", "data": flat}]}

    def empty(count: int = ROWS) -> object:
        return {"rows": [{}] * count, "explain": True}

    def lesson() -> object:
        rows = [[*row, "yes"] for row in compact(50)["rows"]]
        return {"columns": [*compact(50)["columns"], "label"], "rows": rows}

    narrow, wide, text = (f"/v1/models/{name}" for name in ("narrow", "wide", "text"))
    yield Case("Explain 100,000 empty rows, 50 features", f"{narrow}/predict", empty)
    yield Case("Explain 100,000 empty rows, 240 features", f"{wide}/predict", empty)
    yield Case("Ten callers ask that, and leave", f"{wide}/predict", empty, leavers=10)
    yield Case("Explain 400 empty rows, again and again", f"{narrow}/predict", lambda: empty(400))
    yield Case(
        "Predict 1,900 empty rows, again and again", f"{narrow}/predict", lambda: {"rows": [{}] * 1900}
    )
    yield Case("Predict 100,000 rows of 240 numbers", f"{wide}/predict", lambda: compact(240))
    yield Case("Infer 100,000 rows of 50", "/v2/models/narrow/infer", tensor)
    yield Case("Invoke 100,000 rows of 50", f"{narrow}/invocations", lambda: {"inputs": compact(50)["rows"]})
    yield Case("Sample 100,000 documents", f"{text}/sample", lambda: {"n": ROWS})
    yield Case("Learn 100,000 rows of 50", f"{narrow}/learn", lesson)
    yield Case("Learn one document", f"{text}/learn", lambda: {"rows": [documents.row(0, named=True)]})
    yield Case("Parameters of the text model", f"{text}/parameters")
    yield Case("Export it as JSON", f"{text}/export")
    yield Case("Export 240 features as SQL", f"{wide}/export?format=sql")


def _measure(api: Service, caller: ProcessPoolExecutor, cases: list[Case]) -> None:
    for name in ("narrow", "wide", "text"):
        api.predict(name, [{}], explain=True)  # A model in use is loaded anew after each `learn`.
    until = time.perf_counter() + LEAST_SECONDS
    idle = _probe(api, lambda: time.perf_counter() > until)
    print_header(
        *("Beside", "Body, MB", "Answer, MB", "Seconds", "p99, ms", "With `explain`"),
        *("HTTP process, MB", "Side process, MB", "Target"),
    )
    print_row("Nothing", "", "", "", *map(figure, idle), "", "", "")
    server = psutil.Process(api.process.pid)
    for case in cases:
        body = case.body and json.dumps(case.body(), separators=(",", ":")).encode()
        for side in _side_processes(server):  # Each case pays for a start, and has a peak of its own.
            side.kill()
        time.sleep(1)  # Until their last thread has ended, they would be given requests.
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")
        # Through a file: pickling a large body would stall the probe, which is in this process.
        (file := api.data_dir.with_name("body")).write_bytes(body or b"")
        sent = caller.submit(_leave if case.leavers else _send, api.port, case.path, file, case.leavers)
        p99 = _probe(api, sent.done)
        answer, seconds = sent.result()
        peak, body_mb = _peak_mb(server), len(body or b"") / MEGABYTE
        side_mb = max(map(_peak_mb, _side_processes(server)), default=0)
        quick = all(ms <= max(MOST_MS, MOST_RATIO * quiet) for ms, quiet in zip(p99, idle, strict=True))
        figures = (body_mb, answer / MEGABYTE, seconds, *p99, peak, side_mb)
        met = "met" if quick and peak <= MOST_MB + body_mb else "MISSED"
        print_row(case.name, *(figure(value) if value >= 0.005 else "" for value in figures), met)


def _probe(api: Service, done: Callable[[], bool]) -> list[float]:
    """The p99 of one row, plain and explained. Each is timed from when it was due, so stalls count."""
    row = {f"x{at}": 1.5 for at in range(50)}
    bodies = [json.dumps({"rows": [row], "explain": explain}).encode() for explain in (False, True)]
    times, due = [], time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", api.port)) as connection:
        while not done() or due < time.perf_counter() - PROBE_SECONDS:
            time.sleep(max(0, due - time.perf_counter()))
            _call(connection, "/v1/models/narrow/predict", bodies[len(times) % 2])
            times.append(1000 * (time.perf_counter() - due))
            due += PROBE_SECONDS
    return [float(np.percentile(times[kind::2], 99)) for kind in (0, 1)]


def _call(connection: http.client.HTTPConnection, path: str, body: bytes | None) -> int:
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    if response.status != 200:
        raise SystemExit(f"{path}: {response.status} {response.read(1000)!r}")
    return sum(map(len, iter(lambda: response.read(MEGABYTE), b"")))


def _send(port: int, path: str, file: Path, _: int) -> tuple[int, float]:
    """Again and again for `LEAST_SECONDS`. Gives the answer's size, and the last call's time."""
    body, until = file.read_bytes() or None, time.perf_counter() + LEAST_SECONDS
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while True:
            start = time.perf_counter()
            size = _call(connection, path, body)
            if time.perf_counter() > until:
                return size, time.perf_counter() - start


def _leave(port: int, path: str, file: Path, callers: int) -> tuple[int, float]:
    for _ in range(callers):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", path, file.read_bytes())
            time.sleep(0.2)
    time.sleep(LEAST_SECONDS)
    return 0, 0


def _side_processes(server: psutil.Process) -> list[psutil.Process]:
    living = [child for child in server.children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in living if "app.serving.side_process" in child.cmdline()]


def _peak_mb(process: psutil.Process) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
