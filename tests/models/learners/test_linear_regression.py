import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import ValidationError
from pytest import approx
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import QuantileRegressor, Ridge, RidgeCV
from sklearn.model_selection import PredefinedSplit

from models.learners.linear_regression import LEARNER
from models.notices import Refusal, Unsupported
from models.packing import pack, unpack
from tests.models.frames import model_of, rows_of, training_of


def table(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    a, kind = rng.normal(50, 3, rows), rng.choice(["red", "green", "blue"], rows)
    frame = pd.DataFrame({"a": a, "b": 1000 * (a + rng.normal(size=rows)), "kind": kind})
    return frame.assign(y=2 + a - frame.b / 2000 + (kind == "red") + rng.normal(size=rows))


def texts(rows, vocabulary, seed=0):
    rng = np.random.default_rng(seed)
    words, worth = rng.integers(vocabulary, size=(rows, 12)), rng.normal(size=vocabulary)
    notes = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"note": notes, "y": worth[words].sum(axis=1) + rng.normal(size=rows)})


def fitted(frame, params=(), **options):
    return model_of(LEARNER, training_of(frame, "y", **options), **dict(params))


def terms(model, field="coefficient"):
    return {term.term: getattr(term, field) for term in LEARNER.describe(model)["terms"]}


def predictions(model, frame):
    return model.fit.score.scores(rows_of(frame, model.features))[:, 0]


def dummies(frame):
    levels = pd.get_dummies(frame.drop(columns="y"), prefix_sep="=", drop_first=True, dtype=float)
    return levels.assign(**{"(intercept)": 1.0})


def rational_solution(x, y):
    """Gauss-Jordan on the normal equations, with no rounding at all."""
    rows = np.vectorize(Fraction, otypes=[object])(np.column_stack([np.ones(len(y)), x, y]))
    system = (rows.T @ rows)[:-1]
    for pivot in range(len(system)):
        row = system[pivot] / system[pivot, pivot]
        system -= np.outer(system[:, pivot], row)
        system[pivot] = row
    return system[:, -1].astype(float)


@pytest.mark.parametrize("chunk_rows", [37, 1000])
def test_inference_equals_statsmodels(chunk_rows):
    frame = table()
    model, peer = unpack(pack(fitted(frame, chunk_rows=chunk_rows))), sm.OLS(frame.y, dummies(frame)).fit()
    for field, expected in [("coefficient", peer.params), ("std_error", peer.bse), ("p_value", peer.pvalues)]:
        assert terms(model, field) == approx(expected.to_dict(), rel=1e-8, abs=0)
    assert terms(model, "interval")["a"] == approx(peer.conf_int().loc["a"].tolist())
    names = ["r2", "adjusted_r2", "f_statistic", "f_p_value", "aic", "bic", "degrees_of_freedom"]
    expected = [
        peer.rsquared,
        peer.rsquared_adj,
        peer.fvalue,
        peer.f_pvalue,
        peer.aic,
        peer.bic,
        peer.df_resid,
    ]
    assert [model.fit.diagnostics[name] for name in names] == approx(expected, rel=1e-8, abs=0)
    bounds = LEARNER.intervals(model, rows_of(frame, model.features), 0.9)
    assert bounds == approx(peer.get_prediction().conf_int(obs=True, alpha=0.1))


def test_through_the_origin_equals_statsmodels_and_keeps_every_level():
    frame = table()
    peer = sm.OLS(frame.y, frame[["a", "b"]]).fit()
    model = fitted(frame.drop(columns="kind"), {"intercept": False})
    assert terms(model, "std_error") == approx(peer.bse.to_dict())
    assert model.fit.diagnostics["r2"] == approx(peer.rsquared)
    assert predictions(model, frame.assign(a=0, b=0)) == approx(0, abs=1e-12)
    means = {f"kind={level}": mean for level, mean in frame.groupby("kind").y.mean().items()}
    assert terms(fitted(frame[["kind", "y"]], {"intercept": False})) == approx(means)


