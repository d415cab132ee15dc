import pytest

from tests.support.customers import churn_model, customers, ids_of, monitor, report
from tests.support.lines import numbers_of, point, post, records, train_line
from tests.support.service import body_of, problem_of


def put(api, name, **body):
    return api.http.put(f"/v1/models/{name}/aliases/live", json=body)


def learn(api, name):
    return body_of(post(api, name, "learn", rows=[{"x": 1, "y": 2}]))["version"]


def canary_of(api, name):
    return api.get(f"/v1/models/{name}/aliases")["items"][0].get("canary")


def test_history_and_the_life_of_a_canary(api):
    name, canary = train_line(api, 2), {"version": 2, "share": 0.3}
    train_line(api, 3, name, promote=False)
    assert problem_of(put(api, name, version=2, if_version=2), 409)["code"] == "alias_moved"
    problem_of(put(api, name, version=2, canary=canary), 422)
    problem_of(put(api, name, version=1, canary=canary | {"version": 9}), 404)
    assert body_of(put(api, name, version=1, if_version=1, canary=canary))["canary"] == canary
    assert "canary" in problem_of(api.http.delete(f"/v1/models/{name}@2"), 409)["detail"]
    assert {body_of(post(api, name, "predict", rows=[{}]))["version"] for _ in range(60)} == {1, 2}
    assert {body_of(post(api, f"{name}@1", "predict", rows=[{}]))["version"] for _ in range(20)} == {1}
    assert (learn(api, name), api.get(f"/v1/models/{name}")["parent"], canary_of(api, name)) == (3, 1, canary)
    train_line(api, 4, name)
    assert {body_of(post(api, name, "predict", rows=[{}]))["version"] for _ in range(20)} == {4}
    body_of(point(api, name, "staging", 2))
    for path in ("/aliases/staging", "@2"):
        assert api.http.delete(f"/v1/models/{name}{path}").status_code == 204

    first = api.get(f"/v1/models/{name}/history", limit=4)
    events = [*first["items"], *api.get(f"/v1/models/{name}/history", cursor=first["next"])["items"]]
    assert [
        (e["action"], e["cause"], e["alias"], e["version"], e["previous"], e["canary"]) for e in events
    ] == [
        ("deleted", "request", None, 2, None, None),
        ("moved", "request", "staging", None, 2, None),
        ("moved", "request", "staging", 2, None, None),
        ("moved", "train", "live", 4, 3, None),
        ("created", "train", None, 4, None, None),
        ("moved", "learn", "live", 3, 1, canary),
        ("created", "learn", None, 3, None, None),
        ("moved", "request", "live", 1, 1, canary),
        ("created", "train", None, 2, None, None),
        ("moved", "train", "live", 1, None, None),
        ("created", "train", None, 1, None, None),
    ]
    assert {event["key"] for event in events} == {"local"}


def test_pruning_spares_the_version_to_roll_back_to_and_the_canary(api):
    name = train_line(api, 2)
    assert [learn(api, name) for _ in range(3)] == [2, 3, 4]
    train_line(api, 3, name)
    body_of(put(api, name, version=5, canary={"version": 2, "share": 0.1}))
    for _ in range(20):
        learn(api, name)
    assert numbers_of(api, name) == [1, 2, 4, 5, *range(6, 26)]
    pruned = [e["version"] for e in api.get(f"/v1/models/{name}/history")["items"] if e["cause"] == "pruning"]
    assert (pruned, body_of(point(api, name, "live", 4))["previous"]) == ([3], 25)


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_both_sides_of_a_canary_are_compared_on_what_they_answered_since_it_began(api):
    name, later = churn_model(api), customers(320, 1)
    churn_model(api, customers(600, 0, slope=-2), name, promote=False)
    rows, ids = records(later), ids_of(later)
    api.predict(name, rows[:20], ids=ids[:20])
    body_of(put(api, name, version=1, canary={"version": 2, "share": 0.4}))
    api.predict(f"{name}@2", rows[:5])
    hits = {1: [], 2: []}
    for at in range(20, 320, 10):
        answer = body_of(post(api, name, "predict", rows=rows[at : at + 10], ids=ids[at : at + 10]))
        said = [one["prediction"] for one in answer["predictions"]]
        hits[answer["version"]] += (later.left[at : at + 10] == said).tolist()
    assert monitor(api, name)["canary"]["verdict"] == "undecided"
    body_of(report(api, name, zip(ids, later.left, strict=True)))
    body_of(put(api, name, version=1, canary={"version": 2, "share": 0.5}))
    trial = monitor(api, name)["canary"]
    assert (trial["verdict"], trial["metric"], trial["share"]) == ("worse", "log_loss", 0.5)
    for side in (trial["main"], trial["canary"]):
        own = hits[side["version"]]
        assert (side["predictions"], side["metrics"]["accuracy"]) == (len(own), sum(own) / len(own))
    body_of(put(api, name, version=1))
    assert (monitor(api, name)["canary"], canary_of(api, name)) == (None, None)
