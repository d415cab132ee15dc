"""A pandas frame as a stored dataset, and a model trained on it."""

import numpy as np
import pandas as pd
import polars as pl

from models.cells.column import ColumnFacts
from models.cells.values import level_key
from models.chunks import LocalChunks
from models.prediction.predictions import Options, predict
from models.prediction.reading import RowReader
from models.training.assessment import Scheme
from models.training.plan import plan
from models.training.preparation import prepare
from models.training.request import TrainingRequest
from models.training.train import train
from tests.models.frames import columns_of


def facts_of(frame, text=()):
    def facts(column):
        present = frame[column.name].dropna()
        measured = column.type == "number" and len(present) > 0
        levels = present[~present.map(level_key).duplicated()] if column.holds == "text" else ()
        return ColumnFacts(
            column=column,
            rows=len(frame),
            missing=len(frame) - len(present),
            distinct=len(levels) or present.nunique(),
            levels=tuple(levels) if column.type == "category" and len(levels) <= 100 else (),
            whole=measured and bool((present % 1 == 0).all()),
            minimum=float(present.min()) if measured else None,
            maximum=float(present.max()) if measured else None,
        )

    return [facts(column) for column in columns_of(frame, text)]


def frames_of(frame, chunk_rows=10**9):
    stored = pl.from_pandas(frame.astype(dict.fromkeys(frame.select_dtypes("number"), float)))
    return LocalChunks.of([(at, stored.slice(at, chunk_rows)) for at in range(0, len(frame), chunk_rows)])


def planned(frame, target, algorithm="auto", *, text=(), memory=4 << 30, **request):
    return plan(TrainingRequest(target=target, algorithm=algorithm, **request), facts_of(frame, text), memory)


def trained(frame, target, algorithm="auto", *, chunk_rows=10**9, progress=lambda *_: None, **request):
    return train(planned(frame, target, algorithm, **request), frames_of(frame, chunk_rows), progress)


def prepared(frame, target, algorithm="auto", *, chunk_rows=10**9, **request):
    """The problem, and the splits that validation will use."""
    settled = planned(frame, target, algorithm, **request)
    problem = prepare(settled, frames_of(frame, chunk_rows)).problem
    return problem, Scheme.of(settled, problem).splits


def indexes(problem, pool):
    return np.concatenate([chunk.targets.index for chunk in problem.rows(pool)])


def splits_of(frame, target, algorithm="auto", **request):
    """As scikit-learn's `cv` takes them."""
    problem, splits = prepared(frame, target, algorithm, **request)
    return [(indexes(problem, split.training), indexes(problem, split.held_out)) for split in splits]


def predictions(model, frame, **options):
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return predict(model, RowReader.of(model).read(records).rows, Options(**options))


def warned(model):
    return {notice.code: notice for notice in model.warnings}


def overlapping(rows=400, seed=0, classes=2):
    """Three numbers and a category, from which `y` follows with noise and `amount` linearly."""
    rng = np.random.default_rng(seed)
    x, shade = rng.normal(size=(rows, 3)), rng.integers(3, size=rows)
    signal = x @ [2, -1, 0.5] + shade - 1
    label = np.digitize(signal + rng.logistic(size=rows), np.linspace(-4, 4, classes + 1)[1:-1])
    return pd.DataFrame(x, columns=list("abc")).assign(
        shade=np.array(["red", "green", "blue"])[shade],
        y=np.array(list("nopqrs"))[label],
        amount=signal + rng.normal(size=rows),
    )
