import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder, PolynomialFeatures

from models.notices import Refusal
from models.scores.linear import LinearScore
from tests.models.learners.class_frames import (
    chances,
    check,
    described,
    drawn,
    fitted,
    mixed_frame,
    rows_for,
    terms_of,
)

EVERY_LIKELIHOOD = {
    "likelihoods": {"flag": "bernoulli", "calls": "multinomial", "mails": "multinomial", "v": "buckets"}
}


def bayes(frame, params=None, **options):
    return fitted("naive_bayes", frame, params, **options)


def close(expected):
    return pytest.approx(np.asarray(expected), abs=1e-9)


@pytest.fixture(params=["ab", "abc"])
def frame(request):
    return mixed_frame(classes=request.param)


@pytest.mark.parametrize("ngrams", [1, 2])
@pytest.mark.parametrize(("likelihood", "peer"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)])
def test_text_equals_scikit_learn(frame, likelihood, peer, ngrams):
    train, test, weight = frame[:150], frame[150:], np.linspace(0.1, 3, 150)
    words = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams)).fit(train.note)
    expected = peer(alpha=0.5).fit(words.transform(train.note), train.y, weight)
    params = {"text": likelihood, "smoothing": 0.5}
    model = bayes(train[["note", "y"]], params, weight=weight, ngrams=ngrams, chunk_rows=40)
    assert isinstance(model.fit.score, LinearScore)
    assert chances(model, test) == close(expected.predict_proba(words.transform(test.note)))


@pytest.mark.parametrize(
    ("columns", "params", "peer"),
    [
        (["u", "v"], {"smoothing": 0}, GaussianNB(var_smoothing=0)),
        (["calls", "mails"], {"numbers": "multinomial"}, MultinomialNB()),
        (["flag"], {"numbers": "bernoulli"}, BernoulliNB()),
    ],
)
def test_numbers_equal_scikit_learn_on_rows_sorted_by_class(frame, columns, params, peer):
    frame, weight = frame.sort_values("y"), np.linspace(0.1, 3, len(frame))
    expected = peer.fit(frame[columns], frame.y, weight).predict_proba(frame[columns])
    assert chances(bayes(frame[[*columns, "y"]], params, weight=weight, chunk_rows=17), frame) == close(
        expected
    )


def test_categories_equal_scikit_learn(frame):
    codes = OrdinalEncoder().fit_transform(frame[["colour"]])
    expected = CategoricalNB().fit(codes, frame.y).predict_proba(codes)
    assert chances(bayes(frame[["colour", "y"]]), frame) == close(expected)


def test_buckets_equal_scikit_learn(frame):
    bins = KBinsDiscretizer(7, encode="ordinal", quantile_method="averaged_inverted_cdf")
    codes = bins.fit_transform(frame[["u", "v"]])
    model = bayes(frame[["u", "v", "y"]], {"numbers": "buckets", "buckets": 7}, chunk_rows=50)
    assert chances(model, frame) == close(CategoricalNB().fit(codes, frame.y).predict_proba(codes))


def test_buckets_tell_a_mostly_zero_column_from_the_rest():
    frame = pd.DataFrame({"gain": [0.0] * 98 + [5, 7], "y": ["a"] * 98 + ["b"] * 2})
    assert list(terms_of(bayes(frame, {"numbers": "buckets"})))[1:] == ["gain=[-inf, 5)", "gain=[5, inf)"]


def test_products_are_gaussian_terms(frame):
    terms = PolynomialFeatures(2, include_bias=False).fit_transform(frame[["u", "v"]])
    expected = GaussianNB(var_smoothing=0).fit(terms, frame.y).predict_proba(terms)
    assert chances(bayes(frame[["u", "v", "y"]], {"smoothing": 0}, polynomial=2), frame) == close(expected)


def test_a_date_is_a_trend_a_month_and_a_weekday(frame):
    days = (frame.when - pd.Timestamp(0)).dt.days
    spelled = pd.DataFrame(
        {"t": days, "m": frame.when.dt.month_name(), "d": frame.when.dt.day_name(), "y": frame.y}
    )
    assert chances(bayes(frame[["when", "y"]]), frame) == close(chances(bayes(spelled), spelled))


