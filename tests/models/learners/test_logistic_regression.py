from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from msgspec import structs
from pydantic import ValidationError
from pytest import approx
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from models.learners.logistic_regression import LEARNER
from models.notices import Refusal
from models.packing import pack, unpack
from tests.models.frames import model_of, rows_of, training_of


def table(rows=400, classes=2, seed=0, offset=0):
    rng = np.random.default_rng(seed)
    a, b, kind = *rng.normal(size=(2, rows)), rng.choice(["red", "green", "blue"], rows)
    utility = np.outer(a - b / 2, np.arange(classes)) + rng.gumbel(size=(rows, classes))
    utility[:, 1] += (kind == "red") - offset
    labels = [f"c{label:02}" for label in utility.argmax(axis=1)]
    return pd.DataFrame({"a": a + 1, "b": 1000 * (a + b) + 5000, "kind": kind, "y": labels})


def fitted(frame, params=(), **options):
    return model_of(LEARNER, training_of(frame, "y", **options), **dict(params))


def terms(model, field="coefficient"):
    return {term.term: getattr(term, field) for term in LEARNER.describe(model)["terms"]}


def chances(model, frame):
    scores = model.fit.score.scores(rows_of(frame, model.features))
    return softmax(scores, axis=1) if scores.shape[1] > 1 else expit(scores * [-1, 1])


def dummies(frame, **options):
    return pd.get_dummies(frame.drop(columns="y"), prefix_sep="=", dtype=float, **options)


def standardised(frame):
    return dummies(frame).assign(
        **{name: (frame[name] - frame[name].mean()) / frame[name].std(ddof=0) for name in "ab"}
    )


def peer_at(l2, solver="newton-cholesky"):
    return LogisticRegression(C=1 / (2 * l2), solver=solver, tol=1e-12, max_iter=1000)


def tried(model):
    return {rung["l2"]: rung["loss"] for rung in model.fit.diagnostics["tuning"]}


def test_inference_equals_statsmodels():
    frame = table()
    peer = sm.Logit(frame.y == "c01", dummies(frame, drop_first=True).assign(**{"(intercept)": 1.0})).fit(
        disp=0
    )
    model = unpack(pack(fitted(frame, {"l2": 0}, chunk_rows=150)))
    targets = {"coefficient": peer.params, "std_error": peer.bse, "p_value": peer.pvalues}
    for field, expected in (targets | {"odds_ratio": np.exp(peer.params)}).items():
        assert terms(model, field) == approx(expected.to_dict(), rel=1e-7, abs=0)
    assert terms(model, "interval")["a"] == approx(peer.conf_int().loc["a"].tolist())
    names = ["deviance", "null_deviance", "aic", "bic", "pseudo_r2", "likelihood_ratio_p_value"]
    expected = [-2 * peer.llf, -2 * peer.llnull, peer.aic, peer.bic, peer.prsquared, peer.llr_pvalue]
    assert [model.fit.diagnostics[name] for name in names] == approx(expected, rel=1e-6, abs=0)


def test_contrasts_with_the_first_class_equal_statsmodels():
    frame = table(classes=4)
    peer = sm.MNLogit(frame.y, sm.add_constant(dummies(frame, drop_first=True))).fit(disp=0)
    model = fitted(frame, {"l2": 0})
    described = LEARNER.describe(model)
    assert described["reference_class"] == "c00"
    assert [term.coefficient for term in described["contrasts"]] == approx(peer.params.T.to_numpy().ravel())
    assert [term.std_error for term in described["contrasts"]] == approx(peer.bse.T.to_numpy().ravel())
    # The first class's own weight is minus a quarter of the sum of the three contrasts.
    variance = np.asarray(peer.cov_params())[1::5, 1::5].sum() / 16
    assert described["terms"][1].std_error == approx(variance**0.5)
    assert model.fit.diagnostics["aic"] == approx(peer.aic)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("solver", "tolerance"), [("auto", 1e-9), ("gd", 1e-4), ("sgd", 0.03)])
