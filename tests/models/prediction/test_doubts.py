from functools import cache

import msgspec
import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from pytest import approx
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from models.export.document import export_json, import_json
from models.feedback import revise
from models.prediction.predictor import Predictor
from models.prediction.row_scorer import scoring_order
from tests.models.prediction.test_predictions import answers_of, chances
from tests.models.training.tables import overlapping, predictions, trained

ABC = list("abc")
USUAL = {"a": 0.1, "b": 0.2, "c": 0.3}


def quickly(frame, target, algorithm, **request):
    return trained(frame, target, algorithm, validation="none", **request)


def warnings_of(model, record):
    """Where the one-row scorer answers at all, it must say what the batch says."""
    (answer,) = answers_of(model, [record])
    if scorer := Predictor(model).scorer:
        quick = scorer.answer([record.get(column.name) for column in scoring_order(model.features)])
        assert quick is None or list(quick.warnings) == list(answer.warnings)
    return [(warning.code, warning.column) for warning in answer.warnings]


def as_first_released(model):
    return replace(model, extents={}, answer_rules=1, assessment=replace(model.assessment, slopes={}))


@pytest.mark.parametrize(
    ("target", "algorithm", "params"),
    [
        ("amount", "linear_regression", {}),
        ("y", "logistic_regression", {}),
        ("y", "naive_bayes", {}),
        ("y", "naive_bayes", {"numbers": "buckets"}),
        ("y", "gda", {"covariance": "per_class"}),
        ("y", "svm", {"kernel": "rbf"}),
        ("y", "perceptron", {}),
    ],
)
def test_a_far_number_is_named_and_ordinary_rows_are_not(target, algorithm, params):
    model = quickly(overlapping(150, classes=3), target, algorithm, features=ABC, params=params)
    fresh = overlapping(500, seed=1)[ABC].to_dict("records")
    for version in (model, import_json(export_json(model)), as_first_released(model)):
        assert not any(answer.warnings for answer in answers_of(version, fresh))
        for far in (100.0, -100.0):
            assert warnings_of(version, USUAL | {"b": far}) == [("out_of_range", "b")]


@cache
def bills():
    frame = pd.DataFrame({"bill": np.linspace(20, 120, 40), "y": np.arange(40.0) % 7})
    return quickly(frame, "y", "linear_regression", chunk_rows=7)


@pytest.mark.parametrize(("bill", "far"), [(-80.1, True), (-80, False), (220, False), (220.1, True)])
def test_far_is_the_width_of_the_range_beyond_either_end(bill, far):
    assert bool(warnings_of(bills(), {"bill": bill})) == far


def test_the_range_follows_feedback():
    row = {"bill": 5000.0, "y": 1.0}
    learned = revise(bills(), [row], forget=False).model
    assert warnings_of(learned, {"bill": 7070.0}) == []
    assert revise(learned, [row], forget=True).model.extents == bills().extents


def test_an_older_version_with_no_range_does_not_take_one_from_feedback():
    older = replace(as_first_released(bills()), profiles={})
    learned = revise(older, [{"bill": 20.0, "y": 1.0}] * 10, forget=False).model
    assert warnings_of(learned, {"bill": 120.0}) == []


def test_a_far_date_is_named():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "y": np.arange(60.0)})
    model = quickly(frame, "y", "linear_regression", params={"l2": 1})
    assert warnings_of(model, {"day": "2024-03-20"}) == []
    assert warnings_of(model, {"day": "2204-03-20"}) == [("out_of_range", "day")]


@cache
def tickets():
    rng = np.random.default_rng(0)
    topic = rng.integers(6, size=180)
    notes = [f"my w{t} w{rng.integers(12)}" for t in topic]
    return pd.DataFrame({"note": notes, "y": [f"t{t}" for t in topic], "hour": rng.normal(topic, 2)})


@pytest.mark.parametrize("algorithm", ["naive_bayes", "logistic_regression", "svm"])
def test_a_text_with_no_known_word_is_named_and_rules_no_class_out(algorithm):
    model = trained(tickets(), "y", algorithm, text=["note"], features=["note"])
    for note in ("wo bleibt sie", "?!"):
        assert warnings_of(model, {"note": note}) == [("no_known_words", "note")]
    assert warnings_of(model, {"note": "wo w1"}) == []
    assert warnings_of(model, {}) == [("missing_value", "note")]
    records = [{"note": "wo bleibt sie"}, {}, {"note": "my w1 w1"}]
    assert [len(answer.plausible) for answer in answers_of(model, records, coverage=0.6)] == [6, 6, 1]
    (before,) = answers_of(as_first_released(model), records[:1], coverage=0.6)
    assert (len(before.plausible), before.warnings[0].code) == (1, "no_known_words")


def test_a_learned_word_is_known():
    model = quickly(tickets(), "y", "naive_bayes", text=["note"], features=["note"])
    learned = revise(model, [{"note": "wo", "y": "t1"}], forget=False).model
    assert warnings_of(learned, {"note": "wo bleibt sie"}) == []