@pytest.mark.parametrize(("rows", "degree", "digits"), [(60, 8, 10), (60, 9, 8), (60_000, 6, 10)])
def test_an_ill_conditioned_polynomial_equals_rational_arithmetic(rows, degree, digits):
    """At degrees 8 and 9 the condition numbers are 7e9 and 1e11, and a QR gets 7 and 5 digits."""
    rng = np.random.default_rng(0)
    x, y = np.arange(30.0, 50).repeat(3), rng.normal(size=60)
    frame = pd.DataFrame({"x": np.tile(x, rows // 60), "y": np.tile(y, rows // 60)})
    model = fitted(frame, polynomial=degree, chunk_rows=25_000)
    expected = rational_solution(x[:, None] ** np.arange(1, degree + 1), y)
    assert list(terms(model).values()) == approx(expected, rel=10.0**-digits, abs=0)
    assert not model.fit.warnings


def test_the_intercept_keeps_its_digits_far_from_the_data():
    x = 1.7e12 + 1000 * np.arange(9.0)
    model = fitted(pd.DataFrame({"x": x, "y": 0.5 + 3 * x}))
    assert terms(model) == approx({"(intercept)": 0.5, "x": 3}, rel=1e-13)


@pytest.mark.parametrize("ratio", [1, 10], ids=["Wampler1", "Wampler2"])
def test_wamplers_polynomials_are_recovered(ratio):
    exact = [Fraction(1, ratio**power) for power in range(6)]
    y = [float(sum(weight * x**power for power, weight in enumerate(exact))) for x in range(21)]
    model = fitted(pd.DataFrame({"x": np.arange(21.0), "y": y}), {}, polynomial=5)
    assert list(terms(model).values()) == approx(list(map(float, exact)), rel=1e-13, abs=0)


@pytest.mark.parametrize(
    ("name", "degree"),
    [("Norris", 1), ("Pontius", 2), ("NoInt1", 1), ("NoInt2", 1), ("Filip", 10), ("Longley", 1)]
    + [(f"Wampler{number}", 5) for number in range(1, 6)],
)
def test_certified_digits(shared_data, name, degree):
    lines = (shared_data / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:3] for line in lines[:60] if re.match(r"\s*B\d+\s", line)], float)
    frame = pd.DataFrame(np.loadtxt(lines[60:])).rename(columns=lambda place: f"x{place}" if place else "y")
    model = fitted(frame, {"intercept": "NoInt" not in name}, polynomial=degree)
    assert list(terms(model).values()) == approx(certified[:, 0], rel=1e-7 if degree == 10 else 1e-13, abs=0)
    assert list(terms(model, "std_error").values()) == approx(certified[:, 1], rel=1e-7, abs=1e-12)


@pytest.mark.parametrize("params", [{}, {"solver": "gd"}, {"loss": "absolute"}])
@pytest.mark.parametrize("rows", [40, 70_000])
def test_a_term_that_others_determine_is_dropped_and_named(params, rows):
    rng = np.random.default_rng(0)
    celsius, wind = rng.normal(size=(2, rows)).round(1)
    frame = pd.DataFrame(
        {"c": celsius, "kelvin": celsius + 273.15, "wind": wind, "felt": celsius - 0.7 * wind}
    )
    model = fitted(frame.assign(same=0.1, y=1 + 2 * celsius - wind), params)
    expected = {"(intercept)": 1, "c": 2, "kelvin": None, "wind": -1, "felt": None, "same": None}
    assert terms(model) == approx(expected, abs=1e-5)
    assert '"kelvin", "felt", "same"' in model.fit.warnings[0].message


def test_more_terms_than_rows_pass_through_every_row():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 131))).rename(columns=str)
    model = fitted(frame.rename(columns={"130": "y"}))
    assert predictions(model, frame) == approx(frame["130"], abs=1e-9)
    assert [notice.code for notice in model.fit.warnings] == ["no_inference", "collinear"]
    assert model.fit.diagnostics["rank"] == 60
    assert LEARNER.intervals(model, rows_of(frame, model.features), 0.9) is None


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("solver", "tolerance"), [("auto", 1e-9), ("gd", 1e-3), ("sgd", 0.15)])
def test_ridge_by_each_solver_equals_scikit_learn(solver, tolerance, intercept):
    frame, weight = table(), np.arange(200) % 3 + 0.5
    frame = frame.assign(a=frame.a - 49, b=frame.b - 49_000)
    x = pd.get_dummies(frame.drop(columns="y"), dtype=float)
    peer = Ridge(alpha=4, fit_intercept=intercept).fit(x, frame.y, weight)
    params = {"prior_variance": 0.5, "noise_variance": 2, "solver": solver, "intercept": intercept}
    model = fitted(frame, params, weight=weight, standardize=False)
    assert predictions(model, frame) == approx(peer.predict(x), abs=tolerance)
    assert model.fit.params["l2"] == 4
    assert model.fit.diagnostics["converged"]
    assert set(terms(model, "std_error").values()) == {None}


def test_the_tuned_penalty_is_that_of_plain_cross_validation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 30))
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), x @ rng.normal(0, 0.2, 30) + rng.normal(size=80)
    training = training_of(pd.DataFrame(x).rename(columns=str).assign(y=y), "y", chunk_rows=33)
    model = model_of(LEARNER, training, l2="auto")
    tried = pd.DataFrame(model.fit.diagnostics["tuning"])
    folds = PredefinedSplit(np.concatenate([chunk.targets.fold for chunk in training.examples]))
    peer = RidgeCV(tried.l2, cv=folds, scoring="neg_mean_squared_error").fit(x, y)
    assert (model.fit.params["l2"], tried.loss.min()) == approx((peer.alpha_, -peer.best_score_))
    assert model.fit.score.weights[:, 0] == approx(peer.coef_)
    assert len(tried) >= 15


