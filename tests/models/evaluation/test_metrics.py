import json
from functools import reduce

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier

from models.cells.column import Column
from models.evaluation import classification
from models.evaluation.summary import merge_summaries, summarise
from models.features.examples import Targets
from models.model import Target

LABELS = Column(name="y", type="category")
AMOUNT = Target(Column(name="y", type="number"))


def target_of(classes):
    return Target(LABELS, tuple("abcdef"[:classes]), 1 if classes == 2 else None)


def report(target, scores, truth, weight=None, chunk_rows=70, margins=False):
    index = np.arange(len(truth))
    targets = Targets(
        np.asarray(truth, float), np.ones(len(truth)) if weight is None else weight, index, index
    )
    spans = [slice(0, 0), *(slice(at, at + chunk_rows) for at in range(0, len(truth), chunk_rows))]
    parts = (summarise(target, scores[span], None, targets.take(span), margins=margins) for span in spans)
    return json.loads(json.dumps(reduce(merge_summaries, parts).report(target), allow_nan=False))


def drawn(classes, rows=500, decimals=1):
    """Scores with ties, the probabilities that they stand for, labels and weights."""
    rng = np.random.default_rng(classes)
    scores = (2 * rng.normal(size=(rows, 1 if classes == 2 else classes))).round(decimals)
    probability_metrics = np.c_[expit(-scores), expit(scores)] if classes == 2 else softmax(scores, axis=1)
    truth = (probability_metrics.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    return scores, probability_metrics, truth, rng.uniform(0.5, 3, rows)


def peer_figures(truth, probability_metrics, weight):
    chosen, hot, weighed = (
        probability_metrics.argmax(axis=1),
        np.eye(probability_metrics.shape[1])[truth],
        {"sample_weight": weight},
    )
    ranked = (
        (truth, probability_metrics[:, 1])
        if probability_metrics.shape[1] == 2
        else (hot, probability_metrics)
    )
    return {
        "accuracy": peer.accuracy_score(truth, chosen, **weighed),
        "balanced_accuracy": peer.balanced_accuracy_score(truth, chosen, **weighed),
        "macro_f1": peer.f1_score(truth, chosen, average="macro", **weighed),
        "log_loss": peer.log_loss(truth, probability_metrics, **weighed),
        "roc_auc": peer.roc_auc_score(*ranked, **weighed),
        "average_precision": peer.average_precision_score(*ranked, **weighed),
    } | (two_class_figures(*ranked, weighed) if probability_metrics.shape[1] == 2 else {})


def two_class_figures(truth, chances, weighed):
    false_alarms, hits, _ = peer.roc_curve(truth, chances, **weighed)
    return {
        "gini": 2 * peer.roc_auc_score(truth, chances, **weighed) - 1,
        "ks": np.abs(hits - false_alarms).max(),
        "brier": peer.brier_score_loss(truth, chances, **weighed),
    }


@pytest.mark.parametrize(("classes", "decimals"), [(2, 1), (2, 9), (4, 9)])
def test_class_metrics_equal_scikit_learns(classes, decimals):
    scores, probability_metrics, truth, weight = drawn(classes, decimals=decimals)
    found, chosen = report(target_of(classes), scores, truth, weight), probability_metrics.argmax(axis=1)
    expected = peer_figures(truth, probability_metrics, weight)
    assert {name: found[name] for name in expected} == approx(expected, rel=1e-12)
    guesses = DummyClassifier().fit(scores, truth, weight).predict_proba(scores)
    assert found["baseline"] == approx(peer_figures(truth, guesses, weight))
    assert found["confusion_matrix"] == approx(peer.confusion_matrix(truth, chosen, sample_weight=weight))
    by_class = [
        [row[name] for row in found["per_class"]] for name in ("precision", "recall", "f1", "support")
    ]
    assert by_class == approx(
        np.array(peer.precision_recall_fscore_support(truth, chosen, sample_weight=weight))
    )


def test_curves_equal_scikit_learns():
    scores, probability_metrics, truth, _ = drawn(2, rows=90)
    curves = report(target_of(2), scores, truth)["curves"]
    ((roc,), (recalls,)) = curves["roc"], curves["precision_recall"]
    false_alarms, hits, cuts = peer.roc_curve(truth, probability_metrics[:, 1], drop_intermediate=False)
    assert [roc["false_positive_rate"], roc["true_positive_rate"]] == approx(np.array([false_alarms, hits]))
    assert roc["threshold"][1:] == approx(cuts[1:])
    precision, recall, _ = peer.precision_recall_curve(truth, probability_metrics[:, 1])
    assert [recalls["precision"], recalls["recall"]] == approx(np.array([precision, recall])[:, -2::-1])
    observed, predicted = calibration_curve(truth, probability_metrics[:, 1], n_bins=10)
    assert [curves["calibration"][axis] for axis in ("observed", "predicted")] == approx(
        np.array([observed, predicted])
    )


def test_past_its_bound_the_auc_stays_close_whatever_the_chunks(monkeypatch):
    monkeypatch.setattr(classification, "_SCORES_A_CLASS", 2000)
    scores, probability_metrics, truth, _ = drawn(2, rows=30_000, decimals=9)
    one, other = (report(target_of(2), scores, truth, chunk_rows=rows) for rows in (900, 30_000))
    assert (
        one["roc_auc"]
        == other["roc_auc"]
        == approx(peer.roc_auc_score(truth, probability_metrics[:, 1]), abs=1e-5)
    )
    (roc,) = one["curves"]["roc"]
    assert len(roc["threshold"]) <= 101
    assert (roc["false_positive_rate"][-1], roc["true_positive_rate"][-1]) == (1, 1)


def test_uncalibrated_margins_are_ranked_and_have_no_log_loss():
    scores, _, truth, _ = drawn(2)
    found = report(target_of(2), scores, truth, margins=True)
    assert found["roc_auc"] == approx(peer.roc_auc_score(truth, scores))
    assert (found["log_loss"], found["curves"]["calibration"]) == (None, None)


def test_an_unknown_label_is_a_mistake_and_what_is_undefined_is_null():
    found = report(target_of(2), np.array([[-1.0], [-2], [-900]]), [0, 0, -1])
    assert (found["accuracy"], found["roc_auc"]) == (approx(2 / 3), None)
    assert found["per_class"][1] == {
        "class": "b",
        "precision": None,
        "recall": None,
        "f1": None,
        "support": 0,
    }


@pytest.mark.parametrize("offset", [0, 1e9])
def test_number_metrics_equal_scikit_learns(offset):
    rng = np.random.default_rng(0)
    truth, weight = rng.exponential(size=500) + offset, rng.uniform(0.5, 3, 500)
    predicted = truth + rng.normal(size=500)
    found = report(AMOUNT, predicted[:, None], truth, weight)
    measures = {"rmse": peer.root_mean_squared_error, "mae": peer.mean_absolute_error, "r2": peer.r2_score}
    guess = np.full(500, np.average(truth, weights=weight))
    for name, measure in measures.items():
        assert found[name] == approx(measure(truth, predicted, sample_weight=weight))
        assert found["baseline"][name] == approx(measure(truth, guess, sample_weight=weight), abs=1e-6)
    assert set(zip(*found["curves"]["predicted_actual"].values(), strict=True)) < set(
        zip(predicted, truth, strict=True)
    )
    shares, edges = np.histogram(truth - predicted, 30, weights=weight)
    assert found["curves"]["residuals"] == {"edges": approx(edges), "shares": approx(shares / weight.sum())}


@pytest.mark.filterwarnings("error")
def test_a_constant_target_an_overflow_and_no_rows_give_nulls():
    assert report(AMOUNT, np.ones((3, 1)), [1, 1, 1])["r2"] is None
    assert report(AMOUNT, np.array([[1e200], [np.inf], [np.nan]]), [1, 2, 3])["rmse"] is None
    assert report(AMOUNT, np.ones((0, 1)), [])["mae"] is None
    assert report(target_of(3), np.ones((0, 3)), [])["accuracy"] is None
