"""Rows that say little or nothing, through everything that a generative learner can do."""

import json
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest

from models.chunks import LocalChunks
from models.learners.table import LEARNERS
from tests.models.frames import model_of, training_of
from tests.models.learners.class_frames import chances, described, drawn

EMPTY = pd.DataFrame(
    {
        "number": np.nan,
        "same": 1.0,
        "level": pd.Series([None] * 5, dtype=object),
        "one_level": "x",
        "when": pd.Series([pd.NaT] * 5, dtype="datetime64[s]"),
        "one_day": pd.Timestamp("2024-03-01"),
        "note": ["!", None, "?", "!", None],
        "y": list("aaabb"),
    }
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("algorithm", "params", "columns"),
    [
        ("naive_bayes", {}, EMPTY.columns),
        ("naive_bayes", {"shared_variance": True, "text": "bernoulli", "smoothing": 0}, EMPTY.columns),
        ("naive_bayes", {"numbers": "buckets", "likelihoods": {"when": "buckets"}}, EMPTY.columns),
        ("naive_bayes", {"numbers": "bernoulli", "smoothing": 0}, EMPTY.columns),
        ("naive_bayes", {"numbers": "multinomial", "smoothing": 0}, EMPTY.columns),
        ("naive_bayes", {}, ["y"]),
        ("gda", {}, EMPTY.columns.drop("note")),
        ("gda", {}, ["y"]),
        ("gda", {"covariance": "per_class", "shrinkage": "auto"}, EMPTY.columns.drop("note")),
        ("rate", {"prior": 1}, ["level", "one_level", "y"]),
    ],
)
def test_columns_without_information_and_empty_chunks_give_the_prior(algorithm, params, columns):
    training = training_of(EMPTY[columns], "y", text=["note"], chunk_rows=2)
    chunks = list(training.examples)
    nothing = chunks[0].take(np.empty(0, int))
    training = replace(training, examples=LocalChunks.of([nothing, *chunks, nothing]))
    model = model_of(LEARNERS[algorithm], training, **params)
    assert chances(model, EMPTY) == pytest.approx(np.tile([0.6, 0.4], (5, 1)))
    assert json.loads(json.dumps(msgspec.to_builtins(described(model)), allow_nan=False))
    if algorithm != "rate":
        assert list(drawn(model, 3)) == list(columns)
