"""HTML and SVG. Whatever is not `Markup` is escaped, so a user's text stays text."""

import re
from collections.abc import Iterable, Sequence
from html import escape

# Control characters, and those that would reverse the text that follows them.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")


class Markup(str):
    __slots__ = ()


def written(content: object) -> Markup:
    """None and False are left out, and anything iterable is written in turn."""
    if isinstance(content, Markup):
        return content
    if content is None or content is False:
        return Markup()
    if isinstance(content, Iterable) and not isinstance(content, str):
        return Markup("".join(map(written, content)))
    return Markup(escape(_UNSEEN.sub("\ufffd", str(content))))


def tag(name: str, /, *content: object, **attributes: object) -> Markup:
    """`class_` is `class`, and `aria_label` is `aria-label`."""
    pairs = "".join(_attribute(key, value) for key, value in attributes.items() if value is not None)
    return Markup(f"<{name}{pairs}>{written(content)}</{name}>")


def _attribute(key: str, value: object) -> str:
    name, text = key.rstrip("_").replace("_", "-"), f"{value:.1f}" if isinstance(value, float) else str(value)
    return f' {name}="{escape(text)}"'


def paragraph(*sentences: object) -> Markup:
    return tag("p", " ".join(str(own) for own in sentences if own))


def note(*sentences: object) -> Markup:
    return tag("p", " ".join(str(own) for own in sentences if own), class_="note")


def block(title: str, *content: object) -> Markup:
    """Printed on one page, where it fits."""
    return tag("div", tag("h3", title), content, class_="block")


def facts(pairs: Iterable[tuple[str, object]]) -> Markup:
    return tag("dl", (tag("div", tag("dt", name), tag("dd", value)) for name, value in pairs if value))


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], words: Sequence[int] = (0,)) -> Markup:
    """`words` are the places of the columns that hold text. A column that is None throughout is left out."""
    body = list(rows)
    shown = [at for at in range(len(titles)) if any(row[at] is not None for row in body)]

    def line(kind: str, cells: Sequence[object]) -> Markup:
        return tag("tr", (tag(kind, cells[at], class_=None if at in words else "n") for at in shown))

    return tag("table", tag("thead", line("th", titles)), tag("tbody", (line("td", row) for row in body)))
