"""What Overview and Versions tell a reader who knows no statistics."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, card, field, follow, press, visit
from tests.support.service import body_of, unique_name
from tests.support.subscribers import messages, subscribers

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)

# The runs of letters that lie on more than one line.
BROKEN_WORDS = """() => {
    const broken = [];
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    for (let node; (node = texts.nextNode()); )
        for (const found of node.data.matchAll(/[a-z]+/gi)) {
            const range = new Range();
            range.setStart(node, found.index);
            range.setEnd(node, found.index + found[0].length);
            if (range.getClientRects().length > 1) broken.push(found[0]);
        }
    return broken;
}"""


def test_overlapping_columns_are_told_truly_from_the_version_alone(page, api):
    dataset = api.upload(frame := subscribers())
    ref = api.train(dataset, "left", "logistic_regression", params={"l2": 0.01})
    visit(page, api, f"models/{ref}")
    story, effects = card(page, "Which columns matter most"), card(page, "What moves the prediction")
    said = [api.predict(ref, frame.assign(contract=level).to_dict("records")) for level in ("month", "year")]
    month, year = (sum(one["probabilities"]["yes"] for one in own) / len(frame) for own in said)
    expect(story.locator(".lead")).to_have_text(
        "line, bill and contract matter most to this model. With all else the same, it puts the chance that "
        f"left is “yes” {100 * (month - year):.0f} points lower "
        "where contract is “year” than where it is “month”."
    )
    ends = (frame.left == "yes").groupby(pd.qcut(frame.bill, 5), observed=True).mean().iloc[[0, -1]]
    low, high = (f"{round(100 * share, 1):g}%" for share in ends)
    expect(story).to_contain_text(
        re.compile(f"bill points the other way in the file: .* rises from {low} .* to {high} .* down to line")
    )
    line, bill, contract = (effects.locator("figure").nth(at) for at in range(3))
    expect(line).to_contain_text("“none” is the same fact as “no line” in backup and films.")
    expect(line).to_contain_text("it overlaps with bill")
    expect(bill).to_contain_text("The file goes the other way")
    expect(contract.locator(".interval")).to_have_count(1)
    expect(contract).not_to_contain_text("may be luck")
    expect(effects.locator("figure").filter(has_text="shoe")).to_contain_text("may be luck")
    expect(effects.locator(".label").filter(has_text="no line")).to_have_count(0)
    expect(page.get_by_role("link", name="Train again with these settings")).to_have_attribute(
        "href", f"#/datasets/{dataset['id']}/{ref}"
    )
    assert_clean(page, api)

    before = story.inner_text(), effects.inner_text()
    api.http.delete(f"/v1/datasets/{dataset['id']}")
    visit(page, api, f"models/{ref}")
    assert (story.inner_text(), effects.inner_text()) == before
    expect(page.get_by_text("Train again with these settings")).to_have_count(0)

    document = api.get(f"/v1/models/{ref}/export") | {"format_version": 2}
    del document["model"]["drivers"], document["model"]["importance"]
    body_of(api.http.post(f"/v1/models/{(old := unique_name())}/import", json=document), 201)
    assert "What moves the prediction" not in visit(page, api, f"models/{old}")
    expect(story).to_contain_text("stored without its columns' effects. Train it again to see them.")


def test_telling_words_go_by_their_evidence(page, api):
    ref = api.train(messages(), "kind", "naive_bayes", types={"text": "text"}, validation="none")
    visit(page, api, f"models/{ref}")
    expect(page.locator(".lead")).to_contain_text("What speaks most for “spam”: “free”")
    words = card(page, "The most telling words").locator("figure").first.locator("li")
    expect(words.first).to_have_text("free52 times")
    expect(words.last).to_have_text("08712 times")


def test_many_classes_with_long_names_on_a_phone(page, api):
    names = [f"balance_not_updated_after_cheque_or_deposit_{letter}" for letter in "abcdefghijklmn"]
    # The later a class, the commoner. Two rows of the first read as the last does.
    rows = [(f"word{at} {row}", name) for at, name in enumerate(names) for row in range(6 + at)]
    frame = pd.DataFrame([*rows, ("word13 x", names[0]), ("word13 y", names[0])], columns=["text", "topic"])
    ref = api.train(frame, "topic", "logistic_regression", params={"l2": 0.1}, types={"text": "text"})
    page.set_viewport_size({"width": 320, "height": 700})
    visit(page, api, f"models/{ref}")
    expect(card(page, "Finds against false alarms").locator(".legend li")).to_have_text(names[:-5:-1])
    lines = card(page, "Class by class").locator("tbody tr")
    expect(lines.first.locator("td")).to_have_text(
        [f"{names[0]}most often taken for {names[-1]}", "8", "75%", "100%"]
    )
    press(page, "Show all 14")
    expect(lines).to_have_count(14)
    field(page, "For the class").select_option(names[3])
    expect(card(page, "The most telling words").locator("li").first).to_have_text("word39 rows")
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert not any("parameters" in url for url in page.requested)
    assert_clean(page, api)


def test_versions_put_the_live_one_first_and_mark_the_best(page, api):
    frame = pd.DataFrame({"x": range(-30, 30)}).assign(
        place=lambda f: f.x.abs().gt(15).map({True: "out", False: "in"})
    )
    dataset, name = api.upload(frame), unique_name()
    for kernel in ("linear", "rbf"):
        api.train(dataset, "place", "svm", name, params={"kernel": kernel}, promote=kernel == "linear")
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, api, f"models/{name}@2")
    expect(card(page, "What moves the prediction").locator("h3")).to_have_text("x")
    follow(page, "Versions")
    live, other = (page.get_by_label("Versions").locator("tbody tr").nth(at) for at in range(2))
    expect(live).to_contain_text("Version 1 liveSupport vector machine, linear")
    expect(live.get_by_text("live")).to_be_in_viewport()
    expect(other).to_contain_text("Support vector machine, RBF kernel")
    assert [row.get_by_text("best").count() for row in (live, other)] == [0, 3]
    other.get_by_role("link", name="Train again with these settings").click()
    expect(field(page, "Model name")).to_have_value(name)
    assert_clean(page, api)
