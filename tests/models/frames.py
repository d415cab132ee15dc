"""A pandas frame as the core's own inputs, for tests of one learner or solver."""

import numpy as np
import pandas as pd

from models.cells.column import Column
from models.chunks import LocalChunks
from models.features.encoder import Encoding
from models.features.examples import Examples, Targets
from models.features.rows import Rows
from models.learners.learner import Training
from models.model import Model, Target


def columns_of(frame, text=()):
    def type_of(name):
        if pd.api.types.is_datetime64_any_dtype(frame[name]):
            return "date"
        if pd.api.types.is_numeric_dtype(frame[name]):
            return "number"
        return "text" if name in text else "category"

    return tuple(Column(name=name, type=type_of(name)) for name in frame)


def rows_of(frame, columns, ngrams=1):
    def cells(column):
        series = frame[column.name]
        if column.type == "date":
            series = (series - pd.Timestamp(0)).dt.total_seconds()
        return series.astype(object).where(series.notna(), None).tolist()

    return Rows.of(columns, {column.name: cells(column) for column in columns}, len(frame), ngrams)


def training_of(frame, target, *, text=(), weight=None, chunk_rows=10**9, seed=0, **encoding):
    """A target of numbers makes a regression, and one of strings a classification."""
    encoding = Encoding(**encoding)
    features = columns_of(frame.drop(columns=target), text)
    (column,) = columns_of(frame[[target]])
    classes = tuple(sorted(frame[target].unique())) if column.type == "category" else ()
    y = np.array([classes.index(label) for label in frame[target]] if classes else frame[target], float)
    index = np.arange(len(frame))
    weight = np.ones(len(frame)) if weight is None else np.asarray(weight, float)
    targets = Targets(y, weight, index, np.random.default_rng(seed).permutation(index) % 5)
    spans = [slice(start, start + chunk_rows) for start in range(0, len(frame), chunk_rows)]
    chunks = [Examples(rows_of(frame[span], features, encoding.ngrams), targets.take(span)) for span in spans]
    goal = Target(column, classes, 1 if len(classes) == 2 else None)
    return Training(LocalChunks.of(chunks), features, goal, encoding, folds=5, seed=seed)


def model_of(learner, training, **params):
    fit = learner.fit(training, learner.params(**params))
    return Model(
        algorithm=learner.name,
        target=training.target,
        features=training.features,
        encoding=training.encoding,
        fit=fit,
        rows=training.survey.rows,
    )