def test_the_map_by_each_solver_equals_scikit_learn(solver, tolerance, classes):
    frame, weight = table(classes=classes).sort_values("y"), np.arange(400) % 3 + 0.5
    expected = peer_at(2).fit(dummies(frame), frame.y, weight).predict_proba(dummies(frame))
    params = {"prior_variance": 0.25, "solver": solver}
    model = fitted(frame, params, weight=weight, standardize=False, chunk_rows=150)
    assert chances(model, frame) == approx(expected, abs=tolerance)
    assert model.fit.diagnostics["converged"]


@pytest.mark.parametrize(("classes", "l2"), [(2, 1e-3), (2, 30), (3, 0.1)])
def test_fewer_rows_than_overlapping_terms_equal_scikit_learn(classes, l2):
    # As in a spectrum, each column is nearly its neighbour. The shops are sparse terms.
    rng, frame = np.random.default_rng(0), table(120, classes).assign(shop=[f"s{at}" for at in range(120)])
    spectrum = pd.DataFrame(rng.normal(size=(120, 700)).cumsum(axis=1) / 20).add_prefix("x")
    frame, weight = frame.drop(columns="b").join(spectrum), np.arange(120) % 3 + 0.5
    peer = peer_at(l2, "newton-cg").fit(dummies(frame), frame.y, weight)
    model = fitted(frame, {"l2": l2}, weight=weight, standardize=False, chunk_rows=50)
    assert chances(model, frame) == approx(peer.predict_proba(dummies(frame)), abs=1e-6)
    assert len(model.fit.diagnostics["loss_curve"]) < 100


def test_the_score_speaks_for_the_positive_class():
    training = training_of(table(), "y")
    flipped = replace(training, target=structs.replace(training.target, positive=0))
    for solver in ("auto", "sgd"):
        one, other = (
            model_of(LEARNER, given, l2=1, solver=solver).fit.score for given in (training, flipped)
        )
        assert one.weights == approx(-other.weights)


@pytest.mark.parametrize("l2", [0, 0.5])
def test_starting_from_a_sample_reaches_the_optimum_on_sorted_rows_with_a_rare_class_and_level(l2):
    frame = table(60_000, offset=6).sort_values("y")
    frame.iloc[[0, 1, 2, -1, -2], 2] = "white"
    x = standardised(frame).drop(columns=[] if l2 else ["kind=blue"])
    expected = peer_at(l2 or 1e-12).fit(x, frame.y).predict_proba(x)
    model = fitted(frame, {"l2": l2}, chunk_rows=16_000)
    assert abs(chances(model, frame) - expected).max() < 1e-4
    assert not model.fit.warnings


def test_many_classes_equal_scikit_learn():
    frame = table(1500, classes=40).assign(a=lambda f: f.a.sample(frac=1, random_state=0).to_numpy())
    expected = peer_at(1).fit(standardised(frame), frame.y).predict_proba(standardised(frame))
    assert abs(chances(fitted(frame, {"l2": 1}), frame) - expected).max() < 1e-4


@pytest.mark.parametrize(
    ("classes", "solver", "tolerance"), [(2, "auto", 1e-6), (5, "auto", 1e-6), (2, "sgd", 0.03)]
)
def test_text_equals_scikit_learn(classes, solver, tolerance):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=500)
    words = np.column_stack([rng.integers(3000, size=(500, 8)), labels * 5 + rng.integers(8, size=500)])
    frame = pd.DataFrame({"note": [" ".join(f"w{w}" for w in row) for row in words], "y": labels.astype(str)})
    model, x = fitted(frame, {"solver": solver}, text=["note"]), TfidfVectorizer().fit_transform(frame.note)
    expected = peer_at(model.fit.params["l2"], "newton-cg").fit(x, frame.y).predict_proba(x)
    assert abs(chances(model, frame) - expected).max() < tolerance