def test_smoothing_pulls_a_variance_to_the_pooled_one():
    frame = pd.DataFrame({"x": [0.0, 2, 10, 14, 18, None], "y": list("aabbbb")})
    pooled = (2 + 32) / 5
    variances = np.array([(2 + pooled) / 3, (32 + pooled) / 4])
    model = bayes(frame)
    assert list(described(model)["likelihoods"][0]["variance"].values()) == close(variances)
    joint = np.log([2 / 6, 4 / 6]) + norm.logpdf(6, [1, 14], np.sqrt(variances))
    assert chances(model, pd.DataFrame({"x": [6.0]}))[0] == close(softmax(joint))


@pytest.mark.parametrize("seed", range(5))
def test_shared_variance_equals_its_logistic_form(seed):
    frame = mixed_frame(classes="ab", seed=seed)[["u", "v", "y"]]
    x, groups = frame[["u", "v"]], frame.groupby("y")
    (low, high), variance = groups.mean().to_numpy(), ((x - groups.transform("mean")) ** 2).mean().to_numpy()
    slopes = (high - low) / variance
    intercept = np.log((frame.y == "b").sum() / (frame.y == "a").sum()) - slopes @ (high + low) / 2
    model = bayes(frame, {"shared_variance": True})
    assert isinstance(model.fit.score, LinearScore)
    assert terms_of(model) == pytest.approx(
        {"(intercept)": intercept, "u": slopes[0], "v": slopes[1]}, rel=1e-9
    )
    assert chances(model, frame)[:, 1] == close(expit(x @ slopes + intercept))


@pytest.mark.parametrize("params", [{}, {"shared_variance": True, "text": "bernoulli"}, {"smoothing": 0}])
@pytest.mark.parametrize("column", ["u", "v", "colour", "flag", "when", "note"])
def test_a_missing_cell_is_left_out_of_the_product(frame, params, column):
    params = params | EVERY_LIKELIHOOD
    without = chances(bayes(frame.drop(columns=column), params), frame)
    assert chances(
        bayes(frame, params), frame.assign(**{column: frame[column].mask(frame.y != "")})
    ) == close(without)


def test_a_class_counts_only_its_rows_that_have_the_column():
    frame = pd.DataFrame({"c": ["x", "x", None, "z", None], "y": list("aaabb")})
    odds = (2 / 5 * 1 / 3) / (3 / 5 * 3 / 4)
    assert chances(bayes(frame), frame)[0, 1] == pytest.approx(odds / (1 + odds))


def test_a_word_s_term_is_its_log_ratio():
    frame = pd.DataFrame({"note": ["Drugs! Buy drugs now!", "lunch now"], "y": ["spam", "ham"]})
    assert terms_of(bayes(frame))["note:drugs"] == pytest.approx(np.log(3 / 8) - np.log(1 / 6))
    assert terms_of(bayes(frame, {"text": "bernoulli"}))["note:drugs"] == pytest.approx(2 * np.log(2))
    unsmoothed = terms_of(bayes(frame, {"smoothing": 0}))
    assert (unsmoothed["note:drugs"], unsmoothed["note:now"]) == (None, pytest.approx(np.log(1 / 2)))


@pytest.mark.parametrize("text", ["multinomial", "bernoulli"])
def test_without_smoothing_a_class_is_ruled_out_and_then_all_are(text):
    frame = pd.DataFrame({"note": ["cat", "cat", "dog"], "y": list("aab")})
    model, probe = (
        bayes(frame, {"smoothing": 0, "text": text}),
        pd.DataFrame({"note": ["cat", "dog", "cat dog"]}),
    )
    answer = chances(model, probe)
    assert answer[:2].tolist() == [[1, 0], [0, 1]]
    assert answer[2] == close([2 / 3, 1 / 3])
    doubts = model.fit.score.doubts(rows_for(model, probe))
    assert [(row, notice.code) for row, notice in doubts] == [(2, "all_classes_ruled_out")]


def test_no_other_evidence_outweighs_being_ruled_out():
    frame = pd.DataFrame({"c": list("xxzz"), "u": [0.0, 1, 100, 101], "y": list("aabb")})
    assert chances(bayes(frame, {"smoothing": 0}), pd.DataFrame({"c": ["x"], "u": [1e6]})).tolist() == [
        [1, 0]
    ]


