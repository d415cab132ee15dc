from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.lines import line, numbers_of, point, post, slope_of, train_line
from tests.support.processes import ROOT
from tests.support.service import body_of, problem_of, unique_name


def test_a_version_tells_what_it_is(api):
    dataset = api.upload(ROOT / "examples" / "penguins.csv")
    ref = api.train(dataset, "sex", "naive_bayes", features=["species", "body_mass_g"], positive="female")
    model = api.get(f"/v1/models/{ref}")
    expected = {
        "name": ref.removesuffix("@1"),
        "version": 1,
        "aliases": ["live"],
        "algorithm": "naive_bayes",
        "task": "classification",
        "target": "sex",
        "classes": ["female", "male"],
        "positive": "female",
        "features": ["species", "body_mass_g"],
        "types": {"species": "category", "body_mass_g": "number"},
        "dataset": dataset["id"],
        "rows": 333,
        "origin": "train",
        "parent": None,
    }
    assert {field: model[field] for field in expected} == expected
    assert model["params"]["smoothing"] == 1
    assert model["request"]["positive"] == "female"
    assert any("11" in warning["message"] for warning in model["warnings"])
    (listed,) = api.get(f"/v1/models/{model['name']}/versions")["items"]
    assert listed["metrics"] == {name: model["metrics"][name] for name in ("accuracy", "log_loss", "roc_auc")}


def test_parameters_are_in_the_columns_own_units(api):
    ref = api.train("x,y\n0,1\n1,3.1\n2,4.9\n3,7\n", "y", "linear_regression", validation="none")
    terms = api.get(f"/v1/models/{ref}/parameters")["terms"]
    assert {t["term"]: t["coefficient"] for t in terms} == pytest.approx({"(intercept)": 1.03, "x": 1.98})
    schema = api.get("/openapi.json")["components"]["schemas"]["TermOut"]
    assert set(terms[1]) | {"centred"} == set(schema["properties"])  # only `top` gives that one


def test_models_are_listed_by_their_live_version_or_else_their_newest(api):
    stem = unique_name("listed")
    for slope in (1, 2):
        train_line(api, slope, f"{stem}a", promote=slope == 1)
        train_line(api, slope, f"{stem}b", promote=False)
    items, page = [], {"next": ""}
    while page["next"] is not None:
        page = api.get("/v1/models", limit=3, cursor=page["next"])
        items += [item for item in page["items"] if item["name"].startswith(stem)]
    shown = [(m["name"][-1], m["version"], m["aliases"], m["versions"], m["newest_version"]) for m in items]
    assert shown == [("a", 1, ["live"], 2, 2), ("b", 2, [], 2, 2)]
    assert f"{stem}b@2" in problem_of(api.http.get(f"/v1/models/{stem}b"), 404)["detail"]


def test_stage_deploy_and_roll_back(api):
    name = train_line(api, 1)
    train_line(api, 2, name, promote=False)
    assert body_of(point(api, name, "staging", 2))["previous"] is None
    assert [slope_of(api, ref) for ref in (name, f"{name}@staging", f"{name}@live")] == [1, 2, 1]
    assert body_of(point(api, name, "live", 2)) == {
        "model": name,
        "alias": "live",
        "version": 2,
        "previous": 1,
    }
    assert slope_of(api, name) == 2
    assert api.get(f"/v1/models/{name}")["aliases"] == ["live", "staging"]
    point(api, name, "live", 1)
    assert slope_of(api, name) == 1
    assert api.http.delete(f"/v1/models/{name}/aliases/staging").status_code == 204
    assert problem_of(post(api, f"{name}@staging", "predict", rows=[{}]), 404)["code"] == "no_such_alias"
    assert api.get(f"/v1/models/{name}/aliases")["items"] == [{"model": name, "alias": "live", "version": 1}]


def test_a_number_is_never_used_twice(api):
    name = train_line(api, 1)
    train_line(api, 2, name, promote=False)
    assert slope_of(api, f"{name}@2") == 2
    for held in ("1", "live"):
        assert '"live"' in problem_of(api.http.delete(f"/v1/models/{name}@{held}"), 409)["detail"]
    assert api.http.delete(f"/v1/models/{name}@2").status_code == 204
    assert problem_of(post(api, f"{name}@2", "predict", rows=[{}]), 404)["code"] == "no_such_version"
    train_line(api, 3, name)
    assert numbers_of(api, name) == [1, 3]
    assert api.http.delete(f"/v1/models/{name}").status_code == 204
    assert problem_of(api.http.get(f"/v1/models/{name}/versions"), 404)["code"] == "no_such_model"
    assert name not in [item["name"] for item in api.get("/v1/models", limit=1000)["items"]]
    train_line(api, 4, name)
    assert (numbers_of(api, name), slope_of(api, name)) == ([4], 4)


def test_jobs_that_end_together_get_a_number_each(api):
    name, dataset = unique_name(), api.upload(line(1))
    with ThreadPoolExecutor(6) as pool:
        refs = pool.map(lambda _: api.train(dataset, "y", "linear_regression", name=name), range(6))
    assert sorted(refs) == [f"{name}@{number}" for number in range(1, 7)]


def test_what_names_nothing_is_refused_and_changes_nothing(api):
    name = train_line(api, 1)
    for ref in (
        f"{name}@0",
        f"{name}@9999999999",
        f"{name}@",
        f"{name}@1@1",
        f"{name}%00",
        f"{name}%0A",
        "é",
    ):
        for method in ("GET", "DELETE"):
            problem_of(api.http.request(method, f"/v1/models/{ref}"), 404)
    for alias in ("3", "_a", "a" * 65, "a%20b"):
        assert problem_of(point(api, name, alias, 1), 422)["code"] == "invalid_alias"
    for version in (0, 2**31, True, "live"):
        problem_of(point(api, name, "live", version), 422)
    assert problem_of(point(api, name, "live", 2), 404)["code"] == "no_such_version"
    assert problem_of(point(api, unique_name(), "live", 1), 404)["code"] == "no_such_model"
    assert problem_of(point(api, f"{name}@1", "live", 1), 422)["code"] == "invalid_name"
    problem_of(api.http.delete(f"/v1/models/{name}/aliases/never"), 404)
    assert slope_of(api, name) == 1
