"""What a visitor does in the console, by keyboard where there is a choice."""

from playwright.sync_api import expect


def drop(page, name, text, copies=1):
    transfer = page.evaluate_handle(
        """([name, text, copies]) => {
            const transfer = new DataTransfer();
            while (copies--) transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [name, text, copies],
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})


def press(page, name):
    page.get_by_role("button", name=name, exact=True, disabled=False).press("Enter")


def follow(page, name):
    """Waits for the old page to go: it outlasts its address, and would answer for the next one."""
    link = page.get_by_role("link", name=name, exact=True)
    leads_on = link.evaluate("(link) => link.getAttribute('href')[0] === '#' && link.hash !== location.hash")
    shown = page.locator("main > :first-child").element_handle()
    link.press("Enter")
    if leads_on:
        shown.wait_for_element_state("hidden")


def field(page, label):
    named = page.locator(":scope > :first-child").get_by_text(label, exact=True)
    return page.locator(".field").filter(has=named).locator("> :last-child")


def train(page, target, name, method):
    field(page, "Column to predict").select_option(target)
    field(page, "Model name").fill(name)
    field(page, "Method").select_option(method)
    press(page, "Train")


def settled(page):
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)
    assert page.locator(".failure").all_inner_texts() == []


def titles(page):
    settled(page)
    return set(page.locator("h2").all_inner_texts())


def assert_clean(page, api):
    assert page.errors == []
    assert [url for url in page.requested if not url.removeprefix("blob:").startswith(f"{api.url}/")] == []


def visit(page, api, path):
    """Loads a page afresh, and gives the titles of its cards."""
    page.goto("about:blank")
    page.goto(f"{api.url}/#/{path}")
    return titles(page)


def card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title, exact=True))
