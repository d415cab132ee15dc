"""From the first byte of a file to its dataset, on a warm service."""

import io
import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.report import at_most, figure, print_header, print_row, require_same
from tests.support.service import Service

ROUNDS, MILLION = 3, 1_000_000


@dataclass(frozen=True)
class File:
    content: bytes
    # What it must be read as.
    table: pl.DataFrame
    warnings: Sequence[str] = ()


def _table(rows: int) -> pl.DataFrame:
    """10 numbers and 2 categories."""
    parts = (data.table(min(MILLION, rows - start), 10, 2, seed=start) for start in range(0, rows, MILLION))
    return pl.concat(pl.DataFrame({name: part[name] for name in part if name[0] in "xc"}) for part in parts)


def _csv(table: pl.DataFrame) -> File:
    return File(table.write_csv().encode(), table)


def _parquet(table: pl.DataFrame) -> File:
    table.write_parquet(content := io.BytesIO())
    return File(content.getvalue(), table)


def _wide() -> File:
    # Made in pieces: the correlations of all 5,000 columns would take seconds to factor.
    pieces = [data.numbers(300, 100, seed)[0].round(4) for seed in range(50)]
    columns = (column for piece in pieces for column in piece.T)
    return _csv(pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)}))


def _with_cell(table: pl.DataFrame, cell: str | None, first: int, step: int) -> pl.DataFrame:
    is_chosen = pl.int_range(pl.len()) % step == first
    return table.with_columns(c1=pl.when(is_chosen).then(pl.lit(cell)).otherwise("c1"))


def _short_rows(table: pl.DataFrame) -> File:
    table = _with_cell(table, None, 5, 10)
    return File(table.write_csv().replace(",\n", "\n").encode(), table, ["short_row"])


def _stray_quotes(table: pl.DataFrame) -> File:
    for at, cell in enumerate(['5" pipe', '"never closed', '"big" one']):
        table = _with_cell(table, cell, 100 * at + 50, 300)
    return File(table.write_csv(quote_style="never").encode(), table, ["stray_quotes"])


def _json_lines(table: pl.DataFrame) -> File:
    return File(table.write_ndjson().encode(), table)


# Each file, and the most seconds. The last is the upload within `whole_job`, which has the target.
ALONE: dict[str, tuple[Callable[[], File], float | None]] = {
    "5 million rows of Parquet": (lambda: _parquet(_table(5 * MILLION)), 15.5 / 3),
    "300 rows of 5,000 columns": (_wide, 3),
    "The whole job's CSV": (lambda: _csv(pl.DataFrame(data.table(500_000, 15, 5)).drop("amount")), None),
}
# Each way to write the table, and the most times the seconds of its tidy CSV.
BESIDE_TIDY = {
    "A million rows, a tenth of them short": (_short_rows, 3),
    "A million rows, 1% with stray quotes": (_stray_quotes, 3),
    "A million rows of JSON Lines": (_json_lines, 5),
}


def run(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        api = Service(Path(scratch), "--no-jobs").start()
        try:
            _seconds(api, _csv(_table(1000)), _parquet(_table(1000)))
            print_header("Uploading", "MB", "Seconds", "Tidy CSV, s", "Ratio", "Target")
            _alone(api, [name for name in ALONE if options.only in name])
            _beside_tidy(api, [name for name in BESIDE_TIDY if options.only in name])
        finally:
            api.stop()


def _alone(api: Service, names: Sequence[str]) -> None:
    for name in names:
        make, most = ALONE[name]
        (seconds,) = _seconds(api, file := make())
        target = f"≤ {most:.3g} s: {'met' if seconds <= most else 'MISSED'}" if most else ""
        print_row(name, figure(len(file.content) / 2**20), figure(seconds), "", "", target)


def _beside_tidy(api: Service, names: Sequence[str]) -> None:
    if not names:
        return
    table = _table(MILLION)
    files = [BESIDE_TIDY[name][0](table) for name in names]
    tidy, *times = _seconds(api, _csv(table), *files)
    for name, file, seconds in zip(names, files, times, strict=True):
        figures = map(figure, (len(file.content) / 2**20, seconds, tidy))
        print_row(name, *figures, *at_most(seconds / tidy, BESIDE_TIDY[name][1]))


def _seconds(api: Service, *files: File) -> list[float]:
    """Each file's median. They take turns, so that noise hits them alike."""
    rounds = [[_upload(api, file, checked=at == ROUNDS - 1) for file in files] for at in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _upload(api: Service, file: File, *, checked: bool) -> float:
    pieces = (file.content[at : at + 2**20] for at in range(0, len(file.content), 2**20))
    start = time.perf_counter()
    response = api.http.post("/v1/datasets", content=pieces).raise_for_status()
    seconds = time.perf_counter() - start
    dataset = response.json()
    if checked:
        _check(api, dataset, file)
    api.http.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    return seconds


def _check(api: Service, dataset: Any, file: File) -> None:
    download = api.http.get(f"/v1/datasets/{dataset['id']}/download", params={"format": "parquet"})
    require_same("The rows", not pl.read_parquet(download.raise_for_status().content).equals(file.table), 0)
    require_same("The warnings", [warning["code"] for warning in dataset["warnings"]] != [*file.warnings], 0)
    for column, cells in zip(dataset["columns"], file.table, strict=True):
        _check_profile(column, cells)


def _check_profile(column: Any, cells: pl.Series) -> None:
    what, profile = f"The profile of {cells.name}", column["profile"]
    require_same(what, abs(column["missing"] - cells.null_count()), 0)
    if cells.dtype == pl.String:
        counts = sorted(cells.drop_nulls().value_counts().rows(), key=lambda level: (-level[1], level[0]))
        require_same(what, [(level["value"], level["count"]) for level in profile["top"]] != counts[:10], 0)
        distinct = len(counts)
    else:
        values, bins = np.sort(cells.to_numpy()), profile["histogram"]
        require_same(what, (profile["minimum"], profile["maximum"]) != (values[0], values[-1]), 0)
        require_same(what, abs(profile["mean"] - values.mean()), 1e-9)
        within = np.diff(np.searchsorted(values, [bins[0]["start"], *(bin["end"] for bin in bins)]))
        require_same(what, [bin["count"] for bin in bins] != within.tolist(), 0)
        distinct = int(np.count_nonzero(np.diff(values))) + 1
    require_same(what, abs(column["distinct"] / distinct - 1), 0.04 * column["distinct_is_estimate"])
