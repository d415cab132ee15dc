"""Training jobs that need one pass over the rows, beside that pass alone on a Parquet file."""

import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.growth import upload_parquet
from benchmarks.report import at_most, figure, print_header, print_row, require_same
from tests.support.service import Service

ROWS = 5_000_000
NUMBERS, CATEGORIES = [f"x{at}" for at in range(10)], ["c0", "c1"]


def run(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        api, path = Service(Path(scratch)).start(), Path(scratch, "table.parquet")
        try:
            dataset = upload_parquet(api, path, ROWS, len(NUMBERS))
            print_header("On 5,000,000 rows", "Plainfit, s", "Beside", "Its s", "Ratio", "Target")
            if options.only in "rate":
                _rate(api, dataset, path)
            if options.only in "least squares":
                _least_squares(api, dataset, path)
        finally:
            api.stop()


def _rate(api: Service, dataset: Any, path: Path) -> None:
    shares = pl.scan_parquet(path).group_by(CATEGORIES).agg(share=(pl.col("label") == "yes").mean())
    theirs, groups = _timed(shares.collect)
    ours, ref = _timed(partial(api.train, dataset, "label", "rate", features=CATEGORIES, params={"prior": 1}))
    said = [one["probabilities"]["yes"] for one in api.predict(ref, groups.select(CATEGORIES).to_dicts())]
    require_same("The rates", np.abs(groups["share"].to_numpy() - said).max(), 1e-12)
    print_row("`rate`", figure(ours), "polars' group-by", figure(theirs), *at_most(ours / theirs, 6))


def _least_squares(api: Service, dataset: Any, path: Path) -> None:
    def solve() -> data.Array:
        table = pl.scan_parquet(path).select(*NUMBERS, pl.lit(1.0), "amount").collect().to_numpy()
        gram = table.T @ table
        return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])

    theirs, weights = _timed(solve)
    ours, ref = _timed(partial(api.train, dataset, "amount", "linear_regression", features=NUMBERS))
    rows = pl.read_parquet(path, columns=NUMBERS, n_rows=100)
    said = [one["prediction"] for one in api.predict(ref, rows.to_dicts())]
    require_same("The predictions", np.abs(rows.to_numpy() @ weights[:-1] + weights[-1] - said).max(), 1e-8)
    beside = "reading, and one XᵀX"
    print_row("Least squares, 10 columns", figure(ours), beside, figure(theirs), *at_most(ours / theirs, 2))


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The median of three, after a first."""
    result, seconds = work(), []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result
