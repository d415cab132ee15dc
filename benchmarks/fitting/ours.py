"""Times Plainfit on one task: the stored fit, from rows in memory, with encoding and checks."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from app.process.heap import keep_freed
from benchmarks.data import Array
from benchmarks.fitting.tasks import PROBE, TASKS, Task, measure
from models.cells.column import Column
from models.chunks import CHUNK_ROWS, Allowance, LocalChunks, one_blas_thread
from models.features.encoder import Encoding
from models.features.examples import Examples, Targets
from models.features.frames import rows_of_frame
from models.features.rows import Rows, number_names
from models.learners.learner import Training
from models.learners.table import LEARNERS
from models.model import Target


class Fitter:
    def __init__(self, task: Task, x: Any, y: Array) -> None:
        self.task, self.learner = task, LEARNERS[task.algorithm]
        self.x = x if task.columns else pl.DataFrame({"text": x})
        numbers = tuple(Column(name=f"x{at}", type="number") for at in range(task.columns or 0))
        self.features = numbers or (Column(name="text", type="text"),)
        index = np.arange(len(y))
        self.targets = Targets(y.astype(float), np.ones(len(y)), index, index % 5)
        self.target = Target(Column(name="y", type="number"))
        if self.learner.task == "classification":
            self.target = Target(Column(name="y", type="category"), ("0", "1"), 1)

    def rows(self, span: slice) -> Rows:
        if self.task.columns:
            return Rows(self.x[span], number_names(self.features), {}, {})
        return rows_of_frame(self.x[span], self.features, 1)

    def chunk(self, start: int) -> Examples:
        span = slice(start, start + CHUNK_ROWS)
        return Examples(self.rows(span), self.targets.take(span))

    def fit(self) -> Any:
        loaders = [partial(self.chunk, start) for start in range(0, self.task.rows, CHUNK_ROWS)]
        examples = LocalChunks(loaders, Allowance(2 << 30)).cache()
        encoding = Encoding(standardize=self.task.standardize)
        training = Training(examples, self.features, self.target, encoding, folds=5)
        return self.learner.fit(training, self.learner.params(**self.task.params)).score

    def answer(self, score: Any) -> Array:
        if self.task.objective:
            return np.append(score.intercept, score.weights)
        return np.ravel(score.scores(self.rows(slice(PROBE))))


if __name__ == "__main__":
    name, *sms = sys.argv[1:]
    fitter = Fitter(TASKS[name], *TASKS[name].make(Path(*sms) if sms else None))
    # As a job's process is set up, and as it trains on few terms.
    keep_freed(512)
    with one_blas_thread():
        print(json.dumps(measure(fitter.fit, fitter.answer)))
