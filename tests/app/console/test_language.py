"""No message in the console names an option or a route of the API: see static/phrases.txt."""

import ast
import re

import pytest

from tests.app.console.visitor import visit
from tests.support.processes import ROOT

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)

# What these say reaches only programs and operators.
NOT_IN_THE_CONSOLE = re.compile(
    r"app/(backup|cli|console|db|feedback|operations|process|records|report|server|settings"
    r"|exchange/schemas|http/(?!limits)|jobs/(submission|tables)|serving/(?!offloading|replies)"
    r"|inspection/influence|monitoring/(exporting|outcomes|period|prometheus)|datasets/receiving"
    r"|training/schemas)"
    r"|models/(feedback|packing|released|export/(document|onnx_graph|sql_dialects)|prediction/keys"
    r"|learners/table)"
)
# Nor can its forms bring these about, though it shows their neighbours.
NEVER_ASKED = re.compile(
    r'^give .*(an object|\{"costs)|^Row x must be|has no influence to give|gives influence|A fit without "l1"'
    r"|so it has no split|^positive is 0 or 1|do too\.$|^module |^attachment|^The export's"
)
API_WORDS = re.compile(
    r"""(?x) \w=              # missing=-200
    | "[a-zC][\w.]*"(?<!"x")  # "exclude"
    | \b(GET|POST|PUT|DELETE)\b | (?<!\S)/[a-z]
    | \b[a-z]+_[a-z_]+\b      # logistic_regression
    | \b[Tt]he\ option\ \w"""
)
# Names that the service gives to columns, a mark, and how to convert a file in Python.
NO_OPTIONS = re.compile(r'row_id|"tab"|"space"|"none"$|.*(to_csv|pandas\.|sklearn\.).*')
# A user's own text is "x". These holes are filled by the service, with a name of its own.
OWN_NAMES = {"field": "class_weight", "option": "class_weight", "param": "l2"}
NO_MESSAGES = {"description", "summary", "examples", "help", "json_schema_extra"}


def spelled(node):
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.FormattedValue):
        return OWN_NAMES.get(ast.unparse(node.value), "x")
    return "".join(map(spelled, node.values))


def texts_in(node):
    """Every string but the documentation, since a message is often put together from several."""
    match node:
        case ast.Expr(value=ast.Constant()):
            pass
        case ast.keyword(arg=name) if name in NO_MESSAGES:
            pass
        case ast.JoinedStr() | ast.Constant(value=str()):
            yield spelled(node)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from texts_in(child)


def is_prose(text):
    return (
        len(re.findall(r"\b[a-z]{2,}\b", text)) > 1
        and " " in text
        and not re.search(r"WHEN |INSERT |SELECT |\\", text)
    )


@pytest.fixture(scope="module")
def messages():
    files = {
        str(path.relative_to(ROOT)): path for top in ("app", "models") for path in (ROOT / top).rglob("*.py")
    }
    return {
        text: name
        for name, path in files.items()
        if not NOT_IN_THE_CONSOLE.match(name)
        for text in texts_in(ast.parse(path.read_text()))
        if is_prose(text) and not NEVER_ASKED.search(text)
    }


def in_plain_words(page, api, texts):
    visit(page, api, "nowhere")
    return page.evaluate(
        "async (texts) => texts.map((await import('/console/assets/plain.js')).plain)", texts
    )


def test_every_message_in_the_source_has_plain_words(page, api, messages):
    assert sum(bool(API_WORDS.search(text)) for text in messages) > 150
    own = 'Column "weight" holds "types" and "logistic_regression", so it is left out.'
    *said, kept = in_plain_words(page, api, [*messages, own])
    left = [
        f"{name}: {text}"
        for name, text in zip(messages.values(), said, strict=True)
        if API_WORDS.search(NO_OPTIONS.sub("", text))
    ]
    assert not left, "Reword these, or add them to phrases.txt:\n" + "\n".join(left)
    assert kept == own


def test_every_phrase_is_still_said(api, messages):
    book = api.http.get("/console/assets/phrases.txt").text
    source = "\n".join(messages)
    phrases = re.findall(r"^(?!#|\{[\w.]+\} =>)(.+?) =>", book, re.M)
    parts = {phrase: re.split(r"\{(?:field)?\}", phrase) for phrase in phrases}
    unused = [one for one in phrases if not re.search(".*".join(map(re.escape, parts[one])), source)]
    assert not unused, "Take these out of phrases.txt:\n" + "\n".join(unused)
