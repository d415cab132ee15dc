import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor

from models.features.bucket_terms import BucketTerms
from models.features.encoder import Encoder
from models.features.growth import grow_encoder
from models.learners.penalised import GlmProblem
from models.notices import Refusal
from models.solvers.families import Logistic, Softmax, Squared
from models.solvers.penalties import Block, Penalties
from tests.models.frames import training_of
from tests.seams.poisson import Poisson

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 6)) * [1, 2, 5, 1, 1, 0.5] + 3
SIGNAL = X[:, :3] @ [1, -0.5, 0.1] + rng.normal(size=300)


def solved(y, family, penalties, solver="auto"):
    training = training_of(
        pd.DataFrame(X).add_prefix("x").assign(y=y), "y", chunk_rows=110, standardize=False
    )
    problem = GlmProblem.of(training, training.encoder(drop_first=False), family, solver)
    descent = problem.changed(penalties=penalties).solve(np.zeros((7, family.outputs)), solver)
    assert descent.converged
    return problem.score(descent.theta).weights, descent


@pytest.mark.parametrize("l2", [0, 30])
def test_l1_on_the_squared_loss_is_the_elastic_net_with_its_exact_zeros(l2):
    l1, l2_of_theirs = 90 / 600, l2 / 300
    theirs = ElasticNet(l1 + l2_of_theirs, l1_ratio=l1 / (l1 + l2_of_theirs), tol=1e-12).fit(X, SIGNAL).coef_
    ours = solved(SIGNAL, Squared(), Penalties(l2, 90))[0].ravel()
    assert ours == approx(theirs, abs=1e-6)
    assert (ours == 0).tolist() == (theirs == 0).tolist() == [False] * 3 + [True] * 3


def test_l1_on_the_logistic_loss():
    labels = np.where(SIGNAL > 2, "b", "a")
    theirs = LogisticRegression(C=1 / 10, l1_ratio=1, solver="saga", tol=1e-10, max_iter=10**5)
    expected = theirs.fit(X - X.mean(axis=0), labels).coef_[0]
    assert solved(labels, Logistic(1), Penalties(l1=10))[0].ravel() == approx(expected, abs=1e-5)


def test_a_block_is_solved_in_closed_form_by_one_newton_step():
    second_differences = np.diff(np.eye(4), 2, axis=0)
    roughness, centred = 200 * second_differences.T @ second_differences, X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + np.pad(roughness, (1, 1)), centred.T @ SIGNAL)
    weights, descent = solved(SIGNAL, Squared(), Penalties(blocks=(Block(slice(2, 6), roughness),)))
    assert (weights.ravel(), len(descent.curve)) == (approx(expected), 2)


def test_a_diagonal_block_is_a_ridge_for_each_class():
    labels = np.array(list("abc"))[np.digitize(SIGNAL, [1, 3])]
    ridge, steps = solved(labels, Softmax(3), Penalties(4))
    block, same = solved(labels, Softmax(3), Penalties(blocks=(Block(slice(1, 7), 4 * np.eye(6)),)))
    assert (block, same.curve) == (approx(ridge), approx(steps.curve))


def test_a_negative_objective_is_minimised_to_the_end():
    counts = rng.poisson(np.exp(2 + SIGNAL / 3))
    weights, descent = solved(counts, Poisson(), Penalties())
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, counts)
    assert descent.curve[-1] < 0
    assert weights.ravel() == approx(theirs.coef_, abs=1e-8)


@pytest.mark.parametrize(("family", "penalties"), [(Poisson(), Penalties()), (Squared(), Penalties(l1=1))])
def test_sgd_refuses_what_its_loop_does_not_know(family, penalties):
    with pytest.raises(Refusal, match="sgd"):
        solved(np.abs(SIGNAL), family, penalties, "sgd")


def test_growing_keeps_a_part_that_has_nothing_to_add():
    training = training_of(pd.DataFrame({"x": [1.0, None], "y": [0.0, 1.0]}), "y")
    encoder, (examples,) = Encoder((BucketTerms("x", np.array([2.0])),)), training.examples
    grown = grow_encoder(encoder, training.features, examples, 10)
    assert [term.name for term in grown.terms()] == ["x is missing", "x=[-inf, 2)", "x=[2, inf)"]
