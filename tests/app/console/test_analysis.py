"""A scorecard and a tariff, from the training form on."""

import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, card, drop, field, follow, press, settled, train, visit
from tests.support.loans import POINTS, loans, policies
from tests.support.service import unique_name

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


def choose(page, api, frame, target, method, options):
    visit(page, api, f"datasets/{api.upload(frame)['id']}")
    field(page, "Column to predict").select_option(target)
    field(page, "Method").select_option(method)
    page.get_by_text("Tariffs, scorecards and statistics").click()
    for label, option in options.items():
        field(page, label).select_option(option)
    page.get_by_text("More options").click()
    page.get_by_label("Show whether more rows would help").uncheck()


def test_a_scorecard(page, api):
    options = {"Effect of a number": "steps", "Cut-off": "costs", "Points": "on"}
    choose(
        page, api, loans(600), "bad", "additive", options | {"As debt rises, the prediction": "increasing"}
    )
    expect(field(page, "Positive class")).to_have_value("")
    expect(field(page, "Exposure")).to_be_hidden()
    train(page, "bad", name := unique_name(), "additive")
    expect(card(page, "Tenth by tenth").locator("tbody tr")).to_have_count(10)
    version = api.get(f"/v1/models/{name}")
    assert (version["points"], version["params"]["monotone"]) == (POINTS, {"debt": "increasing"})
    assert version["costs"] == {"false_positive": 1, "false_negative": 5}
    follow(page, "Predict")
    field(page, "debt").fill("0.9")
    expect(card(page, "Prediction")).to_contain_text("Points were lost most by: debt")
    follow(page, "Evaluate")
    expect(page.locator(".drop")).to_be_visible()
    drop(page, "later.csv", loans(200, seed=1).to_csv(index=False))
    field(page, "Compare groups of").select_option("branch")
    expect(page.get_by_label("Groups", exact=True).locator("td:first-child")).to_have_text(
        ["<b>east</b>", "west"]
    )
    follow(page, "Export")
    with page.expect_download() as saved:
        press(page, "Download scorecard")
    assert saved.value.path().read_text().startswith("column,bin,points")
    with page.expect_popup() as report:
        follow(page, "Open the report")
    expect(report.value.locator("h1")).to_have_text(f"{name}, version 1")
    assert_clean(page, api)


def test_a_tariff(page, api):
    options = {"Kind of target": "poisson", "Exposure": "years", "Standard errors": "robust"}
    choose(page, api, policies(600), "claims", "glm", options | {"Compare zone with": "town"})
    expect(field(page, "Cut-off")).to_be_hidden()
    train(page, "claims", name := unique_name(), "glm")
    expect(page.locator(".verdict .figures")).to_contain_text("Deviance")
    (city,) = (own for own in api.get(f"/v1/models/{name}/parameters")["terms"] if own["level"] == "city")
    expect(card(page, "What moves the prediction")).to_contain_text("claims for one unit of years")
    page.get_by_text("The fitted numbers").click()
    cells = page.get_by_role("row", name="zone is city").locator("td")
    expect(cells).to_contain_text(["town", f"{city['relativity']:.4g}"])
    assert api.get(f"/v1/models/{name}")["diagnostics"]["errors"] == "robust"
    follow(page, "Predict")
    field(page, "years").fill("2.5")
    expect(page.locator("pre")).to_contain_text('"years": 2.5')
    settled(page)
    visit(page, api, f"models/{api.train(policies(100), 'power', 'linear_regression')}")
    expect(page.locator(".verdict")).not_to_contain_text("Deviance")
    assert_clean(page, api)