@pytest.mark.parametrize("vocabulary", [150, 2500])
def test_ridge_on_text_equals_scikit_learn_and_its_influence_adds_up(vocabulary):
    frame = texts(600, vocabulary)
    training = training_of(frame, "y", text=["note"], chunk_rows=250)
    model, x = model_of(LEARNER, training, l2="auto"), TfidfVectorizer().fit_transform(frame.note).toarray()
    expected = Ridge(alpha=model.fit.params["l2"]).fit(x, frame.y).predict(x)
    assert predictions(model, frame) == approx(expected, abs=1e-6)
    rows = LEARNER.influence(model, rows_of(frame[:1], model.features), 600, lambda: training.examples)
    assert sum(row.contribution for row in rows) == approx(expected[0], abs=1e-6)


def test_a_wide_category_without_a_penalty_gives_the_group_means():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": [f"s{at % 2100}" for at in range(6300)], "y": rng.normal(size=6300)})
    model = fitted(frame)
    assert predictions(model, frame) == approx(frame.groupby("shop").y.transform("mean"), abs=1e-6)
    assert [notice.code for notice in model.fit.warnings] == ["no_inference"]


@pytest.mark.parametrize("l2", [0, 5])
def test_influence_is_a_row_of_the_hat_matrix(l2):
    frame, weight = table(50).drop(columns="kind"), np.arange(50) % 2 + 1
    training = training_of(frame, "y", weight=weight, standardize=False, chunk_rows=20)
    model, x = model_of(LEARNER, training, l2=l2), dummies(frame).to_numpy()
    shares = weight * (x @ np.linalg.solve(x.T * weight @ x + np.diag([l2, l2, 0]), x[7]))
    top = LEARNER.influence(model, rows_of(frame[7:8], model.features), 5, lambda: training.examples)
    places = np.argsort(-abs(shares))[:5]
    assert [row.index for row in top] == places.tolist()
    assert [row.contribution for row in top] == approx((shares * frame.y)[places])


def test_the_absolute_loss_equals_a_linear_program():
    frame = table()
    frame.loc[::20, "y"] += 500
    peer = QuantileRegressor(alpha=0).fit(dummies(frame), frame.y)
    model = fitted(frame, {"loss": "absolute"})
    least = abs(frame.y - peer.predict(dummies(frame))).sum()
    assert abs(frame.y - predictions(model, frame)).sum() == approx(least, rel=1e-8)
    tuned = fitted(frame, {"loss": "absolute", "l2": "auto"})
    assert terms(tuned)["a"] == approx(1, abs=0.3)
    with pytest.raises(Unsupported, match="squared loss"):
        LEARNER.influence(model, rows_of(frame[:1], model.features), 5, None)


def test_a_weight_of_two_is_a_repeated_row_in_the_standard_errors_too():
    frame = table(30)
    heavy, repeated = fitted(frame, weight=[2] * 10 + [1] * 20), fitted(pd.concat([frame, frame[:10]]))
    assert terms(heavy, "std_error") == approx(terms(repeated, "std_error"), rel=1e-10)


def test_the_map_tends_to_the_mle():
    frame = table()
    likeliest = predictions(fitted(frame), frame)
    priors = [{"prior_variance": variance, "noise_variance": 1} for variance in (1e-2, 1, 1e2, 1e8)]
    gaps = [abs(predictions(fitted(frame, prior), frame) - likeliest).max() for prior in priors]
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < 1e-7


def test_ninety_percent_intervals_cover_about_ninety_percent_on_few_rows():
    covered = []
    for seed in range(250):
        frame = table(28, seed).drop(columns="kind").assign(y=lambda f: f.a + f.b / 1000)
        frame["y"] += np.random.default_rng([seed, 1]).normal(size=28)
        model, new = fitted(frame[:8]), frame[8:]
        low, high = LEARNER.intervals(model, rows_of(new, model.features), 0.9).T
        covered += list((low <= new.y) & (new.y <= high))
    assert np.mean(covered) == approx(0.9, abs=0.025)


def test_a_target_too_large_to_square_is_refused():
    with pytest.raises(Refusal, match="The target holds"):
        fitted(table().assign(y=lambda frame: frame.y * 1e200))


def test_a_column_too_large_to_square_is_named():
    with pytest.raises(Refusal, match='"huge" holds') as refusal:
        fitted(table().assign(huge=lambda frame: frame.y * 1e150))
    assert refusal.value.column == "huge"


@pytest.mark.parametrize(
    "params",
    [
        {"l2": -1},
        {"prior_variance": 1},
        {"l2": 1, "prior_variance": 1, "noise_variance": 1},
        {"loss": "absolute", "solver": "gd"},
        {"loss": "absolute", "prior_variance": 1, "noise_variance": 1},
    ],
)
def test_params_that_contradict_are_refused(params):
    with pytest.raises(ValidationError):
        LEARNER.params(**params)
