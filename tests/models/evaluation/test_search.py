from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from models.evaluation import search
from models.learners.table import LEARNERS
from models.notices import Refusal
from models.packing import pack
from models.training import methods, preparation
from tests.models.training.tables import overlapping, planned, predictions, splits_of, trained, warned

TABLE = overlapping(300).drop(columns="amount")
# Its kernel and bucket candidates are left out, which keeps these tests quick.
LEVELS = TABLE.assign(a=np.sign(TABLE.a).astype(str), b=np.sign(TABLE.b).astype(str)).drop(columns="c")


def chosen(model):
    (entry,) = (entry for entry in model.assessment.leaderboard if entry["chosen"])
    assert entry["algorithm"] == model.algorithm
    return entry


def watch(monkeypatch, algorithm, observe):
    learner = LEARNERS[algorithm]

    def fit(training, params):
        observe(training)
        return learner.fit(training, params)

    monkeypatch.setitem(LEARNERS, algorithm, replace(learner, fit=fit))


def test_a_ring_needs_a_curved_boundary():
    frame = pd.DataFrame(np.random.default_rng(1).uniform(-2, 2, (300, 2)), columns=["u", "v"])
    model = trained(frame.assign(y=np.where(np.hypot(frame.u, frame.v) < 1.4, "in", "out")), "y")
    assert chosen(model)["params"]["kernel"] == "rbf"
    assert model.assessment.metrics["accuracy"] > 0.93
    assert predictions(model, frame).probabilities is not None


@pytest.mark.parametrize("metric", ["log_loss", "accuracy", "roc_auc"])
def test_the_simplest_within_one_standard_error_is_kept(metric):
    model = trained(TABLE, "y", params={"metric": metric}, validation="none")
    board = model.assessment.leaderboard
    assert [entry["score"] for entry in board] == sorted(
        (e["score"] for e in board), reverse=metric != "log_loss"
    )
    near = {e["algorithm"] for e in board if abs(e["score"] - board[0]["score"]) <= e["difference_error"]}
    order = ["naive_bayes", "logistic_regression", "gda", "additive", "svm"]
    assert model.algorithm == min(near, key=order.index)


def test_the_error_of_a_difference_is_that_of_the_rows_own_differences():
    frame = overlapping(300).drop(columns="y")
    best, *others = trained(
        frame, "amount", params={"metric": "mae"}, validation="none"
    ).assessment.leaderboard

    def errors(entry):
        found = pd.Series(0.0, frame.index)
        for seen, held in splits_of(frame, "amount"):
            model = trained(
                frame.iloc[seen], "amount", entry["algorithm"], params=entry["params"], validation="none"
            )
            found[held] = np.abs(predictions(model, frame.iloc[held]).score - frame.amount[held])
        return found

    for entry in others:
        assert entry["difference_error"] == approx(
            (errors(entry) - errors(best)).std(ddof=0) / 300**0.5, rel=1e-3
        )
        assert entry["difference_error"] < best["std_error"]


def test_the_error_of_an_area_is_delongs():
    model = trained(LEVELS, "y", params={"metric": "roc_auc"}, validation="none")
    (entry,) = (entry for entry in model.assessment.leaderboard if entry["algorithm"] == "gda")
    scores = pd.Series(0.0, LEVELS.index)
    for seen, held in splits_of(LEVELS, "y"):
        scores[held] = predictions(
            trained(LEVELS.iloc[seen], "y", "gda", validation="none"), LEVELS.iloc[held]
        ).score
    wins = (
        np.sign(np.subtract.outer(*(scores[LEVELS.y == label].round(9).to_numpy() for label in "on"))) / 2
        + 0.5
    )
    variance = wins.mean(axis=1).var() / wins.shape[0] + wins.mean(axis=0).var() / wins.shape[1]
    assert (entry["score"], entry["std_error"]) == approx((wins.mean(), variance**0.5), rel=1e-3)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("target", "linear"), [("y", "logistic_regression"), ("amount", "linear_regression")]
)
def test_a_line_wins_where_the_truth_is_one_and_a_curve_where_it_is_not(target, linear, seed):
    frame = overlapping(700, seed)[["a", "b", "c", "shade", target]]
    assert trained(frame, target, validation="none").algorithm == linear
    assert trained(frame.assign(a=np.exp(2 * frame.a)), target, validation="none").algorithm == "additive"


def test_without_validation_intervals_come_from_the_searchs_rows():
    frame, later = (overlapping(700, seed).drop(columns="y") for seed in (0, 1))
    frame, later = (f.assign(amount=np.exp(f.amount / 3)) for f in (frame, later))
    model = trained(frame, "amount", validation="none")
    low, high = predictions(model, later, coverage=0.9).intervals.T
    assert model.fit.params["family"] == "gamma"
    assert low.min() > 0
    for half in (later.a > 0, later.a <= 0):
        assert later.amount.between(low, high)[half].mean() == approx(0.9, abs=0.05)


@pytest.mark.parametrize("metric", ["log_loss", "accuracy", "roc_auc", "rmse", "mae", "r2"])
def test_a_selection_score_is_that_candidates_cross_validated_metric(metric):
    regression = metric in ("rmse", "mae", "r2")
    frame, target = (overlapping(300), "amount") if regression else (LEVELS, "y")
    for entry in trained(frame, target, params={"metric": metric}, validation="none").assessment.leaderboard:
        alone = trained(frame, target, entry["algorithm"], params=entry["params"]).assessment.metrics
        assert entry["score"] == approx(alone[metric])
        if metric == "accuracy":
            assert entry["std_error"] == approx((alone[metric] * (1 - alone[metric]) / 300) ** 0.5)


