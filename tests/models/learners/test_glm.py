"""Log-link models, sandwich errors and the lasso, against statsmodels and scikit-learn."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from sklearn.linear_model import ElasticNet, LogisticRegression, TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from models.feedback import revise
from models.learners.table import LEARNERS
from models.notices import Refusal
from models.packing import pack, unpack
from models.prediction.predictions import Options
from models.prediction.predictor import Predictor
from tests.models.training.tables import planned, predictions, splits_of, trained, warned

FEATURES = ["age", "power", "zone"]
FAMILIES = {
    "claims": ({"family": "poisson"}, sm.families.Poisson(), 1),
    "severity": ({"family": "gamma"}, sm.families.Gamma(sm.families.links.Log()), 2),
    "cost": ({"family": "tweedie", "power": 1.6}, sm.families.Tweedie(var_power=1.6), 1.6),
}


@cache
def policies(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.integers(18, 80, rows) + 1000, "power": rng.gamma(4, 20, rows).round(1)})
    frame = frame.assign(
        zone=rng.choice(["east", "north", "west"], rows), years=rng.uniform(0.1, 1, rows).round(3)
    )
    claims = rng.poisson(
        frame.years * np.exp(20.5 - 0.02 * frame.age + 0.004 * frame.power + (frame.zone == "west"))
    )
    severity = rng.gamma(2, np.exp(6 + 0.005 * frame.power)).round(2)
    frame = frame.assign(claims=claims, severity=severity, cost=claims * severity, agent=np.arange(rows) % 40)
    return frame.assign(
        any=np.where(claims > 0, "yes", "no"),
        band=np.array(list("abc"))[claims.clip(max=2)],
        w=rng.integers(1, 4, rows),
    )


def design(frame):
    terms = pd.get_dummies(frame[FEATURES], prefix_sep="=", drop_first=True, dtype=float)
    return pd.concat([pd.Series(1.0, frame.index, name="(intercept)"), terms], axis=1)


def fit(target, algorithm, frame=None, **request):
    request = {"features": FEATURES, "validation": "none"} | request
    return unpack(pack(trained(policies() if frame is None else frame, target, algorithm, **request)))


def terms(model, field="coefficient", of="terms"):
    return [getattr(term, field) for term in LEARNERS[model.algorithm].describe(model)[of]]


@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize(
    "extra", [{}, {"exposure": "years", "weight": "w"}], ids=["plain", "exposure, weights"]
)
def test_each_family_equals_statsmodels(target, extra):
    frame, (params, family, _) = policies(), FAMILIES[target]
    given = {"exposure": frame.years, "freq_weights": frame.w} if extra else {}
    peer = sm.GLM(frame[target], design(frame), family, **given).fit(tol=1e-13)
    model = fit(target, "glm", params=params, chunk_rows=400, **extra)
    assert terms(model) == approx(peer.params.tolist(), rel=1e-6, abs=1e-7)
    assert terms(model, "std_error") == approx(peer.bse.tolist(), rel=1e-5)
    assert terms(model, "p_value") == approx(peer.pvalues.tolist(), rel=1e-3)
    assert terms(model, "relativity")[1:] == approx(np.exp(peer.params[1:]).tolist(), rel=1e-6)
    assert predictions(model, frame[:9]).score == approx(peer.fittedvalues[:9], rel=1e-6)
    found = model.fit.diagnostics
    assert (found["deviance"], found["null_deviance"]) == approx(
        (peer.deviance, peer.null_deviance), rel=1e-6
    )
    assert fit(target, "glm").fit.params["family"] == params["family"]


@pytest.mark.parametrize("target", FAMILIES)
def test_the_ridge_equals_scikit_learn_and_the_lasso_meets_its_conditions(target):
    frame, (params, _, power) = policies().assign(age=lambda frame: frame.age - 1050), FAMILIES[target]
    x, y = pd.get_dummies(frame[FEATURES], dtype=float), frame[target]
    peer = TweedieRegressor(
        power=power, alpha=50 / len(x), link="log", solver="newton-cholesky", tol=1e-12
    ).fit(x, y)
    ridge = fit(target, "glm", frame, params=params | {"l2": 50}, standardize=False)
    assert terms(ridge) == approx([peer.intercept_, *peer.coef_], abs=1e-6)
    lasso = fit(target, "glm", frame, params=params | {"l1": 80}, standardize=False)
    mean, weights = predictions(lasso, frame).score, np.array(terms(lasso)[1:])
    pull = 2 * ((y - mean) * mean ** (1 - power)) @ x
    assert pull[weights != 0].to_numpy() == approx(80 * np.sign(weights[weights != 0]), rel=1e-4)
    assert 0 < np.abs(pull[weights == 0]).max() <= 80
    assert set(terms(lasso, "p_value")) == {None}


ERRORS = [
    ("robust", {"cov_type": "HC0"}),
    ({"cluster": "agent"}, {"cov_type": "cluster", "cov_kwds": {"groups": policies().agent}}),
]


@pytest.mark.parametrize(("errors", "options"), ERRORS, ids=["robust", "clustered"])
@pytest.mark.parametrize(
    "case", ["least squares", "weighted", "logistic", "poisson", "gamma", "three classes"]
)
def test_sandwich_errors_equal_statsmodels(case, errors, options):
    frame, x = policies(), design(policies())
    peer, target, algorithm, request = {
        "least squares": lambda: (sm.OLS(frame.cost, x), "cost", "linear_regression", {}),
        "weighted": lambda: (
            sm.WLS(frame.cost, x, frame.years),
            "cost",
            "linear_regression",
            {"weight": "years"},
        ),
        "logistic": lambda: (
            sm.Logit(frame.claims > 0, x),
            "any",
            "logistic_regression",
            {"params": {"l2": 0}},
        ),
        "poisson": lambda: (
            sm.GLM(frame.claims, x, sm.families.Poisson(), exposure=frame.years),
            "claims",
            "glm",
            {"exposure": "years"},
        ),
        "gamma": lambda: (sm.GLM(frame.severity, x, FAMILIES["severity"][1]), "severity", "glm", {}),
        "three classes": lambda: (
            sm.MNLogit(frame.band, x),
            "band",
            "logistic_regression",
            {"params": {"l2": 0}},
        ),
    }[case]()
    model = fit(target, algorithm, errors=errors, chunk_rows=400, **request)
    found, of = peer.fit(**options), "contrasts" if case == "three classes" else "terms"
    assert terms(model, "std_error", of) == approx(np.ravel(found.bse, "F"), rel=1e-5)
    assert terms(model, "p_value", of) == approx(np.ravel(found.pvalues, "F"), rel=1e-3)
    assert "plain_errors" not in warned(model)


def test_class_weights_get_robust_errors_unasked():
    frame = policies()
    weights = np.where(frame.claims > 0, 9, 1)
    peer = sm.GLM(frame.claims > 0, design(frame), sm.families.Binomial(), var_weights=weights).fit(
        cov_type="HC0"
    )
    model = fit("any", "logistic_regression", params={"l2": 0}, class_weight={"yes": 9})
    assert terms(model, "std_error") == approx(peer.bse.tolist(), rel=1e-5)
    assert (model.fit.diagnostics["errors"], model.fit.diagnostics["likelihood_ratio_p_value"]) == (
        "robust",
        None,
    )


def test_plain_errors_that_are_likely_wrong_are_warned_of_with_their_remedy():
    def remedies(*arguments, **request):
        model = fit(*arguments, **request)
        return [n.remedy.set for n in (*model.warnings, *model.fit.warnings) if n.code == "plain_errors"]

    assert remedies("cost", "linear_regression", validation={"group": "agent"}) == [
        {"errors": {"cluster": "agent"}}
    ]
    assert remedies("cost", "linear_regression", validation={"group": "agent"}, errors="robust")
    grouped = fit("cost", "additive", params={"pairs": 0}, validation={"group": "agent", "folds": 2})
    assert "plain_errors" in {notice.code for notice in grouped.warnings}
    assert remedies("cost", "linear_regression", weight="years") == [{"errors": "robust"}]
    assert remedies("cost", "glm", params={"family": "poisson"}) == [{"errors": "robust"}]
    assert remedies("cost", "linear_regression", weight="years", errors="plain") == []
    assert remedies("cost", "linear_regression", weight="w") == []
    assert remedies("cost", "linear_regression", weight="years", params={"l2": 1}) == []


def records(frame):
    return frame.to_dict("records")


def test_after_learning_plain_errors_do_not_take_the_place_of_robust_ones():
    learned = revise(fit("cost", "linear_regression", errors="robust"), records(policies()[:2]), forget=False)
    assert set(terms(learned.model, "std_error")) == {None}


@pytest.mark.parametrize(
    ("algorithm", "target", "params"),
    [
        ("linear_regression", "cost", {}),
        ("linear_regression", "cost", {"l2": 5}),
        ("glm", "claims", {}),
        ("logistic_regression", "any", {"l2": 1}),
    ],
)
def test_a_reference_changes_what_is_shown_and_no_prediction(algorithm, target, params):
    plain, named = (
        fit(target, algorithm, params=params, **more) for more in ({}, {"reference": {"zone": "WEST"}})
    )
    probe = pd.DataFrame({"age": 0, "power": 0, "zone": ["west", "east", "north"]})
    assert predictions(named, policies()).score == approx(predictions(plain, policies()).score, rel=1e-6)
    scores = predictions(plain, probe).score
    scores = np.log(scores) if algorithm == "glm" else scores
    shown = dict(zip(terms(named, "term"), terms(named), strict=True))
    assert [shown["(intercept)"], shown["zone=east"], shown["zone=north"]] == approx(
        [scores[0], *(scores[1:] - scores[0])], rel=1e-5
    )
    assert terms(named, "against")[1:] == ["one unit less"] * 2 + ["zone=west"] * (3 if params else 2)
    assert terms(plain, "against")[-1] == ("the mean of the levels" if params else "zone=east")


def test_a_rare_first_level_gets_a_suggestion_and_an_empty_one_a_warning():
    frame = policies().copy()
    frame.loc[frame.index[frame.claims == 0][:10], "zone"] = "abroad"
    commonest = frame.zone.mode()[0]
    assert warned(fit("claims", "glm", frame))["rare_reference"].remedy.set == {
        "reference": {"zone": commonest}
    }
    model = fit("claims", "glm", frame, reference={"zone": commonest})
    assert [notice.code for notice in (*model.warnings, *model.fit.warnings)] == ["partial_separation"]
    assert [error is None for error in terms(model, "std_error")] == [False] * 3 + [True] + [False] * 2


@pytest.mark.parametrize(
    ("algorithm", "target"),
    [("glm", "claims"), ("glm", "cost"), ("additive", "claims"), ("additive", "cost")],
)
def test_an_exposure_multiplies_the_mean_and_is_one_where_it_is_absent(algorithm, target):
    model = fit(target, algorithm, exposure="years", validation={"folds": 2})
    row, predictor = {"age": 1040, "power": 80.0, "zone": "west"}, Predictor(model)
    reading = predictor.reader.read([row, row | {"years": 1}, row | {"years": 0.25}])
    absent, whole, quarter = next(predictor.answers(reading, Options(explain=True, coverage=0.9)))
    assert [absent.prediction, 4 * quarter.prediction] == approx([whole.prediction] * 2)
    assert whole.prediction == approx(np.exp(1.02) * (1 if target == "claims" else 1200), rel=0.25)
    assert not absent.warnings
    assert {part.feature: part.factor for part in quarter.explanation.contributions}["years"] == approx(0.25)
    assert 0 <= quarter.interval[0] < quarter.prediction < quarter.interval[1]
    assert predictor.scorer.answer([1040.0, 80.0, 0.25, "west"]).prediction == approx(quarter.prediction)
    with pytest.raises(Refusal, match='Row 2, column "years": an exposure must be above 0'):
        predictor.reader.read([row, row | {"years": 0}])


def test_held_out_deviance_equals_scikit_learns_beside_a_single_rate():
    frame, request = policies(), {"params": FAMILIES["cost"][0], "exposure": "years", "features": FEATURES}
    said = pd.Series(0.0, frame.index)
    for seen, held in splits_of(frame, "cost", "glm", **request):
        said[held] = predictions(fit("cost", "glm", frame.iloc[seen], **request), frame.iloc[held]).score
    metrics = trained(frame, "cost", "glm", **request).assessment.metrics
    single = sm.GLM(frame.cost, np.ones(len(frame)), FAMILIES["cost"][1], exposure=frame.years).fit(tol=1e-12)
    assert metrics["deviance"] == approx(mean_tweedie_deviance(frame.cost, said, power=1.6), rel=1e-4)
    assert metrics["baseline"]["deviance"] == approx(single.deviance / len(frame))


@pytest.mark.parametrize(
    ("algorithm", "params"), [("glm", {}), ("glm", {"l1": 5, "l2": 1}), ("additive", {"pairs": 0})]
)
def test_learning_comes_near_a_refit_and_forgetting_undoes_it(algorithm, params):
    frame, request = policies(), {"params": params, "exposure": "years"}
    first, refit = (
        predictions(fit("claims", algorithm, rows, **request), frame).score for rows in (frame[:700], frame)
    )
    learned = revise(
        fit("claims", algorithm, frame[:700], **request), records(frame[700:]), forget=False
    ).model
    assert np.abs(predictions(learned, frame).score - refit).mean() < np.abs(first - refit).mean() / 3
    back = revise(unpack(pack(learned)), records(frame[700:]), forget=True)
    assert predictions(back.model, frame).score == approx(first, rel=1e-4)
    assert not back.exact

    row = records(frame[:1])[0]
    with pytest.raises(Refusal, match="cannot have learned"):
        revise(learned, [row | {"claims": 10 * int(frame.claims.sum())}], forget=True)
    odd = revise(learned, [row | {"zone": "new"}, row | {"years": None}], forget=False)
    assert odd.model.rows == learned.rows + 1
    assert {notice.code for notice in odd.warnings} == {
        "rows_left_out",
        *["unseen_level"] * (algorithm == "glm"),
    }


@pytest.mark.parametrize("target", ["claims", "cost"])
@pytest.mark.parametrize("more", [{"task": "regression"}, {"exposure": "years"}])
def test_auto_takes_a_log_link_for_counts_and_for_amounts_that_are_mostly_zero(target, more):
    model = fit(target, "auto", **more)
    assert (model.fit.params["family"], model.fit.score.link) == (FAMILIES[target][0]["family"], "log")


@pytest.mark.parametrize(
    ("target", "algorithm", "request_", "cause"),
    [
        ("claims", "glm", {"params": {"family": "gamma"}}, "falls to 0"),
        ("claims", "linear_regression", {"exposure": "years"}, "needs a log link"),
        ("any", "auto", {"exposure": "years", "task": "classification"}, "needs a log link"),
        ("cost", "glm", {"exposure": "claims"}, "falls to 0"),
        ("cost", "glm", {"exposure": "power"}, "feature too"),
        ("cost", "glm", {"reference": {"zone": "south"}}, "no level"),
        ("cost", "glm", {"reference": {"age": 1020}}, "no category"),
        ("any", "svm", {"reference": {"zone": "west"}}, "is for linear_regression"),
        ("any", "logistic_regression", {"errors": "robust"}, "without a penalty"),
        ("cost", "glm", {"errors": {"cluster": "cost"}}, "other than the target"),
    ],
)
def test_what_cannot_hold_is_refused_before_any_work(target, algorithm, request_, cause):
    with pytest.raises(Refusal, match=cause):
        planned(policies(), target, algorithm, features=FEATURES, **request_)


def wide(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return x, x.iloc[:, :5].sum(axis=1) + rng.normal(size=rows)


@pytest.mark.parametrize(("columns", "l2", "intercept"), [(150, 0, True), (150, 10, False), (1100, 3, True)])
def test_the_lasso_and_the_elastic_net_equal_scikit_learn(columns, l2, intercept):
    x, y = wide(80, columns)
    peer = ElasticNet(
        (20 + 2 * l2) / 160, l1_ratio=20 / (20 + 2 * l2), fit_intercept=intercept, tol=1e-13, max_iter=10**5
    ).fit(x + 1, y)
    params = {"l1": 20, "l2": l2, "intercept": intercept}
    model = fit(
        "y", "linear_regression", (x + 1).assign(y=y), features=None, params=params, standardize=False
    )
    assert terms(model)[-columns:] == approx(peer.coef_.tolist(), abs=1e-6)
    assert predictions(model, x[:5]).score == approx(peer.predict(x[:5]), abs=1e-5)
    assert model.fit.diagnostics["terms_kept"] == np.count_nonzero(peer.coef_)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_the_logistic_lasso_equals_scikit_learn(cuts):
    x, score = wide(200, 30)
    y = np.array(list("abc"))[np.digitize(score, cuts)]
    peer = LogisticRegression(l1_ratio=1, C=1 / 4, solver="saga", tol=1e-9, max_iter=10**5).fit(x, y)
    model = fit("y", "logistic_regression", x.assign(y=y), features=None, params={"l1": 4}, standardize=False)
    assert predictions(model, x).probabilities == approx(peer.predict_proba(x), abs=1e-4)
    assert (model.fit.params["l2"], model.fit.diagnostics["converged"]) == (0, True)


def test_a_lasso_learns_and_forgets_exactly():
    x, y = wide(90, 40)
    frame, request = x.assign(y=y), {"features": None, "params": {"l1": 20}}
    learned = revise(fit("y", "linear_regression", frame[:60], **request), records(frame[60:]), forget=False)
    assert terms(learned.model) == approx(terms(fit("y", "linear_regression", frame, **request)), abs=1e-6)
    assert learned.exact


@pytest.mark.parametrize("classes", [False, True])
def test_auto_finds_a_few_true_terms_among_many(classes):
    (x, y), (later, truth) = wide(150, 200), wide(500, 200, 1)
    model = fit("y", "auto", x.assign(y=np.where(y > 0, "yes", "no") if classes else y), features=None)
    assert model.fit.params["l1"] > 0
    assert np.corrcoef(predictions(model, later).score, truth)[0, 1] > 0.8
