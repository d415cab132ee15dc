from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from tests.support.lines import numbers_of, point, post, slope_of, train_line
from tests.support.service import body_of, problem_of, unique_name

SALE = {"ad": "a", "sale": "yes"}
OVERLAP = "x,y\n1,a\n2,a\n3,b\n4,a\n5,b\n6,b\n7,a\n8,b\n9,b\n0,a\n"


def train_rate(api, table="ad,sale\na,yes\na,no\nb,no\n", **fields):
    name = unique_name()
    api.train(table, "sale", "rate", name, features=["ad"], params={"prior": 1}, validation="none", **fields)
    return name


def chance(api, ref, label="yes"):
    return api.predict(ref, [{"ad": "a"}])[0]["probabilities"][label]


def test_the_alias_in_the_ref_moves_and_a_number_moves_none(api):
    name = train_rate(api)
    api.http.delete(f"/v1/datasets/{api.get(f'/v1/models/{name}')['dataset']}").raise_for_status()
    point(api, name, "trial", 1)
    answer = body_of(post(api, f"{name}@trial", "learn", rows=[SALE]))
    assert answer == {"model": name, "version": 2, "exact": True, "rows": 4, "warnings": []}
    body_of(post(api, f"{name}@2", "learn", columns=["sale", "ad"], rows=[[" YES", "A "]]))
    refs = (name, f"{name}@trial", f"{name}@3")
    assert [chance(api, ref) for ref in refs] == pytest.approx([1 / 2, 2 / 3, 3 / 4])


def test_a_learned_version_says_whose_metrics_it_shows(api):
    name = unique_name()
    trained = api.get(f"/v1/models/{api.train(OVERLAP, 'y', 'naive_bayes', name)}")
    for verb in ("learn", "forget"):
        body_of(post(api, name, verb, rows=[{"x": 3, "y": "a"}]))
    model = api.get(f"/v1/models/{name}")
    assert (model["origin"], model["parent"], model["metrics_from"]) == ("forget", 2, 1)
    assert model["metrics"] == trained["metrics"]
    (said,) = [warning for warning in model["warnings"] if warning not in trained["warnings"]]
    assert said["code"] == "inherited_metrics"
    assert f"{name}@1" in said["message"]


def test_a_class_comes_and_goes_with_a_word(api):
    name, maybe = train_rate(api), [SALE | {"sale": "maybe"}]
    assert [w["code"] for w in body_of(post(api, name, "learn", rows=maybe))["warnings"]] == ["new_class"]
    assert chance(api, name, "maybe") == pytest.approx(1 / 3)
    assert [w["code"] for w in body_of(post(api, name, "forget", rows=maybe))["warnings"]] == [
        "class_removed"
    ]
    assert api.predict(name, [{"ad": "a"}]) == api.predict(f"{name}@1", [{"ad": "a"}])


def test_numbered_classes_stay_numbers_in_order(api):
    name = train_rate(api, "ad,sale\na,2\na,10\nb,2\n")
    body_of(post(api, name, "learn", rows=[{"ad": "a", "sale": 3.0}, {"ad": "a", "sale": "10"}]))
    assert api.get(f"/v1/models/{name}")["classes"] == [2, 3, 10]
    assert "not a number" in problem_of(post(api, name, "learn", rows=[SALE]), 422)["detail"]


def test_rows_are_weighed_and_left_out_as_in_training(api):
    table = "ad,w,sale\na,1,yes\na,2,no\nb,1,no\n"
    name = train_rate(api, table, weight="w", class_weight={"yes": 2}, missing="drop")
    uncounted = [SALE | {"w": 0}, SALE, {"sale": "other", "w": 1}]
    answer = body_of(post(api, name, "learn", rows=[SALE | {"w": 3}, *uncounted]))
    assert (answer["rows"], answer["warnings"][0]["code"]) == (4, "rows_left_out")
    assert chance(api, name) == pytest.approx(8 / 10)
    assert '"w"' in problem_of(post(api, name, "learn", rows=uncounted), 422)["detail"]
    assert problem_of(post(api, name, "learn", rows=[SALE | {"w": -1}]), 422)["code"] == "invalid_weight"


def test_a_refusal_changes_nothing(api):
    rate, slope = train_rate(api), train_line(api, 2)
    many_classes = [SALE | {"sale": f"c{number}"} for number in range(1000)]
    refusals = [
        ('Row 2, column "sale"', rate, "learn", [SALE, {"ad": "a"}]),
        ('"rows"', rate, "learn", []),
        ("Row 1", rate, "learn", ["yes"]),
        ("1,002 classes", rate, "learn", many_classes),
        ('"never"', rate, "forget", [SALE | {"sale": "never"}]),
        ("", rate, "forget", [SALE, SALE]),
        ("", rate, "forget", [SALE | {"ad": "b"}]),
        ('Row 2, column "x"', slope, "learn", [{"x": 1, "y": 1}, {"x": "one", "y": 1}]),
        ('Row 1, column "y"', slope, "learn", [{"x": 1, "y": "two"}]),
        ("", slope, "learn", [{"x": 1e300, "y": 1e300}]),
        ("", slope, "forget", [{"x": 100, "y": 0}]),
        ("", slope, "forget", [{"x": x, "y": 2 * x} for x in (1, 2, 4)]),
    ]
    for cause, name, verb, rows in refusals:
        assert cause in problem_of(post(api, name, verb, rows=rows), 422)["detail"]
    assert (numbers_of(api, rate), numbers_of(api, slope), slope_of(api, slope)) == ([1], [1], 2)


