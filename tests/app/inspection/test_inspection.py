import numpy as np
import pandas as pd
import pytest

from tests.support.lines import post, train_line
from tests.support.processes import ROOT
from tests.support.service import body_of, problem_of

PENGUINS = pd.read_csv(ROOT / "examples" / "penguins.csv")
CORNERS = "u,v,y\n0,0,a\n-1,0,a\n2,2,b\n3,2,b\n"


@pytest.mark.parametrize("algorithm", ["naive_bayes", "gda"])
def test_samples_look_like_their_class_and_can_be_predicted(api, algorithm):
    ref = api.train(PENGUINS, "species", algorithm, types={"year": "category"}, validation="none")
    rows = body_of(post(api, ref, "sample", n=1000, label="gentoo", seed=1))["rows"]
    drawn = pd.DataFrame(rows)
    assert (set(drawn), set(drawn.species), set(drawn.year)) == (
        set(PENGUINS),
        {"Gentoo"},
        {2007, 2008, 2009},
    )
    assert drawn.body_mass_g.mean() == pytest.approx(5076, abs=70)
    assert np.mean([answer["prediction"] == "Gentoo" for answer in api.predict(ref, rows)]) > 0.95
    first, again, other = (body_of(post(api, ref, "sample", n=5, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert '"Adelie"' in problem_of(post(api, ref, "sample", label="Emperor"), 422)["detail"]
    problem_of(post(api, ref, "sample", n=10**9), 413)


def test_least_squares_influence_is_a_row_of_the_hat_matrix(api):
    table = "who,x,y\nann,1,2\nbob,2,\ncid,3,5\ndee,4,9\neve,10,20\n"
    ref = api.train(table, "y", "linear_regression", features=["x"], validation="none")
    x, y = np.c_[np.ones(4), [1, 3, 4, 10]], np.array([2, 5, 9, 20])
    shares = np.array([1, 9]) @ np.linalg.solve(x.T @ x, x.T)
    answer = body_of(post(api, ref, "influence", row={"x": 9}))
    by_row = sorted(answer["rows"], key=lambda row: row["row"])
    assert [row["row"] for row in by_row] == [1, 3, 4, 5]
    assert [row["weight"] for row in by_row] == pytest.approx(shares)
    assert [row["contribution"] for row in by_row] == pytest.approx(shares * y)
    (top,) = body_of(post(api, ref, "influence", row={"x": 9}, top=1))["rows"]
    assert top["values"] == {"who": "eve", "x": 10, "y": 20}
    assert '"x"' in problem_of(post(api, ref, "influence", row={"x": "nine"}), 422)["detail"]
    problem_of(post(api, ref, "influence", row={"x": 1e308}), 422)
    api.http.delete(f"/v1/datasets/{answer['dataset']}").raise_for_status()
    assert problem_of(post(api, ref, "influence", row={"x": 9}), 409)["code"] == "dataset_deleted"


def test_support_vectors_are_ranked_with_or_without_their_dataset(api):
    params = {"margin": "hard", "kernel": "polynomial", "degree": 1}
    ref = api.train(CORNERS, "y", "svm", params=params, standardize=False, validation="none")
    answer = body_of(post(api, ref, "influence", row={"u": 3, "v": 3}))
    assert [row["row"] for row in answer["rows"]] == [3, 1]
    assert answer["rows"][0]["values"] == {"u": 2, "v": 2, "y": "b"}
    api.http.delete(f"/v1/datasets/{answer['dataset']}").raise_for_status()
    after = body_of(post(api, ref, "influence", row={"u": 3, "v": 3}))["rows"]
    assert after == [row | {"values": None} for row in answer["rows"]]


def test_a_forgotten_row_is_never_shown_as_an_influence(api):
    name = train_line(api, 1)
    body_of(post(api, name, "forget", rows=[{"x": 4, "y": 4}]))
    assert f"{name}@1" in problem_of(post(api, name, "influence", row={"x": 4}), 409)["detail"]


def test_what_an_algorithm_cannot_do_names_those_that_can(api):
    detail = problem_of(post(api, train_line(api, 1), "sample"), 409)["detail"]
    assert "naive_bayes" in detail
    assert "gda" in detail
    bayes = api.train(CORNERS, "y", "naive_bayes", validation="none")
    detail = problem_of(post(api, bayes, "influence", row={"u": 1}), 409)["detail"]
    assert "linear_regression" in detail
    assert "svm" in detail
