"""What `/abilities` says, against what the routes then do."""

import pytest

from tests.support.customers import customers
from tests.support.lines import post
from tests.support.service import body_of, unique_name

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
TABLE = customers(40, 0).assign(note=["call me", "all is well"] * 20)
NUMBERS = {"features": ["calls", "plan"], "validation": {"folds": 2}}


def tried(api, ref):
    def export(**options):
        return api.http.get(f"/v1/models/{ref}/export", params=options)

    return {
        "sql": export(format="sql"),
        "sql_reasons": export(format="sql", reasons=1),
        "onnx": export(format="onnx"),
        "scorecard": export(format="scorecard"),
        "coverage": post(api, ref, "predict", rows=[{}], coverage=0.9),
        "threshold": post(api, ref, "predict", rows=[{}], threshold=0.3),
    }


@pytest.mark.parametrize(
    ("target", "algorithm", "fields", "able"),
    [
        ("left", "naive_bayes", NUMBERS, {"sql", "onnx", "coverage", "threshold"}),
        ("left", "naive_bayes", {"types": {"note": "text"}, "validation": "none"}, {"threshold"}),
        ("left", "svm", NUMBERS | {"params": {"kernel": "rbf", "C": 1}, "validation": "none"}, set()),
        ("calls", "linear_regression", {"validation": "none"}, {"sql", "sql_reasons", "onnx", "coverage"}),
    ],
    ids=["gaussian", "text", "kernel", "line"],
)
def test_an_ability_is_true_just_where_its_route_answers(api, target, algorithm, fields, able):
    ref = api.train(TABLE, target, algorithm, **fields)
    said, answers = api.get(f"/v1/models/{ref}/abilities"), tried(api, ref)
    assert {name for name in answers if said[name]} == able
    assert {name for name, answer in answers.items() if answer.is_success} == able
    for name in answers.keys() - able:
        assert said["why_not"][name]["message"] == answers[name].json()["detail"]
    assert (said["retrain"], said["retrain_if_better"]) == (True, fields["validation"] != "none")


def test_retraining_and_the_canary_go_by_the_live_version(api):
    def why_not(ref):
        refusals = api.get(f"/v1/models/{ref}/abilities")["why_not"]
        return [refusals.get(name, {}).get("code") for name in ("retrain", "canary")]

    dataset, name = api.upload(TABLE), unique_name()
    first = api.train(dataset, "left", "naive_bayes", name, **NUMBERS)
    api.http.delete(f"/v1/datasets/{dataset['id']}")
    assert why_not(first) == ["dataset_deleted", "invalid_canary"]
    body_of(api.http.post(f"/v1/models/{name}/import", json=api.get(f"/v1/models/{first}/export")), 201)
    assert why_not(first) == ["no_request", None]
    api.http.delete(f"/v1/models/{name}/aliases/live")
    assert why_not(first) == ["no_such_alias", "no_such_alias"]
