"""What every algorithm must do, from a request to a prediction."""

import json
import pickle
from functools import cache

import msgspec
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from models.chunks import LocalChunks
from models.learners.table import LEARNERS
from models.packing import pack, plain_scalar, unpack
from models.training import preparation
from tests.models.training.tables import overlapping, predictions, trained

NUMBERS = ["a", "b", "c"]
MIXED = [*NUMBERS, "shade", "day"]
WORDS = [*NUMBERS, "shade", "note"]
# Name: the algorithm, its params, and its features.
VARIANTS = {
    "rate": ("rate", {}, ["shade", "size"]),
    "rate, fitted prior": ("rate", {"prior": "auto"}, ["shade", "size"]),
    "naive Bayes": ("naive_bayes", {}, [*WORDS, "day"]),
    "naive Bayes, linear": ("naive_bayes", {"shared_variance": True, "text": "bernoulli"}, WORDS),
    "naive Bayes, buckets": ("naive_bayes", {"numbers": "buckets"}, MIXED),
    "gda": ("gda", {}, MIXED),
    "gda, per class": ("gda", {"covariance": "per_class", "shrinkage": 0.2}, MIXED),
    "logistic": ("logistic_regression", {"l2": 1}, [*WORDS, "day"]),
    "logistic, MLE": ("logistic_regression", {"l2": 0}, [*NUMBERS, "shade"]),
    "logistic, tuned": ("logistic_regression", {}, MIXED),
    "least squares": ("linear_regression", {}, MIXED),
    "ridge": ("linear_regression", {"l2": 2}, WORDS),
    "ridge, tuned": ("linear_regression", {"l2": "auto"}, MIXED),
    "absolute loss": ("linear_regression", {"loss": "absolute"}, NUMBERS),
    "lasso": ("linear_regression", {"l1": 2}, MIXED),
    "glm": ("glm", {"family": "gamma"}, [*NUMBERS, "shade"]),
    "additive": ("additive", {"pairs": [["a", "b"], ["a", "shade"]]}, MIXED),
    "perceptron": ("perceptron", {"max_epochs": 5}, WORDS),
    "perceptron, textbook": ("perceptron", {"max_epochs": 5, "shuffle": False, "averaged": False}, MIXED),
    "perceptron, kernel": ("perceptron", {"max_epochs": 5, "kernel": "rbf"}, MIXED),
    "svm": ("svm", {}, MIXED),
    "svm, words": ("svm", {}, WORDS),
    "svm, rbf": ("svm", {"kernel": "rbf"}, MIXED),
    "svm, polynomial": ("svm", {"kernel": "polynomial", "degree": 2}, NUMBERS),
}
# Copies of a row may fall in different tuning folds, or be visited apart.
SEEN_ROW_BY_ROW = {"logistic, tuned", "ridge, tuned", "perceptron", "perceptron, kernel"}
CASES = [
    (name, classes)
    for name, (algorithm, *_) in VARIANTS.items()
    for classes in {"regression": [0], "classification": [2, 3], None: [0, 2, 3]}[LEARNERS[algorithm].task]
]

every_case = pytest.mark.parametrize(("name", "classes"), CASES)


def table(classes, rows=160, seed=0):
    """Sorted by class, with gaps, a rare level, and columns on very different scales."""
    rng, frame = np.random.default_rng(seed), overlapping(rows, seed, max(classes, 2))
    frame = frame.assign(
        y=frame.y if classes else frame.amount,
        b=(1000 * frame.b + 5000).where(rng.random(rows) > 0.15),
        shade=frame.shade.where(rng.random(rows) > 0.15),
        size=np.where(frame.index == 3, f"rare{seed}", np.where(frame.a > 0, "large", "small")),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * rng.integers(8, size=rows), "D"),
        note=[" ".join(f"w{word}" for word in rng.zipf(1.5, 4) + (a > 0)) for a in frame.a],
    )
    return frame.sort_values("y", ignore_index=True)


def fit(name, frame, **request):
    algorithm, params, features = VARIANTS[name]
    frame = frame.assign(y=np.exp(frame.y / 4)) if algorithm == "glm" else frame
    request = {"params": params, "features": features, "validation": {"folds": 2}, **request}
    return trained(frame, "y", algorithm, text=["note"], **request)


@cache
def model_of(name, classes):
    return fit(name, table(classes))