def test_the_map_tends_to_the_mle(frame):
    frame = frame[["u", "flag", "y"]].assign(size=np.where(frame.calls > 1, "many", "few"))
    mle = chances(bayes(frame, {"smoothing": 0}), frame)
    gaps = [
        abs(chances(bayes(frame, weight=np.full(len(frame), n)), frame) - mle).max() for n in (1, 1e2, 1e4)
    ]
    assert gaps[0] > 50 * gaps[1] > 2500 * gaps[2]


@pytest.mark.parametrize("shared", [False, True])
def test_timestamps_lose_no_digits(frame, shared):
    near = frame[["y"]].assign(t=(frame.u * 1e7).round())
    far, params = near.assign(t=near.t + 1.7e12), {"shared_variance": shared}
    assert chances(bayes(far, params, chunk_rows=31), far) == close(chances(bayes(near, params), near))


def test_a_constant_or_empty_column_is_no_evidence(frame):
    plain = frame[["u", "y"]]
    model = bayes(plain.assign(same=0.1, empty=np.nan), weight=np.full(len(frame), 1.0), chunk_rows=31)
    assert chances(model, plain.assign(same=5.0, empty=3.0)) == close(chances(bayes(plain), plain))


def test_samples_give_the_model_back():
    params = EVERY_LIKELIHOOD | {"smoothing": 0.01}
    frame = mixed_frame(600, gaps=0.05)
    model = bayes(frame, params)
    rows, own = drawn(model, 4000, label=2), frame[frame.y == "c"]
    assert set(rows.y) == {"c"}
    for column in ("u", "flag", "calls", "mails"):
        assert rows[column].mean() == pytest.approx(own[column].mean(), abs=0.07 * own[column].std())
    assert rows.v.median() == pytest.approx(own.v.median(), abs=0.2 * own.v.std())
    assert (rows.colour == "blue").mean() == pytest.approx((own.colour.dropna() == "blue").mean(), abs=0.03)
    assert rows.note.str.split().str.len().mean() == pytest.approx(
        own.note.str.split().str.len().mean(), abs=0.2
    )
    dates = pd.to_datetime(rows.when, unit="s")
    assert (dates.dt.month == 2).mean() == pytest.approx((own.when.dropna().dt.month == 2).mean(), abs=0.03)
    assert drawn(model, 5, seed=3).equals(drawn(model, 5, seed=3))
    assert (drawn(model, 4000).y == "a").mean() == pytest.approx((frame.y == "a").mean(), abs=0.03)


def test_bernoulli_samples_hold_each_word_once():
    model = bayes(pd.DataFrame({"note": ["up up", "up down", "x"], "y": list("aab")}), {"text": "bernoulli"})
    words = drawn(model, 3000, label=0).note.str.split()
    assert words.map(lambda text: text.count("up")).mean() == pytest.approx(3 / 4, abs=0.03)


@pytest.mark.parametrize(
    ("params", "options", "named"),
    [
        ({"likelihoods": {"nope": "gaussian"}}, {}, "nope"),
        ({"likelihoods": {"colour": "gaussian"}}, {}, "colour"),
        ({"likelihoods": {"u": "categorical"}}, {}, "types"),
        ({"likelihoods": {"u": "multinomial"}}, {}, "negative"),
        ({"likelihoods": {"calls": "bernoulli"}}, {}, "0 and 1"),
        ({"buckets": 5}, {}, "buckets"),
        ({"numbers": "buckets", "shared_variance": True}, {}, "shared_variance"),
        ({"numbers": "buckets"}, {"polynomial": 2}, "polynomial"),
        ({}, {"memory": 100}, "MB"),
    ],
)
def test_what_cannot_work_is_refused_before_fitting(params, options, named):
    with pytest.raises(Refusal, match=named):
        check("naive_bayes", mixed_frame().drop(columns="when"), params, **options)


def test_numbers_too_large_to_square_are_refused():
    with pytest.raises(Refusal, match='"x" holds numbers too large'):
        bayes(pd.DataFrame({"x": [1e200, -1e200, 1, 2], "y": list("aabb")}))


def test_a_lone_count_column_gets_a_warning():
    model = bayes(mixed_frame()[["calls", "y"]], {"numbers": "multinomial"})
    assert [(warning.code, warning.column) for warning in model.fit.warnings] == [("lone_count", "calls")]
