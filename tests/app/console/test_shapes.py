"""An additive model's curves and maps."""

import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, card, field, train, visit
from tests.app.inspection.test_effects import houses

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


def test_effects_are_drawn_weightiest_first(page, api):
    ref = api.train(houses(), "price", "additive", validation="none")
    page.set_viewport_size({"width": 360, "height": 800})
    assert "Which columns matter most" in visit(page, api, f"models/{ref}")
    figures = card(page, "The shape of each effect").locator("figure")
    expect(figures.locator("h3")).to_have_text(["area", "age and town", "age", "town"], use_inner_text=True)
    expect(figures.first.locator(".band.c0")).to_have_count(1)
    assert figures.first.locator(".band.faint").count() > 10
    assert "<b>hills</b>" in figures.nth(1).locator(".cell title").first.text_content()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    visit(page, api, f"datasets/{api.get(f'/v1/models/{ref}')['dataset']}")
    field(page, "Method").select_option("additive")
    field(page, "Effect of a number").select_option("steps")
    field(page, "Pairs of columns").select_option("none")
    train(page, "price", f"{ref.partition('@')[0]}-steps", "additive")
    expect(figures).to_have_count(3)
    expect(figures.first.locator(".bars li").first).to_contain_text("under ")
    assert_clean(page, api)
