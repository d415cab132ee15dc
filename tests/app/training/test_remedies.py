"""A remedy, put over the request that it answers, ends the warning or the refusal and loses nothing else."""

import numpy as np
import pandas as pd
import pytest

from tests.support.service import body_of, problem_of

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
ROWS = np.arange(40)
TABLE = pd.DataFrame({"x": ROWS / 3, "twice": ROWS / 1.5, "z": ROWS % 7, "empty": None, "shop": ROWS % 4})
TABLE = TABLE.assign(y=np.where(ROWS < 20, "a", "b"), kind=TABLE.shop.map("k{}".format), cost=ROWS % 5 * 1.5)
QUICK = {"validation": "none", "exclude": ["shop"]}


@pytest.fixture(scope="module")
def table(api):
    return api.upload(TABLE)


@pytest.mark.parametrize(
    ("target", "algorithm", "fields", "code"),
    [
        ("y", "logistic_regression", {"params": {"l2": 0}, "errors": "robust"}, "separable"),
        ("y", "svm", {"params": {"C": 2}, "threshold": 0.3}, "needs_validation"),
        ("y", "naive_bayes", {"promote": "if_better"}, "needs_validation"),
        ("y", "naive_bayes", {"learning_curve": True}, "contradictory_request"),
        ("y", "naive_bayes", {"reference": {"kind": "k1"}}, "unused_param"),
        ("y", "naive_bayes", {"features": ["x", "empty"], "missing": "drop"}, "no_rows"),
        ("y", "naive_bayes", {"features": ["X", " Empty"], "missing": "drop"}, "no_rows"),
        ("y", "naive_bayes", {"features": ["z"], "params": {"numbers": "multinomial"}}, "lone_count"),
        ("y", "rate", {}, "unsuited_column"),
        ("kind", "naive_bayes", {"points": {}}, "needs_two_classes"),
        ("kind", "naive_bayes", {"positive": "k1"}, "needs_two_classes"),
        ("cost", "linear_regression", {"class_weight": "balanced"}, "contradictory_request"),
        ("cost", "linear_regression", {"params": {"intercept": False}}, "collinear"),
        ("cost", "glm", {"params": {"family": "gamma", "l2": 1}}, "wrong_target_type"),
    ],
)
def test_a_remedy_mends_training(api, table, target, algorithm, fields, code):
    def outcome(request):
        answer = api.submit(table, target, **request)
        if not answer.is_success:
            return None, [problem_of(answer, 422)]
        job = api.finish(answer)
        if job["error"]:
            return None, [job["error"]]
        version = api.get(f"/v1/models/{job['model']}")
        return version, version["warnings"]

    request = {"algorithm": algorithm} | QUICK | fields
    (remedy,) = (notice["remedy"] for notice in outcome(request)[1] if notice["code"] == code)
    version, notices = outcome(request | remedy["set"])
    assert remedy["step"] == "train"
    assert code not in {notice["code"] for notice in notices}
    assert "shop" not in version["features"]
    assert request.get("params", {}).keys() <= version["request"].get("params", {}).keys()


def test_a_dataset_tells_its_options_and_a_fresh_reread_forgets_them(api):
    first = api.upload("a,b\n1,-9\n2,3\n", missing="-9", types="a:category")
    assert (first["origin"], first["options"]) == ("upload", {"missing": "-9", "types": "a:category"})
    path = f"/v1/datasets/{first['id']}/reread"
    again = body_of(api.http.post(path, params={"fresh": True, "header": True}), 201)
    assert (again["origin"], again["options"]) == ("reread", {"header": True})
    assert [(column["type"], column["missing"]) for column in again["columns"]] == [("number", 0)] * 2
