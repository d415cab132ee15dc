"""Evaluating by group, and the drift of the score."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as peer

from tests.support.lines import records
from tests.support.loans import loans, policies
from tests.support.service import problem_of

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def ref(api):
    return api.train(loans(), "bad", "logistic_regression", params={"l2": 0}, threshold=0.2)


def submit(api, ref, frame, **fields):
    return api.http.post(
        f"/v1/models/{ref}/evaluate?wait=60", json={"dataset": api.upload(frame)["id"], **fields}
    )


def evaluate(*arguments, **fields):
    return arguments[0].finish(submit(*arguments, **fields))["result"]


def test_each_group_has_its_own_decisions_and_errors(api, ref):
    frame = loans(500, seed=1)
    chances = np.array([answer["probabilities"]["yes"] for answer in api.predict(ref, records(frame))])
    sent = frame.assign(home=frame.home.mask((frame.home == "own") & (frame.index % 9 == 0), "OWN"))
    result = evaluate(api, ref, sent.assign(bad=frame.bad.mask(frame.index < 50)), by="Home")
    assert [group["group"] for group in result["groups"]] == ["=1+1", "own", "rent", None]
    assert "small_groups" in [warning["code"] for warning in result["warnings"]]
    for group in result["groups"]:
        own = frame.home.fillna("") == (group["group"] or "")
        known = own & (frame.index >= 50)
        bad, said = frame.bad[known] == "yes", chances[known] >= 0.2
        assert (group["rows"], group["positive_rate"]) == (own.sum(), approx((chances[own] >= 0.2).mean()))
        assert group["metrics"]["confusion_matrix"] == peer.confusion_matrix(bad, said).tolist()
        assert group["metrics"]["brier"] == approx(peer.brier_score_loss(bad, chances[known]))
        rates = [
            group[key]
            for key in ("error_rate", "false_positive_rate", "false_negative_rate", "mean_prediction")
        ]
        assert rates == approx(
            [(bad != said).mean(), said[~bad].mean(), 1 - said[bad].mean(), chances[known].mean()]
        )


def test_the_score_drifts_with_its_columns_and_needs_no_target(api, ref):
    frame = loans(1000, seed=1).drop(columns="bad").assign(band=lambda own: own.index % 2)
    calm, moved = (evaluate(api, ref, own, by="band") for own in (frame, frame.assign(debt=frame.debt + 0.3)))
    assert calm["prediction_drift"] < 0.05 < 0.5 < moved["prediction_drift"]
    assert [(group["group"], group["metrics"]) for group in calm["groups"]] == [(0, None), (1, None)]
    assert calm["groups"][0]["positive_rate"] < moved["groups"][0]["positive_rate"]


@pytest.mark.parametrize("values", [[False, True], ["2024-01-01", "2024-02-01"], [0.5, 10]])
def test_groups_are_labelled_as_in_the_data(api, ref, values):
    groups = evaluate(api, ref, loans(40).assign(part=values[::-1] * 20), by="part")["groups"]
    assert [(repr(group["group"]), group["rows"]) for group in groups] == [(repr(own), 20) for own in values]


def test_a_tariff_is_calibrated_by_rate_and_by_group(api):
    frame = policies(1000)
    ref = api.train(frame, "claims", "glm", exposure="years", validation="none")
    frame["said"] = [answer["prediction"] for answer in api.predict(ref, records(frame))]
    result = evaluate(api, ref, frame, by="zone")
    means = frame.groupby("zone")[["said", "claims"]].mean().to_numpy()
    assert [[group["mean_prediction"], group["mean_actual"]] for group in result["groups"]] == approx(means)
    top = frame.loc[(frame.said / frame.years).nlargest(100).index].sum()
    curve = result["metrics"]["curves"]["calibration_by_count"]
    assert [curve["predicted"][-1], curve["observed"][-1]] == approx(
        [top.said / top.years, top.claims / top.years]
    )


def test_an_empty_exposure_counts_as_one_and_is_told(api):
    frame = policies(200)
    ref = api.train(frame, "claims", "glm", exposure="years", validation="none")
    gapped, ones = (
        evaluate(api, ref, frame.assign(years=frame.years.mask(frame.index > 196, unit)))
        for unit in (np.nan, 1)
    )
    assert gapped["metrics"] == ones["metrics"]
    (told,) = (warning for warning in gapped["warnings"] if warning not in ones["warnings"])
    assert told["message"].startswith('Row 198, and 2 more like it. Column "years" has no value')


def test_groups_add_up_across_chunks(api):
    ref = api.train("x,y\n0,0\n1,2\n2,4\n", "y", "linear_regression", features=["x"], validation="none")
    x = np.arange(70_000)
    # One group is in both chunks under two spellings, and each of the others in one.
    shop = np.where(x % 2, np.where(x < 65_536, "first", "second"), np.where(x < 65_536, "both", "BOTH"))
    frame = pd.DataFrame({"x": x % 3, "y": 2 * (x % 3) + x // 30_000, "shop": shop})
    own = frame.assign(miss=frame.y - 2 * frame.x).groupby(frame.shop.str.lower())
    groups = evaluate(api, ref, frame, by="shop")["groups"]
    assert [(group["group"], group["rows"]) for group in groups] == list(own.size().items())
    means = [[group["mean_actual"], group["metrics"]["mae"]] for group in groups]
    assert means == approx(own[["y", "miss"]].mean().to_numpy())


@pytest.mark.parametrize(("by", "code"), [("income", "too_many_groups"), ("hom", "no_such_column")])
def test_a_column_that_cannot_group_is_refused_at_once(api, ref, by, code):
    assert problem_of(submit(api, ref, loans(400), by=by), 422)["code"] == code