@cache
def fresh_rows():
    frame = table(2, rows=25, seed=1)
    frame.loc[0], frame.loc[1, "shade"] = None, "unseen"
    return frame.assign(day=frame.day.dt.strftime("%Y-%m-%d")).drop(columns="y")


def scores(model):
    """Of each class where there are several, so that a near tie cannot swap what is compared."""
    said = predictions(model, fresh_rows())
    return said.score if said.probabilities is None else said.probabilities


def close(expected, name):
    """The SVM's solvers stop at a small duality gap; all others are exact."""
    return approx(expected, abs=5e-3 if name.startswith("svm") else 1e-5)


def test_every_algorithm_is_held_to_it():
    assert {algorithm for algorithm, *_ in VARIANTS.values()} == set(LEARNERS)


@every_case
def test_the_same_seed_gives_the_same_model(name, classes):
    again, first = fit(name, table(classes)), model_of(name, classes)
    assert pack(again).document == pack(first).document
    assert (scores(again) == scores(first)).all()


@every_case
def test_column_order_does_not_matter(name, classes):
    turned = fit(name, table(classes).iloc[:, ::-1], features=VARIANTS[name][2][::-1])
    assert scores(turned) == close(scores(model_of(name, classes)), name)


@every_case
def test_chunk_size_does_not_matter_and_the_work_can_travel(monkeypatch, name, classes):
    expected, fold = model_of(name, classes), LocalChunks.fold

    def fold_elsewhere(chunks, summarise, merge):
        return fold(chunks, lambda chunk: pickle.loads(pickle.dumps(summarise(chunk))), merge)

    monkeypatch.setattr(preparation, "ROWS_AT_HAND", 30)
    monkeypatch.setattr(LocalChunks, "fold", fold_elsewhere)
    chunked = fit(name, table(classes), chunk_rows=53)
    assert scores(chunked) == close(scores(expected), name)
    measure = "log_loss" if classes else "rmse"
    assert chunked.assessment.metrics[measure] == close(expected.assessment.metrics[measure], name)


@pytest.mark.parametrize(("name", "classes"), [case for case in CASES if case[0] not in SEEN_ROW_BY_ROW])
def test_a_weight_of_two_equals_a_repeated_row(name, classes):
    frame = table(classes).assign(w=lambda frame: 1 + (frame.index % 3 == 0))
    weighed = fit(name, frame, weight="w", validation="none")
    repeated = fit(name, frame.loc[frame.index.repeat(frame.w)], validation="none")
    assert scores(weighed) == close(scores(repeated), name)


@every_case
def test_stored_and_reloaded_gives_the_same_bits(name, classes):
    model = model_of(name, classes)
    reloaded = unpack(pack(model))
    assert (scores(reloaded) == scores(model)).all()
    assert json.loads(pack(reloaded).document) == json.loads(pack(model).document)


@every_case
def test_what_is_shown_is_plain_json_and_its_params_can_be_sent_again(name, classes):
    model = model_of(name, classes)
    learner = LEARNERS[model.algorithm]
    shown = [model.fit.params, model.fit.diagnostics, model.assessment.metrics, learner.describe(model)]
    assert (
        json.loads(json.dumps(msgspec.to_builtins(shown, enc_hook=plain_scalar), allow_nan=False))[0]
        == model.fit.params
    )
    again = fit(name, table(classes), params=model.fit.params, validation="none")
    assert predictions(again, fresh_rows()).score == close(predictions(model, fresh_rows()).score, name)


@every_case
def test_one_row_equals_its_place_in_a_batch(name, classes):
    model, rows = model_of(name, classes), fresh_rows()
    alone = [predictions(model, rows[at : at + 1]).score[0] for at in range(8)]
    assert alone == approx(predictions(model, rows).score[:8], rel=1e-12, abs=1e-12)


@pytest.mark.parametrize(("name", "classes"), [case for case in CASES if case[1]])
def test_probabilities_sum_to_one_and_agree_with_the_label(name, classes):
    said = predictions(model_of(name, classes), fresh_rows())
    assert said.probabilities.sum(axis=1) == approx(1, abs=1e-12)
    assert (said.probabilities[np.arange(25), said.classes] == said.probabilities.max(axis=1)).all()


@every_case
def test_explanations_add_up(name, classes):
    said = predictions(model_of(name, classes), fresh_rows(), explain=True)
    assert said.explanation.base + sum(said.explanation.by_column.values()) == approx(said.score, abs=1e-8)
    assert set(said.explanation.by_column) <= set(VARIANTS[name][2])
