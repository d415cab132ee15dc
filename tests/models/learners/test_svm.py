import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from models.cells.column import Column, ColumnFacts
from models.features.encoder import Encoding
from models.learners.learner import Outline
from models.learners.svm import LEARNER
from models.notices import Refusal
from models.packing import pack, unpack
from tests.models.frames import model_of, training_of
from tests.models.margin_data import (
    design_of,
    messages,
    overlapping,
    rings,
    rows_for,
    scores_of,
    separable,
    signs_of,
)

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf", "gamma": 0.3},
    {"kernel": "polynomial", "gamma": 0.2, "degree": 2},
]


def fitted(frame, params=(), **training):
    return model_of(LEARNER, training_of(frame, "y", text=["note"], **training), **dict(params))


def peer_kernel(params):
    options = {name: params[name] for name in ("kernel", "gamma", "degree") if name in params}
    return options | ({"kernel": "poly", "coef0": 1} if params["kernel"] == "polynomial" else {})


def duals_of(model, rows):
    """Of the first output, for every training row."""
    support, duals = model.fit.state, np.zeros(rows)
    if support.duals is None:
        duals[support.index] = model.fit.score.weights[:, 0]
    else:
        first = slice(*support.duals.starts[:2])
        duals[support.index[support.duals.terms[first]]] = support.duals.values[first]
    return duals


def assert_optimal(model, frame, cost, label="b", slack=1e-6):
    """The Karush-Kuhn-Tucker conditions, which only the optimum meets."""
    signs, duals, x = signs_of(frame, label), duals_of(model, len(frame)), design_of(model, frame)
    scores, alphas = scores_of(model, frame)[:, 0], signs * duals
    options = peer_kernel(model.fit.params)
    implied = pairwise_kernels(x, x[duals != 0], metric=options.pop("kernel"), **options) @ duals[duals != 0]
    assert model.fit.diagnostics["converged"]
    assert np.ptp(scores - implied) < 10 * slack
    assert abs(duals.sum()) < slack * alphas.sum()
    assert ((alphas >= 0) & (alphas <= cost * (1 + 1e-9))).all()
    assert (signs * scores)[alphas < cost * (1 - 1e-4)].min(initial=1) > 1 - slack
    assert (signs * scores)[alphas > cost * 1e-4].max() < 1 + slack
    assert model.fit.diagnostics["duality_gap"] < slack * model.fit.diagnostics["objective"]


def test_the_optimal_margin_by_hand():
    frame = pd.DataFrame({"u": [0, -1, 2, 3], "v": [0, 0, 2, 2], "y": list("aabb")})
    model = fitted(frame, {"margin": "hard"}, standardize=False)
    assert [term.coefficient for term in LEARNER.describe(model)["terms"]] == pytest.approx([-1, 0.5, 0.5])
    report = model.fit.diagnostics
    assert (report["functional_margin"], report["geometric_margin"]) == pytest.approx((1, 2**0.5))
    assert report["support_vectors"] == 2
    assert duals_of(model, 4) == pytest.approx([-0.25, 0, 0.25, 0])


