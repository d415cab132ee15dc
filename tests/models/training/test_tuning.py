"""How a param set to "auto" is chosen, by every learner that has one."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize_scalar
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error
from sklearn.svm import SVC

from models.learners import linear_regression
from tests.models.training.tables import overlapping, trained

NUMBERS = ["a", "b", "c"]
# The later a row, the less `a` tells, so a fit that saw later rows would score otherwise.
DRIFTING = overlapping(200).assign(day=np.random.default_rng(0).permutation(200))
DRIFTING["a"] *= 1 - DRIFTING.day / 150
EARLIER, LATEST = DRIFTING[DRIFTING.day < 160], DRIFTING[DRIFTING.day >= 160]


def tried(target, algorithm, frame=DRIFTING, **params):
    request = {"features": NUMBERS, "standardize": False, "validation": {"order_by": "day", "holdout": 0.2}}
    return trained(frame, target, algorithm, params=params, chunk_rows=70, **request).fit.diagnostics[
        "tuning"
    ]


def latest_loss(peer):
    return log_loss(LATEST.y, peer.fit(EARLIER[NUMBERS], EARLIER.y).predict_proba(LATEST[NUMBERS]))


def latest_error(peer, measure):
    return measure(LATEST.amount, peer.fit(EARLIER[NUMBERS], EARLIER.amount).predict(LATEST[NUMBERS]))


@pytest.mark.parametrize("wide", [False, True])
def test_in_time_ridge_is_tuned_on_the_latest_rows(monkeypatch, wide):
    if wide:
        monkeypatch.setattr(linear_regression, "MOST_LEDGER_TERMS", 1)
    for point in tried("amount", "linear_regression", l2="auto"):
        expected = latest_error(Ridge(point["l2"]), mean_squared_error)
        assert point["loss"] == approx(expected, rel=1e-2 if wide else 1e-8)


def test_in_time_the_median_is_tuned_on_the_latest_rows():
    least = tried("amount", "linear_regression", l2="auto", loss="absolute")[0]
    assert least["loss"] == approx(latest_error(QuantileRegressor(alpha=0), mean_absolute_error), rel=0.02)


def test_in_time_logistic_regression_is_tuned_on_the_latest_rows():
    for point in tried("y", "logistic_regression"):
        assert point["loss"] == approx(latest_loss(LogisticRegression(C=0.5 / point["l2"])), rel=1e-2)


def test_in_time_gda_is_tuned_on_the_latest_rows():
    unshrunk = tried("y", "gda", shrinkage="auto")[0]
    assert unshrunk["log_loss"] == approx(latest_loss(LinearDiscriminantAnalysis(solver="lsqr")))


def test_in_time_the_svm_is_tuned_on_the_latest_rows():
    for point in tried("y", "svm", C="auto"):
        peer = SVC(C=point["C"], kernel="linear", tol=1e-6).fit(EARLIER[NUMBERS], EARLIER.y)
        margins = peer.decision_function(LATEST[NUMBERS]) * np.where(LATEST.y == peer.classes_[1], 1, -1)
        best = minimize_scalar(lambda s, m=margins: np.logaddexp(0, -np.exp(s) * m).mean(), bounds=(-5, 5))
        assert point["log_loss"] == approx(best.fun, rel=1e-3)


@pytest.mark.parametrize(
    ("target", "algorithm", "params", "default"),
    [
        ("amount", "linear_regression", {"l2": "auto"}, 1),
        ("amount", "linear_regression", {"l2": "auto", "loss": "absolute"}, 1),
        ("y", "logistic_regression", {"l2": "auto"}, 0.5),
        ("y", "gda", {"shrinkage": "auto"}, 0.5),
        ("y", "svm", {"C": "auto"}, 1),
    ],
)
def test_rows_that_cannot_be_parted_are_not_tuned_on(target, algorithm, params, default):
    frame = DRIFTING.assign(w=(DRIFTING.shade == "red") * 1)
    request = {"features": NUMBERS, "weight": "w", "validation": {"group": "shade", "folds": 2}}
    fit = trained(frame, target, algorithm, params=params, **request).fit
    assert (fit.params[next(iter(params))], fit.warnings[0].code) == (default, "not_tuned")
