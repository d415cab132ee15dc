"""`"l2": "auto"` beside full refits by scikit-learn, on columns that are nearly alike or unlike in scale."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from models.learners.logistic_regression import LEARNER
from tests.models.frames import training_of


def ramps(rows, columns, knots, seed):
    """Overlapping ramps from 0 to 1, of which the last few are held by a handful of rows."""
    rng = np.random.default_rng(seed)
    x, terms = rng.lognormal(size=(rows, columns)), []
    for own in x.T:
        edges = np.append(np.quantile(own, np.linspace(0, 1, knots)[:-1]), np.sort(own)[[-9, -4, -2, -1]])
        terms.append(((own[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1))
    return np.hstack(terms), 0.5 * np.log(x[:, 0]) - 1 + rng.logistic(size=rows)


def two_dips():
    """A tiny column that tells a little wants a tiny penalty, and the many others want a large one."""
    rng = np.random.default_rng(0)
    x, tiny = rng.uniform(0, 10, (600, 8, 1)), rng.normal(size=600)
    terms = (x - np.arange(10)).clip(0, 1).reshape(600, -1)
    return np.column_stack([terms, tiny / 300]), 0.35 * tiny + rng.logistic(size=600)


@pytest.mark.parametrize("make", [two_dips, lambda: ramps(22_500, 1, 12, 3)])
def test_the_chosen_penalty_is_as_good_as_the_best_by_full_refits(make):
    terms, score = make()
    frame = pd.DataFrame(terms).rename(columns=str).assign(y=np.where(score > 0, "b", "a"))
    training = training_of(frame, "y", standardize=False)
    chosen = LEARNER.fit(training, LEARNER.params()).params["l2"]
    folds = PredefinedSplit(next(iter(training.examples)).targets.fold)

    def held_out(l2):
        peer = LogisticRegression(C=1 / (2 * l2), solver="newton-cholesky")
        return log_loss(frame.y, cross_val_predict(peer, terms, frame.y, cv=folds, method="predict_proba"))

    assert held_out(chosen) <= min(map(held_out, [1e-4, 0.1, 10])) + 1e-4