@pytest.mark.parametrize("params", KERNELS)
@pytest.mark.parametrize("classes", [2, 3])
def test_scores_equal_libsvm(params, classes):
    frame = overlapping(200, classes=classes)
    x = frame.drop(columns="y")
    peer = OneVsRestClassifier(SVC(C=2, tol=1e-9, **peer_kernel(params))).fit(x, frame.y)
    model = fitted(frame, {"C": 2, **params}, standardize=False)
    assert scores_of(model, frame).squeeze() == pytest.approx(peer.decision_function(x), abs=2e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_text_equals_libsvm_with_its_default_gamma(kernel):
    frame = messages(400)
    model = fitted(frame, {"kernel": kernel})
    x = design_of(model, frame)
    expected = SVC(kernel=kernel, tol=1e-9).fit(x, frame.y).decision_function(x)
    assert scores_of(model, frame)[:, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("params", KERNELS)
@pytest.mark.parametrize("seed", range(6))
def test_optimality_conditions(params, seed):
    rng = np.random.default_rng(seed)
    frame, cost = overlapping(int(rng.integers(30, 900)), seed), 10 ** rng.uniform(-2, 1.3)
    weight = rng.uniform(0.2, 3, len(frame))
    assert_optimal(fitted(frame, {"C": cost, **params}, weight=weight), frame, cost * weight)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("awkward", ["sorted", "rare class", "rare level", "repeats"])
def test_optimality_where_rows_are_screened_or_shelved(kernel, awkward):
    frame = overlapping(6000 if kernel == "linear" else 2500, seed=3)
    if awkward == "rare class":
        frame["y"] = np.where(frame.x0 + frame.x1 / 3 > 2.9, "b", "a")
    elif awkward == "rare level":
        frame["town"] = np.where(frame.index % 1000 == 0, "rare", "usual")
    elif awkward == "repeats":
        frame = frame.round(0)
    frame = frame.sort_values("y")
    assert_optimal(
        fitted(frame, {"kernel": kernel}),
        frame,
        np.ones(len(frame)),
        slack=1e-6 if kernel == "linear" else 1e-4,
    )


@pytest.mark.parametrize("cost", [0.01, 1, 20])
def test_optimality_on_text_with_a_free_intercept(cost):
    frame = messages(900, classes=4).sort_values("y")
    assert_optimal(fitted(frame, {"C": cost}), frame, np.full(900, cost), label="a")


def test_columns_far_from_zero_and_of_very_different_scales():
    frame = overlapping(300)
    near = frame.assign(x0=frame.x0 * 1e5, x1=frame.x1 * 1e-2)
    far = near.assign(x0=near.x0 + 1.7e9)
    model = fitted(far, standardize=False)
    assert model.fit.diagnostics["converged"]
    assert model.fit.diagnostics["duality_gap"] < 1e-6 * model.fit.diagnostics["objective"]
    assert scores_of(model, far) == pytest.approx(scores_of(fitted(near, standardize=False), near), abs=1e-6)


@pytest.mark.parametrize("params", KERNELS)
@pytest.mark.parametrize("make", [overlapping, messages])
def test_a_weight_of_two_equals_a_repeated_row(params, make):
    frame = make(300, classes=3)
    weighted = fitted(frame, params, weight=1 + (frame.index < 40), chunk_rows=70)
    repeated = fitted(pd.concat([frame, frame[:40]]), params)
    assert scores_of(weighted, frame) == pytest.approx(scores_of(repeated, frame), abs=1e-6)


@pytest.mark.parametrize(
    ("frame", "params"),
    [
        (separable(300), {}),
        (separable(9000, gap=0.01), {}),
        (rings(300), KERNELS[1]),
        (rings(300), KERNELS[2]),
    ],
)
def test_a_hard_margin_is_the_limit_of_a_soft_one(frame, params):
    hard, soft = fitted(frame, {"margin": "hard", **params}), fitted(frame, {"C": 1e6, **params})
    assert hard.fit.diagnostics["converged"]
    assert (signs_of(frame) * scores_of(hard, frame)[:, 0]).min() == pytest.approx(1)
    assert scores_of(hard, frame) == pytest.approx(scores_of(soft, frame), rel=1e-5, abs=1e-5)


def test_a_hard_margin_a_millionth_of_the_data_wide():
    frame = pd.DataFrame({"x": [-1e6, 0, 1, 1e6], "y": list("aabb")})
    model = fitted(frame, {"margin": "hard"}, standardize=False)
    assert model.fit.diagnostics["geometric_margin"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("frame", "params", "cause"),
    [
        (overlapping(300), {}, "not linearly separable"),
        (overlapping(300, classes=3), {}, '"a" from the other classes'),
        (overlapping(300), KERNELS[2], "not separable with this kernel"),
        (pd.DataFrame({"x": [1, 2, 3, 2], "y": list("aabb")}), KERNELS[1], "Rows 2 and 4"),
    ],
)
def test_a_hard_margin_names_why_there_is_none(frame, params, cause):
    with pytest.raises(Refusal, match=f"{cause}.*soft"):
        fitted(frame, {"margin": "hard", **params})


def test_a_hopeless_kernel_fit_ends_with_a_warning():
    frame = pd.DataFrame({"x": [10, 20, 30, 40, 50, 60], "y": list("ababab")})
    fit = fitted(frame, {"kernel": "polynomial", "gamma": 1}, standardize=False).fit
    assert not fit.diagnostics["converged"]
    assert "standardize" in fit.warnings[0].message
    json.dumps(fit.diagnostics, allow_nan=False)


def test_a_kernel_that_overflows_is_refused():
    frame = pd.DataFrame({"x": [1e30, 2e30], "y": list("ab")})
    with pytest.raises(Refusal, match="overflow"):
        fitted(frame, {"kernel": "polynomial", "gamma": 1, "degree": 9}, standardize=False)


@pytest.mark.parametrize("params", [*KERNELS, {"C": "auto"}])
def test_a_deadline_ends_the_fit_with_a_warning(params):
    fit = model_of(LEARNER, replace(training_of(overlapping(700), "y"), deadline=0), **params).fit
    assert "time limit" in fit.warnings[0].message
    assert np.isfinite(fit.score.weights).all()


@pytest.mark.parametrize("params", KERNELS)
@pytest.mark.parametrize("columns", [{}, {"x": [5.0] * 5}])
def test_without_information_the_commoner_class_wins(params, columns):
    frame = pd.DataFrame({**columns, "y": list("aabbb")})
    model = fitted(frame, params)
    assert scores_of(model, frame) == pytest.approx(np.ones((5, 1)))
    assert model.fit.diagnostics["geometric_margin"] is None


def test_the_score_speaks_for_the_positive_class():
    frame = overlapping(100)
    training = training_of(frame, "y")
    flipped = replace(training, target=type(training.target)(training.target.column, ("a", "b"), 0))
    assert scores_of(model_of(LEARNER, flipped), frame) == pytest.approx(
        -scores_of(fitted(frame), frame), abs=1e-7
    )


def test_auto_raises_the_cost_where_the_columns_are_tiny():
    frame = overlapping(300, seed=4)
    frame[["x0", "x1", "x2"]] *= 0.05
    model = fitted(frame, {"C": "auto"}, standardize=False)
    losses = {entry["C"]: entry["log_loss"] for entry in model.fit.diagnostics["tuning"]}
    assert model.fit.params["C"] > 1
    assert losses[model.fit.params["C"]] == pytest.approx(min(losses.values()), abs=1e-4)
    assert scores_of(fitted(frame, model.fit.params, standardize=False), frame) == pytest.approx(
        scores_of(model, frame)
    )


@pytest.mark.parametrize("params", KERNELS[:2])
def test_auto_copes_with_a_class_of_one_row(params):
    frame = overlapping(40)
    frame.loc[0, "y"] = "c"
    assert scores_of(fitted(frame, {"C": "auto", **params}), frame).shape == (40, 3)


@pytest.mark.parametrize("params", KERNELS)
def test_influences_and_the_intercept_add_up_to_the_score(params):
    frame = messages(200, classes=3)
    training = training_of(frame, "y", text=["note"], chunk_rows=64)
    model = unpack(pack(model_of(LEARNER, training, **params)))
    scores, score = scores_of(model, frame[5:6])[0], model.fit.score
    ranked = LEARNER.influence(model, rows_for(model, frame[5:6]), 1000, lambda: training.examples)
    linear = params["kernel"] == "linear"
    intercept = (score.intercept + score.encoder.shift @ score.weights if linear else score.bias)[
        scores.argmax()
    ]
    sizes = [abs(entry.contribution) for entry in ranked]
    assert intercept + sum(entry.contribution for entry in ranked) == pytest.approx(scores.max(), abs=1e-6)
    assert sizes == sorted(sizes, reverse=True)
    assert all((entry.weight > 0) == (frame.y[entry.index] == "abc"[scores.argmax()]) for entry in ranked)


@pytest.mark.parametrize(
    "params",
    [{"margin": "hard", "C": 1}, {"gamma": 1}, {"kernel": "rbf", "degree": 2}, {"coef0": 0}, {"C": 0}],
)
def test_params_that_would_be_ignored_are_refused(params):
    with pytest.raises(ValidationError):
        LEARNER.params(**params)


@pytest.mark.parametrize(
    ("kernel", "rows", "cause"), [("rbf", 50_001, "50,000 rows"), ("linear", 10**8, "MB")]
)
def test_too_many_rows_are_refused_before_any_work(kernel, rows, cause):
    facts = (ColumnFacts(column=Column(name="x", type="number"), rows=rows, missing=0, distinct=9),)
    LEARNER.check(Outline(facts, 50_000, 2, Encoding(), 1 << 30), LEARNER.params(kernel=kernel))
    with pytest.raises(Refusal, match=cause):
        LEARNER.check(Outline(facts, rows, 2, Encoding(), 1 << 30), LEARNER.params(kernel=kernel))
