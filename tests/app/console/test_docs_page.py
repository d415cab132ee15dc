"""/docs, tried as a newcomer tries it."""


def test_upload_train_and_predict_succeed_unedited_in_turn(page, serve):
    page.goto(f"{serve().url}/docs")
    for name in ("upload_dataset", "train", "predict"):
        operation = page.locator(f'[id^="operations-"][id$="-{name}"]')
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Try it out").click()
        with page.expect_response("**/v1/**") as sent:
            operation.get_by_role("button", name="Execute").click()
        assert sent.value.ok, sent.value.text()
    assert sent.value.json()["predictions"][0]["prediction"] == "Gentoo"
