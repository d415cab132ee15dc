"""`auto` and the additive model beside gradient boosting: held-out loss, time, memory and serving."""

import json
import re
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import polars as pl

from app.process.heap import keep_freed
from benchmarks import data, growth
from benchmarks.accuracy.tables import TABLES
from benchmarks.environments import ROOT, python_of, run_module
from benchmarks.report import at_least, at_most, figure, print_header, print_row
from benchmarks.serving.load import Call, load, serving
from models.cells.column import Column
from models.chunks import LocalChunks, one_blas_thread
from models.features.encoder import Encoding
from models.features.examples import Examples, Targets
from models.features.frames import rows_of_frame
from models.learners.additive import LEARNER
from models.learners.learner import Training
from models.model import Target
from tests.support.processes import PLAINFIT
from tests.support.service import Service

MEMORY_MB = 1024


def run(options: Namespace) -> None:
    keep_freed(512)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        api = Service(scratch, job_memory_mb=MEMORY_MB).start()
        try:
            api.train(_curved(2000).write_csv(), "y", "auto")
            if re.search(options.only, "tables"):
                _tables(api, scratch, options.data)
            print_header("Additive", "Plainfit", "Target")
            if re.search(options.only, "auto"):
                _times_of_auto(api, options.data)
            if re.search(options.only, "million"):
                _million(api)
            table = _curved(20_000, 30)
            for name in ("additive", "logistic_regression"):
                api.train(table.write_csv(), "y", name, name=name, validation="none")
            pairs = len(api.get("/v1/models/additive")["params"]["pairs"] or ())
        finally:
            api.stop()
        _serving(api, table.drop("y").row(0, named=True), pairs)


def _tables(api: Service, scratch: Path, folder: Path | None) -> None:
    python, losses, times, beside_ebm = python_of("boosting"), [], [], []
    print_header(
        "Table", "Rows", "`auto` chose", "Its loss", "Additive, s", "Boosting, s", "EBM's loss", "EBM, s"
    )
    for name, table in TABLES.items():
        if "/" not in table.source and folder is None:
            continue
        found = json.loads(run_module(python, "benchmarks.accuracy.peers", name, folder, scratch))
        seen, unseen = (pl.read_parquet(scratch / f"{side}.parquet") for side in ("seen", "unseen"))
        task = "classification" if seen["target"].dtype == pl.String else "regression"
        ref = api.train(
            api.upload(seen.write_csv(), header=True), "target", "auto", task=task, validation="none"
        )
        boosting, ebm, seconds = (
            found["boosting"],
            found.get("ebm"),
            min(_fit_seconds(seen) for _ in range(2)),
        )
        losses.append(_loss(api, ref, unseen) / boosting["loss"])
        times.append(seconds / boosting["seconds"])
        beside_ebm += [seconds / ebm["seconds"]] if ebm else []
        of_ebm = (f"{ebm['loss'] / boosting['loss']:.2f}", figure(ebm["seconds"])) if ebm else ("", "")
        chosen = api.get(f"/v1/models/{ref}")["algorithm"]
        figures = f"{losses[-1]:.2f}", figure(seconds), figure(boosting["seconds"])
        print_row(name, f"{len(seen):,}", chosen, *figures, *of_ebm)
    print()
    print_header("In geometric mean", "Ratio", "Target")
    print_row(
        "`auto`'s loss to boosting's",
        f"{geometric_mean(losses):.3f}×",
        at_most(geometric_mean(losses), 1.03)[1],
    )
    print_row("An additive fit's time to boosting's", *at_most(geometric_mean(times), 2))
    print_row("The same to the EBM's", *at_most(geometric_mean(beside_ebm), 0.05))
    print()


def _loss(api: Service, ref: str, unseen: pl.DataFrame) -> float:
    said, truth = api.predict(ref, unseen.drop("target").to_dicts()), unseen["target"].to_list()
    if isinstance(truth[0], str):
        return -float(np.log([one["probabilities"][y] for one, y in zip(said, truth, strict=True)]).mean())
    return float(np.sqrt(np.mean(np.subtract([one["prediction"] for one in said], truth) ** 2)))


def _fit_seconds(seen: pl.DataFrame) -> float:
    """The stored fit, from a frame in memory, as a job's process runs it."""
    start, y = time.perf_counter(), seen["target"]
    features = tuple(
        Column(name=name, type="number" if kind.is_numeric() else "category")
        for name, kind in seen.drop("target").schema.items()
    )
    target = Target(Column(name="target", type="number"))
    if y.dtype == pl.String:
        target, y = Target(Column(name="target", type="category"), ("no", "yes"), 1), y == "yes"
    index = np.arange(len(y))
    targets = Targets(y.to_numpy().astype(float), np.ones(len(y)), index, index % 5)
    examples = LocalChunks.of([Examples(rows_of_frame(seen, features, 1), targets)])
    with one_blas_thread():
        LEARNER.fit(Training(examples, features, target, Encoding(), folds=5), LEARNER.params())
    return time.perf_counter() - start


def _times_of_auto(api: Service, folder: Path | None) -> None:
    cases = [("Penguins", api.upload(ROOT / "examples" / "penguins.csv"), "species", 1.5)]
    if folder:
        adult = api.upload(folder / "adult.data")
        cases.append(("Adult", adult, adult["columns"][-1]["name"], 15))
    for name, dataset, target, most in cases:
        start = time.perf_counter()
        api.train(dataset, target, "auto")
        seconds = time.perf_counter() - start
        print_row(f"`auto` on {name}, validated, s", figure(seconds), _within(seconds, most))


def _within(value: float, most: float) -> str:
    return f"≤ {most:,}: {'met' if value <= most else 'MISSED'}"


def _curved(rows: int, columns: int = 20) -> pl.DataFrame:
    """Half the columns bend the log odds, and five pairs act together."""
    x = data.numbers(rows, columns)[0]
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    score = np.sin(2 * z[:, ::2]).sum(axis=1) + (z[:, :5] * z[:, -5:]).sum(axis=1)
    y = score + np.random.default_rng(1).logistic(size=rows) > 0
    return pl.DataFrame(x.round(6), [f"feature_{at}" for at in range(columns)]).with_columns(y=y)


def _million(api: Service) -> None:
    seconds, peak = growth.measure_job(
        api, api.upload(_curved(1_000_000).write_csv()), "y", "additive", validation="none"
    )
    print_row("1,000,000 × 20, s", figure(seconds), "")
    print_row("Its peak memory, MB", figure(peak), _within(peak, MEMORY_MB))


def _serving(api: Service, row: dict[str, Any], pairs: int) -> None:
    body, headers = json.dumps({"rows": [row]}).encode(), {"Content-Type": "application/json"}
    calls = [
        Call(api.port, [f"/v1/models/{name}/predict"], body, headers)
        for name in ("additive", "logistic_regression")
    ]
    with serving(
        [PLAINFIT, "serve", "--port", api.port, "--no-jobs"], calls[0], PLAINFIT_DATA_DIR=str(api.data_dir)
    ):
        additive, logistic = load(*calls)
    name = f"One row of 30 numbers and {pairs} pairs, beside logistic's {figure(logistic.rate)} a second"
    print_row(name, *at_least(additive.rate / logistic.rate, 0.7))
