import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from models.notices import Refusal
from models.scores.linear import LinearScore
from tests.models.frames import training_of
from tests.models.learners.class_frames import chances, check, described, drawn, fitted, mixed_frame, terms_of

both_covariances = pytest.mark.parametrize("covariance", ["shared", "per_class"])


def gda(frame, covariance="shared", shrinkage=0, **options):
    return fitted("gda", frame, {"covariance": covariance, "shrinkage": shrinkage}, **options)


def close(expected):
    return pytest.approx(np.asarray(expected), abs=1e-9)


def textbook(x, y, weight, covariance, shrinkage):
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    groups = [(x[y == label], weight[y == label]) for label in np.unique(y)]
    shares = np.array([own.sum() for _, own in groups]) / weight.sum()
    matrices = np.array([np.cov(rows.T, aweights=own, bias=True) for rows, own in groups])
    if covariance == "shared":
        matrices[:] = np.tensordot(shares, matrices, 1)
    densities = [
        multivariate_normal.logpdf(
            x, np.average(rows, 0, own), (1 - shrinkage) * matrix + shrinkage * np.diag(matrix.diagonal())
        )
        for (rows, own), matrix in zip(groups, matrices, strict=True)
    ]
    return softmax(np.log(shares) + np.transpose(densities), axis=1)


@pytest.fixture(params=["ab", "abc"])
def frame(request):
    return mixed_frame(classes=request.param)[["u", "v", "calls", "y"]]


def test_shared_equals_scikit_learn(frame):
    x = frame.drop(columns="y")
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(x, frame.y)
    model = gda(frame.sort_values("y"), chunk_rows=17)
    assert isinstance(model.fit.score, LinearScore)
    assert not model.fit.warnings
    assert chances(model, frame) == close(peer.predict_proba(x))
    fit = described(model)
    assert np.array(fit["covariance"]) == pytest.approx(peer.covariance_)
    assert np.array([list(term["mean"].values()) for term in fit["means"]]) == pytest.approx(peer.means_.T)
    if len(peer.classes_) == 2:
        assert list(terms_of(model).values()) == pytest.approx([*peer.intercept_, *peer.coef_[0]])


@both_covariances
@pytest.mark.parametrize("shrinkage", [0, 0.3, 1])
def test_mixed_columns_with_gaps_equal_the_formula(covariance, shrinkage):
    frame = mixed_frame(900, "ab", gaps=0.1).drop(columns=["note", "flag"]).replace({"amber": "red"})
    # The formula needs every level in every class, and only one class has dates in April.
    frame["when"] = frame.when.mask(frame.when.dt.month == 4)
    weight = np.linspace(0.2, 3, len(frame))
    training = training_of(frame, "y", weight=weight, polynomial=2)
    x = training.encoder(drop_first=True).encode(next(iter(training.examples)).rows).to_dense()
    model = gda(frame, covariance, shrinkage, weight=weight, polynomial=2, chunk_rows=130)
    assert chances(model, frame) == close(textbook(x, frame.y.to_numpy(), weight, covariance, shrinkage))


@both_covariances
def test_dependent_and_constant_columns_change_nothing_and_are_named(frame, covariance):
    wide = frame.assign(kelvin=frame.u + 273.15, same=0.1)
    model = gda(wide, covariance)
    assert chances(model, wide) == close(chances(gda(frame, covariance), frame))
    (warning,) = model.fit.warnings
    assert '"u", "kelvin", "same"' in warning.message
    assert model.fit.diagnostics == {"terms": 5, "rank": 3, "singular": True}
    gapped = frame.assign(other=frame.u**3)
    gapped.loc[gapped.index[::4], ["u", "other"]] = np.nan
    assert 'the gaps in "u", "other" come together' in gda(gapped, covariance).fit.warnings[0].message


@both_covariances
def test_a_column_that_gives_the_class_away_is_used(frame, covariance):
    told = frame.assign(code=frame.y.str.upper())
    model = gda(told, covariance)
    assert (np.array(model.target.classes)[chances(model, told).argmax(axis=1)] == told.y).all()
    assert any(warning.column == "code" for warning in model.fit.warnings)


def test_a_class_of_one_row_gets_half_the_pooled_variance():
    frame = pd.DataFrame({"x": [0.0, 2, 4, 10], "y": list("aaab")})
    model, pooled = gda(frame, "per_class"), 8 / 4
    joint = [
        np.log(3) + multivariate_normal.logpdf(7, 2, 8 / 3),
        multivariate_normal.logpdf(7, 10, pooled / 2),
    ]
    assert chances(model, pd.DataFrame({"x": [7.0]}))[0] == close(softmax(joint))
    assert 'within "b"' in model.fit.warnings[0].message


@both_covariances
def test_timestamps_lose_no_digits(frame, covariance):
    near = frame.assign(u=(frame.u * 1e7).round())
    far = near.assign(u=near.u + 1.7e12)
    assert chances(gda(far, covariance, chunk_rows=31), far) == close(chances(gda(near, covariance), near))


@both_covariances
def test_no_columns_give_the_prior(covariance):
    frame = pd.DataFrame({"y": list("aab")})
    assert chances(gda(frame, covariance, "auto"), frame)[0] == close([2 / 3, 1 / 3])


@both_covariances
def test_auto_shrinks_few_independent_rows_and_not_many_correlated_ones(covariance):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    wide = pd.DataFrame(rng.normal(0.5 * y[:60, None], size=(60, 40))).add_prefix("x")
    assert gda(wide.assign(y=y[:60].astype(str)), covariance, "auto").fit.params["shrinkage"] >= 0.4
    common = rng.normal(size=2000)
    narrow = pd.DataFrame({"u": common, "v": common + 0.1 * rng.normal(y), "y": y.astype(str)})
    assert gda(narrow, covariance, "auto", chunk_rows=300).fit.params["shrinkage"] == 0


def test_samples_keep_the_class_s_means_shares_and_correlations():
    frame = mixed_frame(900).drop(columns="note")
    frame["u"] += 2 * (frame.colour == "red")
    own, rows = frame[frame.y == "b"], drawn(gda(frame, "per_class"), 6000, label=1)

    def encoded(table):
        return table[["u", "v", "calls"]].assign(red=table.colour == "red").astype(float)

    assert (abs(encoded(rows).mean() - encoded(own).mean()) < 0.06 * encoded(own).std()).all()
    assert encoded(rows).std().to_numpy() == pytest.approx(encoded(own).std().to_numpy(), rel=0.05)
    assert encoded(rows).corr().to_numpy() == pytest.approx(encoded(own).corr().to_numpy(), abs=0.05)
    assert set(pd.to_datetime(rows.when, unit="s").dt.month) == set(own.when.dt.month)


def test_text_and_too_many_terms_are_refused():
    with pytest.raises(Refusal, match='"note" is text'):
        check("gda", mixed_frame())
    with pytest.raises(Refusal, match="covariance of"):
        check("gda", mixed_frame().drop(columns="note"), memory=1 << 20, polynomial=5)
