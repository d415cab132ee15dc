import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.svm import SVC

from tests.support.processes import ROOT
from tests.support.service import problem_of

PENGUINS = ROOT / "examples" / "penguins.csv"
AXES = {"x": "bill_length_mm", "y": "body_mass_g"}
pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_scores_and_support_vectors_are_scikit_learns(api, kernel):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(80, 2)), columns=["a", "b"])
    frame["side"] = np.where(frame.a + 2 * frame.b + random.normal(size=80) > 0, "yes", "no")
    frame.loc[3, "side"] = None
    params = {"kernel": kernel, "C": 1} | ({"gamma": 0.5} if kernel == "rbf" else {})
    ref = api.train(frame, "side", "svm", params=params, standardize=False, validation="none")
    found = api.get(f"/v1/models/{ref}/boundary", x="b", y="a", resolution=4)

    used = frame.dropna()
    peer = SVC(**params, tol=1e-8).fit(used[["a", "b"]].to_numpy(), used.side)
    expected = peer.decision_function([[a, b] for a in found["y"] for b in found["x"]])
    assert np.ravel(found["scores"]) == approx(expected, abs=0.01)
    assert [(p["x"], p["y"], p["label"]) for p in found["points"]] == list(
        zip(used.b, used.a, used.side, strict=True)
    )
    assert {p["row"] - 1 for p in found["points"] if p["support"]} == set(used.index[peer.support_])


def test_the_grid_is_what_predict_says_even_once_the_dataset_is_gone(api):
    dataset = api.upload(PENGUINS)
    ref = api.train(dataset, "species", "gda")
    api.http.delete(f"/v1/datasets/{dataset['id']}")
    found = api.get(f"/v1/models/{ref}/boundary", **AXES, resolution=8)
    rows = [found["held"] | {AXES["x"]: x, AXES["y"]: y} for y in found["y"] for x in found["x"]]
    mapped = [found["classes"][at] for at in np.ravel(found["predicted"])]
    assert mapped == [answer["prediction"] for answer in api.predict(ref, rows)]
    assert len(set(mapped)) > 1
    assert found["points"] == []


def test_a_long_sorted_file_shows_each_class(api):
    frame = pd.DataFrame({"a": np.arange(3000) % 97, "b": np.arange(3000) % 89, "y": np.repeat([0, 1], 1500)})
    points = api.get(f"/v1/models/{api.train(frame, 'y', 'gda')}/boundary", x="a", y="b")["points"]
    assert [point["label"] for point in points] == [0] * 300 + [1] * 300
    assert all(point["x"] == (point["row"] - 1) % 97 for point in points)


def test_points_are_read_as_training_read_them(api):
    spellings = ["caf\u00e9", "CAFE\u0301", "green tea", "green\xa0tea"]
    frame = pd.DataFrame({"a": np.arange(40), "b": np.arange(40) % 7, "y": spellings * 10})
    ref = api.train(api.upload(frame, types="a:category"), "y", "gda", types={"a": "number"})
    found = api.get(f"/v1/models/{ref}/boundary", x="a", y="b")
    assert [point["x"] for point in found["points"]] == list(range(40))
    assert [found["classes"].index(point["label"]) for point in found["points"]] == [0, 0, 1, 1] * 10


def test_it_needs_a_classifier_and_two_number_columns(api):
    classifier = api.train(PENGUINS, "species", "gda")
    for y in ("island", "nothing", AXES["x"]):
        refused = api.http.get(f"/v1/models/{classifier}/boundary", params=AXES | {"y": y})
        assert '"body_mass_g"' in problem_of(refused, 422)["detail"]
    regression = api.train(PENGUINS, "year", "linear_regression")
    refused = api.http.get(f"/v1/models/{regression}/boundary", params=AXES)
    assert problem_of(refused, 409)["code"] == "no_boundary"
