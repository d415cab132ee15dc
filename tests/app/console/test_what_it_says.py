"""The console's own readings of a model: its verdict, and what it makes of the parameters."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, card, drop, field, follow, press, visit
from tests.support.processes import ROOT

PENGUINS = ROOT / "examples" / "penguins.csv"
pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


@pytest.mark.parametrize("features", [["note"], ["note", "hour"]], ids=["alone", "beside a number"])
def test_among_three_classes_a_telling_word_counts_towards_its_own(page, api, features):
    topics = {"billing": "invoice", "login": "password", "shipping": "parcel"}
    rows = [(f"my {word}", topic) for topic, word in topics.items()] * 9
    frame = pd.DataFrame(rows, columns=["note", "topic"]).assign(hour=np.arange(27) // 3)
    ref = api.train(frame, "topic", "naive_bayes", features=features, types={"note": "text"})
    visit(page, api, f"models/{ref}")
    card(page, "The most telling words").get_by_role("combobox").select_option("login")
    telling = card(page, "The most telling words").locator(".bars li")
    expect(telling.first).to_have_text("password9 times")
    expect(card(page, "The most telling words")).to_contain_text("in all classes together")

    visit(page, api, f"models/{ref}/predict")
    expect(field(page, "note")).to_have_value("my invoice")
    field(page, "note").fill("my parcel")
    expect(page.locator(".prediction")).to_have_text("shipping")
    reasons = page.locator(".bars:not(.shares) li")
    expect(reasons.locator(".label > span").first).to_have_text("“parcel”")
    # With smoothing, a word is 10 times as likely in its own class as in each of the two others.
    expect(reasons.first).to_have_attribute("title", f"Adds {2 / 3 * math.log(10):.2f} to the score")
    expect(reasons.locator(".value")).to_have_text(["forstrongest", *["no push"] * len(features)])
    assert_clean(page, api)


@pytest.mark.parametrize(
    ("algorithm", "params"), [("naive_bayes", {}), ("gda", {"covariance": "per_class"})], ids=["bayes", "gda"]
)
def test_a_model_without_coefficients_describes_its_classes(page, api, algorithm, params):
    frame = pd.read_csv(PENGUINS).dropna()
    ref = api.train(frame, "species", algorithm, params=params, features=["body_mass_g", "sex"])
    visit(page, api, f"models/{ref}")
    expect(card(page, "What moves the prediction").locator("h3")).to_have_text(["body_mass_g", "sex"])
    page.get_by_text("The fitted numbers").click()
    means = [f"{mean:,.0f}" for mean in frame.groupby("species").body_mass_g.mean()]
    lines = card(page, "What each class looks like").locator("tbody tr")
    expect(lines.first.locator("td")).to_have_text(["body_mass_g", *means])
    expect(lines.last).to_contain_text("sex is male50%50%")


def test_effects_name_their_comparison_and_rare_values_wait(page, api):
    frame = pd.DataFrame({"plan": ["basic", "plus"] * 100 + ["trial"], "member": np.arange(201) // 2 % 2})
    frame["fee"] = frame.plan.map({"basic": 10, "plus": 30, "trial": 900}) + 5 * frame.member
    visit(page, api, f"models/{api.train(frame, 'fee', 'linear_regression')}")
    effects = card(page, "What moves the prediction").locator(".bars li")
    expect(effects.locator(".label > span")).to_have_text(["basic", "plus", "0", "1"])
    expect(effects.locator(".value")).to_contain_text(["baseline", "+20.0", "baseline", "+5.0"])
    page.get_by_text("The fitted numbers").click()
    expect(page.get_by_role("row", name="plan is trial")).to_contain_text("890basic")
    follow(page, "Predict")
    field(page, "member").fill("-9")
    expect(page.locator(".answer")).to_contain_text(
        "below anything that training saw: fee was never below 10"
    )


def test_ranges_and_curves_are_not_passed_off_as_steps(page, api):
    frame = pd.DataFrame({"age": np.arange(100), "group": np.repeat(["young", "old"], 50)})
    ranged = api.train(frame, "group", "naive_bayes", params={"numbers": "buckets", "buckets": 2})
    visit(page, api, f"models/{ranged}")
    page.get_by_text("The fitted numbers").click()
    cells = page.get_by_label("Coefficients").locator("td")
    expect(cells).to_have_count(6)
    labels = sorted(cells.all_inner_texts()[::3])
    assert re.fullmatch(r"age is ([\d.]+) or more; age is under \1", "; ".join(labels))

    frame["cost"] = (frame.age - 30) ** 2
    visit(
        page, api, f"models/{api.train(frame, 'cost', 'linear_regression', features=['age'], polynomial=2)}"
    )
    page.get_by_text("The fitted numbers").click()
    expect(cells).to_contain_text(["age", "−60", "one part of a curve", "age^2", "1", "one part of a curve"])
    follow(page, "Predict")
    field(page, "age").fill("100")
    expect(page.locator(".answer")).to_contain_text(
        "above anything that training saw: cost was never above 4,761"
    )
    field(page, "age").fill("30")
    expect(page.locator(".answer .caution")).to_have_count(0)


def test_the_verdict_allows_for_rare_classes_leaks_and_feedback(page, api):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"late": np.repeat(["no", "yes"], [950, 50])})
    frame["debt"] = random.normal(size=1000) + 1.5 * (frame.late == "yes")
    frame["reminded"] = frame.late

    ranker = api.train(frame, "late", "naive_bayes", features=["debt"])
    assert "Better than guessing at ranking rows." in visit(page, api, f"models/{ranker}")
    area = api.get(f"/v1/models/{ranker}")["metrics"]["roc_auc"]
    expect(page.locator(".verdict")).to_contain_text(f"which is which {round(100 * area, 1):g}% of the time")

    name = ranker.partition("@")[0]
    api.http.post(f"/v1/models/{name}/learn", json={"rows": [{"debt": 2, "late": "yes"}]}).raise_for_status()
    visit(page, api, f"models/{name}")
    expect(page.locator(".verdict")).to_contain_text("That was version 1")

    leaky = api.train(frame, "late", "naive_bayes")
    assert "Perhaps too good to be true." in visit(page, api, f"models/{leaky}")
    remedy = page.get_by_role("link", name="Leave out reminded")
    api.http.delete(f"/v1/datasets/{api.get(f'/v1/models/{leaky}')['dataset']}").raise_for_status()
    remedy.click()
    expect(page.locator(".heading")).to_contain_text("dataset has been deleted")
    page.go_back()
    expect(page.get_by_label("Warnings")).to_contain_text("dataset has been deleted")
    expect(remedy).to_have_count(0)


def test_a_stored_dataset_is_mended_by_its_remedy_and_continued(page, api):
    visit(page, api, "datasets/" + api.upload("day,shop\n01/02/2024,a\n")["id"])
    expect(page.get_by_text("It never varies, so it starts unticked.")).to_have_count(2)
    press(page, "Read the day first")
    expect(page.get_by_role("cell", name="2024-02-01")).to_be_visible()
    page.get_by_text("Add rows from another file").click()
    drop(page, "april.csv", "shop,day\nb,03/04/2024\n")
    expect(page.get_by_role("cell", name="2024-04-03")).to_be_visible()
    assert_clean(page, api)
