"""An additive model through the API and the console."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.service import body_of, problem_of

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


def houses(count=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"area": rng.uniform(30, 200, count).round(), "age": rng.integers(0, 80, count)})
    frame["town"] = rng.choice(["coast", "<b>hills</b>"], count)
    score = np.log(frame.area) + (frame.town == "coast") * (1 - frame.age / 60)
    return frame.assign(price=(1000 * np.exp(score) * rng.gamma(50, 1 / 50, count)).round())


def test_a_log_link_explains_in_the_targets_units_and_by_factors(api):
    ref = api.train(houses(), "price", "additive", validation={"folds": 2})
    (answer,) = api.predict(ref, [{"area": 100, "age": 0, "town": "coast"}], explain=True, coverage=0.9)
    why, (low, high) = answer["explanation"], answer["interval"]
    assert answer["prediction"] == approx(100_000 * np.e, rel=0.08)
    assert why["base"] + sum(part["contribution"] for part in why["contributions"]) == approx(why["score"])
    assert why["base"] * np.prod([part["factor"] for part in why["contributions"]]) == approx(why["score"])
    assert (low, high) == approx((0.77 * why["score"], 1.23 * why["score"]), rel=0.03)
    row = {"area": 100, "age": 0, "town": "coast", "price": 1e6}
    name = ref.partition("@")[0]
    for verb in ("learn", "forget"):
        assert not body_of(api.http.post(f"/v1/models/{name}/{verb}", json={"rows": [row]}))["exact"]
    assert api.predict(name, [row])[0]["prediction"] == approx(answer["prediction"], rel=1e-6)
    assert len(body_of(api.http.post(f"/v1/models/{ref}/influence", json={"row": row}))["rows"]) == 10


def test_importance_is_the_spread_of_a_columns_part_and_top_follows_it(api):
    frame = houses().assign(price=lambda f: f.area / 10 - f.age + 3 * (f.town == "coast"))
    dataset = api.upload(frame)
    ref = api.train(dataset, "price", "linear_regression", validation="none")
    api.http.delete(f"/v1/datasets/{dataset['id']}")
    parameters = api.get(f"/v1/models/{ref}/parameters", top=2)
    spreads = frame.assign(town=3 * (frame.town == "coast"), area=frame.area / 10)[
        ["age", "area", "town"]
    ].std(ddof=0)
    assert list(parameters["importance"].items()) == [
        (name, approx(spread)) for name, spread in spreads.items()
    ]
    assert [term["term"] for term in parameters["terms"]] == ["(intercept)", "age", "area"]
    problem_of(api.http.get(f"/v1/models/{ref}/parameters", params={"top": 0}), 422)


@pytest.mark.parametrize(
    ("algorithm", "params"), [("naive_bayes", {}), ("svm", {"kernel": "rbf"}), ("rate", {})]
)
def test_a_model_without_terms_has_importance_too(api, algorithm, params):
    frame = houses(300).assign(price=lambda frame: frame.town.where(frame.index % 9 > 0, "coast"))
    features = ["town"] if algorithm == "rate" else None
    ref = api.train(frame, "price", algorithm, params=params, features=features, validation="none")
    (first, size), *others = api.get(f"/v1/models/{ref}/parameters", top=5)["importance"].items()
    assert first == "town"
    assert all(size > 3 * other for _, other in others)
