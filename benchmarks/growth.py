"""Time and memory of a training job at ten times the rows, on a service whose jobs may use 2 GB."""

import tempfile
import time
from argparse import Namespace
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import psutil
from pyarrow.parquet import ParquetWriter

from benchmarks import data
from benchmarks.report import at_most, figure, print_header, print_row
from tests.support.service import Service

CAP_MB = 2048
HUGE = 100_000_000
# The fit, and the smaller of its two sizes. Those that hold every row start from fewer.
FITS: dict[str, tuple[str, dict[str, Any], int]] = {
    "Rate": ("rate", {"features": ["c0", "c1"]}, 2_000_000),
    "Naive Bayes": ("naive_bayes", {}, 2_000_000),
    "GDA": ("gda", {}, 2_000_000),
    "Least squares": ("linear_regression", {}, 2_000_000),
    "Logistic": ("logistic_regression", {}, 2_000_000),
    "Perceptron, 3 epochs": ("perceptron", {"params": {"max_epochs": 3}}, 2_000_000),
    "Linear SVM": ("svm", {}, 200_000),
    "Absolute loss": ("linear_regression", {"params": {"loss": "absolute"}}, 200_000),
}


def run(options: Namespace) -> None:
    fits = {name: fit for name, fit in FITS.items() if options.only in name}
    with tempfile.TemporaryDirectory() as scratch:
        api = Service(Path(scratch), job_memory_mb=CAP_MB).start()
        try:
            sizes = {rows * factor for *_, rows in fits.values() for factor in (1, 10)}
            datasets = {
                rows: upload_parquet(api, Path(scratch, "table.parquet"), rows)
                for rows in sorted({2000, *sizes})
            }
            print_header(
                "Job", "Rows", "Seconds", "Peak MB", "At 10× the rows, s", "Peak MB", "Growth", "Target"
            )
            for name, (algorithm, request, rows) in fits.items():
                _, small, large = (
                    _job(api, datasets[n], algorithm, request) for n in (2000, rows, 10 * rows)
                )
                print_row(
                    name, f"{rows:,}", *map(figure, (*small, *large)), *at_most(large[0] / small[0], 12)
                )
        finally:
            api.stop()


def run_huge(options: Namespace) -> None:
    """Allow 60 GB of disk."""
    with tempfile.TemporaryDirectory() as scratch:
        api = Service(Path(scratch), job_memory_mb=CAP_MB, max_upload_mb=16_384).start()
        try:
            dataset = upload_parquet(api, Path(scratch, "table.parquet"), HUGE)
            Path(scratch, "table.parquet").unlink()
            print_header(f"On {HUGE:,} rows", "Seconds", "Peak MB")
            for name in ("Rate", "Least squares", "Logistic"):
                if options.only in name:
                    print_row(name, *map(figure, _job(api, dataset, *FITS[name][:2])))
        finally:
            api.stop()


def upload_parquet(api: Service, path: Path, rows: int, numbers: int = 8) -> Any:
    starts = range(0, rows, 500_000)
    parts = (
        pl.DataFrame(data.table(min(500_000, rows - at), numbers, 2, seed=at)).to_arrow() for at in starts
    )
    first = next(parts)
    with ParquetWriter(path, first.schema, use_dictionary=["c0", "c1", "label"]) as writer:
        for part in chain([first], parts):
            writer.write_table(part)
    with path.open("rb") as file:
        return api.http.post("/v1/datasets", content=file, timeout=None).raise_for_status().json()


def _job(api: Service, dataset: Any, algorithm: str, request: dict[str, Any]) -> tuple[float, float]:
    target, other = ("amount", "label") if algorithm == "linear_regression" else ("label", "amount")
    request = request if "features" in request else request | {"exclude": [other]}
    return measure_job(api, dataset, target, algorithm, **request)


def measure_job(
    api: Service, dataset: Any, target: str, algorithm: str, **request: Any
) -> tuple[float, float]:
    """Seconds, and the peak memory of the service's largest process."""
    start, peak = time.perf_counter(), 0
    job = api.submit(dataset, target, algorithm, wait=0, **request).json()
    while job["status"] in ("queued", "running"):
        time.sleep(0.05)
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, *(child.memory_info().rss for child in api.children()))
        job = api.get(f"/v1/jobs/{job['id']}")
    if job["status"] != "succeeded":
        raise SystemExit(f"{algorithm} on {dataset['rows']:,} rows: {job['error']}")
    return time.perf_counter() - start, peak / 2**20