def test_each_folds_search_sees_only_that_folds_training_rows(monkeypatch):
    seen, stage = [], []

    def note(training):
        if stage[-1] == "validating":
            seen.append({row for chunk in training.examples for row in chunk.targets.index})

    watch(monkeypatch, "logistic_regression", note)
    request = {"validation": {"holdout": 0.25}}
    trained(LEVELS, "y", progress=lambda _, name: stage.append(name), **request)
    ((training, _),) = splits_of(LEVELS, "y", **request)
    assert len(seen) >= 4
    assert set().union(*seen) == set(training)


@pytest.mark.parametrize("seed", [0, 1])
def test_coverage_and_calibration_are_the_winners_whatever_the_folds_chose(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(120, 3)), columns=list("uvw"))
    frame = frame.assign(y=np.where(frame.u * frame.v + frame.u + frame.w > 0, "yes", "no")).drop(columns="w")
    model = trained(frame, "y", params={"metric": "accuracy"})
    alone = trained(frame, "y", model.algorithm, params=chosen(model)["params"]).assessment
    assert model.assessment.metrics["log_loss"] != approx(alone.metrics["log_loss"])
    assert model.assessment.nonconformity == approx(alone.nonconformity)
    assert model.assessment.calibration == approx(alone.calibration)


def test_of_candidates_without_a_mistake_the_simplest_is_kept():
    sides = np.random.default_rng(0).choice(["left", "right"], (200, 8))
    frame = pd.DataFrame(sides).add_prefix("x").assign(y=sides[:, 0])
    model = trained(frame, "y", validation="none")
    assert model.assessment.leaderboard[0]["algorithm"] == "gda"
    assert model.assessment.leaderboard[0]["std_error"] == 1 / 200
    assert model.algorithm == "logistic_regression"


@pytest.mark.parametrize(("every", "folds"), [(2, 1), (50, 5)])
def test_a_rare_class_is_compared_on_more_folds(monkeypatch, every, folds):
    fits, rows = [], np.arange(10_000)
    watch(monkeypatch, "naive_bayes", lambda training: fits.append(training.stored))
    frame = pd.DataFrame({"x": np.resize(list("uvw"), 10_000), "y": np.where(rows % every, "no", "yes")})
    trained(frame, "y", validation="none")
    assert fits.count(False) == folds


def test_noise_is_no_better_than_the_baseline_and_a_signal_is():
    for target in (np.resize(["a", "b"], 300), np.random.default_rng(5).normal(size=300)):
        assert "no_better_than_baseline" in warned(trained(LEVELS.assign(y=target), "y"))
    assert warned(trained(LEVELS, "y")) == {}


def test_more_terms_than_rows_need_a_penalty():
    x = np.random.default_rng(0).normal(size=(40, 50))
    model = trained(pd.DataFrame(x).add_prefix("x").assign(y=x[:, :9].sum(axis=1)), "y", validation="none")
    assert model.fit.params["l2"] > 0 or model.fit.params["l1"] > 0


def test_the_same_request_gives_the_same_model():
    assert pack(trained(LEVELS, "y", seed=4)).document == pack(trained(LEVELS, "y", seed=4)).document


@pytest.mark.parametrize(("limit", "effect"), [(1, "were not tried"), (70, "could not repeat the choice")])
def test_the_time_limit_cuts_the_search_and_warns(monkeypatch, limit, effect):
    # Each look at the clock takes a second.
    clock = SimpleNamespace(monotonic=count(10**12).__next__)
    monkeypatch.setattr(search, "time", clock)
    monkeypatch.setattr(methods, "time", clock)
    model = trained(LEVELS, "y", params={"time_limit": limit})
    assert effect in warned(model)["time_limit"].message
    assert model.assessment.metrics["rows"] == 300


def test_a_candidate_that_fails_is_listed_and_passed_over(monkeypatch):
    def refuse(_):
        raise Refusal("too_large_to_fit", "No room.")

    watch(monkeypatch, "naive_bayes", refuse)
    last = trained(LEVELS, "y", validation="none").assessment.leaderboard[-1]
    assert (last["algorithm"], last["score"], last["error"]) == ("naive_bayes", None, "No room.")


def test_many_rows_are_searched_on_a_sample_and_fitted_in_full(monkeypatch):
    monkeypatch.setattr(preparation, "ROWS_AT_HAND", 150)
    sizes = []
    for algorithm in LEARNERS.copy():
        watch(monkeypatch, algorithm, lambda training: sizes.append((training.stored, training.survey.rows)))
    trained(LEVELS, "y", validation="none", chunk_rows=64)
    assert sizes[-1] == (True, 300)
    assert all(not stored and rows < 190 for stored, rows in sizes[:-1])


def test_candidates_suit_the_columns():
    def names(frame, **request):
        return {candidate.learner.name for candidate in planned(frame, "y", **request).candidates}

    assert names(TABLE) == {"naive_bayes", "logistic_regression", "gda", "additive", "svm"}
    assert names(LEVELS) == {"rate", "naive_bayes", "logistic_regression", "gda", "additive"}
    assert names(TABLE, text=["shade"]) == {"naive_bayes", "logistic_regression", "additive", "svm"}
    assert names(TABLE, features=[]) == {"rate"}


def test_every_candidate_gets_a_learning_curve():
    measured = trained(LEVELS[:100], "y", learning_curve=True, validation={"holdout": 0.3}).assessment
    assert len(measured.learning_curve) == len(measured.leaderboard) == 5
    assert all(curve["points"][-1]["rows"] == 70 for curve in measured.learning_curve)
