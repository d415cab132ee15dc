"""Runs of characters as terms of a text."""

import numpy as np
import pandas as pd
import pytest
import scipy
from pytest import approx
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

from models.feedback import revise
from models.learners.weightiest import describe_weightiest
from models.notices import Unsupported
from models.prediction.doubts import doubts_of
from models.prediction.reading import RowReader
from tests.models.training.tables import predictions, trained

STEMS = {
    "billing": ["invoic", "refund", "charg"],
    "login": ["password", "lock"],
    "post": ["deliver", "track"],
}


def tickets(count, seed):
    """A ticket names its topic by a stem, whose ending it may never have had before."""
    rng, letters = np.random.default_rng(seed), list("aeginrst")
    topics = rng.choice(list(STEMS), count)
    notes = [
        f"my {rng.choice(STEMS[t])}{''.join(rng.choice(letters, 3))} is {rng.choice(['odd', 'late'])}"
        for t in topics
    ]
    return pd.DataFrame({"note": notes, "y": topics})


def runs(text):
    padded = [f"[{word}]" for word in text.split()]
    return [word[at : at + n] for word in padded for n in (2, 3, 4, 5) for at in range(len(word) - n + 1)]


def fit(algorithm, **request):
    return trained(tickets(150, 0), "y", algorithm, text=["note"], **{"validation": "none"} | request)


@pytest.mark.parametrize(
    ("algorithm", "params", "vectorizer", "peer"),
    [
        ("logistic_regression", {"l2": 0.5}, TfidfVectorizer, LogisticRegression(tol=1e-10)),
        ("naive_bayes", {}, CountVectorizer, MultinomialNB()),
    ],
)
def test_they_equal_scikit_learn_with_words_and_runs_side_by_side(algorithm, params, vectorizer, peer):
    seen, later = tickets(150, 0), tickets(20, 1)
    vectorizers = [vectorizer(analyzer=analyzer).fit(seen.note) for analyzer in (str.split, runs)]
    terms = [scipy.sparse.hstack([v.transform(frame.note) for v in vectorizers]) for frame in (seen, later)]
    said = predictions(fit(algorithm, params=params, characters=True), later)
    assert said.probabilities == approx(peer.fit(terms[0], seen.y).predict_proba(terms[1]), abs=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("logistic_regression", {"l2": 0.1}),
        ("naive_bayes", {"text": "bernoulli"}),
        ("svm", {"kernel": "rbf"}),
    ],
)
def test_an_explanation_names_whole_words_known_or_not(algorithm, params):
    model = fit(algorithm, params=params, characters=True, ngrams=2)
    rows = pd.DataFrame({"note": ["my pasword is is odd qqq", None, "qqq"]})
    said = predictions(model, rows, explain=True)
    words = [dict(said.explanation.by_word["note"].of_row(row)) for row in range(3)]
    assert {"pasword", "my", "is", "is odd"} <= set(words[0]) <= {"pasword", "my", "is", "odd", "is odd"}
    assert max(words[0], key=words[0].get) == "pasword"
    assert words[1:] == [{}, {}]
    if algorithm != "naive_bayes":  # There, the absent words count too.
        assert sum(words[0].values()) == approx(said.explanation.by_column["note"][0])


def test_auto_tries_them_unless_told_and_keeps_them_only_if_they_help():
    model, later = fit("auto"), tickets(100, 1)
    assert (model.encoding.characters, model.encoding.ngrams) == (True, 2)
    assert (np.array(model.target.classes)[predictions(model, later).classes] == later.y).all()
    told = fit("auto", characters=False, ngrams=1).assessment.leaderboard
    assert {(entry["characters"], entry["ngrams"]) for entry in told} == {(False, 1)}
    plain = tickets(150, 0).assign(note=lambda frame: "it is about " + frame.y)
    model = trained(plain, "y", text=["note"], validation="none")
    assert (model.encoding.characters, model.encoding.ngrams) == (False, 1)
    assert model.fit.score.encoder.width == 6


def test_a_text_of_unknown_words_is_still_doubted():
    model = fit("logistic_regression", params={"l2": 1}, characters=True)
    ((_, notice),) = doubts_of(model, RowReader.of(model).read([{"note": "pasword"}]).rows)
    assert (notice.code, "runs of characters" in notice.message) == ("no_known_words", True)


@pytest.mark.parametrize("algorithm", ["logistic_regression", "naive_bayes", "svm", "perceptron"])
def test_learning_a_word_carries_over_to_its_misspelling(algorithm):
    model, probe = fit(algorithm, characters=True), pd.DataFrame({"note": ["regain entrance"]})
    for label in ("login", "post"):
        learned = revise(model, [{"note": "regainn entranse", "y": label}] * 5, forget=False).model
        assert learned.target.classes[predictions(learned, probe).classes[0]] == label


def test_an_svms_step_is_passive_aggressive():
    frame = tickets(150, 0).query("y != 'post'")
    model, row = trained(frame, "y", "svm", text=["note"], validation="none"), frame[:1]
    wrong = row.assign(y="login" if row.y.item() == "billing" else "billing")
    sign, before = 1 if wrong.y.item() == "login" else -1, predictions(model, row).score[0]
    after = predictions(revise(model, wrong.to_dict("records"), forget=False).model, row).score[0]
    assert after == approx(before + sign * min(1 - sign * before, 2))
    with pytest.raises(Unsupported, match="naive_bayes"):
        revise(model, row.to_dict("records"), forget=True)


@pytest.mark.parametrize("algorithm", ["logistic_regression", "naive_bayes"])
def test_the_weightiest_words_are_common_ones_that_tell(monkeypatch, algorithm):
    frame = tickets(150, 0).assign(note=lambda frame: frame.note + " on " + frame.y)
    model = trained(frame, "y", algorithm, text=["note"], validation="none")
    terms = describe_weightiest(model, 3)["terms"]
    assert [(t["class"], t["level"]) for t in terms if not t["columns"] or t["centred"] > 0] == [
        (label, level) for label in STEMS for level in (None, label)
    ]
    assert len(terms) == 3 * 4
    monkeypatch.setattr("models.learners.weightiest.MOST_UNKNOWNS", 10)
    assert describe_weightiest(model, 3)["terms"] == terms
