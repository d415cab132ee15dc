"""Thresholds chosen by cost, and the metrics that go with them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as peer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from models.monitoring.alerts import quality_alerts
from models.monitoring.quality import Observed, Quality, pack_probabilities
from models.monitoring.reference import Reference
from tests.models.training.tables import overlapping, predictions, splits_of, trained, warned

MLE = {"features": ["a", "b"], "params": {"l2": 0}}
COSTS = {"costs": {"false_positive": 1, "false_negative": 4}}


def held_out(frame):
    splits, fit = splits_of(frame, "y", "logistic_regression", **MLE), LogisticRegression(C=np.inf, tol=1e-12)
    return cross_val_predict(fit, frame[["a", "b"]], frame.y, cv=splits, method="predict_proba")[:, 1]


def cost(is_hit, said):
    return ((said & ~is_hit) + 4 * (~said & is_hit)).mean()


@pytest.mark.parametrize("chunk_rows", [70, 10**9])
def test_the_metrics_are_at_a_given_threshold(chunk_rows):
    frame = overlapping()
    model = trained(frame, "y", "logistic_regression", threshold=0.2, chunk_rows=chunk_rows, **MLE)
    expected = peer.confusion_matrix(frame.y == "o", held_out(frame) >= 0.2)
    assert model.assessment.metrics["confusion_matrix"] == expected.tolist()


def test_no_threshold_costs_less_on_the_held_out_rows():
    frame = overlapping()
    model, chances, is_hit = (
        trained(frame, "y", "logistic_regression", threshold=COSTS, **MLE),
        held_out(frame),
        frame.y == "o",
    )
    least = min(cost(is_hit, chances >= cut) for cut in chances)
    assert cost(is_hit, chances >= model.target.threshold) == approx(least)
    assert model.assessment.metrics["baseline"]["cost"] == approx((~is_hit).mean())


@pytest.mark.parametrize("validation", [{"folds": 5}, {"holdout": 0.5}])
def test_choosing_the_threshold_finds_no_gain_in_noise(validation):
    """The cheapest threshold on the very rows that are measured can never lose to a constant decision."""
    gains, even = [], {"costs": {"false_positive": 1, "false_negative": 1}}
    for seed in range(12):
        frame = overlapping(120, seed).assign(y=["n", "o"] * 60)
        metrics = trained(
            frame, "y", "logistic_regression", threshold=even, validation=validation, **MLE
        ).assessment.metrics
        assert metrics["cost"] == approx(1 - metrics["accuracy"])
        gains.append(metrics["baseline"]["cost"] - metrics["cost"])
    assert np.mean(gains) < 0.02
    assert min(gains) < 0


def test_what_misleads_is_warned_of():
    model = trained(
        overlapping(40), "y", "gda", features=["a"], threshold=COSTS, class_weight="balanced", points={}
    )
    assert {"uncertain_threshold", "points_not_calibrated"} <= warned(model).keys()
    assert "one_sided_threshold" in warned(trained(overlapping(), "y", "gda", features=["a"], threshold=1))


def test_deciles_hold_equal_counts_however_rare_the_class():
    frame = overlapping(1000, classes=6).assign(y=lambda own: np.where(own.y == "s", "o", "n"))
    metrics = trained(frame, "y", "logistic_regression", **MLE).assessment.metrics
    rows = pd.DataFrame({"p": held_out(frame), "hit": frame.y == "o"})
    tenths = rows.groupby(pd.qcut(-rows.p, 10), observed=True)
    found = pd.DataFrame(metrics["deciles"])
    assert (list(found.decile), list(found.rows)) == ([*range(1, 11)], [100] * 10)
    expected = [
        tenths.p.mean(),
        tenths.p.min(),
        tenths.p.max(),
        tenths.hit.mean(),
        tenths.hit.sum().cumsum() / rows.hit.sum(),
    ]
    assert found[["predicted", "lowest", "highest", "observed", "captured"]].T.to_numpy() == approx(
        np.array(expected), abs=1e-5
    )
    assert metrics["curves"]["calibration_by_count"]["observed"] == approx(list(found.observed[::-1]))


def test_the_monitor_holds_decisions_to_their_validated_accuracy():
    frame = overlapping(3000)
    model = trained(frame, "y", "logistic_regression", class_weight={"o": 50}, threshold=0.98, **MLE)
    said = predictions(model, frame)
    packed = pack_probabilities(["n", "o"], said.probabilities)

    def alerts(classes):
        observed = list(map(Observed, np.array(["n", "o"])[classes].tolist(), frame.y, packed))
        return quality_alerts(Reference(model, None), Quality.of(observed, classes=True))

    assert not alerts(said.classes)
    assert alerts(1 - said.classes)
