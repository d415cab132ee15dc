"""From the first byte of a file to the first prediction, on a warm service."""

import json
import statistics
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import data
from benchmarks.environments import ROOT, python_of, run_module
from benchmarks.report import at_least, figure, print_header, print_row, require_same
from tests.support.service import Service

PEER_SOLVERS = ("lbfgs", "newton-cholesky")


def run(options: Namespace) -> None:
    python_of("scikit-learn")
    with tempfile.TemporaryDirectory() as scratch:
        api = Service(Path(scratch)).start()
        try:
            print_header("Whole job", "Plainfit, s", "pandas and scikit-learn, s", "Speed", "Target")
            for algorithm in ("logistic_regression", "auto"):
                if options.only in f"penguins, {algorithm}":
                    _small(api, algorithm)
            if options.only in "large":
                _large(api, Path(scratch, "large.csv"))
        finally:
            api.stop()


def _small(api: Service, algorithm: str) -> None:
    penguins, row = ROOT / "examples" / "penguins.csv", {"body_mass_g": 5000}
    _, *times = (_job(api, penguins, row, "species", algorithm)[0] for _ in range(6))
    seconds = statistics.median(times)
    print_row(
        f"Penguins, {algorithm}", figure(seconds), "", "", f"under 1 s: {'met' if seconds < 1 else 'MISSED'}"
    )


def _large(api: Service, path: Path) -> None:
    table = pl.DataFrame(data.table(500_000, 15, 5)).drop("amount")
    table.write_csv(path)
    request = {"params": {"l2": 0.5}, "validation": {"folds": 5}}
    runs = [
        _job(api, path, table.row(0, named=True), "label", "logistic_regression", **request) for _ in range(3)
    ]
    _, ref, answer = runs[-1]
    roc_auc = api.get(f"/v1/models/{ref}")["metrics"]["roc_auc"]
    ours, python = statistics.median(seconds for seconds, *_ in runs), python_of("scikit-learn")
    for style in ("pipeline", "shortcut"):
        peers = [
            json.loads(run_module(python, "benchmarks.pandas_job", path, style, s)) for s in PEER_SOLVERS
        ]
        for peer in peers:
            require_same("The prediction", abs(answer["probabilities"]["yes"] - peer["chance"]), 1e-4)
            require_same("The AUC", abs(roc_auc - peer["roc_auc"]), 1e-3)
        best = min(peer["seconds"] for peer in peers)
        print_row(f"500,000 rows, beside a {style}", figure(ours), figure(best), *at_least(best / ours, 3))


def _job(
    api: Service, path: Path, row: Any, target: str, algorithm: str, **request: Any
) -> tuple[float, str, Any]:
    start = time.perf_counter()
    with path.open("rb") as file:
        dataset = api.http.post("/v1/datasets", content=file).raise_for_status().json()
    ref = api.submit(dataset, target, algorithm, **request).json()["model"]
    (answer,) = api.predict(ref, [row])
    return time.perf_counter() - start, ref, answer