@pytest.mark.parametrize(
    ("rows", "classes", "tolerance"), [(120, 2, 5e-3), (150, 3, 5e-3), (50_000, 2, 1e-5)]
)
def test_tuning_agrees_with_plain_cross_validation(rows, classes, tolerance):
    frame = table(rows, classes)
    training = training_of(frame, "y", chunk_rows=rows // 2)
    model = model_of(LEARNER, training)
    folds = PredefinedSplit(np.concatenate([chunk.targets.fold for chunk in training.examples]))
    chosen, x = model.fit.params["l2"], standardised(frame)
    plain = {
        l2: log_loss(frame.y, cross_val_predict(peer_at(l2), x, frame.y, cv=folds, method="predict_proba"))
        for l2 in (chosen / 10, chosen, chosen * 10)
    }
    assert tried(model)[chosen] == approx(plain[chosen], rel=tolerance)
    assert plain[chosen] <= min(plain.values()) * (1 + tolerance)
    assert abs(chances(model, frame) - peer_at(chosen).fit(x, frame.y).predict_proba(x)).max() < 1e-5


def test_tuning_silences_pure_noise():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 60))).rename(columns=str)
    assert abs(chances(fitted(frame.assign(y=["a", "b"] * 100)), frame) - 0.5).max() < 0.1


def test_a_class_of_one_row_does_not_upset_the_tuning():
    frame = table(200)
    lone = fitted(pd.concat([frame, frame[:1].assign(y="other")]))
    assert min(tried(lone).values()) == approx(min(tried(fitted(frame)).values()), abs=0.03)
    assert fitted(pd.DataFrame({"x": [1, 2], "y": ["a", "b"]})).fit.warnings[0].code == "not_tuned"


@pytest.mark.parametrize("solver", ["auto", "gd", "sgd"])
@pytest.mark.parametrize("labels", ["aaabbb", "aabbcc"])
def test_separable_classes_have_no_mle_but_one_fold_may_be_separable(labels, solver):
    training = training_of(pd.DataFrame({"x": [1, 2, 3, 3.001, 8, 9], "y": list(labels)}), "y")
    with pytest.raises(Refusal, match=r'separable.*"l2"'):
        model_of(LEARNER, training, l2=0, solver=solver)
    assert model_of(LEARNER, replace(training, stored=False), l2=0).fit.score.weights[0, -1] > 0


@pytest.mark.parametrize(
    ("level", "named"), [("white", '"kind=white"'), ("amber", '"kind=blue", "kind=green"')]
)
def test_partial_separation_names_the_term_and_spares_the_others(level, named):
    frame = table()
    model = fitted(pd.concat([frame, frame[:4].assign(kind=level, y="c01")]), {"l2": 0})
    (notice,) = model.fit.warnings
    assert (notice.code, notice.column) == ("partial_separation", "kind")
    assert f"by {named}" in notice.message
    assert terms(model, "std_error")[named.split('"')[1]] is None
    for field in ("coefficient", "std_error"):
        assert terms(model, field)["a"] == approx(terms(fitted(frame, {"l2": 0}), field)["a"])


def test_a_tie_on_the_boundary_is_partial_separation():
    model = fitted(pd.DataFrame({"x": [1, 2, 3, 3, 4, 5], "y": list("aaabbb")}), {"l2": 0})
    assert [notice.code for notice in model.fit.warnings] == ["partial_separation"]


def test_a_term_that_others_determine_is_dropped_and_named():
    frame = table()
    model = fitted(frame.assign(twice=2 * frame.a + 273.15), {"l2": 0})
    assert terms(model, "std_error") == approx(terms(fitted(frame, {"l2": 0}), "std_error") | {"twice": None})
    assert terms(model)["twice"] is None
    assert '"twice"' in model.fit.warnings[0].message


def test_timestamps_as_numbers_lose_nothing():
    frame = table().assign(b=lambda f: f.b.round())
    far = frame.assign(b=frame.b + 1.7e12)
    for params in ({"l2": 0}, {"l2": 1}):
        assert chances(fitted(far, params), far) == approx(chances(fitted(frame, params), frame), abs=1e-6)


def test_the_map_tends_to_the_mle():
    frame = table(classes=3)
    likeliest = chances(fitted(frame, {"l2": 0}), frame)
    gaps = [
        abs(chances(fitted(frame, {"prior_variance": v}), frame) - likeliest).max()
        for v in (0.01, 1, 1e2, 1e8)
    ]
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < 1e-7


def test_a_deadline_ends_the_fit_with_warnings():
    model = model_of(LEARNER, replace(training_of(table(), "y"), deadline=0))
    assert [notice.code for notice in model.fit.warnings] == ["time_limit", "not_converged"]


def test_a_penalty_given_twice_is_refused():
    with pytest.raises(ValidationError, match="give one"):
        LEARNER.params(l2=1, prior_variance=1)
