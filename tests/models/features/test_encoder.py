import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from models.features.frames import rows_of_frame
from models.notices import Refusal
from models.scores.linear import LinearScore
from tests.models.frames import rows_of, training_of

WORDS = [
    "free",
    "Free!",
    "prize",
    "a",
    "café",
    "CAFÉ",
    "ｆｕｌｌ",
    "हिन्दी",
    "很喜欢",
    "x_1",
    "it's",
    "\t",
    "",
]


def mixed_table(seed, count=150):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "small": rng.normal(size=count) * 1e-3,
            "far": 1.7e12 + rng.integers(0, 10**6, count),
            "colour": rng.choice(["red", "Red", "green", "BLUE", "blue"], count),
            "shop": [f"s{n}" for n in rng.integers(0, 400, count)],
            "note": [" ".join(rng.choice(WORDS, rng.integers(0, 6))) for _ in range(count)],
            "when": pd.to_datetime(rng.integers(-(10**8), 2 * 10**9, count), unit="s"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1).assign(y=rng.normal(size=count))


def encoded(frame, probe=None, drop_first=False, **options):
    training = training_of(frame, "y", text=["note"], **options)
    encoder = training.encoder(drop_first=drop_first)
    rows = rows_of(frame if probe is None else probe, training.features, training.encoding.ngrams)
    return pd.DataFrame(encoder.standardized(rows).to_dense(), columns=[t.name for t in encoder.terms()])


@pytest.mark.parametrize("seed", range(6))
def test_a_served_row_is_encoded_exactly_as_it_was_in_training(seed):
    frame = mixed_table(seed)
    training = training_of(frame, "y", text=["note"], polynomial=1 + seed % 3, ngrams=1 + seed % 2)
    encoder, ngrams = training.encoder(drop_first=seed > 2), training.encoding.ngrams
    stored = pl.from_pandas(frame.assign(when=(frame.when - pd.Timestamp(0)).dt.total_seconds()))
    in_training = encoder.standardized(rows_of_frame(stored, training.features, ngrams)).to_dense()
    for row in range(0, len(frame), 3):
        served = encoder.standardized(rows_of(frame[row : row + 1], training.features, ngrams))
        assert np.array_equal(served.to_dense()[0], in_training[row])


@pytest.mark.parametrize("seed", range(3))
def test_chunk_size_and_column_order_do_not_matter(seed):
    frame = mixed_table(seed)
    whole = encoded(frame)
    assert encoded(frame[frame.columns[::-1]], chunk_rows=7)[whole.columns].to_numpy() == approx(
        whole.to_numpy(), abs=1e-8
    )


def test_a_weight_of_two_equals_a_repeated_row():
    frame = mixed_table(0)
    weight = np.resize([1, 2, 3], len(frame))
    repeated = encoded(frame.loc[frame.index.repeat(weight)], probe=frame)
    assert encoded(frame, weight=weight).to_numpy() == approx(repeated.to_numpy(), abs=1e-8)


def test_numbers_equal_scikit_learns_pipeline():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(3, 2, (60, 2)), columns=["x", "z"]).mask(rng.random((60, 2)) < 0.1)
    terms = encoded(x.assign(y=0.0), polynomial=2)
    peer = make_pipeline(SimpleImputer(), PolynomialFeatures(2, include_bias=False), StandardScaler())
    assert list(terms) == ["x", "z", "x^2", "x*z", "z^2", "x is missing", "z is missing"]
    assert terms.to_numpy() == approx(np.c_[peer.fit_transform(x), x.isna()])


def test_text_equals_scikit_learns_tf_idf():
    notes = ["Free prize, free entry", "a prize for you", "see you at 5", ""]
    peer = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2)).fit(notes)
    terms = encoded(pd.DataFrame({"note": notes, "y": 0.0}), ngrams=2)
    assert list(terms) == [f"note:{word}" for word in peer.get_feature_names_out()]
    assert terms.to_numpy() == approx(peer.transform(notes).toarray())


def test_levels_merge_by_case_and_the_unseen_count_as_the_average():
    frame = pd.DataFrame({"c": ["b", "B", "B", "a"], "y": 0.0})
    terms = encoded(frame, probe=pd.DataFrame({"c": ["b", "A", "new", None]}))
    assert terms.to_dict("list") == {"c=a": [0, 1, 0.25, 0.25], "c=B": [1, 0, 0.75, 0.75]}


def test_missing_is_a_level_where_training_had_gaps():
    terms = encoded(pd.DataFrame({"c": ["a", "b", None], "y": 0.0}), drop_first=True)
    assert terms.to_dict("list") == {"c=b": [0, 1, 0], "c is missing": [0, 0, 1]}


def test_a_date_gives_a_trend_in_days_a_month_and_a_weekday():
    frame = pd.DataFrame({"d": pd.to_datetime(["1969-12-31", "1970-02-02"]), "y": 0.0})
    assert encoded(frame, standardize=False).to_dict("list") == {
        "d": [-1, 32],
        "d:month=Feb": [0, 1],
        "d:month=Dec": [1, 0],
        "d:weekday=Mon": [0, 1],
        "d:weekday=Wed": [1, 0],
    }


def test_numbers_that_overflow_are_refused_by_name():
    with pytest.raises(Refusal, match='"x"'):
        encoded(pd.DataFrame({"x": [1e200, -1e200], "y": 0.0}))


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_linear_score_equals_its_formula_and_its_explanation(drop_first):
    training = training_of(mixed_table(1), "y", text=["note"], polynomial=2)
    encoder, rows = training.encoder(drop_first=drop_first), rows_of(mixed_table(2), training.features)
    rng = np.random.default_rng(0)
    weights, intercept, output = rng.normal(size=(encoder.width, 3)), rng.normal(size=3), np.arange(150) % 3
    score = LinearScore.of_standardized(encoder, weights, intercept)
    expected = encoder.standardized(rows).to_dense() @ weights + intercept
    why = score.explain(rows, output)
    assert score.scores(rows) == approx(expected)
    assert why.base + sum(why.by_column.values()) == approx(expected[np.arange(150), output])
    assert sum(share for _, share in why.by_word["note"].of_row(4)) == approx(why.by_column["note"][4])
