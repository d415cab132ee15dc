import numpy as np
import pytest
from scipy.optimize import linprog

from models.solvers.absolute_loss import solve_absolute_loss


def problem(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, 4))
    return x, x @ [1, -2, 0, 3] + 5 + rng.standard_t(2, rows), rng.uniform(0.2, 3, rows)


def objective(fit, x, y, weight, l2=0.0):
    return weight @ np.abs(y - x @ fit.weights - fit.intercept) + l2 * fit.weights @ fit.weights


def least_loss(x, y, weight, intercept=True):
    terms = np.c_[x, np.ones((len(x), int(intercept)))]
    return -linprog(-y, A_eq=terms.T, b_eq=np.zeros(terms.shape[1]), bounds=np.c_[-weight, weight]).fun


@pytest.mark.parametrize("rows", [7, 300, 9000])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("awkward", ["plain", "collinear", "rare level", "ties", "sorted"])
def test_it_reaches_the_optimum_of_the_linear_programme(rows, intercept, awkward):
    x, y, weight = problem(rows)
    if awkward == "collinear":
        x = np.c_[x, x[:, 0] - x[:, 1], np.zeros(rows), np.ones(rows)]
    elif awkward == "rare level":
        x = np.c_[x, np.arange(rows) < 2]
        y[:2] += 500
    elif awkward == "ties":
        x, y = np.sign(x), np.round(y / 10)
    elif awkward == "sorted":
        x, y = x[np.argsort(y)], np.sort(y)
    fit = solve_absolute_loss(x, y, weight, 0.0, intercept)
    assert fit.converged
    assert objective(fit, x, y, weight) == pytest.approx(
        least_loss(x, y, weight, intercept), rel=1e-8, abs=1e-8
    )
    assert fit.curve[-1] == pytest.approx(objective(fit, x, y, weight), abs=1e-8)


def test_the_penalty_by_hand():
    # 2|10 - w| + w² / 2 is least at w = 2.
    fit = solve_absolute_loss(np.array([[1.0], [-1]]), np.array([10.0, -10]), np.ones(2), 0.5, False)
    assert fit.weights == pytest.approx([2])


@pytest.mark.parametrize("outlier", [9, 900, 1e12])
def test_an_outlier_of_any_size_moves_nothing(outlier):
    x, y = np.arange(1.0, 7)[:, None], np.array([3, 5, 7, outlier, 11, 13.0])
    fit = solve_absolute_loss(x, y, np.ones(6), 0.0, True)
    assert fit.converged
    assert [*fit.weights, fit.intercept] == pytest.approx([2, 1], abs=1e-8)


def test_no_terms_give_the_median_and_a_constant_target_itself():
    assert solve_absolute_loss(
        np.empty((3, 0)), np.array([1.0, 2, 9]), np.ones(3), 0, True
    ).intercept == pytest.approx(2)
    fit = solve_absolute_loss(problem(20)[0], np.full(20, 4.0), np.ones(20), 0.0, True)
    assert [*fit.weights, fit.intercept] == pytest.approx([0, 0, 0, 0, 4], abs=1e-9)


@pytest.mark.parametrize("l2", [0.0, 3.0])
def test_a_weight_of_two_equals_a_repeated_row(l2):
    x, y, _ = problem(40)
    weight = 1.0 + (np.arange(40) < 10)
    weighted = solve_absolute_loss(x, y, weight, l2, True)
    repeated = solve_absolute_loss(np.r_[x, x[:10]], np.r_[y, y[:10]], np.ones(50), l2, True)
    assert [*weighted.weights, weighted.intercept] == pytest.approx(
        [*repeated.weights, repeated.intercept], abs=1e-7
    )
