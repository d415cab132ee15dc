"""What counting and recording cost a prediction, and how long /monitor takes over a million records.

The servers run on SQLite and on one core, which the counting and the writing share with the requests.
"""

import json
import re
import sqlite3
import statistics
import sys
import tempfile
import time
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from app.db.database import SQLITE_FILE
from benchmarks import data
from benchmarks.report import at_least, figure, print_header, print_row, require_same
from benchmarks.serving.compare import KEY, NAMES, Bench
from benchmarks.serving.load import load, per_cpu_second, serving
from tests.support.processes import free_port
from tests.support.service import body_of

# Two of the service's flushes fall in each round. Between rounds in turn, a rest leaves time for the last.
SECONDS, REST = 6, 3.5
DAYS, ROWS_A_DAY = 90, 11_112


def run(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        bench.store_models(options.sms)
        print_header("Monitoring", "Plainfit", "Beside", "Its figure", "Ratio", "Target")
        for part in (counting, recording, reporting):
            if re.search(options.only, part.__name__):
                part(bench)


def counting(bench: Bench) -> None:
    port, text = free_port(), bench.call("spam", {"rows": [{"message": bench.message}]})
    command = [sys.executable, "-m", "benchmarks.serving.uncounted", "serve", "--no-jobs", "--port", port]
    settings = {"PLAINFIT_DATA_DIR": str(bench.service.data_dir), "PLAINFIT_API_KEY": KEY}
    with (
        serving(command, replace(bench.row, port=port), **settings) as uncounted,
        bench.plainfit("--no-jobs") as ours,
    ):
        for name, call in (("One row of 30 numbers", bench.row), ("One SMS message", text)):
            loads = (call, ours), (replace(call, port=port), uncounted)
            rates = per_cpu_second(*loads, seconds=SECONDS)
            _compare(f"{name}, requests a CPU second", *rates, "not counted", 0.9)


def recording(bench: Bench) -> None:
    plain = replace(bench.row, connections=64)
    with_id = replace(plain, body=json.dumps(json.loads(plain.body) | {"ids": ["$ID"]}).encode())
    with bench.plainfit("--no-jobs"):
        rate, other = (one.rate for one in load(with_id, plain, seconds=SECONDS, rest=REST))
    _compare("One row with an id, 64 connections, requests/s", rate, other, "no id", 0.25)
    # An answer that says not_recorded is a 200 too.
    if (kept := _execute(bench, "SELECT count(*) FROM records")[0][0]) < rate * 2 * SECONDS:
        raise SystemExit(f"Only {kept:,} records were kept.")


def reporting(bench: Bench) -> None:
    """Every record has an outcome. Each day's are sent over HTTP, and then moved back to their day."""
    api, hits = bench.service, 0
    x, y = data.classification(5000 + ROWS_A_DAY, 30)
    rows = {"columns": NAMES, "rows": x[-ROWS_A_DAY:].round(4).tolist()}
    with bench.plainfit("--no-jobs"):
        exported = api.http.get("/v1/models/churn/export").content
        body_of(api.http.post("/v1/models/year/import", content=exported), 201)
        for day in range(DAYS - 1, -1, -1):
            ids = [f"{day}-{row}" for row in range(ROWS_A_DAY)]
            said = [one["prediction"] for one in api.predict("year", ids=ids, **rows)]
            actuals = np.roll(y[-ROWS_A_DAY:], day % 2).astype(int)
            hits += int((actuals == said).sum())
            outcomes = [
                {"id": id, "actual": actual} for id, actual in zip(ids, actuals.tolist(), strict=True)
            ]
            body_of(api.http.post("/v1/models/year/outcomes", json={"outcomes": outcomes}))
            for table, column, cast in (("tallies", "day", "date"), ("records", "created_at", "datetime")):
                today = f"name = 'year' AND {column} >= date('now')" + " AND actual IS NOT NULL" * (
                    cast != "date"
                )
                _execute(
                    bench, f"UPDATE {table} SET {column} = {cast}({column}, '-{day} days') WHERE {today}"
                )
    # Started anew, so that the first call finds nothing in memory.
    with bench.plainfit("--no-jobs"):
        seconds = []
        for _ in range(6):
            start, seen = time.perf_counter(), api.get("/v1/models/year/monitor")
            seconds.append(time.perf_counter() - start)
    total = DAYS * ROWS_A_DAY
    require_same(
        "/monitor", abs(seen["outcomes"] - total) + abs(seen["metrics"]["accuracy"] - hits / total), 1e-9
    )
    for name, took in (("first call", seconds[0]), ("later calls", statistics.median(seconds[1:]))):
        title = f"/monitor over {total:,} records in {DAYS} days, {name}, s"
        print_row(title, figure(took), "", "", "", f"≤ 1 s: {'met' if took <= 1 else 'MISSED'}")


def _compare(name: str, ours: float, other: float, beside: str, target: float) -> None:
    print_row(name, figure(ours), beside, figure(other), *at_least(ours / other, target))


def _execute(bench: Bench, statement: str) -> list[tuple[int]]:
    with closing(sqlite3.connect(bench.service.data_dir / SQLITE_FILE, 30)) as database, database:
        return database.execute(statement).fetchall()