def test_an_unlikely_label_does_not_stand_alone():
    frame = tickets().assign(kind=tickets().y.str.upper())
    model = trained(frame, "y", "naive_bayes", features=["kind"])
    (answer,) = answers_of(model, [{"kind": "new"}], coverage=0.7)
    shares = frame.y.value_counts(normalize=True)
    assert shares[answer.plausible].sum() >= 0.7 > shares[answer.plausible[:-2]].sum()


def gapped(gaps, column="c"):
    """The rows that lack the column are all of one class, whatever else they hold."""
    frame = overlapping(600)
    frame.loc[: gaps - 1, [column, "y"]] = [None, "n"]
    return frame


@pytest.mark.parametrize("column", ["c", "shade"])
def test_a_gap_that_few_rows_had_is_named(column):
    row = USUAL | {"shade": "red", column: None}
    few, many, none = (
        quickly(gapped(gaps, column), "y", "logistic_regression", exclude=["amount"], params={"l2": 0.1})
        for gaps in (8, 90, 0)
    )
    for version in (few, import_json(export_json(few)), as_first_released(few)):
        assert warnings_of(version, row) == [("missing_value", column), ("rare_gap", column)]
    assert warnings_of(many, row) == warnings_of(none, row) == [("missing_value", column)]
    learned = revise(few, [row | {"y": "n"}] * 40, forget=False).model
    assert warnings_of(learned, row) == [("missing_value", column)]


def test_naive_bayes_leaves_a_gap_out_and_so_does_not_warn_of_it():
    model = quickly(gapped(8), "y", "naive_bayes", features=ABC)
    assert warnings_of(model, USUAL | {"c": None}) == [("missing_value", "c")]


def test_no_class_is_ruled_out_by_a_rare_gap_or_a_far_number():
    model = trained(gapped(8), "y", "logistic_regression", features=ABC)
    clear = USUAL | {"a": -3.0}
    records = [clear, clear | {"c": None}, clear | {"a": -300.0}]
    assert [len(answer.plausible) for answer in answers_of(model, records, coverage=0.9)] == [1, 2, 2]


@pytest.mark.parametrize("algorithm", ["svm", "perceptron"])
def test_margins_give_a_rare_class_about_its_share(algorithm):
    def table(rows, seed):
        frame = overlapping(rows, seed)
        return frame.assign(y=frame.y.mask(np.random.default_rng(seed + 9).random(rows) < 0.015, "rare"))

    model, fresh = trained(table(2000, 0), "y", algorithm, features=ABC), table(3000, 1)
    said, before = (predictions(version, fresh[ABC]) for version in (model, as_first_released(model)))
    assert said.probabilities[:, 2].mean() == approx(0.015, abs=0.008)
    assert (said.probabilities.argmax(axis=1) == before.classes).all()
    assert log_loss(fresh.y, said.probabilities) < log_loss(fresh.y, before.probabilities)
    (answer,) = answers_of(model, [USUAL])
    assert chances(Predictor(model).scorer.answer(list(USUAL.values()))) == approx(chances(answer))


@pytest.mark.parametrize("features", [["note"], ["note", "hour"]])
def test_naive_bayes_explains_against_the_mean_of_the_classes(features):
    frame, params = tickets(), {"smoothing": 1e-9}
    model = quickly(frame, "y", "naive_bayes", text=["note"], features=features, params=params)
    counter = CountVectorizer().fit(frame.note)
    words = MultinomialNB(alpha=1e-9).fit(counter.transform(frame.note), frame.y)
    logs = {word: words.feature_log_prob_[:, counter.vocabulary_[word]] for word in ("my", "w2")}
    logs["base"] = words.class_log_prior_
    if "hour" in features:
        hours = GaussianNB().fit(frame[["hour"]].to_numpy(), frame.y)
        logs["hour"] = hours.predict_joint_log_proba([[2.5]])[0] - words.class_log_prior_
    (answer,) = answers_of(model, [{"note": "my w2", "hour": 2.5}], explain=True)
    why = answer.explanation
    found = {"base": why.base} | {
        part.feature: part.contribution for part in why.contributions if not part.words
    }
    found |= {word.word: word.contribution for part in why.contributions for word in part.words or ()}
    assert (answer.prediction, why.centred) == ("t2", True)
    assert found == approx({name: log[2] - log.mean() for name, log in logs.items()}, abs=1e-6)
    assert why.score == approx(sum(found.values()))
    assert chances(answer) == approx(softmax(sum(logs.values())), abs=1e-6)
    (before,) = answers_of(as_first_released(model), [{"note": "my w2"}], explain=True)
    assert b"centred" not in msgspec.json.encode(before.explanation)


def test_a_centred_explanation_adds_up_where_classes_are_ruled_out():
    request = {"text": ["note"], "params": {"smoothing": 0}}
    model = quickly(tickets(), "y", "naive_bayes", **request)
    records = [{"note": note, "hour": 1.0} for note in ("my w2", "w0 w1 w2 w3 w4 w5 w6 w7 w8 w9 w10", None)]
    for answer in answers_of(model, records, explain=True):
        why = answer.explanation
        assert why.base + sum(part.contribution for part in why.contributions) == approx(why.score)
