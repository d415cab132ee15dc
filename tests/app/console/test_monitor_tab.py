import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, card, field, press, titles, visit
from tests.support.customers import churn_model, customers, settle

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_from_an_alert_to_a_retrain_and_a_canary(page, api):
    name = churn_model(api, customers(100, 0, slope=-2))
    assert visit(page, api, f"models/{name}/monitor") == {
        "No predictions in this period",
        "Retrain",
        "History",
    }
    settle(api, name, customers(400, 1, shift=0.1).assign(plan=MARKUP))
    shown = visit(page, api, f"models/{name}/monitor")
    assert {"2 alerts", "Traffic", "Accuracy by day", "Drift by column", "Then and now"} <= shown
    expect(page.get_by_role("list", name="Warnings")).to_contain_text(
        '"plan" has a level that training never saw'
    )
    expect(card(page, "Then and now")).to_contain_text("unseen0% → 100%")

    field(page, "Note").fill(MARKUP)
    page.get_by_label("Deploy it if it beats the live version").uncheck()
    press(page, "Retrain")
    expect(page.locator("main")).to_contain_text("Version 2 is not deployed.")
    press(page, "Try it on 10% of the requests")
    expect(card(page, "Canary")).to_contain_text("Version 2 answers 10% of the requests")
    press(page, "Deploy 2")
    expect(card(page, "History")).to_contain_text("live moved from 1 to 2")
    assert "Canary" not in titles(page)
    visit(page, api, f"models/{name}/versions")
    expect(page.locator(".note")).to_have_text(MARKUP)
    assert_clean(page, api)
