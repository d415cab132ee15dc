"""Many rows open paths that few never take: blocks, samples, plain sums, and one step for a fold's fit.

Each is held to its plain formula on rows sorted by the target, with a rare class and a rare level.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from models.learners.table import LEARNERS
from tests.models.frames import model_of, training_of
from tests.models.learners.class_frames import chances, described, fitted

ROWS, CHUNK_ROWS = 40_000, 25_000
NUMBERS = [f"x{at}" for at in range(12)]


def table(rarity=None, off_centre=0):
    """Correlated numbers on scales 1,000× apart. With a `rarity`, `y` is a class, and otherwise a number."""
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=(ROWS, len(NUMBERS))).cumsum(axis=1), rng.choice(["blue", "red"], ROWS)
    y = x[:, 0] - x[:, 5] / 3 + (kind == "red") + rng.logistic(size=ROWS)
    frame = pd.DataFrame((x + off_centre) * np.geomspace(0.1, 100, len(NUMBERS)), columns=NUMBERS)
    frame = frame.assign(kind=kind, y=y).sort_values("y", ignore_index=True)
    frame.loc[[0, ROWS // 2, ROWS - 2, ROWS - 1], "kind"] = "white"
    return frame.assign(y=np.where(frame.index < ROWS * (1 - rarity), "a", "b")) if rarity else frame


def standardised(frame):
    numbers = frame[NUMBERS]
    return np.c_[(numbers - numbers.mean()) / numbers.std(ddof=0), pd.get_dummies(frame.kind, dtype=float)]


def tuned(algorithm, frame):
    """The model, each penalty's held-out loss, and the folds."""
    training = training_of(frame, "y", chunk_rows=CHUNK_ROWS)
    model = model_of(LEARNERS[algorithm], training, l2="auto")
    folds = PredefinedSplit(np.concatenate([chunk.targets.fold for chunk in training.examples]))
    return model, {rung["l2"]: rung["loss"] for rung in model.fit.diagnostics["tuning"]}, folds


def own_density(algorithm, x, own, weight):
    mean, covariance = np.average(own, 0, weight), np.cov(own.T, aweights=weight, bias=True)
    if algorithm == "gda":
        return multivariate_normal.logpdf(x, mean, covariance)
    return norm.logpdf(x, mean, np.sqrt(covariance.diagonal())).sum(axis=1)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("algorithm", "params"), [("gda", {"covariance": "per_class"}), ("naive_bayes", {"smoothing": 0})]
)
def test_moments_gathered_in_blocks_give_each_class_its_own_gaussian(algorithm, params, weighted, order):
    frame = table(rarity=0.4, off_centre=1000)
    frame.loc[ROWS - 30 :, "y"] = "c"
    frame = frame if order == "sorted" else frame.sample(frac=1, random_state=0)
    x, weight = standardised(frame)[:, : len(NUMBERS)], 1.0 + weighted * (np.arange(ROWS) % 3)
    joint = [
        np.log(weight[own].sum()) + own_density(algorithm, x, x[own], weight[own])
        for own in (frame.y == label for label in "abc")
    ]
    model = fitted(algorithm, frame.drop(columns="kind"), params, weight=weight, chunk_rows=CHUNK_ROWS)
    assert abs(chances(model, frame) - softmax(joint, axis=0).T).max() < 1e-9


@pytest.mark.parametrize("off_centre", [0, 1000])
def test_least_squares_from_plain_sums_equals_qr(off_centre):
    frame = table(off_centre=off_centre)
    x = sm.add_constant(pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float))
    peer = sm.OLS(frame.y, x).fit(method="qr")
    terms = described(fitted("linear_regression", frame, chunk_rows=CHUNK_ROWS))["terms"]
    assert [term.coefficient for term in terms] == approx(list(peer.params), rel=1e-7, abs=0)
    assert [term.std_error for term in terms] == approx(list(peer.bse), rel=1e-7, abs=0)


def test_ridge_tuned_from_one_summary_a_fold_equals_plain_cross_validation():
    frame = table()
    model, losses, folds = tuned("linear_regression", frame)
    x, chosen = standardised(frame), model.fit.params["l2"]
    for l2 in (min(losses), chosen, max(losses)):
        plain = mean_squared_error(frame.y, cross_val_predict(Ridge(l2), x, frame.y, cv=folds))
        assert losses[l2] == approx(plain, rel=1e-9)
    assert losses[chosen] == min(losses.values())


@pytest.mark.parametrize("rarity", [0.3, 0.01, 0.0005])
def test_logistic_tuning_chooses_as_well_as_plain_cross_validation(rarity):
    frame = table(rarity)
    model, losses, folds = tuned("logistic_regression", frame)
    x, chosen = standardised(frame), model.fit.params["l2"]

    def peer(l2):
        return LogisticRegression(C=1 / (2 * l2), solver="newton-cholesky", tol=1e-10)

    plain = {
        l2: log_loss(frame.y, cross_val_predict(peer(l2), x, frame.y, cv=folds, method="predict_proba"))
        for l2 in (chosen / 10, chosen, chosen * 10)
    }
    assert losses[chosen] == approx(plain[chosen], rel=1e-4)
    assert plain[chosen] <= min(plain.values()) * (1 + 1e-4)
    assert abs(chances(model, frame) - peer(chosen).fit(x, frame.y).predict_proba(x)).max() < 1e-4
