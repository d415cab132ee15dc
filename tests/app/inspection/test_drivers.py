"""A version's drivers, against its own predictions, the rows and refits by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.service import body_of, problem_of, unique_name
from tests.support.subscribers import messages, subscribers

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


def drivers_of(api, ref):
    drivers = api.get(f"/v1/models/{ref}/drivers")
    return drivers, {own["column"]: own for own in drivers["columns"]}


def chance(api, ref, frame, label):
    return np.mean([one["probabilities"][label] for one in api.predict(ref, frame.to_dict("records"))])


def test_effects_are_what_the_predictions_do_and_overlaps_are_named(api):
    dataset = api.upload(frame := subscribers())
    ref = api.train(dataset, "left", "logistic_regression", params={"l2": 0.01})
    api.http.delete(f"/v1/datasets/{dataset['id']}")
    drivers, columns = drivers_of(api, ref)
    assert (drivers["unit"], drivers["approximate"]) == ("probability", False)

    month, year = columns["contract"]["groups"]
    chances = [chance(api, ref, frame.assign(contract=level), "yes") for level in ("month", "year")]
    assert year["effect"] == approx(chances[1] - chances[0])
    assert [month["observed"], year["observed"]] == approx(
        list((frame.left == "yes").groupby(frame.contract).mean())
    )
    assert year["interval"][0] < year["effect"] < year["interval"][1] < 0
    assert (year["reversed_by"], columns["contract"]["overlaps"]) == (None, [])

    cheapest, *_, dearest = columns["bill"]["groups"]
    assert dearest["observed"] == approx((frame.left[frame.bill >= dearest["start"]] == "yes").mean())
    assert dearest["effect"] < 0 < dearest["observed"] - cheapest["observed"]
    assert dearest["reversed_by"] == columns["bill"]["overlaps"] == ["line"]
    assert dearest["explained_by"] is None

    fibre, _, none = columns["line"]["groups"]
    assert (fibre["same_as"], none["same_as"]) == ({}, {"backup": "no line", "films": "no line"})
    assert {group["level"] for group in columns["films"]["groups"]} == {"no", "yes"}
    lineless = chance(api, ref, frame.assign(line="none", backup="no line", films="no line"), "yes")
    extras = frame[frame.line != "none"].sample(len(frame), replace=True, random_state=0)
    with_fibre = frame.assign(line="fibre", backup=extras.backup.values, films=extras.films.values)
    assert none["effect"] == approx(lineless - chance(api, ref, with_fibre, "yes"), abs=0.01)

    document = api.get(f"/v1/models/{ref}/export")
    bill = next(own for own in document["model"]["drivers"]["columns"] if own["column"] == "bill")
    rise = dearest["observed"] - cheapest["observed"]
    for share, margin, is_reversed in ((0.1, 1, False), (0.1, 0.001, True), (0.9, 1, True)):
        bill["contrasts"][0][-1] |= {"effect": -share * rise, "margin": margin}
        body_of(api.http.post(f"/v1/models/{(edited := unique_name())}/import", json=document), 201)
        said = drivers_of(api, edited)[1]["bill"]["groups"][-1]
        assert (said["reversed_by"], said["explained_by"]) == (
            (["line"], None) if is_reversed else (None, ["line"])
        )

    document["model"]["drivers"]["columns"][0]["groups"].pop()
    problem_of(api.http.post(f"/v1/models/{unique_name()}/import", json=document), 422)


def test_the_interval_is_a_jackknife_over_the_folds_and_needs_them(api):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(list("abcd"), 20), "sale": [0, 1] * 40, "day": range(80)})
    frame["takings"] = 5 * frame.sale + random.normal(size=80)
    dataset, request = api.upload(frame), {"features": ["sale"]}
    ref = api.train(
        dataset, "takings", "linear_regression", validation={"folds": 4, "group": "shop"}, **request
    )
    refits = [frame[frame.shop != shop].groupby("sale").takings.mean().diff()[1] for shop in "abcd"]
    effect, reach = frame.groupby("sale").takings.mean().diff()[1], 3.182446 * np.sqrt(3 * np.var(refits))
    assert drivers_of(api, ref)[1]["sale"]["groups"][1]["interval"] == approx(
        [effect - reach, effect + reach]
    )

    ref = api.train(
        dataset, "takings", "linear_regression", validation={"folds": 3, "order_by": "day"}, **request
    )
    assert drivers_of(api, ref)[1]["sale"]["groups"][1]["interval"] is None


@pytest.mark.parametrize(
    ("algorithm", "params", "unit"),
    [("naive_bayes", {}, "probability"), ("svm", {"kernel": "rbf"}, "share"), ("rate", {}, "probability")],
)
def test_every_shape_of_score_finds_the_column_that_decides(api, algorithm, params, unit):
    frame = pd.DataFrame({"noise": list("uv") * 45, "size": np.repeat(["s", "m", "l"], [40, 30, 20])})
    frame["box"] = frame["size"].map({"s": "bag", "m": "carton", "l": "pallet"})
    drivers, _ = drivers_of(api, api.train(frame, "box", algorithm, params=params, validation="none"))
    assert (drivers["unit"], drivers["approximate"]) == (unit, algorithm != "naive_bayes")
    assert drivers["importance"]["noise"] < 0.1 * drivers["importance"]["size"]
    effects = {own["class"]: [group["effect"] for group in own["groups"]] for own in drivers["columns"][:3]}
    wanted = {"bag": [0, -1, -1], "carton": [0, 1, 0], "pallet": [0, 0, 1]}
    assert effects == {label: approx(own, abs=0.2) for label, own in wanted.items()}


@pytest.mark.parametrize(("algorithm", "params"), [("naive_bayes", {}), ("svm", {"kernel": "rbf"})])
def test_a_common_word_tells_more_than_a_rare_one(api, algorithm, params):
    ref = api.train(messages(), "kind", algorithm, params=params, types={"text": "text"}, validation="none")
    spam = {word["word"]: word for word in drivers_of(api, ref)[0]["words"] if word["class"] == "spam"}
    assert spam["free"]["seen"] == approx(52)
    assert set(list(spam)[:5]) == {"free", "entry", "tones", "cash", "gift"}


def test_an_interval_stops_at_zero_only_for_a_target_that_never_went_below(api):
    frame = pd.DataFrame({"x": np.arange(40), "price": np.arange(40) + [0, 9] * 20})
    ref = api.train(frame, "price", "linear_regression")
    rows, name = [{"x": -30}, {"x": 0}, {"x": 30}], ref.partition("@")[0]
    document = api.get(f"/v1/models/{ref}/export") | {"format_version": 3}
    del document["model"]["never_negative"]
    body_of(api.http.post(f"/v1/models/{name}-old/import", json=document), 201)
    new, old = (api.predict(one, rows, coverage=0.9) for one in (ref, f"{name}-old"))
    (below, near, far), value = (one["interval"] for one in old), old[0]["prediction"]
    assert max(below[1], near[0]) < 0
    assert [one["interval"] for one in new] == [approx([0, below[1] - value]), [0, near[1]], far]

    body_of(api.http.post(f"/v1/models/{name}/learn", json={"rows": [{"x": 0, "price": -1}]}))
    assert api.predict(name, rows, coverage=0.9)[1]["interval"][0] < 0