@pytest.mark.parametrize("algorithm", ["logistic_regression", "perceptron"])
def test_an_online_step_is_not_exact_and_cannot_be_taken_back(api, algorithm):
    name, row = unique_name(), {"x": 9, "y": "a"}
    api.train(OVERLAP, "y", algorithm, name, validation="none")
    assert body_of(post(api, name, "learn", rows=[row]))["exact"] is False
    before, after = (api.predict(f"{name}@{n}", [row], explain=True)[0]["explanation"] for n in (1, 2))
    assert after["score"] < before["score"]
    assert "naive_bayes" in problem_of(post(api, name, "forget", rows=[row]), 409)["detail"]


def test_what_cannot_learn_names_what_can(api):
    svm = api.train(OVERLAP, "y", "svm", validation="none")
    median = train_line(api, 1, params={"loss": "absolute"})
    for verb in ("learn", "forget"):
        detail = problem_of(post(api, svm, verb, rows=[{"x": 1, "y": "a"}]), 409)["detail"]
        assert all(name in detail for name in ("rate", "naive_bayes", "gda", "linear_regression"))
        assert ("perceptron" in detail) == (verb == "learn")
        problem_of(post(api, median, verb, rows=[{"x": 1, "y": 1}]), 409)


def test_a_retry_gets_the_first_answer(api):
    name = train_rate(api)
    for verb in ("learn", "forget"):
        first = body_of(post(api, name, verb, key="k", rows=[SALE, SALE]))
        assert body_of(post(api, name, verb, key="k", rows=[SALE, SALE])) == first
        assert (
            problem_of(post(api, name, verb, key="k", rows=[SALE]), 422)["code"] == "idempotency_key_reused"
        )
    assert numbers_of(api, name) == [1, 2, 3]


def test_two_processes_lose_no_row_and_prune_only_what_nothing_holds(serve, database_url):
    one = serve(database_url=database_url, keep_learned_versions=2)
    two = serve("--no-jobs", database_url=database_url, keep_learned_versions=2)
    name = train_rate(one)
    body_of(post(one, name, "learn", rows=[SALE]))
    point(one, name, "held", 2)

    def learn(turn):
        """Each key is sent twice at once, to both processes."""
        return body_of(post((one, two)[turn % 2], name, "learn", key=f"k{turn // 2}", rows=[SALE]))["version"]

    with ThreadPoolExecutor(12) as pool:
        versions = list(pool.map(learn, range(60)))
    assert versions[::2] == versions[1::2]
    assert sorted(versions[::2]) == list(range(3, 33))
    assert chance(one, f"{name}@32") == pytest.approx(32 / 33)
    assert numbers_of(one, name) == [1, 2, 31, 32]

    one.kill()
    queued = post(two, name, "score", dataset=two.upload("ad\na\n")["id"])
    assert body_of(queued, 202)["model"] == f"{name}@32"
    for _ in range(3):
        body_of(post(two, name, "learn", rows=[SALE]))
    assert numbers_of(two, name) == [1, 2, 32, 34, 35]


@pytest.mark.parametrize("algorithm", ["rate", "naive_bayes", "gda", "linear_regression"])
def test_a_word_joins_levels_that_were_numbers(api, algorithm):
    name, gold = unique_name(), [{"tier": "gold", "y": 1}] * 3
    table = "tier,y\n1,0\n1,0\n1,1\n2,0\n2,1\n2,0\n"
    api.train(table, "y", algorithm, name, types={"tier": "category"}, validation="none")
    body_of(post(api, name, "learn", rows=gold))
    assert api.predict(name, gold)[0]["prediction"] == pytest.approx(1)
    api.get(f"/v1/models/{name}/parameters")


@pytest.mark.parametrize("algorithm", ["rate", "naive_bayes", "gda"])
@pytest.mark.parametrize(
    ("asked", "gone", "positive"), [("no", "zz", "no"), ("yes", "no", "yes"), (None, "no", "zz")]
)
def test_the_positive_class_outlasts_a_third_one(api, algorithm, asked, gone, positive):
    rows = {label: [{"ad": ad, "sale": label} for ad in "aab"] for label in ("no", "yes", "zz")}
    name, table = unique_name(), pd.DataFrame(rows["no"] + rows["yes"])
    api.train(table, "sale", algorithm, name, positive=asked, validation="none")
    body_of(post(api, name, "learn", rows=rows["zz"]))
    assert api.get(f"/v1/models/{name}")["positive"] is None
    body_of(post(api, name, "forget", rows=rows[gone]))
    assert api.get(f"/v1/models/{name}")["positive"] == positive
    assert api.predict(name, [{"ad": "a"}], threshold=0.1)[0]["prediction"] == positive


def test_a_regression_on_words_keeps_their_idf_and_so_is_not_exact(api):
    table, row = "note,y\nred car,1\nred bus,2\nblue car,4\n", {"note": "red van", "y": 3}
    name = unique_name()
    api.train(
        table, "y", "linear_regression", name, types={"note": "text"}, params={"l2": 1}, validation="none"
    )
    assert [body_of(post(api, name, verb, rows=[row]))["exact"] for verb in ("learn", "forget")] == [
        False
    ] * 2
    assert api.predict(name, [row])[0]["prediction"] == pytest.approx(
        api.predict(f"{name}@1", [row])[0]["prediction"]
    )


def test_learning_is_bound_by_the_memory_of_a_job(serve):
    service = serve(job_memory_mb=600)
    service.train("ad,sale\na,yes\na,no\nb,no\n", "sale", "gda", "ads", validation="none")
    rows = [{"ad": f"new{number}", "sale": "yes"} for number in range(2500)]
    assert "may use 600 MB" in post(service, "ads", "learn", rows=rows).json()["detail"]
    assert service.get("/v1/models/ads")["version"] == 1
